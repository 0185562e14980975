"""The predictor of PT-Bayes."""

from dataclasses import dataclass

import numpy as np

from softlabel import matrices
from softlabel._types import Array, Matrix
from softlabel.model.predictor import require, softmax
from softlabel.model.scaling import Scaling


@dataclass(frozen=True)
class Gaussians:
    """The softmax over labels j of offsets[j] - ||(x - means[j]) whitening[j]||^2 / 2.

    Each label's whitening is a matrix, or only the diagonal of one.
    """

    scaling: Scaling
    means: Array
    whitening: Array
    offsets: Array

    def __post_init__(self) -> None:
        require(self.means.shape == (len(self.offsets), len(self.scaling.factor)), "means")
        require(self.whitening.shape[:2] == self.means.shape, "covariances")

    def predict_proba(self, X: Matrix) -> Array:
        scaled = self.scaling.apply(X)
        if self.whitening.ndim == 2:
            precisions = self.whitening**2
            squares = scaled**2 @ precisions.T - 2 * scaled @ (self.means * precisions).T
            squares += (self.means**2 * precisions).sum(axis=1)
        else:
            pairs = zip(self.means, self.whitening, strict=True)
            squares = np.transpose([matrices.squared_norms(scaled @ w - m @ w) for m, w in pairs])
        return softmax(self.offsets - squares / 2)
