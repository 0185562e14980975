"""The arithmetic of every built-in loss term, fused with the softmax.

Arrays are labels x rows, so that each inner loop runs over rows and becomes vector code.
`packed` holds the degrees, then the channels named below, then one constant a row for each term
that needs it. A row of `table` is (code, weight, parameter, channel of the constant).
"""

import math
from typing import Any

import numpy as np
from numba import njit

from softlabel._compiled import kernel
from softlabel._types import Array
from softlabel.losses.codes import (
    CAD,
    CJS,
    CROSS_ENTROPY,
    ENTROPY_L1,
    L1,
    LDML,
    MARGIN_HINGE,
    MEAN_L1,
    QFD2,
    REST_L1,
    RIVAL_HINGE,
    SQUARED_ERROR,
    TOP,
    TOP_CROSS_ENTROPY,
    TOP_L1,
    WEIGHT,
)

# Rows of `work` after its two labels x rows parts.
_LOG_TOTAL, _TOP_PROBABILITY, _TOP_SLOPE, _FIRST, _SECOND, _THIRD, SPARE_WORK_ROWS = range(7)
_EXP_SERIES = tuple(1 / math.factorial(order) for order in range(14))
_LN_2_HEAD, _LN_2_TAIL = 0.693359375, -2.121944400546905827679e-4  # the head multiplies exactly


@kernel
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0, to within rounding. It vectorises, unlike the C library's."""
    if isinstance(x, np.float32):
        # This floor keeps squared gradients clear of the slow denormal range.
        power, single = _power_and_series(x, np.float32, -30.0, 7)
        return single * np.int32((power + 127) << 23).view(np.float32)
    power, series = _power_and_series(x, np.float64, -700.0, 13)
    return series * np.int64((power + 1023) << 52).view(np.float64)


@njit(inline="always")  # type: ignore[untyped-decorator]
def _power_and_series(x: Any, real: Any, floor: float, degree: int) -> tuple[Any, Any]:
    """The whole number n and the factor f near 1 for which exp(x) = f 2^n."""
    rest = real(floor) if x < real(floor) else x
    power = np.rint(rest * real(1 / math.log(2)))
    rest = rest - power * real(_LN_2_HEAD) - power * real(_LN_2_TAIL)
    series = real(_EXP_SERIES[degree])
    for order in range(degree - 1, -1, -1):
        series = series * rest + real(_EXP_SERIES[order])
    return np.int32(power), series


@kernel
def evaluate(table: Array, scores: Array, packed: Array, values: Array, work: Array) -> None:
    """Put each row's weighted loss in `values`, and overwrite `scores` with its gradient.

    A row whose top labels tie is the mean of one copy for each of them.
    """
    n_labels, n_rows = scores.shape
    n_inner, n_channels = 2 * n_labels + SPARE_WORK_ROWS, len(packed)
    top, kept = packed[n_labels + TOP], work[n_inner : n_inner + n_labels]
    n_copies = 0
    for i in range(n_rows):
        if top[i] < 0:
            n_copies -= int(top[i])
            for j in range(n_labels):
                kept[j, i] = scores[j, i]
    _evaluate(table, scores, packed, values, work[:n_inner])
    if not n_copies:
        return
    for i in range(n_rows):
        if top[i] < 0:
            values[i] = 0
            for j in range(n_labels):
                scores[j, i] = 0

    flat, start = work.reshape(work.size), (n_inner + n_labels) * n_rows
    row, label = 0, -1
    while n_copies:
        n = min(n_copies, n_rows)
        middle, end = start + n_labels * n, start + (n_labels + n_channels) * n
        own_scores = flat[start:middle].reshape((n_labels, n))
        own_packed, own_values = flat[middle:end].reshape((n_channels, n)), flat[end : end + n]
        i, t = row, label
        for copy in range(n):
            i, t = _next_tied(packed, n_labels, i, t)
            for j in range(n_labels):
                own_scores[j, copy] = kept[j, i]
            for j in range(n_channels):
                own_packed[j, copy] = packed[j, i]
            own_packed[n_labels + TOP, copy] = t
            own_packed[n_labels + WEIGHT, copy] /= -top[i]
        inner = flat[: n_inner * n].reshape((n_inner, n))
        _evaluate(table, own_scores, own_packed, own_values, inner)
        for copy in range(n):
            row, label = _next_tied(packed, n_labels, row, label)
            values[row] += own_values[copy]
            for j in range(n_labels):
                scores[j, row] += own_scores[j, copy]
        n_copies -= n


@kernel
def _next_tied(packed: Array, n_labels: int, row: int, label: int) -> tuple[int, int]:
    """The row and the label of the next degree that ties for the top."""
    for i in range(row, packed.shape[1]):
        if packed[n_labels + TOP, i] < 0:
            peak = packed[0, i]
            for j in range(n_labels):
                peak = max(peak, packed[j, i])
            for j in range(label + 1 if i == row else 0, n_labels):
                if packed[j, i] == peak:
                    return i, j
    return row, label


@kernel
def _evaluate(table: Array, scores: Array, packed: Array, values: Array, work: Array) -> None:
    n_labels, n_rows = scores.shape
    real = scores.dtype.type
    zero, one = real(0), real(1)
    p, slope, rows = work[:n_labels], work[n_labels : 2 * n_labels], work[2 * n_labels :]
    top, weight = packed[n_labels + TOP], packed[n_labels + WEIGHT]
    _softmax(scores, top, p, slope, rows)
    for i in range(n_rows):
        values[i] = zero

    # Cross-entropies have a gradient in the scores; other terms add to the slope in p.
    to_degrees = to_top = zero
    for term in range(len(table)):
        code, scale, parameter = int(table[term, 0]), real(table[term, 1]), real(table[term, 2])
        if code == CROSS_ENTROPY:
            to_degrees += scale
        elif code == TOP_CROSS_ENTROPY:
            to_top += scale
        elif code == SQUARED_ERROR:
            _squared_error(scale, p, packed, values, slope)
        elif code == TOP_L1:
            _top_l1(scale, parameter, values, rows)
        elif code == MARGIN_HINGE:
            _margin_hinge(scale, parameter, p, top, values, slope, rows)
        elif code == RIVAL_HINGE:
            _rival_hinge(scale, parameter, p, top, values, slope, rows)
        elif code in (CAD, QFD2, CJS):
            _cumulative(code, scale, p, packed, values, slope, rows)
        elif code == MEAN_L1:
            _mean_l1(scale, p, packed, values, slope, rows)
        else:
            constant = packed[int(table[term, 3])]
            _l1_family(code, scale, parameter, p, packed, constant, values, slope, rows)

    log_total, top_slope, mean_slope = rows[_LOG_TOTAL], rows[_TOP_SLOPE], rows[_FIRST]
    entropies = to_degrees + to_top
    for i in range(n_rows):
        mean_slope[i] = top_slope[i] * rows[_TOP_PROBABILITY, i]
    for j in range(n_labels):
        for i in range(n_rows):
            mean_slope[i] += p[j, i] * slope[j, i]
    for j in range(n_labels):
        label, score, degree, pj, sj = real(j), scores[j], packed[j], p[j], slope[j]
        for i in range(n_rows):
            hot = one if top[i] == label else zero
            aim = to_degrees * degree[i] + to_top * hot
            values[i] += aim * (log_total[i] - score[i])
            through_p = sj[i] + hot * top_slope[i] - mean_slope[i] + entropies
            score[i] = weight[i] * (pj[i] * through_p - aim)
    for i in range(n_rows):
        values[i] *= weight[i]


@kernel
def _softmax(scores: Array, top: Array, p: Array, slope: Array, rows: Array) -> None:
    """Shift each row's scores to a maximum of 0, fill `p`, and clear the slopes."""
    n_labels, n_rows = scores.shape
    real = scores.dtype.type
    peak, total, top_p = rows[_FIRST], rows[_SECOND], rows[_TOP_PROBABILITY]
    for i in range(n_rows):
        peak[i] = scores[0, i]
        total[i] = top_p[i] = rows[_TOP_SLOPE, i] = real(0)
    for j in range(1, n_labels):
        for i in range(n_rows):
            peak[i] = scores[j, i] if scores[j, i] > peak[i] else peak[i]
    for j in range(n_labels):
        score, pj = scores[j], p[j]
        for i in range(n_rows):
            shifted = score[i] - peak[i]
            odds = _exp(shifted)
            score[i], pj[i] = shifted, odds
            total[i] += odds
    for i in range(n_rows):
        rows[_LOG_TOTAL, i] = np.log(total[i])
    for j in range(n_labels):
        label, pj, sj = real(j), p[j], slope[j]
        for i in range(n_rows):
            share = pj[i] / total[i]
            pj[i], sj[i] = share, real(0)
            top_p[i] += share if top[i] == label else real(0)


@kernel
def _squared_error(scale: Any, p: Array, packed: Array, values: Array, slope: Array) -> None:
    for j in range(p.shape[0]):
        for i in range(p.shape[1]):
            error = p[j, i] - packed[j, i]
            values[i] += scale * error * error
            slope[j, i] += (scale + scale) * error


@kernel
def _top_l1(scale: Any, slack: Any, values: Array, rows: Array) -> None:
    real = values.dtype.type
    for i in range(len(values)):
        excess = real(2) * (real(1) - rows[_TOP_PROBABILITY, i]) - slack
        active = scale if excess >= 0 else real(0)
        values[i] += active * excess
        rows[_TOP_SLOPE, i] -= real(2) * active


@kernel
def _margin_hinge(
    scale: Any, margin: Any, p: Array, top: Array, values: Array, slope: Array, rows: Array
) -> None:
    real = p.dtype.type
    steepness, top_p, top_slope = scale / margin, rows[_TOP_PROBABILITY], rows[_TOP_SLOPE]
    for j in range(p.shape[0]):
        label, pj, sj = real(j), p[j], slope[j]
        for i in range(p.shape[1]):
            shortfall = margin - (top_p[i] - pj[i])
            active = steepness if (shortfall > real(0)) & (top[i] != label) else real(0)
            values[i] += active * shortfall
            sj[i] += active
            top_slope[i] -= active


@kernel
def _rival_hinge(
    scale: Any, margin: Any, p: Array, top: Array, values: Array, slope: Array, rows: Array
) -> None:
    real = p.dtype.type
    rival_p, pull = rows[_FIRST], rows[_SECOND]
    for i in range(p.shape[1]):
        rival_p[i], pull[i] = real(-1), real(0)
    for j in range(p.shape[0]):
        for i in range(p.shape[1]):
            better = (p[j, i] > rival_p[i]) & (top[i] != real(j))
            rival_p[i] = p[j, i] if better else rival_p[i]
    # Equal rivals share the slope, as all of them are at the start of training.
    for j in range(p.shape[0]):
        for i in range(p.shape[1]):
            pull[i] += real(1) if (p[j, i] == rival_p[i]) & (top[i] != real(j)) else real(0)
    for i in range(p.shape[1]):
        shortfall = margin - (rows[_TOP_PROBABILITY, i] - rival_p[i])
        active = scale / margin if shortfall > 0 else real(0)
        values[i] += active * shortfall
        rows[_TOP_SLOPE, i] -= active
        pull[i] = active / pull[i]
    for j in range(p.shape[0]):
        for i in range(p.shape[1]):
            slope[j, i] += pull[i] if (p[j, i] == rival_p[i]) & (top[i] != real(j)) else real(0)


@kernel
def _l1_family(
    code: int,
    scale: Any,
    parameter: Any,
    p: Array,
    packed: Array,
    constant: Array,
    values: Array,
    slope: Array,
    rows: Array,
) -> None:
    """The terms built on sum_j w_j |p_j - d_j|. They differ in w and in when a row counts."""
    n_labels, n_rows = p.shape
    real = p.dtype.type
    zero, one = real(0), real(1)
    top, distance, factor = packed[n_labels + TOP], rows[_FIRST], rows[_SECOND]
    on_top = zero if code == REST_L1 else one
    by_degree = parameter if code == ENTROPY_L1 else zero
    for i in range(n_rows):
        distance[i] = zero
    for j in range(n_labels):
        label, pj, degree = real(j), p[j], packed[j]
        for i in range(n_rows):
            w = (on_top if top[i] == label else one) - by_degree + by_degree * degree[i]
            distance[i] += w * abs(pj[i] - degree[i])
    for i in range(n_rows):
        if code == L1:
            factor[i] = scale
        elif code == ENTROPY_L1:
            factor[i] = scale * constant[i]
        elif code == LDML:
            factor[i] = scale if distance[i] > constant[i] else zero
        else:
            distance[i] -= parameter * constant[i]
            factor[i] = scale if distance[i] >= zero else zero
        values[i] += factor[i] * distance[i]
    for j in range(n_labels):
        label, pj, degree, sj = real(j), p[j], packed[j], slope[j]
        for i in range(n_rows):
            w = (on_top if top[i] == label else one) - by_degree + by_degree * degree[i]
            sign = (one if pj[i] > degree[i] else zero) - (one if pj[i] < degree[i] else zero)
            sj[i] += factor[i] * w * sign


@kernel
def _cumulative(
    code: int, scale: Any, p: Array, packed: Array, values: Array, slope: Array, rows: Array
) -> None:
    """The terms that set the running sums of p against those of d.

    The slope in p_j is the sum of the slopes in the running sums from j on. The softmax ignores
    a constant, so minus the sum of those before j serves as well, and takes one pass.
    """
    n_labels, n_rows = p.shape
    real = p.dtype.type
    zero, half, floor = real(0), real(0.5), real(1e-12)
    factor = real(2 / (n_labels - 1))
    a, b, before = rows[_FIRST], rows[_SECOND], rows[_THIRD]
    for i in range(n_rows):
        a[i] = b[i] = before[i] = zero
    for k in range(n_labels - 1):
        for i in range(n_rows):
            a[i] += p[k, i]
            b[i] += packed[k, i]
            gap = a[i] - b[i]
            if code == CAD:
                value, steepness = abs(gap), np.sign(gap)
            elif code == QFD2:
                value, steepness = factor * gap * gap, (factor + factor) * gap
            else:
                middle = max(half * (a[i] + b[i]), floor)
                steepness = half * np.log(max(a[i], floor) / middle)
                value = a[i] * steepness + half * b[i] * np.log(max(b[i], floor) / middle)
            values[i] += scale * value
            before[i] += scale * steepness
            slope[k + 1, i] -= before[i]


@kernel
def _mean_l1(scale: Any, p: Array, packed: Array, values: Array, slope: Array, rows: Array) -> None:
    n_labels, n_rows = p.shape
    real, gap = p.dtype.type, rows[_FIRST]
    for i in range(n_rows):
        gap[i] = real(0)
    for j in range(n_labels):
        for i in range(n_rows):
            gap[i] += real(j) * (p[j, i] - packed[j, i])
    for j in range(n_labels):
        for i in range(n_rows):
            slope[j, i] += scale * real(j) * np.sign(gap[i])
    for i in range(n_rows):
        values[i] += scale * abs(gap[i])
