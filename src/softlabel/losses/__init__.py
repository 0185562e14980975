"""Loss terms that add up, and serve the linear model, the network and boosted trees alike."""

from softlabel.losses.base import Loss
from softlabel.losses.terms import (
    L1,
    LDML,
    CrossEntropy,
    EntropyL1,
    MarginHinge,
    RestL1,
    RivalHinge,
    SquaredError,
    TopCrossEntropy,
    TopL1,
    ldl_hr,
    ldl_ldml,
)

__all__ = [
    "L1", "LDML", "CrossEntropy", "EntropyL1", "Loss", "MarginHinge", "RestL1", "RivalHinge",
    "SquaredError", "TopCrossEntropy", "TopL1", "ldl_hr", "ldl_ldml",
]  # fmt: skip
