"""What a model takes: from raw rows to features, and what it recalls of its training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from softlabel._types import Array, Matrix
from softlabel.columns import drift, wild
from softlabel.columns.checking import features_to_predict, typed_rows
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.seen import Seen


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
    def width(self) -> int:
        """The number of features."""
        return len(self.encoder.outputs) if self.encoder else max(self.count, 1)

    def typed(self, X: Any) -> Any:
        """The rows as they are read, before any encoding: a typed frame, or a matrix."""
        return typed_rows(X, self.encoder)

    def encode(self, X: Any, name: str = "the model", *, allow_drift: bool = True) -> Matrix:
        """The features of some rows. `name` is what a refusal calls the model."""
        check = None if allow_drift else drift.checker(self.sizes, self.encoder)
        features = features_to_predict(X, self.encoder, self.count, name, check)
        return wild.within(features, self.bounds)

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

    def with_formats(self, options: dict[str, Any] | None) -> Self:
        """With the units that reading took off the training rows before the encoder saw them."""
        if self.encoder is None or not (formats := (options or {}).get("formats")):
            return self
        return replace(self, encoder=self.encoder.with_formats(formats))
