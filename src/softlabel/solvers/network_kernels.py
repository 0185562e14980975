"""The compiled training loop of the network: ReLU layers, float32, Adam.

All parameters are in one vector. A row of `layout` is (inputs, outputs, offset of the weights,
offset of the biases) for a layer. Hidden weights are inputs x outputs, and the output layer's are
labels x inputs. Hidden widths and batches are padded to multiples of `DENSE_LANES`, with units and
rows that have no effect.
"""

from typing import Any

import numpy as np
from numba import njit

from softlabel._compiled import kernel
from softlabel._types import Array
from softlabel.losses.codes import WEIGHT
from softlabel.losses.kernels import evaluate
from softlabel.solvers.product_kernels import product

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
_NEGLIGIBLE = 1e-30


@njit(inline="always")  # type: ignore[untyped-decorator]
def _matrix(vector: Array, offset: int, n_rows: int, n_columns: int) -> Array:
    return vector[offset : offset + n_rows * n_columns].reshape(n_rows, n_columns)


@kernel
def _transpose(target: Array, source: Array) -> None:
    for i in range(0, source.shape[0], 4):
        a, b, c, d = source[i], source[i + 1], source[i + 2], source[i + 3]
        for j in range(source.shape[1]):
            four = target[j, i : i + 4]
            four[0], four[1], four[2], four[3] = a[j], b[j], c[j], d[j]


@kernel
def gather(features: Any, packed: Array, rows: Array, buffers: Any) -> None:
    """Copy a batch's dense features and its targets into the buffers."""
    dense, inputs, targets = features[0], buffers.inputs, buffers.targets
    for i in range(len(rows)):
        source, own = packed[rows[i]], inputs[i]
        for channel in range(len(source)):
            targets[channel, i] = source[channel]
        if len(dense):
            source = dense[rows[i]]
            for j in range(len(own)):
                own[j] = source[j]
    for i in range(len(rows), targets.shape[1]):
        targets[len(buffers.scores) + WEIGHT, i] = 0


@kernel
def forward(features: Any, rows: Array, layout: Array, theta: Array, buffers: Any) -> None:
    """Fill the hidden activations (rows x units) and the scores (labels x rows)."""
    dense, values, columns, starts = features
    batch, below, last = buffers.scores.shape[1], buffers.inputs, len(layout) - 1
    for layer in range(last):
        n_in, n_out, at, bias_at = layout[layer]
        weights = _matrix(theta, at, n_in, n_out)
        hidden = _matrix(buffers.hidden[layer], 0, batch, n_out)
        if layer or len(dense):
            product(hidden, below, weights)
        else:
            for i in range(batch):
                own = hidden[i]
                for unit in range(n_out):
                    own[unit] = 0
                if i < len(rows):
                    for k in range(starts[rows[i]], starts[rows[i] + 1]):
                        value, source = values[k], weights[columns[k]]
                        for unit in range(n_out):
                            own[unit] += value * source[unit]
        # With the bias repeated for each row, this is one long loop and not many short ones.
        product(
            _matrix(buffers.flipped, 0, batch, n_out),
            buffers.ones.T,
            _matrix(theta, bias_at, 1, n_out),
        )
        flat, biases = buffers.hidden[layer], buffers.flipped
        for k in range(batch * n_out):
            total = flat[k] + biases[k]
            flat[k] = np.float32(0) if total < np.float32(0) else total
        below = hidden
    n_in, n_labels, at, bias_at = layout[last]
    flipped = _matrix(buffers.flipped, 0, n_in, batch)
    _transpose(flipped, below)
    product(buffers.scores, _matrix(theta, at, n_labels, n_in), flipped)
    for j in range(n_labels):
        own, shift = buffers.scores[j], theta[bias_at + j]
        for i in range(batch):
            own[i] += shift


@kernel
def backward(features: Any, rows: Array, layout: Array, theta: Array, buffers: Any) -> None:
    """Fill the gradient of the parameters from that of the scores, which has replaced them."""
    dense, values, columns, starts = features
    batch, gradient, last = buffers.scores.shape[1], buffers.gradient, len(layout) - 1
    n_in, n_labels, at, bias_at = layout[last]
    hidden = _matrix(buffers.hidden[last - 1], 0, batch, n_in)
    product(_matrix(gradient, at, n_labels, n_in), buffers.scores, hidden)
    for j in range(n_labels):
        own = buffers.scores[j]
        a = b = c = d = np.float32(0)  # four sums, so that no addition waits for the last
        for i in range(0, batch, 4):
            a, b, c, d = a + own[i], b + own[i + 1], c + own[i + 2], d + own[i + 3]
        gradient[bias_at + j] = a + b + c + d
    error = _matrix(buffers.errors[(last - 1) % 2], 0, batch, n_in)
    product(error, buffers.scores.T, _matrix(theta, at, n_labels, n_in))

    for layer in range(last - 1, -1, -1):
        n_in, n_out, at, bias_at = layout[layer]
        weights = _matrix(gradient, at, n_in, n_out)
        flat, active = buffers.errors[layer % 2], buffers.hidden[layer]
        for k in range(batch * n_out):
            flat[k] *= np.float32(1) if active[k] > np.float32(0) else np.float32(0)
        product(_matrix(gradient, bias_at, 1, n_out), buffers.ones, error)
        if layer:
            hidden = _matrix(buffers.hidden[layer - 1], 0, batch, n_in)
            product(weights, hidden.T, error)
            flipped = _matrix(buffers.flipped, 0, n_out, n_in)
            _transpose(flipped, _matrix(theta, at, n_in, n_out))
            lower = _matrix(buffers.errors[(layer - 1) % 2], 0, batch, n_in)
            product(lower, error, flipped)
            error = lower
        elif len(dense):
            product(weights, buffers.inputs.T, error)
        else:
            for i in range(len(rows)):
                source = error[i]
                for k in range(starts[rows[i]], starts[rows[i] + 1]):
                    value, own = values[k], weights[columns[k]]
                    for unit in range(n_out):
                        own[unit] += value * source[unit]


@kernel
def adam(state: Any, gradient: Array, n_rows: int, learning_rate: float, decay: float) -> None:
    """One step on the batch's mean gradient, which is cleared for the next batch."""
    theta, mean, square, steps, n_weights = state
    steps[0] += 1
    real = np.float32
    unbias = np.sqrt(1 - BETA_2 ** float(steps[0]))
    rate = real(learning_rate * unbias / (1 - BETA_1 ** float(steps[0])))
    epsilon, per_row = real(EPSILON * unbias), real(1 / n_rows)
    if decay:
        for k in range(n_weights):
            gradient[k] += real(decay * n_rows) * theta[k]
    for k in range(len(theta)):
        slope = gradient[k] * per_row
        gradient[k] = 0
        first = real(BETA_1) * mean[k] + real(1 - BETA_1) * slope
        # The moments of idle units would decay into the slow denormal range.
        first = real(0) if abs(first) < real(_NEGLIGIBLE) else first
        second = real(BETA_2) * square[k] + real(1 - BETA_2) * slope * slope + real(_NEGLIGIBLE)
        mean[k], square[k] = first, second
        theta[k] -= rate * first / (np.sqrt(second) + epsilon)


@kernel
def train(
    features: Any,
    table: Array,
    packed: Array,
    order: Array,
    batch_size: int,
    layout: Array,
    state: Any,
    learning_rate: float,
    decay: float,
    buffers: Any,
) -> float:
    """Take one step for each batch of `order`, and return the sum of the rows' losses."""
    total = 0.0
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        gather(features, packed, rows, buffers)
        forward(features, rows, layout, state.theta, buffers)
        evaluate(table, buffers.scores, buffers.targets, buffers.values, buffers.work)
        for i in range(len(rows)):
            total += buffers.values[i]
        backward(features, rows, layout, state.theta, buffers)
        adam(state, buffers.gradient, len(rows), learning_rate, decay)
    return total
