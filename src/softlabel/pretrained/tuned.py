"""The features of a pretrained model whose weights were trained further on the votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from softlabel._device import asked_device
from softlabel._progress import track
from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.pretrained.backbone import Backbone
from softlabel.pretrained.frozen import Pretrained, inputs_of, warn_of_cut_texts


@dataclass(frozen=True, eq=False)
class Tuned:
    """One image column, or text columns that are read together, through a fine-tuned model.

    `weights` are those that training changed. The others still come from `pretrained`. Texts
    that are not `paired` are joined, and cut at the end, as in a format 2 file.
    """

    columns: tuple[str, ...]
    pretrained: Pretrained
    weights: dict[str, Array]
    width: int
    paired: bool = False

    block = None

    @property
    def outputs(self) -> list[str]:
        return [f"{'+'.join(self.columns)}:finetuned:{index}" for index in range(self.width)]

    def transform(self, frame: pl.DataFrame, standardize: bool = False) -> Array:
        backbone = _opened(self, asked_device())
        inputs = joined_inputs(frame, self.columns, self.pretrained, backbone, self.paired)
        return summaries(backbone, inputs) if inputs else np.zeros((0, self.width), np.float32)


def joined_inputs(
    frame: pl.DataFrame,
    columns: Sequence[str],
    pretrained: Pretrained,
    backbone: Backbone,
    paired: bool = True,
) -> list[Any]:
    """Each row's text or image. Several texts become a pair, so that the model can relate them."""
    rows = zip(*(inputs_of(frame[name]) for name in columns), strict=True)
    if paired and len(columns) > 1 and backbone.model.config is not None:
        pairs = list(map(backbone.paired, rows))
        if any(is_cut for _, is_cut in pairs):
            warn_of_cut_texts("+".join(columns), pretrained.model, backbone.model.max_seq_length)
        return [pair for pair, _ in pairs]
    inputs = [backbone.separator.join(row) for row in rows]
    if inputs and pretrained.kind == "text":
        lengths, limit = backbone.lengths(inputs)
        if max(lengths) > limit:
            warn_of_cut_texts("+".join(columns), pretrained.model, limit)
    return inputs


def summaries(backbone: Backbone, inputs: Sequence[Any]) -> Array:
    """What a head sees of each input. Those of like length share a batch."""
    order, size = np.argsort(backbone.sizes(inputs), kind="stable"), backbone.batch_size
    parts = []

    def summary(batch: Sequence[Any]) -> Array:
        return np.asarray(backbone.summary(backbone.prepared(batch)).cpu().numpy())

    with backbone.torch.inference_mode(), track("Running the model", len(inputs)) as advance:
        for start in range(0, len(inputs), size):
            batch = [inputs[row] for row in order[start : start + size]]
            parts.append(backbone.batching.rows(summary, batch))
            advance(len(parts[-1]))
    return np.asarray(np.concatenate(parts)[np.argsort(order)])


@lru_cache(maxsize=1)
def _opened(tuned: Tuned, device: str | None) -> Backbone:
    """It stays open, for the `device` that is asked for at the time."""
    backbone = Backbone(tuned.pretrained.folder(), tuned.pretrained.kind, tuned.pretrained.steady)
    state = backbone.model.state_dict()
    if any(
        name not in state or state[name].shape != one.shape for name, one in tuned.weights.items()
    ):
        raise InputError(
            f"The fine-tuned weights do not fit {tuned.pretrained.model} as this version of "
            "transformers builds it. Use the version of training, or train again."
        )
    tensors = {name: backbone.torch.tensor(one) for name, one in tuned.weights.items()}
    backbone.model.load_state_dict(tensors, strict=False)
    return backbone
