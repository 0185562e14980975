"""Two ways to the nearest distribution: from any scores, and from the odds of pairs of labels."""

import math

import numpy as np

from softlabel._types import Array


def project(values: Array, steps: Array | float = 1.0) -> Array:
    """max(values - t steps, 0), with each row's t such that the row sums to 1.

    That is the nearest distribution, where a label's squared difference has the weight 1 / steps.
    Each pass drops the labels that fall below 0 (Michelot 1986), and most data needs one or two.
    """
    weights = np.full_like(values, steps)
    for _ in range(values.shape[1]):
        shift = (np.einsum("ij->i", values) - 1) / np.einsum("ij->i", weights)
        moved = values - shift[:, None] * weights
        if not (moved < 0).any():
            break
        kept = moved > 0
        values, weights = values * kept, weights * kept
    return np.asarray(moved)


def couple(log_odds: Array) -> Array:
    """The distribution that best agrees with the log-odds of j over k, for each pair j < k.

    The second method of Wu, Lin and Weng (JMLR 2004), as in LIBSVM.
    """
    n_labels = math.isqrt(2 * log_odds.shape[1]) + 1
    first, second = np.triu_indices(n_labels, 1)
    wins = np.zeros((len(log_odds), n_labels, n_labels))
    wins[:, first, second] = 1 / (1 + np.exp(-np.clip(log_odds, -16, 16)))
    wins[:, second, first] = 1 - wins[:, first, second]
    form = np.eye(n_labels) * (wins**2).sum(axis=1)[:, None] - wins * wins.transpose(0, 2, 1)
    # On the simplex, adding 1 to every entry moves no minimum, and it makes the form invertible.
    return np.asarray(np.linalg.solve(form + 1, np.ones(n_labels)))
