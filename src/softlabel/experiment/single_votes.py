"""Scoring against each person's own answer, and against each group's votes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from softlabel import metrics, stats, targets
from softlabel._types import Array
from softlabel.annotators.consensus import check_annotators
from softlabel.data import Data
from softlabel.data.dataset import row_numbers, votes_on
from softlabel.data.prediction_files import Answers
from softlabel.experiment.summary import readable_inputs
from softlabel.model.views import Asked
from softlabel.opinions.named_votes import NamedVotes
from softlabel.results.evaluation import GroupScores, Span


def single_votes(data: Data) -> tuple[Data, Asked]:
    """A row for each item and named annotator, whose `y` is that person's answer; and who that is.

    The rows of an item are one group, unless the items have groups of their own. Only the inputs
    that a person can read come along.
    """
    check_annotators(data.with_questions({q: own for q, own in data.items() if len(own.y)}))
    named = {}
    for question, own in data.items():
        assert own.votes is not None
        votes = own.votes.drop_nulls("annotator")
        items = data.rows_of(question)[votes["item"].to_physical().to_numpy()]
        named[question] = votes.with_columns(row_of=items, name=pl.col("annotator").cast(pl.String))
    keys = ["row_of", "name"]
    turns = (
        pl.concat(one[keys] for one in named.values()).unique().sort(keys).with_row_index("turn")
    )
    items, names = turns["row_of"].to_numpy(), turns["name"].to_list()
    ids = np.array(data.ids, object)[items]
    groups = ids if data.groups is None else data.groups[items]
    X = pl.DataFrame([cells.gather(items) for cells in readable_inputs(data.X)])
    whole = replace(
        data, X=X, y=np.zeros((len(ids), 0)), ids=[*ids + " by " + np.array(names, object)],
        groups=groups, counts=None, weights=None, votes=None, parts={},
    )  # fmt: skip
    parts, rows = {}, {}
    for question, votes in named.items():
        turn = votes.join(turns, keys, maintain_order="left")["turn"].to_numpy()
        rows[question], place = np.unique(turn, return_inverse=True)
        own, y = data[question], np.zeros((len(rows[question]), len(data[question].labels)))
        np.add.at(y, (place, votes["label"].to_physical().to_numpy()), votes["weight"].to_numpy())
        parts[question] = replace(
            whole.take(rows[question]), y=targets.normalize(y), labels=own.labels,
            options=own.options, votes=votes_on(votes, place, row_numbers(len(y))),
        )  # fmt: skip
    asked = Asked(items, names, [data.annotator_groups.get(name) for name in names])
    return whole.with_questions(parts, rows), asked


def absolute_errors(y: Array, predicted: Array, scale: Array) -> Array:
    """How far each row's votes are from the median of its prediction, over the scale's points.

    That is the measure of the Learning with Disagreements task of 2025. No other answer than the
    median does better in it.
    """
    order = np.argsort(scale)
    steps = (scale - scale.min()) / np.diff(np.unique(scale)).min(initial=np.inf)
    medians = steps[targets.median_label(predicted, order)]
    return np.asarray((y * np.abs(steps - medians[:, None])).sum(axis=1) / (steps.max() + 1))


class GroupScorer:
    """Adds up a model's scores on the votes of each group of annotators, by lot of items."""

    def __init__(self, n_lots: int) -> None:
        self.n_lots = n_lots
        self.sums: dict[str, dict[str, Array]] = defaultdict(dict)
        self.people: dict[str, set[str]] = defaultdict(set)
        self.clusters: dict[str, int] = defaultdict(int)
        self.worst = 0.0

    def add(self, data: Data, lots: Array, answers: Answers) -> None:
        if data.votes is None or not data.annotator_groups:
            return
        votes = NamedVotes.of(data)
        each = {"votes": np.ones(len(votes.item))}
        each["error_probability"] = answers.chosen[votes.item] != votes.label
        if answers.probabilities is not None:
            chances = answers.probabilities[votes.item, votes.label, None]
            each["cross_entropy"] = metrics.OF_EACH_ROW["cross_entropy"](
                np.ones_like(chances), chances
            )
            self.worst = max(self.worst, float(each["cross_entropy"].max()))
        group, clusters = votes.group, np.arange(len(lots)) if data.groups is None else data.groups
        for code, name in enumerate(votes.groups):
            item, weight, sums = (
                votes.item[group == code],
                votes.weight[group == code],
                self.sums[name],
            )
            for figure, values in each.items():
                added = np.bincount(lots[item], weight * values[group == code], self.n_lots)
                sums[figure] = sums.get(figure, 0) + added
            self.people[name].update(
                votes.people[n] for n in np.flatnonzero(votes.group_of == code)
            )
            self.clusters[name] += len(np.unique(clusters[item]))

    def scores(self) -> dict[str, GroupScores]:
        found = {}
        for name, own in sorted(self.sums.items()):
            sizes, spans = own["votes"], {}
            for figure in [*own][1:]:
                # A log loss has no ceiling. One more even guess on top of the worst stands in.
                ends = 0, self.worst + np.log(2) if figure == "cross_entropy" else 1
                unit = sizes.sum() / self.clusters[name]
                spans[figure] = Span(*stats.clustered_mean(own[figure], sizes, ends, unit))
            found[name] = GroupScores(len(self.people[name]), round(sizes.sum()), spans)
        return found
