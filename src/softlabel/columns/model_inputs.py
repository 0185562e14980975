"""What a model takes: from raw rows to features, and what it recalls of its training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel import matrices
from softlabel._sharing import shared
from softlabel._types import Array, Matrix
from softlabel.columns import drift, wild
from softlabel.columns.checking import checked_matrix, is_frame
from softlabel.columns.column import Column
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.rows import are_records, parsed_rows
from softlabel.columns.seen import Seen
from softlabel.errors import InputError


@dataclass(frozen=True)
class ModelInputs:
    """A model's inputs: the named columns of a table, or the positions of a matrix.

    Attributes:
        count: How many there are.
        encoder: Turns a table into features. None for a matrix.
        bounds: What the values of a matrix are drawn into, if training had wild ones.
        seen: Knows the training items again.
        sizes: How large the numbers of training were.
    """

    count: int = 0
    encoder: TableEncoder | None = None
    bounds: Array | None = None
    seen: Seen | None = None
    sizes: drift.Sizes | None = None

    def __post_init__(self) -> None:
        wild.check_bounds(self.bounds, self.count)

    @property
    def columns(self) -> tuple[Column, ...]:
        """What is known about each column of a table."""
        return self.encoder.columns if self.encoder else ()

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.encoder.outputs) if self.encoder else max(self.count, 1)

    def typed(self, X: Any) -> Any:
        """The rows as they are read, before any encoding: a typed frame, or a matrix."""
        rows = self._rows(X, "the model")
        return rows if self.encoder is None else parsed_rows(rows, self.encoder.columns)

    def encode(self, X: Any, name: str = "the model", *, allow_drift: bool = True) -> Matrix:
        """The features of some rows. `name` is what a refusal calls the model."""
        if not self.count:
            return np.zeros((np.shape(X)[0], 1))
        rows, check = self._rows(X, name), drift.checker(self.sizes, self.encoder)
        if self.encoder is None:
            if not allow_drift:
                check(rows)
            return wild.within(rows, self.bounds)
        if allow_drift:
            return checked_matrix(shared(TableEncoder.transform, self.encoder, rows))
        return checked_matrix(self.encoder.transform(rows, check))

    def check_like_training(self, X: Any) -> None:
        """Refuse rows that, as a whole, are too unlike training for a promise to hold."""
        if self.count:
            drift.checker(self.sizes, self.encoder)(self.typed(X))

    def far_rows(self, X: Any) -> Array:
        """A mask of the rows that lie far outside training, each judged by itself."""
        if not self.count:
            return np.zeros(len(X), bool)
        return drift.far_rows(self.typed(X), self.sizes)

    def remembering(self, X: Any, groups: Any) -> Self:
        """These inputs, able to know the training rows again, and rows that are unlike them."""
        if not self.count:
            return self
        rows = self.typed(X)
        return replace(self, seen=Seen.of(rows, groups), sizes=drift.Sizes.of(rows))

    def and_also(self, X: Any) -> Self:
        """The same, for a model that has gone on to learn from more rows."""
        return replace(self, seen=self.seen and self.seen.and_also(self.typed(X)))

    def _rows(self, X: Any, name: str) -> Any:
        """Frames and records are matched by name, and arrays by position."""
        encoder = self.encoder
        if encoder and (is_frame(X) or are_records(X) or set(encoder.kinds) != {"number"}):
            return X
        matrix = checked_matrix(X)
        if self.count and matrix.shape[1] != self.count:
            raise InputError(
                f"X has {matrix.shape[1]} features, but {name} is expecting {self.count} "
                "features as input. Give the columns that it was trained on, in the same order."
            )
        if encoder is None:
            return matrix
        return pl.DataFrame(matrices.dense(matrix), list(encoder.inputs), orient="row")
