"""From a data set with judges' answers to the chances of the people's vote on each of its items."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import special

from softlabel import matrices, metrics, targets
from softlabel._types import Array
from softlabel.annotators.crossfit import principal_axes
from softlabel.columns.kinds import TypedFrame
from softlabel.columns.repeats import group_codes, split_groups
from softlabel.data import Data
from softlabel.data.answers import Answers
from softlabel.data.dataset import check_is_data, take_rows, vote_weight
from softlabel.errors import InputError, InputWarning
from softlabel.io.table import counted, listing
from softlabel.judging.correction import FOLDS, Corrections

FEWEST_VOTED = 2 * FOLDS
_MOST_ROWS_FOR_AXES, _BLOCK_ROWS = 5000, 5000
_STRENGTHS = np.geomspace(0.1, 100, 31)
_USUAL_STRENGTH = 4.0


def answers_of(data: Data, function: str) -> Answers:
    """The judges' answers, which `function` cannot do without."""
    check_is_data(data, function)
    if data.judges is None:
        raise InputError(
            f"{data.name} was read without judges. Name them in --judges A,B: they are names in "
            "the --annotator column, or columns of answers, here or in the file of --join."
        )
    return data.judges


class AllItems(NamedTuple):
    """The items that have votes, and after them those that have none."""

    ids: list[str]
    X: Any
    groups: Array | None

    @classmethod
    def of(cls, data: Data) -> Self:
        if (rest := data.unvoted) is None:
            return cls(data.ids, data.X, data.groups)
        groups = None if data.groups is None else np.concatenate([data.groups, rest.groups])
        return cls([*data.ids, *rest.ids], stacked(data.X, rest.X), groups)


def stacked(first: Any, second: Any) -> Any:
    """The rows of two frames of inputs, typed as the first is."""
    if not first.width:
        return first
    return TypedFrame.of(pl.concat([first, second[first.columns]]), getattr(first, "learned", None))


def clusters_of(X: Any, groups: Array | None, n_items: int) -> Array:
    """A code for each item, which those of a group and the copies of an item share."""
    codes = split_groups(X, groups) if X.shape[1] else group_codes(groups, n_items)
    return np.arange(n_items) if codes is None else codes


def apart_from(data: Data, test: Data) -> Data:
    """The data without unvoted items that are test items, copies of them or in their groups.

    What judges said of those would make a model look better on them than on new items.
    """
    if data.judges is None or (rest := data.unvoted) is None:
        return data
    is_test = np.isin(rest.ids, test.ids if data.options.id else [])
    groups = None
    if rest.groups is not None and test.groups is not None:
        groups = np.concatenate([rest.groups, test.groups])
    codes = clusters_of(stacked(rest.X, test.X), groups, len(rest.ids) + len(test.ids))
    is_test |= np.isin(codes[: len(rest.ids)], codes[len(rest.ids) :])
    return replace(data, unvoted=rest.take(np.flatnonzero(~is_test)))


@dataclass(frozen=True)
class Judged:
    """All the items of some data as arrays, ready to be corrected by any of the voted ones.

    Attributes:
        inputs: The principal axes of the inputs, which learned from no vote.
        clusters: A code for each item. Those that share one are held out together.
    """

    data: Data
    items: AllItems
    answers: Answers
    inputs: Array
    clusters: Array
    seed: int

    @classmethod
    def of(cls, data: Data, embed: str | None, seed: int) -> Self:
        assert data.judges is not None
        items = AllItems.of(data)
        n_items = len(items.ids)
        inputs = np.zeros((n_items, 0), np.float32)
        # An input that only the voted items have would be learned from, and then be missing.
        names = [name for name in data.features if not data.unvoted or data.unvoted.X[name].count()]
        if names:
            X, rng = items.X[names], np.random.default_rng(seed)
            sample = np.sort(rng.permutation(n_items)[:_MOST_ROWS_FOR_AXES])
            encode, inputs = principal_axes(take_rows(X, sample), embed, seed)
            if len(sample) < n_items:
                parts = matrices.row_slices(n_items, _BLOCK_ROWS)
                inputs = np.concatenate([encode(X[part]) for part in parts])
        clusters = clusters_of(items.X, items.groups, n_items)
        return cls(data, items, data.judges.on(items.ids), inputs, clusters, seed)

    @property
    def n_voted(self) -> int:
        return len(self.data.ids)

    @property
    def n_shared(self) -> int:
        """How many independent items have both votes and answers."""
        has_both = self.answers.is_answered[: self.n_voted]
        return len(np.unique(self.clusters[: self.n_voted][has_both]))

    @property
    def n_votes(self) -> Array:
        counts = self.data.counts
        return np.full(self.n_voted, _USUAL_STRENGTH) if counts is None else counts.sum(axis=1)

    def corrections(self, voted: Array, wanted: Array) -> Corrections:
        """What the `voted` rows teach, for use on the `wanted` ones."""
        worth = vote_weight(self.n_votes[voted]) / vote_weight(np.ones(1))
        return Corrections.fit(
            self.answers.take(voted), self.inputs[voted], self.data.y[voted], worth,
            self.clusters[voted], self.seed, self.answers.answered[wanted],
        )  # fmt: skip

    def predicted(self, corrections: Corrections, rows: Array) -> Array:
        return corrections.predict(self.answers.take(rows), self.inputs[rows])


class Chances(NamedTuple):
    """What one more person would say of each item, the voted ones first.

    Attributes:
        before: The same without the item's own votes.
        strength: How many votes the judges' corrected answer is worth.
        n_votes: Each item's number of people's votes.
        error: The held-out error probability of the judges who answered the unvoted items.
    """

    items: AllItems
    probabilities: Array
    before: Array
    strength: float
    n_votes: Array
    error: float

    @classmethod
    def of(cls, data: Data, embed: str | None, seed: int) -> Self:
        judged = Judged.of(data, embed, seed)
        if judged.n_shared < FEWEST_VOTED:
            kind = "items" if data.groups is None else "groups"
            raise InputError(
                f"Correcting the judges takes {FEWEST_VOTED} {kind} that have both their answers "
                f"and people's votes, and 100 do well. {data.name} has {judged.n_shared}. Have "
                "people vote on more, drawn at random."
            )
        voted, rest = np.split(np.arange(len(judged.items.ids)), [judged.n_voted])
        corrections = judged.corrections(voted, rest)
        _warn_of_unheard(judged.answers.take(rest), corrections.panels[0])
        before = np.concatenate([corrections.held_out, judged.predicted(corrections, rest)])
        counts = data.y * judged.n_votes[:, None]
        strength = _strength(before[voted], counts)
        after = before.copy()
        after[voted] = targets.normalize(counts + strength * before[voted])
        n_votes = np.r_[judged.n_votes, np.zeros(len(rest))]
        errors = [
            metrics.error_probability(data.y, one.held_out) for one in corrections.corrections
        ]
        places = corrections.places(judged.answers.take(rest if len(rest) else voted))
        return cls(
            judged.items, after, before, strength, n_votes, float(np.take(errors, places).mean())
        )

    def worth_of_a_vote(self) -> Array:
        """How far one more vote on each item is expected to lower its error and its Brier score."""
        chances, worth = self.probabilities, self.strength + self.n_votes
        top, step = chances.max(axis=1), 1 / (worth + 1)
        overtaking = np.maximum(1 - worth[:, None] * (top[:, None] - chances), 0)
        relabelling = step * ((chances * overtaking).sum(axis=1) - top)
        return np.asarray(relabelling + step**2 * (1 - (chances**2).sum(axis=1)))


def _warn_of_unheard(answers: Answers, is_heard: Array) -> None:
    """`answers` are those on the unvoted items."""
    messages = []
    if not is_heard.all():
        names = listing(answers.by(~is_heard).names)
        messages.append(f"Left out {names}, with too few answers on voted items to be corrected.")
    if silent := int((~answers.by(is_heard).is_answered).sum()):
        messages.append(
            f"With no vote and no judge's answer, the labels of {counted(silent, 'item')} rest on "
            "the inputs and on how common each label is."
        )
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=5)


def _strength(predicted: Array, counts: Array) -> float:
    """The Dirichlet's concentration that the votes bear out. Single votes leave it at the usual."""
    rows, columns = np.nonzero(counts)
    chances, cast, totals = (
        predicted[rows, columns] + 1e-12,
        counts[rows, columns],
        counts.sum(axis=1),
    )
    scores = [
        (special.gammaln(cast + c * chances) - special.gammaln(c * chances)).sum()
        - (special.gammaln(totals + c) - special.gammaln(c)).sum()
        - np.log(c / _USUAL_STRENGTH) ** 2 / 2
        for c in _STRENGTHS
    ]
    return float(_STRENGTHS[np.argmax(scores)])


def with_people_upheld(probabilities: Array, y: Array) -> Array:
    """The nearest probabilities in which no label beats the people's own. Judges only break ties.

    `y` has the shares of the first rows' votes.
    """
    upheld = probabilities.copy()
    theirs = targets.top_label(np.where(targets.is_top(y), probabilities[: len(y)], -1))
    for row in np.flatnonzero(targets.rank_of(probabilities[: len(y)], theirs) > 1):
        own, rivals = upheld[row], -np.sort(-np.delete(upheld[row], theirs[row]))
        level = ((own[theirs[row]] + rivals.cumsum()) / np.arange(2, len(own) + 1)).max()
        np.minimum(own, level, out=own)
        own[theirs[row]] = 1.01 * level
        own /= own.sum()
    return upheld
