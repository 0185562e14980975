"""Sentence embeddings without torch, from a model in ONNX form. Needs the `embed` extra."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.errors import InputError, import_extra
from softlabel.pretrained import hub
from softlabel.pretrained.feature_cache import cached_rows
from softlabel.pretrained.running import PROBE_TEXTS, Batching

_TRUNCATION = {"direction": "Right", "max_length": 512, "strategy": "LongestFirst", "stride": 0}
_PADDING = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
_PAD_TOKEN = {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
# Each pooling as sentence-transformers names it now, and as the end of its older flag.
_POOLINGS = {
    "mean": "mean_tokens",
    "cls": "cls_token",
    "max": "max_tokens",
    "lasttoken": "lasttoken",
}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
# These number the tokens from after the padding's place, so 514 positions are 512 tokens.
_LIKE_ROBERTA = r"roberta|^(camembert|data2vec-text|ibert|longformer|luke|mpnet|xmod)$"
_USE_TORCH = 'Use its PyTorch form, after: pip install ".[pretrained]"'


class OnnxEncoder:
    """Runs a folder's graph. `most_tokens` of None leaves the limit to tokenizer.json."""

    def __init__(self, folder: Path, pooling: str, most_tokens: int | None, prompt: str) -> None:
        runtime = import_extra("onnxruntime", extra="embed", purpose="Embedding text")
        tokenizers = import_extra("tokenizers", extra="embed", purpose="Embedding text")
        self.pooling, self.prompt, self.batching = pooling, prompt, Batching()
        try:
            # Set in JSON, which every version of the library reads alike.
            settings = _settings(folder, "tokenizer.json")
            settings["truncation"] = settings.get("truncation") or dict(_TRUNCATION)
            self.most_tokens = most_tokens or settings["truncation"]["max_length"]
            settings["truncation"]["max_length"] = self.most_tokens
            settings["padding"] = _PAD_TOKEN | (settings.get("padding") or {}) | _PADDING
            self.tokenizer = _tokenizer(tokenizers, settings)
            self.counter = _tokenizer(tokenizers, settings | {"truncation": None, "padding": None})
            options = runtime.SessionOptions()
            # Workers of a parallel comparison are told their share of the cores by this variable.
            options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0])
            graph = folder / hub.onnx_files(hub.files_in(folder))[-1]
            self.session = runtime.InferenceSession(str(graph), options, ["CPUExecutionProvider"])
            self.embed([""])
        except Exception as error:  # both libraries raise direct subclasses of Exception
            raise InputError(f"Cannot run the embedding model in {folder}: {error}") from error

    @classmethod
    def as_published(cls, folder: Path, steady: bool = True) -> "OnnxEncoder":
        """With the pooling, length limit and prompt that the model's own files give."""
        config = _settings(folder, "config.json")
        positions = config.get("max_position_embeddings")
        limits = [_settings(folder, "tokenizer_config.json").get("model_max_length"), positions]
        limit = _settings(folder, "sentence_bert_config.json").get("max_seq_length")
        limit = limit or min((one for one in limits if one and one < 2**31), default=None)
        if positions and limit and re.search(_LIKE_ROBERTA, config.get("model_type", "")):
            limit = min(limit, positions - config.get("pad_token_id", 1) - 1)
        prompting = _settings(folder, "config_sentence_transformers.json")
        prompt = (prompting.get("prompts") or {}).get(prompting.get("default_prompt_name"))
        encoder = cls(folder, _pooling(folder, has_prompt=bool(prompt)), limit, prompt or "")
        if steady:
            encoder.batching = Batching.checked(encoder._embed, PROBE_TEXTS, folder)
        return encoder

    def embed(self, texts: Sequence[str]) -> Array:
        """One row of length 1 for each text."""
        return self.batching.rows(self._embed, texts)

    def _embed(self, texts: Sequence[str]) -> Array:
        tokens = self.tokenizer.encode_batch([self.prompt + text for text in texts])
        mask = np.array([row.attention_mask for row in tokens], np.int64)
        offered = {
            "input_ids": np.array([row.ids for row in tokens], np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        feed = {wanted.name: offered[wanted.name] for wanted in self.session.get_inputs()}
        rows = self.session.run(None, feed)[0].astype(np.float32)
        if rows.ndim == 3:
            rows = _pooled(rows, mask, self.pooling)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return np.asarray(rows / np.maximum(lengths, 1e-30), np.float32)

    def lengths(self, texts: Sequence[str]) -> tuple[list[int], float]:
        """The number of tokens in each text, and the most that the model reads."""
        tokens = self.counter.encode_batch([self.prompt + text for text in texts])
        return [len(row.ids) for row in tokens], self.most_tokens


def _pooled(states: Array, mask: Array, pooling: str) -> Array:
    """Texts x tokens x features as texts x features, up to a factor. Padding comes last."""
    if pooling == "max":
        largest = states.max(axis=1, where=mask[..., None] > 0, initial=-np.inf)
        return np.where(np.isinf(largest), 0, largest)
    if pooling != "mean":
        place = 0 if pooling == "cls" else mask.sum(axis=1, keepdims=True) - 1
        mask = mask * (np.arange(mask.shape[1]) == place)
    return np.asarray(np.einsum("itj,it->ij", states, mask))


def _pooling(folder: Path, *, has_prompt: bool) -> str:
    modules = {one["type"].split(".")[-1]: one for one in _settings(folder, "modules.json") or ()}
    if others := [name for name in modules if name not in _PLAIN_MODULES]:
        raise InputError(f"The model has a {others[0]} layer outside its ONNX graph. {_USE_TORCH}")
    name = f"{modules.get('Pooling', {}).get('path', '1_Pooling')}/config.json"
    if "Pooling" in modules and not (folder / name).is_file():
        raise InputError(f"The model in {folder} lacks {name}. Fetch it again.")
    settings = _settings(folder, name)
    by_flag = {f"pooling_mode_{flag}": mode for mode, flag in _POOLINGS.items()}
    flagged = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    modes = settings.get("pooling_mode") or [by_flag.get(key, key) for key in flagged] or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if has_prompt and settings.get("include_prompt") is False:
        mode += " without its prompt"
    if mode not in _POOLINGS:
        raise InputError(f"The model pools by {mode}, which needs torch. {_USE_TORCH}")
    return mode


def _settings(folder: Path, name: str) -> Any:
    try:
        return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}
    except ValueError as error:
        raise InputError(f"{folder / name} is not JSON ({error}). Fetch it again.") from error


def _tokenizer(tokenizers: Any, settings: dict[str, Any]) -> Any:
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@dataclass(frozen=True)
class Embedding:
    """The embedding of a format 1 file. It cuts and pools texts as it did in training."""

    model: str
    revision: str | None
    checksum: str
    pooling: str
    width: int

    def __post_init__(self) -> None:
        if self.pooling not in ("mean", "first") or self.width < 1:
            raise InputError("An embedding has a positive width, and pools by 'mean' or 'first'.")

    def outputs(self, column: str) -> list[str]:
        return [f"{column}:embedding:{index}" for index in range(self.width)]

    def transform(self, texts: pl.Series) -> Array:
        """One float32 row of length 1 for each text. A gap counts as empty text."""
        encoder, filled = _format_1_encoder(self), texts.cast(pl.String).fill_null("").to_list()
        if not filled:
            return np.zeros((0, self.width), np.float32)
        return cached_rows(
            f"format 1 {self.checksum} {self.pooling}", "text", filled, encoder.embed
        )


@lru_cache(maxsize=2)
def _format_1_encoder(stored: Embedding) -> OnnxEncoder:
    folder = None
    with suppress(InputError):  # format 1 did not note where the graph lay
        folder = hub.fetched(stored.model, stored.revision, ("tokenizer.json", hub.GRAPHS[0]))
    folder = folder or hub.fetched(stored.model, stored.revision, ("tokenizer.json", hub.GRAPHS[1]))
    graph = hub.onnx_files(hub.files_in(folder))[-1:]
    if (
        hub.checksum(folder / name for name in (*graph, "tokenizer.json") if graph)
        != stored.checksum
    ):
        raise hub.changed_error(stored.model)
    return OnnxEncoder(folder, "cls" if stored.pooling == "first" else "mean", None, "")
