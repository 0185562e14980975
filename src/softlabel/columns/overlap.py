"""How much two texts have in common, by their words and letters alone."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.columns.text import Text, cleaned

_MOST_CHARACTERS, _COMMON_WORDS, _TEXTS_KEPT = 5000, 500, 1024
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"  # each of these signs is a word by itself
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_UNITS = ("rare words", "words", "word pairs", "letters")
_OF_EACH = ("length", "lines", "repetition", "empty")
_OF_BOTH = ("length gap", "other numbers", "same first word", "same last word", "equal")


class _Bag(NamedTuple):
    words: list[str]
    sets: tuple[set[object], ...]  # one for each of the units
    numbers: set[str]
    own: tuple[float, ...]


def common_words(columns: Iterable[Text]) -> dict[str, float]:
    """What the commonest words count for, where any other counts for 1.

    They come from the columns' vocabularies, so the model's file holds no further word.
    """
    found: dict[str, float] = {}
    for one in (v for column in columns for v in column.vocabularies if v.unit == "words"):
        for place in np.argsort(one.idf, kind="stable")[:_COMMON_WORDS].tolist():
            if _WORD.fullmatch(word := one.terms[place]):
                weight = round(float((one.idf[place] / one.idf.max()) ** 2), 3)
                found[word] = min(weight, found.get(word, 1.0))
    return dict(sorted(found.items()))


def measure_names(first: str, second: str) -> list[str]:
    names = [f"{what} of {name}" for name in (first, second) for what in _OF_EACH]
    for unit in _UNITS:
        names += [f"shared {unit}", *(f"shared {unit} of {name}" for name in (first, second))]
    return [*names, f"only in {first}", f"only in {second}", *_OF_BOTH]


def measures(first: pl.Series, second: pl.Series, common: Mapping[str, float]) -> Array:
    """Rows x `measure_names`. With the texts in the other order, they only change places."""
    bag = lru_cache(_TEXTS_KEPT)(_bag)
    rows = zip(cleaned(first), cleaned(second), strict=True)
    found = [_measured(bag(one), bag(other), common) for one, other in rows]
    return np.array(found, np.float32).reshape(len(first), len(measure_names("", "")))


def _bag(text: str) -> _Bag:
    text = text.strip()
    words = _WORD.findall(text[:_MOST_CHARACTERS])
    distinct, spaced = set(words), f" {' '.join(words)} "
    letters = {spaced[start : start + 4] for start in range(len(spaced) - 3)}
    repetition = 1 - len(distinct) / len(words) if words else 0.0
    own = math.log1p(len(text)), math.log1p(text.count("\n")), repetition, float(not text)
    sets = tuple(map(set[object], (distinct, distinct, pairwise(words), letters)))
    return _Bag(words, sets, set(filter(str.isdigit, distinct)), own)


def _measured(one: _Bag, other: _Bag, common: Mapping[str, float]) -> list[float]:
    def weight(words: set[object]) -> float:  # an exact sum, since a set has no fixed order
        return math.fsum(common.get(str(word), 1.0) for word in words)

    found = [*one.own, *other.own]
    for unit, own, others in zip(_UNITS, one.sets, other.sets, strict=True):
        both, first, second = map(weight if unit == _UNITS[0] else len, (own & others, own, others))
        found += [both / (whole or 1) for whole in (first + second - both, first, second)]
        if unit == _UNITS[0]:
            alone = math.log1p(first - both), math.log1p(second - both)
    return [
        *found, *alone, abs(one.own[0] - other.own[0]), one.numbers != other.numbers,
        one.words[:1] == other.words[:1], one.words[-1:] == other.words[-1:],
        one.words == other.words,
    ]  # fmt: skip
