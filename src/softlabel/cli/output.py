"""What commands share in printing: results go to standard output, notes to standard error."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from softlabel._text import aligned, printable

if TYPE_CHECKING:
    from softlabel.cli.data_options import DataFlags
    from softlabel.report.rendering import Rendered


def note(*lines: str) -> None:
    """Print lines to standard error."""
    for line in lines:
        print(*map(printable, line.split("\n")), sep="\n", file=sys.stderr)


def suggest(aim: str, command: str, data: str, flags: "DataFlags | None", *more: str) -> None:
    """Print the natural next command, on the same data."""
    from softlabel._text import quoted

    words = ["softlabel", command, data, *(flags.words() if flags else ()), *more]
    sys.stdout.flush()
    note(f"{aim}: {' '.join(map(quoted, words))}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned plain text, with numbers to the right and fractions to four places."""
    body = [list(row) for row in rows]
    numeric = [any(isinstance(row[n], int | float) for row in body) for n in range(len(header))]
    return aligned([[_cell(value) for value in row] for row in (header, *body)], numeric)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else str(value).replace("\n", " ")


def publish(result: "Rendered", reports: Iterable[Path] | None, *, json: bool = False) -> None:
    """Write a result's reports and print it. A failure of either does not cost the other."""
    try:
        for path in reports or ():
            result.write(path)
            note(f"Wrote {path}.")
    finally:
        print(result.render("json" if json else "text"), end="")
