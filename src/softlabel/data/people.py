"""The annotators apart from their votes: their groups, and keeping their names out of a model."""

import hashlib
from dataclasses import replace
from typing import Any

import polars as pl

from softlabel.data.column_heuristics import voter_rank
from softlabel.data.counting.lists import holds_lists, read_lists, vote_text
from softlabel.data.dataset import Data
from softlabel.data.items import categories
from softlabel.data.names import annotator_names, without_gaps
from softlabel.data.options import DataOptions, split_names
from softlabel.data.tables.joining import KeyedTable
from softlabel.data.tables.where import column_of
from softlabel.errors import InputError
from softlabel.io.spellings import KnownNames, as_text, merge_spellings
from softlabel.io.table import Table, brief, composed, counted, listing, nearest, squeeze

# So short a digest tells a file's columns apart, but of all possible names it fits very many.
_MARK, _DIGITS = "annotator#", 5
_LIST_THEM = "list them, as in --annotator-group ann=staff,bo=staff,cy=public."


def group_column(table: Table, options: DataOptions) -> str | None:
    """The column of --annotator-group. A later file may lack it, and NAME=GROUP needs none."""
    if (given := options.annotator_group) is None:
        trained = options.trained_annotator_group
        return table.lookup(trained) if trained else None
    if "=" in given and not table.lookup(given):
        return None
    try:
        return table.find(given, "--annotator-group")
    except InputError as error:
        raise InputError(f"{error} If the groups are in another file, {_LIST_THEM}") from None


def read_groups(table: Table, options: DataOptions, formats: dict[str, str]) -> dict[str, str]:
    """The group of each annotator who has one. `formats` are those of the votes."""
    if (column := group_column(table, options)) is None:
        return _listed_groups(options.annotator_group or "")
    if options.annotator is None:
        if options.annotator_group is None:
            return {}
        raise InputError(
            "--annotator-group COL needs a column of annotators, in --annotator COL. Otherwise "
            + _LIST_THEM
        )
    people = _people_in_rows(table, options.annotator, column, formats.get(options.vote or ""))
    # Counting the votes has said what there is to say of these names.
    names = annotator_names(replace(table, notes=[]), options, people["annotator"], people["row"])
    groups = _spelled_alike(without_gaps(table, people["group"].alias(column)))
    people = people.with_columns(annotator=names, group=groups).drop_nulls()
    pairs = people.unique(["annotator", "group"], keep="first", maintain_order=True)
    if len(twice := pairs.filter(pl.col("annotator").is_duplicated())):
        own = twice.filter(pl.col("annotator") == twice["annotator"][0])
        (first, name, one), (row, _, other) = own.rows()[:2]
        raise InputError(
            f"{table.where(row, column)}: the annotator {brief(name)} is in {brief(other)} here, "
            f"but in {brief(one)} at {table.place(first)}. Give each annotator one group. For "
            "groups of items, use --group."
        )
    return dict(pairs["annotator", "group"].rows())


def _listed_groups(given: str) -> dict[str, str]:
    groups: dict[str, str] = {}
    for pair in split_names(given) if given else ():
        name, _, group = (part.strip() for part in pair.rpartition("="))
        if not name or not group or groups.setdefault(name, group) != group:
            raise InputError(
                f"--annotator-group takes a column, or one NAME=GROUP for each annotator, but got "
                f"{pair!r}."
            )
    spelled = _spelled_alike(pl.Series([*groups.values()], dtype=pl.String))
    return dict(zip(groups, spelled, strict=True))


def match_groups(data: Data, given: DataOptions) -> None:
    """Spell listed names as the votes do, refuse any others, and note those who have no group."""
    if given.annotator_group is None:
        return
    votes = [own.votes["annotator"] for own in data.values() if own.votes is not None]
    known = {name for own in votes for name in categories(own)}
    if not known:
        raise InputError(
            "--annotator-group needs votes that say who cast each, as in --annotator COL."
        )
    groups, spelled = data.annotator_groups, KnownNames(known)
    for name in sorted(groups.keys() - known):
        if found := spelled.find(name):
            if groups.setdefault(found, groups[name]) != groups.pop(name):
                raise InputError(f"--annotator-group gives {found!r} two groups. Keep one of them.")
        elif f"{name}=" in given.annotator_group and not given.where and not given.is_later:
            hint = nearest(name, sorted(known)) or f"They are {listing(sorted(known))}."
            raise InputError(f"--annotator-group names {name!r}, who is no annotator. {hint}")
    voting = {name for own in votes for name in own.drop_nulls().unique()}
    if without := sorted(voting - data.annotator_groups.keys()):
        data.notes.append(f"{counted(len(without), 'annotator')} in no group: {listing(without)}.")


def asked_in(main: KeyedTable, given: DataOptions) -> pl.DataFrame:
    """The `item`, `annotator` and `group` of each row, in a file of answers to predict."""
    table = main.table
    column = table.lookup(given.annotator or "annotator")
    if given.annotator in given.columns:  # it is remembered, and not asked for
        column = column or table.lookup("annotator")
    if column is None:
        raise InputError(
            f"With --per-annotator, {table.name} needs a row for each item and annotator, but it "
            f"has no column {given.annotator or 'annotator'!r}. Name it in --annotator COL."
        )
    of_groups, separator = group_column(table, given), given.vote_formats.get(given.vote or "")
    if given.annotator_group is None:
        of_groups = of_groups or table.lookup("annotator_group")
    people = _people_in_rows(table, column, of_groups, separator)
    # As in training, one of a person's rows is enough to give their group.
    theirs = dict(people.drop_nulls()["annotator", "group"].rows())
    theirs = theirs if of_groups else _listed_groups(given.annotator_group or "")
    known = KnownNames(theirs)
    usual = {n: theirs[found] for n in people["annotator"].unique() if (found := known.find(n))}
    of_person = pl.col("annotator").replace_strict(usual, default=None, return_dtype=pl.String)
    people = people.with_columns(pl.col("group").fill_null(of_person))
    items = main.items.of_row[people["row"].to_numpy()]
    return people.select(pl.Series("item", items), "annotator", "group")


def _people_in_rows(
    table: Table, annotators: str, groups: str | None, separator: str | None
) -> pl.DataFrame:
    """`row`, `annotator` and `group`. Beside lists of votes, cells may list people and groups."""
    names = table.frame[annotators]
    theirs = pl.repeat(None, len(names), dtype=pl.String, eager=True)
    theirs = theirs if groups is None else table.frame[groups]
    people = pl.DataFrame({"annotator": as_text(names), "group": as_text(theirs)})
    people = people.with_row_index("row")
    n_lists = people["annotator"].str.contains(separator, literal=True).sum() if separator else 0
    are_lists = holds_lists(names) or 2 * n_lists > len(names)
    if are_lists and (lists := read_lists(table, names, separator)):
        listed = None if groups is None else read_lists(table, theirs, lists.separator)
        rows = []
        for row, (code, group) in enumerate(zip(lists.codes, people["group"], strict=True)):
            own = [*map(vote_text, lists.cells[code])] if code >= 0 else []
            each = [group] * len(own)
            if listed is not None and listed.codes[row] >= 0:
                each = [*map(vote_text, listed.cells[listed.codes[row]])]
                each *= len(own) if len(each) == 1 else 1
            if len(each) != len(own):
                raise InputError(
                    f"{table.where(row)}: {annotators!r} names {counted(len(own), 'annotator')}, "
                    f"but {groups!r} holds {counted(len(each), 'group')}. Give one for each."
                )
            rows += [(row, *pair) for pair in zip(own, each, strict=True)]
        people = pl.DataFrame(rows, people.schema, orient="row")
    return people.with_columns(composed(people["annotator"]))


def _spelled_alike(groups: pl.Series) -> pl.Series:
    """`Staff` and `staff` are one group, under the commoner spelling."""
    spellings, uses = groups.drop_nulls().value_counts()
    names = merge_spellings(spellings.to_list(), uses.to_numpy().astype(int), [])
    return groups.replace(spellings, names) if names else groups


def remembered(options: DataOptions) -> dict[str, Any]:
    """The options that a model keeps. They hold no annotator's name.

    Where the columns are people, each stands as a short digest, which `with_names` knows again.
    """
    conditions = tuple(_without_names(condition, options) for condition in options.trained_where)
    options = replace(options, trained_where=conditions, annotator_group=None)
    inputs = [stem for name in options.inputs or () for stem in (name, name.rpartition(".")[0])]
    public = {*inputs, *options.id, options.group}
    if options.vote or options.questions:
        # A second mapping by annotator, which is not used, has columns such as `seconds.ann`.
        public |= {*options.vote_columns, options.annotator, options.trained_annotator_group}
        columns = tuple(n if n in public or "." not in n else _masked(n) for n in options.columns)
        return replace(options, columns=columns).to_dict()
    if not options.annotators or options.vote_formats or options.no_header:
        return options.to_dict()
    # The fields of one record, such as `votes.ann` and `votes.bo`, are found by its name.
    stems = {"".join(name.rpartition(".")[:2]) for name in options.annotators}
    stem = min(stems) if len(stems) == 1 < len(options.annotators) else ""

    def hidden(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(n if n in public else stem * n.startswith(stem) + _masked(n) for n in names)

    annotators, columns = hidden(options.annotators), hidden(options.columns)
    return replace(options, annotators=annotators, columns=columns, ignore=()).to_dict()


def _without_names(condition: str, options: DataOptions) -> str:
    """A condition of --where, without its values if they may be people, or their files."""
    column = column_of(condition)
    if _MARK in column or squeeze(column) in map(squeeze, options.annotators):
        return f"{_masked(column)}=..."
    of_people = squeeze(options.annotator or ""), "file", "sheet"
    return f"{column}=..." if voter_rank(column) or squeeze(column) in of_people else condition


def with_names(table: Table, options: DataOptions, *, needs_votes: bool) -> DataOptions:
    """Remembered options, with this table's own columns in the place of their digests."""
    if not any(_MARK in name for name in options.columns):
        return options
    by_digest: dict[str, list[str]] = {}
    for name in table.columns:
        if name not in options.columns:
            by_digest.setdefault(_masked(name), []).append(name)

    def named(names: tuple[str, ...]) -> tuple[str, ...]:
        each = (by_digest.get(name[-len(_MARK) - _DIGITS :], [name]) for name in names)
        return tuple(dict.fromkeys(name for own in each for name in own))

    annotators = named(options.annotators)
    missing = [name for name in annotators if _MARK in name and name not in table]
    if missing and needs_votes:
        raise InputError(
            f"{table.name} lacks {len(missing):,} of the {len(annotators):,} columns of annotators "
            "that training had, whose names the model does not keep. Name this file's in "
            f"--annotators A,B,C. Its columns are {listing(table.columns, 30)}."
        )
    return replace(options, annotators=annotators, columns=named(options.columns))


def _masked(name: str) -> str:
    if _MARK in name:
        return name[-len(_MARK) - _DIGITS :]
    return _MARK + hashlib.sha256((squeeze(name) or name).encode()).hexdigest()[:_DIGITS]
