"""What every method of label enhancement shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from softlabel import matrices
from softlabel._types import Array, Matrix
from softlabel.columns import checking
from softlabel.columns.encoder import TableEncoder
from softlabel.errors import InputError
from softlabel.estimators.base import check_lengths
from softlabel.estimators.parameters import check_parameters
from softlabel.model.predictor import softmax
from softlabel.solvers.training_set import TrainingSet


class Enhancer(BaseEstimator):  # type: ignore[misc]
    """A subclass writes `_scores`."""

    temperature: float
    standardize: bool

    def fit_transform(self, X: Any, relevant: Any) -> Array:
        """A distribution for each row, with the columns of `relevant`.

        Args:
            X: The features: an array, a sparse matrix, or a frame that may hold text.
            relevant: Rows x labels: 1 where the label applies to the row, and otherwise 0.
        """
        check_parameters(self)
        labels = _checked(relevant)
        return softmax(self._scores(self._scaled(X, labels), labels) / self.temperature)

    def _scaled(self, X: Any, labels: Array) -> Matrix:
        weights = np.ones(len(labels))
        if checking.is_frame(X):
            check_lengths(len(X), len(labels))
            X = TableEncoder.fit(X, weights, None).transform(X)
        matrix = checking.checked_matrix(X)
        check_lengths(matrix.shape[0], len(labels))
        data = TrainingSet(matrix, labels, weights, sparse_input=matrices.is_sparse(X))
        return data.distance_scaling(self.standardize).apply(matrix)

    def _scores(self, X: Matrix, relevant: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Baseline(Enhancer):
    """softmax(relevant / temperature), whatever the features: the method to beat.

    Examples:
        >>> y = sl.enhancement.Baseline().fit_transform([[0], [1]], [[1, 0], [1, 1]])
        >>> y.round(2).tolist()
        [[0.73, 0.27], [0.5, 0.5]]
    """

    temperature: float = 1.0

    def _scaled(self, X: Any, labels: Array) -> Matrix:
        return X

    def _scores(self, X: Matrix, relevant: Array) -> Array:
        return relevant


def _checked(relevant: Any) -> Array:
    try:
        labels = matrices.dense(relevant).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"relevant must hold 0 and 1, a column a label ({error}).") from error
    if labels.ndim != 2 or min(labels.shape) < 2:
        raise InputError(
            f"relevant has shape {labels.shape}. Give at least two rows, and one column for each "
            "of at least two labels."
        )
    if (others := (labels != 0) & (labels != 1)).any():
        raise InputError(
            f"relevant must hold only 0 and 1, but row {others.any(axis=1).argmax()} holds "
            f"{labels[others][0]:g}. For distributions, use sl.enhancement.binarize first."
        )
    return labels
