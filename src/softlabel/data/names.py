"""The names of annotators and of their groups, as files spell them."""

from collections import defaultdict

import numpy as np
import polars as pl

from softlabel.data.dataset import enum_of
from softlabel.data.items import as_enum, categories, factorize, id_text
from softlabel.data.options import DataOptions
from softlabel.io.numbers import GAP_MARKS
from softlabel.io.spellings import is_code, name_key
from softlabel.io.table import Table, brief, composed, first_true, listing

_ALSO_NAMES = ("NA", "nan")  # such as initials, or North America


def annotator_names(
    table: Table, options: DataOptions, cells: pl.Series, rows: pl.Series | None = None
) -> pl.Series:
    """An Enum in which `Bo` and `bo` are one annotator, under the commoner spelling.

    `rows` has the table's row of each cell, if those differ.
    """
    names = as_enum(without_gaps(table, composed(cells)))
    spellings, by_key = categories(names), defaultdict(list)
    for spelling in spellings.to_list():
        by_key[name_key(spelling)].append(spelling)
    if len(by_key) == len(spellings):
        return names
    uses = dict(names.value_counts(name="_").rows())
    variants = [sorted(own, key=lambda n: (-uses[n], n)) for own in by_key.values() if len(own) > 1]
    commonest = {spelling: own[0] for own in variants for spelling in own}
    distinct, places = factorize(spellings.replace(commonest))
    merged = enum_of(np.r_[places, -1][factorize(names)[1]], distinct).alias(names.name)

    items = id_text(table, options.id) if options.id else pl.Series(table.places)
    turns = {"item": items if rows is None else items.gather(rows), "as": names, "who": merged}
    each = pl.DataFrame(turns).drop_nulls().unique(maintain_order=True)
    unsure, why = [own for own in variants if any(map(is_code, own))], ""
    if (meet := each["item", "who"].is_duplicated()).any():
        unsure, why = [by_key[name_key(each["who"][first_true(meet)])]], " and answer the same item"
    if unsure or "names" in options.allow:
        table.doubt(
            f"{listing((unsure or variants)[0])} are spelled nearly alike{why}, and are read as "
            "different annotators. If they are one person, write the name in one way.",
            "names",
        )
        return names
    examples = "; ".join(f"{listing(own, 4)} as {brief(own[0])}" for own in variants[:5])
    table.note_once(
        f"Merged the spellings of an annotator: {examples}. --allow names keeps them apart."
    )
    return merged


def without_gaps(table: Table, names: pl.Series) -> pl.Series:
    """Null for what programs write in an empty cell, as a failed lookup does."""
    if not (is_mark := names.is_in(GAP_MARKS)).any():
        return names
    marks = names.filter(is_mark).unique(maintain_order=True)
    if not names.has_nulls() and len(unsure := marks.filter(marks.is_in(_ALSO_NAMES))):
        table.doubt(
            f"{listing(unsure)} in {names.name!r} is read as a name, but programs write it for a "
            "missing one. If it is missing, empty those cells.",
            "names",
        )
    if gaps := [mark for mark in marks if mark not in _ALSO_NAMES]:
        table.note_once(f"Read {listing(gaps)} in {names.name!r} as empty.")
    return names.replace(gaps, None) if gaps else names
