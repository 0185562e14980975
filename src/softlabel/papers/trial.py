"""A trial under the papers' rules, where each table has settings of its own."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import clone

from softlabel import metrics, targets
from softlabel._types import Array
from softlabel.columns.repeats import count_groups, split_groups
from softlabel.data import Data
from softlabel.estimators.parameters import generator
from softlabel.experiment.trial import Trial
from softlabel.results.outcomes import Outcome
from softlabel.solvers.training_set import assign_folds
from softlabel.training.choosing import INNER_FOLDS, try_settings


@dataclass(frozen=True)
class PaperTrial(Trial):
    """One pass over the grid serves all `goals`. Each takes its plain best, uncalibrated.

    Of tied top labels the papers take the first, in the training rows and in the predictions.
    """

    goals: tuple[str, ...] = ()

    def _outcomes(self, train: Data, test: Data) -> dict[str, Outcome]:
        estimator, grid = self.recipe.estimator, self.recipe.grid
        train = replace(train, y=_first_on_top(train.y))
        tuning = try_settings(estimator, grid, train, self._folds(train)) if grid else None
        predictions: dict[str, Array] = {}
        outcomes = {}
        for goal in self.goals:
            parameters = tuning.best_for(partial(self._score, goal)) if tuning else {}
            if (setting := repr(parameters)) not in predictions:
                chosen = clone(estimator).set_params(**parameters)
                recipe = replace(self.recipe, estimator=chosen, grid=None, keeps_scores=False)
                model = recipe.fit(train)
                predictions[setting] = _first_on_top(model.predict_proba(test.X))
            outcomes[goal] = self._outcome(parameters, test.y, predictions[setting])
        return outcomes

    def _folds(self, train: Data) -> Array:
        n_folds = min(INNER_FOLDS, count_groups(train.X, train.groups))
        codes, rng = split_groups(train.X, train.groups), generator(self.recipe.seed)
        return assign_folds(targets.top_label(train.y), codes, n_folds, rng)

    def _score(self, metric: str, true: Array, predicted: Array) -> float:
        if metric == "zero_one_loss":
            return metrics.zero_one_loss(true, predicted, ties="first")
        return super()._score(metric, true, _first_on_top(predicted))


def _first_on_top(y: Array) -> Array:
    """The same rows, but a trace of each tied one is moved to its first top label."""
    tied = targets.is_top(y).sum(axis=1, keepdims=True) > 1
    first = targets.one_hot(targets.top_label(y), y.shape[1])
    return np.where(tied, y + 1000 * targets.TIE_TOLERANCE * (first - y), y)
