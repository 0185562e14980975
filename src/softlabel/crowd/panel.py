"""Votes as codes, in the one form that every annotator model takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from softlabel._types import Array, Matrix
from softlabel.errors import InputError
from softlabel.matrices import summing
from softlabel.targets import one_hot

# The models keep a few tables of votes x labels, at four bytes an entry.
_MAX_ENTRIES = 500_000_000
_PART = 200_000  # votes x labels
# In a batch, a label's share is this far from the usual, and these standard errors more.
_BATCH_EXCESS, _BATCH_ERRORS = 0.03, 3.0


@dataclass(frozen=True, eq=False)
class Panel:
    """One entry for each item, annotator and label that meet in a vote, sorted in that order.

    Attributes:
        item, annotator, label: The codes of each entry.
        weight: How much it counts. One annotator's entries on one item share a weight of 1,
            since saying a thing twice is no second opinion. 0 hides an entry from a model.
        gold: Each item's expert label, or -1.
    """

    item: Array
    annotator: Array
    label: Array
    weight: Array
    gold: Array
    n_annotators: int
    n_labels: int

    @classmethod
    def of(
        cls,
        item: Array,
        annotator: Array,
        label: Array,
        n_items: int,
        n_labels: int,
        *,
        weight: Array | None = None,
        gold: Array | None = None,
    ) -> Self:
        """Gather single votes. Those of annotator -1, nobody, get the last code, and all count."""
        if len(item) * n_labels > _MAX_ENTRIES:
            raise InputError(
                f"{len(item):,} votes times {n_labels:,} labels is over the limit of "
                f"{_MAX_ENTRIES:,} for models of annotators. Merge labels with --map, or split "
                "the file."
            )
        nobody = int(annotator.max()) + 1
        who = np.where(annotator < 0, nobody, annotator)
        keys = (item.astype(np.int64) * (nobody + 1) + who) * n_labels + label
        keys, entry = np.unique(keys, return_inverse=True)
        cast = np.bincount(entry, weight)
        turns, label = np.divmod(keys, n_labels)
        item, who = np.divmod(turns, nobody + 1)
        turn = _number_runs(turns)
        weight = np.where(who == nobody, cast, cast / np.bincount(turn, cast)[turn])
        return cls(
            item.astype(np.int32),
            who.astype(np.int32),
            label.astype(np.int32),
            weight.astype(np.float32),
            np.full(n_items, -1) if gold is None else gold,
            int(who.max()) + 1,
            n_labels,
        )

    @property
    def n_items(self) -> int:
        return len(self.gold)

    @cached_property
    def turn(self) -> Array:
        """Numbers the entries so that one annotator's on one item have the same number."""
        return _number_runs(self.item.astype(np.int64) * self.n_annotators + self.annotator)

    @cached_property
    def starts(self) -> Array:
        """Where each item's entries start, and where the last end."""
        return np.searchsorted(self.item, np.arange(self.n_items + 1)).astype(np.int32)

    @cached_property
    def by_turn(self) -> Matrix:
        """Turns x entries, the weights."""
        return summing(self.turn, self.turn[-1] + 1, self.weight).tocsr()

    @cached_property
    def voters(self) -> Array:
        """How many people voted on each item."""
        return np.bincount(self.item, self.weight, self.n_items).round(4)

    @cached_property
    def counts(self) -> Array:
        """Items x labels: the summed weights."""
        size = self.n_items * self.n_labels
        cells = self.item.astype(np.int64) * self.n_labels + self.label
        return np.bincount(cells, self.weight, size).reshape(self.n_items, self.n_labels)

    @cached_property
    def shares(self) -> Array:
        """Items x labels: the share of the votes, or even shares where there are none."""
        counts = np.where(self.voters[:, None] > 0, self.counts, 1.0)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    @cached_property
    def can_be_checked(self) -> Array:
        """The items on which a vote can be set against a second vote or an expert label."""
        return np.asarray((self.voters > 1) | (self.gold >= 0))

    @cached_property
    def answers(self) -> "AnswerIndex":
        codes = self.annotator.astype(np.int64) * self.n_labels + self.label
        used = np.bincount(codes) > 0
        of_entry = (np.cumsum(used) - 1).astype(np.int32)[codes]
        annotator, label = np.divmod(np.flatnonzero(used), self.n_labels)
        return AnswerIndex(
            of_entry,
            annotator,
            label,
            sparse.csr_array((self.weight, of_entry, self.starts), (self.n_items, len(label))),
            summing(annotator, self.n_annotators),
        )

    @cached_property
    def batches(self) -> Matrix:
        """Items x batches: shares of the votes. Empty unless somebody has a batch of their own.

        They do if they were plainly given some labels more than others, which shows in what other
        people said of their items. Everyone else shares one batch.
        """
        entries = np.flatnonzero(self.voters[self.item] > 1)
        item, who, weight = self.item[entries], self.annotator[entries], self.weight[entries]
        each = weight / (self.voters[item] - 1)
        shape = self.n_annotators, self.n_items
        others = sparse.csr_array((each, (who, item)), shape) @ self.counts
        np.subtract.at(others, (who, self.label[entries]), each)
        votes = np.maximum(others.sum(axis=1, keepdims=True), 1)
        usual = others.sum(axis=0) / max(others.sum(), 1)
        by_chance = _BATCH_ERRORS * np.sqrt(np.maximum(usual * (1 - usual), 0) / votes)
        has_batch = (abs(others / votes - usual) > _BATCH_EXCESS + by_chance).any(axis=1)
        own = (self.weight > 0) & has_batch.any()
        batch = (np.cumsum(has_batch) * has_batch)[self.annotator[own]]
        share = self.weight[own] / self.voters[self.item[own]]
        return sparse.csr_array(
            (share, (self.item[own], batch)), (self.n_items, has_batch.sum() + 1)
        )

    def shift_by_batch(self, belief: Array) -> Array:
        """Items x labels, or one row of zeros: the log of how much commoner a label is in the
        item's batch. Without it, people who only saw cats would seem always to say cat."""
        if not self.batches.nnz:
            return np.zeros(self.n_labels, np.float32)
        common = frequencies(belief)
        own = self.batches.T @ belief + common
        shift = np.log(own / own.sum(axis=1, keepdims=True) / common)
        return np.asarray(self.batches @ shift, np.float32)

    def odds_of_a_hit(self, belief: Array) -> float:
        """How many times likelier a vote is for the right label than for any one wrong label."""
        hits = np.vdot(belief, self.counts) + 1
        return float(hits / (self.voters.sum() + 2 - hits) * (self.n_labels - 1))

    def parts(self) -> Iterator[slice]:
        """The entries in runs that are short enough for several tables of their states."""
        size = max(_PART // self.n_labels, 1)
        return (slice(start, start + size) for start in range(0, len(self.item), size))

    def hiding(self, hidden: Array) -> Self:
        """The same entries, of which those in the mask count for nothing."""
        return replace(self, weight=np.where(hidden, np.float32(0), self.weight))

    def with_gold(self, probabilities: Array) -> Array:
        """Overwrite the rows that have an expert label."""
        known = self.gold >= 0
        probabilities[known] = one_hot(self.gold[known], self.n_labels)
        return probabilities


@dataclass(frozen=True, eq=False)
class AnswerIndex:
    """The pairs of an annotator and a label that they gave.

    Confusion matrices are kept as a row for each answer, with a column for each right label.
    With many labels that is far smaller than a square for each annotator.

    Attributes:
        of_entry: The answer of each of the panel's entries.
        annotator, label: The two parts of each answer.
        given: Items x answers, the weights.
        by_annotator: Annotators x answers, which sums the rows of each annotator.
    """

    of_entry: Array
    annotator: Array
    label: Array
    given: Matrix
    by_annotator: Matrix


def frequencies(belief: Array) -> Array:
    """How common each label is, in items x labels. None is ruled out."""
    return np.asarray((np.einsum("ij->j", belief, dtype=float) + 1) / sum(belief.shape))


def iterate(step: Callable[[Array], Array], belief: Array, at_most: int) -> Array:
    for _ in range(at_most):
        before, belief = belief, step(belief)
        if has_settled(before, belief):
            break
    return belief


def has_settled(before: Array, after: Array) -> bool:
    """Whether rows of probabilities have stopped moving.

    A mean, and not a maximum, so that more items do not bring more iterations.
    """
    change = after - before
    return bool(np.abs(change, out=change).sum() < 2e-4 * len(after))


def _number_runs(values: Array) -> Array:
    return np.cumsum(np.diff(values, prepend=values[0]) != 0, dtype=np.int32)
