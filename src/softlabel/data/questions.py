"""The data of several questions about the same items."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.dataset import Data, row_numbers, take_rows
from softlabel.data.labels import choose_labels
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.table import listing


class AllItems(NamedTuple):
    """The items that have votes on any question, and each question's `rows` among them."""

    X: Any
    ids: list[str]
    groups: Array | None
    rows: dict[str, Array]


@dataclass(frozen=True, eq=False, repr=False)
class Questions(Mapping[str, Data]):
    """What `sl.read` gives for `questions` or `multi_label`: a `Data` for each, by name.

    Each holds the items on which that question has votes. With `multi_label`, each label is a
    question, whose own labels are no and yes.

    Examples:
        >>> votes = pl.DataFrame({"rude": ["yes", "no", "no"], "topic": ["food", None, "price"]})
        >>> data = sl.read(votes, questions="rude,topic")
        >>> list(data), data["topic"].labels, data["topic"].ids
        (['rude', 'topic'], ['food', 'price'], ['1', '3'])
    """

    each: dict[str, Data]
    name: str
    notes: list[str]
    options: DataOptions

    def __getitem__(self, question: str) -> Data:
        return self.each[question]

    def __iter__(self) -> Iterator[str]:
        return iter(self.each)

    def __len__(self) -> int:
        return len(self.each)

    def __repr__(self) -> str:
        return f"Questions({self.name!r}: {len(self.ids)} items; {listing(self)})"

    @property
    def ids(self) -> list[str]:
        """The items that have votes on any question."""
        return list(dict.fromkeys(item for data in self.values() for item in data.ids))

    def take(self, rows: Any) -> Self:
        """The items at the given positions, mask or slice of `ids`."""
        kept = set(np.array(self.ids, dtype=object)[rows])
        each = {q: data.take([item in kept for item in data.ids]) for q, data in self.items()}
        return replace(self, each=each)


def each_question(data: Data | Questions) -> dict[str, Data]:
    """The data of each question. A lone question has the empty name."""
    return {"": data} if isinstance(data, Data) else data.each


def all_items(data: Data | Questions) -> AllItems:
    """Each item once, so that its inputs are encoded once."""
    if isinstance(data, Data):
        return AllItems(data.X, data.ids, data.groups, {"": np.arange(len(data.y))})
    place: dict[str, int] = {}
    rows, inputs, groups = {}, [], []
    for question, own in data.items():
        n_known = len(place)
        rows[question] = np.array([place.setdefault(item, len(place)) for item in own.ids], int)
        new = np.flatnonzero(rows[question] >= n_known)
        inputs.append(take_rows(own.X, new))
        groups += [] if own.groups is None else [own.groups[new]]
    X = type(inputs[0])(pl.concat(inputs))
    return AllItems(X, list(place), np.concatenate(groups) if groups else None, rows)


def over_labels(data: Data, labels: list[str]) -> Data:
    """The data with a column for each of a model's labels, in that order. Its `votes` go."""
    if labels == data.labels:
        return data
    by_position = row_numbers(len(data.labels), 0)
    if labels == by_position and not set(data.labels) <= set(labels):
        return data  # the model learned from an array, whose columns had no names
    totals = data.y.sum(axis=0)
    labelling = choose_labels(
        data.labels, totals, DataOptions(), [], are_columns=True, known=labels
    )
    counts = None if data.counts is None else labelling.apply(data.counts)
    return replace(data, labels=labels, y=labelling.apply(data.y), counts=counts, votes=None)


def refuse_questions(options: DataOptions) -> None:
    """For work that takes one question."""
    if options.has_questions:
        raise InputError(
            "--questions and --multi-label are for inspect, fit, predict, evaluate, explain and "
            "review, and for a model that was fitted with them. Here, name one question in --vote."
        )
