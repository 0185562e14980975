"""The losses of the two support-vector methods, which act on scores with no softmax."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from softlabel import matrices
from softlabel._types import Array, Matrix
from softlabel.losses import Loss
from softlabel.model.nearby import similarities
from softlabel.targets import top_shares


@dataclass(frozen=True)
class SphericalInsensitive(Loss):
    """LDL-SVR: max(0, r / 4 - epsilon)^2, for the distance r from the scores to logit(d)."""

    epsilon: float
    convex = True

    def __call__(self, scores: Array, y: Array) -> tuple[Array, Array]:
        filled = np.where(y > 0, y, 1 / (10 * y.shape[1]))
        filled = np.minimum(filled / filled.sum(axis=1, keepdims=True), 1 - 1e-12)
        errors = scores - np.log(filled / (1 - filled))
        distance = np.linalg.norm(errors, axis=1)
        excess = np.maximum(distance / 4 - self.epsilon, 0)
        return excess**2, errors * (excess / (2 * np.maximum(distance, 1e-300)))[:, None]


@dataclass(frozen=True)
class OneVsRestHinge(Loss):
    """sum_j max(0, 1 - s_j f_j)^2, where s_j is 1 for the top label and otherwise -1.

    Where top labels tie, it is the mean over each of them.
    """

    convex = True

    def __call__(self, scores: Array, y: Array) -> tuple[Array, Array]:
        top = top_shares(y)
        under, over = np.maximum(1 - scores, 0), np.maximum(1 + scores, 0)
        values = top * under**2 + (1 - top) * over**2
        return values.sum(axis=1), 2 * ((1 - top) * over - top * under)


def gaussian_features(
    X: Matrix, centres: Matrix, centre_weights: Array, gamma: float | None
) -> tuple[Array, Array, float]:
    """Features whose products are the Gaussian kernel, exactly so if the centres are all rows.

    The centres are rows of X, in its order. Returns the features, the Cholesky factor L of the
    centres' kernel (weights W on the features are the dual weights inv(L') W), and gamma. For
    None, its width is the mean distance between centres.
    """
    distances = matrices.squared_distances(centres, centres)
    if gamma is None:
        pairs = centre_weights.sum() ** 2 - centre_weights @ centre_weights
        width = centre_weights @ np.sqrt(distances) @ centre_weights / (pairs or 1.0)
        gamma = float(1 / (2 * width**2)) if width > 0 else 1.0
    kernel = similarities(distances, "gaussian", gamma)
    kernel[np.diag_indices_from(kernel)] += 1e-9  # repeated rows make it singular
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    if X.shape[0] == len(factor):
        return np.ascontiguousarray(factor), factor, gamma
    features = np.empty((X.shape[0], len(factor)))
    for rows in matrices.row_slices(len(features), 1024):  # in parts, so that Ctrl-C is heard
        cross = similarities(matrices.squared_distances(X[rows], centres), "gaussian", gamma)
        features[rows] = linalg.solve_triangular(factor, cross.T, lower=True, check_finite=False).T
    return features, factor, gamma
