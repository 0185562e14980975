"""The rows that a model is asked about, in whichever form they come, as a typed frame."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from softlabel.columns.column import Column, Dialect
from softlabel.columns.kinds import TypedFrame, holds_finite_floats, parse_columns
from softlabel.columns.number import Number
from softlabel.errors import InputError
from softlabel.io.frames import series_of, to_polars
from softlabel.io.table import PADDING, Table, listing, nearest


def are_records(rows: Any) -> bool:
    """Whether `rows` is a dict, a string, or a sequence of either, and so no matrix."""
    if isinstance(rows, Mapping | str):
        return True
    if isinstance(rows, pl.Series) or (getattr(rows, "ndim", 0) == 1 and rows.dtype.kind in "OUT"):
        rows = list(rows)
    return isinstance(rows, list | tuple) and any(isinstance(row, Mapping | str) for row in rows)


def short_texts(rows: Any, column: str, most_characters: int) -> list[str] | None:
    """The cells of a text column, trimmed, if `rows` is a few plain ones that need no frame."""
    rows = [rows] if isinstance(rows, str | dict) else rows
    if not isinstance(rows, list | tuple) or not 0 < len(rows) <= most_characters:
        return None
    are_dicts = all(type(row) is dict for row in rows)
    cells = [row.get(column) for row in rows] if are_dicts else rows
    texts = [cell.strip(PADDING) if type(cell) is str else "" for cell in cells]
    return texts if all(texts) and sum(map(len, texts)) <= most_characters else None


def parsed_rows(rows: Any, columns: Sequence[Column]) -> pl.DataFrame:
    """The values of the input columns. Nothing in other columns can cause an error."""
    frame = pl.DataFrame(_input_cells(rows, [one.name for one in columns]))
    learned = rows.learned if isinstance(rows, TypedFrame) else {}
    for one in columns:
        other = learned.get(one.name)
        if isinstance(one, Number) and isinstance(other, Number) and one.unit != other.unit:
            frame = frame.with_columns(one.rescaled(frame[one.name], other))
    raw = [one for one in columns if type(learned.get(one.name)) is not type(one)]
    are_plain = all(isinstance(one, Number) and one.unit != "%" for one in columns)
    if not raw or (are_plain and holds_finite_floats(frame)):
        return frame
    parsed = parse_columns(Table.of(frame, "X", first=0), raw, Dialect())
    return pl.DataFrame({cells.name: cells for cells in (*frame, *parsed)})


def _input_cells(rows: Any, names: list[str]) -> pl.DataFrame:
    """The named columns. As in a file, `a.0` may be an entry of a list and `a.b` of a record."""
    if isinstance(rows, pl.LazyFrame):
        rows = rows.collect()
    if not hasattr(rows, "columns"):
        rows = _from_records(_as_records(rows, names), names)
    present = [str(name) for name in rows.columns]
    absent = set(names).difference(present)
    frame = to_polars(rows, dict.fromkeys([*names, *(_stem(name) for name in absent)]))
    if absent:
        table = Table.of(frame, "X", first=0)
        stems = [stem for stem in dict.fromkeys(map(_stem, absent)) if stem in table]
        for stem in stems:
            if isinstance(table.frame[stem].dtype, pl.Struct):
                fields = table.frame[stem].struct.unnest().select(pl.all().name.prefix(f"{stem}."))
                table.frame = table.frame.with_columns(fields)
        spread_lists(table, dict.fromkeys(stems), {})
        frame = table.frame
        if missing := [name for name in names if name not in table]:
            raise InputError(
                f"The model needs the input columns {listing(missing)}, which are missing. The "
                f"rows have {listing(present)}. {nearest(missing[0], present) or 'Add them.'}"
            )
    return frame[names] if absent else frame


def _as_records(rows: Any, names: list[str]) -> list[Mapping[Any, Any]]:
    if isinstance(rows, Mapping):
        return _rows_of(rows, names)
    if isinstance(rows, Iterable) and getattr(rows, "ndim", 1) == 1:
        rows = [rows] if isinstance(rows, str) else list(rows)
        if all(isinstance(row, Mapping) for row in rows):
            return list(rows)
        if len(names) == 1 and not any(isinstance(row, Mapping | list | tuple) for row in rows):
            return [{names[0]: value} for value in rows]
    raise InputError(
        f"The model was trained on a table with the columns {listing(names)}. Give a pandas or "
        "polars frame that has them, a dict for one row, or a list of dicts."
    )


def _rows_of(given: Mapping[Any, Any], names: list[str]) -> list[Mapping[Any, Any]]:
    """One row; or several, if the dict gives each input a whole column."""
    columns: list[Any] = [given.get(name) for name in names]
    if not all(
        isinstance(one, list | tuple | pl.Series) or getattr(one, "ndim", 0) for one in columns
    ):
        return [given]
    if len(set(map(len, columns))) > 1:
        raise InputError(
            "The columns of the dict differ in length. Give each a value for each row."
        )
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _from_records(records: list[Mapping[Any, Any]], names: list[str]) -> pl.DataFrame:
    """A key that one record lacks is a gap. One that they all lack is no column."""
    flat = [_flattened(record) for record in records]
    keys = dict.fromkeys(key for record in flat for key in record) if flat else dict.fromkeys(names)
    wanted = {*names, *map(_stem, names)}
    return pl.DataFrame(
        [
            series_of(key, [record.get(key) if key in wanted else None for record in flat])
            for key in keys
        ]
    )


def _flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = _plain(value)
    return flat


def _plain(value: Any) -> Any:
    """NumPy's and pandas' scalars as Python's own, and their marks for a gap as None."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def spread_lists(
    table: Table, kinds: dict[str, str | None], required: dict[str, str | None]
) -> dict[str, str | None]:
    """Give each entry of a list of numbers, such as an embedding, a column: `name.0`, ..."""
    spread: dict[str, str | None] = {}
    for name, kind in kinds.items():
        cells = table.frame[name]
        if kind in ("text", "category", "image") or not _holds_json_lists(cells):
            spread[name] = kind
        elif entries := _entries(cells):
            table.frame = table.frame.with_columns(entries)
            spread |= {entry.name: "number" for entry in entries}
        elif name in required:
            raise InputError(
                f"The column {name!r} of {table.name} holds lists that are not numbers of one "
                "length. Leave it out, or name it in --text."
            )
        else:
            table.leave_out(f"{name!r}, which holds lists. --text keeps it as text.")
    return spread


def _holds_json_lists(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or not cells.count():
        return cells.dtype.is_nested()
    first = cells[0] or cells.drop_nulls()[0]
    if not first.startswith("["):
        return False
    try:
        return all(isinstance(json.loads(cell), list) for cell in cells.drop_nulls().head(20))
    except (ValueError, RecursionError):
        return False


def _entries(cells: pl.Series) -> list[pl.Series]:
    if cells.dtype == pl.String:
        try:
            cells = cells.str.json_decode(pl.List(pl.Float64))
        except pl.exceptions.PolarsError:
            return []
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    if not isinstance(cells.dtype, pl.List) or not cells.dtype.inner.is_numeric():
        return []
    lengths = cells.list.len().drop_nulls().unique()
    size = lengths[0] if len(lengths) == 1 else 0
    return [cells.list.get(n).alias(f"{cells.name}.{n}") for n in range(size)]
