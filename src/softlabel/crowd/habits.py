"""Which annotators lean toward a label, and which do not look at the items."""

import numpy as np
from scipy.special import chdtrc

from softlabel._types import Array, Matrix
from softlabel.crowd.crowd_model import Crowd
from softlabel.crowd.panel import Panel
from softlabel.matrices import summing
from softlabel.targets import degree_of, one_hot

RANDOM, ONE_LABEL, REVERSED = "random", "always one label", "reversed"
CARELESS = (RANDOM, ONE_LABEL, REVERSED)
TOO_FEW, FEWEST_VOTES = "too few votes to tell", 10

_LEAST_LEANING, _LEANING_ERRORS = 0.05, 3.0
_NEARLY_ALWAYS, _STRONG_LEANING = 0.95, 0.25
# To be suspected, someone must follow the items by under a third as much as the team does, and
# by under 70% as much even if given the benefit of two standard errors.
_LOW, _SURELY_LOW = 1 / 3, 0.7
_PLAIN_ERRORS = 1.9  # by which they must also agree with co-voters less than the others do
_PATTERN_LEVEL, _LEAST_PATTERN = 0.02, 0.1
_DIFFERENCE_LEVEL, _LEAST_SKILL_GAP = 0.05, 0.1  # the second is a share of the usual slope
_TEAM_VOTES, _LEAST_ROOM = 5, 0.5  # always giving one label is more than strictness
_CLEAR_EXCESS = 2.3  # standard errors


def leanings(panel: Panel) -> tuple[Array, Array]:
    """The label that each annotator gives most in excess of the others on the same items, and by
    what share of their votes. -1 and NaN where no excess is clear."""
    entries, own, others = _own_and_others(panel)
    excess = np.subtract(own, others, out=own)
    by_annotator = summing(panel.annotator[entries], panel.n_annotators, panel.weight[entries])
    total, squares = by_annotator @ excess, by_annotator @ np.square(excess, out=others)
    share = total / np.maximum(by_annotator.sum(axis=1), 1)[:, None]
    share[(total <= _LEANING_ERRORS * np.sqrt(squares)) | (share < _LEAST_LEANING)] = 0
    largest = share.max(axis=1).astype(float)
    return np.where(largest > 0, share.argmax(axis=1), -1), np.where(largest > 0, largest, np.nan)


def agreement_beyond_chance(panel: Panel) -> tuple[Array, Array]:
    """Each annotator's slope on the plain shares of their co-voters, and its standard error.

    No model comes into it, so it cannot show a pattern that a model has read into noise.
    """
    entries, _, others = _own_and_others(panel)
    who, weight = panel.annotator[entries], panel.weight[entries]
    by_annotator = summing(who, panel.n_annotators, weight.astype(float))
    along, spread = _following(by_annotator, who, panel.label[entries], others)
    spread = np.maximum(by_annotator @ spread, 1e-3)
    return by_annotator @ along / spread, np.sqrt(1 / panel.n_labels / spread)


def skills_differ(panel: Panel) -> bool:
    """Whether some follow their co-voters more than others do, by more than strictness explains.

    A strict person's answers vary less, and so have less room to follow anyone.
    """
    entries, own, _ = _own_and_others(panel)
    given = summing(panel.annotator[entries], panel.n_annotators, panel.weight[entries]) @ own
    votes = given.sum(axis=1, keepdims=True)
    team = given.sum(axis=0) / max(votes.sum(), 1e-9)
    if (freedom := np.count_nonzero(votes) - 1) < 1 or team.max() > 1 - 1e-6:
        return False
    shares = (given + _TEAM_VOTES * team) / (votes + _TEAM_VOTES)
    room = np.maximum(1 - (shares**2).sum(axis=1), _LEAST_ROOM * (1 - team @ team))
    slope, error = agreement_beyond_chance(panel)
    say = (1 - 1 / panel.n_labels) / room / error**2
    expected = room * (say @ (slope * room)) / (say @ room**2)
    misfit = say @ (slope - expected) ** 2
    is_large = misfit - freedom > _LEAST_SKILL_GAP**2 * say @ expected**2
    return bool(is_large and chdtrc(freedom, misfit) < _DIFFERENCE_LEVEL)


def _own_and_others(panel: Panel) -> tuple[Array, Array, Array]:
    """The entries on items with several voters; for each, its annotator's shares and the rest's."""
    entries = np.flatnonzero(panel.voters[panel.item] > 1)
    turn, item = panel.turn[entries], panel.item[entries]
    own = (panel.by_turn @ summing(panel.label, panel.n_labels).T)[turn].toarray()
    others = panel.counts.astype(np.float32)[item]
    others -= own
    others /= np.maximum(panel.voters[item] - 1, 1)[:, None]
    return entries, own, others


def _following(
    by_annotator: Matrix, who: Array, said: Array, reference: Array
) -> tuple[Array, Array]:
    """For each vote, the two terms of the slope of its annotator's votes on the reference."""
    sums = np.column_stack([by_annotator @ column for column in reference.T])
    usual = sums / np.maximum(by_annotator.sum(axis=1), 1)[:, None]
    departure = usual.astype(np.float32)[who]
    np.subtract(reference, departure, out=departure)
    return degree_of(departure, said), np.einsum("ij,ij->i", departure, departure)


def flags(crowd: Crowd, leaning: Array) -> Array:
    """Each annotator's flag, or "". `leaning` is the second result of `leanings`.

    Accuracy cannot tell the careless from the strict. What can is whether the votes change with
    the items: a strict annotator's do, and a careless one's do not.
    """
    panel = crowd.panel
    weight = panel.weight * crowd.is_checked
    # What everything but this annotator says of each item that they voted on.
    reference = crowd.without_own()
    known = np.flatnonzero(panel.gold[panel.item] >= 0)
    reference[known] = one_hot(panel.gold[panel.item[known]], panel.n_labels)

    cells = panel.annotator * np.int64(panel.n_labels) + panel.label
    given = np.bincount(cells, weight, panel.n_annotators * panel.n_labels)
    given = given.reshape(panel.n_annotators, -1)
    votes = given.sum(axis=1).round(3)
    one_label = given.max(axis=1) >= _NEARLY_ALWAYS * votes
    suspected = _ignores_items(panel, weight, reference, given)
    if not crowd.is_anchored:
        slope, error = agreement_beyond_chance(panel)
        say = error**-2
        of_others = np.maximum(say.sum() - say, 1e-9)
        shortfall = (say @ slope - say * slope) / of_others - slope
        is_contrary = slope < -_CLEAR_EXCESS * error
        suspected &= is_contrary | (shortfall > _PLAIN_ERRORS * np.sqrt(error**2 + 1 / of_others))
    suspected |= one_label & (leaning >= _STRONG_LEANING)

    found = np.where(votes < FEWEST_VOTES, TOO_FEW, "").astype(object)
    # Dividing by how common each label is keeps a rare label from never being the reference.
    reference /= reference.mean(axis=0, dtype=float) + 1e-9
    pairs = reference.argmax(axis=1) * panel.n_labels + panel.label
    team = np.bincount(pairs, weight, panel.n_labels**2).reshape(panel.n_labels, -1)
    order = np.argsort(panel.annotator, kind="stable")
    starts = np.searchsorted(panel.annotator[order], np.arange(panel.n_annotators + 1))
    for who in np.flatnonzero(suspected & (votes >= FEWEST_VOTES)):
        own = order[starts[who] : starts[who + 1]]
        table = np.bincount(pairs[own], weight[own], team.size).reshape(team.shape)
        if not _has_pattern(table, team):
            found[who] = ONE_LABEL if one_label[who] else RANDOM
        elif _swaps_labels(table):
            found[who] = REVERSED
    return found


def _ignores_items(panel: Panel, weight: Array, reference: Array, given: Array) -> Array:
    """Whose votes follow the reference far less than those of the team, and of their co-voters.

    The measure is the slope of the votes on the reference: 1 if they always match, and 0 for any
    way of guessing. With two labels it is sensitivity plus specificity minus 1. `given` counts
    each annotator's votes by label.
    """
    by_annotator = summing(panel.annotator, panel.n_annotators, weight.astype(float))
    who, votes = panel.annotator, np.maximum(given.sum(axis=1), 1)
    each_along, each_spread = _following(by_annotator, who, panel.label, reference)
    along, spread = by_annotator @ each_along, np.maximum(by_annotator @ each_spread, 1e-3)
    slope = along / spread

    def beside(each: Array, is_member: Array) -> Array:
        """By annotator, the sum of what the other members have on the same items."""
        # Two votes are each other's reference. There the other's whole record is taken instead.
        each = np.where(panel.voters[panel.item] > 2, each, (by_annotator @ each / votes)[who])
        each = each * weight * is_member[who]
        return np.asarray(by_annotator @ (np.bincount(panel.item, each)[panel.item] - each))

    def far_below(is_member: Array) -> Array:
        tops, bottoms = along * is_member, spread * is_member
        evidence = np.maximum(bottoms.sum() - bottoms, 1.0)
        team = (tops.sum() - tops) / evidence
        # Someone who is given the hard items is set against the others on those items.
        nearby = (beside(each_along, is_member) + team) / (beside(each_spread, is_member) + 1)
        standard = np.minimum(team, nearby)
        # The error of both slopes, by Popoviciu's bound on a variance.
        error = np.sqrt(0.5 / spread + 0.5 * _SURELY_LOW**2 / evidence)
        return np.asarray((slope < _LOW * standard) & (slope + 2 * error < _SURELY_LOW * standard))

    # Many careless people would lower the standard, so the plainest cases are first set aside.
    return far_below(~far_below(np.ones(len(slope), bool)))


def _has_pattern(table: Array, team: Array) -> bool:
    """Whether answers depend on the reference in any way: beyond chance, and by enough to use."""
    chi_square, freedom = _chi_square(table)
    team_strength = _chi_square(team)[0] / team.sum()
    is_strong = (chi_square - freedom) / table.sum() >= _LEAST_PATTERN * team_strength
    return bool(freedom and is_strong and chdtrc(freedom, chi_square) < _PATTERN_LEVEL)


def _chi_square(table: Array) -> tuple[float, int]:
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(((table - expected) ** 2 / expected).sum()), (len(table) - 1) * (len(table.T) - 1)


def _swaps_labels(table: Array) -> bool:
    """Whether going from each label to its typical answer leads round in a circle.

    For someone who is one step stricter on a scale it does not: it stops at the end of the scale.
    """
    labels, total = np.arange(len(table)), table.sum()
    rows, columns = table.sum(axis=1, keepdims=True) / total, table.sum(axis=0) / total
    variance = total * rows * (1 - rows) * columns * (1 - columns)
    excess = (table - total * rows * columns) / np.sqrt(np.maximum(variance, 1e-9))
    typical = np.where(excess.max(axis=1) > _CLEAR_EXCESS, excess.argmax(axis=1), labels)
    reached = labels
    for _ in labels:
        reached = typical[reached]
    return bool((typical[reached] != reached).any())
