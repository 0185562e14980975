"""The objectives that couple rows through clusters of their distributions: EDL-LRL and LDL-LDM.

Scores and probabilities are labels x rows here, as in the solver, and each loss takes all rows.
"""

from typing import Any

import numpy as np

from softlabel._types import Array
from softlabel.losses import CrossEntropy, SquaredError
from softlabel.solvers.linear import BlockLoss, penalised
from softlabel.solvers.row_blocks import Block

# Singular values are taken as sqrt(s^2 + this^2), which rounds off the nuclear norm's kinks.
_NUCLEAR_SMOOTHING = 1e-4


def cluster_rows(y: Array, weights: Array, n_clusters: int, random_state: Any) -> list[Array]:
    """The rows of each k-means cluster of the distributions; none for `n_clusters` 0."""
    n_clusters = min(n_clusters, len(np.unique(y.round(6), axis=0)))
    if not n_clusters:
        return []
    from sklearn.cluster import KMeans

    means = KMeans(n_clusters, n_init=1, random_state=random_state)
    labels = means.fit(y, sample_weight=weights).labels_
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def low_rank_loss(clusters: list[Array], rank_weight: float, block: Block) -> BlockLoss:
    """EDL-LRL: half the squared error, plus the nuclear norm of each cluster's predictions."""

    def nuclear_norms(p: Array) -> tuple[float, Array]:
        value, slope = 0.0, np.zeros_like(p)
        for rows in clusters:
            weighted = p[:, rows] * block.weights[rows]
            squares, vectors = np.linalg.eigh(weighted @ p[:, rows].T)
            singular = np.sqrt(np.abs(squares) + _NUCLEAR_SMOOTHING**2)
            value += singular.sum()
            slope[:, rows] = (vectors / singular) @ vectors.T @ weighted
        return rank_weight * value, rank_weight * slope

    return penalised(0.5 * SquaredError(), nuclear_norms, block)


def manifold_matrix(y: Array, weights: Array) -> Array:
    """I - Z, where column j of Z rebuilds label j from the others with weights that sum to 1."""
    n_labels = y.shape[1]
    products, matrix = y.T @ (y * weights[:, None]), np.eye(n_labels)
    for label in range(n_labels):
        others = np.arange(n_labels) != label
        cross = products[others, label]
        local = products[np.ix_(others, others)] - cross - cross[:, None] + products[label, label]
        local += np.eye(n_labels - 1) * 1e-3 * (np.trace(local) if np.trace(local) > 1e-12 else 1)
        rebuilt = np.linalg.solve(local, np.ones(n_labels - 1))
        matrix[others, label] = -rebuilt / rebuilt.sum()
    return matrix


def manifold_loss(
    clusters: list[Array], global_weight: float, local_weight: float, block: Block
) -> BlockLoss:
    """LDL-LDM: the KL divergence, plus how badly predicted labels rebuild one another."""
    parts: list[tuple[Any, Array]] = []
    subsets: list[tuple[Any, float]] = [(slice(None), global_weight)]
    subsets += [(rows, local_weight) for rows in clusters if len(clusters) > 1]
    for rows, weight in subsets:
        matrix = manifold_matrix(block.y[rows], block.weights[rows])
        parts.append((rows, 2 * weight * matrix @ matrix.T))

    def rebuilding_errors(p: Array) -> tuple[float, Array]:
        slope = np.zeros_like(p)
        for rows, form in parts:
            slope[:, rows] += form @ p[:, rows]
        slope *= block.weights
        return float((p * slope).sum() / 2), slope

    return penalised(CrossEntropy(), rebuilding_errors, block)
