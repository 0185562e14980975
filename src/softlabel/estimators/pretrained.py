"""What the estimators that can fine-tune a pretrained model share."""

import os
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softlabel import matrices, targets
from softlabel.columns import checking
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.repeats import split_groups
from softlabel.errors import InputError
from softlabel.estimators.base import SoftLabelClassifier, check_lengths, learn_targets
from softlabel.estimators.parameters import check_parameters, generator
from softlabel.io.frames import with_media
from softlabel.model.blend import OnView
from softlabel.model.predictor import Predictor, predict_in_blocks
from softlabel.pretrained.backbone import Backbone
from softlabel.pretrained.frozen import RECOMMENDED, Pretrained, models_for
from softlabel.pretrained.tuned import Tuned, joined_inputs
from softlabel.solvers.finetuning import Examples, FineTuning, finetune
from softlabel.solvers.stacking import Stack, stack
from softlabel.solvers.training_set import TrainingSet
from softlabel.solvers.validation import DISTRIBUTION, Member, aimed_at

_ROWS_TO_HOLD_A_TENTH, _MOST_HELD_OUT = 1000, 2000


@dataclass(frozen=True, kw_only=True)
class TunedSet(TrainingSet):
    """The rows that a model was fine-tuned on, with their other features.

    Attributes:
        held: The rows that it did not see.
        member: The model, with its predictions for those.
        others: Where the other features stand among all of them.
    """

    held: TrainingSet
    member: Member
    others: matrices.View

    def blended(self, rival: Predictor | None, target: str = DISTRIBUTION) -> Stack:
        """The fine-tuned model, calibrated; and weighed against a model of the other features."""
        members = [self.member]
        if rival is not None:
            predicted = predict_in_blocks(rival, self.held.X)
            members.append(Member("others", target, {}, OnView(self.others, rival), predicted))
        return stack(members, aimed_at(self.held, target), aimed_at(self, target).prior)


class PretrainedClassifier(SoftLabelClassifier):
    """An estimator whose pretrained model is its parameter `embed`, so that it can be tuned."""

    embed: str | None
    random_state: Any

    @property
    def _embedding(self) -> str | None:
        return self.embed

    @_embedding.setter
    def _embedding(self, model: str | None) -> None:
        self.embed = model and os.fspath(model)

    def _finetune(
        self, training: tuple[Any, ...], settings: FineTuning, *, keeps_frozen: bool
    ) -> TunedSet:
        """In place of `_prepare`, whose arguments `training` holds.

        With `keeps_frozen`, the fine-tuned columns also keep their usual features.
        """
        X, y, sample_weight, groups = training
        self._forget()
        check_parameters(self)
        distributions, self.classes_ = learn_targets(y)
        weights = targets.check_weights(sample_weight, len(distributions))
        if not checking.is_frame(X):
            raise InputError("Fine-tuning needs text or images. Give X as a frame that has them.")
        check_lengths(len(X), len(weights))
        frame, embed = with_media(X), self.embed or RECOMMENDED
        columns, pretrained = _tuned_columns(models_for(frame, embed))
        encoder = TableEncoder.fit(X, weights, embed, without=() if keeps_frozen else columns)
        width = len(encoder.outputs)
        matrix = checking.checked_matrix(encoder.transform(X)) if width else np.zeros((len(X), 1))
        data = TrainingSet(matrix, distributions, weights, split_groups(X, groups), encoder.sparse)
        self._set_prior(data.prior)

        rng = generator(self.random_state)
        n_folds = 5 if len(data) < _ROWS_TO_HOLD_A_TENTH else max(10, len(data) // _MOST_HELD_OUT)
        counted = np.flatnonzero(weights)
        folds = data.take(counted).folds(n_folds, rng)
        is_held = folds == np.argsort(np.bincount(folds))[folds.max() // 2]  # one of middling size
        parts = counted[~is_held], counted[is_held]
        backbone = Backbone(pretrained.folder(), pretrained.kind)
        inputs = joined_inputs(frame, columns, pretrained, backbone)
        train, held = (
            Examples([inputs[row] for row in rows], distributions[rows], weights[rows])
            for rows in parts
        )
        best = finetune(backbone, train, held, settings, rng)

        tuned = Tuned(columns, pretrained, best.weights, best.head.coef.shape[1])
        self.encoder_ = replace(encoder, tuned=tuned)
        self.feature_names_in_ = np.array(encoder.inputs, dtype=object)
        self.n_features_in_ = len(encoder.inputs)
        own = matrices.View("finetuned", np.arange(width, width + tuned.width), sparse=False)
        member = Member(
            "finetune", DISTRIBUTION, {"epochs": best.epochs}, OnView(own, best.head), best.held_out
        )
        rest = replace(data.take(parts[0]), views=encoder.views, started=time.monotonic())
        others = matrices.View("others", np.arange(width), encoder.sparse)
        return TunedSet(**vars(rest), held=data.take(parts[1]), member=member, others=others)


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
