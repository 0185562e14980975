"""The default consensus: annotator models and the majority, weighed by votes that they predict.

Predicting votes well does not prove that a model's hidden labels are the right ones: it may have
split the items along some annotators' habit. So no model gets all the weight, and on each item one
that stands alone is outvoted.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, logsumexp

from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit, worth_of_each
from softlabel.crowd.lone_votes import with_lone_votes_upheld
from softlabel.crowd.one_coin import all_alike, one_coin
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled
from softlabel.crowd.published import STARTS, SUBTYPES, with_subtypes

# Takes each item's current probabilities; gives what a classifier that never saw the item says.
OutOfFold = Callable[[Array], Array]

_ROUNDS = 3
_HIDDEN_SHARE, _FEWEST_HIDDEN = 0.2, 50
_MOST_SCORED = 50_000
# Past this many votes x labels x subtypes, EBCC would take minutes. With many labels its prior
# expects most votes to be wrong, and it predicts them far worse than the others.
_MOST_FOR_SUBTYPES, _MOST_SUBTYPED_LABELS = 10_000_000, 20
_CLEAR_ERRORS = 2.0
_MAJORITY = 0.25  # its weight, unless expert labels say otherwise
_ASSUMED_VOTES, _ASSUMED_EXPERT_LABELS, _STACKING_ROUNDS = 2.0, 10.0, 100
_NEAR, _MEDIAN_ROUNDS = 0.1, 8  # opinions this close in probability count about equally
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
    # Where nothing checks a vote, only the pooled model takes care over it.
    if (rows := panel.can_be_checked).any():
        found[rows] = panel.with_gold(_middle(*_opinions(fit, rng, log_prior, correlation)))[rows]
    return with_lone_votes_upheld(panel, found / found.sum(axis=1, keepdims=True)), fit


def with_doubt(panel: Panel, found: Array) -> Array:
    """The chances of being right, which allow for mistakes that all voters share."""
    return panel.with_gold((1 - _DOUBT) * found + _DOUBT / panel.n_labels)


def _correlation(fit: Fit, rng: np.random.Generator) -> float:
    """How alike the mistakes on one item are: the value that best predicts a vote from the rest."""
    panel = fit.panel
    entries = _sample(np.flatnonzero(panel.voters[panel.item] > 2), rng)
    if not len(entries):
        return 0.0
    weight = panel.weight[entries]
    return _best(lambda value: float(weight @ np.log(fit.predicted(entries, value))), 1.0)


def _opinions(
    fit: Fit, rng: np.random.Generator, log_prior: Array | None, correlation: float
) -> tuple[list[Array], Array]:
    """Each model's items x labels, the majority's last, before expert labels; and their weights."""
    panel = fit.panel
    weights = _weights_by_hidden_votes(panel, rng, log_prior)
    skills = one_coin(panel, log_prior)
    if not weights[0]:  # the pooled model's misfit would pass for mistakes that voters share
        correlation = _correlation(skills, rng)
    coin = skills.by_votes(correlation)
    del skills  # a table of votes x labels
    opinions = [fit.by_votes(correlation), coin]
    if len(weights) > 2:
        starts = (with_subtypes(panel, rng, log_prior) for _ in range(STARTS))
        opinions.append(np.mean([one.by_votes(correlation) for one in starts], axis=0))
        weights[2] *= panel.can_be_checked.mean()  # it takes lone votes for agreement
    opinions.append(all_alike(panel, panel.with_gold(coin.copy()), log_prior).by_votes(correlation))
    weights = np.r_[(1 - _MAJORITY) * weights / weights.sum(), _MAJORITY]
    if len(known := np.flatnonzero((panel.gold >= 0) & (panel.voters > 0))):
        chances = np.array([opinion[known, panel.gold[known]] for opinion in opinions], float)
        weights = _stacked(chances, np.ones(len(known)), _ASSUMED_EXPERT_LABELS * weights)
    return opinions, weights


def _weights_by_hidden_votes(
    panel: Panel, rng: np.random.Generator, log_prior: Array | None
) -> Array:
    """Those of the pooled model and of one coin, and then EBCC's if it has any.

    Half goes by how well they predict hidden votes, and half is even. But a model that is plainly
    worse than one coin has too few votes for all that it tries to learn, and gets none.
    """
    hidden = (rng.random(panel.turn[-1] + 1) < _HIDDEN_SHARE)[panel.turn]
    rest = panel.hiding(hidden)
    entries = _sample(np.flatnonzero(hidden & (rest.voters[panel.item] > 0)), rng)
    if len(entries) < _FEWEST_HIDDEN:
        return np.full(2, 0.5)
    each = [model(rest, log_prior).predicted(entries) for model in (pooled, one_coin)]
    states = panel.n_labels * SUBTYPES
    if panel.n_labels <= _MOST_SUBTYPED_LABELS and len(panel.item) * states <= _MOST_FOR_SUBTYPES:
        each.append(with_subtypes(rest, rng, log_prior).predicted(entries))
    chances = np.array(each)
    gains = np.log(chances / chances[1])
    kept = gains.mean(axis=1) >= -_CLEAR_ERRORS * gains.std(axis=1) / np.sqrt(len(entries))
    stacked = _stacked(chances[kept], panel.weight[entries], np.full(kept.sum(), _ASSUMED_VOTES))
    weights = np.zeros(len(chances))
    weights[kept] = (stacked + 1 / kept.sum()) / 2
    return np.trim_zeros(weights, "b")


def _stacked(chances: Array, counts: Array, assumed: Array) -> Array:
    """The weights of the mixture that best predicts some events (Wolpert's stacking).

    `chances` is models x events. `assumed` events for each model decide when there are few.
    """
    weights = assumed / assumed.sum()
    for _ in range(_STACKING_ROUNDS):
        weights = assumed + weights * (chances @ (counts / (weights @ chances + 1e-300)))
        weights /= weights.sum()
    return np.asarray(weights)


def _middle(opinions: list[Array], weights: Array) -> Array:
    """For each item, a weighted mean in which an opinion counts less the further it is from the
    result: Weiszfeld's steps toward the median. A plain mean would follow the surest model."""
    says = np.repeat(weights[:, None], len(opinions[0]), axis=1).astype(np.float32)
    for _ in range(_MEDIAN_ROUNDS + 1):
        says /= says.sum(axis=0)
        found = sum(say[:, None] * one for say, one in zip(says, opinions, strict=True))
        for say, weight, opinion in zip(says, weights, opinions, strict=True):
            say[:] = weight / (np.einsum("ij->i", np.abs(opinion - found)) / 2 + _NEAR)
    return np.asarray(found)


def _sample(entries: Array, rng: np.random.Generator) -> Array:
    if len(entries) <= _MOST_SCORED:
        return entries
    return np.sort(rng.choice(entries, _MOST_SCORED, replace=False))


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
