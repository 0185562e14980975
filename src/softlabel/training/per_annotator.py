"""Adding each annotator's own view to a model that is trained already, and so stays as it is."""

import warnings
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from softlabel import matrices, metrics
from softlabel._progress import say
from softlabel._types import Array, Matrix
from softlabel.annotators.crossfit import Crossfit
from softlabel.columns.repeats import split_groups
from softlabel.data import Data
from softlabel.errors import InputError
from softlabel.estimators.base import Fitted, SoftLabelClassifier, model_of, with_model
from softlabel.io.table import counted
from softlabel.model.fitted import Head
from softlabel.model.scaling import Moments
from softlabel.model.views import Views
from softlabel.opinions import personal
from softlabel.opinions.named_votes import NamedVotes
from softlabel.pretrained.frozen import RECOMMENDED
from softlabel.targets import one_hot

_AXES, _MOST_ROWS_FOR_AXES = 48, 20_000
_NEARLY_ALL = 0.9
_MOST_VALUES = 10**8


def add_views(fitted: Fitted, data: Data, method: SoftLabelClassifier, seed: int) -> Fitted:
    """What `method` was fitted into, on the items of `data`, with a view for each annotator."""
    model = model_of(fitted)
    # Fine-tuned features have learned from the votes, and a pipeline's are its own affair.
    is_plain = not (method._finetunes or model.inputs.own)
    axes = Axes(np.zeros((len(data.y), 0)), np.zeros((0, 0)), np.zeros(0))
    if is_plain and model.inputs.count:
        axes = Axes.of(model.inputs.encode(data.X), seed)
    clusters = split_groups(data.X, data.groups) if data.X.shape[1] else data.groups
    clusters = np.arange(len(data.y)) if clusters is None else clusters
    embed = method._embedding or (RECOMMENDED if method._finetunes else None)

    findings: list[str] = []  # the questions' progress bar would hide them

    def with_views(question: str, own: Data) -> Head:
        head, rows, named = model.heads[question], data.rows_of(question), NamedVotes.of(own)
        predicted, is_own = _held_out(head, own, embed, seed)
        votes = personal.Votes(
            named.item, named.person, named.label, named.weight, named.group_of, predicted, is_own,
            axes.of_items[rows], np.unique(clusters[rows], return_inverse=True)[1], head.scale,
        )  # fmt: skip
        learned = personal.learn(votes, np.random.default_rng(seed))
        findings.append(f"{question}: " * bool(question) + _finding(votes, learned))
        return replace(head, views=_views(named, learned, axes))

    heads = data.each(with_views)
    for finding in findings:
        say(finding)
    return with_model(fitted, replace(model, heads=heads))


def check_size(data: Data) -> None:
    """Refuse, before any training, votes whose tables of scores would not fit in memory."""
    for own in data.values():
        if own.votes is not None and len(own.votes) * len(own.labels) > _MOST_VALUES:
            raise InputError(
                f"{len(own.votes):,} votes times {len(own.labels):,} labels is over the limit of "
                f"{_MOST_VALUES:,} for --per-annotator. Merge labels with --map, or give fewer."
            )


class Axes(NamedTuple):
    """The principal axes of a model's features: `features @ projection - centre` is `of_items`."""

    of_items: Array
    projection: Array
    centre: Array

    @classmethod
    def of(cls, features: Matrix, seed: int) -> Self:
        n_rows, width = features.shape
        moments = Moments.of(features, np.ones(n_rows))
        scaling = moments.with_unit_rows(moments.scaling(True, matrices.is_sparse(features)))
        if width > _AXES:
            rows = np.sort(np.random.default_rng(seed).permutation(n_rows)[:_MOST_ROWS_FOR_AXES])
            scaled = scaling.apply(features[rows], np.float32)
            axes = randomized_svd(scaled, _AXES, n_iter=2, random_state=seed)[2].T
        else:
            axes = np.eye(width)
        projection = scaling.factor[:, None] * axes
        centre = moments.mean @ projection
        return cls(features @ projection - centre, projection, centre)


def _held_out(head: Head, data: Data, embed: str | None, seed: int) -> tuple[Array, Array]:
    """Each item's prediction without its votes, and whether that is the model's own.

    Many methods hold out only a part of the items. A quick linear model stands in on the rest,
    so that every vote tells about the person who cast it.
    """
    predicted, is_own = np.tile(head.prior, (len(data.y), 1)), np.zeros(len(data.y), bool)
    held = head.held_out
    if held is not None and held.rows is not None:
        is_own[held.rows] = True
    if is_own.mean() < _NEARLY_ALL and np.count_nonzero(data.y.any(axis=0)) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # training has said what there is to say of the data
            if (quick := Crossfit.of(data, None, seed, embed)) is not None:
                predicted = quick(data.y, data.weights)
    if held is not None and held.rows is not None:
        predicted[held.rows] = held.predicted
    return predicted, is_own if is_own.any() else ~is_own


def _views(named: NamedVotes, learned: personal.Learned | None, axes: Axes) -> Views:
    if learned is None:
        return Views(tuple(named.people))
    groups = tuple(named.groups) if len(learned.of_groups) else ()
    weights = np.r_[learned.of_people, learned.of_groups].astype(np.float32)
    projection = centre = None
    if (directions := learned.directions).size:
        projection, centre = axes.projection @ directions, axes.centre @ directions
    return Views(tuple(named.people), groups, learned.terms, weights, projection, centre)


def _finding(votes: personal.Votes, learned: personal.Learned | None) -> str:
    people = counted(len(votes.group_of), "annotator")
    if learned is None:
        return f"Held-out votes show no difference among the {people}, so all get one prediction."
    said = one_hot(votes.label, votes.predicted.shape[1])
    before, after = (
        np.average(metrics.OF_EACH_ROW["cross_entropy"](said, predicted), weights=votes.weight)
        for predicted in (votes.predicted[votes.item], learned.held_out)
    )
    return (
        f"Learned the views of {people}: {'; '.join(learned.kept)}. On held-out items, that takes "
        f"the log loss of single votes from {before:.3f} to {after:.3f}."
    )
