"""Labels that lie on a scale: their order, and the numbers that they stand for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softlabel._types import Array
from softlabel.data.labels import Labelling, label_values, scale_points
from softlabel.data.options import DataOptions
from softlabel.errors import InputError
from softlabel.io.numbers import as_number
from softlabel.io.spellings import label_key
from softlabel.io.table import listing

_NUMBERED = re.compile(r"(|\D*?[^\W\d][\W_]?)([-+]?\d+(?:\.\d+)?)(\D*)")


def in_scale_order(labelling: Labelling, options: DataOptions, notes: list[str]) -> Labelling:
    """The same labelling, with its labels from low to high if --ordered gives an order."""
    if not options.ordered:
        return labelling
    scale = on_scale(labelling.labels, options)
    if unvoted := [label for label in scale if label not in labelling.labels]:
        notes.append(f"No vote is {listing(unvoted)} (--ordered). It keeps its place on the scale.")
    places = [*map(scale.index, labelling.labels), -1]
    return Labelling(scale, [places[label] for label in labelling.of_spelling])


def for_question(labels: Sequence[str], options: DataOptions) -> DataOptions:
    """The options for one question. Of several, only those whose labels fit the scale are on it."""
    if options.ordered and options.questions:
        try:
            on_scale(labels, options)
        except InputError:
            return replace(options, ordered=())
    return options


def on_scale(labels: Sequence[str], options: DataOptions) -> list[str]:
    """The labels from low to high, as --ordered gives them. It may name some that have no votes."""
    spelled = {label_key(label): label for label in labels}
    scale: list[str] = []
    for name in options.ordered:
        first, dots, last = (part.strip() for part in name.partition(".."))
        if label_key(name) in spelled or not (first and dots and last):
            scale.append(spelled.get(label_key(name), name))
        else:
            scale += _between(first, last, list(labels), are_columns=len(options.labels) > 1)
    twice = [label for label, times in Counter(scale).items() if times > 1]
    if odd := twice or [label for label in labels if label not in scale]:
        raise InputError(
            f"--ordered must list each label once, but it {'repeats' if twice else 'lacks'} "
            f"{listing(odd)}. The labels are {listing(labels, 20)}. For a vote that is not on the "
            "scale, use --abstain."
        )
    return scale


def scale_columns(labels: Sequence[str], options: DataOptions) -> list[int]:
    """The columns of a model's labels, from low to high."""
    scale = on_scale(labels, options)
    if unknown := [label for label in scale if label not in labels]:
        raise InputError(
            f"--ordered must list each label once, but {listing(unknown)} is none of the model's: "
            f"{listing(labels, 20)}."
        )
    return [list(labels).index(label) for label in scale]


def scale_of(labels: Sequence[str], options: DataOptions) -> Array | None:
    """Each label's number if all have one, else its position from 1. None without a scale."""
    if not (options := for_question(labels, options)).ordered:
        return None
    positions = np.argsort(scale_columns(labels, options)) + 1.0
    values = label_values(labels)
    return positions if values is None else values


def numbered_columns(labels: Sequence[str]) -> list[int] | None:
    """The columns by the numbers in labels such as `stars_1`; None unless they all have one."""
    parts = [found.groups() for found in map(_NUMBERED.fullmatch, labels) if found]
    stems = {(before, after.removesuffix("s")) for before, _, after in parts}
    if len(parts) < len(labels) or len(stems) > 1:
        return None
    return sorted(range(len(parts)), key=lambda column: float(parts[column][1]))


def _between(first: str, last: str, labels: list[str], *, are_columns: bool) -> list[str]:
    """The labels of a range, which follows their numbers, or else the order of their columns."""
    start, end = as_number(first), as_number(last)
    if start is not None and end is not None:
        values = scale_points(labels)
        inside = [label for label in values if min(start, end) <= values[label] <= max(start, end)]
        return sorted(inside, key=values.__getitem__, reverse=start > end)
    numbered = numbered_columns(labels)
    labels = labels if numbered is None else [labels[column] for column in numbered]
    keys = [label_key(label) for label in labels]
    if not (numbered or are_columns) or not {label_key(first), label_key(last)} <= set(keys):
        raise InputError(
            f"--ordered cannot tell which labels lie in {first}..{last}. List them all from low "
            f"to high, as A,B,C. The labels are {listing(labels, 20)}."
        )
    ends = keys.index(label_key(first)), keys.index(label_key(last))
    return labels[min(ends) : max(ends) + 1][:: 1 if ends[0] <= ends[1] else -1]
