"""A model that reads two texts at once, run by transformers. Needs the `pretrained` extra."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from softlabel._types import Array
from softlabel.errors import InputError, import_extra
from softlabel.pretrained.backbone import token_mean
from softlabel.pretrained.running import (
    PROBE_TEXTS,
    Batching,
    chosen_device,
    explained,
    most_tokens,
)


class CrossEncoder:
    """Turns pairs of texts, each given as a JSON list, into features."""

    def __init__(self, folder: Path) -> None:
        self.torch, transformers = (
            import_extra(module, extra="pretrained", purpose="A cross-encoder")
            for module in ("torch", "transformers")
        )
        transformers.logging.disable_progress_bar()
        safely = {"trust_remote_code": False, "local_files_only": True}
        device = chosen_device()
        with explained(folder):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
            self.model, found = transformers.AutoModelForSequenceClassification.from_pretrained(
                folder, output_loading_info=True, **safely
            )
            self.model.float().eval().to(device)
        if found["missing_keys"]:  # which would be drawn at random, and anew each time
            raise InputError(f"The cross-encoder in {folder} lacks some weights. Choose another.")
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
            self.model.config.pad_token_id = self.tokenizer.pad_token_id
        self.limit = most_tokens(self.model, self.tokenizer)
        probes = [json.dumps([text, text]) for text in PROBE_TEXTS]
        self.batching = Batching.checked(self._embed, probes, folder, device == "cpu")

    def embed(self, pairs: Sequence[str]) -> Array:
        """The model's scores; then its first token at the top, and the mean of an inner layer."""
        return self.batching.rows(self._embed, pairs)

    def _embed(self, pairs: Sequence[str]) -> Array:
        batch = self._tokens(
            pairs, padding=True, truncation="longest_first", max_length=self.limit,
            return_tensors="pt",
        ).to(self.model.device)  # fmt: skip
        with self.torch.inference_mode():
            found = self.model(**batch, output_hidden_states=True)
            states = found.hidden_states
            inner = token_mean(states[round(2 / 3 * (len(states) - 1))], batch["attention_mask"])
            layers = map(self.torch.nn.functional.normalize, (states[-1][:, 0], inner))
            return np.asarray(self.torch.cat([found.logits, *layers], 1).cpu().numpy(), np.float32)

    def lengths(self, pairs: Sequence[str]) -> tuple[list[int], float]:
        """The number of tokens in each pair, and the most that the model reads."""
        return list(map(len, self._tokens(pairs, verbose=False)["input_ids"])), self.limit

    def _tokens(self, pairs: Sequence[str], **options: Any) -> Any:
        first, second = map(list, zip(*map(json.loads, pairs), strict=True))
        return self.tokenizer(first, second, **options)


def count_scores(config: Path) -> int:
    """How many scores a model gives a pair, by its settings; 0 if it is no cross-encoder."""
    try:
        settings = json.loads(config.read_bytes())
        classifies = any(n.endswith("ForSequenceClassification") for n in settings["architectures"])
        return classifies * len(settings.get("id2label") or range(settings.get("num_labels", 2)))
    except (OSError, ValueError, KeyError, TypeError):
        return 0
