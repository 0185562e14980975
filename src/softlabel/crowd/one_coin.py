"""Models in which a vote is right or a random slip: with a skill for each person, or one for all.

They cannot learn who confuses which labels. But nor can they take a habit that some annotators
share for the right label, as a confusion matrix can.
"""

import numpy as np

from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit, to_probabilities
from softlabel.crowd.kernels import PRIOR_VOTES
from softlabel.crowd.panel import Panel, has_settled

_MAX_ITERATIONS, _STEP = 30, 0.8
_USUAL_ACCURACY, _ASSUMED_VOTES = 0.8, 5.0
_LEAST_KNOWING, _MOST_KNOWING = 0.01, 0.995


def one_coin(panel: Panel, log_prior: Array | None = None) -> Fit:
    """Each vote counts by how often its annotator was right on the other items."""
    if log_prior is None:
        # It stays fixed. Refitted, a common label would swallow the rare ones where votes are weak.
        log_prior = np.log((panel.shares.sum(axis=0) + 1) / (panel.n_items + panel.n_labels))
    cells = panel.item.astype(np.int64) * panel.n_labels + panel.label
    others = np.bincount(panel.annotator, panel.weight)[panel.annotator] - panel.weight
    belief = panel.with_gold(panel.shares.astype(np.float32))
    for _ in range(_MAX_ITERATIONS):
        own = panel.weight * belief.ravel()[cells]
        hits = np.bincount(panel.annotator, own)[panel.annotator] - own
        accuracy = (hits + PRIOR_VOTES * _team_accuracy(panel, own)) / (others + PRIOR_VOTES)
        right, wrong = _log_chances(accuracy, panel.n_labels)
        scores = np.bincount(cells, panel.weight * (right - wrong), belief.size)
        scores = (scores.reshape(belief.shape) + log_prior).astype(np.float32)
        found = panel.with_gold(to_probabilities(scores))
        if has_settled(belief, found):
            break
        belief += _STEP * (found - belief)
    return _fit(panel, log_prior, accuracy)


def all_alike(panel: Panel, belief: Array, log_prior: Array | None = None) -> Fit:
    """The majority, as sure as it can be of votes that are right as often as `belief` says."""
    accuracy = _team_accuracy(panel, panel.weight * belief[panel.item, panel.label])
    prior = np.zeros(panel.n_labels) if log_prior is None else log_prior
    return _fit(panel, prior, np.full(len(panel.item), accuracy))


def _team_accuracy(panel: Panel, hits: Array) -> float:
    votes = panel.weight.sum(dtype=float) + _ASSUMED_VOTES
    return float((hits.sum(dtype=float) + _ASSUMED_VOTES * _USUAL_ACCURACY) / votes)


def _log_chances(accuracy: Array, n_labels: int) -> tuple[Array, Array]:
    """Of a vote for the right label, and of one for a given wrong label."""
    knowing = np.clip((accuracy * n_labels - 1) / (n_labels - 1), _LEAST_KNOWING, _MOST_KNOWING)
    guessed = (1 - knowing) / n_labels
    return np.log(knowing + guessed), np.log(guessed)


def _fit(panel: Panel, log_prior: Array, accuracy: Array) -> Fit:
    right, wrong = _log_chances(accuracy, panel.n_labels)
    logs = np.repeat(wrong.astype(np.float32)[:, None], panel.n_labels, axis=1)
    logs[np.arange(len(logs)), panel.label] = right
    return Fit(panel, log_prior.astype(np.float32), logs)
