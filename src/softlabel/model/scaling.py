"""What `standardize` does to features, and the column statistics that decide it."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from softlabel import matrices
from softlabel._types import Array, Matrix
from softlabel.errors import InputError

_VALUES_EACH = 2**15  # temporaries of this size stay in cache


class Transform(Protocol):
    """A fitted map of the features."""

    def apply(self, X: Matrix, dtype: Any = np.float64) -> Matrix:
        """The mapped features."""


@dataclass(frozen=True)
class Scaling:
    """The map (x - centre) * factor, for each column."""

    centre: Array
    factor: Array

    def __post_init__(self) -> None:
        if self.centre.ndim != 1 or self.centre.shape != self.factor.shape:
            raise InputError("The scaling's arrays differ in shape.")

    @classmethod
    def identity(cls, n_features: int) -> "Scaling":
        """The scaling that changes nothing."""
        return cls(np.zeros(n_features), np.ones(n_features))

    def apply(self, X: Matrix, dtype: Any = np.float64) -> Matrix:
        """Scale `X`. Sparse input stays sparse."""
        if not matrices.is_sparse(X):
            scaled = np.empty(X.shape, dtype)
            for rows in matrices.row_slices(len(X), _VALUES_EACH // X.shape[1]):
                np.multiply(X[rows] - self.centre, self.factor, out=scaled[rows])
            return scaled
        result = matrices.with_values(X, X.data * self.factor[X.indices])
        if self.centre.any():
            shift = type(X)((self.centre * self.factor)[None, :])
            result = result - type(X)(np.ones((X.shape[0], 1))) @ shift
        return result.astype(dtype, copy=False)


@dataclass(frozen=True)
class Moments:
    """Weighted statistics of each column. `density` is its share of non-zero values."""

    total_weight: float
    mean: Array
    variance: Array
    density: Array

    @classmethod
    def of(cls, X: Matrix, weights: Array) -> "Moments":
        """The statistics of a matrix in memory."""
        origin = origin_of(X)
        values_each = max(_VALUES_EACH, 8 * X.shape[1])
        rows_each = values_each * X.shape[0] // max(matrices.stored_values(X), 1)
        parts = matrices.row_slices(X.shape[0], rows_each)
        sums = sum(column_sums(matrices.row_view(X, r), weights[r], origin) for r in parts)
        return cls.from_sums(np.asarray(sums), float(weights.sum()), origin)

    @classmethod
    def from_sums(cls, sums: Array, total_weight: float, origin: Array) -> "Moments":
        """The statistics from `column_sums` added over all rows."""
        if not np.isfinite(sums).all():
            column = int(np.isfinite(sums).all(axis=0).argmin())
            raise InputError(
                f"Column {column} of X holds NaN, infinity, or values too large to square. "
                "Repair or rescale it."
            )
        offset, square, density = sums / total_weight
        variance = square - offset**2
        # Below this, the variance of a constant column is only rounding.
        variance[variance <= 1e-12 * square + 1e-28 * origin**2] = 0.0
        return cls(total_weight, origin + offset, variance, density)

    def scaling(self, standardize: bool, sparse_input: bool) -> Scaling:
        """The scaling that `standardize` stands for.

        A dense column gets mean 0 and variance 1. One that is nearly all zeros keeps its zeros,
        and its other values get a mean square of 1: dividing by its tiny deviation would let rare
        flags drown everything else. A sparse matrix is divided by a single number, to rows of
        mean squared length 1, since the relative sizes of its columns (TF-IDF) carry meaning.
        """
        unchanged = Scaling.identity(len(self.mean))
        if not standardize:
            return unchanged
        if sparse_input:
            return self.with_unit_rows(unchanged)
        square = self.variance + self.mean**2
        rare = self.density < matrices.SPARSE_DENSITY
        size = np.where(rare, square / np.maximum(self.density, 1e-300), self.variance)
        return Scaling(np.where(rare, 0.0, self.mean), inverse_or_zero(np.sqrt(size)))

    def with_unit_rows(self, scaling: Scaling) -> Scaling:
        """`scaling` times one number, so that the rows' mean squared length is 1."""
        squares = (self.variance + (self.mean - scaling.centre) ** 2) * scaling.factor**2
        return Scaling(scaling.centre, scaling.factor / np.sqrt(squares.sum() or 1.0))


def inverse_or_zero(values: Array) -> Array:
    """1 / values, and 0 for 0, so that a constant column has no effect."""
    return np.asarray(np.divide(1.0, values, out=np.zeros_like(values), where=values > 0))


def origin_of(X: Matrix) -> Array:
    """A point near the data to measure from, so that large offsets lose no precision."""
    return matrices.dense(X[:1]).ravel().astype(np.float64)


def column_sums(X: Matrix, weights: Array, origin: Array) -> Array:
    """Weighted sums of x - origin, of its square, and of x != 0: an array of 3 x columns."""
    with np.errstate(over="ignore", invalid="ignore"):
        if matrices.is_sparse(X):
            values, each = X.data - origin[X.indices], np.repeat(weights, np.diff(X.indptr))
            first, second, non_zero, stored = (
                np.bincount(X.indices, each * part, X.shape[1])
                for part in (values, values**2, X.data != 0, 1.0)
            )
            full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
            absent = np.where(full, 0.0, weights.sum() - stored)
            return np.array([first - absent * origin, second + absent * origin**2, non_zero])
        shifted = X - origin
        first = weights @ shifted
        second = weights @ np.square(shifted, out=shifted)
        return np.array([first, second, weights @ np.not_equal(X, 0, out=shifted)])
