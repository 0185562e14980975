"""A column whose cells hold lists or mappings, and what they stand for."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.column_heuristics import has_voter_name
from softlabel.data.counting.cells import find_separator, is_bracketed, label_tails, parse_cell
from softlabel.data.hints import flag
from softlabel.data.items import as_enum, categories, factorize
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.numbers import as_number
from softlabel.io.spellings import as_text
from softlabel.io.table import Table, listing

Meaning = Literal[
    "votes", "votes by annotator", "annotators by vote", "counts by label", "counts in order"
]
_SAMPLE_CELLS = 1000
_COUNTS_NAME = r"(?i)count|freq|dist|soft|share|prob|hist|tally"
_MANY_KEYS = 20


class Lists(NamedTuple):
    """A column in which row r holds `cells[codes[r]]`, or nothing if that code is -1."""

    name: str
    cells: list[Any]
    codes: Array
    separator: str | None = None

    @property
    def lengths(self) -> Array:
        return np.array([*map(len, self.cells), 0])[self.codes]


def holds_lists(cells: pl.Series) -> bool:
    """Whether cells hold lists or mappings, typed or in brackets."""
    if cells.dtype != pl.String:
        return cells.dtype.is_nested()
    return is_bracketed(cells.head(_SAMPLE_CELLS).drop_nulls())


def read_lists(
    table: Table, cells: pl.Series, separator: str | None = None, *, may_nest: bool = False
) -> Lists | None:
    """A column's lists; None if it holds single values. `separator` is the mark to expect."""
    if cells.dtype.is_nested():
        values, codes, separator = cells.to_list(), np.arange(len(cells)), None
    else:
        cells = cells if isinstance(cells.dtype, pl.Enum) else as_enum(as_text(cells))
        distinct = categories(cells)
        if is_bracketed(distinct):
            separator = None
        elif (separator := find_separator(distinct) or separator) is None:
            return None
        values, codes = distinct.to_list(), factorize(cells)[1]
    parsed, tails = [], label_tails(values[:2000] if separator == "," else [])
    for position, value in enumerate(values):
        try:
            cell = [] if value is None else parse_cell(value, separator, tails, may_nest=may_nest)
        except ValueError as error:
            raise table.refuse(cells, codes == position, str(error)) from error
        parsed.append(cell)
    return Lists(cells.name, parsed, codes, separator)


def meaning_of(table: Table, lists: Lists, options: DataOptions) -> Meaning:
    """What the cells stand for. --labels says that they count, and --annotators that they vote."""
    if mappings := [cell for cell in lists.cells if cell and isinstance(cell, dict)]:
        if options.vote and _list_the_voters([cell for cell in lists.cells if cell]):
            table.note(f"Read {lists.name!r} as the annotators who chose each label.")
            return "annotators by vote"
        if options.annotators or (
            options.vote and _are_by_annotator(table, lists.name, mappings[:_SAMPLE_CELLS])
        ):
            return "votes by annotator"
        return "counts by label"
    filled = [cell for cell in lists.cells if cell]
    are_even = len(set(map(len, filled))) <= 1
    if options.labels and not are_even:
        raise InputError(
            f"The lists in {lists.name!r} differ in length, so they are not one count for each "
            f"label. If they are votes, use {flag('vote', lists.name)}"
        )
    if options.labels or (are_even and _are_probabilities(table, lists.name, filled)):
        return "counts in order"
    return "votes"


def _are_probabilities(table: Table, column: str, lists: list[list[Any]]) -> bool:
    numbers = [[as_number(str(vote)) for vote in cell] for cell in lists[:_SAMPLE_CELLS]]
    if not numbers or any(None in cell for cell in numbers):
        return False
    matrix = np.array(numbers)
    totals = matrix.sum(axis=1)
    if (matrix % 1).any() and matrix.min() >= 0 and np.abs(totals - 1).max() < 0.03:
        table.note(f"Read {column!r} as one probability for each label, in order.")
        return True
    if len(matrix) >= 5 and matrix.max() > 1 and np.ptp(totals) == 0:
        table.doubt(
            f"Every list in {column!r} sums to {totals[0]:g}. They are read as votes; if they "
            f"hold one count for each label, use {flag('labels', column)}",
            "counts",
        )
    return False


def _list_the_voters(mappings: list[Any]) -> bool:
    """Whether mappings hold lists of voters. Lists of choices would overlap where two agree."""
    values = (value for cell in mappings for value in cell.values())
    if list in map(type, mappings) or not all(isinstance(value, list | None) for value in values):
        return False
    entries = [[str(e) for value in cell.values() for e in value or ()] for cell in mappings]
    return sum(len(set(own)) < len(own) for own in entries) <= len(mappings) // 50


def _are_by_annotator(table: Table, column: str, mappings: list[dict[Any, Any]]) -> bool:
    """Whether mappings go from annotator to vote, and not from label to count."""
    values = [value for cell in mappings for value in cell.values() if value is not None]
    numbers = [number for value in values if (number := _number(value)) is not None]
    if 2 * len(numbers) < len(values):
        table.note(f"Read {column!r} as a mapping of each annotator to a vote.")
        return True
    totals = np.array([sum(_number(value) or 0 for value in cell.values()) for cell in mappings])
    keys = list(dict.fromkeys(str(key) for cell in mappings for key in cell))
    is_named = has_voter_name(column) or "annotation" in column.lower()
    if all(has_voter_name(key) or re.fullmatch(r"(?i)ann\W?\d+", key) for key in keys):
        signs = 2
    elif np.allclose(totals, totals[0], rtol=0.02) or re.search(_COUNTS_NAME, column):
        return False
    else:
        is_sparse = 2 * len(values) < len(keys) * len(mappings)
        signs = sum(
            [
                is_named,
                all(isinstance(value, str) for value in values),  # counts are seldom quoted
                is_sparse and len(keys) >= max(_MANY_KEYS, 2 * len(set(numbers))),
                is_sparse and 0 in numbers,  # counts that leave labels out leave out their zeros
            ]
        )
    if signs >= 2:
        table.note(
            f"Read {column!r} as a mapping of each annotator to a rating. If {listing(keys, 3)} "
            f"are labels with their counts, use {flag('labels', column)}"
        )
        return True
    text = (
        f"Read {column!r} as counts of the labels {listing(keys, 3)}. If those are annotators "
        f"with their ratings, use {flag('annotators', column)}"
    )
    if is_named:
        table.doubt(text, "ratings")
    else:
        (table.warn if signs else table.note)(text)
    return False


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return as_number(value)
    return value if isinstance(value, int | float) else None
