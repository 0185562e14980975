"""One result in every format."""

import io
import json
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from softlabel._files import replacing
from softlabel.errors import InputError
from softlabel.report import formats, page

_WRITERS = {
    "text": formats.as_text,
    "markdown": formats.as_markdown,
    "latex": formats.as_latex,
    "html": page.as_html,
    "notebook": page.as_notebook,
}
_SUFFIXES = {
    ".html": "html", ".htm": "html", ".md": "markdown", ".tex": "latex", ".csv": "csv",
    ".json": "json", ".txt": "text",
}  # fmt: skip


def render(result: Any, format: str = "text") -> str:
    """A comparison or a reproduction as "text", "json", "csv", "markdown", "latex" or "html"."""
    # These import `softlabel.plot`, which imports this package.
    from softlabel.experiment.comparison import Comparison
    from softlabel.report import comparison, reproduction

    compared = isinstance(result, Comparison)
    if format == "json":
        plain = result.to_dict() if compared else reproduction.records(result)
        return json.dumps(plain, indent=2, allow_nan=False) + "\n"
    if format == "csv":
        return _csv(comparison.records(result) if compared else reproduction.records(result))
    if format not in _WRITERS:
        known = ", ".join(dict.fromkeys(_SUFFIXES.values()))
        raise InputError(f"There is no format {format!r}. Choose one of: {known}.")
    if compared:
        return _WRITERS[format](comparison.blocks(result, verdict_first=format == "html"))
    return _WRITERS[format](reproduction.blocks(result))


def write(result: Any, path: str | os.PathLike[str]) -> None:
    """Save a result in the format that the suffix of `path` names."""
    text = render(result, format_of(path))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's suffix names."""
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"Cannot tell the format of {path}. End it in: {', '.join(_SUFFIXES)}.")
    return _SUFFIXES[suffix]


def _csv(records: list[dict[str, Any]]) -> str:
    import polars as pl

    from softlabel.data.writing import write_table

    with redirect_stdout(io.StringIO()) as text:
        if records:
            write_table(pl.DataFrame(records, infer_schema_length=None))
    return text.getvalue()
