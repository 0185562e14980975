"""Decisions as the table that `predict` writes and `decide` returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from softlabel._text import unused
from softlabel.data.dataset import row_numbers
from softlabel.data.items import id_text
from softlabel.io.frames import series_of, to_polars
from softlabel.io.table import Table
from softlabel.io.writing import joined_labels
from softlabel.model.rules import Decisions, within


def decision_table(
    ids: Any, decided: Mapping[str, Decisions], is_multi_label: bool, annotators: Any = None
) -> pl.DataFrame:
    """The columns `id`, any `annotator`, `label`, each label's probability, then any others.

    A column takes a leading underscore if one of the labels has its name.
    """
    # A name, its values, and whether it is a label's own name.
    columns: list[tuple[str, Any, bool]] = [("id", pl.Series(ids, dtype=pl.String), False)]
    if annotators is not None:
        columns.append(("annotator", pl.Series(annotators, dtype=pl.String), False))
    if is_multi_label:
        ticked = np.column_stack([one.chosen == 1 for one in decided.values()])
        columns.append(("labels", joined_labels(ticked, list(decided)), False))
        columns += [(label, one.probabilities[:, 1], True) for label, one in decided.items()]
    else:
        for question, one in decided.items():
            chosen = pl.Series(one.labels).gather(one.chosen)
            columns.append((within(question, "label"), chosen, False))
            pairs = zip(one.labels, one.probabilities.T, strict=True)
            columns += [(within(question, label), values, True) for label, values in pairs]
    for question, one in decided.items():
        for name, values in one.further_columns():
            cells = joined_labels(values, one.labels) if name == "set" else values
            columns.append((within(question, name), cells, False))
    taken = {name for name, _, is_label in columns if is_label}
    return pl.DataFrame(
        [
            pl.Series(name if is_label else unused(name, taken), values)
            for name, values, is_label in columns
        ]
    )


def ids_of(rows: Any, columns: Sequence[str], n_rows: int) -> Any:
    """The rows' own ids, if they have the id columns of training; or else their numbers."""
    rows = [rows] if isinstance(rows, Mapping) and n_rows == 1 else rows
    frame = pl.DataFrame()
    if isinstance(rows, pl.LazyFrame) or hasattr(rows, "columns"):
        frame = to_polars(rows, columns)
    elif isinstance(rows, Mapping):
        frame = pl.DataFrame([series_of(key, list(rows[key])) for key in columns if key in rows])
    elif isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        named = [key for key in columns if any(key in row for row in rows)]
        frame = pl.DataFrame([series_of(key, [row.get(key) for row in rows]) for key in named])
    if not (columns and n_rows) or frame.shape != (n_rows, len(columns)):
        return row_numbers(n_rows)
    return id_text(Table.of(frame, "X", first=0), columns)
