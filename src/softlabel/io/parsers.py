"""Reading the cells of an input column as the model's training rows were read.

A cell's value never depends on the other rows. They can only show that the usual reading of a
doubtful cell is wrong for this table, and then the cell is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from softlabel.errors import InputError
from softlabel.io import numbers
from softlabel.io.dates import DATE, ORDERS, parse_dates
from softlabel.io.kinds import IMAGE, KINDS, as_categories, as_text
from softlabel.io.table import Table, brief, composed, counted, first_true

# A number this many times past the sizes of training is taken to be on another scale.
FAR = 10
FRACTION = "fraction"  # the unit of a column that a sheet shows as 10% and holds as 0.1
_USUAL_MARK = {None: ".", ",": ".", ";": ","}  # by delimiter; frames and JSON have none


class Dialect(NamedTuple):
    """What the user said about how one file writes its cells."""

    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class Parser:
    """What training showed about one input column.

    Attributes:
        column: Its name.
        kind: One of `KINDS`.
        unit: The unit or currency sign that its numbers had.
        habit: Its decimal mark or date order, for cells that could be read in two ways.
        smallest: The size of its smallest number other than 0, rounded down to one digit.
        largest: The size of its largest number, rounded up so, or 0 if that is not known.
        gaps: The share of its cells that were empty.
    """

    column: str
    kind: str
    unit: str | None = None
    habit: str | None = None
    smallest: float = 0.0
    largest: float = 0.0
    gaps: float = 0.0

    def __post_init__(self) -> None:
        if (
            self.kind not in KINDS
            or self.habit not in (None, *(ORDERS if self.kind == "date" else ".,"))
            or not (0 <= self.smallest <= self.largest and 0 <= self.gaps <= 1)
        ):
            raise InputError(f"What is stored about the column {self.column!r} is not valid.")
        # Each is one row's value, which a model file must not hold.
        object.__setattr__(self, "smallest", _one_digit(self.smallest, ROUND_FLOOR))
        object.__setattr__(self, "largest", _one_digit(self.largest, ROUND_CEILING))

    def with_formats(self, formats: Mapping[str, str]) -> Self:
        """The parser, with the unit and habit that reading the training file found."""
        unit, habit = formats.get(unit_key(self.column)), formats.get(self.column)
        if self.kind not in ("number", "date") or not (unit or habit):
            return self
        return replace(self, unit=unit, habit=habit)

    def parse(
        self, table: Table, cells: pl.Series, dialect: Dialect, *, is_scaled: bool = False
    ) -> pl.Series:
        """The cells in the dtype of the kind. `is_scaled` vouches for the scale of numbers."""
        if self.kind == "image":
            from softlabel.io.images import locate_images  # Pillow is slow to import

            return cells if cells.dtype == IMAGE else locate_images(table, as_text(cells))
        if cells.dtype.is_nested() and self.kind != "text":
            raise InputError(
                f"The column {cells.name!r} of {table.name} holds lists or records. "
                "Leave it out, or give each value a column of its own."
            )
        if cells.dtype in (pl.Duration, pl.Time):
            cells = cells.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
        if self.kind == "category":
            return as_categories(cells)
        if self.kind == "date":
            return self._dates(table, cells, dialect.date_order)
        if self.kind != "number":
            return composed(as_text(cells))
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            return self._written_numbers(table, as_text(cells), dialect.decimal)
        values = cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64)
        is_sound = np.isfinite(values.to_numpy()).all()  # polars' tests are slow on wide tables
        values = values if is_sound else values.fill_nan(None)
        if not is_scaled:
            self._refuse_shares(table, cells, values)
        return values if is_sound else _finite(table, cells, values)

    def _dates(self, table: Table, cells: pl.Series, given: str | None) -> pl.Series:
        if cells.dtype in (pl.Datetime, pl.Date):
            return cells.cast(DATE)  # which keeps the instant, in UTC
        cells = as_text(cells)
        values, order = parse_dates(table, cells, given, self.habit)
        if order and not given:
            table.note(f"Read {cells.name!r} as {order} dates. --date-order overrides.")
        return self._checked(table, cells, values)

    def _written_numbers(self, table: Table, cells: pl.Series, decimal: str | None) -> pl.Series:
        text, units = numbers.split_units(cells)
        text = text.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
        point, comma = (numbers.with_mark(text, mark) for mark in ".,")
        if decimal is not None and not table.is_workbook:
            values = point if decimal == "." else comma
        else:
            values = point.fill_null(comma)
            # Where the two readings differ, one has a decimal mark and the other is 1000 times it.
            for mark, as_decimal, as_thousands in ((".", point, comma), (",", comma, point)):
                doubtful = text.str.contains(mark, literal=True) & (point != comma).fill_null(False)
                if doubtful.any():
                    chosen = self._mark(table, text, mark, as_thousands.filter(doubtful), decimal)
                    if chosen is None:
                        raise table.refuse(cells, doubtful, numbers.WHICH_MARK)
                    reading = as_decimal if chosen == mark else as_thousands
                    values = reading.zip_with(doubtful, values)
                    row = first_true(doubtful)
                    if (mark, chosen) != (".", "."):
                        _note_reading(table, cells, values, row, "--decimal overrides.")
        return self._on_scale(table, cells, self._checked(table, cells, values), units)

    def _mark(
        self, table: Table, text: pl.Series, mark: str, thousands: pl.Series, given: str | None
    ) -> str | None:
        """The decimal mark for cells such as 2,500, which have `mark`; None if it stays open."""
        if table.is_workbook and (mark == "." or given):
            return "." if mark == "." else given  # a point is how its own numbers were printed
        usual = None if table.is_workbook else _USUAL_MARK.get(table.delimiter)
        habit = self.habit or ("." if mark == "." or usual else None)
        shown = numbers.shown_mark(table, text)
        if habit and usual in (None, habit):
            alone = habit
        elif self.largest and (thousands.abs() > FAR * self.largest).all():
            alone = mark
        else:
            return shown
        return alone if shown in (None, alone) else None

    def _on_scale(
        self, table: Table, cells: pl.Series, values: pl.Series, units: pl.Series
    ) -> pl.Series:
        """The values on the scale of training, given each one's unit."""
        self._refuse_shares(table, cells, values.set(units.is_not_null(), None))
        if not units.count():
            return values
        unit = "%" if self.unit == FRACTION else self.unit or units.drop_nulls()[0]
        if (other := units != unit).any():
            elsewhere = "was" if self.unit else "is also"
            raise table.refuse(
                cells,
                other,
                f"is in {units[first_true(other)]}, but the column {elsewhere} in {unit}"
                f"{' in training' if self.unit else ''}. Convert it.",
            )
        has_unit = units.is_not_null()
        if self.unit:
            return (values / 100).zip_with(has_unit, values) if self.unit == FRACTION else values
        if unit == "%" and self.largest:
            values = self._percentages(table, cells, values, has_unit)
        _note_reading(table, cells, values, first_true(has_unit), "Training saw no unit there.")
        return values

    def _percentages(
        self, table: Table, cells: pl.Series, values: pl.Series, is_percent: pl.Series
    ) -> pl.Series:
        """Where training had bare numbers, 10% is 0.1 if they were shares, and otherwise 10."""
        size = values.abs()
        if self.largest <= 1:
            doubtful = size.is_between(self.smallest, self.largest) & (size < FAR * self.smallest)
            values = (values / 100).zip_with(is_percent, values)
        else:
            doubtful = (size > 3 * self.largest) & (self.largest < FAR)
        if (doubtful := doubtful & is_percent).any():
            raise table.refuse(
                cells,
                doubtful,
                f"may be a share or a number of percent, since training had bare numbers up to "
                f"{self.largest:.3g}. Write it as it was written in training.",
            )
        return values

    def _refuse_shares(self, table: Table, cells: pl.Series, bare: pl.Series) -> None:
        """A spreadsheet holds 10% as 0.1, so a small bare number may be either."""
        if self.unit != "%":
            return
        size = bare.abs()
        if (doubtful := (size > 0) & (size <= 1) & (size < self.smallest)).any():
            value = bare[first_true(doubtful)]
            raise table.refuse(
                cells,
                doubtful,
                f"may be {value:g}% or {100 * value:g}%, since the column held percentages in "
                "training. Write it with a percent sign.",
            )

    def _checked(self, table: Table, cells: pl.Series, values: pl.Series) -> pl.Series:
        if (bad := unread(cells, values)).any():
            raise table.refuse(
                cells,
                bad,
                f"is not a {self.kind}, though the column held {self.kind}s in training. "
                "Correct the cell, or empty it.",
            )
        return accepted(table, cells, values)


def parse_columns(
    table: Table, parsers: Sequence[Parser], dialect: Dialect, *, is_scaled: bool = False
) -> list[pl.Series]:
    """Each parser's column of `table`, typed. Columns of plain numbers are converted at once."""
    simple = [p.column for p in parsers if p.kind == "number" and p.unit != "%" and p.habit != ","]
    plain = numbers.plain_numbers(table, simple, dialect.decimal)
    return [
        plain[parser.column]
        if parser.column in plain
        else parser.parse(table, table.frame[parser.column], dialect, is_scaled=is_scaled)
        for parser in parsers
    ]


def unit_key(column: str) -> str:
    """Where the formats that reading found hold a column's unit."""
    return f"unit of {column}"


def unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that gave no value, and do not stand for a gap."""
    return cells.is_not_null() & values.is_null() & ~numbers.is_gap_word(cells)


def accepted(table: Table, cells: pl.Series, values: pl.Series) -> pl.Series:
    """The values of `cells`, with a note on the words that were read as gaps."""
    if (words := cells.is_not_null() & values.is_null()).any():
        table.note(
            f"Read {counted(int(words.sum()), 'cell')} of {cells.name!r} as missing, "
            f"such as {brief(cells[first_true(words)])}.",
            kind=f"gap words in {cells.name}",
        )
    return _finite(table, cells, values) if values.dtype.is_float() else values


def _one_digit(size: float, rounding: str) -> float:
    return float(Context(prec=1, rounding=rounding).create_decimal(f"{size:.7g}"))


def _finite(table: Table, cells: pl.Series, values: pl.Series) -> pl.Series:
    if (infinite := values.is_infinite()).any():
        raise table.refuse(
            cells, infinite, "is infinity, which no model can use. Correct the cell, or empty it."
        )
    return values


def _note_reading(table: Table, cells: pl.Series, values: pl.Series, row: int, why: str) -> None:
    table.note(
        f"Read {brief(cells[row])} in {cells.name!r} as {values[row]:g}, and the like. {why}",
        kind=f"{cells.name}: {why}",
    )
