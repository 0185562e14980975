"""Fitted decision trees as plain arrays, whichever library grew them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softlabel import matrices
from softlabel._types import Array, Matrix
from softlabel.model.predictor import require, softmax
from softlabel.model.scaling import Scaling

LEAF = -1
# One tree's (feature, threshold, children), as in `Trees` but numbered from 0.
Nodes = tuple[Array, Array, Array]


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees, which split scaled float32 features.

    A row goes to `children[node, 0]` if its `feature` is at most `threshold`, and otherwise to
    `children[node, 1]`. Children come after their parent. Leaves have the feature `LEAF`, and are
    numbered in the order of the nodes.
    """

    scaling: Scaling
    roots: Array
    feature: Array
    threshold: Array
    children: Array

    def __post_init__(self) -> None:
        n_nodes, splits = len(self.feature), np.flatnonzero(self.feature != LEAF)
        require(self.children.shape == (n_nodes, 2) and len(self.threshold) == n_nodes, "trees")
        below = self.children[splits]
        require(((below > splits[:, None]) & (below < n_nodes)).all(), "branches")
        require(
            ((self.feature >= LEAF) & (self.feature < len(self.scaling.factor))).all(), "splits"
        )

    @classmethod
    def of(cls, scaling: Scaling, trees: Sequence[Nodes]) -> "Trees":
        """Join single trees."""
        features, thresholds, children = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, features[:-1])])
        moved = np.vstack([own + root for own, root in zip(children, roots, strict=True)])
        feature = np.concatenate(features).astype(np.int32)
        return cls(scaling, roots, feature, np.concatenate(thresholds), moved.astype(np.int32))

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all trees."""
        return int(np.count_nonzero(self.feature == LEAF))

    def leaves(self, X: Matrix) -> Array:
        """The leaf that each row reaches, as trees x rows."""
        scaled, number = self.scaling.apply(X, np.float32), np.cumsum(self.feature == LEAF) - 1
        rows_each = min(2**18 // len(self.roots), 2**22 // X.shape[1])
        parts = matrices.row_slices(X.shape[0], rows_each)
        return np.hstack([number[self._descend(matrices.dense(scaled[rows]))] for rows in parts])

    def _descend(self, X: Array) -> Array:
        node = np.repeat(self.roots, len(X))
        row = np.tile(np.arange(len(X)), len(self.roots))
        moving = np.flatnonzero(self.feature[node] != LEAF)
        while len(moving):
            at = node[moving]
            goes_right = X[row[moving], self.feature[at]] > self.threshold[at]
            node[moving] = at = self.children[at, goes_right.view(np.int8)]
            moving = moving[self.feature[at] != LEAF]
        return node.reshape(len(self.roots), len(X))


@dataclass(frozen=True)
class Forest:
    """The mean of the distributions in the leaves that a row reaches."""

    trees: Trees
    distributions: Array

    def __post_init__(self) -> None:
        require(len(self.distributions) == self.trees.n_leaves, "leaves")

    def predict_proba(self, X: Matrix) -> Array:
        total = np.zeros((X.shape[0], self.distributions.shape[1]))
        for leaves in self.trees.leaves(X):
            total += self.distributions[leaves]
        return np.asarray(total / total.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Boosted:
    """The softmax of `intercept` plus the leaves' values. Tree t adds to label t modulo labels."""

    trees: Trees
    values: Array
    intercept: Array

    def __post_init__(self) -> None:
        require(self.values.shape == (self.trees.n_leaves,), "leaves")

    def predict_proba(self, X: Matrix) -> Array:
        scores = []
        for rows in matrices.row_slices(X.shape[0], 2**22 // len(self.trees.roots)):
            steps = self.values[self.trees.leaves(X[rows])]
            scores.append(steps.reshape(-1, len(self.intercept), steps.shape[1]).sum(axis=0).T)
        return softmax(np.vstack(scores) + self.intercept)
