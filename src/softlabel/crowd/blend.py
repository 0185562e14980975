"""The default consensus: two annotator models, weighted and tempered by votes that they predict."""

from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, logsumexp

from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit, worth_of_each
from softlabel.crowd.lone_votes import with_lone_votes_upheld
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled
from softlabel.crowd.published import SUBTYPES, ebcc, with_subtypes

# Takes each item's current probabilities; gives what a classifier that never saw the item says.
OutOfFold = Callable[[Array], Array]

_ROUNDS = 3
_HIDDEN_SHARE, _FEWEST_HIDDEN = 0.2, 50
_MOST_SCORED = 50_000
# Past this many votes x labels x subtypes, EBCC would take minutes, and the pooled model is alone.
_MOST_FOR_SUBTYPES = 10_000_000
# The inputs must raise the log likelihood of the votes by this much, which chance seldom does.
_LEAST_GAIN = 3.0
_MOST_SHARPENING = 3.0
# Votes cannot reveal a mistake that all voters share, so this much is spread over all labels.
_DOUBT = 0.04


def blend(
    panel: Panel, rng: np.random.Generator, out_of_fold: OutOfFold | None = None
) -> tuple[Array, Fit]:
    """Items x labels, before `with_doubt`; and the pooled model, which judges the annotators."""
    fit, log_prior = pooled(panel), None
    correlation = _correlation(fit, rng)
    for _ in range(_ROUNDS if out_of_fold else 0):
        assert out_of_fold is not None
        predicted = out_of_fold(fit.probabilities(correlation).astype(float))
        if (sharpened := _as_prior(predicted, fit, correlation)) is None:
            break
        fit, log_prior = pooled(panel, sharpened), sharpened
        correlation = _correlation(fit, rng)
    found = fit.probabilities(correlation).astype(float)
    if weight := _weight_of_subtypes(panel, rng, log_prior):
        # Hidden votes do not test EBCC on lone votes, and it takes no care over them.
        share = weight * panel.can_be_checked.mean() * panel.can_be_checked[:, None]
        found += share * (ebcc(panel, rng, log_prior, correlation) - found)
    return with_lone_votes_upheld(panel, found / found.sum(axis=1, keepdims=True)), fit


def with_doubt(panel: Panel, found: Array) -> Array:
    """The chances of being right, which allow for mistakes that all voters share."""
    return panel.with_gold((1 - _DOUBT) * found + _DOUBT / panel.n_labels)


def _correlation(fit: Fit, rng: np.random.Generator) -> float:
    """How alike the mistakes on one item are: the value that best predicts a vote from the rest."""
    panel = fit.panel
    entries = np.flatnonzero(panel.voters[panel.item] > 2)
    if not len(entries):
        return 0.0
    if len(entries) > _MOST_SCORED:
        entries = np.sort(rng.choice(entries, _MOST_SCORED, replace=False))
    weight = panel.weight[entries]
    return _best(lambda value: float(weight @ np.log(fit.predicted(entries, value))), 1.0)


def _weight_of_subtypes(panel: Panel, rng: np.random.Generator, log_prior: Array | None) -> float:
    """EBCC's share of the mixture that best predicts hidden votes (Wolpert's stacking)."""
    if len(panel.item) * panel.n_labels * SUBTYPES > _MOST_FOR_SUBTYPES:
        return 0.0
    hidden = (rng.random(panel.turn[-1] + 1) < _HIDDEN_SHARE)[panel.turn]
    rest = panel.hiding(hidden)
    entries = np.flatnonzero(hidden & (rest.voters[panel.item] > 0))
    if len(entries) < _FEWEST_HIDDEN:
        return 0.0
    plain = pooled(rest, log_prior).predicted(entries)
    subtyped = with_subtypes(rest, rng, log_prior).predicted(entries)

    def fitness(share: float) -> float:
        # The last term leans toward equal weights, which decides only when votes are few.
        mixed = np.log(plain + share * (subtyped - plain))
        return float(panel.weight[entries] @ mixed + 2 * np.log(share * (1 - share)))

    return _best(fitness, 1.0)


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

    best = _best(fitness, _MOST_SHARPENING)
    return prior(best) if fitness(best) > fitness(0.0) + _LEAST_GAIN else None


def _best(fitness: Callable[[float], float], upper: float) -> float:
    found = optimize.minimize_scalar(
        lambda value: -fitness(value), bounds=(0.0, upper), options={"xatol": 0.005}
    )
    return float(found.x)
