"""Training on distributions of which only some degrees were observed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softlabel._progress import track
from softlabel._types import Array
from softlabel.losses import Loss
from softlabel.matrices import row_slices
from softlabel.model.layers import Linear
from softlabel.model.predictor import Predictor, predict_in_blocks, project, softmax
from softlabel.solvers.design import Design
from softlabel.solvers.lbfgs import Stopping
from softlabel.solvers.training_set import TrainingSet

# Stands for a gap in `y`. NaN would spread through the compiled loops that carry `y` to a loss.
GAP = -1.0
_FOLDS, _ENOUGH_HELD_OUT_DEGREES = 5, 2000
_VALUES_IN_CACHE = 2**15


class IncompleteSet(TrainingSet):
    """Training rows in which some of `y` is `GAP`."""

    @cached_property
    def observed(self) -> Array:
        """Where `y` holds a degree."""
        return np.asarray(self.y != GAP)

    @cached_property
    def prior(self) -> Array:
        """The mean observed degree of each label, normalised."""
        # The small terms give a label that has no degree in these rows an equal share.
        totals = self.weights @ (self.y * self.observed) + 1e-12 / self.y.shape[1]
        means = totals / (self.weights @ self.observed + 1e-12)
        return np.asarray(means / means.sum())


def best_candidate(
    fit_all: Callable[[TrainingSet], Iterable[Predictor]], data: TrainingSet, seed: int
) -> int:
    """Which of the models has the least squared error on the observed degrees of held-out rows."""
    folds = data.with_repeats_grouped().folds(_FOLDS, np.random.default_rng(seed))
    errors, n_degrees = [], 0
    for fold in np.unique(folds):
        held, rest = (data.take(np.flatnonzero(mask)) for mask in (folds == fold, folds != fold))
        misses = (predict_in_blocks(model, held.X) - held.y for model in fit_all(rest))
        errors.append([held.weights @ (miss**2 * (held.y != GAP)).sum(axis=1) for miss in misses])
        n_degrees += int(np.count_nonzero(held.y != GAP))
        if n_degrees >= _ENOUGH_HELD_OUT_DEGREES:
            break
    return int(np.sum(errors, axis=0).argmin())


@dataclass(frozen=True)
class MergedCrossEntropy(Loss):
    """The cross-entropy of a row whose gaps are merged into one label, with the mass left over."""

    def __call__(self, scores: Array, y: Array) -> tuple[Array, Array]:
        known, p = np.maximum(y, 0), softmax(scores) + 1e-200
        rest, in_gaps = np.maximum(1 - known.sum(axis=1), 0), p * (y == GAP)
        merged = in_gaps.sum(axis=1)
        merged[merged == 0] = 1  # a row with no gaps
        values = -(known * np.log(p)).sum(axis=1) - rest * np.log(merged)
        return values, p - known - in_gaps * (rest / merged)[:, None]


def low_rank_fit(
    design: Design, y: Array, alpha: float, rank_weight: float, stopping: Stopping
) -> tuple[Linear, int, bool]:
    """IncomLDL by ADMM: the model, the iterations, and convergence.

    The fitted rows have two copies. One fits the observed degrees on the simplex, and the other
    takes the nuclear norm. It stops when they differ, and the fit moves, by less than `tol` times
    the spread of the degrees.
    """
    observed = np.asfortranarray(y != GAP)
    known, rho = np.asfortranarray(y) * observed, max(observed.mean(), 0.01) / 2
    steps, roots = 1 / (observed + rho), np.sqrt(design.weights)[:, None]
    means = design.average(known) / np.maximum(design.average(observed), 1e-12)
    spread = np.linalg.norm(roots * observed * (known - means)) / np.sqrt(2 * rho)
    fitted = np.full_like(known, means)
    simplex_dual, rank_dual = np.zeros_like(known), np.zeros_like(known)
    with track("Fitting, passes over the rows") as advance:
        for iteration in range(1, stopping.max_iter + 1):
            on_simplex = project((known + rho * (fitted + simplex_dual)) * steps, steps)
            low_rank = _shrink_singular_values(fitted + rank_dual, roots, rank_weight / rho)
            aim = (on_simplex - simplex_dual + low_rank - rank_dual) / 2
            coef, intercept = design.ridge(aim, alpha / (2 * rho)), design.average(aim)
            before, fitted = fitted, design.times(coef) + intercept
            changes = fitted - on_simplex, fitted - low_rank, fitted - before
            simplex_dual += changes[0]
            rank_dual += changes[1]
            if all(
                np.linalg.norm(roots * each) <= stopping.tol * spread + 1e-9 for each in changes
            ):
                return design.predictor(coef, intercept), iteration, True
            advance()
    return design.predictor(coef, intercept), iteration, False


def _shrink_singular_values(rows: Array, roots: Array, amount: float) -> Array:
    weighted = roots * rows
    squares, vectors = np.linalg.eigh(weighted.T @ weighted)
    kept = np.maximum(1 - amount / np.sqrt(np.maximum(squares, 1e-300)), 0)
    return np.asarray(((vectors * kept) @ vectors.T @ rows.T).T)


def weighted_fits(
    design: Design, y: Array, alphas: Sequence[float], n_rounds: int
) -> Iterator[Linear]:
    """WInLDL with each of the ridges. On small data, several share every array operation."""
    for some in row_slices(len(alphas), _VALUES_IN_CACHE // y.size):
        yield from _weighted_rounds(design, y, alphas[some], n_rounds)


def _weighted_rounds(
    design: Design, y: Array, alphas: Sequence[float], n_rounds: int
) -> list[Linear]:
    """The rounds, with their mu of 2. Arrays are labels x ridges x rows."""
    (n_rows, n_labels), n_ridges = y.shape, len(alphas)
    gaps, known = y == GAP, np.maximum(y, 0)
    deduced = gaps & (gaps.sum(axis=1, keepdims=True) == 1)
    known += deduced * np.maximum(1 - known.sum(axis=1, keepdims=True), 0)
    exponents = 2 * (1 - design.average(known))[:, None, None]
    gaps, known = (np.ascontiguousarray(each.T)[:, None] for each in (gaps & ~deduced, known))
    of_known, ridges = ~gaps * 4 ** (1 - known), np.tile(alphas, n_labels)
    pull, copy = of_known * known, np.full((n_labels, n_ridges, n_rows), 1 / n_labels)
    dual = np.zeros_like(copy)

    def on_simplex(values: Array) -> Array:
        return project(values.reshape(n_labels, -1).T).T.reshape(values.shape)

    with track("Fitting, passes over the rows", n_rounds) as advance:
        for base in np.linspace(1, 2, n_rounds):
            aim = (copy - dual / 2).reshape(-1, n_rows).T
            coef, intercept = design.ridge(aim, ridges), design.average(aim)
            fitted = (design.times(coef) + intercept).T.reshape(copy.shape)
            of_gaps = gaps * base**exponents
            total = 2 * fitted + dual + pull + of_gaps * on_simplex(fitted)
            copy = on_simplex(total / (2 + of_known + of_gaps))
            dual += 2 * (fitted - copy)
            advance()
    return [design.predictor(coef[:, k::n_ridges], intercept[k::n_ridges]) for k in range(n_ridges)]
