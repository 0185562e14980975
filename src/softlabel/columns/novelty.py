"""Telling rows that lie outside training, where no promise that was measured on it holds.

A gauge gives each row a distance from training. Its limits come from training rows that it did not
learn from, in whole groups, with a margin that grows as the rows and the groups get fewer.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from softlabel._types import Array
from softlabel.errors import InputError

UNLIKELY = 1e-4
_FEWEST_ROWS, _FOLDS = 20, 4
_TOP = 0.997  # the quantile of held-out distances that a margin is added to
_SMALL_GROUP, _ROWS_A_TURN, _MOST_GROUPS = 3, 20, 30


class Gauge:
    """A measure of how far an input lies from training. It keeps nothing of a single row.

    Attributes:
        most_rows: How many training rows it learns from.
        margin: Times the distance from the median to the top, is added to the top.
        least: No lower limits are set than these: the `usual`, `far` and `shift` of a `Range`.
        finding: Says what is wrong with rows that lie far, and `shift_finding` with a shift.
    """

    most_rows: ClassVar[int]
    margin: ClassVar[float]
    least: ClassVar[tuple[float, float, float]]
    finding: ClassVar[str]
    shift_finding: ClassVar[str] = ""

    @classmethod
    def prepared(cls, values: Any) -> Any:
        """The values as the other methods take them, so that this work is done once."""
        return values

    @classmethod
    def fit(cls, values: Any) -> Self:
        raise NotImplementedError

    def distances(self, values: Any) -> Array:
        raise NotImplementedError

    def shift(self, values: Any) -> float:
        """How unlike training rows are together, beyond chance, though each may be usual."""
        return 0.0


@dataclass(frozen=True)
class Spreads(Gauge):
    """For numbers: the most standard deviations by which one of a row's is off its mean."""

    mean: Array
    weight: Array  # 1 / the deviation; 0 where under three values differ from the rest

    most_rows, margin, least = 1000, 2.0, (3.0, 10.0, 0.0)
    finding = "have numbers outside the range of training"

    @classmethod
    def prepared(cls, values: Array) -> Array:
        return np.asarray(values.astype(np.float64).clip(-1e100, 1e100))  # so that squares exist

    @classmethod
    def fit(cls, values: Array) -> Self:
        filled = ~np.isnan(values)
        counts = np.maximum(filled.sum(axis=0), 1)
        mean = np.nansum(values, axis=0) / counts
        offsets = np.where(filled, values - mean, 0.0)
        spread = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / counts)
        ends = [(values == end.reduce(values)).sum(axis=0) for end in (np.fmin, np.fmax)]
        tells = (counts - np.maximum(*ends) >= 3) & (spread > 1e-100)
        return cls(np.where(tells, mean, 0.0), tells / np.where(tells, spread, 1.0))

    def distances(self, values: Array) -> Array:
        return np.asarray(np.fmax.reduce(np.abs(values - self.mean) * self.weight, 1, initial=0.0))


@dataclass(frozen=True)
class Subspace(Gauge):
    """For images: how much of a row's features the main axes of training's leave over.

    An axis that a few rows decide is not kept, since it would be their features.
    """

    mean: Array
    axes: Array
    rest: float  # the mean square of what was left over in training

    most_rows, margin, least = 600, 0.25, (1.0, 1.5, 0.8)
    finding = "are unlike the images of training"
    shift_finding = "shows other things than in training"

    @classmethod
    def fit(cls, values: Array) -> Self:
        mean = values.mean(axis=0, dtype=np.float64)
        centred = values - mean
        scores = np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, : min(32, len(values) // 10)]
        axes = scores[:, (scores**2).max(axis=0) < 0.25].T @ centred
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-30)
        rest = float(cls(mean, axes, 1.0).distances(values).mean())
        return cls(mean, axes.astype(np.float32), max(rest, 1e-12))

    def distances(self, values: Array) -> Array:
        return np.asarray((self._left_over(values) ** 2).sum(axis=1))

    def shift(self, values: Array) -> float:
        """What pairs of different rows have in common, of what is left over."""
        left = self._left_over(np.unique(values, axis=0))
        if len(left) < _FEWEST_ROWS // 2:
            return 0.0
        pairs = len(left) * (len(left) - 1)
        return float(((left.sum(axis=0) ** 2).sum() - (left**2).sum()) / pairs)

    def _left_over(self, values: Array) -> Array:
        centred = values - self.mean
        return np.asarray((centred - centred @ self.axes.T @ self.axes) / math.sqrt(self.rest))


@dataclass(frozen=True)
class Range:
    """The limits of an input, or of all the numbers if `column` is None.

    Attributes:
        column: The input.
        gauge: What measures it.
        usual: The distance that nine in ten new rows stay within, and most rows of any group.
        far: The distance that hardly any new row goes beyond.
        shift: The shift that no set of new rows reaches.
    """

    column: str | None
    gauge: Gauge
    usual: float
    far: float
    shift: float

    def __post_init__(self) -> None:
        if not (isinstance(self.gauge, Gauge) and min(self.usual, self.far, self.shift) >= 0):
            raise InputError("What is stored about the range of the training rows is not valid.")

    @classmethod
    def of(cls, column: str | None, kind: type[Gauge], values: Any, groups: Array) -> Self | None:
        """From a sample of the training rows, with a code for each one's group."""
        _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        if len(groups) < _FEWEST_ROWS or len(sizes) < 2:
            return None
        values, distances, shifts = kind.prepared(values), np.zeros(len(groups)), [0.0]
        by_size = np.argsort(-sizes, kind="stable")
        fold_of = np.argsort(by_size) % _FOLDS
        large = by_size[sizes[by_size] >= _SMALL_GROUP]
        for fold in np.unique(fold_of):
            held = np.flatnonzero(fold_of[groups] == fold)
            gauge = kind.fit(values[np.flatnonzero(fold_of[groups] != fold)])
            distances[held] = gauge.distances(values[held])
            own = [np.flatnonzero(groups == g) for g in large[:_MOST_GROUPS] if fold_of[g] == fold]
            shifts += [gauge.shift(values[rows]) for rows in (held, *own)]
        for_few = 10 / len(sizes) + 30 / len(groups)
        usual = float(np.quantile(distances, 0.9))
        far = _beyond(distances, kind.margin + for_few)
        if len(large) > 1:
            middles = np.array([np.median(distances[groups == group]) for group in large])
            usual = max(usual, _beyond(middles, 0.5 + 20 / len(large)))
        limits = np.maximum([usual, far, max(shifts) * (2 + for_few)], kind.least)
        # Rounded up, so that they are no row's own.
        usual, far, shift = (1.02 ** math.ceil(math.log(max(one, 1e-9), 1.02)) for one in limits)
        return cls(column, kind.fit(values), usual, far, shift)

    def far_rows(self, values: Any) -> Array:
        return self.gauge.distances(self.gauge.prepared(values)) > self.far

    def fault(self, values: Any) -> str | None:
        """A sentence on why these rows are unlike training as a whole, if they are."""
        values = self.gauge.prepared(values)
        distances = self.gauge.distances(values)
        where = "" if self.column is None else f" of {self.column!r}"
        distinct = np.unique(distances)  # copies of a row are one piece of evidence
        for limit, chance in ((self.usual, 0.2), (self.far, 0.02)):
            share, beyond = np.mean(distances > limit), int((distinct > limit).sum())
            if share > 0.5 and is_unlikely(beyond, len(distinct), chance, 1):
                return f"{share:.0%} of the rows{where} {self.gauge.finding}."
        if self.gauge.shift(values) > self.shift:
            return f"{self.column!r} {self.gauge.shift_finding}."
        return None


def is_unlikely(events: int, rows: int, chance: float, columns: int) -> bool:
    """Whether chance seldom gives so many events in any of the columns."""
    logs = (
        math.lgamma(rows + 1) - math.lgamma(n + 1) - math.lgamma(rows - n + 1)
        + n * math.log(chance) + (rows - n) * math.log1p(-chance)
        for n in range(events, min(rows, events + 50) + 1)
    )  # fmt: skip
    return columns * sum(map(math.exp, logs)) < UNLIKELY


def sample_of(groups: Array, most: int) -> Array:
    """The positions of at most so many rows: some from each of some groups, which are codes."""
    rng, sizes = np.random.default_rng(0), np.bincount(groups)
    if len(groups) <= most:
        return np.arange(len(groups))
    order = np.lexsort((rng.random(len(groups)), groups))
    turn = (np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups[order]]) // _ROWS_A_TURN
    return np.sort(order[np.argsort(turn + rng.random(len(sizes))[groups[order]])[:most]])


def _beyond(distances: Array, margin: float) -> float:
    middle, top = np.quantile(distances, [0.5, _TOP], method="higher")
    return float(top + margin * (top - middle))
