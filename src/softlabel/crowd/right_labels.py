"""The default consensus: the model of the crowd, with the inputs as one more opinion."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, log_softmax, logsumexp

from softlabel import targets
from softlabel._types import Array
from softlabel.crowd.accuracy import accuracies
from softlabel.crowd.bayes_error import disagreement
from softlabel.crowd.crowd_fit import Fit, worth_of_each
from softlabel.crowd.crowd_model import Crowd, best_value, correlation_of, fit_crowd, of_votes_alone
from softlabel.crowd.one_coin import one_coin
from softlabel.crowd.overruling import chances_of
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled

# Takes each item's current probabilities; gives what a classifier that never saw the item says.
OutOfFold = Callable[[Array], Array]

_ROUNDS = 3
# The inputs must raise the log likelihood of the votes by this much, which chance seldom does.
_LEAST_GAIN = 3.0
_MOST_SHARPENING = 3.0
# Votes cannot reveal a mistake that all voters share, so this much is spread over all labels.
_DOUBT = 0.04
_RISK = 0.05  # that people make fewer mistakes than the checked votes seem to prove


def blend(
    panel: Panel, rng: np.random.Generator, out_of_fold: OutOfFold | None = None
) -> tuple[Array, Crowd]:
    """Items x labels, before `with_doubt`; and the model, which also judges the annotators."""
    # With a generator of their own, inputs that are no help leave the result as it was.
    log_prior = _by_inputs(panel, rng.spawn(1)[0], out_of_fold) if out_of_fold else None
    crowd = fit_crowd(panel, rng, log_prior)
    return with_lone_votes_upheld(panel, chances_of(crowd, rng, log_prior), crowd), crowd


def with_doubt(panel: Panel, found: Array) -> Array:
    """The chances of being right, which allow for mistakes that all voters share."""
    return panel.with_gold((1 - _DOUBT) * found + _DOUBT / panel.n_labels)


def _by_inputs(panel: Panel, rng: np.random.Generator, out_of_fold: OutOfFold) -> Array | None:
    """Items x labels: the log prior from a classifier that learns the votes' consensus in turns."""
    log_prior = None
    for _ in range(_ROUNDS):
        fit = pooled(panel, one_coin(panel, log_prior).probabilities(), log_prior)
        correlation = correlation_of(fit, rng)
        predicted = out_of_fold(fit.probabilities(correlation).astype(float))
        if (sharpened := _as_prior(predicted, fit, correlation)) is None:
            break
        log_prior = sharpened
    return log_prior


def _as_prior(predicted: Array, fit: Fit, correlation: float) -> Array | None:
    """A classifier's word as a log prior, as sharp as the votes bear out; None if it is no help."""
    panel = fit.panel
    voted = panel.voters > 0
    common = np.log(fit.probabilities(correlation).mean(axis=0) + 1e-9)
    departure = np.log(np.maximum(predicted, 1e-9)) - common
    evidence = (fit.evidence * worth_of_each(panel.voters, correlation)[:, None])[voted]

    def prior(sharpness: float) -> Array:
        return np.asarray(log_softmax(common + sharpness * departure, axis=1))

    def fitness(sharpness: float) -> float:
        return float(logsumexp(prior(sharpness)[voted] + evidence, axis=1).sum())

    best = best_value(fitness, _MOST_SHARPENING)
    return prior(best) if fitness(best) > fitness(0.0) + _LEAST_GAIN else None


def with_lone_votes_upheld(panel: Panel, probabilities: Array, crowd: Crowd | None = None) -> Array:
    """Overrule a lone vote only by as many mistakes as the checked votes prove.

    Where a vote goes against the inputs, the voter may have erred or the item may be unusual. Only
    votes that meet another, or an expert's label, can tell how often it is the first.
    """
    lone = np.flatnonzero((panel.voters > 0) & ~panel.can_be_checked)
    said = panel.shares[lone] > 0
    doubt = (probabilities[lone] * ~said).sum(axis=1)
    if not (doubt >= 0.5).any():
        return probabilities
    who = panel.annotator[np.searchsorted(panel.item, lone)]
    supposed = np.bincount(who, doubt)[who] / np.bincount(who)[who]
    proven = np.minimum(_fewest_mistakes(panel, crowd)[who] / np.maximum(supposed, 1e-9), 1)
    # The second term is under a half, so the vote stands, and it keeps the order of the doubts.
    kept = np.maximum(proven, 1 / (1 + doubt + 1e-6))[:, None]
    found = probabilities.copy()
    found[lone] = kept * probabilities[lone] + (1 - kept) * panel.shares[lone]
    return found


def _fewest_mistakes(panel: Panel, crowd: Crowd | None) -> Array:
    """For each annotator, a lower bound on the share of their votes that are wrong."""
    if not panel.can_be_checked.any():
        return np.zeros(panel.n_annotators)
    paired = panel.voters > 1
    differing = disagreement(panel.counts[paired]).sum()
    # Two people who each err this often, on any label, differ as often as the bound.
    spread = panel.n_labels / (panel.n_labels - 1)
    team = (1 - np.sqrt(max(1 - spread * _at_least(differing, paired.sum()), 0))) / spread
    known = panel.gold >= 0
    missed = 1 - targets.degree_of(panel.shares[known], panel.gold[known])
    team = max(team, _at_least(missed.sum(), known.sum()))
    return np.asarray(np.maximum(team, 1 - accuracies(of_votes_alone(panel, crowd))[2]))


def _at_least(events: float, trials: int) -> float:
    return float(betaincinv(events, trials - events + 1, _RISK)) if events > 0 else 0.0
