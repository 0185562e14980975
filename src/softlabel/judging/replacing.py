"""The alternative annotator test (Calderon, Reichart and Dror 2025): can a judge replace a person?

Each person in turn is left out, and both they and the judge are scored against the others.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, stats

from softlabel._types import Array
from softlabel.stats import LEVEL

FEWEST_ITEMS = 30
_TIE = 1e-9


class Outcome(NamedTuple):
    """A judge's result, over the `people` who share enough items with it and with someone else.

    Attributes:
        advantage: The share of a person's items on which the judge does at least as well, averaged.
        winning_rate: The share of people whom it is shown to match, within the allowance.
        shared: For each person of the file, how many such items they have.
    """

    advantage: float | None
    winning_rate: float | None
    people: int
    shared: Array


@dataclass(frozen=True)
class Seats:
    """A row for each person's answer on an item that someone else voted on too.

    Attributes:
        person: A code from 0, or -1 where the file names nobody.
        own: Rows x choices, sparse: the shares of the person's votes.
        others: The same, of everyone else's.
        values: The number that each choice stands for on a scale, or NaN. None without a scale.
    """

    item: Array
    person: Array
    own: Any
    others: Any
    values: Array | None

    @classmethod
    def of(
        cls,
        item: Array,
        person: Array,
        label: Array,
        weight: Array,
        n_choices: int,
        values: Array | None,
    ) -> Self:
        """From single votes. A vote without a name is a person of its own."""
        who = np.where(person < 0, -1 - np.arange(len(person)), person) + len(person)
        keys = item.astype(np.int64) * (who.max(initial=0) + 1) + who
        _, first, seat = np.unique(keys, return_index=True, return_inverse=True)
        own = sparse.csr_array((weight, (seat, label)), (len(first), n_choices))
        totals = sparse.csr_array((weight, (item, label)), (item.max(initial=0) + 1, n_choices))
        rows = np.flatnonzero(np.bincount(item[first])[item[first]] > 1)
        own, first = own[rows], first[rows]
        return cls(
            item[first], person[first], _shares(own), _shares(totals[item[first]] - own), values
        )

    def test(self, answers: Any, epsilon: float) -> Outcome:
        """`answers` is items x choices, sparse, with an empty row where the judge gave none."""
        theirs = answers[self.item]
        rows = (np.diff(theirs.indptr) > 0) & (self.person >= 0)
        lead = scores(self.own, self.others, self.values) - scores(theirs, self.others, self.values)
        wins, person = (np.sign(lead) * (np.abs(lead) > _TIE))[rows], self.person[rows]
        shared = np.bincount(person, minlength=self.person.max(initial=-1) + 1)
        if not (enough := shared >= FEWEST_ITEMS).any():
            return Outcome(None, None, 0, shared)

        def mean(values: Array) -> Array:
            return np.asarray(np.bincount(person, values, len(shared))[enough] / shared[enough])

        centre, freedom = mean(wins), shared[enough] - 1
        error = np.sqrt(np.maximum(mean(wins**2) - centre**2, 1e-30) / freedom)
        p_values = stats.t.cdf((centre - epsilon) / error, freedom)
        is_matched = stats.false_discovery_control(p_values, method="by") <= LEVEL
        return Outcome(float(mean(wins <= 0).mean()), float(is_matched.mean()), len(centre), shared)


def agreement(answers: Any, votes: Any) -> Array:
    """The share of each row's votes that match its answer. Both are rows x choices, sparse."""
    return np.asarray(answers.multiply(votes).sum(axis=1))


def distance(answers: Any, votes: Any, values: Array) -> Array:
    """The root mean squared distance from each row's answer to its votes.

    An answer that is not on the scale is as far off as the scale is long.
    """
    known = np.nan_to_num(values)
    answer, mean = answers @ known, votes @ known
    squares = np.maximum((answer - mean) ** 2 + votes @ known**2 - mean**2, 0).round(12)
    length = np.ptp(values[np.isfinite(values)])
    is_off = answers @ np.isnan(values).astype(float) > 0
    return np.asarray(np.where(is_off, length, np.sqrt(squares)))


def scores(answers: Any, votes: Any, values: Array | None) -> Array:
    """How well each row's answer matches its votes; higher is better."""
    return agreement(answers, votes) if values is None else -distance(answers, votes, values)


def _shares(counts: Any) -> Any:
    return sparse.csr_array(counts * (1 / counts.sum(axis=1))[:, None])
