"""A user's pandas or polars frame as a polars frame. Nothing here needs pyarrow."""

import json
import re
from collections.abc import Collection
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from softlabel.errors import InputError
from softlabel.io.numbers import EITHER_WAY


def to_polars(table: Any, only: Collection[str] | None = None) -> pl.DataFrame:
    """The same cells in polars, under names that are strings."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if not isinstance(table, pl.DataFrame) and not hasattr(table, "iloc"):
        if not hasattr(table, "__arrow_c_stream__"):
            raise InputError(
                f"Cannot read a {type(table).__name__}. Give a path, or a pandas or polars frame."
            )
        table = pl.DataFrame(table)
    if isinstance(table, pl.DataFrame):
        present = set(table.columns)  # `in` on a frame takes time in its width
        return table if only is None else table[[name for name in only if name in present]]
    if table.ndim == 1:
        table = table.to_frame()
    columns: dict[str, pl.Series] = {}
    for label, values in table.items():
        if (name := str(label)) in columns:
            raise InputError(f"The frame has two columns named {name!r}. Rename one of them.")
        if only is None or name in only:
            columns[name] = _from_pandas(name, values)
    return pl.DataFrame([columns[name] for name in only or columns if name in columns])


def series_of(name: str, values: list[Any]) -> pl.Series:
    """Python values as a column: numbers or datetimes if all are, else text, nested as JSON."""
    types = set(map(type, values)) - {type(None)}
    if types == {int} and all(-(2**63) <= value < 2**63 for value in values if value):
        return pl.Series(name, values, pl.Int64)
    if types <= {str}:
        return pl.Series(name, values, pl.String)
    # A float cannot hold a long id, so beside one such ids stay exact as text.
    if float in types and types <= {int, float} and not any(map(_is_long_integer, values)):
        return pl.Series(name, values, pl.Float64, strict=False)
    if float in types and any("," in value for value in values if isinstance(value, str)):
        # Beside text such as 2,5 the number 1.125 would look like 1125.
        values = [_unmistakable(value) if isinstance(value, float) else value for value in values]
    return pl.Series(name, [_as_string(value) for value in values], pl.String)


def _from_pandas(name: str, values: Any) -> pl.Series:
    dtype = values.dtype
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported, in the column {name!r}. Use real numbers.")
    if dtype.kind == "M" and getattr(dtype, "tz", None) is not None:
        return _from_pandas(name, values.dt.tz_convert(None))
    if isinstance(dtype, np.dtype) and dtype.kind in "Mm":
        return pl.Series(name, values.to_numpy().astype(f"{dtype.kind}8[us]"))
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        array = values.to_numpy(np.float32 if dtype == np.float16 else None)
        return pl.Series(name, array, nan_to_null=True)
    cells = values.astype(object).where(values.notna(), None).tolist()
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in cells]
    column = series_of(name, cells)
    if dtype.name == "category":
        return column.cast(pl.String).cast(pl.Categorical)
    return column


def _is_long_integer(value: Any) -> bool:
    return type(value) is int and abs(value) > 2**53


def _unmistakable(number: float) -> float | str:
    return f"{number}0" if re.match(EITHER_WAY, str(number)) else number


def _as_string(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, date | datetime):
        return value.isoformat()
    if isinstance(value, dict):
        value = {str(key): entry for key, entry in value.items()}
    if isinstance(value, bool | list | tuple | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return None if value != value else str(value)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
