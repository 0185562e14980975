"""Adding a penalty on the probabilities to a loss, for the linear solver."""

from collections.abc import Callable

import numpy as np

from softlabel._types import Array
from softlabel.losses import CrossEntropy, Loss
from softlabel.model.predictor import softmax
from softlabel.solvers.linear import BlockLoss, bind
from softlabel.solvers.row_blocks import Block
from softlabel.targets import entropy

# Takes the probabilities, labels x rows, and returns a value and its gradient in them.
Penalty = Callable[[Array], tuple[float, Array]]


def penalised(loss: Loss, penalty: Penalty, block: Block) -> BlockLoss:
    """A loss of each row, less its value at a perfect fit, plus a penalty on the probabilities."""
    bound = bind(loss, block)
    floor = block.weights @ entropy(block.y) if loss == CrossEntropy() else 0.0

    def evaluate(scores: Array) -> Array:
        p = softmax(scores.T).T
        value, slope = penalty(p)
        total = bound(scores).sum(dtype=np.float64) - floor + value
        scores += p * (slope - (p * slope).sum(axis=0))
        return np.asarray(total)

    return evaluate
