"""The rows that a model is asked about, in whichever form they come, as a typed frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from softlabel.data.tables.input_columns import spread_lists
from softlabel.errors import InputError
from softlabel.io.frames import holds_finite_floats, series_of, to_polars
from softlabel.io.kinds import TypedFrame
from softlabel.io.parsers import Dialect, Parser, parse_columns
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


def parsed_rows(rows: Any, parsers: Sequence[Parser]) -> pl.DataFrame:
    """The input columns, each read by its parser. Nothing in other columns can cause an error."""
    names = [parser.column for parser in parsers]
    frame = _input_cells(rows, names)
    are_plain = all(parser.kind == "number" and parser.unit != "%" for parser in parsers)
    if are_plain and holds_finite_floats(frame):
        return frame
    table = Table.of(frame, "X", first=0)
    is_scaled = isinstance(rows, TypedFrame)
    return pl.DataFrame(parse_columns(table, parsers, Dialect(), is_scaled=is_scaled))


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
