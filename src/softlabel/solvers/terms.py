"""Logistic regression on the terms of a few thousand texts, with no compiled code.

It finds what `linear.py` finds. On so few rows, loading numba would take longer than the fit, and
more memory than the data.
"""

from functools import partial

import numpy as np

from softlabel import matrices
from softlabel._types import Array
from softlabel.losses.bound import PlainCrossEntropy
from softlabel.model.layers import Linear
from softlabel.solvers.lbfgs import Stopping, run_together, search
from softlabel.solvers.training_set import TrainingSet

_FEWEST_TERMS_A_ROW, _MOST_WORK = 20, 2**25  # stored values times labels


def has_terms(data: TrainingSet) -> bool:
    """Whether the rows are sparse and long, as those of texts are."""
    is_long = matrices.stored_values(data.X) > _FEWEST_TERMS_A_ROW * len(data)
    return data.sparse_input and matrices.is_sparse(data.X) and is_long


def suits(data: TrainingSet) -> bool:
    is_small = matrices.stored_values(data.X) * data.y.shape[1] <= _MOST_WORK
    return has_terms(data) and is_small and max(data.X.data.max(), -data.X.data.min()) < 100


def fit_terms(data: TrainingSet, alphas: Array, stopping: Stopping) -> list[Linear]:
    """A model for each penalty. Parameters are labels x (features + 1), with the intercept last."""
    X, total = data.X.astype(np.float32), data.weights.sum()
    shares, n_labels = (data.weights / total).astype(np.float32), data.y.shape[1]
    mean = X.T @ shares
    variance = np.maximum(matrices.with_values(X, X.data**2).T @ shares - mean**2, 0)
    # The penalty is meant for rows of mean squared length 1.
    penalties = (alphas * ((variance + mean**2).sum() or 1.0)).astype(np.float32)
    loss = PlainCrossEntropy(data.y, data.weights)

    def evaluate(points: dict[int, Array]) -> list[tuple[float, Array]]:
        stacked = np.concatenate(list(points.values()), dtype=np.float32)
        coef = np.ascontiguousarray(stacked[:, :-1].T)
        scores = np.add(
            (X @ coef).T, (stacked[:, -1] - mean @ coef)[:, None], dtype=float, order="C"
        )
        values = [loss(own).sum() for own in np.split(scores, len(points))]
        sums = scores.sum(axis=1, dtype=np.float32)
        slopes = (X.T @ np.ascontiguousarray(scores.T, np.float32)).T
        found = []
        for turn, index in enumerate(points):
            own = slice(turn * n_labels, (turn + 1) * n_labels)
            gradient = penalties[index] * stacked[own]
            gradient[:, -1] = 0
            value = values[turn] + float(np.vdot(gradient, stacked[own])) / 2
            gradient[:, :-1] += slopes[own]
            gradient[:, :-1] -= sums[own, None] * mean
            gradient[:, -1] = sums[own]
            found.append((float(value), gradient))
        return found

    start = np.zeros((n_labels, X.shape[1] + 1), np.float32)
    start[:, -1] = np.log(np.maximum(data.prior, 1e-9))
    searches = []
    for penalty in penalties:
        curvature = np.r_[variance * total / n_labels + penalty, total / n_labels]
        searches.append(
            search(start, partial(np.multiply, 1 / curvature.astype(np.float32)), stopping)
        )
    points = (found.point.astype(np.float64) for found in run_together(searches, evaluate))
    return [Linear(one[:, :-1], one[:, -1] - one[:, :-1] @ mean, "softmax") for one in points]
