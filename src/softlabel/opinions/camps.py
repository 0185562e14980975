"""Finding two camps among annotators whose groups are not known.

People who differ only in how careful they are, or who lie anywhere between strict and lenient,
are no camps. There are camps where each side agrees within itself, and either the two sides go by
different things, or their leanings are far apart with few people in between.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softlabel._types import Array
from softlabel.matrices import summing
from softlabel.opinions.named_votes import NamedVotes
from softlabel.opinions.turns import Turns

_MOST_LABELS, _MOST_VALUES = 10, 10**6
_FEWEST_VOTES, _SMALLEST_SHARE = 10, 0.15
_LOTS, _CLEAR = 40, 3.0  # the second is in standard errors
_LEAST_CORRELATION, _LIKE_CORRELATIONS = 0.1, 0.4
# With one right answer, the sides' covariance is the geometric mean of those within them, however
# sloppy either is. Camps have less than this share of it.
_MOST_IN_COMMON = 0.85
_LEAST_GAP, _LEAST_APART, _RARE = 0.1, 0.8, 0.99
_MOST_WORTH = 4.0


class _Ties(NamedTuple):
    """Covariances of two people's answers on an item, and variances, for sides 0 and 1."""

    within_0: Array
    within_1: Array
    between: Array
    variance_0: Array
    variance_1: Array


def find_camps(votes: NamedVotes) -> Array | None:
    """Each person's camp: 0 for the larger, 1, or -1 with too few votes. None without camps."""
    if len(votes.people) < 4:
        return None
    rng = np.random.default_rng(0)
    if (share := _MOST_VALUES / len(votes.item) / min(votes.n_labels, _MOST_LABELS)) < 1:
        is_kept = (rng.random(votes.n_items) < share)[votes.item]
        votes = replace(votes, person=np.where(is_kept, votes.person, -1))
    turns = Turns.of(votes, _MOST_LABELS).shared
    items, places = np.unique(turns.item, return_inverse=True)
    turns = replace(turns, item=places, n_items=len(items))
    turns = turns.take(turns.sizes[turns.person] >= _FEWEST_VOTES).shared
    if np.count_nonzero(turns.sizes) < 4:
        return None
    lot = (rng.permutation(turns.n_items) % _LOTS)[turns.item]
    sides = _by_pattern(turns, lot)
    if sides is None and (sides := _by_leaning(turns, lot, rng)) is None:
        return None
    is_swapped = (sides == 1).sum() > (sides == 0).sum()
    return np.where(sides < 0, -1, sides ^ int(is_swapped))


def worth_of_a_vote(votes: NamedVotes) -> float:
    """How many votes of people drawn by lot one vote is worth, for the shares among everyone.

    A panel that always has the strict and the lenient spares its shares the luck of who was asked.
    """
    turns = Turns.of(votes, _MOST_LABELS).shared
    scatter = (turns.within_items(turns.answers) ** 2).sum()
    # Each person's leaning takes up one answer's worth of the scatter, even if nobody leans.
    freedom = len(turns.item) - np.count_nonzero(turns.voters)
    if scatter < 1e-9 or (left := freedom - np.count_nonzero(turns.sizes) + 1) < _FEWEST_VOTES:
        return 1.0
    of_people = max(1 - (turns.residuals**2).sum() / left / (scatter / freedom), 0)
    asked = turns.voters[turns.item].mean() / np.count_nonzero(turns.sizes)
    return float(1 / max(1 - of_people * asked, 1 / _MOST_WORTH))


def _by_pattern(turns: Turns, lot: Array) -> Array | None:
    """Sides that are found on one half of the items, and bear out on the other."""
    halves = [turns.take(lot % 2 == half) for half in (0, 1)]
    firsts, seconds = map(_splits, halves)
    for whole in _splits(turns):
        sums = np.zeros((2, 5, _LOTS))
        for half, found in enumerate((seconds, firsts)):
            options = [np.where(one < 0, -1, one ^ swap) for one in found for swap in (0, 1)]
            nearest = max(options, key=lambda one: int((one == whole).sum()))
            sums += _sums(halves[half], nearest, lot[lot % 2 == half])
        are_apart = _are_sizeable(whole) and _cohere(sums) and _is_clear(sums, _apartness)
        if are_apart and _are_equally_careful(_sums(turns, whole, lot)):
            return whole
    return None


def _by_leaning(turns: Turns, lot: Array, rng: np.random.Generator) -> Array | None:
    """Sides whose leanings lie further apart than those of one population would."""
    sides, apart = _in_two(_leaning(turns), turns.sizes > 0)
    if apart < _LEAST_APART or not _are_sizeable(sides):
        return None
    gap = turns.leanings[sides == 0].mean(axis=0) - turns.leanings[sides == 1].mean(axis=0)
    everyone = np.ones(min(int(np.count_nonzero(turns.sizes)), 100), bool)
    by_chance = [_in_two(rng.normal(size=len(everyone)), everyone)[1] for _ in range(500)]
    if np.abs(gap).sum() / 2 < _LEAST_GAP or apart < np.quantile(by_chance, _RARE):
        return None
    sums = _sums(turns, sides, lot)
    return sides if _cohere(sums) and _are_equally_careful(sums) else None


def _leaning(turns: Turns) -> Array:
    """Each person's place along the line on which the leanings differ most."""
    weighted = turns.leanings * np.sqrt(turns.sizes)[:, None]
    return np.asarray(turns.leanings @ np.linalg.eigh(weighted.T @ weighted)[1][:, -1])


def _splits(turns: Turns) -> list[Array]:
    """By the two main ways in which people depart from the rest together, and by their leanings."""
    spread = turns.spread(turns.residuals)
    own = (spread * spread).sum(axis=0)
    unit = 1 / np.sqrt(own + own.mean() + 1e-9)
    # The covariances of different people, with a constant diagonal so that none stands alone.
    diagonal = 1 - own * unit**2
    axes = np.random.default_rng(0).normal(size=(turns.n_people, 4))
    for _ in range(25):
        moved = unit[:, None] * (spread.T @ (spread @ (unit[:, None] * axes)))
        axes = np.linalg.qr(moved + diagonal[:, None] * axes)[0]
    places = [*(unit * axis for axis in axes.T[:2]), _leaning(turns)]
    return [_in_two(one, turns.sizes > 0)[0] for one in places]


def _in_two(places: Array, is_known: Array) -> tuple[Array, float]:
    """The best cut of a line, and the share of the variance that lies between its two sides."""
    known = np.sort(places[is_known])
    if len(known) < 2:
        return np.full(len(places), -1), 0.0
    centred, below = known - known.mean(), np.arange(1, len(known))
    between = np.cumsum(centred)[:-1] ** 2 * len(known) / (below * (len(known) - below))
    sides = np.where(is_known, places > known[between.argmax()], -1)
    return sides, float(between.max() / (centred @ centred + 1e-12))


def _are_sizeable(sides: Array) -> bool:
    sizes = np.bincount(sides[sides >= 0], minlength=2)
    return bool(sizes.min() >= max(2, _SMALLEST_SHARE * sizes.sum()))


def _sums(turns: Turns, sides: Array, lot: Array) -> Array:
    """(Sums of products, their numbers) x the fields of `_Ties` x lots of items."""
    centred, each = turns.answers - turns.means[turns.person], []
    for side in (0, 1):
        inside = (sides[turns.person] == side).astype(float)
        own = centred * inside[:, None]
        each.append([turns.by_item @ part for part in (own, (own**2).sum(axis=1), inside)])
    (a, of_a, n_a), (b, of_b, n_b) = each
    products = (a**2).sum(axis=1) - of_a, (b**2).sum(axis=1) - of_b, (a * b).sum(axis=1), of_a, of_b
    counts = n_a * (n_a - 1), n_b * (n_b - 1), n_a * n_b, n_a, n_b
    lots = np.zeros(turns.n_items, int)
    lots[turns.item] = lot
    by_lot = summing(lots, _LOTS)
    return np.array([[by_lot @ part for part in parts] for parts in (products, counts)])


def _ties(sums: Array) -> _Ties:
    return _Ties(*(sums[0] / np.maximum(sums[1], 1)))


def _correlations(ties: _Ties) -> Array:
    return np.asarray(np.array(ties[:2]) / (np.array(ties[3:]) + 1e-9))


def _apartness(ties: _Ties) -> Array:
    within = np.sqrt(np.maximum(ties.within_0, 0) * np.maximum(ties.within_1, 0))
    return np.asarray(_MOST_IN_COMMON * within - ties.between)


def _cohere(sums: Array) -> bool:
    """Whether the sides meet on enough items, and each agrees within itself."""
    whole = _ties(sums.sum(axis=2))
    meet = np.count_nonzero(sums[1, _Ties._fields.index("between")]) >= _LOTS / 2
    is_strong = _correlations(whole).min() >= _LEAST_CORRELATION
    return bool(meet and is_strong and _is_clear(sums, _correlations))


def _are_equally_careful(sums: Array) -> bool:
    """Careless people may share a habit, but agree among themselves far less than the rest do."""
    low, high = sorted(_correlations(_ties(sums.sum(axis=2))))
    return bool(low >= _LIKE_CORRELATIONS * high)


def _is_clear(sums: Array, measure: Callable[[_Ties], Array]) -> bool:
    """Whether a measure is above 0 by several standard errors, which a jackknife gives."""
    total = sums.sum(axis=2, keepdims=True)
    error = measure(_ties(total - sums)).std(axis=-1) * np.sqrt(_LOTS - 1)
    return bool((measure(_ties(total[..., 0])) > _CLEAR * error + 1e-9).all())
