"""Multi-label votes: each label is a question, which an annotator answers by ticking it or not."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.counting.ballots import row_annotators
from softlabel.data.counting.repeated_votes import by_repeating_voters
from softlabel.data.counting.tally import Tally, check_label_count, count_votes
from softlabel.data.items import Items, categories, factorize
from softlabel.data.labels import choose_labels
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.kinds import as_text
from softlabel.io.numbers import as_number
from softlabel.io.table import Table, counted, fold

TICKS = ("no", "yes")
_MAX_TICKED_LABELS = 500
_WORDS = dict.fromkeys(("true", "yes", "y", "x", "checked", "✓", "✔"), 1.0)
_WORDS |= dict.fromkeys(("false", "no", "n", "unchecked"), 0.0)


class _Ticked(NamedTuple):
    """One annotator's answers on one item, a row each. `ticks` has 1, 0, a share, or NaN."""

    rows: Array
    annotators: pl.Series
    ticks: Array
    spellings: list[str]


def tick_tallies(
    table: Table, items: Items, options: DataOptions, known: Sequence[str] | None
) -> dict[str, Tally]:
    """Each label's votes for no and yes. `known` are the labels of a model."""
    are_columns = len(options.labels) > 1
    ticked = _from_columns(table, options) if are_columns else _from_choices(table, items, options)
    totals = np.nansum(ticked.ticks, axis=0)
    labelling = choose_labels(
        ticked.spellings, totals, options, table.notes, are_columns=are_columns, known=known
    )
    label_of = np.array(labelling.of_spelling, int)
    is_ticked = ticked.ticks > 0
    abstains = is_ticked[:, label_of < 0].any(axis=1) & ~is_ticked[:, label_of >= 0].any(axis=1)
    are_shares = bool((np.nan_to_num(ticked.ticks) % 1).any())
    tallies = {}
    for position, label in enumerate(labelling.labels):
        own = ticked.ticks[:, label_of == position]
        if not own.shape[1] and are_columns:
            continue  # a later file that has no column for this label
        # Of labels that --map merges, any tick counts. One that nobody ticked has no spelling.
        yes = np.fmax.reduce(own, axis=1) if own.shape[1] else np.zeros(len(own))
        answered = np.flatnonzero(~np.isnan(yes) & ~abstains)
        yes, rows = yes[answered], ticked.rows[answered]
        votes = pl.DataFrame(
            {
                "row": pl.Series(rows, dtype=pl.UInt32),
                "annotator": ticked.annotators.gather(answered),
                "label": pl.Series(TICKS, dtype=pl.Enum(TICKS)).gather(yes.astype(int)),
            }
        )
        # Single votes are weighed once the labels are known. Shares keep none, so that is now.
        weight = _once_each(votes, items) if are_shares else 1
        sides = ((1 - yes) * weight, yes * weight)
        counts = [np.bincount(items.of_row[rows], side, len(items.ids)) for side in sides]
        tallies[label] = Tally(
            np.column_stack(counts), list(TICKS), True, are_shares, None if are_shares else votes
        )
    return tallies


def _once_each(answers: pl.DataFrame, items: Items) -> Array:
    """The weight 1/n for each of a person's n answers on an item."""
    several, weight = by_repeating_voters(answers, items), np.ones(len(answers))
    weight[several["position"].to_numpy()] /= several.select(pl.len().over("turn")).to_numpy()[:, 0]
    return weight


def _from_columns(table: Table, options: DataOptions) -> _Ticked:
    """A column for each label, and a row for each annotator's answers."""
    _check_count(table, table.frame.height, len(options.labels))
    ticks = np.column_stack([ticks_in(table, name) for name in options.labels])
    if np.isnan(ticks).any():
        # A file of check boxes leaves a box empty. One that writes out its noes means a skip.
        writes_no = bool((ticks == 0).any())
        ticks = ticks if writes_no else np.nan_to_num(ticks)
        meaning = "skipped, since other cells say no" if writes_no else "not ticked"
        table.note(f"Read an empty cell of a label as {meaning}.")
    rows = np.arange(len(ticks))
    return _Ticked(rows, row_annotators(table, options), ticks, list(options.labels))


def ticks_in(table: Table, name: str) -> Array:
    """A column's cells as 1, 0 or a share, and NaN where they are empty."""
    cells = as_text(table.frame[name])
    distinct, codes = factorize(cells)
    words = _WORDS | {fold(name): 1.0}  # surveys write the label itself for a tick
    values = [words.get(fold(cell), as_number(cell.replace(",", "."))) for cell in distinct]
    ticks = np.array([*(-1 if value is None else value for value in values), np.nan])[codes]
    if (bad := (ticks < 0) | (ticks > 1)).any():
        raise table.refuse(
            cells,
            bad,
            "is not a tick. With --multi-label, write 1 or 0 in a row for each annotator, or the "
            "share of the annotators who ticked the label.",
        )
    return np.asarray(ticks)


def _from_choices(table: Table, items: Items, options: DataOptions) -> _Ticked:
    """The labels that were ticked: several in a cell, or one a row."""
    votes = count_votes(table, items, options, {}).votes
    if votes is None:
        raise InputError(
            f"{options.vote_columns[0]!r} holds totals, which do not say how many annotators left "
            "a label out. --multi-label takes each annotator's labels, as a list or in columns."
        )
    choices = _split(table, categories(votes["label"]).to_list())
    spellings = sorted({label for labels in choices.values() for label in labels})
    column_of = {spelling: column for column, spelling in enumerate(spellings)}
    columns = pl.Series([[column_of[one] for one in labels] for labels in choices.values()])
    chosen = votes.select("row", "annotator", column=columns.gather(votes["label"].to_physical()))
    entries = pl.concat([chosen.explode("column"), _blank(table, options, votes)], how="diagonal")
    # With a tick a row, an annotator's rows on one item are one ballot. Otherwise each row is one.
    item = pl.Series(items.of_row).gather(entries["row"])
    has_lists = bool(entries["row"].is_duplicated().any())
    own = pl.when(pl.col("annotator").is_null() | has_lists).then("row")
    ballot = entries.select(pl.struct("annotator", item=item, own=own).rank("dense") - 1)
    of_entry = ballot.to_series().to_numpy()
    firsts = np.unique(of_entry, return_index=True)[1]
    _check_count(table, len(firsts), len(spellings))
    ticks, filled = np.zeros((len(firsts), len(spellings))), entries["column"].is_not_null()
    ticks[of_entry[filled.to_numpy()], entries["column"].drop_nulls().to_numpy()] = 1
    if repeated := int(filled.sum() - ticks.sum()):
        text = (
            f"A label is ticked twice in one answer ({counted(repeated, 'such tick')}), and counts "
            "once. If a cell holds the votes of several annotators, give each a row."
        )
        if repeated > max(2, 0.2 * len(ticks)) and has_lists:
            table.doubt(text, "flags")
        else:
            table.warn(text)
    if options.vote and ticks.sum(axis=1).max() < 2:
        table.warn(
            "No answer has two labels. If an annotator's ticks are on several rows, name the "
            "column of annotators in --annotator; otherwise leave out --multi-label."
        )
    return _Ticked(
        entries["row"].to_numpy()[firsts], entries["annotator"][firsts], ticks, spellings
    )


def _blank(table: Table, options: DataOptions, votes: pl.DataFrame) -> pl.DataFrame:
    """The row and annotator of each answer that may tick nothing."""
    voter = votes["annotator"].dtype
    if len(options.annotators) > 1:  # an empty cell is no answer, but an empty list is one
        rows = {name: table.frame[name].is_not_null().arg_true() for name in options.annotators}
        return pl.concat(
            own.to_frame("row").with_columns(annotator=pl.lit(name, voter))
            for name, own in rows.items()
        )
    rows_alone = pl.DataFrame({"annotator": row_annotators(table, options)}).with_row_index("row")
    blank = rows_alone.join(votes, on="row", how="anti")
    if len(blank):
        table.note(f"Read {counted(len(blank), 'empty answer')} as ticking no label.")
    return blank.with_columns(pl.col("annotator").cast(pl.String).cast(voter, strict=False))


def _split(table: Table, answers: list[str]) -> dict[str, list[str]]:
    """The labels in each answer. A comma parts labels only if they also occur apart."""
    parts = Counter(fold(part) for answer in answers for part in set(answer.split(",")))
    at_commas = any("," in a and all(parts[fold(p)] > 1 for p in a.split(",")) for a in answers)
    pattern = "[;|]" if any(re.search("[;|]", a) for a in answers) or not at_commas else ","
    split = {a: [part.strip() for part in re.split(pattern, a) if part.strip()] for a in answers}
    if several := [answer for answer, labels in split.items() if len(labels) > 1]:
        table.note(f"Read answers such as {several[0]!r} as several labels.")
    return split


def _check_count(table: Table, n_ballots: int, n_labels: int) -> None:
    check_label_count(table.name, n_ballots, n_labels)
    if n_labels > _MAX_TICKED_LABELS:
        raise InputError(
            f"{table.name} has {n_labels:,} labels, and --multi-label takes at most "
            f"{_MAX_TICKED_LABELS}. Merge rare ones with --map, or leave them out with --abstain."
        )
