"""Columns that come from the answers, by their names or by where they stand. New items lack them.

`leakage` finds those that only their values give away.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

import numpy as np
import polars as pl

from softlabel.data.column_heuristics import (
    GLANCE_ROWS,
    MODEL_WORDS,
    REMARKS,
    family_of,
    has_voter_name,
    has_word,
    is_model_name,
    is_sentences,
    is_vote_name,
    named_for_answers,
)
from softlabel.data.counting.lists import holds_lists, read_lists
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.spellings import as_text, label_key
from softlabel.io.table import Table

_EVERYDAY_VALUES = r"[-+.\d]+|y(es)?|no?|t(rue)?|f(alse)?|low|medium|high|[a-e]"
_MOST_SPELLINGS, _AS_PEOPLE_DO = 500, 2 / 3


def from_the_answers(table: Table, options: DataOptions) -> list[str]:
    """The columns, other than those of the votes, that the annotators filled or gave rise to."""
    votes = set(options.vote_columns)
    found = named_for_answers(table.columns, options.vote)
    found += [n for n in table.columns if is_vote_name(n) and holds_lists(table.frame[n][:100])]
    if options.vote:
        found += _in_the_same_record(table, options.vote) + _lists_alike(table, options.vote)
    elif len(options.annotators) > 1:
        found += _by_the_same_people(table, options.annotators)
    if options.vote and has_voter_name(options.vote) and not options.annotator:
        found += _more_annotators(table, (options.vote,))
    elif options.annotators:
        found += _more_annotators(table, options.annotators)
    taken = {*votes, *table.reserved}
    return [name for name in dict.fromkeys(found) if name not in taken]


def _in_the_same_record(table: Table, vote: str) -> list[str]:
    """The fields beside `marks.tone.each`: its mean or its winner, and the other questions."""
    *record, field = vote.split(".")
    if not record or not holds_lists(table.frame[vote]):
        return []
    nested = [name for name in table.columns if name.startswith(f"{record[0]}.")]
    questions = {name.removesuffix(field) for name in nested if name.endswith(f".{field}")}
    stems = (f"{record[0]}.",) if is_vote_name(record[0]) else (*questions,) * (len(record) > 1)
    inside = [name for name in nested if name.startswith(stems)]
    return [name for name in inside if not _is_text(table, name)]


def _lists_alike(table: Table, vote: str) -> list[str]:
    """Other lists with a closed answer for each vote. A list of measurements has more values."""
    if not holds_lists(table.frame[vote]):
        return []
    found: dict[str, list[list[object]]] = {}
    for cells in table.frame.head(200):
        try:
            lists = read_lists(table, cells) if holds_lists(cells) else None
        except InputError:
            continue
        if lists is not None:
            found[cells.name] = [lists.cells[code] if code >= 0 else [] for code in lists.codes]
    lengths = np.array([len(cell) for cell in found.pop(vote, [])])
    return [
        name
        for name, cells in found.items()
        if len(lengths)
        and np.mean(lengths == [len(cell) for cell in cells]) > 0.9
        and len({str(entry) for cell in cells for entry in cell}) <= min(12, lengths.sum() / 2)
    ]


def _by_the_same_people(table: Table, annotators: tuple[str, ...]) -> list[str]:
    """Beside `ann_tone` and `bo_tone`, the columns `ann_fluency` and `bo_seconds`."""
    tokens = {name: set(re.split(r"[\W_]+", name.lower())) for name in table.columns}
    uses = Counter(token for name in annotators for token in tokens[name])
    people = {token for token, n in uses.items() if n == 1 and re.search(r"\D.", token)}
    theirs = [name for name in table.columns if tokens[name] & people or has_voter_name(name)]
    # A text may be what they judged, as `model_reply` is beside `model_vote`.
    return [name for name in theirs if has_word(name, REMARKS) or not _is_text(table, name)]


def _more_annotators(table: Table, annotators: tuple[str, ...]) -> list[str]:
    """Columns that hold the same labels: `r5` after `r1` to `r4`, or `Cy` after `Ann` and `Bo`."""
    rows = table.frame.head(GLANCE_ROWS)
    labels = {label for name in annotators for label in _labels_in(rows[name]).values()}
    family, *more_families = {family_of(name) for name in annotators}
    is_series = not more_families and "#" in family and family != "#"

    def holding_labels(names: Iterable[str]) -> list[str]:
        return [n for n in names if (own := _labels_in(rows[n])) and labels >= {*own.values()}]

    series = holding_labels(n for n in rows.columns if is_series and family_of(n) == family)
    are_everyday = all(re.fullmatch(_EVERYDAY_VALUES, label) for label in labels)
    if is_series and are_everyday:
        return series
    alike = holding_labels(name for name in rows.columns if name not in annotators)
    others = [n for n in alike if not (is_model_name(n) or has_word(n, MODEL_WORDS))]
    if not are_everyday:
        return series + [name for name in others if not _is_an_option(rows, name, others)]
    # Real inputs have such values too, so the column must also stand and agree as a person's does.
    runs = [set(run) for _, run in groupby(rows.columns, {*alike, *annotators}.__contains__)]
    beside = [n for n in others if any(n in run and run & {*annotators} for run in runs)]
    if not beside:
        return []
    agreements = _agreements(rows.select(*annotators, *beside), len(annotators), sorted(labels))
    usual, theirs = np.mean(agreements[: len(annotators)]), agreements[len(annotators) :]
    return [n for n, own in zip(beside, theirs, strict=True) if own > _AS_PEOPLE_DO * usual > 0]


def _is_an_option(rows: pl.DataFrame, name: str, alike: list[str]) -> bool:
    """The options to choose from hold labels too, but unlike people they never agree."""
    pairs = (as_text(rows[name]) == as_text(rows[n]) for n in alike)
    return any(2 * same.count() > rows.height and not same.any() for same in pairs)


def _labels_in(cells: pl.Series) -> dict[str, str]:
    """The label that each spelling would be; none, if there are too many for votes."""
    distinct = [] if cells.dtype.is_nested() else as_text(cells).drop_nulls().unique().to_list()
    return {cell: label_key(cell) for cell in distinct} if len(distinct) <= _MOST_SPELLINGS else {}


def _agreements(rows: pl.DataFrame, n_people: int, labels: list[str]) -> list[float]:
    """Each column's agreement beyond chance with the first columns, less itself."""
    keys = [as_text(cells).replace(_labels_in(cells)).to_numpy() for cells in rows]
    given = [key[:, None] == np.array(labels, object) for key in keys]
    counts, found = np.sum(given[:n_people], axis=0), []
    for place, own in enumerate(given):
        others = counts - own * (place < n_people)
        shared = own.any(axis=1) & others.any(axis=1)
        shares = others[shared] / others[shared].sum(axis=1, keepdims=True)
        chance = shares.sum(axis=0) / (n_shared := max(len(shares), 1))
        found.append(float((own[shared] * (shares - chance)).sum() / n_shared))
    return found


def _is_text(table: Table, name: str) -> bool:
    return is_sentences(table.frame[name].head(GLANCE_ROWS))
