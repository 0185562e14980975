"""The method `finetune`: a pretrained text or image model, trained further on the votes."""

import math
import time
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from softlabel import losses
from softlabel.columns.checking import is_frame
from softlabel.columns.kinds import as_frame
from softlabel.errors import InputError, InputWarning
from softlabel.estimators.auto import AutoClassifier
from softlabel.estimators.base import Training
from softlabel.estimators.parameters import check_parameters, chosen_loss
from softlabel.estimators.pretrained import Answer, PretrainedClassifier, TunedSet
from softlabel.solvers.finetuning import FineTuning
from softlabel.solvers.training_set import TrainingSet

# So that --set loss=NAME can choose one.
_NAMED_LOSSES = {
    "shares": losses.CrossEntropy(),
    "majority": losses.TopCrossEntropy(),
    "ldl-ldml": losses.ldl_ldml(),
    "ldl-hr": losses.ldl_hr(),
}
_SHARE_OF_TIME_FOR_STEPS = 0.9


@dataclass(eq=False, repr=False)
class FineTunedClassifier(PretrainedClassifier):
    """Trains a pretrained model on a frame's text or images. Needs the `pretrained` extra.

    A tenth of the rows is held out, in whole groups, or a fifth of under 1,000. They choose the
    best epoch and calibrate the result. Several text columns are read as a pair. Any other
    columns go to `auto`, and the held-out rows weigh the two. With no text or images at all, that
    leaves `auto` alone, with a warning.

    Args:
        embed: The model to start from: a hub name or a folder. None downloads a recommended one.
        loss: Any loss of `sl.losses`, or "shares", "majority", "ldl-ldml" or "ldl-hr". None is
            cross-entropy on the shares.
        max_epochs: The most passes over the rows. None is 3, and up to 12 for few rows.
        learning_rate: AdamW's, at its peak and in the top layer; lower layers get less. None picks
            it by the kind and width of the model.
        batch_size: Rows for each step.
        time_limit: Seconds to aim for. The learning rate then decays within that time, so the
            model depends on the machine.
        random_state: Seeds the held-out rows, the batches and dropout.

    Examples:
        >>> X = pl.DataFrame({"review": ["works well", "broke at once", "a fine one", "poor"]})
        >>> model = sl.FineTunedClassifier("intfloat/e5-small-v2", max_epochs=2)
        >>> model.fit(X, ["good", "bad", "good", "bad"])  # a download  # doctest: +SKIP
    """

    _finetunes = True

    embed: str | None = None
    _: KW_ONLY
    loss: Any = None
    max_epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int = 16
    time_limit: float | None = None
    random_state: Any = 0

    def _loss(self) -> losses.Loss:
        if not isinstance(self.loss, str):
            return chosen_loss(self.loss)
        if self.loss not in _NAMED_LOSSES:
            raise InputError(f"loss must be one of {', '.join(_NAMED_LOSSES)}, not {self.loss!r}.")
        return _NAMED_LOSSES[self.loss]

    def _prepare(self, given: Training) -> TrainingSet:
        check_parameters(self)
        if self.embed is None and not _has_text_or_images(given.X):
            warnings.warn(
                "No input holds text or images, so nothing is fine-tuned and the model is auto's. "
                "If one does, name it with --text or --image.",
                InputWarning,
                stacklevel=3,
            )
            return replace(super()._prepare(given), started=time.monotonic())
        deadline = time.monotonic() + _SHARE_OF_TIME_FOR_STEPS * (self.time_limit or math.inf)
        settings = FineTuning(
            self._loss(), self.max_epochs, self.learning_rate, self.batch_size, deadline
        )
        return self._finetune(given, settings, keeps_frozen=False)

    def _answer(self, data: TrainingSet, ordered: bool | None) -> Answer:
        auto = AutoClassifier(time_limit=self.time_limit, random_state=self.random_state)
        if not isinstance(data, TunedSet):
            return auto._answer(data, ordered)
        self.n_iter_, rival = data.members[0].settings["epochs"], None
        if len(data.others.columns):
            auto.time_limit = self.time_limit and (1 - _SHARE_OF_TIME_FOR_STEPS) * self.time_limit
            own = replace(data, started=time.monotonic())
            rival = auto._answer(own, ordered).predictor
        both = data.blended(rival)
        return Answer(both.blend, data.held.held_out(both.held_out))


def _has_text_or_images(X: Any) -> bool:
    return is_frame(X) and bool({"text", "image"} & {*as_frame(X, with_media=True).kinds.values()})
