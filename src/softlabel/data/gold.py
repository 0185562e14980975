"""Expert labels for some of the items of a data set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from softlabel._progress import say
from softlabel._types import Array
from softlabel.data.dataset import Data
from softlabel.data.items import id_text
from softlabel.data.labels import label_key
from softlabel.data.options import DataOptions
from softlabel.data.tables.opening import open_with
from softlabel.errors import InputError
from softlabel.io.kinds import as_text
from softlabel.io.table import Table, brief, counted, first_true, fold, listing

_LABEL_COLUMNS = ("gold", "truth", "expert", "label")


def read_gold(source: Any, data: Data) -> Array:
    """Each item's expert label, as a column of `data.y`, or -1.

    `source` is a mapping of id to label, or a file or frame with a column of each.
    """
    table = _open(source, data)
    id_columns, label_column = _columns(table, data.options)
    ids, cells = id_text(table, id_columns), as_text(table.frame[label_column])
    codes = _label_codes(data)
    known = {cell: codes.get(label_key(cell)) for cell in cells.drop_nulls().unique()}
    if unknown := [cell for cell, code in known.items() if code is None]:
        row = first_true(cells.is_in(unknown).fill_null(False))
        raise InputError(
            f"{table.where(row, label_column)}: nobody voted for {brief(cells[row])}. The labels "
            f"are {listing(data.labels, 20)}. Rename it with --map OLD=NEW, or empty the cell."
        )
    given = pl.DataFrame(
        {"id": ids, "code": cells.replace_strict(known, default=-1, return_dtype=pl.Int64)}
    ).filter(pl.col("code") >= 0)
    given = given.unique(maintain_order=True)
    if (twice := given["id"].is_duplicated()).any():
        raise InputError(
            f"{table.name} gives the item {brief(given['id'][first_true(twice)])} two different "
            "labels. Keep one of them."
        )
    items = pl.DataFrame({"id": data.ids}).join(given, "id", "left", maintain_order="left")
    gold = items["code"].fill_null(-1).to_numpy()
    if not (found := int(np.count_nonzero(gold >= 0))):
        raise InputError(
            f"{table.name} labels no item of {data.name}. Its ids are such as "
            f"{listing(ids.drop_nulls().head(3))}, and the items' such as {listing(data.ids[:3])}. "
            "Give both files the same ids, and name them with --id."
        )
    rest = f" {len(given) - found:,} more are of items with no votes." * (found < len(given))
    say(f"Note: Read {counted(found, 'expert label')} from {table.name}.{rest}")
    return gold


def _open(source: Any, data: Data) -> Table:
    if isinstance(source, Mapping):
        columns = {"id": list(source), "label": list(source.values())}
        source = pl.DataFrame(columns, strict=False)
    table = open_with(source, DataOptions(), [])
    if not isinstance(table, Table) or table.frame.width < 2:
        raise InputError(f"{table.name} needs a column of ids, and one of expert labels.")
    first, last = table.columns[0], table.columns[-1]
    if label_key(last) in _label_codes(data) and first in data.ids:  # the header is an item
        table = open_with(source, DataOptions(no_header=True), [])
    assert isinstance(table, Table)
    return table


def _columns(table: Table, options: DataOptions) -> tuple[list[str], str]:
    """The id's columns, by the data's names or else the first; and the column of labels."""
    ids = list(filter(None, map(table.lookup, options.id)))
    if not ids or len(ids) < len(options.id):
        ids = [table.lookup("id") or table.columns[0]]
    rest = [name for name in table.columns if name not in ids]
    for wanted in (*_LABEL_COLUMNS[:-1], options.vote or "", _LABEL_COLUMNS[-1]):
        rest = [name for name in rest if fold(name) == fold(wanted)] or rest
    if len(rest) != 1:
        raise InputError(
            f"Cannot tell which column of {table.name} holds the expert labels: "
            f"{listing(table.columns)}. Name it 'gold'."
        )
    return ids, rest[0]


def _label_codes(data: Data) -> dict[str, int | None]:
    """The column that each spelling stands for, after --map; -1 for an abstention."""
    codes: dict[str, int | None] = {label_key(label): -1 for label in data.options.abstain}
    codes |= {label_key(label): column for column, label in enumerate(data.labels)}
    return codes | {
        label_key(old): codes.get(label_key(new)) for old, new in data.options.map.items()
    }
