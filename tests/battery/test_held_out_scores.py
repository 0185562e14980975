"""Every method sees the votes, and keeps held-out scores that do not flatter it."""

import numpy as np
import polars as pl
import pytest

import softlabel as sl
from softlabel.solvers.training_set import TrainingSet
from softlabel.solvers.validation import HonestBest


def draw(rng, n_items):
    X = rng.normal(size=(n_items, 3))
    return X, rng.multinomial(3, sl.normalize(np.exp(X))) / 3


@pytest.mark.parametrize("method", ["prior", "sa-bfgs", "aa-knn", "boost"])
def test_a_method_as_published_knows_its_error_on_new_items(method):
    if method == "boost":
        pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    data, (X, y) = sl.Data.from_arrays(*draw(rng, 1000)), draw(rng, 3000)
    model = sl.train(data, method, tune=False, calibrate=False)
    kept, error = model.model_.heads[""].scores(), sl.metrics.error_probability
    claimed = error(kept.shares, kept.predicted)
    assert claimed == pytest.approx(error(y, model.predict_proba(X)), abs=0.05)
    assert (model.predict_set(X, 0.8) * y).sum(axis=1).mean() > 0.76


def test_the_luckiest_of_many_equal_steps_gets_no_better_score_than_the_others():
    rng, honest, luckiest = np.random.default_rng(0), [], []
    for _ in range(30):
        y = np.eye(2)[rng.integers(2, size=50)]
        best = HonestBest(TrainingSet(np.empty((50, 0)), y, np.ones(50)))
        steps = np.eye(2)[rng.integers(2, size=(40, 50))]  # each guesses
        for predicted in steps:
            best.see(predicted, 1 - (predicted * y).sum(axis=1))
        honest.append((best.predicted * y).sum() / 50)
        luckiest.append((steps * y).sum(axis=(1, 2)).max() / 50)
    assert np.mean(honest) == pytest.approx(0.5, abs=0.04)
    assert np.mean(luckiest) > 0.6


def test_each_fit_sees_the_votes_of_its_own_rows():
    seen = []

    class Counting(sl.SA_BFGS):
        def _prepare(self, given):
            seen.append(data := super()._prepare(given))
            return data

    totals = np.arange(2, 42)
    votes = pl.DataFrame({"x": totals + 0.5, "a": totals // 3, "b": totals - totals // 3})
    sl.train(sl.read(votes, labels="a,b", features="x", allow="ratings"), Counting())
    assert len(seen) > 1  # the folds that calibrate it, too
    for data in seen:
        assert data.n_votes[np.argsort(data.X[:, 0])].tolist() == sorted(data.n_votes)
        np.testing.assert_allclose(data.y[:, 0] * data.n_votes, data.n_votes // 3)
    with pytest.raises(sl.InputError, match="n_votes"):
        Counting().fit([[0], [1]], ["a", "b"], n_votes=[3])
