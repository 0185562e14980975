"""A fitted correction of a predictor's probabilities."""

from dataclasses import dataclass

import numpy as np

from softlabel._types import Array
from softlabel.model.predictor import require, softmax


@dataclass(frozen=True)
class Calibration:
    """Mix in `shrinkage` of the prior, then raise the ratio to the prior to `power`.

    The mixing gives some probability to labels that a model rules out. The power sharpens a
    timid model, or softens an overconfident one; at 0 only the prior is left.
    """

    prior: Array
    shrinkage: float
    power: float

    def __post_init__(self) -> None:
        require(self.prior.ndim == 1 and (self.prior > 0).all(), "calibration")
        require(0 < self.shrinkage <= 1 and 0 <= self.power < np.inf, "calibration")

    def apply(self, probabilities: Array) -> Array:
        """The calibrated probabilities."""
        mixed = (1 - self.shrinkage) * probabilities / self.prior + self.shrinkage
        return softmax(np.log(self.prior) + self.power * np.log(mixed))
