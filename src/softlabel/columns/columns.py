"""Features of number, date and category columns, learned from training rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.columns import wild
from softlabel.data.labels import label_key
from softlabel.errors import InputError

_MOST_LEVELS = 10_000
_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
DATE_PARTS = ("days", *(f"{wave}({cycle})" for cycle in _CYCLES for wave in ("sin", "cos")))


def date_numbers(dates: pl.Series) -> Array:
    """Days since 1970, then the place in the year, the week and the day. A gap is NaN."""
    days = dates.dt.epoch("ms").cast(pl.Float64).to_numpy() / 86_400_000
    angles = [2 * np.pi * (days % length) / length for length in _CYCLES.values()]
    return np.column_stack([days, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])


@dataclass(frozen=True)
class Numbers:
    """Fills gaps with the training `mean`, and adds a 0/1 column for each column in `flagged`.

    Values are first drawn into `bounds`, as `wild` describes them.
    """

    mean: Array
    spread: Array
    flagged: Array
    bounds: Array | None = None

    def __post_init__(self) -> None:
        wild.check_bounds(self.bounds, self.mean.size)
        if self.mean.ndim != 1 or self.spread.shape != self.mean.shape or (self.spread < 0).any():
            raise InputError("Each number column needs one mean, and one spread of 0 or more.")
        if (
            self.flagged.ndim != 1
            or self.flagged.dtype.kind not in "iu"
            or ((self.flagged < 0) | (self.flagged >= len(self.mean))).any()
        ):
            raise InputError("A gap is flagged in a number column that does not exist.")

    @classmethod
    def fit(cls, values: Array, weights: Array) -> Self:
        mean, spread = np.zeros((2, values.shape[1]))
        has_gaps = np.zeros(values.shape[1], bool)
        bounds = wild.hiding_lone_values(values, wild.bounds_of(values))
        values = wild.within(values, bounds)
        # A few columns at a time, so that the float64 copies stay small.
        width = max(1, 1_000_000 // len(values))
        for start in range(0, values.shape[1], width):
            part = slice(start, start + width)
            block = values[:, part].astype(np.float64)
            gaps = np.isnan(block)
            block[gaps] = 0.0
            totals = np.maximum(weights @ ~gaps, np.finfo(float).tiny)
            mean[part] = weights @ block / totals
            block -= mean[part]
            block[gaps] = 0.0
            spread[part] = np.sqrt(weights @ block**2 / totals)
            has_gaps[part] = gaps.any(axis=0)
        spread[spread <= 1e-13 * np.abs(mean)] = 0.0  # a constant, but for rounding
        return cls(mean, spread, np.flatnonzero(has_gaps), bounds)

    @property
    def scale(self) -> Array:
        """What standardising divides each column by."""
        varies = self.spread > 0
        return np.where(varies, self.spread * np.sqrt(varies.sum()), np.inf)

    def transform(self, values: Array, standardize: bool) -> list[Array]:
        """The filled numbers, then the flags. Standardised rows have a length of about 1."""
        values, gaps = wild.within(values, self.bounds), np.isnan(values)
        if gaps.any():
            values = np.where(gaps, self.mean.astype(values.dtype), values)
        if standardize:
            values = (values - self.mean) / self.scale
        return [values, gaps[:, self.flagged]]


@dataclass(frozen=True)
class Categories:
    """One 0/1 column for each of `levels`. None is the level of a gap.

    `rare` is the share of training rows whose level no other row had, and so about the share of
    later rows that can be expected to have a new one.
    """

    column: str
    levels: tuple[str | None, ...]
    rare: float = 0.0

    def __post_init__(self) -> None:
        if len(set(self.levels)) != len(self.levels):
            raise InputError(f"The categories of {self.column!r} repeat.")

    @classmethod
    def fit(cls, values: pl.Series) -> Self:
        """Keep the levels that repeat, or the most common ones if there are too many.

        A level of one item, such as a name, teaches nothing and would stand in the model's file.
        """
        common = values.cast(pl.String).rename("level").value_counts().filter(pl.col("count") > 1)
        common = common.sort(["count", "level"], descending=[True, False]).head(_MOST_LEVELS)
        levels = tuple(common["level"].sort(nulls_last=True).to_list())
        return cls(values.name, levels or (None,), 1 - float(common["count"].sum()) / len(values))

    @property
    def outputs(self) -> list[str]:
        return [
            f"{self.column}:missing" if level is None else f"{self.column}={level}"
            for level in self.levels
        ]

    def positions(self, values: pl.Series) -> Array:
        """Each value's place among the levels, however it is spelled; -1 for an unseen one."""
        text = values.cast(pl.String)
        spellings = text.drop_nulls().unique().to_list()
        places = [self._position(spelling) for spelling in spellings]
        found = text.replace_strict(spellings, places, default=None, return_dtype=pl.Int64)
        return found.fill_null(self._exact.get(None, -1)).to_numpy()

    def _position(self, spelling: str) -> int:
        if spelling in self._exact:
            return self._exact[spelling]
        alike, loosely = self._by_key
        return alike.get(label_key(spelling), loosely.get(loose_key(spelling), -1))

    @cached_property
    def _exact(self) -> dict[str | None, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def _by_key(self) -> list[dict[str, int]]:
        """The levels by `label_key`, then by `loose_key`. A key that two share names neither."""
        indexes = []
        for key in (label_key, loose_key):
            pairs = [(key(level), n) for level, n in self._exact.items() if level is not None]
            times = Counter(own for own, _ in pairs)
            indexes.append({own: place for own, place in pairs if times[own] == 1})
        return indexes


def loose_key(spelling: str) -> str:
    """What is left of a category once a spreadsheet or a database has stored it as a number."""
    key = label_key(spelling)
    return {"true": "1", "false": "0"}.get(key) or re.sub(r"^0+(?=\d+$)", "", key)
