"""Leaving out the inputs that say nothing, for the methods that cannot weigh them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from softlabel._progress import say
from softlabel._sharing import shared
from softlabel._types import Array
from softlabel.columns.checking import checked_matrix
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.repeats import split_groups
from softlabel.data import Data
from softlabel.estimators.auto import AutoClassifier
from softlabel.estimators.base import SoftLabelClassifier
from softlabel.estimators.wrapper import OwnFit
from softlabel.io.kinds import kind_of
from softlabel.io.table import listing
from softlabel.solvers.screening import telling_blocks
from softlabel.solvers.training_set import TrainingSet
from softlabel.targets import check_weights


def screened(estimator: SoftLabelClassifier, data: Data) -> Data:
    """`data` as if the inputs that say nothing of its labels had been ignored."""
    silent = silent_inputs(estimator, data, data.X, data.y, data.weights, data.groups)
    if not silent:
        return data
    features = [name for name in data.features if name not in silent]
    return replace(data, X=without(data.X, silent), features=features)


def silent_inputs(
    estimator: SoftLabelClassifier, data: Data, X: Any, y: Array, weights: Any, groups: Any
) -> list[str]:
    """Those inputs of X, with a note on them. `auto` finds them itself, and weighs its views."""
    if not _can_screen(estimator, X) or data.options.features:
        return []
    weights = check_weights(weights, len(y))
    encoder = shared(TableEncoder.fit, X, weights, estimator._embedding)
    if len(blocks := encoder.blocks) < 2:
        return []
    features = checked_matrix(shared(TableEncoder.transform, encoder, X))
    rows = TrainingSet(features, y, weights, split_groups(X, groups), items=np.arange(len(y)))
    telling = {name for block in telling_blocks(rows, blocks) for name in block.inputs}
    judged = {name for block in blocks for name in block.inputs}
    if silent := [name for name in encoder.inputs if name in judged - telling]:
        say(
            f"Note: Nothing about the labels shows in {listing(silent)}, so the model does "
            "without. To keep all inputs, name them in --features."
        )
    return silent


def without(X: pl.DataFrame, inputs: list[str]) -> pl.DataFrame:
    """The other columns, which keep their kinds."""
    return X[[name for name in X.columns if name not in inputs]]


def _can_screen(estimator: SoftLabelClassifier, X: Any) -> bool:
    # These get the frame itself, and may ask for its columns by name.
    wrapped = getattr(estimator, "estimator", None)
    takes_frame = isinstance(estimator, OwnFit) or isinstance(wrapped, Pipeline)
    is_exempt = takes_frame or isinstance(estimator, AutoClassifier) or estimator._finetunes
    if is_exempt or not estimator._needs_features or not isinstance(X, pl.DataFrame):
        return False
    return X.width > 1 and any(kind_of(one) not in ("number", "date") for one in X.dtypes)
