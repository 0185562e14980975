"""Reading a source into items with inputs and votes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from softlabel._text import quoted
from softlabel.data.dataset import Data, Inputs
from softlabel.data.guessing.proposal import ask_for_votes
from softlabel.data.options import DataOptions
from softlabel.data.people import match_groups
from softlabel.data.reading.array_data import array_data, array_inputs
from softlabel.data.reading.question_data import question_data
from softlabel.data.reading.roles import VotesNotNamedError, settle
from softlabel.data.reading.table_data import check_usable, dropped_notes, table_data, table_inputs
from softlabel.data.sides import with_sides
from softlabel.data.tables.joining import KeyedTable
from softlabel.data.tables.opening import open_with
from softlabel.data.tables.where import no_rows_left
from softlabel.errors import InputError
from softlabel.io.arrays import Arrays
from softlabel.io.notes import raise_warnings, stop_at_doubts
from softlabel.io.sources import is_path
from softlabel.io.table import Table, listing


def read(source: Any, **options: Any) -> Data:
    """Read votes and inputs from a file, a folder of Parquet files, or a pandas or polars frame.

    The keywords are the command line's data options: `labels`, `vote`, `annotators`, `annotator`,
    `questions`, `items`, `multi_label`, `id`, `group`, `features`, `ignore`, `text`, `image`,
    `join`, `map`, `abstain`, `where`, `ordered`, `no_header`, `delimiter`, `decimal`, `date_order`,
    `encoding`, `sheet`, `annotator_group`, `judges`, `sides` and `allow`. Whatever was guessed or
    left out is in the result's `notes`. Warnings, and columns that are left out or become the
    group, are also raised as `InputWarning`.

    Examples:
        >>> votes = pl.DataFrame({"item": [1, 1, 1, 2], "vote": ["cat", "cat", "dog", "dog"]})
        >>> read(votes, id="item", vote="vote").counts.tolist()
        [[2.0, 1.0], [0.0, 1.0]]
    """
    data = read_with(source, DataOptions.from_keywords(options))
    raise_warnings(data.notes)
    return data


def read_with(
    source: Any, options: DataOptions, labels: Mapping[str, Sequence[str]] | None = None
) -> Data:
    """Read with given or remembered options. `labels` are a model's, by question."""
    known = known_labels(options, labels)
    opened = open_with(source, options, [])
    if options.has_questions:
        if not isinstance(opened, Table):
            raise InputError("Several questions take a table, and not arrays.")
        data = question_data(*_settled(opened, options), labels)
    elif isinstance(opened, Arrays):
        if options.judges:
            raise InputError("--judges takes a table, and not arrays.")
        data = _usable(opened.name, array_data(opened, options, known))
    else:
        try:  # on a copy, so that a proposal starts from the table as it was opened
            main, options = _settled(replace(opened, notes=[*opened.notes]), options)
        except VotesNotNamedError:
            raise ask_for_votes(source, opened, options, _first_reading) from None
        del opened  # so that its cells can be freed
        data = _usable(main.table.name, table_data(main, options, known))
    match_groups(data, options)
    check_notes(source, data.notes, options)
    data = with_sides(data) if not options.is_later else data
    dropped = [] if options.has_questions else dropped_notes(data.dropped)
    return replace(data, name=name_of(source), notes=data.notes + dropped)


def known_labels(
    options: DataOptions, labels: Mapping[str, Sequence[str]] | None
) -> list[str] | None:
    """A model's labels for its lone question. Options for another shape of votes are refused."""
    if labels is not None and options.has_questions == ("" in labels):
        own = "one question" if "" in labels else listing(labels)
        raise InputError(f"The model answers {own}. Read the votes with the options of training.")
    return None if labels is None or "" not in labels else list(labels[""])


def _first_reading(table: Table, options: DataOptions) -> Data:
    if options.has_questions:
        return question_data(*_settled(table, options), None)
    return _usable(table.name, table_data(*_settled(table, options), None))


def _usable(name: str, data: Data) -> Data:
    check_usable(name, len(data.y), data.labels)
    return data


def _settled(
    table: Table, options: DataOptions, *, needs_votes: bool = True
) -> tuple[KeyedTable, DataOptions]:
    if (settled := settle(table, options, needs_votes=needs_votes)) is None:
        raise no_rows_left(table, options.where)
    return settled


def read_inputs(source: Any, options: DataOptions, *, per_annotator: bool = False) -> Inputs:
    """Read the inputs of every item, in order, whether or not the source holds votes."""
    opened = open_with(source, options, [])
    if not isinstance(opened, Table):
        if per_annotator:
            raise InputError("--per-annotator takes a table that names annotators, and not arrays.")
        return array_inputs(opened, options)
    inputs = table_inputs(
        *_settled(opened, options, needs_votes=False), options if per_annotator else None
    )
    stop_at_doubts(inputs.notes, options.allow)
    return inputs


def check_notes(source: Any, notes: list[str], options: DataOptions) -> None:
    """Stop at the doubts that a reading of votes has raised."""
    hint = ""
    if is_path(source) and not options.is_later:
        hint = f"To see the columns and other readings: softlabel inspect {quoted(str(source))}"
    stop_at_doubts(notes, options.allow, hint)


def name_of(source: Any) -> str:
    return Path(Path(source).resolve().name.removesuffix(".gz")).stem if is_path(source) else "data"
