"""Loss terms that add up, and serve the linear model, the network and boosted trees alike.

In the formulas p is the softmax of a row's scores, d its distribution, t its top label (the
first, on a tie), and Delta_k its k-th largest degree minus the next. The worked numbers are for
d = (0.5, 0.3, 0.2) and p = (0.25, 0.5, 0.25).
"""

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
