"""Choosing a method's settings, and its calibration, on rows held out from the training data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from softlabel import matrices, metrics, stats, targets
from softlabel._types import Array
from softlabel.columns.checking import take
from softlabel.columns.repeats import split_groups
from softlabel.data import Data
from softlabel.errors import InputError
from softlabel.estimators.base import Training
from softlabel.estimators.linear import tol_to_choose_by
from softlabel.estimators.network_methods import at_best_epochs, stops_early
from softlabel.estimators.parameters import generator
from softlabel.model.corrections import Calibration
from softlabel.model_selection import Tuning, tune
from softlabel.solvers.calibration import fit_calibration
from softlabel.solvers.training_set import assign_folds

# The data is cut into folds, which are held out in turn until there are enough rows to judge by.
INNER_FOLDS, INNER_ROWS = 4, 500
_FEWEST_ROWS, _FEW_ROWS = 2 * INNER_FOLDS, 30
# Fits on many texts are slow, so a large grid is first tried on a sample of them.
_MOST_UNSCREENED, _MANY_TEXTS, _ROWS_TO_SCREEN = 8, 2000, 700
# Each fold of texts is encoded and decomposed anew, so from this many, one larger fold serves.
_TEXTS_FOR_ONE_FOLD, _FOLDS_OF_TEXTS, _SHARE_OF_TEXTS, _LARGEST_GROUP = 1000, 3, 0.3, 0.05
_MOST_ITERATIONS_ON_TEXTS = 60  # only the weakest penalties take more, and they do not win


@dataclass(frozen=True)
class Choice:
    """The parameters and calibration that did best, and their predictions for held-out rows.

    `shares` are those rows' true distributions, and `rows` their places in the data.
    """

    parameters: dict[str, Any]
    calibration: Calibration | None
    held_out: Array
    shares: Array
    rows: Array | None = None


def inner_folds(data: Data, seed: int, n_folds: int = INNER_FOLDS) -> Array | None:
    """A fold number for each row, whatever the order of rows, columns and labels.

    None if there are too few rows to learn anything from holding some out.
    """
    if len(data.y) < _FEWEST_ROWS:
        return None
    if data.groups is not None and len(np.unique(data.groups)) < 2:
        raise InputError(
            "Tuning and calibration hold groups out, and there is only one. Group by a finer "
            "column, or give --no-tune --no-calibrate."
        )
    order = np.lexsort([targets.entropy(data.y).round(9), _row_keys(data.X)])
    codes = split_groups(data.X, data.groups)
    codes = None if codes is None else targets.in_order_of_rows(codes[order])
    # Not stratified: every fold would then have the commonest label of the whole, and naming it
    # would seem better than it is.
    folds = assign_folds(np.zeros(len(order), int), codes, n_folds, generator(seed))
    return np.asarray(folds[np.argsort(order)])


def _row_keys(X: Any) -> Array:
    """Numbers that tell rows apart by the ranks of their values, and so not by units."""
    if matrices.is_sparse(X):
        return np.asarray(matrices.squared_norms(X)).round(9)
    if isinstance(X, pl.DataFrame):
        columns = [column for column in X if not column.dtype.is_nested()]
    else:
        columns = (pl.Series(np.asarray(column, np.float64)) for column in X.T)  # type: ignore[assignment]
    keys = np.zeros(X.shape[0], np.uint64)
    for column in columns:
        ranks = column.rank("min").fill_null(0).to_numpy().astype(np.uint64)
        keys += ranks**3 * np.uint64(2**31 - 1) >> np.uint64(7)
    return keys


def inner_splits(folds: Array, y: Array, enough: float = INNER_ROWS) -> list[tuple[Array, Array]]:
    """Pairs of (rows to train on, rows to hold out), until `enough` rows have been held out."""
    splits: list[tuple[Array, Array]] = []
    for fold in np.unique(folds):
        train, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        can_learn = np.count_nonzero(y[train].any(axis=0)) > 1
        if can_learn and sum(len(before) for _, before in splits) < enough:
            splits.append((train, held))
    if not splits:
        raise InputError(
            "Whichever items are held out, the rest have only one class to learn. Give more "
            "items or groups, or give --no-tune --no-calibrate."
        )
    return splits


def try_settings(
    estimator: Any, grid: Any, data: Data, folds: Array, rows: int = 0, enough: float = INNER_ROWS
) -> Tuning:
    """Each candidate's predictions for the same held-out rows, of which there are `enough`.

    `rows` limits those to train on.
    """
    splits = inner_splits(folds, data.y, enough)
    if rows:
        splits = [(generator(0).permutation(train)[:rows], held) for train, held in splits]
    return tune(
        estimator, data.X, data.y, grid or {}, cv=splits, groups=data.groups,
        sample_weight=data.weights, n_votes=Training.of(data).n_votes, refit=False,
    )  # fmt: skip


def choose(
    estimator: Any, grid: Any, data: Data, *, metric: str, calibrate: bool, seed: int
) -> Choice | None:
    """The grid's best candidate by `metric`; None if no rows can be spared to find it."""
    n_folds = _FOLDS_OF_TEXTS if _takes_one_fold(data) else INNER_FOLDS
    if (folds := inner_folds(data, seed, n_folds)) is None:
        return None
    try:
        return _choose(estimator, grid, data, folds, metric, calibrate, seed)
    except InputError:
        # A fold can be too small for a method that holds rows out itself. If the cause is the
        # data or a setting instead, the fit on all rows meets it again.
        if len(data.y) < _FEW_ROWS:
            return None
        raise


def _choose(
    estimator: Any, grid: Any, data: Data, folds: Array, metric: str, calibrate: bool, seed: int
) -> Choice:
    """Narrow a slow grid by a cheaper round, and try what is left on the folds.

    `tried` are the settings that the folds are fitted with, and `kept` those that the final fit
    gets. On many texts a model gets surer with each step, so the two must stop at the same point,
    or the calibration would not suit it.
    """
    on_texts, share = _has_many_texts(data), float(np.mean(folds != folds.min()))
    enough = _SHARE_OF_TEXTS * len(data.y) if _takes_one_fold(data) else INNER_ROWS
    if (codes := split_groups(data.X, data.groups)) is not None:
        sizes = np.bincount(codes)
        # The largest group is in the first fold, which is then no fair sample of the items.
        if sizes.max() > max(_LARGEST_GROUP * len(codes), INNER_FOLDS * sizes.mean()):
            enough = len(codes)

    kept = tried = list(ParameterGrid(grid or {}))
    models = [clone(estimator).set_params(**one) for one in kept]
    if len(models) > 1 and all(map(stops_early, models)):
        held, predictions, epochs = at_best_epochs(models, Training.of(data), seed, on_texts)
        winner = best_of(kept, predictions, held.y, held.weights, metric, calibrate).parameters
        # It is tried again, and stops early by other rows: its best epoch was partly luck.
        n_epochs = epochs[kept.index(winner)]
        kept = tried = [winner]
        if on_texts:  # of which there are too many for luck to add much
            kept = [winner | {"early_stopping": False, "max_epochs": n_epochs}]
            tried = [kept[0] | {"max_epochs": round(n_epochs / share)}]
    elif all(tols := list(map(tol_to_choose_by, models))):
        estimator = clone(estimator).set_params(tol=min(filter(None, tols)))
        if len(models) > _MOST_UNSCREENED and len(data.y) > _MANY_TEXTS and _has_text(data):
            sampled = try_settings(estimator, grid, data, folds, _ROWS_TO_SCREEN)
            kept = tried = _finalists(sampled, metric)
        if on_texts and grid:
            kept = [one | {"tol": estimator.tol} for one in kept]
            if len(tried) > _MOST_UNSCREENED:
                estimator.set_params(max_iter=min(estimator.max_iter, _MOST_ITERATIONS_ON_TEXTS))
    grid = [{key: [value] for key, value in one.items()} for one in tried]
    tuning = replace(try_settings(estimator, grid, data, folds, enough=enough), candidates=kept)
    return _best_and_unbiased(tuning, data, folds[tuning.rows], metric, calibrate)


def _best_and_unbiased(
    tuning: Tuning, data: Data, folds: Array, metric: str, calibrate: bool
) -> Choice:
    """The best candidate, with each fold's predictions by the choice that the other folds make.

    The winner's own predictions would flatter it, since it won by them.
    """
    y, weights = tuning.y, take(data.weights, tuning.rows)
    prior = targets.smoothed_prior(data.y, data.weights)
    choices = _calibrated(tuning.candidates, tuning.predictions, y, weights, calibrate, prior)
    if len(np.unique(folds)) == 1:  # a large one, in which any halves will do
        folds = np.arange(len(y)) % 2
    # With one fold of texts, few rows choose, and some candidate would often lead by luck.
    winner = partial(_winner, metric=metric, n_tests=len(choices) if _takes_one_fold(data) else 1)
    unbiased = np.empty_like(y)
    for fold in np.unique(folds):
        own, rest = folds == fold, np.flatnonzero(folds != fold)
        raw = tuning.predictions[winner([c.held_out[rest] for c in choices], y[rest])]
        unbiased[own] = raw[own]
        if calibrate:
            others = np.delete(np.arange(len(data.y)), tuning.rows[own])
            prior = targets.smoothed_prior(data.y[others], take(data.weights, others))
            calibration = fit_calibration(raw[rest], y[rest], take(weights, rest), prior)
            unbiased[own] = calibration.apply(raw[own])
    best = choices[winner([c.held_out for c in choices], y)]
    return replace(best, held_out=unbiased, rows=tuning.rows)


def _has_many_texts(data: Data) -> bool:
    return _has_text(data) and len(data.y) >= _TEXTS_FOR_ONE_FOLD


def _takes_one_fold(data: Data) -> bool:
    """Not if a large group, or an item with many copies, could make that fold unlike the rest."""
    if not _has_many_texts(data) or len(data.y) >= INNER_FOLDS * INNER_ROWS:
        return False
    codes = split_groups(data.X, data.groups)
    return codes is None or np.bincount(codes).max() <= _LARGEST_GROUP * len(codes)


def _has_text(data: Data) -> bool:
    return isinstance(data.X, pl.DataFrame) and pl.String in data.X.dtypes


def _finalists(tuning: Tuning, metric: str) -> list[dict[str, Any]]:
    """The best two candidates by each of the metrics that `best_of` weighs."""
    calibrated = [fit_calibration(p, tuning.y).apply(p) for p in tuning.predictions]
    kept: set[int] = set()
    for name in (metric, "kl_divergence"):
        measure, sign = metrics.named(name), metrics.sign_of(name)
        kept |= set(np.argsort([sign * measure(tuning.y, p) for p in calibrated])[:2])
    return [tuning.candidates[index] for index in sorted(kept)]


def best_of(
    candidates: list[dict[str, Any]],
    predictions: Array,
    shares: Array,
    weights: Array | None,
    metric: str,
    calibrate: bool,
) -> Choice:
    """The best by its predictions for held-out rows, which have these shares and weights."""
    choices = _calibrated(candidates, predictions, shares, weights, calibrate)
    return choices[_winner([choice.held_out for choice in choices], shares, metric)]


def _calibrated(
    candidates: list[dict[str, Any]],
    predictions: Array,
    shares: Array,
    weights: Array | None,
    calibrate: bool,
    prior: Array | None = None,
) -> list[Choice]:
    choices = []
    for parameters, predicted in zip(candidates, predictions, strict=True):
        calibration = fit_calibration(predicted, shares, weights, prior) if calibrate else None
        predicted = predicted if calibration is None else calibration.apply(predicted)
        choices.append(Choice(parameters, calibration, predicted, shares))
    return choices


def _winner(predictions: list[Array], shares: Array, metric: str, n_tests: int = 1) -> int:
    def best(name: str) -> int:
        measure, sign = metrics.named(name), metrics.sign_of(name)
        return int(np.argmin([sign * measure(shares, predicted) for predicted in predictions]))

    winner = best(metric)
    if metric not in metrics.LABEL_METRICS:
        return winner
    # Label metrics are noisy on few rows, so the choice by KL stands unless clearly beaten.
    smooth, errors = best("kl_divergence"), metrics.OF_EACH_ROW[metric]
    test = stats.paired_t(errors(shares, predictions[smooth]) - errors(shares, predictions[winner]))
    return winner if stats.outcome(test.mean, test.p_value * n_tests) == "win" else smooth
