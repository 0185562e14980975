"""Naming options in the words of the caller: flags on the command line, keywords in Python.

Messages are written with flags, and every flag is also a keyword.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCHES = ("allow-drift", "allow-seen", "multi-label", "no-header", "per-annotator", "pretrained")
_OTHER_NAMES = {
    "no-tune": "tune=False", "no-calibrate": "calibrate=False", "jobs": "n_jobs=",
    **{name: f"{name.replace('-', '_')}=True" for name in _SWITCHES},
}  # fmt: skip
# What stands in quotes is the user's own text, and a placeholder such as FILE is the flag's value.
_FLAG = re.compile(r"(?<!\w)'[^'\n]*'|(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?: (?=[A-Z]+\b))?")
_commands_running = 0


@contextmanager
def command_line() -> Iterator[None]:
    """Name flags inside the block, in every thread."""
    global _commands_running
    _commands_running += 1
    try:
        yield
    finally:
        _commands_running -= 1


def on_command_line() -> bool:
    return _commands_running > 0


def in_callers_words(message: str) -> str:
    """The message as it is for a command; for Python, with a keyword for each flag."""
    return message if on_command_line() else _FLAG.sub(_keyword, message)


def _keyword(found: re.Match[str]) -> str:
    if (name := found[1]) is None:
        return found[0]
    if name in _OTHER_NAMES:
        return _OTHER_NAMES[name] + " " * found[0].endswith(" ")
    return f"{name.replace('-', '_')}="
