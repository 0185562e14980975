"""A user's rules for deciding, and the cutoffs that held-out items turn them into."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.model import decisions
from softlabel.model.decisions import Deferral, HeldOut, check_share
from softlabel.targets import median_label

# `{"rare": 0.2}`, or as a flag has it: `"rare=0.2"`, or a list of those.
ByLabel = Mapping[Any, float] | str | Sequence[str]
# A comma parts two pairs only after a number, since a label may have one in it.
_PAIR = re.compile(r".+?=\s*[\d.][-\d.e]*\s*,(?=.*=)|.+")


@dataclass(frozen=True)
class Rules:
    """How to decide. Labels go by the names of their columns in `predict`."""

    coverage: float | None = None
    max_error: float | None = None
    threshold: dict[str, float] = field(default_factory=dict)
    recall: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in (("coverage", self.coverage), ("largest error", self.max_error)):
            if value is not None:
                check_share(f"The {name}", value)
        for name, values in (("threshold", self.threshold), ("recall", self.recall)):
            for label, value in values.items():
                check_share(f"The {name} of {label!r}", value)

    def __bool__(self) -> bool:
        return self.promises or bool(self.threshold)

    def __str__(self) -> str:
        """As flags."""
        words = [f"--coverage {self.coverage}"] if self.coverage else []
        words += [f"--max-error {self.max_error}"] if self.max_error else []
        for flag, values in (("--threshold", self.threshold), ("--recall", self.recall)):
            words += [f"{flag} {label}={value}" for label, value in values.items()]
        return " ".join(words)

    @property
    def promises(self) -> bool:
        """Whether a rule promises something about new items, which a threshold does not."""
        return bool(self.coverage or self.max_error or self.recall)

    def to_dict(self) -> dict[str, Any]:
        """Those that are set, by keyword."""
        return {name: rule for name, rule in vars(self).items() if rule}

    def replaced(
        self,
        coverage: float | None = None,
        max_error: float | None = None,
        threshold: ByLabel | None = None,
        recall: ByLabel | None = None,
        rules: bool = True,
    ) -> "Rules":
        """Each rule that is given takes the place of its own kind. `rules=False` drops the rest."""
        given: dict[str, Any] = {"coverage": coverage, "max_error": max_error}
        for name, values in (("threshold", threshold), ("recall", recall)):
            given[name] = None if values is None else _by_label(f"--{name}", values)
        changes = {name: _plain(value) for name, value in given.items() if value is not None}
        return replace(self if rules else Rules(), **changes)

    def by_column(
        self, labels: Mapping[str, Sequence[str]], is_multi_label: bool
    ) -> dict[str, tuple[Array, Array]]:
        """For each question, each label's threshold and its recall, with NaN for none."""
        thresholds = _by_column("--threshold", self.threshold, labels, is_multi_label)
        recalls = _by_column("--recall", self.recall, labels, is_multi_label)
        return {question: (thresholds[question], recalls[question]) for question in labels}


@dataclass(frozen=True)
class Decisions:
    """What the rules make of some items, on one question.

    Attributes:
        chosen: The column of each item's label.
        sets: Items x labels, if there is a coverage.
        deferred: The items for a person, if there is a largest error or a recall.
        is_personal: Whether each row is one person's answer. On a scale it then has a median.
    """

    labels: list[str]
    probabilities: Array
    chosen: Array
    scale: Array | None = None
    sets: Array | None = None
    deferred: Array | None = None
    is_personal: bool = False

    def further_columns(self) -> Iterator[tuple[str, Array]]:
        """What follows the label and the probabilities, by name."""
        if self.scale is not None:
            mean = self.probabilities @ self.scale
            yield "mean", mean
            yield "sd", np.sqrt((self.probabilities * (self.scale - mean[:, None]) ** 2).sum(1))
            if self.is_personal:
                yield "median", self.scale[median_label(self.probabilities, np.argsort(self.scale))]
        if self.sets is not None:
            yield "set", self.sets
        if self.deferred is not None:
            yield "defer", self.deferred


@dataclass(frozen=True)
class Policy:
    """The rules for one question, as cutoffs on its probabilities."""

    labels: list[str]
    scale: Array | None
    thresholds: Array
    recalls: Array
    set_cutoff: float | None = None
    deferral: Deferral | None = None

    def promising(self, rules: Rules, held_out: HeldOut) -> Self:
        """With the cutoffs at which the promises hold on the held-out items."""
        cutoff = None if rules.coverage is None else held_out.set_cutoff(rules.coverage)
        if rules.max_error is None and np.isnan(self.recalls).all():
            return replace(self, set_cutoff=cutoff)
        deferral = held_out.deferral(rules.max_error, self.recalls, self.thresholds)
        return replace(self, set_cutoff=cutoff, deferral=deferral)

    def apply(self, probabilities: Array, unlike: Array | None = None) -> Decisions:
        """An item that is `unlike` those of training is deferred, and its set has every label."""
        chosen, sets, deferred = decisions.choose(probabilities, self.thresholds), None, None
        unlike = np.zeros(len(chosen), bool) if unlike is None else unlike
        if self.set_cutoff is not None:
            sets = decisions.sets_from(probabilities, self.set_cutoff) | unlike[:, None]
        if self.deferral is not None:
            deferred = self.deferral.of(probabilities, chosen) | unlike
        return Decisions(self.labels, probabilities, chosen, self.scale, sets, deferred)


def within(question: str, name: str) -> str:
    """The name of one of a question's columns."""
    return f"{question}.{name}" if question else name


def _by_label(flag: str, given: ByLabel) -> dict[str, float]:
    values: dict[str, float] = {}
    for label, value in given.items() if isinstance(given, Mapping) else _parsed(flag, given):
        if values.get(str(label), value) is not value and values[str(label)] != value:
            raise _twice(flag, str(label))
        values[str(label)] = _plain(value)
    return values


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _parsed(flag: str, given: Any) -> Iterator[tuple[str, float]]:
    from softlabel.io.numbers import as_number

    texts: Iterable[Any] = given if isinstance(given, list | tuple) else [given]
    for pair in (part for text in texts for part in _PAIR.findall(str(text)) or [""]):
        label, _, text = (part.strip() for part in pair.rstrip(",").rpartition("="))
        if not label or (value := as_number(text)) is None:
            raise InputError(f"{flag} takes LABEL=F, such as rare=0.2, but got {pair!r}.")
        yield label, value


def _by_column(
    flag: str, given: dict[str, float], labels: Mapping[str, Sequence[str]], is_multi_label: bool
) -> dict[str, Array]:
    values = {question: np.full(len(own), np.nan) for question, own in labels.items()}
    if not given:
        return values
    from softlabel.io.spellings import label_key
    from softlabel.io.table import listing, nearest

    places = {within(q, label): (q, n) for q in labels for n, label in enumerate(labels[q])}
    if is_multi_label:
        places = {label: (label, 1) for label in labels}
    alike = {label_key(name): place for name, place in places.items()}
    for name, value in given.items():
        if (place := places.get(name) or alike.get(label_key(name))) is None:
            hint = nearest(name, places) or f"They are {listing(places, 20)}."
            raise InputError(f"{flag} names {name!r}, which is none of the labels. {hint}")
        question, column = place
        if not np.isnan(earlier := values[question][column]) and earlier != value:
            raise _twice(flag, name)
        values[question][column] = value
    return values


def _twice(flag: str, label: str) -> InputError:
    return InputError(f"{flag} gives {label!r} two values. Keep one of them.")
