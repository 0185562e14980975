"""One method on one partition: train it on the training part as `fit` would, and score the rest."""

import time
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from softlabel import metrics, theory
from softlabel._progress import shown
from softlabel._route import command_line
from softlabel._sharing import sharing
from softlabel._threads import one_core
from softlabel._types import Array
from softlabel.annotators.consensus import with_target
from softlabel.annotators.judged import apart_from
from softlabel.columns import drift
from softlabel.data import Data
from softlabel.estimators.pretrained import NoGainWarning
from softlabel.estimators.simple import PriorClassifier
from softlabel.experiment.holdout import FixedTest
from softlabel.experiment.splits import Gold, Partition, scored_questions
from softlabel.results.outcomes import Outcome, Result
from softlabel.training.recipe import Chosen, Recipe


@dataclass(frozen=True)
class Trial:
    """Everything but the data that decides a `Result`.

    Attributes:
        n_examples: How many of the first test rows keep their predictions.
        gold: Expert labels to score the test rows on.
    """

    recipe: Recipe
    partition: Partition
    n_examples: int = 0
    _: KW_ONLY
    target: str = "votes"
    gold: Gold | None = None

    @command_line()  # the messages keep their flags, for `Result.worded`
    def run(self, data: Data) -> Result:
        """Never raises for a method's fault: the result then holds the error."""
        started = time.perf_counter()
        # One thread each lets trials fill the cores, and makes sums the same on any worker.
        with one_core(), shown(False), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("ignore", NoGainWarning)
            try:
                with sharing((data.name, self.partition)), drift.allowed():
                    result = Result(self._outcomes(*self._parts(data)))
            except Exception as error:
                result = Result.failure(error)
        messages = sorted({" ".join(str(warning.message).split()) for warning in caught})
        return replace(result, seconds=time.perf_counter() - started, warnings=messages)

    def _parts(self, data: Data) -> tuple[Data, Data]:
        train, test = self.partition.parts(data, self.gold)
        embed, seed = self.recipe.estimator._embedding, self.recipe.seed
        return with_target(apart_from(train, test), self.target, embed=embed, seed=seed), test

    def _outcomes(self, train: Data, test: Data) -> dict[str, Outcome]:
        chosen: Chosen = {}
        predicted = self._predictions(train, test, chosen)
        each = {
            question: self._outcome(
                chosen.get(question, {}), test[question].y,
                predicted[question][test.rows_of(question)], question,
            )
            for question in scored_questions(train, test)
        }  # fmt: skip
        return {self.recipe.metric: Outcome.over(each)}

    def _predictions(self, train: Data, test: Data, chosen: Chosen) -> dict[str, Array]:
        recipe = replace(self.recipe, keeps_scores=False)
        if type(recipe.estimator) is PriorClassifier:  # which is spared reading texts and images
            recipe = replace(recipe, estimator=PriorClassifier())
            train, test = (replace(one, X=np.c_[: len(one.y)]) for one in (train, test))
        predicted: Any = recipe.fit(train, chosen).predict_proba(test.X)
        return predicted if train.parts else {"": predicted}

    def _outcome(
        self, parameters: dict[str, Any], true: Array, predicted: Array, question: str = ""
    ) -> Outcome:
        scored = dict.fromkeys([*metrics.BY_NAME, self.recipe.metric])
        by_lot = {}
        if isinstance(fixed := self.partition, FixedTest):
            by_lot = {
                name: fixed.by_lot(metrics.named(name), predicted, question) for name in scored
            }
        return Outcome(
            parameters={name: str(value) for name, value in parameters.items()},
            scores={name: self._score(name, true, predicted) for name in scored},
            rank_shares=theory.rank_shares(true, predicted),
            calibration_bins=np.transpose(metrics.calibration_bins(true, predicted)).tolist(),
            examples=predicted[: self.n_examples].tolist(),
            by_lot=by_lot,
        )

    def _score(self, metric: str, true: Array, predicted: Array) -> float:
        return metrics.named(metric)(true, predicted)
