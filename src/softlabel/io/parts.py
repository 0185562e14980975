"""Several files, or the sheets of a workbook, as one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from softlabel.errors import InputError
from softlabel.io.notes import Note, untold
from softlabel.io.numbers import table_mark
from softlabel.io.spellings import as_text
from softlabel.io.table import Table, counted, listing, squeeze


@dataclass(eq=False)
class PartedTable(Table):
    """Tables one under the other. Each one's places count on from its key in `origins`."""

    part_column: str = "file"
    origins: dict[int, str] = field(default_factory=dict)

    def place(self, row: int) -> str:
        start = max(start for start in self.origins if start <= self.places[row])
        return f"{self.unit} {self.places[row] - start} of {self.origins[start]}"


def one_table(
    tables: dict[str, Table], name: str, kind: str, needed: Sequence[str], notes: list[str]
) -> PartedTable:
    """The tables as one, with a column that names each row's part: its `kind`, file or sheet.

    A part that lacks one of the `needed` columns raises a doubt.
    """
    parts = list(tables.values())
    frames = _with_common_columns(parts)
    _check_alike(frames, list(tables), needed, notes)
    _check_marks(tables, notes)
    column = f"{kind}.name" if any(kind in frame for frame in frames) else kind
    frame = pl.concat(
        (
            f.with_columns(pl.lit(part).alias(column))
            for part, f in zip(tables, frames, strict=True)
        ),
        how="diagonal_relaxed",
    )
    starts = np.cumsum([0, *(int(part.places.max()) + 1 for part in parts[:-1])])
    origins: dict[int, str] = {}
    for (title, part), start in zip(tables.items(), starts, strict=True):
        sheets = part.origins if isinstance(part, PartedTable) else {}
        origins |= {start + at: f"{s} in {title}" for at, s in sheets.items()} or {start: title}
    notes += untold((note for part in parts for note in part.notes), set())
    notes.append(
        f"Read {counted(len(parts), kind)} as one table: {listing(tables, 3)}. "
        f"The column {column!r} says which one a row is from."
    )
    return PartedTable(
        frame,
        name,
        np.concatenate([part.places + start for part, start in zip(parts, starts, strict=True)]),
        unit=parts[0].unit,
        notes=notes,
        delimiter=parts[0].delimiter,
        headerless=parts[0].headerless,
        is_workbook=all(part.is_workbook for part in parts),
        reserved=(*dict.fromkeys(name for part in parts for name in part.reserved), column),
        questions={name: text for part in parts for name, text in part.questions.items()},
        unusable={name: why for part in parts for name, why in part.unusable.items()},
        cut_short={name: line for part in parts for name, line in part.cut_short.items()},
        part_column=column,
        origins=origins,
    )


def _with_common_columns(parts: list[Table]) -> list[pl.DataFrame]:
    """The frames with one spelling for each column, which is text if its types differ."""
    spelled: dict[str, str] = {}
    dtypes: dict[str, set[pl.DataType]] = {}
    frames = []
    for part in parts:
        new = [spelled.get(squeeze(name), name) for name in part.columns]
        new = new if len(set(new)) == len(new) else part.columns
        spelled = {squeeze(name): name for name in new} | spelled
        frames.append(part.frame.rename(dict(zip(part.columns, new, strict=True))))
        for cells in frames[-1]:
            if cells.count():
                dtypes.setdefault(cells.name, set()).add(cells.dtype)
    mixed = [name for name, found in dtypes.items() if len(found) > 1]
    return [f.with_columns(as_text(f[name]) for name in mixed if name in f) for f in frames]


def _check_alike(
    frames: list[pl.DataFrame], names: list[str], needed: Sequence[str], notes: list[str]
) -> None:
    for frame, name in zip(frames, names, strict=True):
        if not set(frame.columns) & set(frames[0].columns):
            raise InputError(
                f"{name} has no column in common with {names[0]}, so they are not one table. "
                "Leave it out, or if it holds the inputs, give it in --join."
            )
    columns = dict.fromkeys(column for frame in frames for column in frame.columns)
    named, gaps = set(map(squeeze, needed)), []
    for frame, name in zip(frames, names, strict=True):
        if lacking := sorted(columns.keys() - frame.columns):
            text = f"{name} has no column {listing(lacking)}, so those cells are empty."
            is_needed = not named.isdisjoint(map(squeeze, lacking))
            gaps.append(
                Note.doubt(f"{text} Rename its column, or leave it out.", "parts")
                if is_needed
                else Note(text, "other")
            )
    notes += untold(gaps, set())


def _check_marks(tables: dict[str, Table], notes: list[str]) -> None:
    """A column is read with one decimal mark, whichever part a cell is from."""
    if len({table.delimiter for table in tables.values()}) == 1:
        return
    part_with = {table_mark(table): name for name, table in tables.items()}
    if "," in part_with and len(part_with) > 1:
        notes.append(
            Note.doubt(
                f"{part_with[',']} has decimal commas, and not all the files do, so a number such "
                "as 1.200 may be misread. Save them all with the same decimal mark.",
                "decimals",
            )
        )
