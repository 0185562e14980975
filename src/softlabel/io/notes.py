"""Notes on how a file was read. Each is a string, so a plain one serves where nothing varies."""

import warnings
from collections.abc import Collection, Iterable
from typing import Self

from softlabel import _progress
from softlabel.errors import InputError, InputWarning, on_command_line

# The checks that stop a reading, by the names with which --allow lets it go on.
CHECKS = (
    "answers", "conflicts", "counts", "decimals", "flags", "labels", "names", "parts", "quotes",
    "ratings", "rounded-ids", "sample", "survey", "total", "typos", "ungrouped",
)  # fmt: skip
_WARNING = "Warning: "


class Note(str):
    """A note that knows its kind, and whether it warns.

    Notes of one kind say the same thing with other counts or places. Without a kind, a note is
    only like those with the same words.
    """

    kind: str
    warns: bool
    is_on_columns = False
    about: str | None = None  # the input that gives the answer away
    check: str | None = None
    remedy: dict[str, str] | None = None

    def __new__(cls, text: str, kind: str | None = None) -> Self:
        note = super().__new__(cls, text)
        note.kind, note.warns = kind or str(text), False
        return note

    @classmethod
    def warning(cls, text: str, kind: str | None = None) -> Self:
        """A note of something odd, after which the result is still right."""
        note = cls(f"{_WARNING}{text}", kind)
        note.warns = True
        return note

    @classmethod
    def on_columns(cls, text: str, kind: str | None = None, about: str | None = None) -> Self:
        """A note that a column is left out, or has become the group."""
        note = cls(text, kind)
        note.is_on_columns, note.about = True, about
        return note

    @classmethod
    def doubt(cls, text: str, check: str, remedy: dict[str, str] | None = None) -> Self:
        """A sign that the result would be wrong. It is only a warning if its `check` is allowed.

        `remedy` has data options that settle it.
        """
        assert check in CHECKS
        note = cls.warning(text, f"{check}: {text.rpartition('. ')[2]}")
        note.check, note.remedy = check, remedy
        return note


def note_kind(note: str) -> str:
    return note.kind if isinstance(note, Note) else note


def warns(note: str) -> bool:
    return isinstance(note, Note) and note.warns


def doubts(notes: Iterable[str], allowed: Collection[str]) -> list[Note]:
    return [n for n in notes if isinstance(n, Note) and n.check and n.check not in allowed]


def stop_at_doubts(notes: Iterable[str], allowed: Collection[str], hint: str = "") -> None:
    """Refuse a reading for all its doubts at once. `hint` ends the message."""
    if found := doubts(notes, allowed):
        checks = ",".join(dict.fromkeys([*allowed, *(str(note.check) for note in found)]))
        lines = [note.removeprefix(_WARNING) for note in untold(found, set())]
        allow = f"--allow {checks}" if on_command_line() else f"allow={checks!r}"
        lines.append(f"If the data is meant as it is read, add {allow}. {hint}".rstrip())
        raise InputError("\n".join(lines))


def raise_warnings(notes: Iterable[str]) -> None:
    """Tell the caller of a public function, who sees no notes, what they must not miss."""
    for note in notes:
        if isinstance(note, Note) and (note.warns or note.is_on_columns):
            warnings.warn(note.removeprefix(_WARNING), InputWarning, stacklevel=3)


def tell(notes: Iterable[str]) -> None:
    """A command prints every note. In Python, those that must not be missed are raised."""
    if not on_command_line():
        return raise_warnings(notes)
    _progress.note(*(note if warns(note) else f"Note: {note}" for note in notes))


def untold(notes: Iterable[str], told: set[str]) -> list[str]:
    """The notes of the kinds that are not yet in `told`, which gains those kinds."""
    new = {note_kind(note): note for note in notes if note_kind(note) not in told}
    told.update(new)
    return list(new.values())
