"""A label's share over all items, from people's votes on a random sample and clues about the rest.

This is survey sampling's regression estimator, which prediction-powered inference nearly equals.
The clues only take noise out of the sample's own mean, so bad ones do no harm.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from softlabel._types import Array
from softlabel.stats import LEVEL

# Ridge penalties on the strong clues and on the weak ones. The first pair uses no clue.
_PENALTIES = ((1e12, 1e12), (0.3, 1e12), (0.3, 10.0), (0.3, 2.0))
_FEWEST_FOR_CLUES = 10
_UNSEEN = 0.5  # the weight of one more item, as far off as can be, which a sample may have missed
_LEAST_CURVE, _MOST_CURVE = -1.0, 0.5  # the least is that of a single yes or no vote


@dataclass(frozen=True)
class Share:
    """An estimate, and what its interval is made from.

    As in Wilson's interval, a bound lies where the estimate would be surprising if the bound were
    the truth. A rare label's variance grows with its share, so the interval is not symmetric.

    Attributes:
        variance: Of the estimate, if the sample were a vanishing part of the items.
        fall: How fast the variance would grow, were the truth lower than the estimate.
        rise: The same, were it higher.
        curve: The second order of that growth. It is high where a few items miss by much.
        units: The number of items or groups that were drawn; fewer, if their sizes differ.
        drawn: The part of all items that they hold.
    """

    value: float
    variance: float
    fall: float
    rise: float
    curve: float
    units: float
    drawn: float

    @classmethod
    def of(
        cls, y: Array, clues: Array, strong: Array, gap: Array, units: Array, drawn: float
    ) -> Self:
        """From the sample's shares `y` and its `clues`, of which a mask marks the `strong` ones.

        `gap` is each clue's mean over all items less its mean in the sample. `units` are codes from
        0 of what was drawn as one. The jackknife's variance counts the cost of fitting.
        """
        sizes = np.bincount(units)
        n_units = len(sizes)
        design = np.column_stack([np.ones(len(y)), clues - clues.mean(axis=0)])
        fits = [
            _ridge(
                design, y, np.r_[0, np.where(strong, *pair) * sizes.mean()], np.r_[1, gap], units
            )
            for pair in (
                _PENALTIES if n_units >= _FEWEST_FOR_CLUES and len(gap) else _PENALTIES[:1]
            )
        ]
        weights, misses = (np.array(part) for part in zip(*fits, strict=True))
        errors = np.array([(np.bincount(units, own) ** 2).sum() for own in misses])
        trust = special.softmax(-n_units / 4 * np.log(errors + 1e-12))  # half the log-likelihood
        weights, misses = trust @ weights, trust @ misses
        value = float(np.clip(weights @ y, 0, 1))
        pulls = np.bincount(units, weights * misses) * (n_units - 1) / n_units
        second, third, fourth = (float(((pulls - pulls.mean()) ** n).sum()) for n in (2, 3, 4))
        second, fitted = second + 1e-30, np.clip(y - misses, 0, 1)

        def growth(skew: float, room: float, most: float) -> float:
            """Never below 0: it would rest on a few large misses, which may be luck."""
            pull, wild = room / n_units, most / n_units
            usual = (skew + _UNSEEN * pull**3) / (second + _UNSEEN * pull**2)
            # Clues that were never far wrong in the sample may be as wrong as they are sure.
            return max(usual, wild * (_UNSEEN * wild**2 / (second + _UNSEEN * wild**2)) ** 2)

        curve = (n_units * (fourth / second**2 - third**2 / second**3) - 3) / 2
        return cls(
            value,
            second * n_units / (n_units - 1),
            growth(-third, value, float(fitted.max())),
            growth(third, 1 - value, float(1 - fitted.min())),
            float(np.clip(curve, _LEAST_CURVE, _MOST_CURVE)),
            max(len(y) ** 2 / float(sizes @ sizes), 2.0),
            drawn,
        )

    def reach(self, times: float = 1.0) -> tuple[float, float]:
        """How far the 95% interval reaches down and up, with `times` as many items drawn."""
        units = self.units * times
        scale = special.stdtrit(units - 1, 1 - LEVEL / 2) ** 2 * max(1 - self.drawn * times, 0)
        # Among a few units Student's t is wide already, and the curve is mostly noise.
        bend = 1 - self.curve * min(scale / units, 0.25)
        halves = scale * np.array([self.fall, self.rise]) / (2 * times * bend)
        down, up = halves + np.sqrt(halves**2 + scale * self.variance / (times * bend))
        return float(down), float(up)

    def times_to_halve(self) -> float:
        """How many times as large a sample would make the interval half as wide."""
        half = sum(self.reach()) / 2
        return float(
            optimize.brentq(lambda times: sum(self.reach(times)) - half, 1, 1 / self.drawn + 1)
        )


def _ridge(
    design: Array, y: Array, penalty: Array, target: Array, units: Array
) -> tuple[Array, Array]:
    """Each item's weight in the prediction at `target`, and its miss when its unit is left out."""
    gram = design.T @ design + np.diag(penalty)
    solved = np.linalg.solve(gram, design.T).T
    residuals = y - design @ (solved.T @ y)
    sizes = np.bincount(units)
    misses = residuals / (1 - np.einsum("ij,ij->i", solved, design) * (sizes[units] == 1))
    order, ends = np.argsort(units, kind="stable"), np.cumsum(sizes)
    for unit in np.flatnonzero(sizes > 1):
        rows = order[ends[unit] - sizes[unit] : ends[unit]]
        own = design[rows]
        misses[rows] += own @ np.linalg.solve(gram - own.T @ own, own.T @ residuals[rows])
    return solved @ target, misses
