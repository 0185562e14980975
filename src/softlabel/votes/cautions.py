"""Warnings about options that read without error, but probably not as they were meant."""

from dataclasses import replace

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.io.notes import Note
from softlabel.io.table import Table, brief, counted, first_true, listing
from softlabel.votes.clues import (
    GLANCE_ROWS,
    has_id_name,
    has_voter_name,
    has_word,
    is_sentences,
    voter_rank,
)
from softlabel.votes.count_column import has_count_name
from softlabel.votes.giveaways import giveaways, holds_top_label, lists_the_votes
from softlabel.votes.hints import flag, source_columns
from softlabel.votes.input_columns import InputColumns
from softlabel.votes.joining import Side
from softlabel.votes.options import DataOptions
from softlabel.votes.repeated_votes import by_repeating_voters
from softlabel.votes.tally import Tally


def warn_of_repeats(main: Side, options: DataOptions, tally: Tally) -> None:
    """An annotator who votes twice, or one item's votes read as several items."""
    table = main.table
    if options.annotator and options.id and tally.votes is not None:
        _warn_of_second_votes(main, tally.votes)
    # An id that no two annotators share may be the vote's own.
    is_id_of_votes = options.id and len(main.items.ids) == table.frame.height
    if is_id_of_votes if options.annotator else not options.id:
        rows = table.frame.head(5000).drop(options.vote_columns)
        are_single = tally.counts[:5000].sum(axis=1).max() <= 1 and not tally.are_shares
        # A row with a text of its own is an item, whatever else repeats.
        has_own_text = any(is_sentences(c) and c.n_unique() > 0.9 * len(c) for c in rows)
        may_be_votes = (are_single or options.vote is not None) and not has_own_text
        if name := _repeated_item(rows, options.group, may_be_votes):
            table.warn(
                f"Each row is read as an item, but {name!r} repeats. If those rows are votes on "
                f"one item, add {flag('id', name)}, or scores will look too good."
            )


def _warn_of_second_votes(main: Side, votes: pl.DataFrame) -> None:
    """Several choices in one answer are no second vote."""
    answer = "answer" if "answer" in votes else "row"
    answers = by_repeating_voters(votes, main.items).unique(["turn", answer], maintain_order=True)
    if len(again := answers.filter(~pl.col("turn").is_first_distinct())):
        main.table.warn(
            f"{main.table.where(again['row'][0])}: {brief(again['annotator'][0])} votes again on "
            f"the same item ({counted(len(again), 'such vote')}). A person's votes on an item "
            "count as one in all. If another column tells such items apart, add it to --id.",
            kind="second votes",
        )


def _repeated_item(rows: pl.DataFrame, group: str | None, may_be_votes: bool) -> str | None:
    """A column that names or holds the item, and has too few values for one a row."""
    for cells in rows.select(pl.col(pl.String, pl.Int64)):
        is_key = cells.name.lower() in ("id", "item", "task", "text", "item_id", "task_id")
        is_likely = is_key or (
            may_be_votes
            and not has_voter_name(cells.name)
            and ((has_id_name(cells.name) and cells.name == rows.columns[0]) or is_sentences(cells))
        )
        if (
            is_likely
            and cells.name != group
            and 0 < cells.drop_nulls().n_unique() <= 0.6 * cells.count()
        ):
            return cells.name
    return None


def warn_of_rater_columns(main: Side, tally: Tally) -> None:
    """Annotators' ratings that are read as counts."""
    if tally.are_columns and all(map(has_voter_name, tally.spellings)):
        main.table.warn(
            f"{listing(tally.spellings, 3)} are read as labels, and their cells as counts. "
            "If each is one person's ratings, use --annotators in place of --labels."
        )


def warn_of_surveys(main: Side, options: DataOptions) -> None:
    """A row for each annotator and a column for each item, which is read the other way round."""
    for cells in main.table.frame.head(GLANCE_ROWS) if len(options.annotators) > 1 else ():
        is_voter = voter_rank(cells.name) == 2 or has_word(cells.name, "participant|respondent")
        is_free = cells.name not in (*options.annotators, *options.id)
        if is_voter and is_free and cells.n_unique() == len(cells) >= 10:
            main.table.warn(
                f"Each row is read as an item, but has its own {cells.name!r}. If the columns are "
                "the items, turn the table into one vote a row first, as pandas' melt does."
            )
            return


def note_text_ids(main: Side, options: DataOptions) -> None:
    """A text that identifies an item, and so is no input, though it may be the only one."""
    for name in options.id:
        is_input = options.features or name in map(main.table.lookup, options.text)
        if not is_input and is_sentences(main.table.frame[name].head(5000)):
            main.table.note(
                f"{name!r} is the id, not an input. To use it, add {flag('text', name)}"
            )


def warn_of_long_files(main: Side, options: DataOptions) -> None:
    """Rows that each stand for several votes, and ids that a spreadsheet has rounded."""
    table = main.table
    if len(main.items.ids) == table.frame.height:
        return
    for name in table.columns if options.vote and not options.count_column else ():
        if (has_count_name(name) or name.lower() == "n") and (
            name not in (*options.vote_columns, *options.ignore, *options.features)
        ):
            table.warn(
                f"Each row counts as one vote, whatever {name!r} says. If that is a number of "
                "votes, pivot the table to one column for each label, and use --labels."
            )
    if (rounded := main.items.ids.str.contains(r"^\d\.\d+E\+\d\d$")).any():
        example = brief(main.items.ids[first_true(rounded)])
        table.warn(
            f"A spreadsheet may have rounded ids such as {example}, which merges different "
            "items. Export the ids as text.",
            kind="rounded ids",
        )


def warn_of_label_columns(main: Side, tally: Tally, inputs: list[pl.Series]) -> None:
    """A total among the labels or the rows, and a label among the inputs."""
    counts, table = tally.counts, main.table
    if not tally.are_columns or len(counts) < 5:
        return
    totals = counts.sum(axis=1)
    if counts.shape[1] > 2 and totals.any():
        for name, column in zip(tally.spellings, counts.T, strict=True):
            if np.allclose(2 * column[:20], totals[:20]) and np.allclose(2 * column, totals):
                table.warn(f"{name!r} is the sum of the other labels. Take it out of --labels.")
    if np.count_nonzero(totals) > 3 and np.allclose(2 * counts[-1], counts.sum(axis=0)):
        table.warn(f"{table.where(-1)} is the sum of the other rows. If it is a total, delete it.")
    if len(counts) < 20 or np.ptp(totals) < 1e-6:
        return
    numbers = {cells.name: cells for cells in inputs if cells.dtype.is_float()}
    places = [n for n, name in enumerate(table.columns) if name in tally.spellings]
    if not places or np.ptp(totals[:2000]) <= 0.05 * totals.max():
        return
    for beside in (
        table.columns[max(places) + 1 :],
        table.columns[: min(places)][::-1],
        table.columns[min(places) : max(places)],
    ):
        names = [name for name in beside if name in numbers][:10]
        completed = totals[:2000]
        for size, name in enumerate(names, 1):
            completed = completed + numbers[name].head(2000).fill_null(0).to_numpy()
            if (
                np.mean(np.isclose(completed, np.median(completed), rtol=0.015)) > 0.98
                and completed.max() < 2 * totals.max()
            ):
                table.warn(
                    f"With {listing(names[:size])}, the rows come to one total, as with more "
                    "labels. If so, name them in --labels or --abstain; they are inputs now."
                )
                return


def without_lists_of_votes(columns: InputColumns, y: Array, notes: list[str]) -> InputColumns:
    """The inputs, less any such as `1,1,0` that lists the item's votes."""
    if found := [cells.name for cells in columns.typed if lists_the_votes(cells, y)]:
        notes.append(f"Left out {listing(found)}, which lists the votes and gives the answer away.")
    return replace(columns, typed=[cells for cells in columns.typed if cells.name not in found])


def warn_of_giveaways(
    table: Table, columns: InputColumns, y: Array, labels: list[str], tally: Tally
) -> None:
    """`columns` and `tally` hold just the items of `y`."""
    notes = table.notes
    found = giveaways(columns.typed, y, labels, tally.counts, tally.spellings)
    notes += [
        Note.warning(f"{name!r} gives the answer away: it {how}.", f"{name} gives away")
        for name, how in found.items()
    ]
    if found:
        remedy = flag("ignore", *source_columns(found, table.columns))
        notes.append(f"Unless new items will have those columns too, add: {remedy}")
    for cells in columns.id_like:
        if holds_top_label(cells, y, labels):
            notes.append(f"{cells.name!r}, already left out, also gives the answer away.")
