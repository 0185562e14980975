"""Checking, before any work, that a command's outputs can be written and harm no input."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from glob import iglob
from inspect import BoundArguments
from pathlib import Path
from typing import Any

from softlabel._files import PARQUET_SUFFIXES, check_target
from softlabel.cli.earlier_outputs import is_earlier_output
from softlabel.errors import InputError

_OUTPUTS = ("output", "report")
_TEXT_INPUTS = ("test", "gold")  # options that, like DATA, may name a pattern or a data set


def check_paths(command: str, bound: BoundArguments) -> None:
    """Expand `~` in any command's paths, and check each of its outputs against all its inputs.

    The outputs are the parameters `output` and `report`. The inputs are the positional arguments,
    every other `Path`, and the joined file.
    """
    outputs: list[Path] = []
    inputs: list[Any] = [getattr(bound.arguments.get("flags"), "join", None)]
    for name, given in bound.arguments.items():
        bound.arguments[name] = value = _expanded(given)
        is_positional = bound.signature.parameters[name].kind.name != "KEYWORD_ONLY"
        for part in value if isinstance(value, list | tuple) else [value]:
            if name in _OUTPUTS:
                outputs.append(part)
            elif is_positional or name in _TEXT_INPUTS or isinstance(part, Path):
                inputs.append(part)
    for output in outputs:
        check_writable(output, *inputs)
        check_replaceable(output, command, bound.arguments.get("overwrite", False))


def check_replaceable(path: Path | None, command: str, overwrite: bool) -> None:
    """Refuse to replace a file that is no earlier output of the command."""
    if (
        path is not None
        and path.is_file()
        and not overwrite
        and not is_earlier_output(path, command)
    ):
        raise InputError(
            f"{path} exists, and is not an earlier output of {command}, so it would be lost. "
            "Choose another name, or add --overwrite."
        )


def _expanded(value: Any) -> Any:
    if isinstance(value, list):
        return [_expanded(part) for part in value]
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value


def check_writable(path: Path | None, *sources: str | Path | None) -> None:
    """Refuse an output that cannot be written, or that would replace or join one of `sources`."""
    if path is None or (target := check_target(path)) is None:
        return
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only. Choose another.")
    for source in filter(None, sources):
        named = Path(os.path.expanduser(source))
        found = [named] if named.exists() else _matches(named)
        if target.exists() and any(map(target.samefile, _files_of(found))):
            raise InputError(
                f"The output {path} is also an input, and would be lost. Choose another."
            )
        in_folder = any(target.is_relative_to(folder.resolve()) for folder in found)
        if (in_folder and _is_parquet(target)) or (not named.exists() and _fits(target, named)):
            raise InputError(
                f"The output {path} would become part of the input {source}, and be read with it "
                "next time. Choose another folder or name."
            )


def _matches(pattern: Path) -> list[Path]:
    # Without the dot, a leading ** would not stand for the working folder itself.
    found = iglob(os.path.join(".", pattern), recursive=True)
    return [path for path in map(Path, found) if path.exists()]


def _fits(target: Path, pattern: Path) -> bool:
    """Whether a file that may not exist yet would match a pattern."""
    folders = _matches(pattern if pattern.name == "**" else pattern.parent)
    return fnmatch(target.name, pattern.name) and any(map(target.parent.samefile, folders))


def _files_of(inputs: list[Path]) -> Iterator[Path]:
    for path in inputs:
        parts = filter(_is_parquet, path.rglob("*")) if path.is_dir() else [path]
        yield from filter(Path.exists, parts)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES
