"""Applying a model to items: a table of labels, probabilities and decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from softlabel._text import unused
from softlabel._types import Array, Matrix
from softlabel.data import Data, DataOptions, Inputs
from softlabel.data.counting.multilabel import TICKS
from softlabel.data.labels import label_key, over_labels
from softlabel.data.scale import scale_of
from softlabel.errors import InputError
from softlabel.io.sources import is_path
from softlabel.io.table import listing, nearest
from softlabel.model import decisions
from softlabel.model.fitted import Head, Model
from softlabel.persist.model_file import is_model_file, read_model


def model_in(given: Any) -> Model | None:
    """The model of a fitted estimator or of a model file; None for anything else."""
    if is_path(given):
        return read_model(given) if is_model_file(given) else None
    if hasattr(given, "_check_fitted"):
        given._check_fitted()
        given = given.model_
    return given if isinstance(given, Model) else None


def over_model_labels(model: Model, data: Data) -> dict[str, Data]:
    """The data of each question, over the model's labels for it."""
    labels, questions = model.labels, data
    if not questions.keys() <= labels.keys():
        own, given = (
            listing(one) if "" not in one else "one question" for one in (labels, questions)
        )
        raise InputError(
            f"The model answers {own}, but the data has votes on {given}. Read the data with the "
            "options of training."
        )
    return {q: over_labels(one, labels[q]) for q, one in questions.items()}


def predict_each(
    model: Model, X: Matrix, n_items: int, allow_drift: bool = True
) -> dict[str, Array]:
    """Each question's probabilities for inputs that were read from a file."""
    if not n_items or not model.inputs.count:  # a frame of no columns has lost its number of rows
        return {q: np.tile(one.prior, (n_items, 1)) for q, one in model.heads.items()}
    return model.probabilities(inputs_for(model, X), allow_drift=allow_drift)


def inputs_for(model: Model, X: Matrix) -> Matrix:
    """A file's inputs as the model takes them: by name, or else by position."""
    if model.inputs.encoder is not None or not isinstance(X, pl.DataFrame):
        return X
    if X.width != model.inputs.count or not all(dtype.is_numeric() for dtype in X.dtypes):
        raise InputError(
            f"The model takes {model.inputs.count} numbers by position, but the data's inputs "
            f"are {listing(X.columns) or 'none'}. Name them, in order, with --features."
        )
    return X.to_numpy()


@dataclass(frozen=True)
class Rules:
    """How to decide, as the flags of `predict` say it."""

    coverage: float | None = None
    max_error: float | None = None
    thresholds: Sequence[tuple[str, float]] = ()


class Predictions:
    """Makes the table of predictions a chunk at a time, and then says what the rules came to."""

    def __init__(self, model: Model, options: DataOptions, rules: Rules, allow_drift: bool) -> None:
        if model.has_questions:  # its questions stand, whatever the new file holds
            options = replace(DataOptions.from_dict(model.data_options), ordered=options.ordered)
        self.model, self.items, self.allow_drift = model, 0, allow_drift
        labels, thresholds = model.labels, _thresholds(model, rules.thresholds)
        self.deciders = {
            question: _Decider(one, labels[question], options, rules, thresholds[question])
            for question, one in model.heads.items()
        }

    def table(self, inputs: Inputs) -> pl.DataFrame:
        """The columns `id`, `label`, each label's probability, then those of scales and rules.

        A column takes a leading underscore if one of the labels has its name.
        """
        predicted = predict_each(self.model, inputs.X, len(inputs.ids), self.allow_drift)
        self.items += len(inputs.ids)
        chosen = {q: self.deciders[q].choose(p) for q, p in predicted.items()}
        # A name, its values, and whether it is a label's own name.
        columns: list[tuple[str, Any, bool]] = [
            ("id", pl.Series(inputs.ids, dtype=pl.String), False)
        ]
        if self.model.is_multi_label:
            ticked = np.column_stack([(one == TICKS[1]).to_numpy() for one in chosen.values()])
            columns.append(("labels", _joined(ticked, list(chosen)), False))
            columns += [(label, p[:, 1], True) for label, p in predicted.items()]
        else:
            for question, p in predicted.items():
                columns.append((_within(question, "label"), chosen[question], False))
                pairs = zip(self.deciders[question].labels, p.T, strict=True)
                columns += [(_within(question, label), values, True) for label, values in pairs]
        for question, p in predicted.items():
            further = self.deciders[question].further_columns(p)
            columns += [(_within(question, name), values, False) for name, values in further]
        taken = {name for name, _, is_label in columns if is_label}
        return pl.DataFrame(
            [
                pl.Series(name if is_label else unused(name, taken), values)
                for name, values, is_label in columns
            ]
        )

    def notes(self) -> list[str]:
        """What each rule did to these items, and to the held-out ones."""
        return [
            f"{question}: {line}" if question else line
            for question, decider in self.deciders.items()
            for line in decider.notes(max(self.items, 1))
        ]


class _Decider:
    """The rules for one question. They are checked, and tried on held-out items, beforehand."""

    def __init__(
        self, model: Head, labels: list[str], options: DataOptions, rules: Rules, thresholds: Array
    ) -> None:
        self.model, self.labels, self.rules, self.thresholds = model, labels, rules, thresholds
        self.values = scale_of(labels, options)
        self.cutoff = self.least_sure = None
        if rules.coverage is not None:
            self.cutoff = model.scores().set_cutoff(rules.coverage)
        if rules.max_error is not None:
            self.least_sure = model.scores().least_sure(rules.max_error, thresholds)
        self.in_sets = self.deferred = 0

    def choose(self, p: Array) -> pl.Series:
        return pl.Series(self.labels).gather(decisions.choose(p, self.thresholds))

    def further_columns(self, p: Array) -> Iterator[tuple[str, Any]]:
        if self.values is not None:
            mean = p @ self.values
            yield "mean", mean
            yield "sd", np.sqrt((p * (self.values - mean[:, None]) ** 2).sum(axis=1))
        if self.cutoff is not None:
            sets = decisions.sets_from(p, self.cutoff)
            self.in_sets += int(sets.sum())
            yield "set", _joined(sets, self.labels)
        if self.least_sure is not None:
            deferred = ~decisions.reach(decisions.confidence(p, self.thresholds), self.least_sure)
            self.deferred += int(deferred.sum())
            yield "defer", deferred

    def notes(self, items: int) -> Iterator[str]:
        for column in np.flatnonzero(~np.isnan(self.thresholds)):
            yield self._threshold_note(int(column))
        if self.cutoff == 0:
            yield (
                f"Every set holds all labels: {len(self.model.scores().shares):,} held-out items "
                "are too few to promise that coverage with fewer."
            )
        elif self.cutoff is not None:
            yield (
                "A set holds the likeliest label, and each with a probability of "
                f"{self.cutoff:.3g} or more: {self.in_sets / items:.2f} labels on average."
            )
        if self.least_sure == np.inf:
            yield (
                "Every item is deferred: even the surest held-out items cannot be shown to have an "
                f"error probability within {self.rules.max_error:g}. Allow more."
            )
        elif self.least_sure is not None:
            yield (
                f"Deferred {self.deferred:,} of {items:,} items ({self.deferred / items:.1%}): "
                f"those whose label has a probability below {self.least_sure:.3g}."
            )

    def _threshold_note(self, column: int) -> str:
        label, held_out = self.labels[column], self.model.held_out
        if held_out is None:
            return f"To see what the threshold of {label!r} gains, {decisions.HOW_TO_GET_SCORES}."
        found, items, named = held_out.finds(column, self.thresholds)
        usually, _, usually_named = held_out.finds(column, self.thresholds * np.nan)
        return (
            f"On held-out items, the threshold finds {found:,} of {items:,} whose top label is "
            f"{label!r}, with {named - found:,} false alarms. Without it: {usually:,} found, with "
            f"{usually_named - usually:,} false alarms."
        )


def _thresholds(model: Model, given: Sequence[tuple[str, float]]) -> dict[str, Array]:
    """For each question, a threshold for each label, or NaN. They go by the output's names."""
    labels = model.labels
    places = {_within(q, label): (q, n) for q in labels for n, label in enumerate(labels[q])}
    if model.is_multi_label:
        places = {label: (label, 1) for label in labels}
    alike = {label_key(name): place for name, place in places.items()}
    thresholds = {question: np.full(len(own), np.nan) for question, own in labels.items()}
    for name, threshold in given:
        if (place := places.get(name) or alike.get(label_key(name))) is None:
            hint = nearest(name, places) or f"They are {listing(places, 20)}."
            raise InputError(f"--threshold names {name!r}, which is none of the labels. {hint}")
        decisions.check_share(f"The threshold of {name!r}", threshold)
        question, column = place
        if not np.isnan(earlier := thresholds[question][column]) and earlier != threshold:
            raise InputError(f"--threshold gives {name!r} two values. Keep one of them.")
        thresholds[question][column] = threshold
    return thresholds


def _joined(mask: Array, labels: list[str]) -> pl.Series:
    """For each row of a mask over the labels, those labels with `;` between, quoted as in CSV."""
    labels = [
        '"' + one.replace('"', '""') + '"' if ";" in one or one[:1] == '"' else one
        for one in labels
    ]
    patterns, rows = np.unique(mask, axis=0, return_inverse=True)
    texts = [";".join(labels[column] for column in np.flatnonzero(one)) for one in patterns]
    return pl.Series(texts, dtype=pl.String).gather(rows.ravel())


def _within(question: str, name: str) -> str:
    return f"{question}.{name}" if question else name
