"""Date columns, with or without a time, whichever way round they are written."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.columns.column import Column, Dialect, mostly
from softlabel.io.spellings import as_text
from softlabel.io.table import Table

DATE = pl.Datetime("us")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?"
    r"(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_YEAR_FIRST = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})"
_DAY_AND_NAME = r"^(\d{1,2})[ .-]+([a-z]{3})[a-z]*[ .,-]+(\d{4}|\d\d)\b"
_NAME_AND_DAY = r"^([a-z]{3})[a-z]*\.? (\d{1,2}),? (\d{4})"
_DOTTED = r"^(\d{1,2})\.(\d{1,2})\.(\d{4}|\d\d\b)"
# With a short year, only a padded day and month tell a date from a version such as 1.2.10.
_SURELY_DOTTED = r"^\d\d?\.\d\d?\.\d{4}|^[0-3]\d\.(?:0\d|1[0-2])\.\d\d(?:$|[ ,])"
_ANY_ORDER = r"^(\d{1,2})[-/](\d{1,2})[-/](\d{4}|\d\d)\b"
_SHORT_PARTS = r"^(\d\d)[-/](\d{1,2})[-/](\d\d)\b"
ORDERS = {
    "day-first": "${3}|${2}|${1}|",
    "month-first": "${3}|${1}|${2}|",
    "year-first": "${1}|${2}|${3}|",
}
_ANY_DATE = "(?i)" + "|".join(
    (_YEAR_FIRST, _DAY_AND_NAME, _NAME_AND_DAY, _SURELY_DOTTED, _ANY_ORDER)
)
_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
_PARTS = ("days", *(f"{wave}({cycle})" for cycle in _CYCLES for wave in ("sin", "cos")))


@dataclass(frozen=True)
class Date(Column):
    """Instants in UTC. `order` is training's, for cells that could be read in two ways."""

    order: str | None = None

    kind = "date"

    def _is_sound(self) -> bool:
        return self.order in (None, *ORDERS)

    @classmethod
    def suits(cls, sample: pl.Series) -> bool:
        return mostly(sample, _ANY_DATE)

    @classmethod
    def holds(cls, dtype: pl.DataType) -> bool:
        return dtype in (pl.Datetime, pl.Date)

    @classmethod
    def first_reading(
        cls, table: Table, cells: pl.Series, dialect: Dialect
    ) -> tuple[Self, pl.Series] | None:
        if cells.dtype != pl.String:
            return super().first_reading(table, cells, dialect)
        values, order = _parse(table, cells, dialect.date_order)
        if not cls._all_read(table, cells, values):
            return None
        if order:
            table.note(f"Read {cells.name!r} as {order} dates.")
        column = cls(cells.name, order=order)
        return column, column.checked(table, cells, values)

    def parse(self, table: Table, cells: pl.Series, dialect: Dialect) -> pl.Series:
        if self.holds(cells.dtype):
            return cells.cast(DATE)  # which keeps the instant, in UTC
        cells = as_text(self._single_values(table, cells))
        values, order = _parse(table, cells, dialect.date_order, self.order)
        if order and not dialect.date_order:
            table.note(f"Read {cells.name!r} as {order} dates. --date-order overrides.")
        return self.checked(table, cells, values)

    @property
    def number_names(self) -> list[str]:
        return [f"{self.name}:{part}" for part in _PARTS]

    def numbers(self, values: pl.Series) -> Array:
        """Days since 1970, then the place in the year, the week and the day."""
        days = values.dt.epoch("ms").cast(pl.Float64).to_numpy() / 86_400_000
        angles = [2 * np.pi * (days % length) / length for length in _CYCLES.values()]
        return np.column_stack([days, *(wave(a) for a in angles for wave in (np.sin, np.cos))])

    @property
    def json_schema(self) -> dict[str, Any]:
        return super().json_schema | {"examples": ["2024-03-31T18:30:00"]}


def _parse(
    table: Table, cells: pl.Series, given: str | None = None, habit: str | None = None
) -> tuple[pl.Series, str | None]:
    """Datetimes in UTC, null where a cell holds none, and the order of day, month and year.

    The `given` order is binding. `habit`, the order of training, settles doubt. Other dates may
    show that it does not hold here, and then the doubtful ones are refused.
    """
    text = cells.str.to_lowercase()
    if given == "month-first" and (dotted := text.str.contains(_DOTTED)).any():
        raise table.refuse(
            cells, dotted, "has dots, which put the day first. For month-first, use slashes."
        )
    if (given or habit) == "year-first":
        text = text.str.replace(r"^(\d\d)\.(\d\d)\.(\d\d)\b", "${1}-${2}-${3}")
    for pattern, parts in (
        (_YEAR_FIRST, ORDERS["year-first"]),
        (_DAY_AND_NAME, ORDERS["day-first"]),
        (_NAME_AND_DAY, ORDERS["month-first"]),
        (_DOTTED, ORDERS["day-first"]),
    ):
        text = text.str.replace(pattern, parts)
    if not text.str.contains(_ANY_ORDER).any():
        return _assemble(text), None
    if given:
        return _in_order(text, given), given
    readings = _readings(text, habit)
    possible = _fullest(readings)
    if habit in possible:
        return readings[habit], habit
    first, *others = (readings[order] for order in possible)
    if habit in readings:
        others.append(readings[habit])
    doubtful = pl.DataFrame([(first != other).alias(str(n)) for n, other in enumerate(others)])
    if not others or not (differ := doubtful.max_horizontal()).any():
        return first, possible[0] if len(possible) == 1 else None
    if habit is None and (shown := _file_order(table)) in possible:
        return readings[shown], shown
    parts_first = [order.removesuffix("-first") for order in possible]
    why = (
        f"would be {habit} as in training, but other dates here are not"
        if habit
        else f"may have the {' or the '.join(parts_first)} first, and no date here settles it"
    )
    choices = " or ".join(order for order in readings if order in (*possible, habit))
    raise table.refuse(
        cells, differ, f"{why}. Add --date-order {choices}, or write the dates as 2024-01-31."
    )


def _in_order(text: pl.Series, order: str) -> pl.Series:
    pattern = _SHORT_PARTS if order == "year-first" else _ANY_ORDER
    return _assemble(text.str.replace(pattern, ORDERS[order]))


def _readings(text: pl.Series, habit: str | None = None) -> dict[str, pl.Series]:
    """The dates under each order. Unless told, only hyphens suggest a short year in front."""
    year_may_lead = habit == "year-first" or text.str.contains(r"^\d\d-\d\d-\d\d(?:\D|$)").any()
    orders = [order for order in ORDERS if year_may_lead or order != "year-first"]
    return {order: _in_order(text, order) for order in orders}


def _fullest(readings: dict[str, pl.Series]) -> list[str]:
    """The orders under which the most cells are dates."""
    most = max(dates.count() for dates in readings.values())
    return [order for order, dates in readings.items() if dates.count() == most]


def _file_order(table: Table) -> str | None:
    """The one order that reads all of the table's dates."""
    texts = table.frame.head(2000).select(pl.col(pl.String)).get_columns()
    cells = pl.concat([pl.Series(dtype=pl.String), *texts])
    readings = _readings(cells.filter(cells.str.contains(_ANY_ORDER)).str.to_lowercase())
    dates = pl.DataFrame(readings).max_horizontal().count()
    orders = [order for order, found in readings.items() if found.count() == dates]
    return orders[0] if len(orders) == 1 else None


def _assemble(text: pl.Series) -> pl.Series:
    """Parse `year|month|day|` and an optional time."""
    pattern = r"^(?P<year>\d+)\|(?P<month>\w+)\|(?P<day>\d+)\|" + _TIME
    parts = text.str.extract_groups(pattern).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    short_year = pl.col("year").str.len_chars() == 2
    century = pl.when(~short_year).then(pl.lit("")).when(number("year") < 69).then(pl.lit("20"))
    month = pl.col("month").replace({name: str(n) for n, name in enumerate(_MONTHS, 1)})
    day = pl.concat_str(
        century.otherwise(pl.lit("19")) + pl.col("year"), month, "day", separator="-"
    )
    afternoon = 12 * (pl.col("half") == "pm").cast(pl.Int32)
    hour = (number("hour") % 12 + afternoon).fill_null(number("hour"))
    zone = (60 * number("zone_hour") + number("zone_minute")) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    moment = day.str.to_date("%Y-%m-%d", strict=False).cast(DATE) + pl.duration(
        microseconds=(seconds * 1e6).round().cast(pl.Int64)
    )
    on_the_clock = (hour <= 24) & (number("minute") < 60) & (number("second") < 61)
    return parts.select(pl.when(on_the_clock).then(moment).cast(DATE).alias(text.name)).to_series()
