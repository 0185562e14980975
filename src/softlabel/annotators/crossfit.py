"""What a classifier says of each item's inputs, without having seen that item's votes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.extmath import randomized_svd

from softlabel import matrices
from softlabel._types import Array
from softlabel.columns import checking
from softlabel.columns.encoder import TableEncoder
from softlabel.columns.repeats import count_groups
from softlabel.data import Data
from softlabel.errors import InputWarning
from softlabel.estimators.linear import SA_BFGS
from softlabel.estimators.registry import method_of
from softlabel.estimators.wrapper import taking_distributions
from softlabel.model.scaling import Moments
from softlabel.model_selection import TopLabelKFold, tune

_FOLDS = 5
_AXES, _MOST_ROWS_FOR_AXES = 200, 20_000
_ALPHAS = [0.01, 0.1, 1.0, 10.0]


@dataclass
class Crossfit:
    """Out-of-fold predictions of one data set, for targets that may change from call to call.

    Attributes:
        grid: The settings to choose among. The first call settles them.
        encode: From inputs to what the estimator takes. `X` is its result for the data.
        predicted: The result of the last call.
    """

    estimator: Any
    grid: dict[str, list[Any]]
    encode: Callable[[Any], Any]
    X: Any
    groups: Array | None
    splits: list[tuple[Array, Array]]
    predicted: Array | None = None

    @classmethod
    def of(cls, data: Data, estimator: Any, seed: int, embed: str | None = None) -> Self | None:
        """None if `data` has no inputs, or too few items to learn from them.

        Without an estimator it uses logistic regression on the inputs' principal axes, which is
        quick enough to repeat many times.
        """
        if not data.X.shape[1]:
            return None
        if count_groups(data.X, data.groups) < 2 * _FOLDS:
            warnings.warn(
                "There are too few items or groups to train a model, so the result rests on "
                "votes alone.",
                InputWarning,
                stacklevel=3,
            )
            return None
        splits = list(TopLabelKFold(_FOLDS, random_state=seed).split(data.X, data.y, data.groups))
        if estimator is None:
            encode, X = principal_axes(data.X, embed, seed)
            quick = SA_BFGS(standardize=False, tol=1e-6)
            return cls(quick, {"alpha": _ALPHAS}, encode, X, data.groups, splits)
        grid = named.grid if (named := method_of(estimator)) else {}
        if embed is not None:
            estimator = taking_distributions(clone(estimator)).set_embedding(embed)
        return cls(estimator, grid, lambda X: X, data.X, data.groups, splits)

    def __call__(self, y: Array, weights: Array | None = None) -> Array:
        """Items x labels, each row from a model of `y` that was trained on other folds."""
        tuning = tune(
            self.estimator, self.X, y, self.grid, metric="kl_divergence", cv=self.splits,
            groups=self.groups, sample_weight=weights, refit=False,
        )  # fmt: skip
        best = tuning.best_params
        self.grid = {name: [value] for name, value in best.items()}
        self.predicted = np.empty(y.shape)
        self.predicted[tuning.rows] = tuning.predictions[tuning.candidates.index(best)]
        return self.predicted

    def predict_new(self, X: Any, y: Array, weights: Array | None = None) -> Array:
        """Predictions for other items, from one model of all of `y`. Call the object first."""
        settings = {name: values[0] for name, values in self.grid.items()}
        model = taking_distributions(clone(self.estimator).set_params(**settings))
        return model.fit(self.X, y, weights, self.groups).predict_proba(self.encode(X))


def principal_axes(X: Any, embed: str | None, seed: int) -> tuple[Callable[[Any], Array], Array]:
    """A map from inputs to a few dense columns, and its result for X. It learns from no vote."""
    is_table = checking.is_frame(X) or embed is not None
    to_matrix = TableEncoder.fit(X, None, embed).transform if is_table else checking.checked_matrix
    matrix = to_matrix(X)
    moments = Moments.of(matrix, np.ones(matrix.shape[0]))
    scaling = moments.with_unit_rows(moments.scaling(True, matrices.is_sparse(matrix)))
    scaled, axes = scaling.apply(matrix, np.float32), None
    if matrix.shape[1] > _AXES:
        rows = np.random.default_rng(seed).permutation(matrix.shape[0])[:_MOST_ROWS_FOR_AXES]
        axes = randomized_svd(scaled[rows], _AXES, n_iter=2, random_state=seed)[2].T

    def project(rows: Any) -> Array:
        return matrices.dense(rows if axes is None else rows @ axes)

    return lambda new: project(scaling.apply(to_matrix(new), np.float32)), project(scaled)
