"""Zooniverse, by the export of a project's classifications."""

import json
from dataclasses import replace
from typing import Any

import polars as pl

from softlabel.data.options import DataOptions
from softlabel.data.tools import Export
from softlabel.errors import InputError
from softlabel.io.frames import series_of
from softlabel.io.json_files import values_in
from softlabel.io.table import Table, listing


def _task_columns(table: Table, options: DataOptions) -> Table:
    """The answers as columns such as `annotations.T0`, and the subjects' own fields."""
    if "annotations" not in table or not all(map(table.lookup, CLASSIFICATIONS.signs)):
        return table
    answers = [_by_task(tasks or []) for tasks in values_in(table.frame["annotations"], table)]
    tasks = list(dict.fromkeys(task for own in answers for task in own))
    names = [f"annotations.{task}" for task in tasks]
    if options.vote == "annotations.value":
        if len(tasks) > 1:
            raise InputError(
                f"{table.name} has answers to several tasks. Give --vote one of {listing(names)}."
            )
        names = [options.vote] * len(tasks)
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


CLASSIFICATIONS = Export(
    "Zooniverse",
    signs=("classification_id", "user_name", "subject_ids"),
    item=("subject_ids",),
    annotator=("user_name",),
    answers=r"annotations\..+",
    bookkeeping=r"classification_id|user_\w+|workflow_\w+|created_at|gold_standard|expert"
    r"|metadata(\..+)?|subject_data",
    last_counts=True,
    apart="workflow_id",
    reshape=_task_columns,
)
