"""Each annotator's own view: how their answers depart from the prediction for everyone."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from softlabel._types import Array, Matrix
from softlabel.errors import InputError
from softlabel.io.spellings import KnownNames, as_text, label_key
from softlabel.io.table import composed, counted
from softlabel.model.predictor import require, softmax

CONSTANT, POSITION = 0, 1  # the first traits of an item; the rest come from its inputs
_MOST_DEVIATIONS, _LEAST_CHANCE = 4.0, 1e-5


def log_of(probabilities: Array) -> Array:
    """The logarithm, with a floor: a person may give an answer that the model rules out."""
    return np.asarray(np.log(np.maximum(probabilities, _LEAST_CHANCE), dtype=np.float64))


@dataclass(frozen=True)
class Terms:
    """What a person's weights act on. The first sharpens the prediction, and each other is a term.

    Attributes:
        usual: The mean log probability of each label, which sharpening leaves as it is.
        places: The labels' places on their scale, such that an item's mean place is standardised.
        trait_of: Which of an item's traits each term goes by.
        patterns: Terms x labels: what the term adds to each label's score.
    """

    usual: Array
    places: Array
    trait_of: Array
    patterns: Array

    def __post_init__(self) -> None:
        shape = *self.trait_of.shape, *self.usual.shape
        require(self.patterns.shape == shape and self.places.shape == shape[1:], "list of terms")

    def traits(self, predicted: Array, of_inputs: Array) -> Array:
        """Items x terms."""
        each = np.column_stack([np.ones(len(predicted)), predicted @ self.places, of_inputs])
        return np.asarray(each.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)[:, self.trait_of])

    def scores(self, base: Array, traits: Array, weights: Array) -> Array:
        """Each row's scores, from the log of its prediction, its traits and its weights."""
        sharpened = base + weights[:, :1] * (base - self.usual)
        return np.asarray(sharpened + (self.patterns.T @ (weights[:, 1:] * traits).T).T)


class Asked(NamedTuple):
    """Whose answers are wanted: for each, a row of the items, a name, and a group or None."""

    rows: Array
    names: Sequence[str | None]
    groups: Sequence[str | None]

    @classmethod
    def of(cls, n_rows: int, annotators: Any, groups: Any) -> "Asked | None":
        """From the keywords of `predict_proba`. None if neither is given."""
        if annotators is None and groups is None:
            return None
        each = _names("annotators", annotators, n_rows), _names("annotator_groups", groups, n_rows)
        return cls(np.arange(n_rows), *each)


def _names(keyword: str, given: Any, n_rows: int) -> list[str | None]:
    """Names as a file would spell them, so that 7 and 7.0 are the annotator "7"."""
    from softlabel.io.frames import series_of

    if given is None:
        return [None] * n_rows
    is_list = isinstance(given, Collection) or hasattr(given, "to_list")
    if not is_list or isinstance(given, str | bytes | Mapping | Set) or np.ndim(given) != 1:
        raise InputError(f"{keyword}= takes a list, with one name for each row.")
    if len(given) != n_rows:
        raise InputError(
            f"{keyword}= has {counted(len(given), 'name')} for {counted(n_rows, 'row')}. Give one "
            "for each row, and repeat a row to ask several people."
        )
    values = [one.item() if isinstance(one, np.generic) else one for one in given]
    values = [None if type(one).__name__ == "NAType" or one != one else one for one in values]
    return composed(as_text(series_of(keyword, values))).str.strip_chars().to_list()


@dataclass(frozen=True)
class Views:
    """How each known person, and a newcomer to each group, answers one question.

    Attributes:
        people: The names of those who voted in training.
        groups: The groups that have weights of their own.
        terms: What the weights act on. None where people could not be shown to differ.
        weights: A row for each of the people, and then for each of the groups.
        projection: Features x traits, if some terms go by the inputs. `centre` is taken off.
    """

    people: tuple[str, ...]
    groups: tuple[str, ...] = ()
    terms: Terms | None = None
    weights: Array | None = None
    projection: Array | None = None
    centre: Array | None = None

    def __post_init__(self) -> None:
        require(all(isinstance(one, str) for one in (*self.people, *self.groups)), "list of people")
        if self.terms is not None:
            shape = len(self.people) + len(self.groups), 1 + len(self.terms.trait_of)
            require(
                self.weights is not None and self.weights.shape == shape,
                "table of annotators' weights",
            )
            rank = 0 if self.projection is None else self.projection.shape[1]
            require(rank == (0 if self.centre is None else len(self.centre)), "projection")
            n_traits = POSITION + 1 + rank
            require(set(self.terms.trait_of.tolist()) <= set(range(n_traits)), "list of terms")

    @cached_property
    def _places(self) -> tuple[dict[str | None, int], dict[str | None, int]]:
        groups = enumerate(self.groups, len(self.people))
        return {name: n for n, name in enumerate(self.people)}, {name: n for n, name in groups}

    @cached_property
    def _known(self) -> tuple[KnownNames, KnownNames]:
        return KnownNames(self.people), KnownNames(self.groups, label_key)

    def places(self, asked: Asked) -> Array:
        """For each answer, its row of the weights; -1 where only everyone's prediction is left."""
        people, groups = (
            {name: places[found] for name in set(given) if (found := known.find(name))}
            for given, known, places in zip(asked[1:], self._known, self._places, strict=True)
        )
        pairs = zip(asked.names, asked.groups, strict=True)
        return np.array([people.get(name, groups.get(group, -1)) for name, group in pairs], int)

    def unknown(self, names: Iterable[str | None]) -> set[str]:
        """Those of the names that had no vote in training."""
        return {name for name in set(names) if name is not None and not self._known[0].find(name)}

    def apply(self, predicted: Array, features: Matrix | None, asked: Asked) -> Array:
        """A distribution for each answer, from the items' predictions for everyone."""
        found, places = predicted[asked.rows], self.places(asked)
        if self.terms is None or self.weights is None or not (known := places >= 0).any():
            return found
        of_inputs = np.zeros((len(predicted), 0))
        if self.projection is not None:
            of_inputs = features @ self.projection - self.centre
        traits = self.terms.traits(predicted, of_inputs)[asked.rows[known]]
        scores = self.terms.scores(log_of(found[known]), traits, self.weights[places[known]])
        found = found.astype(np.float64)
        found[known] = softmax(scores)
        return found
