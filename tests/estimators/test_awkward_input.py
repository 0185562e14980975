"""Legitimate input on which a simpler implementation is wrong without any error."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softlabel as sl

RNG = np.random.default_rng(0)
X, UNSEEN = RNG.normal(size=(2, 300, 3))


def truth(features):
    return softmax(features[:, [0, 0, 1]] * [2, -2, 0.3], axis=1)


def kl(model, features=UNSEEN):
    return sl.metrics.kl_divergence(truth(features), model.predict_proba(features))


def test_a_pipeline_that_ends_in_our_estimator_is_given_the_distributions():
    pipeline = make_pipeline(StandardScaler(), sl.SA_BFGS())
    p = sl.model_selection.out_of_fold(pipeline, X, truth(X))
    assert sl.metrics.kl_divergence(truth(X), p) < 1e-4


@pytest.mark.parametrize("name", ["auto", "boost", "ldl-ldml"])
def test_repeated_items_do_not_leak_into_held_out_rows(name):
    rng = np.random.default_rng(1)
    features, y = rng.normal(size=(1100, 5)), rng.dirichlet([1, 1, 1], 1100)
    copies = np.repeat(np.arange(100), 5)
    model = sl.make(name, **{"metric": "kl_divergence"} if name == "ldl-ldml" else {})
    p = model.fit(features[copies], y[copies]).predict_proba(features[100:])
    prior = sl.metrics.kl_divergence(y[100:], np.tile(model.prior_, (1000, 1)))
    assert sl.metrics.kl_divergence(y[100:], p) < 1.15 * prior


def test_rows_that_are_equal_by_chance_are_still_learned():
    rng = np.random.default_rng(0)
    category, table = rng.integers(40, size=600), rng.dirichlet([1, 1, 1], 40)
    model = sl.KernelClassifier().fit(np.eye(40)[category], table[category])
    assert sl.metrics.kl_divergence(table, model.predict_proba(np.eye(40))) < 0.02


def test_one_dominant_group_is_refused():
    with pytest.raises(sl.InputError, match="90%"):
        sl.AutoClassifier().fit(X, truth(X), groups=np.arange(300) > 297)


@pytest.mark.parametrize("model", [sl.ForestClassifier(20), sl.AA_KNN(standardize=False)])
def test_one_wild_value_does_not_spoil_a_feature(model):
    wild = X.copy()
    wild[5, 0] = 999_999_999 if isinstance(model, sl.AA_KNN) else 999
    assert kl(model.fit(wild, truth(X))) < 0.08


def test_a_timestamp_among_mostly_zeros_is_not_taken_for_a_constant():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(1100, 3))
    features = np.c_[1.7e9 + 600 * u[:, 0], u[:, 1], np.eye(100)[rng.integers(100, size=1100)]]
    p = sl.SA_BFGS().fit(features, truth(u)).predict_proba(features)
    assert sl.metrics.kl_divergence(truth(u), p) < 1e-3


def test_neighbours_tie_alike_in_float32():
    whole = np.round(2 * X)
    single, double = (sl.AA_KNN().fit(whole.astype(t), truth(X)) for t in ("f4", "f8"))
    np.testing.assert_allclose(single.predict_proba(whole), double.predict_proba(whole))


def test_partial_fit_weighs_chunks_against_each_other_and_survives_divergence():
    model = sl.NetworkClassifier()
    for _ in range(15):
        model.partial_fit(X, truth(X))
        model.partial_fit(X, truth(-X), sample_weight=np.full(300, 1e-6))
    assert kl(model) < 0.02
    with pytest.raises(FloatingPointError):
        model.set_params(learning_rate=1e30).partial_fit(X, truth(X))
    assert kl(model.set_params(learning_rate=0.001).partial_fit(X, truth(X))) < 0.02


def test_pandas_series_keep_their_labels():
    top = pd.Series(truth(X).argmax(axis=1))
    assert sl.SA_BFGS().fit(X, top.astype("Int64")).classes_.dtype.kind == "i"
    assert sl.SA_BFGS().fit(X, (top > 0).astype("boolean")).classes_.dtype == bool
    assert kl(sl.SA_BFGS().fit(X, pd.Series(list(truth(X))))) < 1e-4
    with pytest.raises(sl.InputError, match="missing label"):
        sl.SA_BFGS().fit(X, top.astype("Int64").shift())
    with pytest.raises(sl.InputError, match="both columns"):
        sl.SA_BFGS().fit(X, truth(X)[:, 0])


def test_a_hinge_that_holds_the_fit_at_its_start_is_reported():
    y = np.random.default_rng(0).dirichlet([30, 32, 34, 36], 300)
    with pytest.warns(UserWarning, match="uniform distribution"):
        sl.LDL4C(margin=0.01, margin_weight=10).fit(X, y)
    assert sl.LDL4C().fit(X, y).intercept_.argmax() == 3
