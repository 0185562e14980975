"""How much annotators agree: Krippendorff's alpha, and which labels meet on one item."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from softlabel._types import Array
from softlabel.data.dataset import Data
from softlabel.data.labels import label_values
from softlabel.data.scale import numbered_columns


class Split(NamedTuple):
    """Answers that are split among labels: their `shares`, sparse, and each one's item and say."""

    shares: sparse.csr_array
    items: Array
    weights: Array

    def lost(self, values: Array | None, n_items: int) -> Array:
        """By item, how much shorter the answers are for being split, in squared length."""
        shares = self.shares
        if values is None:
            each = 1 - (shares * shares).sum(axis=1)
        else:
            each = shares @ values**2 - (shares @ values) ** 2
        return np.bincount(self.items, self.weights * each, n_items)


class PairedAnswers(NamedTuple):
    """The votes on the items that two or more people answered.

    Several ticks are one split answer. Someone who answers again counts as if one of their answers
    were picked by lot.

    Attributes:
        rows: Which items those are.
        counts: Items x labels, in which each person's votes add up to 1.
        answers, people: Where a person has several votes on an item: each answer, and their mean.
    """

    rows: Array
    counts: Array
    answers: Split
    people: Split

    def points(self, values: Array | None = None) -> tuple[Array, Array, Array]:
        """By item: the sum of the people as points, and the summed squared lengths of the answers
        and of the people.

        An answer is a point: its shares of the labels, or with `values`, its mean value.
        """
        counts = self.counts
        if values is None:
            sums, squares = counts, counts.sum(axis=1)
        else:
            values = values - values.mean()
            sums, squares = (counts @ values)[:, None], counts @ values**2
        by_ticks, in_all = (one.lost(values, len(counts)) for one in (self.answers, self.people))
        return sums, squares - by_ticks, squares - in_all

    @property
    def disagreement(self) -> Array:
        """For each item, the share of the pairs of two people's answers that differ."""
        n = self.counts.sum(axis=1)
        return np.asarray(_spread(n, *self.points()) / n)


def _spread(n: Array, sums: Array, of_answers: Array, of_people: Array) -> Array:
    """Half the summed squared distance from each of n people to the others, over n - 1."""
    return np.asarray(of_answers + (of_people - (sums**2).sum(axis=-1)) / (n - 1))


def paired_answers(data: Data) -> PairedAnswers | None:
    """None where the data holds shares, which do not say how many people answered."""
    if data.counts is None:
        return None
    counts, codes = data.counts, np.zeros((4, 0), int)
    share = say = np.zeros(0)
    if data.votes is not None and len(several := several_by_one(data.votes)):
        codes = several["turn", "answer", "item", "label"].to_numpy().T
        weight, answer = several["weight"].to_numpy(), codes[1]
        share = weight / np.bincount(answer, weight)[answer]
        say = 1 / several.select(pl.col("answer").n_unique().over("turn")).to_numpy().ravel()
        counts = counts.copy()
        np.add.at(counts, tuple(codes[2:]), share * say - weight)
    kept = counts.sum(axis=1).round(9) >= 2
    inside = kept[codes[2]]
    (turn, answer, item, label), share, say = codes[:, inside], share[inside], say[inside]

    def split(by: Array, parts: Array, weights: Array) -> Split:
        _, first, row = np.unique(by, return_index=True, return_inverse=True)
        shares = sparse.csr_array((parts, (row, label)), (len(first), len(data.labels)))
        return Split(shares, (np.cumsum(kept) - 1)[item[first]], weights[first])

    people = split(turn, share * say, np.ones(len(say)))
    return PairedAnswers(np.flatnonzero(kept), counts[kept], split(answer, share, say), people)


def several_by_one(votes: pl.DataFrame) -> pl.DataFrame:
    """The votes, as codes, where an annotator has several on an item: one `turn`.

    Each also gains an `answer`, which ticks share and repeats do not. Repeats alone have weights
    that add up to 1. Otherwise the votes in one row of the file are ticks.
    """
    codes = votes.drop_nulls("annotator").with_columns(
        pl.col("item", "annotator", "label").to_physical().cast(pl.Int64)
    )
    codes = codes.with_columns(turn=pl.col("item") * 2**32 + pl.col("annotator"))
    has_ticks = pl.col("weight").sum().over("turn") > 1 + 1e-9
    within = pl.when(has_ticks).then("row").otherwise(pl.int_range(pl.len()))
    answer = pl.struct("turn", within=within).rank("dense").cast(pl.Int64) - 1
    return codes.filter(pl.col("turn").is_duplicated()).with_columns(answer=answer)


def _alpha(answers: PairedAnswers, values: Array | None = None) -> float | None:
    """Agreement beyond chance: 1 is perfect, 0 is chance; None where it is not defined.

    Nominal, or with `values` for the labels, interval. Items with one answer do not count.
    Krippendorff, Computing Krippendorff's Alpha-Reliability, 2011. Two answers differ by the
    squared distance between their points, so the same ticks agree fully.
    """
    if np.count_nonzero(answers.counts.sum(axis=0)) < 2:
        return None
    n, points = answers.counts.sum(axis=1), answers.points(values)
    within = _spread(n, *points).sum()
    overall = _spread(n.sum(), *(part.sum(axis=0) for part in points))
    return float(1 - within / overall) if overall > 1e-9 * points[1].sum() else None


def alphas(data: Data) -> dict[str, float | None]:
    """The nominal, ordinal and interval alpha; None for those that the labels do not allow."""
    found: dict[str, float | None] = dict.fromkeys(("nominal", "ordinal", "interval"))
    if (answers := paired_answers(data)) is None:
        return found
    found["nominal"] = _alpha(answers)
    # The labels of a matrix are numbered by position, which says nothing of an order.
    if len(data.labels) < 3 or (data.options.inputs is None and not data.options.ordered):
        return found
    if (values := label_values(data.labels)) is not None:
        found["interval"] = _alpha(answers, values)
    order = range(len(data.labels)) if data.options.ordered else numbered_columns(data.labels)
    if order is not None:
        # The ordinal distance between two labels is that between their mean ranks.
        sizes, ranks = answers.counts.sum(axis=0)[order], np.empty(len(data.labels))
        ranks[order] = np.cumsum(sizes) - sizes / 2
        found["ordinal"] = _alpha(answers, ranks)
    return found


def coincidences(answers: PairedAnswers) -> Array:
    """Labels x labels: how often one person gives the first, and another the second, on one item.

    Each answer is shared out among the other answers on its item, so each counts once.
    """
    counts, (split, split_items, _) = answers.counts, answers.people
    each = 1 / (counts.sum(axis=1) - 1)
    scaled = sparse.diags_array(each[split_items]) @ split
    with_self = np.diag(each @ counts - scaled.sum(axis=0)) + (scaled.T @ split).toarray()
    return np.asarray(np.maximum(counts.T @ (counts * each[:, None]) - with_self, 0))
