"""The two support-vector methods."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from softlabel.estimators.linear import LinearModel
from softlabel.estimators.parameters import generator
from softlabel.losses import Loss
from softlabel.model.layers import Linear
from softlabel.model.nearby import Kernel
from softlabel.model.predictor import Predictor
from softlabel.solvers.support_vectors import (
    OneVsRestHinge,
    SphericalInsensitive,
    gaussian_features,
)
from softlabel.solvers.training_set import TrainingSet

_MOST_KERNEL_VALUES = 2**27


@dataclass(eq=False, repr=False)
class LDL_SVR(LinearModel):
    """Support-vector regression of the degrees' logits, with one dead zone for all labels.

    J = (1/2) ||W||^2 + C sum_i max(0, r_i / 4 - epsilon)^2, where r_i is the distance from a
    row's outputs to its logits. The prediction is the sigmoid of the outputs, normalised.

    Geng and Hou, Pre-release Prediction of Crowd Opinion on Movies by Label Distribution
    Learning, IJCAI 2015. As in Geng's package, a degree of 0 is taken as 1 / (10 labels). Both
    published forms of the reweighting iteration miss the minimum of J, so this uses L-BFGS.

    Args:
        C: The weight of the loss.
        epsilon: A quarter of the dead zone's radius.
        kernel: "rbf" as in the original, or "linear" as in the LDL-HR paper.
        gamma: Of exp(-gamma r^2). None is 1 / (2 sigma^2), for the mean training distance sigma.
        max_centres: The RBF kernel is exact up to this many rows. Beyond, it is approximated on
            that many random rows, or fewer if their kernel would pass 1 GB.
        standardize: As in `LinearClassifier`.
        max_iter: As in `LinearClassifier`.
        tol: As in `LinearClassifier`.
        random_state: Chooses the centres.

    Examples:
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> model = sl.LDL_SVR().fit(X, np.hstack([X, 1 - X]))
        >>> model.predict_proba([[0.3], [0.7]]).round(1).tolist()
        [[0.3, 0.7], [0.7, 0.3]]
    """

    _link = "sigmoid"

    C: float = 1.0
    _: KW_ONLY
    epsilon: float = 0.1
    kernel: str = "rbf"
    gamma: float | None = None
    max_centres: int = 3000
    standardize: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-7
    random_state: Any = 0

    def _loss(self) -> Loss:
        return SphericalInsensitive(self.epsilon)

    def _penalty(self) -> float:
        return 1 / self.C

    def _sums_over_rows(self) -> bool:
        return self.kernel == "linear"

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: TrainingSet) -> Iterator[Predictor]:
        if all(model.kernel == "linear" for model in models):
            return super()._fit_each(models, data)
        return (m._fit_rbf(data) if m.kernel == "rbf" else m._fit(data) for m in models)

    def _fit_rbf(self, data: TrainingSet) -> Kernel:
        scaling = data.distance_scaling(self.standardize)
        X = scaling.apply(data.X)
        n_centres = min(self.max_centres, max(_MOST_KERNEL_VALUES // len(data), 100))
        chosen = np.sort(generator(self.random_state).permutation(len(data))[:n_centres])
        features, factor, gamma = gaussian_features(X, X[chosen], data.weights[chosen], self.gamma)
        inner = LDL_SVR(**{**self.get_params(), "kernel": "linear", "standardize": False})
        linear = inner._fit(TrainingSet(features, data.y, data.weights))
        assert isinstance(linear, Linear)
        self.n_iter_ = inner.n_iter_
        dual = solve_triangular(factor, linear.coef.T, lower=True, trans="T")
        return Kernel(scaling, X[chosen], "gaussian", gamma, dual, linear.intercept, self._link)


@dataclass(eq=False, repr=False)
class OneVsRestSVM(LinearModel):
    """A linear SVM for each label against the rest, trained on the top label.

    J = (1/2) ||W||^2 + C sum_ij max(0, 1 - s_ij f_ij)^2, with s_ij = 1 on the top label and -1
    elsewhere (Cortes and Vapnik 1995). The LDL-HR paper does not say which hinge it used. This
    one is squared, as in LIBLINEAR's default: with the plain hinge, weak features make every
    machine the constant -1, and the winning label is then decided by rounding. The probabilities
    are the softmax of the outputs, and are not calibrated.

    Examples:
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> model = sl.make("svm").fit(X, np.hstack([X, 1 - X]))
        >>> model.predict([[0.2], [0.8]]).tolist()
        [1, 0]
    """

    C: float = 1.0
    _: KW_ONLY
    standardize: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-7

    def _loss(self) -> Loss:
        # Scaled so that its curvature is near that which the preconditioner assumes.
        return 0.125 * OneVsRestHinge()

    def _penalty(self) -> float:
        return 0.125 / self.C
