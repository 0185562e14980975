"""How some items were drawn from all: one by one or in groups, and whether at random."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from softlabel._types import Array

FALSE_ALARMS = 0.002


def units_of(groups: Array | None, is_drawn: Array) -> Array:
    """Codes from 0 of what was drawn as one: the groups, unless the items plainly were not.

    Items that are drawn one by one fall into about as many groups as chance gives. They are then
    independent draws, however alike a group's items are.
    """
    items = np.arange(len(is_drawn))
    if groups is None:
        return items
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n_drawn, drawn = int(is_drawn.sum()), is_drawn.mean()
    missed = (1 - drawn) ** sizes
    # The number drawn is fixed, which takes most of the variance away where groups are small.
    variance = missed @ (1 - missed) - drawn * (missed @ sizes) ** 2 / len(items) / (
        1 - drawn + 1e-12
    )
    expected, touched = (1 - missed).sum(), len(np.unique(codes[is_drawn]))
    are_apart = touched == n_drawn or touched > expected - 3 * np.sqrt(max(variance, 0)) - 0.5
    return items if are_apart else np.asarray(codes)


def chances_of_gaps(traits: Iterable[Array], is_drawn: Array, units: Array) -> Array:
    """For each trait, the chance that a random sample's mean lies this far from that of all items.

    A trait is a number for each item. The tail is Bennett's, so that a rare trait that turns up
    twice raises no alarm.
    """
    sizes = np.bincount(units)
    taken = np.bincount(units, is_drawn) / sizes
    n_taken = np.count_nonzero(taken)
    part = is_drawn.sum() / (n_taken * sizes.mean())  # of a drawn group's items
    drawn, are_groups = np.flatnonzero(is_drawn), len(sizes) < len(units)
    in_part = (taken * (1 - taken))[units]

    def chance(trait: Array) -> float:
        values = trait - trait.mean()
        gap, totals = values[drawn].sum(), np.bincount(units, values) if are_groups else values
        between = n_taken * (1 - n_taken / len(sizes)) * part**2 * totals.var()
        variance = between + in_part @ values**2
        if variance < 1e-12 or abs(gap) < 1e-9:
            return 1.0
        largest = max((np.sign(gap) * totals).max() * part, (np.sign(gap) * values).max())
        ratio = abs(gap) * largest / variance
        exponent = variance / largest**2 * ((1 + ratio) * np.log1p(ratio) - ratio)
        return float(2 * special.ndtr(-np.sqrt(2 * max(exponent, 0))))

    return np.array(list(map(chance, traits)))


def plainest_gap(traits: Iterable[Array], is_drawn: Array, units: Array) -> int | None:
    """The trait in which the sample differs most from the rest, if chance cannot explain it."""
    chances = chances_of_gaps(traits, is_drawn, units)
    is_plain = len(chances) and chances.min() * len(chances) < FALSE_ALARMS
    return int(chances.argmin()) if is_plain else None
