"""The objective of LDL-SCL. Scores and probabilities are labels x rows, as in the solver."""

from dataclasses import dataclass

import numpy as np

from softlabel._types import Array
from softlabel.losses import CrossEntropy
from softlabel.solvers.lbfgs import Objective, Stopping, minimize
from softlabel.solvers.linear import BlockLoss, LinearProblem, penalised
from softlabel.solvers.row_blocks import Block
from softlabel.solvers.training_set import TrainingSet

_BARRIER = 1e-6


@dataclass
class LocalCodes:
    """Each training row has a positive code, one number a cluster, as extra features.

    The point searched over is one vector: the linear parameters, the codes' weights (labels x
    clusters), and the logarithms of the codes (clusters x rows), which keeps the codes positive.
    """

    problem: LinearProblem
    data: TrainingSet
    clusters: list[Array]
    alpha: float
    code_alpha: float
    correlation_weight: float

    def solve(self, stopping: Stopping) -> tuple[Array, int, bool]:
        """The parameters of the affine model for unseen rows, the iterations, and convergence."""
        on_features = self.problem.preconditioner(self.alpha)
        n_labels, weights = self.data.y.shape[1], self.data.weights
        on_weights = 1 / (weights.sum() / n_labels / max(len(self.clusters), 1) + self.code_alpha)

        def precondition(gradient: Array) -> Array:
            linear, code_weights, codes = self.split(gradient)
            return _join(on_features(linear), code_weights * on_weights, codes * n_labels / weights)

        found = minimize(self.objective(), self.start(), precondition, stopping)
        linear, code_weights, log_codes = self.split(found.point)
        if self.clusters:
            linear = linear + code_weights @ self._regress(np.exp(log_codes), stopping)
        return linear, found.n_iter, found.converged

    def start(self) -> Array:
        """The prior, with each row's code on its own cluster."""
        codes = np.full((len(self.clusters), len(self.data)), 0.05)
        for cluster, rows in enumerate(self.clusters):
            codes[cluster, rows] = 1.0
        code_weights = np.zeros((self.data.y.shape[1], len(self.clusters)))
        return _join(self.problem.prior_start(), code_weights, np.log(codes))

    def split(self, point: Array) -> tuple[Array, Array, Array]:
        """The three parts of a point."""
        (n_labels, width), n_codes = self.problem.zeros().shape, len(self.clusters)
        linear, middle, codes = np.split(point, [n_labels * width, n_labels * (width + n_codes)])
        return (
            linear.reshape(n_labels, width),
            middle.reshape(n_labels, n_codes),
            codes.reshape(n_codes, len(self.data)),
        )

    def objective(self) -> Objective:
        """The value and gradient at a point."""
        y, weights, strength = self.data.y, self.data.weights, self.correlation_weight
        means = np.array([np.average(y[rows], 0, weights[rows]) for rows in self.clusters])
        means = means.reshape(-1, y.shape[1])
        shared: dict[str, Array] = {}

        def distances_to_means(p: Array) -> tuple[float, Array]:
            codes = shared["codes"] * weights
            distances = (p * p).sum(axis=0) - 2 * means @ p + (means * means).sum(axis=1)[:, None]
            shared["distances"] = distances
            slope = 2 * strength * (codes.sum(axis=0) * p - means.T @ codes)
            return strength * float(np.vdot(codes, distances)), slope

        def loss_of(block: Block) -> BlockLoss:
            loss = penalised(CrossEntropy(), distances_to_means, block)

            def with_codes(scores: Array) -> Array:
                scores += shared["code_weights"] @ shared["codes"]
                shared["errors"] = scores  # the loss overwrites them with their gradient
                return loss(scores)

            return with_codes

        of_linear_part = self.problem.objective(loss_of, self.alpha)

        def evaluate(point: Array) -> tuple[float, Array]:
            linear, code_weights, log_codes = self.split(point)
            codes = np.exp(np.clip(log_codes, -30, 30))
            shared.update(codes=codes, code_weights=code_weights)
            value, of_linear = of_linear_part(linear)
            barrier = _BARRIER * weights / codes
            value += self.code_alpha * float((code_weights**2).sum()) / 2 + float(barrier.sum())
            of_weights = shared["errors"] @ codes.T + self.code_alpha * code_weights
            of_codes = code_weights.T @ shared["errors"] + strength * weights * shared["distances"]
            return value, _join(of_linear, of_weights, of_codes * codes - barrier)

        return evaluate

    def _regress(self, codes: Array, stopping: Stopping) -> Array:
        """Ridge regression of the codes on the features, scaled to suit the preconditioner."""
        scale = self.data.weights / self.data.y.shape[1]

        def squared_error(scores: Array) -> Array:
            errors = scores - codes
            scores[:] = scale * errors
            return np.asarray(np.vdot(scores, errors) / 2)

        objective = self.problem.objective(lambda block: squared_error, self.alpha)
        start = np.zeros((len(codes), self.problem.zeros().shape[1]))
        start[:, -1] = np.average(codes, axis=1, weights=scale)
        convex = Stopping(1e-6, stopping.max_iter, convex=True)
        return minimize(objective, start, self.problem.preconditioner(self.alpha), convex).point


def _join(*parts: Array) -> Array:
    return np.concatenate([part.ravel() for part in parts])
