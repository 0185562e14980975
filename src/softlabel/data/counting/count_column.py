"""Rows of item, label and count, as a `GROUP BY` writes them, where a row is not one vote."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.column_heuristics import GLANCE_ROWS, varies_within, voter_rank
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.numbers import is_gap_word
from softlabel.io.spellings import as_text
from softlabel.io.table import Table, listing

_COUNT_NAME = r"(?i)count(\(.*\))?|cnt|freq(uency)?|((n|num|number.of).?)?votes|(vote|label).?count"
# These also name things about a single vote, so they need each label at most once an item.
_LOOSE_NAME = r"(?i)n|0|size|len|counts|p|prob(ability)?|share|proportion|fraction|percent|pct"
_ENOUGH_ITEMS = 20


def has_count_name(name: str) -> bool:
    return re.fullmatch(_COUNT_NAME, name) is not None


def may_hold_counts(name: str) -> bool:
    return has_count_name(name) or re.fullmatch(_LOOSE_NAME, name) is not None


def find_count_column(table: Table, options: DataOptions) -> str | None:
    """The column that says how many votes each row stands for, if there is one."""
    if options.vote is None or not options.id or options.annotator:
        return None
    named = (*options.ignore, *options.given_inputs, *(options.inputs or ()))
    taken = {options.vote, options.group, *options.id, *map(table.lookup, named)}
    free = [name for name in table.columns if name not in taken]
    remembered = options.count_column and table.lookup(options.count_column)
    if remembered in free:
        return remembered
    found = [n for n in free if may_hold_counts(n) and _holds_varying_numbers(table, options.id, n)]
    if not any(map(has_count_name, found)) and found and not _each_label_once(table, options):
        return None
    found = list(filter(has_count_name, found)) or found
    if len(found) > 1:
        raise InputError(
            f"{table.name}: any of {listing(found)} may say how many votes a row stands for. "
            "Name those that do not in --ignore."
        )
    if found:
        text = (
            f"Read {found[0]!r} as the votes that each row stands for. "
            f"If a row is one vote, name {found[0]!r} in --ignore."
        )
        # Beside the voter's name, it may well count something that the voter saw.
        if any(voter_rank(name) and varies_within(table.frame, options.id, name) for name in free):
            table.doubt(text, "counts")
        else:
            table.note(text)
    return next(iter(found), None)


def check_rows_are_votes(table: Table, options: DataOptions, counts: Array) -> None:
    """Among many items with real votes, two of one item agree somewhere. `counts` is by item."""
    if options.vote is None or not options.id or options.annotator or options.count_column:
        return
    if counts.max(initial=0) > 1 or np.count_nonzero(counts.sum(axis=1) > 1) < _ENOUGH_ITEMS:
        return
    others = [n for n in table.columns if n not in (options.vote, *options.id, *options.ignore)]
    amounts = [name for name in others[:100] if _holds_varying_numbers(table, options.id, name)]
    remedy = "the number of votes or the share, rename that column to count."
    if counts.all():
        raise InputError(
            f"{table.name} gives every item each label once, so its rows are not single votes. "
            f"If {listing(amounts) or 'a column'} holds {remedy}"
        )
    if amounts:
        table.doubt(
            f"No item has the same label twice, yet each row is read as one vote. "
            f"If {listing(amounts)} holds {remedy}",
            "counts",
        )


def _each_label_once(table: Table, options: DataOptions) -> bool:
    pairs = pl.DataFrame([as_text(table.frame[n]) for n in (*options.id, *options.vote_columns)])
    return pairs.n_unique() == pairs.height


def _holds_varying_numbers(table: Table, ids: Sequence[str], name: str) -> bool:
    """Whether a column holds numbers, and they differ between the rows of some item."""
    sample = as_text(table.frame[name]).drop_nulls().head(GLANCE_ROWS)
    sample = sample.filter(~is_gap_word(sample))
    n_numbers = sample.str.contains(r"^[-+]?[\d.,][\d.,eE+ -]*%?$").sum()
    return 2 * n_numbers > len(sample) and varies_within(table.frame, ids, name)
