"""The best cut of every node on one level of a tree, in one pass over the presorted features."""

import math

from softlabel._compiled import kernel
from softlabel._types import Array

# The columns of `nodes`: each class's weight, the weights passed so far, the last value passed,
# and the best cut yet.
TOTAL, PASSED, LAST, GAIN, FEATURE, THRESHOLD, WIDTH = 0, 2, 4, 5, 6, 7, 8


@kernel
def best_cuts(
    starts: Array, rows: Array, values: Array, node_of: Array, masses: Array, nodes: Array
) -> None:
    """Fill in each node's cut with the most information gain. Rows of node -1 are left out.

    Runs 2 f and 2 f + 1 hold the negative and the positive values of feature f, each sorted
    toward 0. Zeros are never visited. `masses` is each row's weight in the two classes.
    """
    for run in range(len(starts) - 1):
        for entry in range(starts[run], starts[run + 1]):
            row = rows[entry]
            node = node_of[row]
            if node >= 0:
                if nodes[node, LAST] != 0 and nodes[node, LAST] != values[entry]:
                    _consider(nodes, node, run // 2, values[entry])
                nodes[node, PASSED] += masses[row, 0]
                nodes[node, PASSED + 1] += masses[row, 1]
                nodes[node, LAST] = values[entry]
        for entry in range(starts[run], starts[run + 1]):
            node = node_of[rows[entry]]
            if node >= 0 and nodes[node, LAST] != 0:
                _consider(nodes, node, run // 2, 0.0)
                nodes[node, PASSED] = nodes[node, PASSED + 1] = nodes[node, LAST] = 0.0


@kernel
def _consider(nodes: Array, node: int, feature: int, next_value: float) -> None:
    first, second = nodes[node, TOTAL], nodes[node, TOTAL + 1]
    a, b = nodes[node, PASSED], nodes[node, PASSED + 1]
    c, d, total = first - a, second - b, first + second
    # The gain is at most chi-square, which takes no logarithm and rules out nearly every cut.
    margins = (a + b) * (c + d) * first * second
    if c + d < 1e-12 * total or total * (a * d - b * c) ** 2 <= nodes[node, GAIN] * margins:
        return
    gain = _entropy(first, second) - _entropy(a, b) - _entropy(c, d)
    if gain > nodes[node, GAIN] + 1e-12 * total:
        nodes[node, GAIN], nodes[node, FEATURE] = gain, feature
        nodes[node, THRESHOLD] = (nodes[node, LAST] + next_value) / 2


@kernel
def _entropy(a: float, b: float) -> float:
    return a * math.log1p(b / a) + b * math.log1p(a / b) if a > 0 and b > 0 else 0.0
