"""The data options that every command takes, and loading DATA with them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from softlabel.io.notes import tell

if TYPE_CHECKING:
    from softlabel.data import Data, DataOptions

# A list option may be repeated, and its values may start with a hyphen: --map -1=bad.
_Names = Annotated[
    list[str] | None, Parameter(allow_leading_hyphen=True, negative=(), json_list=False)
]


@Parameter(name="*", group=Group("Data options"))
@dataclass(frozen=True, kw_only=True)
class DataFlags:
    """How to read DATA.

    Attributes:
        labels: One column a label, holding counts, shares or percentages: A,B,C or A..C.
        vote: A column of votes: one a row, or a list or a label-to-count mapping in each cell.
        annotators: One column an annotator; an empty cell is no vote.
        questions: Columns of votes on several questions, each with labels of its own.
        items: A survey: each row is a respondent, and each of these columns an item: A..B or 3..12.
        multi_label: An annotator may tick several labels, so each label is a yes/no question.
        annotator: The column that says who cast each vote.
        annotator_group: The column that says which group each annotator is in; or NAME=GROUP,...
        judges: Language models, whose answers are no votes: names in the --annotator column, or
            columns of answers, here or in --join.
        id: The column, or columns, that identify an item. Rows that share an id are one item.
        group: The column that says which items stay on one side of a split.
        features: The input columns. By default, every other column but those that look like ids.
        ignore: Columns that are not inputs.
        text: Input columns to read as text.
        image: Input columns of images: paths from DATA's folder, or names in a folder beside it.
        join: A second file of inputs, matched on the id.
        map: Labels to merge or rename: OLD=NEW,...
        abstain: Votes that count for nothing.
        ordered: The labels lie on a scale, in this order: A,B,C, or a range such as 1..5.
        sides: A preference: each of two input columns, and the label that chooses it: COL=A,COL=B.
        where: Keep only the rows with one of these values: COL=A,B. COL!=A,B drops them instead.
        no_header: The first row is data. Columns are 1, 2, ...; a joined file's join.1, join.2, ...
        delimiter: The character between cells, or tab.
        decimal: The decimal mark, a point or a comma.
        date_order: For dates such as 01/02/03: day-first, month-first or year-first.
        encoding: The text encoding, such as utf-8 or cp1252.
        sheet: The name or number of the workbook's sheet, or * for all of them as one table.
        allow: Go on past these checks, by the names that a refusal gives, such as total.
    """

    labels: _Names = None
    vote: str | None = None
    annotators: _Names = None
    questions: _Names = None
    items: _Names = None
    multi_label: Annotated[bool, Parameter(negative=(), show_default=False)] = False
    annotator: str | None = None
    annotator_group: str | None = None
    judges: _Names = None
    id: _Names = None
    group: str | None = None
    features: _Names = None
    ignore: _Names = None
    text: _Names = None
    image: _Names = None
    join: str | None = None
    map: _Names = None
    abstain: _Names = None
    ordered: _Names = None
    sides: _Names = None
    where: _Names = None
    no_header: Annotated[bool, Parameter(negative=(), show_default=False)] = False
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None
    allow: _Names = None

    def words(self) -> list[str]:
        """The flags as they would be typed."""
        words = []
        for name, value in vars(self).items():
            flag = f"--{name.replace('_', '-')}"
            if value is True:
                words.append(flag)
            elif value:
                for each in value if isinstance(value, list) else [value]:
                    words += [f"{flag}={each}"] if each.startswith("-") else [flag, each]
        return words

    def options(self, remembered: dict[str, Any] | None = None) -> "DataOptions":
        """The flags as options, laid over those that a model remembers."""
        from softlabel.data import DataOptions

        given = {
            name: ",".join(value) if isinstance(value, list) and name != "where" else value
            for name, value in vars(self).items()
        }
        return DataOptions.from_dict(remembered).overridden_by(DataOptions.from_dict(given))


def print_notes(notes: Iterable[str]) -> None:
    tell(notes)


def open_data(name_or_path: str | Path, flags: DataFlags | None = None) -> "Data":
    """Read a file or folder, or load the known data set of that name."""
    from softlabel.datasets import read_or_load

    return read_or_load(name_or_path, (flags or DataFlags()).options())


def load_data(name_or_path: str | Path, flags: DataFlags | None = None) -> "Data":
    """`open_data`, with its notes printed on standard error."""
    return told(open_data(name_or_path, flags))


def told(data: "Data") -> "Data":
    """The same data, with its notes printed on standard error."""
    from softlabel.columns.repeats import repeats_note

    tell(filter(None, [*data.notes, repeats_note(data.X, data.groups)]))
    return data
