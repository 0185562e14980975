"""Measures of how well predictions match label distributions.

Each takes `(y_true, y_pred)` and returns the mean over rows, as a fraction and never a percentage.
Both are rows x labels; nothing is broadcast. Either may instead be one column number a row (0 for
the first label), which counts as the one-hot row. A frame's column names are matched with another
frame's, or with one label a row. Lower is better, unless the measure says otherwise.
Where a prediction ties several labels for the top, it scores the mean over them.

The measures that suit one label a row also take `labels`, the name of each column. Either side may
then be label names, as in `error_probability(data.y, model.predict(data.X), labels=data.labels)`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from softlabel import targets
from softlabel._types import Array
from softlabel.errors import InputError

__all__ = [
    "brier", "calibration_error", "canberra", "chebyshev", "clark", "cosine", "cross_entropy",
    "divisiveness_error", "dpa", "earth_movers", "error_probability", "euclidean",
    "expected_value_error", "fidelity", "intersection", "jensen_shannon", "kendall",
    "kl_divergence", "lowest_error_probability", "match_k", "mu", "nu3", "sorensen", "spearman",
    "squared_chi_square", "squared_expected_value_error", "wave_hedges", "zero_one_loss",
]  # fmt: skip

_SMALLEST_PROBABILITY = 1e-15
_SMALLEST_IN_SHARED_TASKS = 1e-9
_MOST_COLUMNS = 2000


def error_probability(y_true: Any, y_pred: Any, *, labels: Any = None) -> float:
    """1 minus the true degree of the predicted label: the chance that one more vote disagrees.

    Examples:
        >>> error_probability([[0.75, 0.25]], [[0.4, 0.6]])
        0.75
    """
    return float(_misses(*check_pair(y_true, y_pred, labels)).mean())


def lowest_error_probability(y_true: Any) -> float:
    """The error probability of predicting each row's own top label, which nothing can beat.

    With few votes a row, no model comes near it: a label can lead by luck.
    """
    return error_probability(y_true, y_true) if np.ndim(y_true) != 1 else 0.0


def zero_one_loss(
    y_true: Any, y_pred: Any, *, ties: Literal["any", "first"] = "any", labels: Any = None
) -> float:
    """The share of rows whose predicted label is not the top label.

    Any of several tied top labels is right. `ties="first"`, the papers' rule, takes the first
    of tied labels on both sides.
    """
    if ties not in ("any", "first"):
        raise InputError(f"ties must be 'any' or 'first', not {ties!r}.")
    true, predicted = check_pair(y_true, y_pred, labels)
    if ties == "first":
        return float(np.mean(targets.top_label(true) != targets.top_label(predicted)))
    return float(_misses(targets.is_top(true), predicted).mean())


def kl_divergence(y_true: Any, y_pred: Any, *, labels: Any = None) -> float:
    """sum_j d_j ln(d_j / p_j), in nats. A predicted 0 counts as 1e-15, to keep the mean finite."""
    return float(_divergences(*check_pair(y_true, y_pred, labels)).mean())


def cross_entropy(y_true: Any, y_pred: Any, *, labels: Any = None) -> float:
    """-sum_j d_j ln p_j, in nats: the log loss of one more vote.

    It is `kl_divergence` plus the entropy of the votes. A predicted 0 counts as 1e-9, as in the
    shared tasks on learning with disagreements (LeWiDi).

    Examples:
        >>> round(cross_entropy([[0.75, 0.25]], [[0.5, 0.5]]), 3)
        0.693
    """
    return float(_log_losses(*check_pair(y_true, y_pred, labels)).mean())


def chebyshev(y_true: Any, y_pred: Any) -> float:
    """max_j |d_j - p_j|."""
    return _mean("chebyshev", y_true, y_pred)


def clark(y_true: Any, y_pred: Any) -> float:
    """sqrt(sum_j ((d_j - p_j) / (d_j + p_j))^2), where 0 / 0 is 0."""
    return _mean("clark", y_true, y_pred)


def canberra(y_true: Any, y_pred: Any) -> float:
    """sum_j |d_j - p_j| / (d_j + p_j), where 0 / 0 is 0."""
    return _mean("canberra", y_true, y_pred)


def cosine(y_true: Any, y_pred: Any) -> float:
    """The cosine of the angle between d and p. Higher is better."""
    return _mean("cosine", y_true, y_pred)


def intersection(y_true: Any, y_pred: Any) -> float:
    """sum_j min(d_j, p_j). Higher is better."""
    return _mean("intersection", y_true, y_pred)


def brier(y_true: Any, y_pred: Any, *, labels: Any = None) -> float:
    """sum_j (d_j - p_j)^2."""
    return float(_squared_errors(*check_pair(y_true, y_pred, labels)).mean())


def earth_movers(y_true: Any, y_pred: Any, *, labels: Any = None) -> float:
    """How far mass must move to turn p into d, for ordered labels that are one step apart."""
    return _mean("earth_movers", y_true, y_pred, labels)


def euclidean(y_true: Any, y_pred: Any) -> float:
    """sqrt(sum_j (d_j - p_j)^2)."""
    return float(np.linalg.norm(np.subtract(*check_pair(y_true, y_pred)), axis=1).mean())


def sorensen(y_true: Any, y_pred: Any) -> float:
    """sum_j |d_j - p_j| / 2, which is 1 minus `intersection`."""
    return float(np.abs(np.subtract(*check_pair(y_true, y_pred))).sum(axis=1).mean() / 2)


def squared_chi_square(y_true: Any, y_pred: Any) -> float:
    """sum_j (d_j - p_j)^2 / (d_j + p_j), where 0 / 0 is 0."""
    true, predicted = check_pair(y_true, y_pred)
    return float(_ratio((true - predicted) ** 2, true + predicted).sum(axis=1).mean())


def wave_hedges(y_true: Any, y_pred: Any) -> float:
    """sum_j |d_j - p_j| / max(d_j, p_j), where 0 / 0 is 0."""
    true, predicted = check_pair(y_true, y_pred)
    return float(_ratio(np.abs(true - predicted), np.maximum(true, predicted)).sum(axis=1).mean())


def fidelity(y_true: Any, y_pred: Any) -> float:
    """sum_j sqrt(d_j p_j). Higher is better."""
    return float(np.sqrt(np.multiply(*check_pair(y_true, y_pred))).sum(axis=1).mean())


def jensen_shannon(y_true: Any, y_pred: Any) -> float:
    """The mean of the KL divergences of d and of p to (d + p) / 2, in nats."""
    true, predicted = check_pair(y_true, y_pred)
    middle = (true + predicted) / 2
    return float((_divergences(true, middle) + _divergences(predicted, middle)).mean() / 2)


def spearman(y_true: Any, y_pred: Any) -> float:
    """The correlation of the labels' ranks in d and in p; 0 for a flat row. Higher is better."""
    ranks = [targets.average_ranks(rows) for rows in check_pair(y_true, y_pred)]
    true, predicted = (each - each.mean(axis=1, keepdims=True) for each in ranks)
    lengths = np.linalg.norm(true, axis=1) * np.linalg.norm(predicted, axis=1)
    return float(_ratio((true * predicted).sum(axis=1), lengths).mean())


def kendall(y_true: Any, y_pred: Any) -> float:
    """Kendall's tau-b between the labels' order in d and p; 0 for a flat row. Higher is better."""
    ranks = np.array([targets.average_ranks(rows) for rows in check_pair(y_true, y_pred)])
    agreement, untied = np.zeros(ranks.shape[1]), np.zeros(ranks.shape[:2])
    for label in range(1, ranks.shape[2]):
        signs = np.sign(ranks[..., :label] - ranks[..., [label]])
        agreement += signs.prod(axis=0).sum(axis=1)
        untied += np.abs(signs).sum(axis=2)
    return float(_ratio(agreement, np.sqrt(untied.prod(axis=0))).mean())


def dpa(y_true: Any, y_pred: Any) -> float:
    """sum_j d_j rank(p_j) / labels, where rank 1 is the smallest. Higher is better."""
    true, predicted = check_pair(y_true, y_pred)
    return float((true * targets.average_ranks(predicted)).mean())


def match_k(y_true: Any, y_pred: Any, *, k: int = 2) -> float:
    """The share of the `k` top labels of d that are among those of p. Higher is better.

    Where true degrees tie for the last of the `k` places, any of those labels is right.
    """
    true, predicted = check_pair(y_true, y_pred)
    if not isinstance(k, int | np.integer) or not 1 <= k <= true.shape[1]:
        raise InputError(f"k must be a whole number from 1 to {true.shape[1]}, not {k!r}.")
    (certain, tied), (chosen, level) = (_within(rows, k) for rows in (true, predicted))
    chosen = chosen + level * ((k - chosen.sum(axis=1)) / level.sum(axis=1))[:, None]
    hits, ties = ((mask * chosen).sum(axis=1) for mask in (certain, tied))
    return float((hits + np.minimum(ties, k - certain.sum(axis=1))).mean() / k)


def _within(y: Array, k: int) -> tuple[Array, Array]:
    """Masks of the labels above the k-th largest degree, and of those that tie with it."""
    last = targets.sorted_degrees(y)[:, [k - 1]]
    above = y > last + targets.TIE_TOLERANCE
    return above, ~above & (y >= last - targets.TIE_TOLERANCE)


def expected_value_error(y_true: Any, y_pred: Any) -> float:
    """|sum_j j (d_j - p_j)|: the error in the mean, for ordered labels that are one step apart."""
    return float(np.abs(_errors_of_means(y_true, y_pred)).mean())


def squared_expected_value_error(y_true: Any, y_pred: Any) -> float:
    """(sum_j j (d_j - p_j))^2."""
    return float((_errors_of_means(y_true, y_pred) ** 2).mean())


def divisiveness_error(
    y_true: Any, y_pred: Any, *, sides: tuple[Sequence[int], Sequence[int]] | None = None
) -> float:
    """|c(d) - c(p)|, where c is the smaller of the masses on two opposed sets of labels.

    `sides` holds the column numbers of each set. None is the first and the last half of the
    labels, leaving out a middle one.
    """
    pair = np.array(check_pair(y_true, y_pred))
    columns, half = range(pair.shape[2]), pair.shape[2] // 2
    sides = (columns[:half], columns[-half:]) if sides is None else sides
    if len(sides) != 2 or not all(np.size(s) and np.isin(s, columns).all() for s in sides):
        raise InputError(
            f"sides must be two lists of column numbers from 0 to {columns[-1]}, not {sides!r}."
        )
    masses = [pair[..., np.isin(columns, side)].sum(axis=2) for side in sides]
    return float(np.abs(np.subtract(*np.minimum(*masses))).mean())


def nu3(y_true: Any, y_pred: Any) -> float:
    """1 minus `jensen_shannon` as a share of the uniform prediction's. Higher is better."""
    true, predicted = check_pair(y_true, y_pred)
    uniform = np.full_like(true, 1 / true.shape[1])
    return float(1 - _ratio(jensen_shannon(true, predicted), jensen_shannon(true, uniform)))


def mu(y_true: Any, y_pred: Any) -> float:
    """1 - mean(min(KL, z)) / z, where z is the uniform prediction's mean KL. Higher is better."""
    true, predicted = check_pair(y_true, y_pred)
    limit = kl_divergence(true, np.full_like(true, 1 / true.shape[1]))
    return float(1 - _ratio(np.minimum(_divergences(true, predicted), limit).mean(), limit))


def calibration_error(y_true: Any, y_pred: Any, *, n_bins: int = 10, labels: Any = None) -> float:
    """The gap between the predicted label's probability and its true degree.

    Rows are put in `n_bins` equal-width bins of that probability; the bins' absolute mean gaps
    are averaged by their share of the rows.
    """
    sizes, confidence, degree = calibration_bins(*check_pair(y_true, y_pred, labels), n_bins)
    return float(np.average(np.abs(confidence - degree), weights=sizes))


def calibration_bins(y_true: Any, y_pred: Any, n_bins: int = 10) -> tuple[Array, Array, Array]:
    """For each bin that has rows: their number, mean confidence and mean true degree."""
    if n_bins < 1:
        raise InputError(f"n_bins must be at least 1, not {n_bins}.")
    true, predicted = check_pair(y_true, y_pred)
    confidence = predicted.max(axis=1)
    degree = targets.credit(true, predicted)
    _, bins, sizes = np.unique(
        np.minimum((confidence * n_bins).astype(int), n_bins - 1),
        return_inverse=True,
        return_counts=True,
    )
    return sizes, np.bincount(bins, confidence) / sizes, np.bincount(bins, degree) / sizes


def _mean(name: str, y_true: Any, y_pred: Any, labels: Any = None) -> float:
    return float(OF_EACH_ROW[name](*check_pair(y_true, y_pred, labels)).mean())


def _cosines(true: Array, predicted: Array) -> Array:
    lengths = np.linalg.norm(true, axis=1) * np.linalg.norm(predicted, axis=1)
    return np.asarray((true * predicted).sum(axis=1) / lengths)


def _relative_differences(true: Array, predicted: Array) -> Array:
    return _ratio(np.abs(true - predicted), true + predicted)


def _ratio(top: Any, bottom: Any) -> Array:
    return np.asarray(top / np.where(bottom > 0, bottom, 1.0))


def _misses(credit: Array, predicted: Array) -> Array:
    return 1.0 - targets.credit(credit, predicted)


def _squared_errors(true: Array, predicted: Array) -> Array:
    return np.asarray(((true - predicted) ** 2).sum(axis=1))


def _log_losses(true: Array, predicted: Array, floor: float = _SMALLEST_IN_SHARED_TASKS) -> Array:
    return np.asarray(0.0 - (true * np.log(np.maximum(predicted, floor))).sum(axis=1))


def _divergences(true: Array, predicted: Array) -> Array:
    log_losses = _log_losses(true, predicted, _SMALLEST_PROBABILITY)
    return np.asarray(np.maximum(log_losses - targets.entropy(true), 0.0))


def _errors_of_means(y_true: Any, y_pred: Any) -> Array:
    true, predicted = check_pair(y_true, y_pred)
    return np.asarray((true - predicted) @ np.arange(true.shape[1]))


def check_pair(y_true: Any, y_pred: Any, labels: Any = None) -> tuple[Array, Array]:
    """Two distribution arrays of one shape, whose columns are `labels` if those are given."""
    if labels is not None:
        classes = np.array(list(labels), dtype=object)
        y_true, y_pred = (targets.distributions_over(y, classes) for y in (y_true, y_pred))
    if len(np.shape(y_true)) == len(np.shape(y_pred)) == 1:
        both = np.concatenate([np.asarray(y_true), np.asarray(y_pred)])
        found, columns = np.unique(both, return_inverse=True)
        if both.dtype.kind in "iu" and both.size and 0 <= both.min() <= both.max() < _MOST_COLUMNS:
            found, columns = np.arange(both.max() + 1), both  # so that gaps keep their width
        if both.dtype.kind == "f" and (both != np.round(both)).any():
            raise InputError("Give y_true and y_pred as rows x labels, even for one row.")
        rows = targets.one_hot(columns, max(len(found), 2))
        y_true, y_pred = rows[: len(y_true)], rows[len(y_true) :]
    true_names, predicted_names = targets.column_names(y_true), targets.column_names(y_pred)
    if true_names is not None and predicted_names is not None:
        y_pred = targets.distributions_over(y_pred, np.array(true_names, dtype=object))
    true = _as_rows(y_true, "y_true", like=y_pred)
    predicted = _as_rows(y_pred, "y_pred", like=y_true)
    if true.shape != predicted.shape:
        raise InputError(
            f"y_true has shape {true.shape} but y_pred has shape {predicted.shape}. "
            "Give one prediction for each row, with one column for each label."
        )
    return true, predicted


def _as_rows(y: Any, name: str, like: Any) -> Array:
    if len(np.shape(y)) != 1 or len(np.shape(like)) != 2:
        return targets.check_distributions(y, name)
    columns, n_labels = np.asarray(y), np.shape(like)[1]
    names = targets.column_names(like)
    if names is not None and set(map(str, columns.tolist())) & set(map(str, names)):
        return targets.distributions_over(columns.astype(str), np.array(list(map(str, names))))
    if columns.dtype.kind not in "iu" or not ((columns >= 0) & (columns < n_labels)).all():
        raise InputError(
            f"{name} has one value a row, so it must hold column numbers from 0 to "
            f"{n_labels - 1}. For label names, say which column each is: pass labels=, or give "
            "the other side as a frame, such as data.named_y."
        )
    return targets.one_hot(columns, n_labels)


# Results always hold these. The rest of `NAMES` are worked out when they are asked for.
BY_NAME: dict[str, Callable[[Any, Any], float]] = {
    metric.__name__: metric
    for metric in (
        error_probability, zero_one_loss, kl_divergence, chebyshev, clark, canberra, cosine,
        intersection, brier, calibration_error, earth_movers,
    )
}  # fmt: skip
_ALL = BY_NAME | {
    metric.__name__: metric
    for metric in (
        euclidean, sorensen, squared_chi_square, wave_hedges, fidelity, jensen_shannon, spearman,
        kendall, dpa, match_k, expected_value_error, squared_expected_value_error,
        divisiveness_error, nu3, mu, cross_entropy,
    )
}  # fmt: skip
NAMES = tuple(_ALL)
HIGHER_IS_BETTER = frozenset(
    {"cosine", "intersection", "fidelity", "spearman", "kendall", "dpa", "match_k", "nu3", "mu"}
)
# Each row's value, without any check, for weighing rows and for use at every step of training.
OF_EACH_ROW: dict[str, Callable[[Array, Array], Array]] = {
    "error_probability": _misses,
    "zero_one_loss": lambda true, predicted: _misses(targets.is_top(true), predicted),
    "kl_divergence": _divergences,
    "cross_entropy": _log_losses,
    "chebyshev": lambda d, p: np.abs(d - p).max(axis=1),
    "clark": lambda d, p: np.linalg.norm(_relative_differences(d, p), axis=1),
    "canberra": lambda d, p: _relative_differences(d, p).sum(axis=1),
    "cosine": _cosines,
    "intersection": lambda d, p: np.minimum(d, p).sum(axis=1),
    "brier": _squared_errors,
    "earth_movers": lambda d, p: np.abs(np.cumsum(d - p, axis=1)).sum(axis=1),
}
# These judge the predicted label alone; every other metric judges the probabilities.
LABEL_METRICS = ("error_probability", "zero_one_loss")


def named(name: str) -> Callable[[Any, Any], float]:
    """The metric called `name`."""
    if name not in _ALL:
        raise InputError(f"There is no metric {name!r}. Choose one of: {', '.join(NAMES)}.")
    return _ALL[name]


def sign_of(metric: str) -> int:
    """The factor that turns a score into a loss."""
    return -1 if metric in HIGHER_IS_BETTER else 1
