"""Single votes, in whichever shape a table holds them, as one frame.

The frame has a row a vote: `row` (of the table), `annotator` and `label`, as the file spells it.
The last two are Enums, and `annotator` is null where the file names nobody. Where a row may
hold several answers by one person, `answer` tells them apart. One person has one vote on an item,
however often they cast it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.counting.lists import Lists, read_lists, vote_text
from softlabel.data.items import Items, as_enum, categories
from softlabel.data.names import annotator_names
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.spellings import as_text
from softlabel.io.table import Table, counted, first_true

_EACH_CHOICE_COUNTS = "Some annotators chose several labels, and each choice counts."


def from_plain_column(table: Table, options: DataOptions, labels: pl.Series) -> pl.DataFrame:
    """One vote a row. `labels` is the column of votes, as an Enum."""
    votes = pl.DataFrame({"annotator": row_annotators(table, options), "label": labels})
    votes = votes.with_row_index("row")
    return votes.drop_nulls("label") if labels.has_nulls() else votes


def from_annotator_columns(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """A column for each annotator, who has the column's name."""
    filled = [as_text(table.frame[name]).rename("label") for name in columns]
    rows = [cells.is_not_null().arg_true() for cells in filled]
    voters = np.repeat(np.arange(len(columns)), [len(own) for own in rows])
    votes = pl.DataFrame(
        {
            "row": pl.concat(rows),
            "annotator": pl.Series(columns, dtype=pl.Enum(columns)).gather(voters),
            "label": pl.concat([cells.drop_nulls() for cells in filled]),
        }
    )
    return _split_choices(
        table, votes.sort("row", maintain_order=True), f"{columns[0]}..{columns[-1]}"
    )


def from_lists(table: Table, options: DataOptions, lists: Lists) -> pl.DataFrame:
    """A list of votes in each cell: by one annotator, or by those of a list beside it."""
    votes = _entries(lists, "label")
    voters = _listed_annotators(table, options, lists)
    if voters is None:
        if options.annotator and lists.lengths.max() > 1:
            table.note_once(_EACH_CHOICE_COUNTS)
        voters = row_annotators(table, options).gather(votes["row"])
        votes = votes.select("row", annotator=voters, label=as_enum(votes["label"]))
        return votes.drop_nulls("label")
    votes = votes.select("row", annotator=voters, label="label").drop_nulls("label")
    return _split_choices(table, votes.with_row_index("answer"), lists.name)


def from_mappings(
    table: Table, options: DataOptions, lists: Lists, *, are_by_vote: bool
) -> pl.DataFrame:
    """A mapping of annotator to vote in each cell, or of each vote to those who cast it."""
    if are_by_vote:
        lists = lists._replace(cells=[_by_annotator(cell or {}) for cell in lists.cells])
    keys = [list(cell) if isinstance(cell, dict) else [None] * len(cell) for cell in lists.cells]
    rows, names = _entries(lists._replace(cells=keys), "annotator")
    voters = annotator_names(table, options, names.alias(lists.name), rows)
    votes = _entries(lists, "label")
    votes = votes.select("row", annotator=voters, label="label").drop_nulls("label")
    return _split_choices(table, votes, lists.name)


def from_matrix_rows(
    table: Table, options: DataOptions, matrix: Array, names: list[str], *, are_shares: bool
) -> pl.DataFrame:
    """A column for each label, and a row for each voter. The frame gains a `weight`."""
    rows, columns = np.nonzero(matrix)
    weights = matrix[rows, columns]
    return pl.DataFrame(
        {
            "row": pl.Series(rows, dtype=pl.UInt32),
            "annotator": row_annotators(table, options).gather(rows),
            "label": pl.Series(names, dtype=pl.Enum(names)).gather(columns),
            "weight": weights / matrix.sum(axis=1)[rows] if are_shares else weights,
        }
    )


def row_annotators(table: Table, options: DataOptions) -> pl.Series:
    """Who cast the votes of each row."""
    if options.annotator is None:
        return pl.repeat(None, table.frame.height, dtype=pl.Enum([]), eager=True)
    if not options.id and not options.is_later:
        raise InputError("With --annotator, each row is one voter's. Say on what, with --id COL.")
    return annotator_names(table, options, as_text(table.frame[options.annotator]))


def _by_annotator(cell: dict[Any, Any]) -> dict[str, list[Any]]:
    choices: dict[str, list[Any]] = {}
    for label, voters in cell.items():
        for voter in voters or ():
            choices.setdefault(str(voter), []).append(label)
    return choices


def _entries(lists: Lists, name: str) -> pl.DataFrame:
    """A row for each entry of each row's list, or each value of its mapping, as text."""
    cells = (cell.values() if isinstance(cell, dict) else cell for cell in lists.cells)
    values = pl.Series(name, [vote_text(entry) for cell in cells for entry in cell], pl.String)
    rows, places = lists.entries()
    return pl.DataFrame({"row": rows, name: values.gather(places)})


def _listed_annotators(table: Table, options: DataOptions, votes: Lists) -> pl.Series | None:
    """The annotator of each vote, where the column of annotators holds lists too."""
    if options.annotator is None:
        return None
    cells = table.frame[options.annotator]
    names = read_lists(table, cells, votes.separator)
    if names is None:
        return None
    several, differ = votes.lengths > 1, (names.lengths != votes.lengths) & (votes.lengths > 0)
    if names.separator and 2 * (several & ~differ).sum() <= several.sum():
        return None  # one name with a comma in it
    if differ.any():
        row = first_true(differ)
        raise InputError(
            f"{table.where(row)}: {votes.name!r} holds {counted(votes.lengths[row], 'vote')}, but "
            f"{cells.name!r} names {counted(names.lengths[row], 'annotator')}. Name one for each."
        )
    names = names._replace(codes=np.where(votes.lengths > 0, names.codes, -1))
    rows, each = _entries(names, "by")
    return annotator_names(table, options, each.alias(cells.name), rows)


def _split_choices(table: Table, votes: pl.DataFrame, where: str) -> pl.DataFrame:
    """Make a vote of each choice, where one annotator's answer holds several."""
    answers = as_enum(votes["label"])
    by_vote = replace(table, places=table.places[votes["row"].to_numpy()])
    lists = read_lists(by_vote, answers.rename(where))
    if lists is None:
        return votes.with_columns(label=answers)
    if any(isinstance(cell, dict) for cell in lists.cells):
        raise InputError(
            f"The votes in {where!r} are mappings. Put one vote or a list in each, or name one "
            "column of mappings in --vote."
        )
    if lists.lengths.max() > 1:
        table.note_once(_EACH_CHOICE_COUNTS)
    choices = _entries(lists, "label")
    return votes[choices["row"]].with_columns(label=as_enum(choices["label"])).drop_nulls("label")


def by_repeating_voters(votes: pl.DataFrame, items: Items) -> pl.DataFrame:
    """The votes that are not a person's only one on their item.

    Each gains its `position` in `votes`, and a `turn` that stands for the item and the person.
    """
    votes = votes.with_row_index("position")
    if votes["annotator"].has_nulls() or votes["label"].has_nulls():
        votes = votes.drop_nulls(["annotator", "label"])
    turns = items.of_row[votes["row"].to_numpy()].astype(np.int64, copy=False)
    turns *= len(categories(votes["annotator"]))
    turns += votes["annotator"].to_physical().to_numpy()
    ordered = np.sort(turns)
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()
    is_weighted = pl.col("weight") != 1 if "weight" in votes else False
    return votes.with_columns(turn=turns).filter(pl.col("turn").is_in(repeated) | is_weighted)


def answers_by_its_voter(votes: pl.DataFrame, items: Items) -> pl.Series | None:
    """For each vote, how many answers its voter gave on its item; None if that is always 1.

    Different labels that are ticked together are one answer, in which each is a vote.
    """
    several = by_repeating_voters(votes, items)
    if several.is_empty():
        return None
    answer = ("turn", "answer" if "answer" in several else "row")
    are_ticks = ((pl.col("weight") == 1) & (pl.col("label").n_unique() == pl.len())).all()
    part = pl.when(are_ticks).then(1 / pl.len()).otherwise("weight").over(answer)
    found = several.select("turn", part=part).select(pl.col("part").sum().over("turn").round(9))
    n_answers = np.ones(len(votes))
    n_answers[several["position"].to_numpy()] = found["part"].to_numpy()
    return None if (n_answers == 1).all() else pl.Series(n_answers)
