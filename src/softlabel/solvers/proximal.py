"""Accelerated proximal gradient, for convex objectives with kinks or bounds."""

from collections.abc import Callable

import numpy as np

from softlabel._progress import track
from softlabel._types import Array
from softlabel.solvers.lbfgs import Stopping


def accelerate(
    descend: Callable[[Array], Array], start: Array, stopping: Stopping
) -> tuple[Array, int, bool]:
    """The minimum, the iterations, and convergence. `descend` takes one proximal gradient step.

    It stops when a step is `tol` times as long as the first.
    """
    point = ahead = start
    run, first_length = 0, 0.0
    with track("Fitting, passes over the rows") as advance:
        for iteration in range(1, stopping.max_iter + 1):
            moved = descend(ahead)
            descent, travel = moved - ahead, moved - point
            length = float(np.sqrt(np.vdot(descent, descent)))
            first_length = first_length or length
            if length <= stopping.tol * first_length:
                return moved, iteration, True
            # Momentum starts afresh once it leads uphill (O'Donoghue and Candes 2015).
            run = run + 1 if np.vdot(descent, travel) > 0 else 0
            point, ahead = moved, moved + run / (run + 3) * travel
            advance()
    return point, iteration, False
