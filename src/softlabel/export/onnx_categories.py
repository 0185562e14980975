"""Finding a category's level in ONNX, however it is spelled, as `Category.positions` does.

ONNX cannot rewrite text, but it can match it. So each level becomes a pattern of its spellings. A
few rare spellings have no pattern, and the graph fails on a cell that may be one of those.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np

from softlabel.columns.category import Category, loose_key
from softlabel.export.onnx_graph import ML, Value
from softlabel.io.spellings import label_key
from softlabel.io.table import PADDING, fold

_LEVELS_AT_ONCE = 255  # runtimes limit the size of a pattern
_PAST_ALL_LETTERS = 0x30000
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def one_hot(cells: Value, part: Category) -> Value:
    """A 0/1 column for each level, from one column of text."""
    levels = {level: place for place, level in enumerate(part.levels) if level is not None}
    keys = Counter(map(label_key, levels)), Counter(map(loose_key, levels))
    patterns = {place: _spellings(level, *keys) for level, place in levels.items()}
    gap = part.levels.index(None) if None in part.levels else len(part.levels)
    found = _first_match(cells, patterns | {gap: ""})
    exact = cells.apply(
        "LabelEncoder", domain=ML, keys_strings=["", *levels], default_int64=-1,
        values_int64s=[gap, *levels.values()],
    )  # fmt: skip
    found = exact.apply("Less", np.int64(0)).apply("Where", found, exact)
    is_doubtful = found.apply("Less", np.int64(0)).apply("And", _matches(cells, _doubtful(levels)))
    # A graph cannot raise an error, but a runtime names the node that reads past a table's end.
    why = f"A cell of {part.name!r} may be a rare spelling of a level. Spell it as in `levels`"
    zero = cells.graph.constant(np.zeros(1, np.int64))
    found += zero.apply("Gather", is_doubtful.cast(np.int64), name=why)
    return found.apply("Equal", np.arange(len(part.levels), dtype=np.int64)).cast()


def _first_match(cells: Value, patterns: dict[int, str]) -> Value:
    """The key of the pattern that a cell matches, or -1. One match finds each bit of its place."""
    found, keys = cells.graph.constant(np.int64(-1)), list(patterns)
    for start in range(0, len(keys), _LEVELS_AT_ONCE):
        some, number = keys[start : start + _LEVELS_AT_ONCE], cells.graph.constant(np.int64(0))
        for bit in (2**power for power in range(len(some).bit_length())):
            own = "|".join(patterns[key] for n, key in enumerate(some, 1) if n & bit)
            number += _matches(cells, own).cast(np.int64) * np.int64(bit)
        table = cells.graph.constant(np.array([-1, *some], np.int64))
        found = found.apply("Max", table.apply("Gather", number))
    return found


def _matches(cells: Value, pattern: str) -> Value:
    padding = f"{_any_of(PADDING)}*"
    return cells.apply("RegexFullMatch", pattern=f"{padding}(?:{pattern}){padding}")


def _spellings(level: str, keys: Counter[str], loose_keys: Counter[str]) -> str:
    """All that `label_key` or `loose_key` makes equal to the level, and to no other."""
    key, loose, space = label_key(level), loose_key(level), _any_of(_SPACES)
    if keys[key] > 1:
        return _literal(level)
    is_loose = loose_keys[loose] == 1
    if is_loose and re.fullmatch(r"[0-9]+", loose):
        word = {"0": r"|false\.?|-0(?:,0{0,2}|\.0*)?", "1": r"|true\.?"}.get(loose, "")
        body = rf"\+?0*{loose}(?:,0{{0,2}}|\.0*)?{word}"
    elif whole := re.fullmatch(r"(-?)([0-9]+)", key):
        sign = r"[-\x{2212}]" if whole[1] else r"[-+]?" if key == "0" else r"\+?"
        body = rf"{sign}{whole[2]}(?:,0{{0,2}}|\.0*)?"
    else:
        own = " ".join(level.split())
        own = own[:-1] if fold(own) == f"{key}." else own
        forms = {key, own, *(unicodedata.normalize("NFD", form) for form in (key, own))}
        stop = r"\.?" * bool(re.search(r"\w$", key))
        body = "|".join(f"{space}+".join(map(_literal, form.split())) for form in sorted(forms))
        body = f"(?:{body}){stop}"
        if re.fullmatch(r"-?[0-9]+\.[0-9]{1,2}", key):
            body += f"|{_literal(key.replace('.', ','))}"
    return f"{space}*(?i:{body}){space}*"


def _doubtful(levels: Iterable[str]) -> str:
    """Text of only the levels' characters, some in a rare form; or a number with an exponent."""
    keys = [label_key(level) for level in levels]
    alphabet = set(unicodedata.normalize("NFKD", "".join(keys)) + " .")
    has_numbers = any(re.fullmatch(r"[-+.e0-9]*[0-9]|true|false", key) for key in keys)
    alphabet |= set("0123456789+-,truefalse" * has_numbers)
    forms = [char for char, plain in _plain_forms().items() if alphabet.issuperset(plain)]
    known = _any_of([*alphabet, *forms, *_SPACES])
    rare = _any_of(char for char in {*alphabet, *forms} if _is_rare(char))
    exponent = r"|\s*[-+]?[0-9](?:\.[0-9]+)?[eE][-+][0-9][0-9]\s*" * has_numbers
    return f"{known}*{rare}{known}*{exponent}"


@cache
def _plain_forms() -> dict[str, str]:
    """The plain letters, accents and digits of each character that is not plain itself."""
    chars = [chr(code) for code in range(_PAST_ALL_LETTERS) if not chr(code).isspace()]
    forms = {char: unicodedata.normalize("NFKD", fold(char)) for char in chars}
    forms |= {char: str(int(char)) for char in chars if char.isdecimal()} | {"\u2212": "-"}
    return {char: plain for char, plain in forms.items() if plain != char}


def _is_rare(char: str) -> bool:
    """Whether a character can equal others by more than its case."""
    is_part = unicodedata.category(char).startswith("M") or "\u1100" <= char <= "\u11ff"
    is_sign = char == "\u2212" or char.isdecimal()
    differs = fold(char) != char.lower() or len(char.lower()) > 1
    return not char.isascii() and (is_part or is_sign or differs)


def _any_of(chars: Iterable[str]) -> str:
    return f"[{_literal(''.join(sorted(set(chars))))}]"


def _literal(text: str) -> str:
    return "".join(char if char.isalnum() else rf"\x{{{ord(char):x}}}" for char in text)
