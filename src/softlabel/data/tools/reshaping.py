"""Exports that are not yet a plain table when they are opened."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from softlabel.data.tools import label_studio
from softlabel.errors import InputError
from softlabel.io.frames import series_of
from softlabel.io.json_files import spread_records, values_in
from softlabel.io.kinds import as_text
from softlabel.io.table import Table, listing

_FORM = "Answer.taskAnswers"


def reshaped(table: Table, vote: str | None) -> Table:
    """The table with one header, and a column for each question."""
    nested = ["data", "annotations"]  # as a pandas frame of tasks has them
    tasks = spread_records(table, nested) if all(name in table for name in nested) else table
    if label_studio.is_task_list(tasks):
        return label_studio.annotation_rows(tasks)
    if "annotations" in table and all(map(table.lookup, ("classification_id", "subject_ids"))):
        return _task_columns(table, vote)
    if _FORM in table:
        return _form_columns(table, vote)
    if "ResponseId" in table:
        return _without_more_headers(table)
    return table


def _form_columns(table: Table, vote: str | None) -> Table:
    """Mechanical Turk's crowd forms put every answer in one record, in a list of its own."""
    record = as_text(table.frame[_FORM]).str.replace(r"(?s)^\[\s*(\{.*\})\s*\]$", "${1}")
    frame = table.frame.with_columns(record.replace("[]", None))
    return spread_records(replace(table, frame=frame), [_FORM], [vote] if vote else [])


def _task_columns(table: Table, vote: str | None) -> Table:
    """Zooniverse's answers as columns such as `annotations.T0`, and its subjects' own fields."""
    answers = [_by_task(tasks or []) for tasks in values_in(table.frame["annotations"], table)]
    tasks = list(dict.fromkeys(task for own in answers for task in own))
    names = [f"annotations.{task}" for task in tasks]
    if vote == "annotations.value":
        if len(tasks) > 1:
            raise InputError(
                f"{table.name} has answers to several tasks. Give --vote one of {listing(names)}."
            )
        names = [vote] * len(tasks)
    columns = [
        pl.Series(name, [json.dumps(own[task]) if task in own else None for own in answers])
        for name, task in zip(names, tasks, strict=True)
    ]
    if "subject_data" in table:
        cells = values_in(table.frame["subject_data"], table)
        subjects = [next(iter((by_id or {}).values()), None) or {} for by_id in cells]
        keys = dict.fromkeys(key for fields in subjects for key in fields if key != "retired")
        columns += [series_of(f"subject_data.{k}", [own.get(k) for own in subjects]) for k in keys]
    return replace(table, frame=table.frame.drop("annotations").with_columns(columns))


def _by_task(tasks: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """The labels chosen in each task. A combined task holds others, and a drawing holds none."""
    found: dict[str, list[Any]] = {}
    for task in tasks:
        value = task.get("value")
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict) and "task" in entry:
                found |= _by_task([entry])
                continue
            label = entry.get("choice", entry.get("label")) if isinstance(entry, dict) else entry
            if label is not None:
                found.setdefault(str(task.get("task")), []).append(label)
    return found


def _without_more_headers(table: Table) -> Table:
    """Qualtrics puts each question's words under its name, and in CSV its import id under those."""
    top = as_text(table.frame["ResponseId"].head(2))
    if n_rows := int(top.str.contains(r'^Response ID$|^\{"ImportId"').sum()):
        if n_rows == table.frame.height:
            raise InputError(f"{table.name} holds no responses. Export it again when it has some.")
        table.note_once("Skipped the rows under the header that describe the questions.")
    return table.take(np.arange(n_rows, table.frame.height))
