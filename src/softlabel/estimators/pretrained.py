"""What the estimators that can fine-tune a pretrained model share."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from softlabel import matrices
from softlabel.columns import checking
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.kinds import as_frame
from softlabel.columns.model_inputs import ModelInputs
from softlabel.columns.repeats import split_groups
from softlabel.errors import InputError, InputWarning
from softlabel.estimators.base import SoftLabelClassifier, Training, check_lengths
from softlabel.estimators.parameters import generator
from softlabel.io.table import listing
from softlabel.model.blend import OnView
from softlabel.model.decisions import HeldOut
from softlabel.model.predictor import Predictor, predict_in_blocks
from softlabel.pretrained.backbone import Backbone
from softlabel.pretrained.frozen import RECOMMENDED, Pretrained, cross_encoder_for, models_for
from softlabel.pretrained.tuned import Tuned, joined_inputs
from softlabel.solvers.finetuning import FineTuning, finetune
from softlabel.solvers.shared_candidates import FEWEST_ITEMS
from softlabel.solvers.stacking import Stack, stack
from softlabel.solvers.training_set import TrainingSet
from softlabel.solvers.validation import DISTRIBUTION, Member, aimed_at

_ROWS_TO_HOLD_A_TENTH, _MOST_HELD_OUT = 1000, 2000


class Answer(NamedTuple):
    """One question's predictor, its held-out scores, and whether those beat the prior's."""

    predictor: Predictor
    held_out: HeldOut
    beats_prior: bool = True


# From a question's place, and whether its labels are ordered. None if it has too few items.
Answering: TypeAlias = Callable[[int, bool | None], Answer | None]


class NoGainWarning(InputWarning):
    """The model cannot be shown to beat the prior. `compare` hides it, as its table shows that."""


def warn_of_no_gain(questions: Sequence[str] = ()) -> None:
    """Say that the model is no use, or is none for these of its questions."""
    which = f" for {listing(questions)}" if questions else ""
    warnings.warn(
        f"On held-out items the model{which} cannot be shown to beat the prior, which gives every "
        "item the same answer. The inputs say little about the labels, or the items are too few.",
        NoGainWarning,
        stacklevel=4,
    )


@dataclass(frozen=True, kw_only=True)
class TunedSet(TrainingSet):
    """The rows that a model was fine-tuned on, with their other features.

    Attributes:
        held: The rows that it did not see.
        members: The model of each question, with its predictions for those.
        others: Where the other features stand among all of them.
    """

    held: TrainingSet
    members: list[Member]
    others: matrices.View

    def question(self, question: int) -> TrainingSet:
        own = replace(self, held=self.held.question(question), members=[self.members[question]])
        return TrainingSet.question(own, question)

    def blended(self, rival: Predictor | None, target: str = DISTRIBUTION) -> Stack:
        """The fine-tuned model, calibrated; and weighed against a model of the other features."""
        members = [*self.members]
        if rival is not None:
            predicted = predict_in_blocks(rival, self.held.X)
            members.append(Member("others", target, {}, OnView(self.others, rival), predicted))
        return stack(members, aimed_at(self.held, target), aimed_at(self, target).prior)


class PretrainedClassifier(SoftLabelClassifier):
    """An estimator that can fine-tune its parameter `embed`, and learn several questions at once.

    A subclass writes `_answer`.
    """

    embed: str | None
    random_state: Any
    time_limit: float | None

    @property
    def _embedding(self) -> str | None:
        return self.embed

    @_embedding.setter
    def _embedding(self, model: str | None) -> None:
        self.embed = model and os.fspath(model)

    def _fit(self, data: TrainingSet) -> Predictor:
        predictor, self._held_out, beats_prior = self._answer(data, getattr(self, "ordered", None))
        if not beats_prior:
            warn_of_no_gain()
        return predictor

    def _fit_questions(
        self, given: Training
    ) -> tuple[ModelInputs, tuple[Predictor, ...], Answering]:
        """Do the work that the questions share, for a `Model`'s `inputs`, `shared` and heads."""
        shared, answer = self._share(self._prepare(given))
        return self._inputs, shared, answer

    def _share(self, data: TrainingSet) -> tuple[tuple[Predictor, ...], Answering]:
        def answer(question: int, ordered: bool | None) -> Answer | None:
            own = data.question(question)
            if self.time_limit:  # each question gets an equal share of the time that is left
                left = max(data.started + self.time_limit - time.monotonic(), 0)
                others = 1 - 1 / (len(data.spans) - question)
                own = replace(own, started=data.started - others * left)
            is_judged = not isinstance(own, TunedSet) or len(own.held) > 1
            return self._answer(own, ordered) if is_judged and len(own) >= FEWEST_ITEMS else None

        return (), answer

    def _answer(self, data: TrainingSet, ordered: bool | None) -> Answer:
        raise NotImplementedError

    def _finetune(self, given: Training, settings: FineTuning, *, keeps_frozen: bool) -> TunedSet:
        """In place of `_prepare`. With `keeps_frozen`, the columns also keep their own features."""
        X, data = given.X, self._votes_of(given)
        weights = data.weights
        if not checking.is_frame(X):
            raise InputError("Fine-tuning needs text or images. Give X as a frame that has them.")
        check_lengths(len(X), len(weights))
        frame, embed = as_frame(X, with_media=True), self.embed or RECOMMENDED
        columns, pretrained = _tuned_columns(models_for(frame, frame.kinds, embed))
        if len(columns) > 1 and (reader := cross_encoder_for(frame.select(columns), embed)):
            pretrained = replace(reader, kind="text")  # which has learned to read two texts
        encoder = TableEncoder.fit(X, weights, embed, without=() if keeps_frozen else columns)
        width = len(encoder.outputs)
        matrix = checking.checked_matrix(encoder.transform(X)) if width else np.zeros((len(X), 1))
        groups = split_groups(X, given.groups)
        items = np.arange(len(data))  # the groups hold them, and the other features may repeat
        data = replace(data, X=matrix, groups=groups, items=items, sparse_input=encoder.sparse)
        self._set_prior(data.prior)

        rng = generator(self.random_state)
        n_folds = 5 if len(data) < _ROWS_TO_HOLD_A_TENTH else max(10, len(data) // _MOST_HELD_OUT)
        counted = np.flatnonzero(weights)
        folds = data.take(counted).folds(n_folds, rng)
        is_held = folds == np.argsort(np.bincount(folds))[folds.max() // 2]  # one of middling size
        parts = counted[~is_held], counted[is_held]
        backbone = Backbone(pretrained.folder(), pretrained.kind)
        raw = replace(data, X=np.array(joined_inputs(frame, columns, pretrained, backbone), object))
        best, held_out = finetune(backbone, raw.take(parts[0]), raw.take(parts[1]), settings, rng)

        tuned = Tuned(columns, pretrained, best.weights, best.heads[0].coef.shape[1], paired=True)
        self.encoder_ = replace(encoder, steps=(*encoder.steps, tuned))
        self.feature_names_in_ = np.array(encoder.inputs, dtype=object)
        self.n_features_in_ = len(encoder.inputs)
        own = matrices.View("finetuned", np.arange(width, width + tuned.width), sparse=False)
        members = [
            Member("finetune", DISTRIBUTION, {"epochs": best.epochs}, OnView(own, head), predicted)
            for head, predicted in zip(best.heads, held_out, strict=True)
        ]
        rest = replace(data.take(parts[0]), views=encoder.views, started=time.monotonic())
        others = matrices.View("others", np.arange(width), encoder.sparse)
        return TunedSet(**vars(rest), held=data.take(parts[1]), members=members, others=others)


def _tuned_columns(models: dict[str, Pretrained]) -> tuple[tuple[str, ...], Pretrained]:
    """The first text or image column, with any later text columns if it is text; and its model."""
    first, pretrained = next(iter(models.items()))
    if not pretrained.needs_torch:
        raise InputError(
            f"{pretrained.model} is in ONNX form, which cannot be trained. Choose a model with "
            'PyTorch weights, after: pip install ".[pretrained]"'
        )
    texts = tuple(name for name, model in models.items() if model.kind == "text")
    return (texts if pretrained.kind == "text" else (first,)), pretrained
