"""The base of the linear methods whose objective is more than a `Loss`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Self

from softlabel._types import Array
from softlabel.estimators.linear import LinearModel
from softlabel.model.predictor import Predictor
from softlabel.solvers.lbfgs import minimize
from softlabel.solvers.linear import BlockLoss, LinearProblem, linear_problem
from softlabel.solvers.row_blocks import Block
from softlabel.solvers.training_set import TrainingSet


class OwnObjective(LinearModel):
    """A subclass writes `_block_loss`, or all of `_minimize`."""

    _couples_rows = False  # if so, one block holds them all

    def _sums_over_rows(self) -> bool:
        return False

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: TrainingSet) -> Iterator[Predictor]:
        def setting(model: Self) -> tuple[bool, float]:
            return model.standardize, model._stopping(convex=False).tol

        for (standardize, tol), alike in groupby(models, setting):
            with linear_problem(data, standardize, tol, cls._couples_rows) as problem:
                fitted = [each._finish(problem, *each._minimize(problem, data)) for each in alike]
            yield from fitted

    def _minimize(self, problem: LinearProblem, data: TrainingSet) -> tuple[Array, int, bool]:
        objective = problem.objective(self._block_loss, self.alpha)
        precondition, stopping = problem.preconditioner(self.alpha), self._stopping(convex=False)
        found = minimize(objective, problem.prior_start(), precondition, stopping)
        return found.point, found.n_iter, found.converged

    def _block_loss(self, block: Block) -> BlockLoss:
        raise NotImplementedError
