"""A column's features from a pretrained model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.columns.columns import Numbers
from softlabel.pretrained.frozen import Pretrained


@dataclass(frozen=True)
class Embedded:
    """The pretrained features of one column, and their statistics in training."""

    column: str
    pretrained: Pretrained
    numbers: Numbers

    @classmethod
    def fit(cls, cells: pl.Series, pretrained: Pretrained, weights: Array) -> Self:
        return cls(cells.name, pretrained, Numbers.fit(pretrained.features(cells), weights))

    @property
    def outputs(self) -> list[str]:
        return [f"{self.column}:embedding:{index}" for index in range(len(self.numbers.mean))]

    def transform(self, cells: pl.Series, standardize: bool) -> Array:
        if cells.is_empty():
            return np.zeros((0, len(self.numbers.mean)), np.float32)
        return self.numbers.transform(self.pretrained.features(cells), standardize)[0]
