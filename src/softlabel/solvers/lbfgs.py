"""Preconditioned L-BFGS.

SciPy's takes no preconditioner, and its strong Wolfe search gives up at the kinks of L1 and hinge
terms. The weak Wolfe search used here steps across them (Lewis and Overton 2013).
"""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from softlabel._progress import track
from softlabel._types import Array

Objective = Callable[[Array], tuple[float, Array]]

_WINDOW = 10
_MOST_TRIALS = 25
_HISTORY_VALUES = 400_000


@dataclass(frozen=True)
class Stopping:
    """When to stop.

    On a convex objective: when the fall still expected is below `tol` times the fall so far.
    Otherwise: when ten iterations have lowered it by less than `tol` times its value, where the
    fall so far stands in for the value if that is much smaller. `deadline` is on the clock of
    `time.monotonic`.
    """

    tol: float
    max_iter: int
    convex: bool
    deadline: float = math.inf


@dataclass(frozen=True)
class Minimum:
    """Where the search ended."""

    point: Array
    value: float
    n_iter: int
    converged: bool


# A search yields each point that it wants evaluated, and is sent the value and gradient there.
Search = Generator[Array, tuple[float, Array], Minimum]


def minimize(
    objective: Objective, start: Array, precondition: Callable[[Array], Array], stopping: Stopping
) -> Minimum:
    """Minimise from `start`. `precondition` applies an estimate of the inverse Hessian."""
    searches = [search(start, precondition, stopping)]
    return run_together(searches, lambda points: [objective(points[0])])[0]


def run_together(
    searches: list[Search], evaluate: Callable[[dict[int, Array]], list[tuple[float, Array]]]
) -> list[Minimum]:
    """Run searches in step, so that one pass over the data can serve all of their points."""
    points, found = {index: next(each) for index, each in enumerate(searches)}, {}
    with track("Fitting, passes over the rows") as advance:
        while points:
            for index, result in zip(list(points), evaluate(points), strict=True):
                try:
                    points[index] = searches[index].send(result)
                except StopIteration as stop:
                    found[index] = stop.value
                    del points[index]
            advance()
    return [found[index] for index in range(len(searches))]


def search(point: Array, precondition: Callable[[Array], Array], stopping: Stopping) -> Search:
    """The search for a minimum, from `point`."""
    value, gradient = yield point
    if not np.isfinite(value) or not np.isfinite(gradient).all():
        raise FloatingPointError(
            "The fit diverged: the loss or its gradient is not finite at the start. Check a loss "
            "of your own for logarithms of 0, and the weights for huge values."
        )
    history, values, scaled = _History(point), [value], precondition(gradient)
    for iteration in range(stopping.max_iter + 1):
        direction = history.direction(gradient, scaled)
        slope = float(np.vdot(direction, gradient))
        out_of_time = iteration == stopping.max_iter or time.monotonic() > stopping.deadline
        if out_of_time or _has_converged(values, slope, stopping):
            break
        found = yield from _line_search(point, value, direction, slope)
        if found is None:
            if not history.size:  # not even the gradient leads down: a kink, or rounding
                return Minimum(point, value, iteration, converged=True)
            history.clear()
            continue
        before, scaled = scaled, precondition(found[2])
        history.add(found[0] - point, found[2] - gradient, scaled - before)
        del before  # a large model's vectors add up
        point, value, gradient = found
        values.append(value)
    return Minimum(point, value, iteration, _has_converged(values, slope, stopping))


def _has_converged(values: list[float], slope: float, stopping: Stopping) -> bool:
    fall = values[0] - values[-1]
    if slope == 0:
        return True
    if stopping.convex:
        return len(values) > 1 and max(abs(slope), values[-2] - values[-1]) <= stopping.tol * fall
    if len(values) <= _WINDOW:
        return False
    size = min(max(abs(values[-1]), 0.01 * fall), 10 * fall)
    return values[-1 - _WINDOW] - values[-1] <= stopping.tol * size


def _line_search(
    point: Array, value: float, direction: Array, slope: float
) -> Generator[Array, tuple[float, Array], tuple[Array, float, Array] | None]:
    """A lower point along `direction`, past the steep part if possible; None if there is none."""
    if not slope < 0:
        return None
    low, high, step = 0.0, np.inf, 1.0
    found = None
    for _ in range(_MOST_TRIALS):
        trial = point + step * direction
        trial_value, trial_gradient = yield trial
        if trial_value < value and trial_value <= value + 1e-4 * step * slope:
            found, low = (trial, trial_value, trial_gradient), step
            if np.vdot(trial_gradient, direction) >= 0.9 * slope or high < 1.2 * low:
                break
            step = 4 * step if high == np.inf else (low + high) / 2
        elif found is not None:
            high, step = step, (low + step) / 2
            if high < 1.2 * low:
                break
        elif -step * slope < 1e-13 * abs(value):
            break
        else:
            rise = trial_value - value - step * slope
            shrink = -step * slope / (2 * rise) if 0 < rise < np.inf else 0.1
            high, step = step, step * min(max(shrink, 0.1), 0.5)
    return found


class _History:
    """The last steps and changes of gradient, applied as matrix products instead of two loops.

    It also keeps the changes of the preconditioned ("scaled") gradient, so that each iteration
    applies the preconditioner only once.
    """

    def __init__(self, like: Array) -> None:
        # For a large model, a long history would cost more time and memory than the data does.
        pairs = int(np.clip(_HISTORY_VALUES // like.size, 3, 20))
        self.dtype = np.float64 if pairs == 20 else np.float32
        self.steps, self.changes, self.scaled_changes = np.zeros((3, pairs, like.size), self.dtype)
        self.curvatures = np.zeros(pairs)
        # The inverse of the triangle of (step i times change j), for pair i no newer than pair j.
        self.inverse = np.zeros((pairs, pairs))
        self.size = self.added = 0
        self.scale = 1.0

    def clear(self) -> None:
        self.size = self.added = 0
        self.inverse[:] = 0

    def add(self, step: Array, change: Array, scaled_change: Array) -> None:
        curvature, length = float(np.vdot(step, change)), float(np.vdot(change, scaled_change))
        if not (curvature > 1e-30 and length > 0):
            return
        slot = self.added % len(self.steps)
        self.added += 1
        self.size = size = min(self.added, len(self.steps))
        self.steps[slot], self.changes[slot] = step.ravel(), change.ravel()
        self.scaled_changes[slot], self.curvatures[slot] = scaled_change.ravel(), curvature
        self.scale = curvature / length
        # A triangle's inverse loses its oldest row and column, and gains a column, in place.
        inverse = self.inverse[:size, :size]
        inverse[slot] = inverse[:, slot] = 0
        inverse[:, slot] = inverse @ (self.steps[:size] @ self.changes[slot]) / -curvature
        inverse[slot, slot] = 1 / curvature

    def direction(self, gradient: Array, scaled: Array) -> Array:
        size, dtype = self.size, self.dtype
        if not size:
            return -self.scale * scaled
        steps, inverse = self.steps[:size], self.inverse[:size, :size]
        first = inverse @ (steps @ gradient.ravel().astype(dtype, copy=False))
        result = first.astype(dtype, copy=False) @ self.scaled_changes[:size] - scaled.ravel()
        result *= self.scale
        along = self.changes[:size] @ result.astype(dtype, copy=False)
        second = (self.curvatures[:size] * first + along) @ inverse
        result -= second.astype(dtype, copy=False) @ steps
        return np.asarray(result.reshape(gradient.shape))
