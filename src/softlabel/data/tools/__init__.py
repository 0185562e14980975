"""What annotation tools write. Each module here is one tool, and is found by being here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from softlabel.data.options import DataOptions
from softlabel.io.table import Table


@dataclass(frozen=True)
class Export:
    """One layout that a tool writes. Columns are given as regular expressions for whole names."""

    tool: str  # as notes call it
    signs: tuple[str, ...]  # columns that must all be there
    item: tuple[str, ...] = ()  # the id: the columns that match the first of these to match any
    annotator: tuple[str, ...] = ()  # likewise; \1 is the question, as `answers` matched it
    answers: str | None = None  # None where only their content tells them from the inputs
    answers_beside: str = ""  # or a column of their name with this ending
    answers_are_annotators: bool = False  # each is one annotator's, and not one question's
    answers_are_listed: bool = False  # `reshape` puts them all in the table's `questions`
    is_survey: bool = False  # a row is one person's answers, and a column may be an item
    mapping: str = ""  # a column of annotator to vote, whose keys are to get no columns
    bookkeeping: str = ""  # columns that are no inputs
    annotation: str = ""  # a column under which an annotator may answer one item more than once
    last_counts: bool = False  # of a person's answers on one item, where nothing tells them apart
    apart: str = ""  # a column whose values tell unrelated questions apart
    file: str = ".*"  # what the file's name must be, where its columns say too little
    void: dict[str, tuple[str, ...]] = field(default_factory=dict)  # statuses that are no vote
    unfinished: dict[str, str] = field(default_factory=dict)  # where an empty answer is no vote
    # Given every table that is opened. It lays out the tool's own, and returns others as they are.
    reshape: Callable[[Table, DataOptions], Table] | None = None
    check: Callable[[Table, DataOptions], None] | None = None  # once the export is recognised


@cache
def all_exports() -> list[Export]:
    """Every module's exports. Those with more signs come first, being the more particular."""
    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    found = [value for one in modules for value in vars(one).values() if isinstance(value, Export)]
    return sorted(found, key=lambda export: -len(export.signs))
