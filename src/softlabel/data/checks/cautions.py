"""Options that read without error, but probably not as they were meant.

Where the result would be wrong, that is a doubt, at which reading stops. Otherwise it is a warning.
"""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.column_heuristics import (
    GLANCE_ROWS,
    has_id_name,
    has_voter_name,
    has_word,
    is_model_name,
    is_sentences,
    voter_rank,
)
from softlabel.data.counting.ballots import by_repeating_voters
from softlabel.data.counting.count_column import has_count_name
from softlabel.data.counting.tally import Tally
from softlabel.data.dataset import Data
from softlabel.data.hints import flag
from softlabel.data.items import categories
from softlabel.data.options import DataOptions
from softlabel.data.tables.joining import KeyedTable
from softlabel.io.notes import Note
from softlabel.io.numbers import GAP_MARKS, as_number
from softlabel.io.spellings import as_text, label_key
from softlabel.io.table import brief, counted, first_true, listing

_FEW_ROWS = 5
_ALSO_PEOPLE = ("claude", "gemma")
_ROWS_OF_ANSWERS = 200


def warn_of_second_votes(main: KeyedTable, options: DataOptions, tally: Tally) -> None:
    """An annotator who votes twice. Several choices in one answer are no second vote."""
    if not (options.annotator and options.id) or tally.votes is None:
        return
    answer = "answer" if "answer" in tally.votes else "row"
    answers = by_repeating_voters(tally.votes, main.items)
    answers = answers.unique(["turn", answer], maintain_order=True)
    if len(again := answers.filter(~pl.col("turn").is_first_distinct())):
        main.table.warn(
            f"{main.table.where(again['row'][0])}: {brief(again['annotator'][0])} votes again on "
            f"the same item ({counted(len(again), 'such vote')}). A person's votes on an item "
            "count as one in all. If another column tells such items apart, add it to --id.",
            kind="second votes",
        )


def repeated_item(main: KeyedTable, options: DataOptions, tally: Tally) -> str | None:
    """A column which shows that one item's votes are read as several items."""
    table = main.table
    # An id that no two annotators share may be the vote's own.
    is_id_of_votes = options.id and len(main.items.ids) == table.frame.height
    if not (is_id_of_votes if options.annotator else not options.id):
        return None
    rows = table.frame.head(5000).drop(options.vote_columns)
    are_single = tally.counts[:5000].sum(axis=1).max() <= 1 and not tally.are_shares
    # A row with a text of its own is an item, whatever else repeats.
    has_own_text = any(is_sentences(c) and c.n_unique() > 0.9 * len(c) for c in rows)
    may_be_votes = (are_single or options.vote is not None) and not has_own_text
    if name := _repeating_key(rows, options.group, may_be_votes):
        table.warn(
            f"Each row is read as an item, but {name!r} repeats. If those rows are votes on "
            f"one item, add {flag('id', name)} to count them together."
        )
    return name


def _repeating_key(rows: pl.DataFrame, group: str | None, may_be_votes: bool) -> str | None:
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


def check_for_ratings(main: KeyedTable, tally: Tally) -> None:
    """Annotators' ratings that are read as counts."""
    counts = tally.counts[:GLANCE_ROWS]
    totals = counts.sum(axis=1)
    if not tally.are_columns or (
        len(counts) >= _FEW_ROWS and np.ptp(totals) <= 0.03 * totals.max()
    ):
        return
    if all(map(has_voter_name, tally.spellings)) or _agree_as_ratings(counts[totals > 0]):
        main.table.doubt(
            f"{listing(tally.spellings, 3)} look like one person's ratings each, but are read as "
            "labels with their counts. Use --annotators in place of --labels.",
            "ratings",
        )


def _agree_as_ratings(cells: Array) -> bool:
    """Whether columns rise and fall together, and are more alike than counts of votes can be."""
    if len(cells) < 2 * _FEW_ROWS or (cells % 1).any() or not 1 < cells.max() <= 100:
        return False
    cells = cells[:, cells.std(axis=0) > 0]
    cells = cells[cells.any(axis=1)]
    n_rows, n_columns = cells.shape
    if n_columns < 2 or n_rows < 2 * _FEW_ROWS or not cells.std(axis=0).all():
        return False
    pairs = np.corrcoef(cells.T)[np.triu_indices(n_columns, 1)]
    if pairs.mean() < max(0.2, 3 / np.sqrt(n_rows * len(pairs))) and pairs.mean() < 0.8:
        return False
    # Counts scatter at least as a multinomial does, which makes this ratio 1 or more.
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum()
    freedom = (n_rows - 1) * (n_columns - 1)
    ratio = ((cells - expected) ** 2 / expected).sum() / freedom
    # The cube root of a chi-squared variable is close to normal.
    return bool(ratio < 0.7 and np.cbrt(ratio) < 1 - 4 * np.sqrt(2 / (9 * freedom)))


def check_for_surveys(main: KeyedTable, options: DataOptions) -> None:
    """A row for each annotator and a column for each item, which is read the other way round."""
    if len(options.annotators) < 2 or all(map(has_voter_name, options.annotators)):
        return
    # A few people may well rate each participant.
    people = "respondent|participant" if len(options.annotators) >= _FEW_ROWS else "respondent"
    for cells in main.table.frame.head(GLANCE_ROWS):
        is_voter = voter_rank(cells.name) == 2 or has_word(cells.name, people)
        is_free = cells.name not in (*options.annotators, *options.id)
        if is_voter and is_free and cells.n_unique() == len(cells) >= 10:
            main.table.doubt(
                f"Each row is read as an item, but has its own {cells.name!r}. If the columns are "
                "the items, name them in --items, and not in --annotators.",
                "survey",
            )
            return


def note_text_ids(main: KeyedTable, options: DataOptions) -> None:
    """A text that identifies an item, and so is no input, though it may be the only one."""
    for name in options.id:
        is_input = options.features or name in map(main.table.lookup, options.text)
        if not is_input and is_sentences(main.table.frame[name].head(5000)):
            main.table.note(
                f"{name!r} is the id, not an input. To use it, add {flag('text', name)}"
            )


def check_long_files(main: KeyedTable, options: DataOptions) -> None:
    """Rows that each stand for several votes, and ids that a spreadsheet has rounded."""
    table = main.table
    if len(main.items.ids) == table.frame.height:
        return
    is_asked = not options.is_later and options.vote and not options.count_column
    for name in table.columns if is_asked else ():
        if (has_count_name(name) or name.lower() == "n") and (
            name not in (*options.vote_columns, *options.ignore, *options.features)
        ):
            table.warn(
                f"Each row counts as one vote, whatever {name!r} says. If that is a number of "
                "votes, pivot the table to one column for each label, and use --labels."
            )
    if (rounded := main.items.ids.str.contains(r"^\d[.,]\d+E\+\d\d$")).any():
        example = brief(main.items.ids[first_true(rounded)])
        table.doubt(
            f"A spreadsheet may have rounded ids such as {example}, which merges different "
            "items. Export the ids as text.",
            "rounded-ids",
        )


def check_for_split_ids(main: KeyedTable, joined: KeyedTable | None) -> None:
    """Ids such as `7.0` beside `7`, as pandas writes a column that has a gap."""
    ids = main.items.ids
    if len(pointed := ids.filter(ids.str.contains(r"^\d+\.0$"))):
        both = ids if joined is None else pl.concat([ids, joined.items.ids])
        if (twice := pointed.str.strip_suffix(".0").is_in(both.implode())).any():
            example = pointed[first_true(twice)]
            main.table.doubt(
                f"The ids {example!r} and {example[:-2]!r} are read as two items "
                f"({counted(int(twice.sum()), 'such pair')}). Write the ids alike.",
                "rounded-ids",
            )


def check_for_totals(main: KeyedTable, tally: Tally) -> None:
    """A total among the labels, or among the rows."""
    if not tally.are_columns:
        return
    totals, table = tally.counts.sum(axis=1), main.table
    counts = tally.counts[np.flatnonzero(totals)[:GLANCE_ROWS]]
    rest = counts.sum(axis=1, keepdims=True) - counts
    is_sum = np.isclose(counts, rest, rtol=0.02 * bool((counts % 1).any())).mean(axis=0) >= 0.95
    is_sum &= counts.shape[1] > 2 and len(counts) >= _FEW_ROWS and np.ptp(counts, axis=0).any()
    # Under such a name, it may also count votes that have no column here.
    is_named = [has_word(n, "totals?|sum") or has_count_name(n) for n in tally.spellings]
    if sum(is_named) == 1:
        is_sum |= np.array(is_named) & (counts >= 0.98 * rest).all(axis=0)
    if is_sum.any():
        name = tally.spellings[first_true(is_sum)]
        table.doubt(
            f"{name!r} is the sum of the other labels, and no label itself. Take it out of "
            f"--labels, and add {flag('ignore', name)}.",
            "total",
        )
    largest = int(totals.argmax())
    if np.count_nonzero(totals) > 3 and np.allclose(
        2 * tally.counts[largest], tally.counts.sum(axis=0)
    ):
        place = table.where(int(main.items.first_rows[largest]))
        table.doubt(f"{place} is the sum of the other rows, and no item. Delete it.", "total")


def check_for_missing_labels(main: KeyedTable, tally: Tally, inputs: list[pl.Series]) -> None:
    """A label among the inputs."""
    totals, table = tally.counts.sum(axis=1), main.table
    if not tally.are_columns or len(totals) < 20 or np.ptp(totals) < 1e-6:
        return
    numbers = {cells.name: cells for cells in inputs if cells.dtype.is_float()}
    places = [n for n, name in enumerate(table.columns) if name in tally.spellings]
    if not places or np.ptp(totals[:GLANCE_ROWS]) <= 0.05 * totals.max():
        return
    totals = totals[:GLANCE_ROWS]
    for beside in (
        table.columns[max(places) + 1 :],
        table.columns[: min(places)][::-1],
        table.columns[min(places) : max(places)],
    ):
        names = [name for name in beside if name in numbers][:10]
        completed = totals
        for size, name in enumerate(names, 1):
            completed = completed + numbers[name].head(len(totals)).fill_null(0).to_numpy()
            if (
                np.mean(np.isclose(completed, np.median(completed), rtol=0.015)) > 0.98
                and completed.max() < 2 * totals.max()
                and completed.std() < totals.std() / 2
            ):
                table.doubt(
                    f"With {listing(names[:size])}, the rows come to one total, as with more "
                    "labels. Name them in --labels, --abstain or --ignore: they are inputs now.",
                    "labels",
                )
                return


def proposed_judges(data: Data) -> Note | None:
    """A warning whose remedy names them, if some votes or inputs look like models' answers."""
    people = [] if data.votes is None else categories(data.votes["annotator"]).to_list()
    keys, inputs = set(map(label_key, data.labels)), data.X.head(_ROWS_OF_ANSWERS)
    columns = [
        cells.name
        for cells in inputs
        if is_model_name(cells.name)
        and cells.name not in data.options.given_inputs
        and _holds_labels(cells, keys)
    ]
    voters = list(filter(is_model_name, people))
    voters += [name for name in people if voters and name.lower() in _ALSO_PEOPLE]
    if len(voters) == len(people):  # no people are left to hold them against
        voters = []
    if not (names := [*voters, *columns]):
        return None
    note = Note.warning(
        f"{listing(names)} may be language models, whose answers are read as "
        f"{'votes' if voters else 'inputs'}. Models share their mistakes. To hold them against the "
        f"people, add {flag('judges', *names)}"
    )
    note.remedy = {"judges": ",".join(names)}
    return note


def _holds_labels(cells: pl.Series, keys: set[str]) -> bool:
    """Whether most cells are labels."""
    if cells.dtype.is_nested():
        return False
    are_labels = [label_key(text) in keys for text in as_text(cells).drop_nulls()]
    return 2 * sum(are_labels) > len(are_labels)


def check_for_gap_marks(main: KeyedTable, options: DataOptions, tally: Tally) -> None:
    """A grid of items and annotators with no empty cell, which marks its gaps in another way."""
    if tally.votes is None or not (options.annotators or options.survey):
        return
    named = set(map(label_key, (*options.abstain, *options.map, *options.ordered)))
    unnamed = [spelling for spelling in tally.spellings if label_key(spelling) not in named]
    n_cells = len(main.items.ids) * len(categories(tally.votes["annotator"]))
    if len(tally.votes) >= n_cells and (gap := gap_among(unnamed, "labels", options)):
        main.table.notes.append(gap)


def check_for_stray_rows(main: KeyedTable, options: DataOptions, tally: Tally) -> None:
    """Units above a grid of votes, or figures below it, which would each become a label."""
    if tally.votes is None or not (options.annotators or options.survey):
        return
    table, codes = main.table, tally.votes["label"].to_physical().to_numpy()
    places = table.places[tally.votes["row"].to_numpy()]
    rows = np.unique(places)
    n_last = min(8, len(rows) // 5)
    if n_last < 2:
        return
    is_inner = (places > rows[1]) & (places < rows[-n_last])
    uses = np.bincount(codes[is_inner], minlength=len(tally.spellings))
    if 20 * np.count_nonzero(uses == 1) > uses.sum():  # new labels are nothing strange here
        return
    usual = [spelling for spelling, n in zip(tally.spellings, uses, strict=True) if n]
    known = set(map(label_key, (*usual, *options.abstain, *options.map, *options.ordered)))
    for place in (*rows[:2], *rows[-n_last:]):
        cells = [tally.spellings[code] for code in codes[places == place]]
        odd = [cell for cell in cells if label_key(cell) not in known and _is_unlike(cell, usual)]
        if len(odd) >= max(2, 0.6 * len(cells)):
            table.doubt(
                f"{table.where(first_true(table.places == place))} holds "
                f"{listing(dict.fromkeys(odd), 3)}, unlike the votes in the other rows. If those "
                "are units or a summary, delete the row; or name them in --abstain.",
                "labels",
            )
            return


def _is_unlike(cell: str, labels: list[str]) -> bool:
    """Whether a cell is of another sort than the labels, and not just a rare one."""
    numbers = [number for number in map(as_number, labels) if number is not None]
    if 2 * len(numbers) <= len(labels):
        return not any(map(str.isalpha, cell)) and all(re.search(r"[^\W\d]", n) for n in labels)
    if (number := as_number(cell)) is None:
        return True
    low, high = min(numbers), max(numbers)
    is_finer = bool(number % 0.5) and not any(other % 0.5 for other in numbers)
    return is_finer or not 2 * low - high <= number <= 2 * high - low


def check_for_own_words(data: Data) -> None:
    """An annotator who writes `yes` and `no` where the others write 1 and 0, and never agrees."""
    if data.votes is None or data.votes["annotator"].has_nulls():
        return
    votes = data.votes.head(50_000).drop_nulls("label")
    is_alone = (pl.col("annotator").n_unique().over("label") == 1).alias("is_alone")
    is_shared = (pl.col("annotator").n_unique().over("item") > 1).alias("is_shared")
    each = votes.with_columns(is_alone, is_shared).group_by("annotator", maintain_order=True)
    found = each.agg(pl.all("is_alone"), pl.sum("is_shared"), pl.col("label").unique().sort())
    found = found.filter("is_alone", pl.col("is_shared") >= 20, pl.col("label").list.len() > 1)
    if len(found):
        text = (
            f"{brief(found['annotator'][0])} votes only {listing(found['label'][0], 4)}, which "
            "nobody else does. If those are the others' labels in other words, rename them with "
            "--map; if they answer another question, leave them out."
        )
        data.notes.append(Note.doubt(text, "labels"))


def gap_among(answers: Collection[str], check: str, options: DataOptions) -> Note | None:
    """A doubt if a program's mark for a missing value would count as an answer."""
    if not (marks := [mark for mark in GAP_MARKS if mark in answers]):
        return None
    abstain = (*options.abstain, *marks)
    return Note.doubt(
        f"{listing(marks)} is read as an answer, but programs write it for a missing one. To "
        f"count it for nothing, add {flag('abstain', *abstain)}",
        check,
        remedy={"abstain": ",".join(abstain)},
    )
