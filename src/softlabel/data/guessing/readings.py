"""The ways in which a table might hold votes, and whether its columns settle one of them."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl

from softlabel.data.column_heuristics import (
    GLANCE_ROWS,
    has_id_name,
    has_word,
    is_about_the_work,
    is_expert_name,
    is_vote_name,
    may_be_answers,
    voter_rank,
)
from softlabel.data.counting.count_column import may_hold_counts
from softlabel.data.counting.lists import holds_lists, read_lists
from softlabel.data.guessing.item_keys import Gathering, gatherings
from softlabel.data.guessing.vote_columns import (
    Candidate,
    annotator_columns,
    count_blocks,
    gap_marks,
)
from softlabel.errors import InputError
from softlabel.io.table import Table

_COUNTING = "counts?|counter|dist(ribution)?|probs?|shares?|soft"


def candidates(table: Table, ids: tuple[str, ...]) -> list[Candidate]:
    """Readings of a table of text, the likeliest first. `ids` are those that the user gave."""
    frame = table.frame
    answers = [
        cells.name
        for cells in frame
        if may_be_answers(cells) and not (has_id_name(cells.name) or is_about_the_work(cells.name))
    ]
    given = [name for name in map(table.lookup, ids) if name]
    by_rows = [
        candidate
        for gathering in gatherings(frame, answers, given)
        for candidate in _rows_as_votes(frame, answers, gathering)
    ]
    if any(candidate.is_borne_out for candidate in by_rows):
        return by_rows
    single = [name for name in answers if not frame[name].drop_nulls()[0].startswith(("[", "{"))]
    varied = [name for name in single if frame[name].drop_nulls().n_unique() > 1]
    found = [*_mappings(frame), *_lists(table), *count_blocks(frame)]
    found += annotator_columns(frame, single)
    if by_rows:  # where an id repeats, columns are questions sooner than labels or annotators
        return by_rows + [Candidate(options) for options, is_borne_out in found if is_borne_out]
    return found + _hard_labels(varied, found)


def _hard_labels(answers: list[str], others: list[Candidate]) -> list[Candidate]:
    """One label a row. Beside votes of another shape, it is a rival unless it restates them."""
    named = [name for name in answers if is_vote_name(name) and not is_expert_name(name)]
    taken = {
        name
        for options, is_borne_out in others
        for name in (*options.get("labels", ()), *options.get("annotators", ()))
        if is_borne_out or {name} != set(named)
    }
    named = [name for name in named if name not in taken]
    is_rival = any(other.is_borne_out for other in others)
    if named or is_rival:
        is_borne_out = is_rival or (len(named) == 1 and not others)
        return [Candidate({"vote": name}, is_borne_out) for name in named]
    return [Candidate({"vote": name}) for name in answers[::-1] if name not in taken]


def _rows_as_votes(
    frame: pl.DataFrame, answers: list[str], gathering: Gathering
) -> Iterator[Candidate]:
    """A row for each vote, or for each item and label with its count."""
    item, voter, varying, is_borne_out = gathering
    text = [name for name in item if _has_words(frame[name]) and not has_id_name(name)]
    common = {"id": item, "annotator": voter, "text": text}
    summing = count_blocks(frame.select(varying), rows_are_votes=True) if varying else ()
    blocks = [block.options["labels"] for block in summing if block.is_borne_out]
    in_blocks = {name for block in blocks for name in block}
    votes = [name for name in varying if name in answers and name not in in_blocks]
    votes = [name for name in votes if not may_hold_counts(name)] or votes
    named = [name for name in votes if is_vote_name(name)]
    for block in blocks:
        yield Candidate(common | {"labels": block}, is_borne_out and len(blocks) == 1 and not votes)
    for name in dict.fromkeys([*named, *votes]):
        is_only = not blocks and [name] in (votes, named)
        gaps = gap_marks(frame[name].unique())
        yield Candidate(common | {"vote": name, "abstain": gaps}, is_borne_out and is_only)


def _has_words(cells: pl.Series) -> bool:
    return bool(2 * cells.str.contains(r"\S\s+\S").sum() > cells.count())


def _lists(table: Table) -> Iterator[Candidate]:
    """A list or a mapping in each cell."""
    voters = next(
        (n for n in table.columns if "." not in n and voter_rank(n.removesuffix("s")) == 2), None
    )
    sample = table.frame.head(GLANCE_ROWS)
    is_marked = sample.select(pl.all().str.contains(r"[\[{(;|,\n]").any()).row(0)
    for cells in compress(sample, is_marked):
        name = cells.name
        field = name.rpartition(".")[2]
        if voter_rank(field.removesuffix("s")) or has_id_name(field) or is_about_the_work(field):
            continue
        try:
            lists = read_lists(table, cells)
        except InputError:
            continue
        if lists is None or not (filled := [cell for cell in lists.cells if cell]):
            continue
        if any(isinstance(cell, dict) for cell in filled):
            yield Candidate({"vote": name}, is_vote_name(name) or has_word(name, _COUNTING))
            continue
        entries = pl.Series([json.dumps(entry) for cell in filled for entry in cell])
        numbers = entries.cast(pl.Float64, strict=False).drop_nulls()
        may_count = len(numbers) == len(entries) and len(set(map(len, filled))) == 1
        may_count = may_count and bool((numbers >= 0).all())
        totals = np.array([sum(cell) for cell in filled] if may_count else [0])
        adds_up = len(totals) >= 5 and totals[0] > 0 and np.allclose(totals, totals[0], rtol=0.02)
        if may_count and (adds_up or has_word(name, _COUNTING)):
            yield Candidate({"labels": [name]}, True)
        elif may_be_answers(entries):
            # Tags and tokens come in lists too, but votes repeat.
            repeats = sum(len(set(cell)) for cell in filled) < 0.6 * len(entries)
            may_count = may_count and name == field and 0.0 in numbers and numbers.n_unique() > 2
            beside = {"annotator": voters} if voters and "." not in name else {}
            is_borne_out = not may_count and (is_vote_name(field) or repeats)
            yield Candidate({"vote": name} | beside, is_borne_out)
            if may_count:
                yield Candidate({"labels": [name]})


def _mappings(frame: pl.DataFrame) -> Iterator[Candidate]:
    """A JSON mapping, which was opened as a column for each of its keys."""
    stems = Counter(name.rpartition(".")[0] for name in frame.columns)
    for stem, n_keys in stems.items():
        if n_keys > 1 and (is_vote_name(stem) or has_word(stem, _COUNTING)):
            first = next(name for name in frame.columns if name.startswith(f"{stem}."))
            if has_word(stem, _COUNTING) or not holds_lists(frame[first]):
                yield Candidate({"vote": stem}, True)
