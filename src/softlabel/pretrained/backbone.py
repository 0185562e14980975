"""A pretrained text or image model, run by sentence-transformers. Needs the `pretrained` extra."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from softlabel._types import Array
from softlabel.errors import import_extra
from softlabel.pretrained.feature_cache import BATCH_SIZES
from softlabel.pretrained.running import (
    PROBE_TEXTS,
    Batching,
    chosen_device,
    explained,
    most_tokens,
)

# Layers inside a model hold much that its last one, made for another task, has dropped.
_DEPTHS = (1 / 3, 2 / 3)
_PROMPTS = ("classification", "Classification", "query")


class Backbone:
    """Turns texts, or paths of images, into features.

    If it is `steady`, an input's features depend neither on its batch nor on chance.
    """

    def __init__(self, folder: Path, kind: str, steady: bool = True) -> None:
        self.torch, transformers, library = (
            import_extra(module, extra="pretrained", purpose="A pretrained model")
            for module in ("torch", "transformers", "sentence_transformers")
        )
        transformers.logging.disable_progress_bar()
        device = chosen_device()
        # A layer that the files lack is drawn at random, and must be the same every time.
        with explained(folder), self.torch.random.fork_rng(devices=[]):
            self.torch.default_generator.manual_seed(0)
            self.model = library.SentenceTransformer(
                str(folder), device=device, trust_remote_code=False, local_files_only=True
            )
        self.kind, self.batch_size = kind, BATCH_SIZES[kind]
        self.padding: bool | str = True
        self.batching = Batching()
        with explained(folder):
            self.model.float().eval()
            if self.model.config is not None:
                self._configure(steady)
        names = filter(self.model.prompts.get, (self.model.default_prompt_name, *_PROMPTS))
        self.prompt = self.model.prompts.get(next(names, None)) if kind == "text" else None
        self.has_class_token = any("cls_token" in name for name in self.model.state_dict())
        if steady:
            self.batching = Batching.checked(self._embed, self.probes, folder, device == "cpu")

    def _configure(self, steady: bool) -> None:
        config = self.model.config
        config.output_hidden_states = True
        if self.kind == "text":
            tokenizer = self.model.tokenizer
            if tokenizer.pad_token is None:  # as in GPT-2
                tokenizer.pad_token = tokenizer.eos_token
            tokenizer.model_max_length = most_tokens(self.model.transformers_model, tokenizer)
        if steady and config.model_type.startswith("siglip"):  # which reads the last position
            self.padding = "max_length"
        if steady and hasattr(config, "mask_ratio"):  # as ViT-MAE, which hides random patches
            config.mask_ratio = 0.0

    @property
    def probes(self) -> Sequence[Any]:
        """Two inputs of unlike size, to try the model on."""
        if self.kind == "text":
            return PROBE_TEXTS
        from PIL import Image

        rng, shapes = np.random.default_rng(0), [(64, 64, 3), (48, 96, 3)]
        return [Image.fromarray(rng.integers(256, size=one, dtype=np.uint8)) for one in shapes]

    @property
    def separator(self) -> str:
        """What stands between two texts that the model reads as one."""
        token = getattr(self.model.tokenizer, "sep_token", None) if self.kind == "text" else None
        return f" {token} " if token else "\n"

    def paired(self, texts: Sequence[str]) -> tuple[list[str], bool]:
        """A row's texts as two that the model reads whole, and whether any was cut for that.

        The longest are cut first, so that a long text cannot push a short one out.
        """
        tokenizer, texts = self.model.tokenizer, [self.prompt or "", *texts]
        tokens = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        marks = tokenizer.num_special_tokens_to_add(pair=True) + 2 * (len(texts) - 3)
        room, sizes = (self.model.max_seq_length or np.inf) - marks, sorted(map(len, tokens))
        most = max((room - sum(sizes[:n])) / (len(sizes) - n) for n in range(len(sizes)))
        prompt, first, *rest = (
            text if len(own) <= most else tokenizer.decode(own[: int(most)])
            for text, own in zip(texts, tokens, strict=True)
        )
        return [prompt + first, self.separator.join(rest)], sizes[-1] > most

    def prepared(self, inputs: Sequence[Any]) -> dict[str, Any]:
        """A batch as the model takes it: tokens of texts or of `paired` ones, or pixels."""
        if self.kind != "text":
            from softlabel.io.images import open_image  # text alone does not need Pillow

            batch = self.model.preprocess(
                [open_image(one) if isinstance(one, str) else one for one in inputs]
            )
        elif isinstance(inputs[0], str):
            padded = {"processing_kwargs": {"text": {"padding": self.padding}}}
            # Some tokenizers give an empty text no token at all, which no model takes.
            batch = self.model.preprocess(
                [one or " " for one in inputs],
                self.prompt,
                **({} if self.padding is True else padded),
            )
        else:
            batch = self.model.tokenizer(
                [first or " " for first, _ in inputs], [second for _, second in inputs],
                padding=self.padding, truncation="longest_first",
                max_length=self.model.max_seq_length, return_tensors="pt",
            )  # fmt: skip
        return {
            name: value.to(self.model.device) if self.torch.is_tensor(value) else value
            for name, value in batch.items()
        }

    def layers(self, batch: dict[str, Any]) -> list[Any]:
        """Inputs x features for some inner layers, and last for the model's own embedding."""
        found = self.model(dict(batch))
        states = found.get("all_layer_embeddings", ())
        depths = sorted({round(depth * (len(states) - 1)) for depth in _DEPTHS if len(states) > 2})
        pooled = [token_mean(states[depth], found.get("attention_mask")) for depth in depths]
        if self.has_class_token and "token_embeddings" in found:
            pooled.append(found["token_embeddings"][:, 0])
        return [*pooled, found["sentence_embedding"]]

    def summary(self, batch: dict[str, Any]) -> Any:
        """The model's own embedding, with a spread of 1: what fine-tuning puts a head on."""
        rows = self.model(dict(batch))["sentence_embedding"].float()
        return self.torch.nn.functional.layer_norm(rows, rows.shape[1:], eps=1e-12)

    def embed(self, inputs: Sequence[str]) -> Array:
        """The layers side by side, each scaled to length 1."""
        return self.batching.rows(self._embed, inputs)

    def _embed(self, inputs: Sequence[Any]) -> Array:
        with self.torch.inference_mode():
            layers = self.layers(self.prepared(inputs))
            rows = self.torch.cat([self.torch.nn.functional.normalize(one) for one in layers], 1)
        return np.asarray(rows.cpu().numpy(), np.float32)

    def mixed_precision(self) -> Any:
        """A context whose products are in bfloat16, where the hardware makes that quicker."""
        torch, device = self.torch, self.model.device.type
        if device == "cuda":
            is_quick = torch.cuda.is_bf16_supported(including_emulation=False)
        else:  # older versions of torch do not say
            features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
            is_quick = device == "cpu" and features.get("avx512_bf16")
        return torch.autocast(device, torch.bfloat16) if is_quick else nullcontext()

    def sizes(self, inputs: Sequence[Any]) -> Array:
        """The work that each input makes. A batch costs as much as if all were its largest."""
        if self.kind != "text":
            return np.ones(len(inputs))
        return np.array(self.lengths(list(map("".join, inputs)))[0])

    def lengths(self, texts: Sequence[str]) -> tuple[list[int], float]:
        """The number of tokens in each text, and the most that the model reads."""
        if self.model.config is None:  # a table of word vectors, which has no limit
            return [len(text) for text in texts], np.inf
        prompted = [(self.prompt or "") + text for text in texts]
        tokens = self.model.tokenizer(prompted, verbose=False)["input_ids"]
        return [len(row) for row in tokens], self.model.max_seq_length or np.inf


def token_mean(states: Any, mask: Any) -> Any:
    """The mean over tokens, or over the places of a convolutional map."""
    if states.ndim == 4:
        return states.mean((2, 3))
    if mask is None:
        return states.mean(1)
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
