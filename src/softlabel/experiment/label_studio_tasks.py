"""A review list as tasks to import into Label Studio, and the labelling config that shows them.

The format is that of labelstud.io/guide/predictions. A prediction shows only if its `from_name`
and `to_name` are those of a control and an object in the project's config.
"""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import polars as pl

from softlabel._files import replacing
from softlabel._text import printable, unused
from softlabel.columns.image import IMAGE
from softlabel.data import DataOptions
from softlabel.data.counting.multilabel import TICKS

# Label Studio's exports have columns of these names, which would hide a task's own.
_TAKEN = ("id", "annotator", "annotation_id", "completed_by", "created_at", "updated_at")
_MOST_SHOWN = 20


class Tasks(list[dict[str, Any]]):
    """Tasks for Label Studio, most urgent first.

    Attributes:
        config: The labelling config under which their inputs and predictions show.
        options: The data options that read the project's export.

    Examples:
        >>> votes = pl.DataFrame({"size": range(12), "cat": [3, 1] * 6, "dog": [0, 2] * 6})
        >>> data = sl.read(votes, labels="cat,dog", features="size")
        >>> tasks = sl.review(data, top=2, format="label-studio")
        >>> len(tasks), "data" in tasks[0]
        (2, True)
    """

    config: str
    options: dict[str, Any]

    def write(self, path: str | Path | None = None) -> None:
        """Write the JSON list to a file, or to standard output."""
        text = "[" + ",\n".join(json.dumps(task, allow_nan=False) for task in self) + "]\n"
        if path is None:
            print(text, end="")
            return
        with replacing(path) as scratch:
            scratch.write_text(text)


def tasks_of(
    listed: Iterable[Mapping[str, Any]],
    answers: Mapping[str, Mapping[str, tuple[str, float]]],
    inputs: pl.DataFrame,
    labels: Mapping[str, list[str]],
    options: DataOptions,
) -> Tasks:
    """A task for each item, in the place of its first row in the list.

    Args:
        listed: The rows of the list: `id`, and what is to go into the task's `meta`.
        answers: For each id and question, the predicted label and its probability.
        inputs: A column of ids, then the inputs, with a row for each listed item.
        labels: Those of each question.
        options: They name the controls and the ids as the votes did.
    """
    vote = options.vote or "label"
    controls = (
        {vote: list(labels)} if options.multi_label else {q or vote: labels[q] for q in labels}
    )
    key = _variable(options.id[0]) if len(options.id) == 1 else "id"
    key = "item_id" if key in _TAKEN else key
    columns: dict[str, pl.Series] = {}
    for name, cells in zip([key, *inputs.columns[1:]], inputs, strict=True):
        columns[unused(_variable(name), {*columns, *controls, *_TAKEN})] = cells
    key, *names = columns
    readable = [name for name in names if columns[name].dtype in (pl.String, IMAGE)]
    shown = [*readable, *(name for name in names if name not in readable)][:_MOST_SHOWN] or [key]
    values = pl.DataFrame({name: _plain(cells) for name, cells in columns.items()})
    # A config's variables may not be null.
    fields = {
        row[key]: row | {name: "" for name in shown if row[name] is None}
        for row in values.iter_rows(named=True)
    }

    by_id: dict[str, dict[str, Any]] = {}
    for row in listed:
        if (item := row["id"]) in by_id:
            continue
        meta = {name: value for name, value in row.items() if name != "id" and value is not None}
        by_id[item] = {"data": fields[item], "meta": meta}
        if own := answers.get(item):
            chosen = {question or vote: [label] for question, (label, _) in own.items()}
            if options.multi_label:
                chosen = {vote: [name for name, (tick, _) in own.items() if tick == TICKS[1]]}
            result = [
                {"from_name": name, "to_name": shown[0], "type": "choices", "value": {"choices": x}}
                for name, x in chosen.items()
                if x
            ]
            score = round(min(probability for _, probability in own.values()), 6)
            by_id[item]["predictions"] = [
                {"model_version": "softlabel", "score": score, "result": result}
            ]
    tasks = Tasks(by_id.values())
    objects = {name: "Image" if columns[name].dtype == IMAGE else "Text" for name in shown}
    tasks.config = _config(objects, controls, "multiple" if options.multi_label else "single")
    is_one = options.multi_label or "" in labels
    tasks.options = {"id": key, "vote" if is_one else "questions": ",".join(controls)}
    tasks.options |= {"multi_label": True} if options.multi_label else {}
    return tasks


def _variable(name: str) -> str:
    """A name that a config can refer to, as `$name`."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "input"


def _plain(cells: pl.Series) -> pl.Series:
    """Values that JSON can hold. An image becomes its address in Label Studio's local files."""
    if cells.dtype == IMAGE:
        paths = (Path(path) for path in cells.struct.field("path"))
        parts = (quote(path.relative_to(path.anchor).as_posix()) for path in paths)
        return pl.Series([f"/data/local-files/?d={part}" for part in parts], dtype=pl.String)
    if cells.dtype.is_float():
        return cells.set(~cells.is_finite().fill_null(True), None)
    return cells if cells.dtype.is_integer() else cells.cast(pl.String)


def _config(objects: Mapping[str, str], controls: Mapping[str, list[str]], choice: str) -> str:
    view, add = ElementTree.Element("View"), ElementTree.SubElement
    for name, tag in objects.items():
        if len(objects) > 1:
            add(view, "Header", value=name)
        add(view, tag, name=name, value=f"${name}")
    for name, labels in controls.items():
        if len(controls) > 1:
            add(view, "Header", value=_literal(name))
        control = add(view, "Choices", name=name, toName=next(iter(objects)), choice=choice)
        for label in labels:
            # An answer is stored under its alias, if it has one.
            alias = {"alias": label} if _literal(label) != label else {}
            add(control, "Choice", {"value": _literal(label), **alias})
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode")


def _literal(text: str) -> str:
    """Text in which Label Studio finds no variable."""
    return printable(text).replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
