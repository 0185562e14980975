"""Features made ready for the methods that regress the degrees themselves, with no softmax."""

from functools import cached_property

import numpy as np

from softlabel import matrices
from softlabel._types import Array
from softlabel.errors import InputError
from softlabel.model.layers import Linear
from softlabel.solvers.training_set import TrainingSet

_MOST_TO_DECOMPOSE = 8000


class Design:
    """Products with Z, the scaled features less their mean. A sparse matrix stays sparse.

    Coefficients are features x labels, and sums over rows are weighted. Fitted rows are stored by
    column, since NumPy is slow along a short axis.
    """

    def __init__(self, data: TrainingSet, standardize: bool) -> None:
        self.scaling = data.distance_scaling(standardize)
        self.X = self.scaling.apply(data.X)
        self.weights, self._shares = data.weights, data.weights / data.weights.sum()
        self.mean = self.average(self.X)

    def average(self, rows: Array) -> Array:
        """The mean row."""
        return np.asarray(self._shares @ rows)

    def times(self, coef: Array) -> Array:
        """Z coef."""
        return np.asarray((coef.T @ self.X.T).T - self.mean @ coef)

    def correlate(self, rows: Array) -> Array:
        """Z' rows."""
        return np.asarray((self.weights * (rows - self.average(rows)).T @ self.X).T)

    def curvature_times(self, coef: Array) -> Array:
        """Z' Z coef, by the cheaper way."""
        if len(coef) ** 2 < min(2 * matrices.stored_values(self.X), 2**22):
            return np.asarray(self._products @ coef)
        return self.correlate(self.times(coef))

    def ridge(self, rows: Array, alpha: Array | float) -> Array:
        """The coefficients that minimise ||Z coef - rows||^2 + alpha ||coef||^2, intercept free.

        Each column of `rows` may have its own alpha.
        """
        values, vectors = self._spectrum
        shrunk = 1 / (values[:, None] + alpha)
        if not self._wide:
            return np.asarray(vectors @ (shrunk * (vectors.T @ self.correlate(rows))))
        roots = np.sqrt(self.weights)[:, None]
        return self.correlate(vectors @ (shrunk * (vectors.T @ (roots * rows))) / roots)

    def predictor(self, coef: Array, intercept: Array) -> Linear:
        """The projection of Z coef + intercept on the simplex, in the units of X."""
        in_units = coef.T * self.scaling.factor
        shift = self.mean @ coef + in_units @ self.scaling.centre
        return Linear(in_units, intercept - shift, "simplex")

    @property
    def _wide(self) -> bool:
        return bool(self.X.shape[1] > self.X.shape[0])

    @cached_property
    def _products(self) -> Array:
        weighted = self.X * np.sqrt(self.weights)[:, None]
        products = matrices.dense(weighted.T @ weighted)
        return np.asarray(products - self.weights.sum() * np.outer(self.mean, self.mean))

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """The eigenvalues that are not 0, and their vectors, of Z' Z or of the smaller Z Z'."""
        if min(self.X.shape) > _MOST_TO_DECOMPOSE:
            raise InputError(
                f"This method needs at most {_MOST_TO_DECOMPOSE:,} rows or at most as many "
                f"features, but X has the shape {self.X.shape}. Reduce the features first."
            )
        if self._wide:
            along, roots = self.X @ self.mean, np.sqrt(self.weights)
            products = matrices.dense(self.X @ self.X.T) + self.mean @ self.mean
            products = (products - along - along[:, None]) * roots * roots[:, None]
        else:
            products = self._products
        values, vectors = np.linalg.eigh(products)
        real = values > 1e-12 * values[-1]
        return values[real], vectors[:, real]
