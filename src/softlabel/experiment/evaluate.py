"""Scoring a model, or predictions from anywhere, against votes."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from softlabel import targets
from softlabel.data import Data
from softlabel.data.dataset import check_is_data
from softlabel.data.labels import over_labels
from softlabel.data.prediction_files import Answers, answers_in
from softlabel.data.scale import numbered_columns, scale_columns
from softlabel.errors import InputError, InputWarning
from softlabel.experiment.predict import model_in, over_model_labels, predict_each
from softlabel.experiment.scoring import Scorer
from softlabel.experiment.unseen import Sieve, new_items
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


def evaluate(
    model_or_predictions: Any,
    data: Data,
    *,
    allow_seen: bool = False,
    allow_drift: bool = False,
) -> Evaluation:
    """Score predictions on items with votes: overall, for each label, and with 95% intervals.

    Args:
        model_or_predictions: A fitted classifier or a model file. Or predictions from anywhere: a
            file or frame with ids, and labels or a column of probabilities for each label. Or,
            in the order of the items of `data`, a list of labels or an array of probabilities.
        data: What `sl.read` gives. The items and groups that the model was trained on are left out.
        allow_seen: Score those too.
        allow_drift: Go on even if the inputs are plainly unlike those of training.

    Examples:
        >>> data = sl.read(pl.DataFrame({"cat": [3, 1], "dog": [1, 3]}), labels="cat,dog")
        >>> result = evaluate(["cat", "cat"], data)
        >>> result["error_probability"], result["per_label"]["dog"]["recall"]
        (0.5, 0.0)
    """
    check_is_data(data, "evaluate")
    given = model_or_predictions
    if (model := model_in(given)) is not None:
        return evaluate_model(model, [data], allow_seen, allow_drift)
    findings = {}
    for question, answers in answers_in(given, data).items():
        own = data[question]
        scored = over_labels(own, answers.labels)
        order = _order(own) if answers.labels == own.labels else None
        scorer = Scorer(scored.labels, scored.y.mean(axis=0), order)
        scorer.add(scored, answers)
        findings[question] = scorer.findings()
    return Evaluation(findings, data.name, Sieve(None))


def evaluate_model(
    model: Model, chunks: Iterable[Data], allow_seen: bool, allow_drift: bool
) -> Evaluation:
    """Score a model on items that may come a chunk at a time."""
    scorers: dict[str, Scorer] = {}
    name, sieve = "", Sieve(None if allow_seen else model.inputs.seen)
    if model.inputs.count and model.inputs.seen is None and not allow_seen:
        warnings.warn(
            "This model keeps no record of its training items. The scores are true of new items "
            "only if the data has none of those.",
            InputWarning,
            stacklevel=3,
        )
    for chunk in chunks:
        questions, name = over_model_labels(model, chunk), chunk.name
        predicted = predict_each(model, chunk.X, len(chunk.ids), allow_drift)
        is_new = new_items(model, chunk, sieve)
        for question, data in questions.items():
            if not (kept := is_new[chunk.rows_of(question)]).any():
                continue
            data = data if kept.all() else data.take(kept)
            if question not in scorers:
                own = model.heads[question]
                scorers[question] = Scorer(data.labels, own.prior, _order(data, own))
            p = predicted[question][chunk.rows_of(question)[kept]]
            scorers[question].add(data, Answers(data.labels, targets.top_label(p), p))
    sieve.conclude()
    if not scorers:
        raise InputError("No item has votes, so there is nothing to evaluate. Check the data.")
    return Evaluation({question: one.findings() for question, one in scorers.items()}, name, sieve)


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
