"""Training one model for several questions, on inputs that are encoded once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from warnings import warn

import numpy as np

from softlabel._progress import track
from softlabel._types import Array
from softlabel.columns.checking import take
from softlabel.columns.repeats import split_groups
from softlabel.data import Data, Questions
from softlabel.data.questions import AllItems, all_items
from softlabel.errors import InputError, InputWarning
from softlabel.estimators import registry
from softlabel.estimators.auto import AutoClassifier, warn_of_no_gain
from softlabel.estimators.base import SoftLabelClassifier
from softlabel.estimators.shared_candidates import Together
from softlabel.model.decisions import HeldOut
from softlabel.model.fitted import Model
from softlabel.model.layers import Constant
from softlabel.model.predictor import Predictor
from softlabel.model.questions import QuestionsModel
from softlabel.targets import smoothed_prior
from softlabel.training.input_screening import silent_inputs, without


def fit_together(auto: AutoClassifier, data: Questions) -> QuestionsModel:
    """Train `auto`'s candidates once, and blend them for each question."""
    items, is_ordered = all_items(data), auto.ordered
    training = auto._prepare(items.X, *_side_by_side(data, items), items.groups)
    together = Together(auto, training, [len(own.labels) for own in data.values()])
    without_gain: list[str] = []

    def blend(question: str) -> Model:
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
        return _model(own, smoothed_prior(own.y, own.weights), predictor, auto._held_out)

    models = dict(_each(data, blend))
    if without_gain:
        warn_of_no_gain(without_gain)
    return _whole(auto, data, models, together.shared)


def fit_apart(
    estimator: SoftLabelClassifier, fit_one: Callable[[Data], Model], data: Questions
) -> QuestionsModel:
    """Encode the inputs as `estimator` does, and give each question's features to `fit_one`."""
    items = all_items(data)
    y, weights = _side_by_side(data, items)
    silent = silent_inputs(estimator, next(iter(data.values())), items.X, y, weights, items.groups)
    features, _ = estimator._learn_features(
        without(items.X, silent) if silent else items.X, weights
    )
    groups = split_groups(items.X, items.groups) if items.X.shape[1] else None

    def fit(question: str) -> Model:
        rows = items.rows[question]
        own = replace(data[question], X=features[rows], groups=take(groups, rows))
        return replace(fit_one(own), data_options=_scale_of(own))

    return _whole(estimator, data, dict(_each(data, fit)), ())


def _each(data: Questions, fit: Callable[[str], Model]) -> Iterator[tuple[str, Model]]:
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


def _side_by_side(data: Questions, items: AllItems) -> tuple[Array, Array]:
    """Each item's distributions as one, with zeros for what it skips; and its mean weight."""
    blocks, weights = [], np.zeros(len(items.ids))
    for question, own in data.items():
        rows = items.rows[question]
        blocks.append(np.zeros((len(items.ids), len(own.labels))))
        blocks[-1][rows] = own.y
        weights[rows] += 1 if own.weights is None else own.weights
    joint = np.hstack(blocks)
    answered = joint.sum(axis=1).round()
    return joint / answered[:, None], weights / answered


def _constant(data: Data) -> Model:
    prior = smoothed_prior(data.y, data.weights)
    return _model(
        data, prior, Constant(prior), HeldOut.of(np.tile(prior, (len(data.y), 1)), data.y)
    )


def _model(data: Data, prior: Array, predictor: Predictor, held_out: HeldOut) -> Model:
    return Model(
        classes=np.array(data.labels), prior=prior, n_features=0, encoder=None,
        predictor=predictor, held_out=held_out, data_options=_scale_of(data),
    )  # fmt: skip


def _scale_of(data: Data) -> dict[str, list[str]]:
    return {"ordered": data.labels if data.options.ordered else []}


def _whole(
    encoding: SoftLabelClassifier,
    data: Questions,
    models: dict[str, Model],
    shared: tuple[Predictor, ...],
) -> QuestionsModel:
    method = registry.method_of(encoding)
    return QuestionsModel(
        n_features=encoding.n_features_in_,
        encoder=encoding.encoder_,
        shared=shared,
        models=models,
        method=method.name if method else type(encoding).__name__,
        data_options=data.options.to_dict(),
    )
