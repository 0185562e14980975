"""From probabilities to decisions: thresholds, label sets, and which items to hand over."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from softlabel import targets
from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.model.predictor import require

_MOST_ITEMS, _MOST_VALUES, _FEWEST_ITEMS = 20_000, 2**19, 1000
# Standard errors between the held-out error and its bound, which then fails one time in ten.
_SAFETY = 1.28
HOW_TO_GET_SCORES = "fit the model again with --calibrate or --tune, or with the default method"


@dataclass(frozen=True)
class HeldOut:
    """A model's `predicted` distributions for items that it did not learn from, and their `shares`.

    Every rule for deciding is tried on these items before it is applied to new ones.
    """

    predicted: Array
    shares: Array

    def __post_init__(self) -> None:
        alike = self.predicted.ndim == 2 and self.predicted.shape == self.shares.shape
        require(alike and self.shares.size, "table of held-out scores")

    @classmethod
    def of(cls, predicted: Array, shares: Array) -> Self:
        """Keep the items, or a sample of them if they would make the model file large."""
        most = np.clip(_MOST_VALUES // shares.shape[1], _FEWEST_ITEMS, _MOST_ITEMS)
        rows = np.sort(np.random.default_rng(0).permutation(len(shares))[:most])
        return cls(predicted[rows].astype(np.float32), shares[rows].astype(np.float32))

    def label_sets(self, probabilities: Array, coverage: float) -> Array:
        """Items x labels: the smallest sets that hold one more vote with the chance `coverage`."""
        return sets_from(probabilities, self.set_cutoff(coverage))

    def set_cutoff(self, coverage: float) -> float:
        """The probability from which a label is in the set.

        A held-out item counts for the share of its votes that the set holds, and one more item
        counts as a complete miss: conformal risk control (Angelopoulos et al. 2024).
        """
        check_share("The coverage", coverage)
        order = np.argsort(-self.predicted, axis=None)
        held = np.cumsum(self.shares.ravel()[order], dtype=np.float64)
        last = np.searchsorted(held, coverage * (len(self.shares) + 1))
        return float(self.predicted.ravel()[order[last]]) if last < len(order) else 0.0

    def least_sure(self, max_error: float, thresholds: Array) -> float:
        """The lowest `confidence` from which the items' error probability is within `max_error`.

        It is infinity if there is none, so that every item is handed over.
        """
        check_share("The largest error", max_error)
        chosen, sure = choose(self.predicted, thresholds), confidence(self.predicted, thresholds)
        order = np.argsort(-sure)
        errors = 1 - targets.degree_of(self.shares, chosen)[order].astype(np.float64)
        # One more item counts as a sure error, so that a few lucky ones prove nothing.
        n = np.arange(2, len(errors) + 2)
        mean, square = (np.cumsum(errors) + 1) / n, (np.cumsum(errors**2) + 1) / n
        bound = mean + _SAFETY * np.sqrt(np.maximum(square - mean**2, 0) / n)
        ends_a_tie = np.diff(sure[order], append=-1) < 0
        safe = sure[order][(bound <= max_error) & ends_a_tie]
        return float(safe[-1]) if len(safe) else np.inf

    def finds(self, column: int, thresholds: Array) -> tuple[int, int, int]:
        """How many items a label is rightly chosen for, is on top for, and is chosen for."""
        chosen = choose(self.predicted, thresholds)
        named, on_top = chosen == column, top_label_beside(self.shares, chosen) == column
        return int((named & on_top).sum()), int(on_top.sum()), int(named.sum())


def choose(probabilities: Array, thresholds: Array) -> Array:
    """The column of each item's label. `thresholds` has one for each label, or NaN for none.

    A label with a threshold is chosen when it reaches it; of several, the one that is the most
    times over. Otherwise the likeliest label without a threshold is.
    """
    ratios = probabilities / thresholds
    standing = np.where(ratios >= 1, ratios + 1, ratios - 2)
    return targets.top_label(np.where(np.isnan(thresholds), probabilities, standing))


def confidence(probabilities: Array, thresholds: Array) -> Array:
    """The probability of each item's chosen label."""
    return targets.degree_of(probabilities, choose(probabilities, thresholds))


def reach(probabilities: Array, cutoff: float) -> Array:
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
