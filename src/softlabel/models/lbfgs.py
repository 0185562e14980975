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
    history, values = _History(point, precondition), [value]
    for iteration in range(stopping.max_iter + 1):
        direction = history.direction(gradient)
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
        history.add(found[0] - point, found[2] - gradient)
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
    """The last steps and changes of gradient, applied as matrix products instead of two loops."""

    def __init__(self, like: Array, precondition: Callable[[Array], Array]) -> None:
        # For a large model, a long history would cost more time and memory than the data does.
        pairs = int(np.clip(_HISTORY_VALUES // like.size, 5, 20))
        dtype = np.float64 if pairs == 20 else np.float32
        self.precondition = precondition
        self.steps = np.zeros((pairs, like.size), dtype)
        self.changes = np.zeros((pairs, like.size), dtype)
        # products[i, j] is step i times change j, where pair i is no newer than pair j.
        self.products = np.zeros((pairs, pairs))
        self.size = self.added = 0
        self.scale = 1.0

    def clear(self) -> None:
        self.size = self.added = 0

    def add(self, step: Array, change: Array) -> None:
        curvature = float(np.vdot(step, change))
        if not curvature > 1e-30:
            return
        slot = self.added % len(self.steps)
        self.added += 1
        self.size = min(self.added, len(self.steps))
        self.steps[slot], self.changes[slot] = step.ravel(), change.ravel()
        self.products[slot] = 0
        self.products[: self.size, slot] = self.steps[: self.size] @ self.changes[slot]
        self.products[slot, slot] = curvature
        self.scale = curvature / float(np.vdot(change, self.precondition(change)))

    def direction(self, gradient: Array) -> Array:
        if not self.size:
            return -self.scale * self.precondition(gradient)
        steps, changes, dtype = self.steps[: self.size], self.changes[: self.size], self.steps.dtype
        products = self.products[: self.size, : self.size]
        inverse = np.linalg.inv(products)
        first = inverse @ (steps @ gradient.ravel().astype(dtype, copy=False))
        rest = gradient - (first.astype(dtype) @ changes).reshape(gradient.shape)
        result = -self.scale * self.precondition(rest)
        along = changes @ result.ravel().astype(dtype, copy=False)
        second = (products.diagonal() * first + along) @ inverse
        result -= (second.astype(dtype) @ steps).reshape(gradient.shape)
        return result
