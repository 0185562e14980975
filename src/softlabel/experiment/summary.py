"""What `softlabel inspect` reports of a data set."""

from typing import Any

import numpy as np
import polars as pl

from softlabel.columns.image import IMAGE
from softlabel.columns.kinds import as_frame
from softlabel.crowd.agreement import alphas
from softlabel.crowd.bayes_error import estimated_lowest, lowest_fields
from softlabel.data.dataset import Data
from softlabel.experiment.leans import leans
from softlabel.metrics import lowest_error_probability
from softlabel.opinions.divisions import divisions
from softlabel.targets import is_top, top_shares


def summarize(data: Data) -> dict[str, Any]:
    """The facts of a data set, as JSON values."""
    mean = data.y.mean(axis=0)
    votes, alpha = None, alphas(data)
    if data.counts is not None:
        totals = data.counts.sum(axis=1)
        figures = {
            "min": totals.min(),
            "median": np.median(totals),
            "max": totals.max(),
            "total": totals.sum(),
        }
        votes = {name: _plain(figure) for name, figure in figures.items()}
    kinds, gaps = dict.fromkeys(data.features, "number"), {}
    if isinstance(data.X, pl.DataFrame):
        kinds = as_frame(data.X).kinds
        gaps = {cells.name: cells.null_count() for cells in data.X if cells.has_nulls()}
    return {
        "name": data.name,
        "items": len(data.y),
        "dropped": sum(map(len, data.dropped.values())),
        "dropped_because": {why: len(ids) for why, ids in data.dropped.items()},
        "groups": None if data.groups is None else len(set(data.groups.tolist())),
        "features": data.features,
        "feature_kinds": kinds,
        "missing_values": gaps,
        "labels": data.labels,
        "mean_distribution": dict(zip(data.labels, mean.tolist(), strict=True)),
        "top_label_share": dict(
            zip(data.labels, top_shares(data.y).mean(axis=0).tolist(), strict=True)
        ),
        "votes_per_item": votes,
        "ties": int((is_top(data.y).sum(axis=1) > 1).sum()),
        "krippendorff_alpha": alpha["nominal"],
        "krippendorff_alpha_interval": alpha["interval"],
        "krippendorff_alpha_ordinal": alpha["ordinal"],
        "prior_error_probability": float(1 - mean.max()),
        "lowest_error_probability": float(lowest_error_probability(data.y)),
        **lowest_fields(estimated_lowest(data.counts)),
        **({"sides": sides} if (sides := leans(data)) else {}),
        **divisions(data),
        "notes": data.notes,
    }


def readable_inputs(X: Any) -> list[pl.Series]:
    """The inputs by which a person knows an item: its texts and image paths, or its categories."""
    if not isinstance(X, pl.DataFrame):
        return []
    paths = [cells.struct.field("path").alias(cells.name) for cells in X if cells.dtype == IMAGE]
    columns = [*X.select(pl.col(pl.String)), *paths] or X.select(pl.col(pl.Categorical))
    return [cells.cast(pl.String) for cells in columns]


def _plain(number: Any) -> int | float:
    return int(number) if float(number).is_integer() else float(number)
