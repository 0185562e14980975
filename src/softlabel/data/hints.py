"""Options as a user can paste them: into a POSIX shell, PowerShell or cmd, or into Python."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from softlabel._route import on_command_line
from softlabel.data.options import DataOptions
from softlabel.io.shell import quoted
from softlabel.io.table import Table

_RANGES = ("labels", "annotators", "features", "ignore")
_FIRST = ("no_header", "id", "labels", "vote", "annotators", "annotator")


def flag(option: str, *names: str) -> str:
    """An option with its value, or its list of names."""
    if not on_command_line():
        return f"{option.replace('-', '_')}={names[0] if len(names) == 1 else list(names)!r}"
    if len(names) > 1:
        names = tuple(f'"{name}"' if "," in name else name for name in names)
    return f"--{option} {quoted(','.join(names))}"


def command(table: Table, options: DataOptions) -> str:
    """The `inspect` command, or the call in Python, that reads a table with these options."""
    given = options.to_dict()
    if not on_command_line():
        source = repr(table.name) if Path(table.name).exists() else "frame"
        return f"sl.read({', '.join([source, *(f'{k}={v!r}' for k, v in given.items())])})"
    words = ["softlabel inspect", quoted(table.name)]
    for name in dict.fromkeys(name for name in (*_FIRST, *given) if name in given):
        option, value = name.replace("_", "-"), given[name]
        if value is True:
            words.append(f"--{option}")
        elif name == "where":
            words += [flag(option, condition) for condition in value]
        elif isinstance(value, dict):
            words.append(flag(option, *(f"{old}={new}" for old, new in value.items())))
        elif isinstance(value, list):
            words.append(flag(option, *(_as_range(table, value) if name in _RANGES else value)))
        else:
            words.append(flag(option, value))
    return " ".join(words)


def source_columns(inputs: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The columns that an option must name for some inputs, such as `vector` for `vector.0`."""
    stems = {name: name.rpartition(".")[0] for name in inputs}
    found = (
        stem if stem in columns and name not in columns else name for name, stem in stems.items()
    )
    return list(dict.fromkeys(found))


def _as_range(table: Table, names: list[str]) -> list[str]:
    if len(names) <= 4 or names[0] not in table:
        return names
    start = table.columns.index(names[0])
    is_range = table.columns[start : start + len(names)] == names
    return [f"{names[0]}..{names[-1]}"] if is_range else names
