"""Scoring a model, or predictions from anywhere, against votes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from softlabel._device import takes_device
from softlabel._types import Array
from softlabel.data import Data
from softlabel.data.dataset import check_is_data
from softlabel.data.labels import label_values, over_labels
from softlabel.data.prediction_files import Predicted, read_predictions
from softlabel.data.scale import numbered_columns, scale_columns
from softlabel.errors import InputError
from softlabel.experiment.predict import DriftWatch, model_in, over_model_labels, predict_each
from softlabel.experiment.rivals import Rival, by_name, naming
from softlabel.experiment.rule_checks import RuleChecker
from softlabel.experiment.scoring import LOTS, Scorer
from softlabel.experiment.single_votes import PersonalAnswers
from softlabel.experiment.unseen import Sieve, new_items, seen_by, warn_if_no_record
from softlabel.model.fitted import Head, Model
from softlabel.report import evaluation
from softlabel.report.document import Block, Heading, Paragraph
from softlabel.report.rendering import Rendered
from softlabel.results.evaluation import Findings


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Rendered, Mapping[str, Any]):
    """What `evaluate` found. Print it, or look up a figure by its key in `evaluate --json`.

    With several questions, `result["questions"]` holds those figures for each.

    Examples:
        >>> data = sl.Data.from_arrays([[0], [1], [2], [3]], ["cat", "cat", "dog", "dog"])
        >>> result = sl.evaluate(["cat", "cat", "cat", "dog"], data)
        >>> result["zero_one_loss"], result["confusion"]["dog"]
        (0.25, {'cat': 1, 'dog': 1})
    """

    _findings: dict[str, Findings]
    _name: str
    _sieve: Sieve

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values, ready for JSON."""
        each = {question: found.to_dict() for question, found in self._findings.items()}
        return each.get("", {"questions": each}) | {"seen_items_left_out": self._sieve.left_out}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __len__(self) -> int:
        return len(self.to_dict())

    def _blocks(self, format: str) -> list[Block]:
        if format == "summary":
            return evaluation.summary(self._findings)
        in_full = format not in ("text", "notebook")
        parts: list[Block] = [Heading(f"Evaluation on {self._name}", 1)] if in_full else []
        parts += [Paragraph(self._sieve.finding())] if in_full and self._sieve.left_out else []
        if "" in self._findings:
            return parts + evaluation.blocks(self._findings[""], in_full=in_full)
        return parts + evaluation.question_blocks(self._findings, in_full=in_full)

    def _records(self) -> list[dict[str, Any]]:
        return [
            ({"question": question} if question else {}) | record
            for question, found in self._findings.items()
            for record in evaluation.records(found)
        ]

    def _json(self) -> Any:
        return self.to_dict()


@takes_device
def evaluate(
    model_or_predictions: Any,
    data: Data,
    *,
    against: Any = None,
    allow_seen: bool = False,
    allow_drift: bool = False,
    per_annotator: bool = False,
    device: str | None = None,
) -> Evaluation:
    """Score predictions on items with votes: overall, for each label, and with 95% intervals.

    Args:
        model_or_predictions: A fitted classifier or a model file. Or predictions from anywhere: a
            file or frame with ids, and labels or a column of probabilities for each label. Or,
            in the order of the items of `data`, a list of labels or an array of probabilities.
        data: What `sl.read` gives. The items and groups that the model was trained on are left out.
        against: Other models or predictions, by name, as in `{"old": old}`. The result then has
            the difference from each, on the items that none of the models was trained on. `data`
            must hold the inputs of them all.
        allow_seen: Score the training items too.
        allow_drift: Go on even if the inputs are plainly unlike those of training.
        per_annotator: Score each person's own answer by the prediction for them, and set that
            against one prediction for all. It takes a model that was trained with this keyword.
        device: Where pretrained models run during this call, such as "cpu", "cuda:1" or "mps".

    Examples:
        >>> data = sl.read(pl.DataFrame({"cat": [3, 1], "dog": [1, 3]}), labels="cat,dog")
        >>> result = evaluate(["cat", "cat"], data)
        >>> result["error_probability"], result["per_label"]["dog"]["recall"]
        (0.5, 0.0)
    """
    check_is_data(data, "evaluate")
    rivals = {}
    for name, other in by_name(against).items():
        with naming(name):
            rivals[name] = Rival.of(other, data)
    given = model_in(model_or_predictions) or model_or_predictions
    return evaluate_chunks(given, [data], rivals, allow_seen, allow_drift, per_annotator)


def evaluate_chunks(
    given: Any,
    chunks: Iterable[Data],
    rivals: Mapping[str, Rival],
    allow_seen: bool,
    allow_drift: bool,
    per_annotator: bool = False,
) -> Evaluation:
    """Score a `Model` or predictions. Only a model without rivals takes more than one chunk."""
    model = given if isinstance(given, Model) else None
    people = PersonalAnswers.of(model, rivals) if per_annotator else None
    models = {name: rival.model for name, rival in rivals.items() if rival.model and not allow_seen}
    sieve = Sieve(None if allow_seen or model is None else model.inputs.seen)
    if model is not None and not allow_seen:
        warn_if_no_record(model)
    for name, other in models.items():
        warn_if_no_record(other, f"The model {name!r}")
        sieve.whose = "one of the models" if model or len(models) > 1 else repr(name)
    scorers: dict[str, Scorer] = {}
    title, watch = "", None
    if model and model.rules and not people:
        watch = DriftWatch(model, allow_drift)
    for chunk in chunks:
        title, answers = chunk.name, _answers(given, chunk, allow_drift)
        scored = chunk.with_questions({q: over_labels(chunk[q], answers[q].labels) for q in chunk})
        theirs, seen = {}, []
        for name, rival in rivals.items():
            with naming(name):
                theirs[name], own = rival.answers(scored, allow_drift), rival.data
                if name in models:
                    seen.append(seen_by(models[name], own.X, own.groups, len(own.ids)))
        is_new = new_items(model, chunk, sieve, seen)
        far = watch.far_items(chunk.X, len(chunk.ids)) if watch else np.zeros_like(is_new)
        known = [one.groups for one in (chunk, *(rival.data for rival in rivals.values()))]
        groups = next((one for one in known if one is not None), None)
        for question, data in scored.items():
            rows = chunk.rows_of(question)
            if not (kept := is_new[rows]).any():
                continue
            data = replace(data, groups=None if groups is None else groups[rows])
            data = data if kept.all() else data.take(kept)
            if question not in scorers:
                head = None if model is None else model.heads[question]
                prior = data.y.mean(axis=0) if head is None else head.prior
                is_on_scale = head is not None or data.labels == chunk[question].labels
                order = _order(data, head) if is_on_scale else None
                rules = None
                if model and watch:
                    rules = RuleChecker(model.rules, model.policies[question], LOTS)
                scale = _scale(data.labels, order) if people else None
                scorers[question] = Scorer(data.labels, prior, order, rules, scale)
            others = {
                n: each[question].take(kept) for n, each in theirs.items() if question in each
            }
            ours = answers[question].take(kept)
            if people:
                scorers[question].add(*people.on(question, data, rows[kept], ours, others))
            else:
                scorers[question].add(data, ours, others, far[rows][kept])
    if watch:
        watch.conclude()
    sieve.conclude()
    if not scorers:
        raise InputError("No item has votes, so there is nothing to evaluate. Check the data.")
    found = {question: one.findings() for question, one in scorers.items()}
    return Evaluation(people.completed(found) if people else found, title, sieve)


def _scale(labels: list[str], order: list[int] | None) -> Array | None:
    """Each label's number if all have one, or else its place."""
    values = label_values(labels)
    return None if order is None else np.argsort(order) * 1.0 if values is None else values


def _answers(given: Any, data: Data, allow_drift: bool) -> dict[str, Predicted]:
    """Each question's answers for the items that have votes on it."""
    if not isinstance(given, Model):
        return read_predictions(given, data)
    questions = over_model_labels(given, data)
    predicted = predict_each(given, data.X, len(data.ids), allow_drift)
    own = {question: predicted[question][data.rows_of(question)] for question in questions}
    return {
        q: Predicted(questions[q].labels, given.policies[q].apply(p).chosen, p)
        for q, p in own.items()
    }


def _order(data: Data, head: Head | None = None) -> list[int] | None:
    """The columns from low to high: by --ordered, or else by the numbers in the labels' names."""
    if data.options.ordered:
        return scale_columns(data.labels, data.options)
    if head is not None and head.scale is not None:
        return list(np.argsort(head.scale).tolist())
    # The labels of a matrix are numbered by position, which says nothing of an order.
    if not isinstance(data.X, pl.DataFrame) or not data.options.columns or len(data.labels) < 3:
        return None
    return numbered_columns(data.labels)
