"""Counting votes, in whichever shape a table holds them, into items x spellings."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.counting import ballots
from softlabel.data.counting.count_column import check_rows_are_votes
from softlabel.data.counting.lists import (
    MAX_COUNT,
    Lists,
    count_of,
    holds_lists,
    is_bracketed,
    meaning_of,
    read_lists,
    vote_text,
)
from softlabel.data.hints import flag
from softlabel.data.items import Items, as_enum, categories, factorize
from softlabel.data.labels import Labelling
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.limits import check_room
from softlabel.io.numbers import parse_numbers, plain_numbers
from softlabel.io.spellings import as_text
from softlabel.io.table import Table, brief, counted, first_true
from softlabel.targets import rounding_allowance

_MAX_LABELS = 10_000
_MAX_CELLS = 1_000_000_000  # items x labels
_NO_VOTES = ["NA", "-"]  # as R and accounting formats write an empty count


class Tally(NamedTuple):
    """Votes before labels are merged, mapped or left out."""

    counts: Array  # items x spellings
    spellings: list[str]
    are_columns: bool = False  # whether the spellings have an order of their own
    are_shares: bool = False
    votes: pl.DataFrame | None = None  # the single votes behind the counts, as `ballots` gives them


def count_votes(table: Table, items: Items, options: DataOptions, formats: dict[str, str]) -> Tally:
    """Count the votes of a table whose options name real columns."""
    if len(options.labels) > 1:
        return _from_label_columns(table, items, options, formats)
    if len(options.annotators) > 1:
        return _add_up(table, items, ballots.from_annotator_columns(table, options.annotators))
    if options.count_column:
        return _from_counted_rows(table, items, options, formats)
    cells = table.frame[options.vote_columns[0]]
    if not cells.dtype.is_nested():
        cells = as_enum(as_text(cells))
    by_several = bool(options.annotator and holds_lists(table.frame[options.annotator]))
    # Without an id, a row is an item, so its annotators and votes can only be lists.
    must_split = options.annotator and not options.id and not options.is_later
    separator = "," if must_split else formats.get(cells.name)
    lists = read_lists(table, cells, separator, may_nest=by_several)
    if options.labels and (lists is None or lists.separator):
        raise InputError(
            f"--labels names only {cells.name!r}. Name one column for each label; or if "
            f"this column holds the votes, use {flag('vote', cells.name)}"
        )
    if options.annotators and (lists is None or dict not in map(type, lists.cells)):
        return _add_up(table, items, ballots.from_annotator_columns(table, options.annotators))
    if lists is None:
        tally = _add_up(table, items, ballots.from_plain_column(table, options, cells))
        check_rows_are_votes(table, options, tally.counts)
        return tally
    if lists.separator:
        formats[cells.name] = lists.separator
        table.note(f"Read {cells.name!r} as lists, with {lists.separator!r} between votes.")
    meaning = meaning_of(table, lists, options)
    if meaning == "votes":
        return _add_up(table, items, ballots.from_lists(table, options, lists))
    if meaning in ("votes by annotator", "annotators by vote"):
        votes = ballots.from_mappings(
            table, options, lists, are_by_vote=meaning == "annotators by vote"
        )
        return _add_up(table, items, votes)
    matrix, names = _counts_in_cells(table, lists, in_order=meaning == "counts in order")
    tally = from_matrix(table, items, matrix, names, meaning == "counts in order")
    return _with_voters(tally, table, items, options, matrix)


def check_label_count(name: str, n_items: int, n_labels: int) -> None:
    if n_labels > _MAX_LABELS or n_items * n_labels > _MAX_CELLS:
        raise InputError(
            f"{name} has {n_labels:,} different labels on {counted(n_items, 'item')}. The limits "
            f"are {_MAX_LABELS:,} labels and {_MAX_CELLS:,} items times labels. Check that the "
            "options name the votes, and not ids, text or measurements."
        )
    check_room(name, n_items, n_labels)


def _add_up(table: Table, items: Items, votes: pl.DataFrame) -> Tally:
    """Count a frame of single votes."""
    spellings = categories(votes["label"]).to_list()
    shape = (len(items.ids), len(spellings))
    check_label_count(table.name, *shape)
    cells = items.of_row[votes["row"].to_numpy()].astype(np.int64, copy=False)
    cells *= shape[1]
    cells += votes["label"].to_physical().to_numpy()
    counts = np.bincount(cells, minlength=shape[0] * shape[1])
    return Tally(counts.reshape(shape).astype(np.float64), spellings, votes=votes)


def _with_voters(
    tally: Tally, table: Table, items: Items, options: DataOptions, matrix: Array
) -> Tally:
    """A tally of a matrix, with its single votes if each row is one voter's."""
    is_one_hot = len(items.ids) < len(matrix) and np.isin(matrix.sum(axis=1), (0, 1)).all()
    if not options.annotator and (tally.are_shares or not is_one_hot):
        return tally
    votes = ballots.from_matrix_rows(
        table, options, matrix, tally.spellings, are_shares=tally.are_shares
    )
    return tally._replace(votes=votes)


def _from_counted_rows(
    table: Table, items: Items, options: DataOptions, formats: dict[str, str]
) -> Tally:
    """Count rows that each give an item, a label, and that label's count or share."""
    assert options.vote is not None
    assert options.count_column is not None
    distinct, codes = factorize(as_text(table.frame[options.vote]))
    if is_bracketed(distinct):
        raise InputError(
            f"{options.vote!r} holds lists, and {options.count_column!r} seems to count them. "
            "Put one label in each cell, or name the second column in --ignore."
        )
    amounts, has_percent = _read_counts(table, [options.count_column], options, formats)
    _check_counts(table, amounts, [options.count_column])
    check_label_count(table.name, len(items.ids), len(distinct))
    counts, voted = np.zeros((len(items.ids), len(distinct))), codes >= 0
    np.add.at(counts, (items.of_row[voted], codes[voted]), amounts[voted, 0])
    by_item = replace(table, places=table.places[items.first_rows])
    are_shares = _are_shares(by_item, counts, [options.count_column], has_percent)
    return Tally(counts, distinct.to_list(), False, are_shares)


def _counts_in_cells(table: Table, lists: Lists, *, in_order: bool) -> tuple[Array, list[str]]:
    """The table's rows x labels, and those labels, from cells that hold counts."""
    column_of: dict[str, int] = {}
    rows, columns, amounts = [], [], []
    for position, cell in enumerate(lists.cells):
        if isinstance(cell, dict):
            pairs = list(cell.items())
        else:  # a list of votes may stand among mappings
            pairs = list(enumerate(cell) if in_order else Counter(cell).items())
        for key, count in pairs:
            if (label := vote_text(key)) is None:
                continue
            try:
                amounts.append(count_of(count))
            except ValueError as error:
                cells = table.frame[lists.name]
                raise table.refuse(cells, lists.codes == position, str(error)) from error
            rows.append(position)
            columns.append(column_of.setdefault(label, len(column_of)))
    check_label_count(table.name, len(lists.codes), len(column_of))
    by_cell = np.zeros((len(lists.cells) + 1, len(column_of)))  # the last row serves empty cells
    np.add.at(by_cell, (np.array(rows, int), np.array(columns, int)), amounts)
    return by_cell[lists.codes], list(column_of)


def _from_label_columns(
    table: Table, items: Items, options: DataOptions, formats: dict[str, str]
) -> Tally:
    names = list(options.labels)
    check_label_count(table.name, table.frame.height, len(names))
    matrix, has_percent = _read_counts(table, names, options, formats)
    tally = from_matrix(table, items, matrix, names, True, has_percent)
    _warn_of_flags(table, matrix)
    return _with_voters(tally, table, items, options, matrix)


def _warn_of_flags(table: Table, matrix: Array) -> None:
    """Columns of 0 and 1 that are ticked together, or not at all, are no choice of one label."""
    if len(matrix) < 5 or matrix.max() != 1 or (matrix % 1).any():
        return
    ticks = matrix.sum(axis=1)
    several, none = int((ticks > 1).sum()), int((ticks == 0).sum())
    if several > 0.02 * len(ticks) or none > 0.2 * len(ticks):
        text = (
            f"The labels look like separate yes/no flags: {counted(several, 'row')} with several "
            f"of them, and {none:,} with none. If so, add --multi-label; without it they share one "
            "vote, and items with none are left out."
        )
        if several > 0.02 * len(ticks) and none > 0.05 * len(ticks):
            table.doubt(f"{text} If each is one person's answers, use --annotators.", "flags")
        else:
            table.warn(text, kind="flags")


def _read_counts(
    table: Table, names: list[str], options: DataOptions, formats: dict[str, str]
) -> tuple[Array, bool]:
    """The numbers in some columns, and whether any has a percent sign."""
    for name in names:
        if name in table.cut_short:
            raise InputError(
                f"{table.name}, line {table.cut_short[name]}: the row ends before the column "
                f"{name!r}. Give it a cell for each column; an empty cell counts as 0."
            )
    plain = plain_numbers(table, [n for n in names if formats.get(n) != ","], options.decimal)
    matrix, has_percent = np.empty((table.frame.height, len(names))), np.zeros(len(names), bool)
    for position, name in enumerate(names):
        cells = table.frame[name]
        if name in plain:
            values = plain[name]
        elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = cells.cast(pl.Float64).fill_nan(None)
        else:
            values = _parse_counts(table, as_text(cells), options.decimal, formats)
            has_percent[position] = as_text(cells).str.contains("[%\uff05]").any()
        matrix[:, position] = values.fill_null(0).to_numpy()
    if has_percent.any() and not has_percent.all():
        # A spreadsheet may show only some of the columns of shares as percentages.
        scales = np.where(has_percent, 1, 100)
        if np.median(np.abs(matrix @ scales - 100)) < np.median(np.abs(matrix.sum(axis=1) - 100)):
            matrix *= scales
    return matrix, bool(has_percent.any())


def _parse_counts(
    table: Table, cells: pl.Series, decimal: str | None, formats: dict[str, str]
) -> pl.Series:
    truth = cells.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
    if truth.count() == cells.count():
        return truth.cast(pl.Float64)
    values, mark, _ = parse_numbers(table, cells, decimal, formats.get(cells.name))
    blank = cells.is_in(_NO_VOTES).fill_null(False)
    if (bad := cells.is_not_null() & values.is_null() & ~blank).any():
        raise table.refuse(
            cells, bad, "is not a number. Write a count or a share, or leave the cell empty for 0."
        )
    if blank.any():
        table.note(f"Read {brief(cells[first_true(blank)])} in {cells.name!r} as 0.")
    if mark is not None:
        formats[cells.name] = mark
    return values


def from_matrix(
    table: Table,
    items: Items,
    matrix: Array,
    names: list[str],
    are_columns: bool,
    has_percent: bool = False,
) -> Tally:
    """Check a matrix with one row for each of a table's rows, and add up each item's rows."""
    _check_counts(table, matrix, names)
    are_shares = _are_shares(table, matrix, names, has_percent)
    if len(items.ids) < len(matrix):
        table.note(
            f"Added up {len(matrix):,} rows by id, into {len(items.ids):,} items.",
            kind="rows added up",
        )
    return Tally(_by_item(matrix, items), names, are_columns, are_shares)


def _check_counts(table: Table, matrix: Array, names: list[str]) -> None:
    for bad, problem in (
        (matrix < 0, "is negative. Counts and shares must be 0 or more."),
        (~(matrix <= MAX_COUNT), f"is not a count from 0 to {MAX_COUNT:g}. Correct it."),
    ):
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise InputError(
                f"{table.where(row, names[column])}: {matrix[row, column]:g} {problem}"
            )


def _by_item(matrix: Array, items: Items) -> Array:
    if len(items.ids) == len(matrix):
        return matrix
    summed = np.empty((len(items.ids), matrix.shape[1]))
    for position, column in enumerate(matrix.T):
        summed[:, position] = np.bincount(items.of_row, column)
    return summed


def _are_shares(table: Table, matrix: Array, names: list[str], has_percent: bool) -> bool:
    """Whether rows are shares or percentages, which say nothing of the number of votes."""
    totals = matrix.sum(axis=1)
    voted = totals > 0
    if not voted.any():
        return False
    is_whole = bool((matrix == np.rint(matrix)).all())
    slack = rounding_allowance(matrix.shape[1])
    misses = {whole: voted & (np.abs(totals / whole - 1) > slack) for whole in (1, 100)}
    whole = min(misses, key=lambda whole: misses[whole].sum())
    if is_whole and not has_percent:
        if not _are_whole_percentages(matrix[voted], names):
            return False
        whole, misses[100] = 100, voted & (np.abs(totals - 100) > max(3, 100 * slack))
    elif not has_percent and 2 * misses[whole].sum() > voted.sum() and matrix.max() > 1:
        table.note("Read the votes as weighted counts, since some are not whole numbers.")
        return False
    if whole == 100 or has_percent:
        table.note("Read the votes as percentages, so every item weighs the same.")
    if misses[whole].any():
        row = first_true(misses[whole])
        table.warn(
            f"{table.where(row)}: the shares sum to {totals[row]:.4g}, not {whole}, and were "
            f"rescaled ({counted(int(misses[whole].sum()), 'such row')}). Is a label missing?",
            kind="rescaled shares",
        )
    return True


def _are_whole_percentages(matrix: Array, names: list[str]) -> bool:
    """Whether whole numbers were rounded from percentages, and are not about a hundred votes."""
    gaps = matrix.sum(axis=1) - 100
    if np.mean(np.abs(gaps) <= max(2, matrix.shape[1] / 2)) < 0.8 or np.abs(gaps).max() > 25:
        return False
    if all(re.search("(?i)%|percent|pct", name) for name in names):
        return True
    if len(gaps) < 5:
        return False
    if not gaps.any():  # a hundred votes, unless they are all 20%, 40%, ... of fewer
        return bool(np.gcd.reduce(np.unique(matrix).astype(np.int64)) > 1)
    # Missing votes only lower a total. Rounding raises it as often, and by little.
    return bool(gaps.max() > 0 or gaps.min() >= -matrix.shape[1] / 2)


def counted_once(
    tally: Tally, labelling: Labelling, items: Items
) -> tuple[Array, pl.DataFrame | None]:
    """Items x labels, and the single votes, with each of a person's n answers weighing 1/n."""
    counts = labelling.apply(tally.counts)
    if tally.votes is None:
        return counts, None
    votes = labelling.relabel(tally.votes)
    if (n_answers := ballots.answers_by_its_voter(votes, items)) is None:
        return counts, votes
    votes = votes.with_columns(pl.col("weight") / n_answers).drop_nulls("label")
    cells = items.of_row[votes["row"].to_numpy()].astype(np.int64) * counts.shape[1]
    cells += votes["label"].to_physical().to_numpy()
    counts = np.bincount(cells, votes["weight"].to_numpy(), counts.size).reshape(counts.shape)
    return np.where(np.abs(counts - counts.round()) < 1e-9, counts.round(), counts), votes
