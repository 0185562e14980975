"""Invented rows for a kernel's centres, since a model file is handed on and must hold no real one.

Each is drawn from a Gaussian around the mean of ten different items that lie near one another. No
vote has a say in it, so it cannot carry one into a held-out prediction.
"""

import numpy as np
from scipy import sparse

from softlabel import matrices
from softlabel._types import Array, Matrix
from softlabel.columns.checking import take
from softlabel.columns.repeats import row_keys

_NEIGHBOURS = 10
_FEWEST_TO_SHARE = 3
_MOST_ROWS_FOR_A_SPREAD = 400
# Standard deviations, as shares of the neighbourhood's and of all the rows'.
_LOCAL_SPREAD, _OVERALL_SPREAD = 0.5, 0.25


def invented_centres(
    rows: Matrix, groups: Array | None, n_centres: int, rng: np.random.Generator
) -> Matrix:
    """A centre near each of the first `n_centres` rows, starting over if there are fewer."""
    distinct = _without_copies(rows)
    # One person's rows may be all but equal, so a neighbourhood takes only one of each group.
    are_many = groups is not None and len(np.unique(groups[distinct])) >= 2 * _NEIGHBOURS
    rows = rows[distinct]
    nearest = _nearest(rows, take(groups, distinct) if are_many else None, n_centres)
    nearest = nearest[np.arange(n_centres) % len(nearest)]
    size = nearest.shape[1]
    starts = np.arange(n_centres + 1) * size

    def mixed(weights: Array, of: Matrix) -> Matrix:
        parts = weights.ravel().astype(rows.dtype), nearest.ravel(), starts
        return sparse.csr_array(parts, shape=(n_centres, len(distinct))) @ of

    centres = mixed(_random_weights(nearest.shape, _LOCAL_SPREAD, rng) + 1 / size, rows)
    if not matrices.is_sparse(rows):
        # All rows have a part in it, so that it is no copy even where the neighbours are alike.
        some = rows[:_MOST_ROWS_FOR_A_SPREAD]
        return centres + _random_weights((n_centres, len(some)), _OVERALL_SPREAD, rng) @ some
    # The words that a single text adds would have one weight, by which they could be picked out.
    filled = matrices.with_values(rows, (rows.data != 0).astype(rows.dtype))
    is_shared = mixed(np.ones(nearest.shape), filled) >= _FEWEST_TO_SHARE
    return sparse.csr_array(centres.multiply(is_shared))


def _without_copies(rows: Matrix) -> Array:
    """The first of each set of equal rows. Sparse rows of just a category or two are no copies."""
    is_kept = np.zeros(rows.shape[0], bool)
    is_kept[np.unique(row_keys(rows), return_index=True)[1]] = True
    return np.flatnonzero(is_kept | (matrices.is_sparse(rows) and np.diff(rows.indptr) <= 2))


def _random_weights(shape: tuple[int, ...], spread: float, rng: np.random.Generator) -> Array:
    """Mixing rows by these gives draws with mean 0, and `spread` squared times their covariance."""
    weights = rng.standard_normal(shape, np.float32) * (spread / shape[1] ** 0.5)
    return np.asarray(weights - weights.mean(axis=1, keepdims=True))


def _nearest(rows: Matrix, groups: Array | None, n_first: int) -> Array:
    """The neighbours of each of the first rows, itself among them, and no two of one group."""
    distances = matrices.squared_distances(rows[:n_first], rows)
    size = min(_NEIGHBOURS, rows.shape[0] if groups is None else len(np.unique(groups)))
    nearest, each = np.empty((len(distances), size), int), np.arange(len(distances))
    for found in nearest.T:
        found[:] = distances.argmin(axis=1)
        distances[(each, found) if groups is None else groups[found, None] == groups] = np.inf
    return np.sort(nearest, axis=1)
