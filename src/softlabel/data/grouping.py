"""Finding the column, such as `patient_id`, whose items a split must keep together.

New items come from new patients. A model that is scored on the patients it learned from looks too
good, even if it only knows them by their other inputs.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.column_heuristics import has_id_name, has_word, is_about_the_work, voter_rank
from softlabel.data.hints import flag
from softlabel.errors import InputError
from softlabel.io.notes import Note
from softlabel.io.spellings import as_text
from softlabel.io.table import listing

_PEOPLE = (
    "patient|subject|subj|participant|person|individual|speaker|talker|author|writer|user|customer"
    "|client|student|pupil|child|player|driver|employee|donor|animal|household|family|account"
)
_OCCASIONS = (
    "session|visit|encounter|conversation|conv|dialog(ue)?|thread|document|doc|recording|video"
)
_SOURCES = f"{_PEOPLE}|{_OCCASIONS}"
_SOURCE_NAME = re.compile(
    rf"(?i)(.*[.:])?({_SOURCES})|(.*[\W_])?({_SOURCES})[\W_]*(u?u?id|no|nr|num|number|name|code|key)"
)
_CATEGORIES = (
    "category|type|kind|class|genre|lang(uage)?|country|state|region|county|city|zip(code)?"
    "|post(al|code)|brand|colou?r|occupation|industry|age|year|month|week|day|hour|isbn"
)
_FEWEST_ITEMS = 20
_FEWEST_SOURCES = 5
_MANY_LEVELS = 20  # fewer values are a category, unless the name says otherwise
_SAMPLE_ROWS = 5000
_MOST_UNNAMED = 50
_MOST_MEASURES = 12


class Key(NamedTuple):
    """A column that repeats as a group's name does. A higher `rank` is surer."""

    cells: pl.Series
    rank: int


def may_name_groups(name: str) -> bool:
    """Whether a column's name alone suggests a key."""
    is_named = has_id_name(name) or _SOURCE_NAME.fullmatch(name) is not None
    return is_named and not _is_no_group(name)


def find_keys(inputs: Sequence[pl.Series], others: Sequence[pl.Series] = ()) -> list[Key]:
    """The likely keys among typed inputs, and among `others` that are no inputs. Surest first."""
    named = [cells for cells in (*inputs, *others) if may_name_groups(cells.name)]
    keys = [Key(cells, rank) for cells in named if (rank := _rank_of_named(cells))]
    if any(key.rank == 3 for key in keys):  # then a few sessions are each person's first, second...
        keys = [key for key in keys if key.rank != 2 or key.cells.n_unique() >= _MANY_LEVELS]
    if not keys and inputs and len(inputs[0]) >= 2 * _MANY_LEVELS:
        numbers = [cells.head(_SAMPLE_ROWS) for cells in inputs if cells.dtype.is_float()]
        unnamed = [cells for cells in inputs if not _is_no_group(cells.name)]
        unnamed.sort(key=lambda cells: cells.dtype.is_float())
        keys = [Key(c, 0) for c in unnamed[:_MOST_UNNAMED] if _acts_as_key(c, numbers)]
    return sorted(keys, key=lambda key: (-key.rank, key.cells.n_unique()))


def choose_group(keys: list[Key], notes: list[str], *, may_ask: bool) -> pl.Series | None:
    """The key that holds all others, as patients hold visits. Keys that cross raise a doubt."""
    if not keys:
        return None
    rivals = [key.cells for key in keys]
    holding = (one for one in rivals if all(lies_within(other, one) for other in rivals))
    chosen = next(holding, None)
    if chosen is None and may_ask:
        names = [cells.name for cells in rivals]
        notes.append(
            Note.doubt(
                f"{listing(names)} each repeat over several items, so scores would look too good "
                f"for new ones. Name the one that will be new, as in {flag('group', names[0])}, or "
                "name the inputs in --features.",
                "ungrouped",
                remedy={"group": names[0]},
            )
        )
        return None
    chosen = rivals[0] if chosen is None else chosen
    notes.append(
        Note.on_columns(
            f"Grouped the items by {chosen.name!r} ({chosen.drop_nulls().n_unique():,} values), so "
            "scores are for values of it that training never saw. It is no input. If new items "
            "will have the same values, name it in --features; --group picks another column."
        )
    )
    return chosen


def without_group(X: pl.DataFrame) -> tuple[pl.DataFrame, Array | None, list[str]]:
    """A typed frame less its key, the groups that the key names, and a note of it."""
    keys = find_keys(X.get_columns())
    if not keys or X.width == 1:
        return X, None, []
    remedy = "To choose the columns yourself, use sl.read with group= or features=."
    if (chosen := choose_group(keys, [], may_ask=True)) is None:
        raise InputError(
            f"{listing(key.cells.name for key in keys)} each repeat over several rows, so scores "
            f"would look too good for new ones. {remedy}"
        )
    note = Note.on_columns(f"Grouped the rows by {chosen.name!r}, which is no input. {remedy}")
    return X.drop(chosen.name), group_names(chosen, "X").to_numpy(), [note]


def lies_within(key: pl.Series, group: pl.Series) -> bool:
    """Whether nearly every value of a key is in one group only."""
    pairs = pl.DataFrame({"key": key, "group": group}).drop_nulls()
    return pairs.n_unique() <= 1.02 * pairs["key"].n_unique()


def group_names(cells: pl.Series, source: str) -> pl.Series:
    """Each item's group as text. An item that names none is a group of its own."""
    names = as_text(cells)
    if not names.has_nulls():
        return names
    return names.fill_null(f"({source}) " + pl.Series(np.arange(len(names))).cast(pl.String))


def _is_no_group(name: str) -> bool:
    return has_word(name, _CATEGORIES) or voter_rank(name) == 2 or is_about_the_work(name)


def _repeats(cells: pl.Series, fewest: int) -> bool:
    """Whether there are enough values, a tenth of the items share theirs, and none has most."""
    sizes = cells.drop_nulls().alias("").value_counts()["count"].to_numpy()
    is_shared = 10 * sizes[sizes > 1].sum() >= len(cells) >= _FEWEST_ITEMS
    return bool(len(sizes) >= fewest and is_shared and 2 * sizes.max() <= len(cells))


def _rank_of_named(cells: pl.Series) -> int:
    """3 for people, 2 for sessions and the like, 1 for other ids, and 0 for what is no key."""
    if cells.dtype.is_nested() or cells.dtype.is_temporal() or not cells.count():
        return 0
    sample = as_text(cells.drop_nulls().head(_SAMPLE_ROWS))
    is_id = has_id_name(cells.name)
    are_measured = sample.str.contains(r"^-?\d*\.\d*[1-9]").any()
    are_phrases = sample.str.count_matches(r"\S+").sum() > 3 * len(sample)
    if not is_id and (are_measured or are_phrases):
        return 0
    is_source = _SOURCE_NAME.fullmatch(cells.name) is not None
    # A few words under such a name are kinds: the subjects of a school, or the roles of users.
    are_codes = is_id or bool(sample.str.contains(r"\d").all())
    few = _FEWEST_SOURCES if are_codes else _MANY_LEVELS // (2 - has_word(cells.name, "subject"))
    rank = 3 - has_word(cells.name, _OCCASIONS) if is_source else 1
    return rank * _repeats(cells, few if is_source else _MANY_LEVELS)


def _acts_as_key(cells: pl.Series, numbers: list[pl.Series]) -> bool:
    """Whether a column with no telling name has many values, and more signs of being a key."""
    sample = cells.head(_SAMPLE_ROWS)
    is_number = cells.dtype.is_float()
    if not (cells.dtype == pl.Categorical or (is_number and (sample == sample.round()).all())):
        return False
    if not _repeats(cells, _MANY_LEVELS):
        return False
    filled = sample.drop_nulls() if is_number else as_text(sample).drop_nulls()
    n_levels = filled.n_unique()
    if n_levels < 2:
        return False
    stand_together = filled.rle().len() <= 1.1 * n_levels
    if is_number:
        low, high = np.quantile(cells.drop_nulls().to_numpy(), [0, 1])
        is_serial = high - low < 1.2 * cells.n_unique() and (low in (0, 1) or low >= 100)
        if not (is_serial or (stand_together and filled.is_sorted())):
            return False
    elif filled.str.contains(r"(?i)^[\da-f-]{8,}$").all() or (
        stand_together and filled.str.contains(r"^\S*\d\S*$").all()
    ):
        return True
    measures = [other for other in numbers if other.name != cells.name][:_MOST_MEASURES]
    ranks = (sample if is_number else as_text(sample)).rank("dense").fill_null(0).to_numpy()
    return len(measures) > 1 and _gathers_like_items(ranks, measures)


def _gathers_like_items(levels: Array, measures: list[pl.Series]) -> bool:
    """Whether the items of a level are alike, and those of the next level are strangers.

    Under a measurement, such as an age, the next level's items would be alike too.
    """
    ranks = np.column_stack([(c.rank() / max(c.count(), 1)).fill_null(0.5) for c in measures])
    order = np.lexsort((np.random.default_rng(0).random(len(levels)), levels))
    ranks, levels = ranks[order], levels[order]
    steps, is_new = np.abs(np.diff(ranks, axis=0)).mean(axis=1), np.diff(levels) > 0
    borders = 1 + np.flatnonzero(is_new[1:] & ~is_new[:-1])
    borders = borders[steps[borders - 1] > 0]  # copies of a row are kept together anyway
    if len(borders) < _MANY_LEVELS // 2:
        return False
    within, between = steps[borders - 1], steps[borders]
    strangers = np.abs(ranks - ranks[np.argsort(order)]).mean()
    gain = between - within
    is_clear = gain.mean() > 4 * gain.std() / np.sqrt(len(gain))
    return bool(is_clear and 0.8 * between.mean() > max(within.mean(), 0.64 * strangers))
