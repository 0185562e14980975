"""Features of two text columns, or two image columns, that neither has alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import TypeAlias

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.columns import overlap
from softlabel.columns.column import Column
from softlabel.columns.number import Numbers
from softlabel.columns.sides import twins_of
from softlabel.columns.text import Text
from softlabel.errors import InputError
from softlabel.pretrained.frozen import Pretrained, cross_encoder_for

Pair: TypeAlias = tuple[str, str]
_MOST_PAIRS, _ROWS_TO_RANK_BY = 6, 200
# The block of each measure. The few features of a "pair" would be lost among the many others.
_BLOCKS = {
    "overlap": "pair",
    "cosine": "pair",
    "scores": "pair",
    "difference": "compared",
    "reading": "cross-encoder",
}


@dataclass(frozen=True)
class Relation:
    """One `measure` of two columns, and its statistics in training.

    Attributes:
        columns: The two.
        measure: The "overlap" of their words. The "cosine" of their embeddings, or the "difference"
            and product of those. A cross-encoder's own "scores", or its inner "reading" of both.
        numbers: Scales the features.
        pretrained: The model, for all but "overlap".
        common: What common words count for in "overlap".
        both_ways: A cross-encoder also reads the second text first.
    """

    columns: tuple[str, ...]
    measure: str
    numbers: Numbers | None = None
    pretrained: Pretrained | None = None
    common: dict[str, float] = field(default_factory=dict)
    both_ways: bool = True

    def __post_init__(self) -> None:
        has_model = (self.pretrained is None) == (self.measure == "overlap")
        if len(self.columns) != 2 or self.measure not in _BLOCKS or not has_model:
            raise InputError("What is stored about a pair of columns is not valid.")

    @property
    def block(self) -> str:
        return _BLOCKS[self.measure]

    @property
    def outputs(self) -> list[str]:
        name, width = "+".join(self.columns), len(self.numbers.mean) if self.numbers else 0
        if self.measure == "overlap":
            return [f"{name}:{what}" for what in overlap.measure_names(*self.columns)]
        return [f"{name}:{self.measure}:{index}" for index in range(width)]

    def transform(self, frame: pl.DataFrame, standardize: bool) -> Array:
        if frame.is_empty() or self.numbers is None:
            return np.zeros((frame.height, len(self.outputs)), np.float32)
        return self.numbers.transform(self.raw(frame), standardize)[0]

    def raw(self, frame: pl.DataFrame) -> Array:
        first, second = (frame[name] for name in self.columns)
        if (model := self.pretrained) is None:
            return overlap.measures(first, second, self.common)
        if model.kind == "pair":
            orders = [(first, second), (second, first)][: 1 + self.both_ways]
            return np.hstack([model.read(*pair)[self.measure == "reading"] for pair in orders])
        one, other = model.features(first), model.features(second)
        if self.measure == "difference":
            return np.hstack([np.abs(one - other), one * other])
        lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
        return np.asarray((one * other).sum(axis=1) / np.maximum(lengths, 1e-12))[:, None]


def relations(
    frame: pl.DataFrame,
    columns: Sequence[Column],
    weights: Array,
    models: Mapping[str, Pretrained],
    embed: str | None,
) -> Iterator[Relation]:
    """The fitted relations of these columns. No vote has a say in which they are.

    Any pair gets the measures that cost little. The closest also gets the others; in a preference,
    that is each side with the shared text that is closest to them.
    """
    twins, by_name = twins_of(columns), {one.name: one for one in columns}
    for kind in ("text", "image"):
        names = [one.name for one in columns if one.kind == kind]
        pairs, closest = _pairs(frame, names, twins, by_words=kind == "text")
        for pair in pairs:
            found = []
            if texts := [one for name in pair if isinstance(one := by_name[name], Text)]:
                found.append(Relation(pair, "overlap", common=overlap.common_words(texts)))
            if (model := models.get(pair[0])) and model == models.get(pair[1]):
                measures = ("cosine", "difference")[: 1 + (pair in closest)]
                found += [Relation(pair, measure, None, model) for measure in measures]
            is_sided = pair[1] in twins
            if texts and pair in closest:
                reader = cross_encoder_for(frame.select(pair), embed, only_named=is_sided)
                both_ways = is_sided == (pair[0] in twins)
                for measure in ("scores", "reading") if reader else ():
                    found.append(Relation(pair, measure, None, reader, both_ways=both_ways))
            yield from (replace(one, numbers=Numbers.fit(one.raw(frame), weights)) for one in found)


def _pairs(
    frame: pl.DataFrame, names: list[str], twins: dict[str, str], by_words: bool
) -> tuple[list[Pair], list[Pair]]:
    """The pairs to relate, and those of them that are worth the costly measures."""
    sides = [(one, other) for one, other in combinations(names, 2) if twins.get(one) == other]
    shared = [name for name in names if name not in twins]
    # Each choice treats both sides alike.
    choices = [list(product([name], both)) for both in sides for name in shared]
    choices = choices if sides else [[pair] for pair in combinations(shared, 2)]
    if by_words and len(choices) > 1:
        choices.sort(key=lambda pairs: (-_closeness(frame, pairs[0]), sorted(pairs[0])))
    pairs = [*sides, *(pair for choice in choices for pair in choice)][: _MOST_PAIRS + len(sides)]
    return pairs, choices[0] if choices else sides[:1]


def _closeness(frame: pl.DataFrame, pair: Pair) -> float:
    """How many more of their words a row's two texts share than two texts of different rows do."""
    both = pl.DataFrame(frame).select(pair)
    sample = both.filter(both.hash_rows().rank("ordinal") <= _ROWS_TO_RANK_BY).sort(pair)
    first, second = sample.sample(fraction=1.0, shuffle=True, seed=0)
    place = overlap.measure_names("", "").index("shared letters")
    own, other = (overlap.measures(first, one, {})[:, place] for one in (second, second.reverse()))
    return float(own.mean() - other.mean())
