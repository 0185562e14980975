"""Training one model for several questions, on inputs that are encoded once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from warnings import warn

import numpy as np

from softlabel._progress import track
from softlabel._types import Array
from softlabel.columns.checking import take
from softlabel.columns.repeats import split_groups
from softlabel.data import Data
from softlabel.data.scale import scale_of
from softlabel.errors import InputError, InputWarning
from softlabel.estimators import registry
from softlabel.estimators.auto import AutoClassifier, warn_of_no_gain
from softlabel.estimators.base import SoftLabelClassifier
from softlabel.estimators.shared_candidates import Together
from softlabel.model.decisions import HeldOut
from softlabel.model.fitted import Head, Model
from softlabel.model.layers import Constant
from softlabel.model.predictor import Predictor
from softlabel.targets import check_weights, smoothed_prior
from softlabel.training.input_screening import silent_inputs, without


def fit_together(auto: AutoClassifier, data: Data) -> Model:
    """Train `auto`'s candidates once, and blend them for each question."""
    is_ordered = auto.ordered
    training = auto._prepare(data.X, _as_one_question(data), data.weights, data.groups)
    together = Together(auto, training, [len(own.labels) for own in data.values()])
    without_gain: list[str] = []

    def blend(question: str) -> Head:
        own = data[question]
        if (parts := together.question(list(data).index(question))) is None:
            warn(
                f"{question!r} has too few items to learn from, so it gets its prior.",
                InputWarning,
                stacklevel=2,
            )
            return _constant(own)
        auto.ordered = bool(own.options.ordered) if is_ordered is None else is_ordered
        predictor, beats_prior = auto._blend(*parts, [])
        if not beats_prior:
            without_gain.append(question)
        return _head(own, predictor, auto._held_out)

    heads = dict(_each(data, blend))
    if without_gain:
        warn_of_no_gain(without_gain)
    return _whole(auto, data, heads, together.shared)


def fit_apart(estimator: SoftLabelClassifier, fit_one: Callable[[Data], Head], data: Data) -> Model:
    """Encode the inputs as `estimator` does, and give each question's features to `fit_one`."""
    y, weights = _as_one_question(data), check_weights(data.weights, len(data.y))
    silent = silent_inputs(estimator, next(iter(data.values())), data.X, y, weights, data.groups)
    features, _ = estimator._learn_features(without(data.X, silent) if silent else data.X, weights)
    groups = split_groups(data.X, data.groups) if data.X.shape[1] else None

    def fit(question: str) -> Head:
        rows = data.rows_of(question)
        own = replace(data[question], X=features[rows], groups=take(groups, rows))
        return fit_one(own)

    return _whole(estimator, data, dict(_each(data, fit)), ())


def _each(data: Data, fit: Callable[[str], Head]) -> Iterator[tuple[str, Head]]:
    with track("Training questions", len(data)) as advance:
        for question, own in data.items():
            varies = np.count_nonzero(own.y.sum(axis=0)) > 1
            if not varies:
                warn(
                    f"Every vote on {question!r} is the same, as every prediction is.",
                    InputWarning,
                    stacklevel=2,
                )
            try:
                yield question, fit(question) if varies else _constant(own)
            except InputError as error:
                raise InputError(f"For the question {question!r}: {error}") from error
            advance()


def _as_one_question(data: Data) -> Array:
    """Each item's distributions as one, over the labels of all the questions."""
    return np.asarray(data.y / data.y.sum(axis=1, keepdims=True))


def _constant(data: Data) -> Head:
    prior = smoothed_prior(data.y, data.weights)
    return _head(data, Constant(prior), HeldOut.of(np.tile(prior, (len(data.y), 1)), data.y))


def _head(data: Data, predictor: Predictor, held_out: HeldOut) -> Head:
    return Head(
        classes=np.array(data.labels), prior=smoothed_prior(data.y, data.weights),
        predictor=predictor, held_out=held_out, scale=scale_of(data.labels, data.options),
    )  # fmt: skip


def _whole(
    encoding: SoftLabelClassifier, data: Data, heads: dict[str, Head], shared: tuple[Predictor, ...]
) -> Model:
    return Model(
        inputs=encoding._inputs.remembering(data.X, data.groups),
        shared=shared,
        heads=heads,
        method=registry.name_of(encoding),
        data_options=data.options.to_dict(),
    )
