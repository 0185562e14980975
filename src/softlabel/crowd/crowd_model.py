"""The one model of a crowd, on which the consensus, the table of annotators and `review` rest.

It is the mean of several annotator models. Predicting votes best does not prove that a model's
hidden labels are the right ones: it may have split the items along the habit of a few busy people.
So hidden votes only remove models, and two keep their say against a rival that predicts better: the
one that allows for shared mistakes, and a majority that is weighted by accuracy.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import optimize

from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit
from softlabel.crowd.one_coin import one_coin
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled
from softlabel.crowd.subtypes import with_skills_and_subtypes, with_subtypes

_SKILLS, _POOLED, _SKILLED_SUBTYPES = range(3)  # their places among the models; EBCC is last
_SAYS = np.array([1, 1, 2, 1])
_WEIGHTED_MAJORITY = 0.25  # of the say of all the models
_HIDDEN_SHARE, _FEWEST_HIDDEN, _MOST_SCORED = 0.2, 50, 25_000
_NEGLIGIBLE_SHARE = 0.1  # with so few votes hidden, the models are not fitted again on all
_CLEAR_ERRORS = 2.0
# Subtypes take time by votes x labels, and with many labels have too few votes each to pay.
_MOST_FOR_SUBTYPES, _MOST_FOR_EBCC, _MOST_SUBTYPED_LABELS, _STARTS = 4_000_000, 1_000_000, 20, 3
_ASSUMED_EXPERT_LABELS, _SECOND_CHANCE, _STACKING_ROUNDS = 10.0, 0.05, 100


@dataclass(frozen=True, eq=False)
class Crowd:
    """Annotator models, and the say of each.

    Attributes:
        panel: The votes.
        fits, weights: The models, and their weights, which sum to 1.
        skills: The one-coin model, whatever its weight.
        of_lone_votes: The model for items on which nothing checks a vote.
        correlation: How alike the mistakes on one item are.
    """

    panel: Panel
    fits: list[Fit]
    weights: Array
    skills: Fit
    of_lone_votes: Fit
    correlation: float

    @property
    def uses_inputs(self) -> bool:
        return self.of_lone_votes.uses_inputs

    @property
    def is_anchored(self) -> bool:
        """Whether anything but votes says what is right."""
        return self.uses_inputs or bool((self.panel.gold >= 0).any())

    @property
    def is_checked(self) -> Array:
        """The entries that can be set against another vote, an expert label or the inputs."""
        return np.asarray(self.panel.can_be_checked[self.panel.item] | self.uses_inputs)

    def probabilities(self) -> Array:
        """Items x labels, were an item's mistakes independent."""
        return self._mean(Fit.probabilities, self.panel.can_be_checked)

    def by_votes(self) -> Array:
        """The same at the crowd's correlation, before any item is given its expert label."""
        return self._mean(lambda fit: fit.by_votes(self.correlation), self.panel.can_be_checked)

    def without_own(self) -> Array:
        """Entries x labels: what all but that annotator say of the item."""
        panel = self.panel
        found = np.empty((len(panel.item), panel.n_labels), np.float32)
        for part in panel.parts():
            found[part] = self.labels_without_own(part)
        return found

    def labels_without_own(self, entries: Array | slice) -> Array:
        is_checked = self.panel.can_be_checked[self.panel.item[entries]]
        return self._mean(partial(Fit.labels_without_own, entries=entries), is_checked)

    def _mean(self, rows_of: Callable[[Fit], Array], is_checked: Array) -> Array:
        each = zip(self.weights.astype(np.float32), self.fits, strict=True)
        found = np.asarray(sum(weight * rows_of(fit) for weight, fit in each))
        if not is_checked.all():
            found[~is_checked] = rows_of(self.of_lone_votes)[~is_checked]
        return found


def fit_crowd(panel: Panel, rng: np.random.Generator, log_prior: Array | None = None) -> Crowd:
    """`log_prior`, items x labels, is what each item's inputs say of it."""
    models, says = _models_and_says(panel, rng, log_prior)
    skills, confusions = models[_SKILLS][0], models[_POOLED][0]
    # Each model's own misfit passes for mistakes that voters share, so the lower is taken.
    correlation = min(correlation_of(skills, rng), correlation_of(confusions, rng))
    if panel.voters[panel.gold >= 0].any():
        says = np.maximum(says, _SECOND_CHANCE)
    weighed = [
        (fit, (1 - _WEIGHTED_MAJORITY) * say / len(starts))
        for say, starts in zip(says, models, strict=True)
        for fit in starts
        if say
    ]
    weighed.append((one_coin(panel, log_prior, beyond_habit=False), _WEIGHTED_MAJORITY))
    fits, weights = [fit for fit, _ in weighed], np.array([weight for _, weight in weighed])
    weights = weighed_by_experts(panel, (fit.by_votes(correlation) for fit in fits), weights)
    return Crowd(panel, fits, weights, skills, confusions, correlation)


def of_votes_alone(panel: Panel, crowd: Crowd | None = None) -> Crowd:
    """The model without inputs: `crowd`, if that is one."""
    if crowd is None or crowd.uses_inputs:
        return fit_crowd(panel, np.random.default_rng(0))
    return crowd


def _models_and_says(
    panel: Panel, rng: np.random.Generator, log_prior: Array | None
) -> tuple[list[list[Fit]], Array]:
    """Each model's fits, and its share of the say: none, if hidden votes rule it out."""
    share = min(_HIDDEN_SHARE, _MOST_SCORED / len(panel.item))
    hidden = (rng.random(panel.turn[-1] + 1) < share)[panel.turn]
    rest = panel.hiding(hidden)
    entries = np.flatnonzero(hidden & (rest.voters[panel.item] > 0))
    if len(entries) < _FEWEST_HIDDEN:
        return _models(panel, rng, log_prior, []), np.full(2, 0.5)
    affordable = np.array([_MOST_FOR_SUBTYPES, _MOST_FOR_EBCC]) // (len(hidden) * panel.n_labels)
    starts = np.minimum(affordable, _STARTS) * (panel.n_labels <= _MOST_SUBTYPED_LABELS)
    starts = starts[starts > 0]
    models = _models(rest, rng, log_prior, [1] * len(starts))
    kept = _not_ruled_out(np.log([fit.predicted(entries) for (fit,) in models]))
    if share <= _NEGLIGIBLE_SHARE:
        models = [[replace(fit, panel=panel)] for (fit,) in models]
    else:
        models.clear()  # tables of votes x labels
        models = _models(panel, rng, log_prior, list(starts * kept[_SKILLED_SUBTYPES:]))
    says = _SAYS[: len(kept)] * kept
    return models, says / says.sum()


def _models(
    panel: Panel, rng: np.random.Generator, log_prior: Array | None, starts: list[int]
) -> list[list[Fit]]:
    """Each model's fits: one each of the two plain ones, and one for each start of the others."""
    skills = one_coin(panel, log_prior)
    by_skills = skills.probabilities()
    models = [[skills], [pooled(panel, by_skills, log_prior)]]
    for model, times in zip((with_skills_and_subtypes, with_subtypes), starts, strict=False):
        models.append([model(panel, rng, log_prior, by_skills) for _ in range(times)])
    return models


def _not_ruled_out(logs: Array) -> Array:
    """From models x hidden votes: which models are not plainly worse than the best."""

    def keeps_up(rival: int) -> Array:
        gains = logs - logs[rival]
        error = gains.std(axis=1) / np.sqrt(gains.shape[1])
        return np.asarray(gains.mean(axis=1) >= -_CLEAR_ERRORS * error)

    kept = keeps_up(int(logs.mean(axis=1).argmax()))
    if len(kept) > _SKILLED_SUBTYPES:
        # If it is worse even than skills alone, it has too few votes for all that it would learn.
        kept[_SKILLED_SUBTYPES] |= keeps_up(_SKILLS)[_SKILLED_SUBTYPES]
    return kept


def correlation_of(fit: Fit, rng: np.random.Generator) -> float:
    """How alike the mistakes on one item are: the value that best predicts a vote from the rest."""
    if not len(entries := entries_to_score(fit.panel, 3, rng)):
        return 0.0
    weight = fit.panel.weight[entries]
    return best_value(lambda value: float(weight @ np.log(fit.predicted(entries, value))), 1.0)


def entries_to_score(panel: Panel, fewest_voters: int, rng: np.random.Generator) -> Array:
    """Those on items with that many voters, or a sample of them."""
    entries = np.flatnonzero(panel.voters[panel.item] > fewest_voters - 1)
    if len(entries) <= _MOST_SCORED:
        return entries
    return np.sort(rng.choice(entries, _MOST_SCORED, replace=False))


def weighed_by_experts(panel: Panel, opinions: Iterable[Array], weights: Array) -> Array:
    """Move the weights toward the mixture that best predicts any expert labels (stacking).

    Each opinion is items x labels. The given weights decide when the labels are few.
    """
    if not len(known := np.flatnonzero((panel.gold >= 0) & (panel.voters > 0))):
        return weights
    chances = np.array([opinion[known, panel.gold[known]] for opinion in opinions], float)
    assumed = _ASSUMED_EXPERT_LABELS * weights
    for _ in range(_STACKING_ROUNDS):
        weights = assumed + weights * (chances @ (1 / (weights @ chances + 1e-300)))
        weights /= weights.sum()
    return np.asarray(weights)


def best_value(fitness: Callable[[float], float], upper: float) -> float:
    found = optimize.minimize_scalar(
        lambda value: -fitness(value), bounds=(0.0, upper), options={"xatol": 0.005}
    )
    return float(found.x)
