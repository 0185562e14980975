"""How far the voters on a preference lean to the first side, and to the longer text."""

from typing import Any

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.columns.repeats import split_groups
from softlabel.data.dataset import Data
from softlabel.data.scale import for_question, scale_columns
from softlabel.data.sides import columns_of, places_of, proposed_sides
from softlabel.stats import clustered_mean


def leans(data: Data) -> dict[str, Any] | None:
    """The sides, given or proposed, and the leans as JSON values. None if there are no sides.

    A lean is the share of the votes for a side that go to that one, so 0.5 is none. Its 95%
    interval takes the items that a split keeps together as one draw.
    """
    if not (sides := data.options.sides or proposed_sides(data)):
        return None
    pairs, first, second = columns_of(sides), *_votes_for(data, sides)
    clusters = split_groups(data.X, data.groups)
    clusters = np.arange(len(first)) if clusters is None else clusters
    stands_first = data.X.columns.index(pairs[0][0]) < data.X.columns.index(pairs[0][1])
    labels = list(dict.fromkeys(sides.values()))
    found = {
        "columns": dict(sides),
        "proposed": not data.options.sides,
        "first_label": labels[not stands_first],
        "lean_to_first": _share(first if stands_first else second, first + second, clusters),
        "lean_to_longer": None,
    }
    if texts := [pair for pair in pairs if all(data.X[name].dtype == pl.String for name in pair)]:
        one, other = (
            sum(data.X[name].str.len_chars().fill_null(0).to_numpy() for name in side)
            for side in zip(*texts, strict=True)
        )
        longer = first * (one > other) + second * (other > one)
        found["lean_to_longer"] = _share(longer, (first + second) * (one != other), clusters)
    return found


def _votes_for(data: Data, sides: dict[str, str]) -> list[Array]:
    """Each item's votes for each side. On a scale, all on that side of the middle count."""
    votes = data.y if data.counts is None else data.counts
    halves = [[place] for place in places_of(data.labels, sides)]
    if (options := for_question(data.labels, data.options)).ordered:
        scale = scale_columns(data.labels, options)
        low, high = scale[: len(scale) // 2], scale[-(len(scale) // 2) :]
        halves = [low, high] if halves[0][0] in low else [high, low]
    return [votes[:, half].sum(axis=1) for half in halves]


def _share(chosen: Array, cast: Array, clusters: Array) -> dict[str, Any] | None:
    if not cast.any():
        return None
    sums, sizes = np.bincount(clusters, chosen), np.bincount(clusters, cast)
    share, low, high = clustered_mean(sums, sizes, (0.0, 1.0), unit=float(cast[cast > 0].mean()))
    return {"share": share, "interval": [low, high]}
