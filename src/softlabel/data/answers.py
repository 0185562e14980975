"""What judges answered. An answer is evidence about the people's votes, and never a vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from softlabel._types import Array
from softlabel.targets import TIE_TOLERANCE


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """Some judges' answers on some items, whether or not people voted on those.

    Attributes:
        names: The judges.
        ids: The items.
        choices: The people's labels in their order, and then the answers that no person gave.
        n_labels: How many of the choices are the people's.
        shares: For each judge, a sparse matrix of items x choices. A row is empty, or sums to 1:
            it holds one answer, the shares of several samples, or probabilities.
        values: The number that each choice stands for on a scale, or NaN. None without a scale.
        set_aside: The items whose votes --where left out. No model learns from them.
    """

    names: list[str]
    ids: pl.Series
    choices: list[str]
    n_labels: int
    shares: list[Any]
    values: Array | None = None
    set_aside: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"Answers({', '.join(self.names)}: {len(self.ids)} items)"

    def on(self, ids: Sequence[str]) -> Self:
        """The answers on these items, in this order. An unknown item has none."""
        wanted, n_items = pl.Series(ids, dtype=pl.String), len(self.ids)
        rows = wanted.replace_strict(self.ids, np.arange(n_items), default=n_items).to_numpy()
        blank = sparse.csr_array((1, len(self.choices)))
        shares = [sparse.vstack([own, blank], format="csr")[rows] for own in self.shares]
        return replace(self, ids=wanted, shares=shares)

    def take(self, rows: Array) -> Self:
        """The answers on the items at these positions."""
        return replace(self, ids=self.ids.gather(rows), shares=[own[rows] for own in self.shares])

    def by(self, kept: Array) -> Self:
        """The answers of the judges in a mask."""
        judges = np.flatnonzero(kept)
        names, shares = [self.names[j] for j in judges], [self.shares[j] for j in judges]
        return replace(self, names=names, shares=shares)

    @property
    def answered(self) -> Array:
        """Items x judges: who gave an answer."""
        found = np.array([np.diff(own.indptr) > 0 for own in self.shares], bool)
        return found.reshape(len(self.names), len(self.ids)).T

    @property
    def is_answered(self) -> Array:
        """A mask of the items that any judge answered."""
        return np.asarray(self.answered.any(axis=1))

    def pooled(self) -> Any:
        """Items x choices, sparse: the mean over the judges who answered."""
        total = sum(self.shares, sparse.csr_array((len(self.ids), len(self.choices))))
        return sparse.csr_array(total * (1 / np.maximum(self.answered.sum(axis=1), 1))[:, None])

    def top(self, judge: int) -> Any:
        """Items x choices, sparse: a judge's likeliest answer. Those that tie share the row."""
        own = self.shares[judge].tocoo()
        largest = np.zeros(own.shape[0])
        np.maximum.at(largest, own.row, own.data)
        is_top = own.data >= largest[own.row] - TIE_TOLERANCE
        rows, columns = own.row[is_top], own.col[is_top]
        return sparse.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), own.shape)

    def ratings(self) -> Array:
        """Items x judges: the mean answer on the scale; NaN where there is none."""
        assert self.values is not None
        on_scale, values = np.isfinite(self.values), np.nan_to_num(self.values)
        with np.errstate(invalid="ignore"):
            means = [own @ values / (own @ on_scale.astype(float)) for own in self.shares]
        return np.array(means).reshape(len(self.names), len(self.ids)).T
