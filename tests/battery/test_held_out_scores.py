"""Every method sees the votes, and keeps held-out scores that do not flatter it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from claims import draws
from scipy.special import expit

import softlabel as sl
from softlabel.model.decisions import HeldOut
from softlabel.model.fitted import Head, Model
from softlabel.solvers.training_set import TrainingSet
from softlabel.solvers.validation import CrossFittedBest
from softlabel.targets import entropy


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


def half_are_blank(rng, n_rows):
    """The label of a blank row is in doubt, and that of any other is plain."""
    X = rng.normal(size=(n_rows, 3)) * rng.integers(2, size=(n_rows, 1))
    return X, np.where(X[:, 0], X[:, 0] > 0, 0.65)


def flags(rng, n_rows):
    X = rng.integers(2, size=(n_rows, 8)).astype(float)
    return X, expit(2 * (X[:, 0] + X[:, 1] - X[:, 2] - 0.5))


def a_row_for_each_vote(rng, n_rows):
    X = np.repeat(rng.normal(size=(n_rows // 5, 3)), 5, axis=0)
    return X, expit(4 * X[:, 0])


@pytest.mark.parametrize("world", [half_are_blank, flags, a_row_for_each_vote])
@pytest.mark.parametrize("method", ["kernel", pytest.param("auto", marks=pytest.mark.slow)])
def test_equal_rows_each_count_in_the_claimed_error_and_in_the_sets(method, world):
    rng = np.random.default_rng(0)
    (X, chance), (new, new_chance) = world(rng, 900), world(rng, 5000)
    model = sl.make(method).fit(X, rng.random(900) < chance)
    kept, error = model.model_.heads[""].scores(), sl.metrics.error_probability
    true, claimed = np.c_[1 - new_chance, new_chance], error(kept.shares, kept.predicted)
    assert sorted(kept.rows) == list(range(900))
    assert claimed == pytest.approx(error(true, model.predict_proba(new)), abs=0.05)
    assert (model.predict_set(new, 0.9) * true).sum(axis=1).mean() > 0.87
    if method == "auto":
        assert model.trials_[0]["error_probability"] == pytest.approx(claimed, abs=1e-3)


def test_the_luckiest_of_many_equal_steps_gets_no_better_score_than_the_others():
    rng, honest, luckiest = np.random.default_rng(0), [], []
    for _ in range(30):
        y = np.eye(2)[rng.integers(2, size=50)]
        best = CrossFittedBest(TrainingSet(np.empty((50, 0)), y, np.ones(50)))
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


def test_the_priors_scores_are_those_of_new_items():
    gaps, even = [], np.full(3, 1 / 3)
    for rng in draws(200):
        y = rng.multinomial(3, even, 20) / 3
        prior = y.mean(axis=0)
        head = Head(classes=np.arange(3), prior=prior, predictor=None, held_out=HeldOut.of(y, y))
        _, _, error, _, divergence = Model(inputs=None, heads={"": head}).leaderboard_.row(0)
        cross_entropy = divergence + entropy(y).mean()
        gaps.append([error - 2 / 3, cross_entropy + even @ np.log(prior)])
    assert np.mean(gaps, axis=0) == pytest.approx([0, 0], abs=0.025)


def test_a_prior_of_balanced_labels_has_the_error_of_a_guess():
    data = sl.Data.from_arrays(np.arange(40.0)[:, None], np.arange(40) % 2)
    assert sl.train(data, "prior").model_.leaderboard_["prior_error_probability"][0] == 0.5


def conversations(rng, n):
    """Two turns each. Two in five are stock replies, on which people agree."""
    is_stock = rng.random(2 * n) < 0.4
    texts = np.where(is_stock, rng.integers(6, size=2 * n), 6 + rng.permutation(2 * n))
    yes = rng.binomial(3, np.where(is_stock, 0.02, 0.4))
    columns = {"text": [f"say {one}" for one in texts], "talk": np.arange(2 * n) // 2}
    return pl.DataFrame(columns | {"yes": yes, "no": 3 - yes})


@pytest.mark.filterwarnings("ignore::softlabel.errors.InputWarning")
def test_stock_replies_leave_fit_and_compare_true_of_new_conversations():
    frame = conversations(np.random.default_rng(0), 600)
    data = sl.read(frame, labels="yes,no", text="text", group="talk")
    found = sl.compare(data, ["prior"], n_jobs=1).datasets["data"]
    fitted = sl.train(data, "prior").model_.leaderboard_["error_probability"][0]
    claims = [found.loss("prior", "error_probability"), fitted]
    assert claims == pytest.approx([0.4 * 0.02 + 0.6 * 0.4] * 2, abs=0.035)
    assert "but for the 6 in the most groups" in found.repeats_note


def test_one_large_group_is_not_all_that_is_held_out():
    X, y = draw(np.random.default_rng(0), 2000)
    data = replace(sl.Data.from_arrays(X, y), groups=np.maximum(np.arange(2000), 600))
    assert len(sl.train(data, "prior").model_.heads[""].scores().shares) == 2000
