"""A loss tied to particular rows, in the layout that the solvers work in."""

from typing import Any, Protocol

import numpy as np

from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.losses import codes
from softlabel.targets import is_top, top_label

_MOST_CHANNELS = 32


class _Loss(Protocol):
    """What is needed here of `Loss`, which itself evaluates through this module."""

    @property
    def terms(self) -> tuple[tuple[float, "_Loss"], ...]: ...

    def _compiled(self, y: Array) -> tuple[int, float, Array | None] | None: ...

    def __call__(self, scores: Array, y: Array) -> tuple[Array, Array]: ...


class BoundLoss:
    """Everything about the targets that a loss needs, worked out once for many evaluations."""

    def __init__(self, loss: _Loss, y: Array, weights: Array, dtype: Any) -> None:
        terms = [(weight, term) for weight, term in loss.terms if weight]
        if not terms:
            raise InputError("Every term of the loss has weight 0. Give one a positive weight.")
        self.y, self.weights = y, weights
        self.own_terms: list[tuple[float, _Loss]] = []
        channels, table = [top_label(y), weights], []
        for weight, term in terms:
            if (compiled := term._compiled(y)) is None:
                self.own_terms.append((weight, term))
                continue
            code, parameter, constant = compiled
            if constant is not None:
                channels.append(constant)
            table.append((code, weight, parameter, y.shape[1] + len(channels) - 1))
        self.table = np.array(table, dtype=np.float64).reshape(-1, 4)
        self.packed = np.empty((y.shape[1] + len(channels), len(y)), dtype)
        self.packed[: y.shape[1]] = y.T
        self.packed[y.shape[1] :] = channels
        if np.isin(self.table[:, 0], codes.ABOUT_THE_TOP).any():
            self._mark_ties()

    def _mark_ties(self) -> None:
        top, n_labels = is_top(self.y), self.y.shape[1]
        rows = np.flatnonzero(top.sum(axis=1) > 1)
        if len(rows) and len(self.packed) > n_labels + _MOST_CHANNELS:
            raise InputError("The loss has too many terms. Join those of one kind.")
        # The kernel knows the tied labels by their being exactly equal, in its own precision.
        degrees = self.packed[:n_labels, rows]
        peak = degrees.max(axis=0)
        self.packed[:n_labels, rows] = degrees = np.where(top[rows].T, peak, degrees)
        self.packed[n_labels + codes.TOP, rows] = -(degrees == peak).sum(axis=0)

    def __call__(self, scores: Array) -> Array:
        """Return each row's weighted value; `scores`, labels x rows, becomes the gradient."""
        from softlabel.losses import kernels  # numba is slow to import

        own = self.own_part(scores, slice(None))
        values = np.empty(scores.shape[1], scores.dtype)
        work = work_buffer(len(scores), len(values), scores.dtype)
        kernels.evaluate(self.table, scores, self.packed, values, work)
        if own is not None:
            values += own[0]
            scores += own[1]
        return values

    def own_part(self, scores: Array, rows: Array | slice) -> tuple[Array, Array] | None:
        """The weighted values and gradient (labels x rows) of the terms written in NumPy."""
        if not self.own_terms:
            return None
        y, weights = self.y[rows], self.weights[rows]
        values, gradient = np.zeros(len(y)), np.zeros(y.shape)
        for weight, term in self.own_terms:
            term_values, term_gradient = _checked_call(term, scores.T.astype(np.float64), y)
            values += weight * term_values
            gradient += weight * term_gradient
        return values * weights, gradient.T * weights


class PlainCrossEntropy:
    """`BoundLoss` of cross-entropy in NumPy, for work that is done before numba would be loaded."""

    def __init__(self, y: Array, weights: Array) -> None:
        self.weights, self.votes = weights, np.ascontiguousarray(y.T * weights)

    def __call__(self, scores: Array) -> Array:
        scores -= scores.max(axis=0)
        fits = np.einsum("ji,ji->i", self.votes, scores)
        totals = np.exp(scores, out=scores).sum(axis=0)
        scores *= self.weights / totals
        scores -= self.votes
        return np.asarray(self.weights * np.log(totals) - fits)


def work_buffer(n_labels: int, n_rows: int, dtype: Any) -> Array:
    """Scratch space for `kernels.evaluate`. Most of it is touched only where top labels tie."""
    from softlabel.losses import kernels

    return np.empty((5 * n_labels + kernels.SPARE_WORK_ROWS + _MOST_CHANNELS + 1, n_rows), dtype)


def _checked_call(term: _Loss, scores: Array, y: Array) -> tuple[Array, Array]:
    result = term(scores, y)
    shapes = [np.shape(part) for part in result] if isinstance(result, tuple) else np.shape(result)
    if shapes != [(len(y),), y.shape]:
        raise InputError(
            f"The loss {term!r} returned shapes {shapes}. It must return (values, gradient), "
            f"with one value a row and a gradient shaped like the scores: {[(len(y),), y.shape]}."
        )
    return np.asarray(result[0]), np.asarray(result[1])
