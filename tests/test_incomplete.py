"""Learning from distributions with gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, sparse, special
from sklearn.linear_model import Ridge

import softlabel as sl
from softlabel.incomplete import IncomLDL, MaskedClassifier, ObservedMeans, WInLDL, mask
from softlabel.model.predictor import project
from softlabel.solvers.design import Design
from softlabel.solvers.missing_degrees import GAP, MergedCrossEntropy, weighted_fits
from softlabel.solvers.training_set import TrainingSet


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [IncomLDL(0.1), WInLDL(max_iter=15), *map(MaskedClassifier, ["linear", "network"])],
    ids=repr,
)
def test_gaps_are_recovered_and_the_model_is_saved(model, soft_data, tmp_path):
    X, y = soft_data
    X, y = X[:80], y[:80]
    gappy = pl.DataFrame(mask(y, 0.4), schema=list("wxyz")).fill_nan(None)
    p = model.fit(X, gappy).predict_proba(X)
    baseline = ObservedMeans().fit(X, gappy).predict_proba(X)
    assert sl.metrics.chebyshev(y, p) < 0.75 * sl.metrics.chebyshev(y, baseline)
    sl.save(model, tmp_path / "model.slm")
    loaded = sl.load(tmp_path / "model.slm")
    np.testing.assert_array_equal(loaded.predict_proba(X), p)
    assert loaded.classes_.tolist() == list("wxyz")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_incomldl_reaches_the_optimum(form, soft_data):
    X = soft_data[0][:25, :2]
    y = mask(special.softmax(2 * X[:, [0, 1, 1]] * [1, 1, -1], axis=1), 0.6)
    inputs, weights = np.c_[X, np.ones(25)], np.resize([1.0, 2.0], 25)

    def fitted(vector):
        first_two = inputs @ vector.reshape(3, 2)
        return np.c_[first_two, 1 - first_two.sum(axis=1)]

    def objective(vector):
        coef = vector.reshape(3, 2)[:2]
        squares = (coef**2).sum() + (coef.sum(axis=1) ** 2).sum()
        rank = np.linalg.norm(np.sqrt(weights)[:, None] * fitted(vector), "nuc")
        return weights @ np.nansum((fitted(vector) - y) ** 2, axis=1) / 2 + 0.1 * rank + squares / 4

    inside = {"type": "ineq", "fun": lambda vector: fitted(vector).ravel()}
    start = [0.01, 0, 0, 0.01, 0.3, 0.3]
    best = fitted(optimize.minimize(objective, start, constraints=inside, tol=1e-12).x)
    assert best.min() < 1e-9  # so the simplex matters
    model = IncomLDL(0.1, alpha=0.5, standardize=False, tol=1e-5).fit(form(X), y, weights)
    np.testing.assert_allclose(model.predict_proba(X), best, atol=1e-3)


def test_the_masked_loss_merges_gaps_into_one_label():
    loss, y = MergedCrossEntropy(), np.array([[0.5, GAP, GAP], [0.5, 0.5, 0], [GAP, GAP, GAP]])
    scores = np.log([[0.2, 0.3, 0.5]] * 3)
    values, gradient = loss(scores, y)
    np.testing.assert_allclose(values, [-np.log(0.2 * 0.8) / 2, -np.log(0.06) / 2, 0], atol=1e-12)
    step = 1e-6 * np.random.default_rng(0).normal(size=y.shape)
    change = loss(scores + step, y)[0] - loss(scores - step, y)[0]
    np.testing.assert_allclose(change / 2, (gradient * step).sum(axis=1), atol=1e-12)


def test_zeros_are_degrees_and_only_nan_is_a_gap():
    X = np.linspace(-1, 1, 40)[:, None]
    y = np.c_[special.softmax(X * [1, -1], axis=1), np.zeros(40)]
    y[::2, :2] = np.nan
    assert WInLDL(0.1).fit(X, y).predict_proba(X)[:, 2].max() < 0.01
    with pytest.raises(sl.InputError, match=r"NaN.*sl\.incomplete"):
        sl.SA_BFGS().fit(X, y)
    with pytest.raises(sl.InputError, match="Mark unknown degrees with NaN"):
        WInLDL().fit(X, np.nan_to_num(y))
    with pytest.raises(sl.InputError, match="sums to 7"):
        WInLDL().fit(X, 7 * y)
    with pytest.raises(sl.InputError, match="label c is observed"):
        WInLDL().fit(X, pd.DataFrame(np.where(y == 0, np.nan, y), columns=list("abc")))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_winldl_follows_its_rounds_for_each_ridge(form, soft_data):
    X, y = soft_data[0][:30], mask(soft_data[1][:30], 0.5)
    lone = np.isnan(y) & (np.isnan(y).sum(axis=1, keepdims=True) == 1)
    known = np.where(lone, 1 - np.nansum(y, axis=1, keepdims=True), y)
    gaps, marked = np.isnan(known), np.nan_to_num(y, nan=GAP)
    design = Design(TrainingSet(form(X), marked, np.ones(30)), standardize=False)
    for alpha, model in zip([0.1, 30], weighted_fits(design, marked, [0.1, 30], 6), strict=True):
        copy, dual = np.full(y.shape, 0.25), 0
        for base in np.linspace(1, 2, 6):
            fitted = Ridge(alpha).fit(X, copy - dual / 2).predict(X)
            q = np.where(gaps, base ** (1 - np.nansum(known, axis=0) / 30), 2 ** (1 - known))
            aim = np.where(gaps, project(fitted), known)
            copy = project((2 * fitted + dual + q**2 * aim) / (2 + q**2))
            dual += 2 * (fitted - copy)
        np.testing.assert_allclose(model.predict_proba(X), project(fitted), atol=1e-5)
