"""One method on one partition: train it on the training part as `fit` would, and score the rest."""

import time
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from softlabel import metrics, theory
from softlabel._progress import shown
from softlabel._sharing import sharing
from softlabel._threads import one_core
from softlabel._types import Array
from softlabel.annotators.consensus import with_target
from softlabel.columns import drift
from softlabel.data import Data
from softlabel.estimators.pretrained import NoGainWarning
from softlabel.experiment.holdout import FixedTest
from softlabel.experiment.splits import Partition, scored_part
from softlabel.results.outcomes import Outcome, Result
from softlabel.training.recipe import Chosen, Recipe


@dataclass(frozen=True)
class Trial:
    """Everything but the data that decides a `Result`.

    Attributes:
        n_examples: How many of the first test rows keep their predictions.
        gold: Each item's expert label, or -1, to score the test rows on.
    """

    recipe: Recipe
    partition: Partition
    n_examples: int = 0
    _: KW_ONLY
    target: str = "votes"
    gold: Array | None = None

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
        train, test = self.partition.rows(data)
        embed, seed = self.recipe.estimator._embedding, self.recipe.seed
        training = with_target(data.take(train), self.target, embed=embed, seed=seed)
        if isinstance(self.partition, FixedTest):
            return training, self.partition.test
        return training, scored_part(data, test, self.gold)

    def _outcomes(self, train: Data, test: Data) -> dict[str, Outcome]:
        chosen: Chosen = {}
        predicted = (
            replace(self.recipe, keeps_scores=False).fit(train, chosen).predict_proba(test.X)
        )
        return {self.recipe.metric: self._outcome(chosen[""], test.y, predicted)}

    def _outcome(self, parameters: dict[str, Any], true: Array, predicted: Array) -> Outcome:
        scored = dict.fromkeys([*metrics.BY_NAME, self.recipe.metric])
        by_lot = {}
        if isinstance(self.partition, FixedTest):
            by_lot = {
                name: self.partition.by_lot(metrics.named(name), predicted) for name in scored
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
