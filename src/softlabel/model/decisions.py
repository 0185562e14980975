"""From probabilities to decisions: thresholds, label sets, and which items to hand over."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Self

import numpy as np

from softlabel import targets
from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.model.predictor import require

_MOST_ITEMS, _MOST_VALUES, _FEWEST_ITEMS = 20_000, 2**19, 1000
# Standard errors between a held-out figure and its bound. The true figure is then beyond the bound
# one time in forty, and that of a new batch as large as the held-out one, under one time in ten.
_SAFETY = 2.0
_MOST_ROUNDS = 8
# The prior holds its own luck already. Adding all of another draw's would find too little.
_DRAWS, _NUDGE = 100, 0.6
HOW_TO_GET_SCORES = "fit the model again, on enough items to hold some out"


@dataclass(frozen=True)
class Deferral:
    """Which items go to a person.

    Attributes:
        least_sure: The probability that an item's own label must reach.
        suspicions: For each label, the probability from which an item must get it or be deferred.
    """

    least_sure: float
    suspicions: Array

    def of(self, probabilities: Array, chosen: Array) -> Array:
        """A mask of those items, given the column of each one's label."""
        suspected = reach(probabilities, self.suspicions)
        suspected[np.arange(len(chosen)), chosen] = False
        is_sure = reach(targets.degree_of(probabilities, chosen), self.least_sure)
        return np.asarray(suspected.any(axis=1) | ~is_sure)


@dataclass(frozen=True)
class HeldOut:
    """A model's `predicted` distributions for items that it did not learn from, and their `shares`.

    Every rule for deciding is tried on these items before it is applied to new ones. `groups`
    numbers the items that may be alike, and `votes` counts each one's votes, where they differ.
    `rows` are their places in the training data, which a model file does not keep.
    """

    predicted: Array
    shares: Array
    groups: Array | None = None
    votes: Array | None = None
    rows: Array | None = field(default=None, metadata={"saved": False})

    def __post_init__(self) -> None:
        alike = self.predicted.ndim == 2 and self.predicted.shape == self.shares.shape
        fit = all(
            one is None or one.shape == self.shares.shape[:1] for one in (self.groups, self.votes)
        )
        require(alike and fit and self.shares.size, "table of held-out scores")

    @classmethod
    def of(
        cls,
        predicted: Array,
        shares: Array,
        groups: Array | None = None,
        votes: Array | None = None,
        places: Array | None = None,
    ) -> Self:
        """Keep the items, or a sample of them if they would make the model file large."""
        most = np.clip(_MOST_VALUES // shares.shape[1], _FEWEST_ITEMS, _MOST_ITEMS)
        rows = np.sort(np.random.default_rng(0).permutation(len(shares))[:most])
        if groups is not None:  # as codes, so that no name is kept
            codes = np.unique(groups[rows], return_inverse=True)[1].astype(np.int32)
            groups = codes if 0 < codes.max() < len(rows) - 1 else None
        if votes is not None:
            votes = votes[rows].astype(np.float32) if np.ptp(votes[rows]) else None
        predicted, shares = predicted[rows].astype(np.float32), shares[rows].astype(np.float32)
        return cls(predicted, shares, groups, votes, None if places is None else places[rows])

    def optimism_of(self, prior: Array, mirror: Array | None) -> dict[str, float]:
        """By how much each score of the prior is too good on these items, which it learned from.

        That is how far it would follow the luck of another draw of the groups.
        """
        groups = np.arange(len(self.shares)) if self.groups is None else self.groups
        pulls = np.zeros((groups.max() + 1, len(prior)))
        np.add.at(pulls, groups, (self.shares - self.shares.mean(axis=0)) / len(groups))
        if mirror is not None:  # the prior of a preference leans to neither side
            pulls = (pulls + pulls[:, mirror]) / 2
        luck = np.random.default_rng(0).normal(size=(_DRAWS, len(pulls))) @ pulls
        luck = np.r_[luck, -luck]
        followed = targets.credit(luck, prior + _NUDGE * luck).mean() / _NUDGE
        is_balanced = targets.is_top(prior[None]).all()  # as by design, so that no label won
        return {
            "error_probability": 0.0 if is_balanced else round(float(followed), 12),
            "kl_divergence": float((pulls**2).sum(axis=0) @ (1 / np.maximum(prior, 1e-12))),
        }

    def set_cutoff(self, coverage: float) -> float:
        """The probability from which a label is in the set.

        A held-out item counts for the share of its votes that the set holds, and one more item
        counts as a complete miss: conformal risk control (Angelopoulos et al. 2024).
        """
        order = np.argsort(-self.predicted, axis=None)
        held = np.cumsum(self.shares.ravel()[order], dtype=np.float64)
        last = np.searchsorted(held, coverage * (len(self.shares) + 1))
        return float(self.predicted.ravel()[order[last]]) if last < len(order) else 0.0

    def deferral(self, max_error: float | None, recalls: Array, thresholds: Array) -> Deferral:
        """The cutoffs that defer the fewest items and keep both promises. No recall is NaN.

        What is deferred for its error also counts toward the recalls, which can then let more
        items go, which adds error. So the two take turns, and each round ends with both kept.
        """
        chosen = choose(self.predicted, thresholds)
        rarest_first = np.argsort(self.shares.sum(axis=0), kind="stable")
        columns = rarest_first[~np.isnan(recalls[rarest_first])].tolist()
        rounds, least_sure = [], 0.0
        for _ in range(_MOST_ROUNDS):
            rule = Deferral(least_sure, np.full(len(recalls), np.inf))
            for column in columns:
                is_open = ~rule.of(self.predicted, chosen) & (chosen != column)
                rule.suspicions[column] = self._suspicion(column, recalls[column], is_open)
            if max_error is None:
                return rule
            is_open = ~Deferral(0.0, rule.suspicions).of(self.predicted, chosen)
            least_sure = self._least_sure(max_error, chosen, is_open)
            if least_sure >= rule.least_sure:
                rounds.append(Deferral(least_sure, rule.suspicions))
            if least_sure <= rule.least_sure or not columns:
                break
        return min(rounds, key=lambda one: int(one.of(self.predicted, chosen).sum()))

    def _least_sure(self, max_error: float, chosen: Array, is_open: Array) -> float:
        """The lowest probability of their label from which the open items' error is in bounds."""
        sure = targets.degree_of(self.predicted, chosen)
        excess = 1 - targets.degree_of(self.shares, chosen).astype(np.float64) - max_error
        last = self._last_safe(-sure, is_open, excess, np.zeros(len(sure)), 1 - max_error)
        return np.inf if last is None else max(-last, 0.0)

    def _suspicion(self, column: int, recall: float, is_open: Array) -> float:
        """The highest probability below which the open items can lose their votes for a label."""
        each = 1.0 if self.votes is None else self.votes / self.votes.mean()
        votes = self.shares[:, column].astype(np.float64) * each
        last = self._last_safe(
            self.predicted[:, column], is_open, votes, (recall - 1) * votes, recall
        )
        return 0.0 if last is None else float(np.nextafter(np.float32(last), np.float32(np.inf)))

    def _last_safe(
        self, risks: Array, is_open: Array, costs: Array, start: Array, worst: float
    ) -> float | None:
        """The highest risk up to which open items can be kept, with the balance surely below 0.

        Each item's balance is its `start`, plus its cost if it is kept. A group is one observation.
        One more item has the `worst` balance, so that a few lucky ones prove nothing.
        """
        groups = np.arange(len(risks)) if self.groups is None else self.groups
        order = np.flatnonzero(is_open)[np.argsort(risks[is_open], kind="stable")]
        sums, costs, n = np.bincount(groups, start), costs[order], int(groups.max()) + 2
        before = sums[groups[order]] + _earlier_in_group(costs, groups[order])
        total = worst + sums.sum() + np.cumsum(costs)
        squares = worst**2 + sums @ sums + np.cumsum(costs * (2 * before + costs))
        spread = np.sqrt(np.maximum(squares - total**2 / n, 0) * n / (n - 1))
        is_safe = total + _student(_SAFETY, max(n - 2, 1)) * spread <= 0
        if is_safe[-1:].any():
            return np.inf
        safe = risks[order][is_safe & (np.diff(risks[order], append=np.inf) > 0)]
        return float(safe[-1]) if len(safe) else None

    def finds(self, column: int, thresholds: Array) -> tuple[int, int, int]:
        """How many items a label is rightly chosen for, is on top for, and is chosen for."""
        chosen = choose(self.predicted, thresholds)
        named, on_top = chosen == column, top_label_beside(self.shares, chosen) == column
        return int((named & on_top).sum()), int(on_top.sum()), int(named.sum())


def _earlier_in_group(values: Array, groups: Array) -> Array:
    """For each value, the sum of those before it that have its group."""
    order = np.argsort(groups, kind="stable")
    earlier = np.cumsum(values[order]) - values[order]
    firsts = np.searchsorted(groups[order], groups[order])
    return np.asarray((earlier - earlier[firsts])[np.argsort(order)])


def _student(z: float, freedom: int) -> float:
    """The quantile of Student's t that matches a normal one, by Fisher's series."""
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def choose(probabilities: Array, thresholds: Array) -> Array:
    """The column of each item's label. `thresholds` has one for each label, or NaN for none.

    A label with a threshold is chosen when it reaches it; of several, the one that is the most
    times over. Otherwise the likeliest label without a threshold is.
    """
    ratios = probabilities / thresholds
    standing = np.where(ratios >= 1, ratios + 1, ratios - 2)
    return targets.top_label(np.where(np.isnan(thresholds), probabilities, standing))


def reach(probabilities: Array, cutoff: float | Array) -> Array:
    """Which probabilities reach a cutoff that held-out scores gave, once rounded as those are."""
    return np.asarray(probabilities.astype(np.float32) >= cutoff)


def sets_from(probabilities: Array, cutoff: float) -> Array:
    """The labels that reach the cutoff. The likeliest is always one, so that no set is empty."""
    return reach(probabilities, cutoff) | targets.is_top(probabilities)


def top_label_beside(y: Array, chosen: Array) -> Array:
    """Each item's top label. As in the 0/1 loss, a chosen label that ties for the top is it."""
    return np.where(targets.degree_of(targets.is_top(y), chosen), chosen, targets.top_label(y))


def check_share(name: str, value: float) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"{name} must be above 0 and below 1, not {value!r}. For 5%, write 0.05.")
