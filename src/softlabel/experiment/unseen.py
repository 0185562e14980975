"""Leaving out the test items that training has seen, so that a score is true of new ones."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from softlabel._types import Array
from softlabel.columns.seen import Seen
from softlabel.data import Data
from softlabel.errors import InputError, InputWarning
from softlabel.experiment.predict import inputs_for
from softlabel.io.table import counted
from softlabel.model.fitted import Model


@dataclass
class Sieve:
    """Picks out the new items, a chunk at a time, and counts the others. None lets all pass."""

    seen: Seen | None
    whose: str = "the model"
    new: int = 0
    trained_on: int = 0
    in_known_groups: int = 0

    @property
    def left_out(self) -> int:
        return self.trained_on + self.in_known_groups

    def keeps(
        self, rows: Any, groups: Any, n_items: int, others: Iterable[tuple[Array, Array]] = ()
    ) -> Array:
        """A mask of the new items. `rows` is a typed frame or a matrix.

        `others` holds what `seen_by` gives for further models, to which they must be new as well.
        """
        own = np.zeros((2, n_items), bool) if self.seen is None else self.seen.among(rows, groups)
        known, grouped = np.any([own, *others], axis=0)
        grouped &= ~known
        self.trained_on += int(known.sum())
        self.in_known_groups += int(grouped.sum())
        self.new += int((kept := ~(known | grouped)).sum())
        return np.asarray(kept)

    def finding(self) -> str:
        """What was left out, in a sentence."""
        reasons = {
            f"that {self.whose} was trained on": self.trained_on,
            f"in groups that {self.whose} was trained on": self.in_known_groups,
        }
        parts = [f"{counted(count, 'item')} {why}" for why, count in reasons.items() if count]
        return f"Left out {' and '.join(parts)}."

    def conclude(self) -> None:
        """Say what was left out, or stop if that was everything."""
        if self.left_out and not self.new:
            raise InputError(
                f"{self.finding()} No new item is left to score. Give other items, or add "
                "--allow-seen for scores that will look too good."
            )
        if self.left_out:
            message = f"{self.finding()} The scores are those of the other {self.new:,}."
            warnings.warn(message, InputWarning, stacklevel=3)


def new_items(
    model: Model | None, items: Data, sieve: Sieve, others: Iterable[tuple[Array, Array]] = ()
) -> Array:
    """A mask of the items that the model has not seen."""
    rows = model and sieve.seen and model.inputs.typed(inputs_for(model, items.X))
    return sieve.keeps(rows, items.groups, len(items.ids), others)


def seen_by(model: Model, X: Any, groups: Any, n_items: int) -> tuple[Array, Array]:
    """Two masks: the items that a model was trained on, and the others in its groups."""
    if model.inputs.seen is None or not n_items:
        return np.zeros(n_items, bool), np.zeros(n_items, bool)
    return model.inputs.seen.among(model.inputs.typed(inputs_for(model, X)), groups)


def warn_if_no_record(model: Model, name: str = "This model") -> None:
    if model.inputs.count and model.inputs.seen is None:
        warnings.warn(
            f"{name} keeps no record of its training items. The figures are true of new items "
            "only if the data has none of those.",
            InputWarning,
            stacklevel=4,
        )
