"""Fitted models as plain arrays. They predict with NumPy alone, and are what a model file holds."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from softlabel._types import Array, Matrix
from softlabel.errors import InputError
from softlabel.models import matrices
from softlabel.models.scaling import Scaling, Transform

_VALUES_EACH = 2**21


class Predictor(Protocol):
    """Anything that turns checked features into distributions."""

    def predict_proba(self, X: Matrix) -> Array:
        """Rows x labels, summing to 1."""


def predict_in_blocks(predictor: Predictor, X: Matrix) -> Array:
    """Predict a few rows at a time, so that memory stays near the size of the input."""
    n_rows = X.shape[0]
    rows_each = min(_VALUES_EACH * n_rows // max(matrices.stored_values(X), 1), 2**13)
    parts = matrices.row_slices(n_rows, rows_each)
    with np.errstate(over="ignore", invalid="ignore"):
        result = np.concatenate([predictor.predict_proba(matrices.row_view(X, r)) for r in parts])
    if not np.isfinite(result).all():
        row = int(np.isfinite(result).all(axis=1).argmin())
        raise InputError(f"Row {row} of X has values too large to predict from. Check its units.")
    return result


def softmax(scores: Array) -> Array:
    """The softmax of each row."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def to_distributions(scores: Array, link: str) -> Array:
    """Apply a link: "softmax", "sigmoid" then normalise, or "clip" at 0 then normalise."""
    if link == "softmax":
        return softmax(scores)
    if link == "sigmoid":
        return softmax(-np.logaddexp(0.0, -scores))
    require(link == "clip", "link")
    clipped = np.maximum(scores, 1e-12, dtype=np.float64)
    return np.asarray(clipped / clipped.sum(axis=1, keepdims=True))


def require(condition: object, part: str) -> None:
    """Refuse a model whose parts do not fit together."""
    if not condition:
        raise InputError(f"The model's {part} does not fit the rest of it.")


@dataclass(frozen=True)
class Constant:
    """The same distribution for every row."""

    distribution: Array

    def predict_proba(self, X: Matrix) -> Array:
        return np.tile(self.distribution, (X.shape[0], 1))


@dataclass(frozen=True)
class Linear:
    """link(X coef' + intercept), with `coef` as labels x features."""

    coef: Array
    intercept: Array
    link: str = "softmax"

    def __post_init__(self) -> None:
        require(self.coef.ndim == 2 and self.intercept.shape == self.coef.shape[:1], "intercept")

    def predict_proba(self, X: Matrix) -> Array:
        return to_distributions(X @ self.coef.T + self.intercept, self.link)


@dataclass(frozen=True)
class Network:
    """ReLU layers, then a softmax. Each layer's weights are inputs x outputs."""

    scaling: Scaling
    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __post_init__(self) -> None:
        widths = [len(self.scaling.factor), *(len(bias) for bias in self.biases)]
        shapes = list(zip(widths, widths[1:], strict=False))  # noqa: RUF007
        require([weights.shape for weights in self.weights] == shapes, "layer")

    def predict_proba(self, X: Matrix) -> Array:
        return softmax(self.scores(self.scaling.apply(X)))

    def scores(self, scaled: Matrix) -> Array:
        """The logits, from features that are already scaled."""
        signal = scaled @ self.weights[0] + self.biases[0]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            signal = np.maximum(signal, 0) @ weights + biases
        return np.asarray(signal)


@dataclass(frozen=True)
class Neighbours:
    """The weighted mean distribution of the nearest training rows.

    A row of weight 3 takes three of the `n_neighbors` places, and no row takes less than one.
    Rows tied for the last places share them, so that the order of the rows does not matter.
    """

    scaling: Scaling
    rows: Matrix
    y: Array
    weights: Array
    n_neighbors: int

    def __post_init__(self) -> None:
        require(self.rows.shape[0] == len(self.y) == len(self.weights), "training rows")
        require(self.n_neighbors >= 1 and (self.weights > 0).all(), "weights")

    def predict_proba(self, X: Matrix) -> Array:
        scaled = self.scaling.apply(X)
        parts = matrices.row_slices(X.shape[0], _VALUES_EACH // len(self.y))
        return np.concatenate([self._vote(matrices.row_view(scaled, rows)) for rows in parts])

    def _vote(self, scaled: Matrix) -> Array:
        distances = matrices.squared_distances(scaled, self.rows)
        places, k = np.maximum(self.weights, 1.0), min(self.n_neighbors, len(self.y))
        nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
        near = np.take_along_axis(distances, nearest, axis=1)
        order = np.argsort(near, axis=1)
        filled = np.take_along_axis(places[nearest], order, axis=1).cumsum(axis=1)
        last = np.minimum((filled < self.n_neighbors).sum(axis=1, keepdims=True), k - 1)
        radius = np.take_along_axis(near, np.take_along_axis(order, last, axis=1), axis=1)[:, 0]
        blur = 1e-11 * (radius + matrices.squared_norms(scaled))  # rounding in the distances

        query, row = np.nonzero(distances <= (radius + blur)[:, None])
        inside = distances[query, row] < (radius - blur)[query]
        taken = np.bincount(query, places[row] * inside, len(radius))
        tied = np.bincount(query, places[row] * ~inside, len(radius))
        share = np.where(inside, 1.0, np.minimum((self.n_neighbors - taken) / tied, 1.0)[query])
        votes = np.zeros((len(radius), self.y.shape[1]))
        np.add.at(votes, query, (share * self.weights[row])[:, None] * self.y[row])
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Kernel:
    """link(K dual + intercept), where K is the kernel between a row and the `centres`.

    The kernel is exp(-gamma r^2) if `shape` is "gaussian", and exp(-sqrt(gamma) r) if
    "exponential", for the Euclidean distance r after `transform`.
    """

    transform: Transform
    centres: Matrix
    shape: str
    gamma: float
    dual: Array
    intercept: Array
    link: str

    def __post_init__(self) -> None:
        require(self.dual.shape == (self.centres.shape[0], len(self.intercept)), "kernel weights")
        require(self.shape in ("gaussian", "exponential"), "kernel")

    def predict_proba(self, X: Matrix) -> Array:
        # Rounded as the centres were, so that a training row is at distance 0 from itself.
        scaled = self.transform.apply(X, self.centres.dtype).astype(np.float64, copy=False)
        centres, scores = self.centres.astype(np.float64, copy=False), []
        for rows in matrices.row_slices(X.shape[0], 2 * _VALUES_EACH // len(self.dual)):
            distances = matrices.squared_distances(matrices.row_view(scaled, rows), centres)
            scores.append(similarities(distances, self.shape, self.gamma) @ self.dual)
        return to_distributions(np.concatenate(scores) + self.intercept, self.link)


def similarities(squared_distances: Array, shape: str, gamma: float) -> Array:
    """The kernel's values, written over the squared distances."""
    values = np.multiply(squared_distances, gamma, out=squared_distances)
    if shape == "exponential":
        np.sqrt(values, out=values)
    return np.asarray(np.exp(np.negative(values, out=values), out=values))
