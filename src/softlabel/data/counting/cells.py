"""A cell that holds several votes: a list, or a mapping of label to count."""

import json
import math
import re
from typing import Any

import polars as pl

from softlabel.data.tools.label_studio import labels_in
from softlabel.io.numbers import as_number
from softlabel.io.table import fold

MAX_COUNT = 1e15  # floats count exactly up to here
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_BRACKETS = {"[": "]", "{": "}", "(": ")"}
_SEPARATORS = "\n;|,#"
_BOUND = r"\s*[-+]?(?:[\d.]+|[Ii]nf)\s*"
_PAIR = re.compile(rf"({_QUOTED}|[^:=]+?)\s*[:=]\s*(.+)", re.DOTALL)


def is_bracketed(cells: pl.Series) -> bool:
    """Whether distinct cells hold lists or mappings, and not just a label such as `[other]`."""
    if _are_intervals(cells):
        return False
    cells = cells.str.replace(r"^\[[^\[\],]*\]\W*(\w)", "${1}")  # a code, as in `[1] Agree`
    plainly = cells.str.contains(r"""^(?:Counter\(|[\[{](?:[\s"'\[\]{}\d-]|.*[,:]))""")
    return bool(plainly.any() or (len(cells) and cells.str.contains(r"^(?:[\[{]|\(.*,)").all()))


def _are_intervals(cells: pl.Series) -> bool:
    """Whether some labels are half-open intervals such as `[0, 10)`, and at most one is closed."""
    half_open = cells.str.contains(rf"^(?:\[{_BOUND},{_BOUND}\)|\({_BOUND},{_BOUND}\])$")
    closed = cells.str.contains(r"^[\[{]") & ~half_open
    return bool(half_open.any()) and cells.filter(closed).n_unique() <= 1


def find_separator(cells: pl.Series) -> str | None:
    """The mark between the votes of cells such as `cat;cat;dog`, if they are plainly lists."""
    sample = [] if _are_intervals(cells) else cells.head(2000).to_list()
    for separator in _SEPARATORS:
        # A mark that stands alone is a label, as the comma is among parts of speech.
        split = [cell for cell in sample if separator in cell and cell.strip(f"{separator} ")]
        if not split or _are_numbers(split, sample):
            continue
        tails = label_tails(sample) if separator == "," else frozenset()
        lists = [[*map(fold, split_votes(cell, separator, tails))] for cell in split]
        if separator == "#" and min(map(len, lists)) < 2:
            continue  # C#, or #1
        whole = {cell[0] for cell in lists if len(cell) == 1 and tails}
        if not (lists := [cell for cell in lists if len(cell) > 1 or not tails]):
            continue
        votes = {vote for cell in lists for vote in cell}
        alone = {fold(cell) for cell in sample if separator not in cell} | whole
        # A repeat shows a list, unless it is the odd label such as "so, so" among unrelated ones.
        repeats = any(len(set(cell)) < len(cell) for cell in lists)
        repeats = repeats and len(votes) > 1 and len(alone - votes) < len(split)
        # Ticked boxes mostly stand alone somewhere too. A label seldom has a line break in it.
        known = sum(set(cell) <= alone for cell in lists)
        are_choices = 2 * known >= len(lists) or (separator == "\n" and bool(votes & alone))
        if repeats or are_choices or all(re.fullmatch(r".+[:=] ?\d+", vote) for vote in votes):
            return separator
    return None


def label_tails(cells: list[str]) -> frozenset[str]:
    """What follows a comma inside a label, as `low` does in `Soft, low,Fast` or `Soft, low, Fast`.

    It starts no answer anywhere, and either ticks are joined with no space, or labels are in
    capitals and it is not.
    """
    starts = {fold(p) for c in cells for n, p in enumerate(c.split(",")) if not n or p[:1] != " "}
    later = {part.strip() for cell in cells for part in cell.split(",")[1:]}
    has_bare_commas = any(re.search(r",\S", cell) for cell in cells)
    has_capitals = any(c[:1].isupper() for c in cells) and not any(c[:1].islower() for c in cells)
    return frozenset(
        part
        for part in later
        if fold(part) not in starts and (has_bare_commas or (has_capitals and part[:1].islower()))
    )


def split_votes(cell: str, separator: str, tails: frozenset[str] = frozenset()) -> list[str]:
    votes: list[str] = []
    for part in filter(str.strip, cell.split(separator)):
        if votes and part.strip() in tails:
            votes[-1] += separator + part.rstrip()
        else:
            votes.append(part.strip())
    return votes


def _are_numbers(cells: list[str], column: list[str]) -> bool:
    """Whether cells are numbers such as `4,5` or `1,000`, and not votes such as `0,1` and `1,1`."""
    are_thousands = all(re.fullmatch(r"\D?[1-9]\d{0,2}(,\d{3})+\D?", cell) for cell in cells)
    if are_thousands and any(",000" in cell for cell in cells):
        return True
    if not all(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells):
        return False
    before, after = (set(parts) for parts in zip(*(cell.split(",") for cell in cells), strict=True))
    # Ticked choices are written in their order, and stand alone elsewhere.
    are_ticks = all(int(cell.split(",")[0]) < int(cell.split(",")[1]) for cell in cells)
    return after <= {"0", "5"} or not (after <= before or (are_ticks and after <= {*column}))


def parse_cell(
    cell: Any,
    separator: str | None = None,
    tails: frozenset[str] = frozenset(),
    *,
    may_nest: bool = False,
) -> list[Any] | dict[Any, Any]:
    """A cell as a list of votes or a mapping. Raises ValueError with what is wrong with it.

    With `may_nest`, one annotator's entry in a list may be a list of choices. In a mapping, it may.
    """
    value = _parse_text(cell, separator, tails) if isinstance(cell, str) else cell
    if isinstance(value, dict) and isinstance(value.get("choices"), list):
        value = [value]
    if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        found = [labels_in(entry) if isinstance(entry, dict) else [entry] for entry in value]
        if None not in found:  # as in Label Studio's CSV export
            value = [answer for answers in found for answer in answers or ()]
    if isinstance(value, list) and value and isinstance(value[0], dict):
        if not all(isinstance(pair, dict) and set(pair) == {"key", "value"} for pair in value):
            raise ValueError("is a list of records. Name the field of the votes: --vote COL.FIELD")
        value = {pair["key"]: pair["value"] for pair in value}
    kinds = set(map(type, value.values() if isinstance(value, dict) else value))
    if dict in kinds or (list in kinds and not (may_nest or isinstance(value, dict))):
        raise ValueError("is nested. Use a flat list of votes, or a mapping of label to count.")
    return value  # type: ignore[no-any-return]


def count_of(value: Any) -> float:
    """A count in a list or a mapping. Raises ValueError for anything else."""
    number = as_number(value.strip()) if isinstance(value, str) else value or 0
    if not isinstance(number, int | float) or not abs(number) <= MAX_COUNT:
        raise ValueError(f"holds {value!r:.40} where a count should be. Write a number there.")
    if number < 0:
        raise ValueError("holds a negative count. Use 0 or more.")
    return float(number)


def vote_text(vote: Any) -> str | None:
    """The label that a value in a list stands for; None for no vote."""
    if isinstance(vote, str):
        return vote.strip() or None
    if vote is None or (isinstance(vote, float) and math.isnan(vote)):
        return None
    return json.dumps(vote) if isinstance(vote, bool | list) else str(vote)


def _parse_text(cell: str, separator: str | None, tails: frozenset[str]) -> Any:
    if separator is not None:
        parts = split_votes(cell, separator, tails)
        are_pairs = all(re.fullmatch(r".*[^\d].*[:=] ?\d+", part) for part in parts)
        return _mapping(parts) if are_pairs else parts
    if cell.startswith("Counter("):
        cell = cell[8:-1] or "{}"
    if cell[0] not in _BRACKETS:
        return [cell]
    if cell[-1] != _BRACKETS[cell[0]] or "..." in cell.replace(",", " ").split():
        if cell[0] == "(":
            return [cell]
        raise ValueError("is a list or mapping that is cut short. Complete it.")
    try:
        return json.loads(cell, object_pairs_hook=_unrepeated)
    except RecursionError:
        return [[]]
    except json.JSONDecodeError:
        return _parse_printed(cell)


def _parse_printed(cell: str) -> Any:
    """A list or mapping as Python, NumPy or a person prints it."""
    inside = re.sub(rf"np\.\w+\(({_QUOTED}|[^()]*)\)", r"\1", cell[1:-1])
    unquoted = re.sub(_QUOTED, "", inside)
    if re.search(r"[\[\]{}]", unquoted):
        return [[]]
    separator = next((mark for mark in ",;|" if mark in unquoted), None)
    if separator is None and cell[0] != "{" and not re.search(r"[^\s\d.eE+\-na]", unquoted):
        separator = r"\s"  # NumPy prints no commas
    pattern = rf"(?:{_QUOTED}|[^{separator}])+" if separator else r"(?s).+"
    parts = [part.strip() for part in re.findall(pattern, inside) if part.strip()]
    if cell[0] == "{" and any(_PAIR.fullmatch(part) for part in parts):
        return _mapping(parts)
    return [_unquote(part) for part in parts]


def _mapping(parts: list[str]) -> dict[Any, Any]:
    pairs = [_PAIR.fullmatch(part) for part in parts]
    if not all(pairs):
        raise ValueError("is not a mapping of label to count. Write it as {label: count, ...}.")
    return _unrepeated([(_unquote(pair[1]), _unquote(pair[2])) for pair in pairs if pair])


def _unrepeated(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("names a label twice. Give each label one count.")
    return mapping


def _unquote(part: str) -> str | None:
    if re.fullmatch(_QUOTED, part):
        return re.sub(r"""\\(['"\\])""", r"\1", part[1:-1])
    return None if part in ("None", "null", "nan", "NaN") else part
