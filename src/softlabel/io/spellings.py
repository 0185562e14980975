"""A cell as text, and which of its spellings mean the same."""

import re
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize

import polars as pl

from softlabel._types import Array
from softlabel.io.numbers import as_number
from softlabel.io.table import brief, fold, listing


def as_text(cells: pl.Series) -> pl.Series:
    """Any column of single values as text, with whole numbers written without a point."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        values = [None if value is None else str(value) for value in cells.to_list()]
        return pl.Series(cells.name, values, pl.String)
    return cells.cast(pl.String)


def label_key(spelling: str) -> str:
    """What two spellings of one label share: `Good.` is `good`, and `+1.0` is `1`."""
    text = fold(spelling).replace("\u2212", "-")
    if whole := re.fullmatch(r"([+-]?\d{1,18})(?:[.,]0{0,2}|\.0+)?", text):
        return whole[1].lstrip("+") if re.match(r"[+-]?0\d", text) else str(int(whole[1]))
    if re.fullmatch(r"[+-]?\d(?:\.\d+)?e[+-]\d\d", text):  # as numpy.savetxt prints numbers
        return f"{float(text):.15g}"
    if re.fullmatch(r"-?\d+,\d{1,2}", text):
        return text.replace(",", ".")
    return re.sub(r"(?<=\w)\.$", "", text)


def name_key(spelling: str) -> str:
    """What two spellings of one person's name share: `Bo` is `bo`, and `7.0` is `7`."""
    text = fold(spelling)
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text) if text.endswith("0") else text


def is_code(name: str) -> bool:
    """Whether another case may well be another person, as with the ids `aB3x` and `q`."""
    words = re.findall(r"[^\W_]+", name)
    is_mixed = any(word not in (word.lower(), word.upper(), word.capitalize()) for word in words)
    return is_mixed or (len(name) == 1 and name.isalpha())


class KnownNames:
    """Finds a name in another spelling too, unless the spelling tells some of them apart."""

    def __init__(self, names: Iterable[str], key: Callable[[str], str] | None = None) -> None:
        self.names = set(names)
        self.key = key or (lambda name: name if is_code(name) else name_key(name))
        by_key = {self.key(name): name for name in self.names}
        self.by_key = by_key if len(by_key) == len(self.names) else {}

    def find(self, name: str | None) -> str | None:
        return name if name is None or name in self.names else self.by_key.get(self.key(name))


def merge_spellings(
    spellings: Sequence[str], totals: Array, notes: list[str], of: str = "a label"
) -> list[str]:
    """Each spelling's commonest equivalent."""
    variants: dict[str, list[str]] = {}
    for n in sorted(range(len(spellings)), key=lambda n: (-totals[n], spellings[n])):
        variants.setdefault(label_key(spellings[n]), []).append(spellings[n])
    names = {
        key: key if as_number(key) is not None else normalize("NFC", found[0])
        for key, found in variants.items()
    }
    if merged := [key for key, found in variants.items() if len(found) > 1]:
        examples = "; ".join(f"{listing(variants[k], 4)} as {brief(names[k])}" for k in merged[:5])
        notes.append(f"Merged the spellings of {of}: {examples}.")
    return [names[label_key(spelling)] for spelling in spellings]
