import numpy as np
import pandas as pd
import polars as pl
import pytest

import softlabel as sl
from softlabel import targets


def test_normalize_keeps_the_kind_of_frame_and_its_names():
    counts = {"yes": [3, 0], "no": [1, 2]}
    for frame in (pd.DataFrame(counts, index=["a", "b"]), pl.DataFrame(counts)):
        shares = sl.normalize(frame)
        assert type(shares) is type(frame)
        assert list(shares.columns) == ["yes", "no"]
        assert shares.to_numpy().tolist() == [[0.75, 0.25], [0.0, 1.0]]


def test_rounded_shares_are_renormalised():
    assert targets.check_distributions([[0.33, 0.33, 0.33]]) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ([[3, 1]], "sl.normalize"),
        ([[75, 25]], "cross_val_predict"),
        ([[0.5, 0.4]], "sums to 0.9"),
        ([[1, 0], [0, 0]], "Row 1 of y is empty"),
        ([[1.5, -0.5]], "negative"),
        ([[np.nan, 1]], "NaN"),
        ([[np.inf, 1]], "infinity"),
        ([["a", "b"]], "numbers"),
        ([[1.0]], "two labels"),
    ],
)
def test_bad_distributions_are_refused(y, words):
    with pytest.raises(sl.InputError, match=words):
        targets.check_distributions(y)


def test_ties_survive_rounding():
    y = np.array([[0.3, 0.1 + 0.2, 0.25, 0.15]])
    assert targets.is_top(y).tolist() == [[True, True, False, False]]
    assert targets.rank_of(y, np.array([0])).tolist() == [1]
    assert targets.rank_of(y, np.array([2])).tolist() == [3]


def test_the_prior_is_the_mean_where_every_label_has_votes():
    rng = np.random.default_rng(0)
    y, weights = rng.dirichlet(np.ones(4), 30), rng.random(30)
    np.testing.assert_allclose(targets.smoothed_prior(y, weights), weights @ y / weights.sum())


@pytest.mark.parametrize("trace", [0.0, 1e-30])
def test_unseen_labels_get_little_in_all_however_many_they_are(trace):
    y = targets.one_hot(np.arange(50) % 2, 1000) + trace
    prior = targets.smoothed_prior(y)
    assert 0.01 < prior[2:].sum() < 0.02
    np.testing.assert_allclose(targets.smoothed_prior(y, np.full(50, 1e-6)), prior)


def test_an_unseen_label_is_nearly_as_likely_as_many_that_were_seen_once():
    y = np.tile(np.r_[2 / 3, 1 / 3, np.zeros(20)], (100, 1))
    y[:16, 1], y[np.arange(16), 2 + np.arange(16)] = 0, 1 / 3
    prior = targets.smoothed_prior(y)
    assert 0.75 * prior[2] < prior[-1] < prior[2]


def test_ties_are_drawn_evenly_whatever_the_order_of_labels():
    y = np.random.default_rng(0).multinomial(2, [1 / 3] * 3, 3000) / 2
    drawn = targets.drawn_top_label(y)
    assert targets.degree_of(targets.is_top(y), drawn).all()
    np.testing.assert_allclose(np.bincount(drawn) / 3000, y.mean(axis=0), atol=0.02)
    np.testing.assert_array_equal(2 - targets.drawn_top_label(y[:, ::-1]), drawn)
