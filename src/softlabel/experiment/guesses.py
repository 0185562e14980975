"""The items that `review` ranks with a saved model, and what the model says of them."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel._progress import say
from softlabel._types import Array
from softlabel.data import Data, DataOptions, Inputs
from softlabel.data.options import recalled
from softlabel.data.people import with_names
from softlabel.data.reading.whole import read_inputs, read_with
from softlabel.data.tables.opening import open_with
from softlabel.errors import InputError, InputWarning
from softlabel.experiment.predict import over_model_labels, predict_each
from softlabel.experiment.unseen import seen_by, warn_if_no_record
from softlabel.io.notes import tell
from softlabel.io.spellings import label_key
from softlabel.io.table import Table, counted
from softlabel.model.fitted import Model


def read_for(model: Model, source: Any, given: DataOptions) -> Data | Inputs:
    """A source's items as a model reads them, with their votes if it holds any."""
    remembered = recalled(model.data_options, model.inputs.columns)
    options = DataOptions.from_dict(remembered).overridden_by(given)
    items: Data | Inputs
    if _holds_votes(source, options, are_named=bool(given.vote_columns)):
        # Without labels to keep to, reading also finds the items that only the joined file has.
        items = read_with(source, options, model.labels if given.join is None else None)
    else:
        items = read_inputs(source, options)
        say("Note: The items have no votes, so they are ranked by how unsure the model is.")
    tell(items.notes)
    return items


def _holds_votes(source: Any, options: DataOptions, *, are_named: bool) -> bool:
    if not isinstance(table := open_with(source, options, []), Table):
        try:
            return bool(len(read_with(source, options).y))
        except InputError:
            return False
    options = with_names(table, options, needs_votes=False)
    present = [table.frame[name] for name in map(table.lookup, options.vote_columns) if name]
    if not present:
        return are_named
    blanks = ["", "0", "0.0"] if options.labels else ["", "[]", "{}"]
    return any(
        cells.count() and (cells.dtype.is_nested() or not cells.cast(pl.String).is_in(blanks).all())
        for cells in present
    )


def parts_of(items: Data | Inputs) -> list[Data | Inputs]:
    """The items that have votes, and those that have none."""
    return [items, items.unvoted] if isinstance(items, Data) and items.unvoted else [items]


def with_model_labels(model: Model, data: Data) -> dict[str, Data]:
    """Each question's data over the model's labels, with its single votes."""
    questions = over_model_labels(model, data)
    for question, own in questions.items():
        if own.votes is None and (votes := data[question].votes) is not None:
            spelled = {label_key(label): label for label in own.labels}
            names = {label: spelled.get(label_key(label)) for label in data[question].labels}
            labels = pl.col("label").cast(pl.String).replace_strict(names).cast(pl.Enum(own.labels))
            questions[question] = replace(own, votes=votes.with_columns(labels).drop_nulls("label"))
    return questions


@dataclass(frozen=True)
class Guesses:
    """A saved model's predictions, and which of the items are new to it."""

    predicted: dict[str, Array]
    is_new: Array
    places: dict[str, int]

    @classmethod
    def of(cls, model: Model, items: Data | Inputs, allow_drift: bool) -> Self:
        warn_if_no_record(model)
        each, seen, parts = [], [], parts_of(items)
        for part in parts:
            each.append(predict_each(model, part.X, len(part.ids), allow_drift))
            groups = part.groups if isinstance(part, Data) else None
            seen.append(np.any(seen_by(model, part.X, groups, len(part.ids)), axis=0))
        if known := int(np.concatenate(seen).sum()):
            warnings.warn(
                f"The model was trained on {counted(known, 'item')} of these, or on their groups. "
                "Their chances and reasons rest on their votes alone. To set a model against such "
                "items, leave out --model.",
                InputWarning,
                stacklevel=3,
            )
        predicted = {q: np.vstack([own[q] for own in each]) for q in model.heads}
        ids = (item for part in parts for item in part.ids)
        return cls(predicted, ~np.concatenate(seen), {item: n for n, item in enumerate(ids)})

    def on(self, question: str, ids: Iterable[str]) -> tuple[Array, Array]:
        """Some items' probabilities, and whether each is new."""
        rows = np.array([self.places[item] for item in ids], int)
        return self.predicted[question][rows], self.is_new[rows]
