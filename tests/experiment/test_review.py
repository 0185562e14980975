from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier

import softlabel as sl
from softlabel.crowd.true_shares import TrueShares


def with_counts(X, counts):
    return replace(sl.Data.from_arrays(X, sl.normalize(counts)), counts=counts)


def chance_under_one_dirichlet(counts, common, size, labels):
    shares = TrueShares(np.array(common), 1.0, size, np.array([1, 1e-300, 1e-300]), ())
    return shares.chance_not_on_top(np.array(counts, float), None, np.array(labels))


@pytest.mark.parametrize("size", [0.001, 2])
def test_two_labels_give_the_beta_distribution(size):
    counts = np.array([[1, 0], [2, 1], [9, 8], [500_500, 500_000], [0.5, 0], [0, 0]])
    exact = stats.beta.cdf(0.5, *(counts + size * np.array([0.3, 0.7])).T)
    found = chance_under_one_dirichlet(counts, [0.3, 0.7], size, [0] * 6)
    np.testing.assert_allclose(found, exact, atol=2e-3)


def test_several_labels_and_ties_agree_with_simulation():
    rng = np.random.default_rng(0)
    counts, common = np.array([[3, 1, 2, 0], [1, 0, 1, 1]]), rng.dirichlet(np.ones(4))
    tops = [rng.dirichlet(shape, 200_000).argmax(axis=1) for shape in counts + 2 * common]
    simulated = [np.mean(tops[0] != 0), np.mean(tops[1] != 2)]
    found = chance_under_one_dirichlet(counts, common, 2, [0, 2])
    np.testing.assert_allclose(found, simulated, atol=5e-3)


@pytest.fixture
def planted():
    """The sign of x decides the label, but for the items numbered 1 to 3."""
    x = np.r_[2.0, 0.0, 0.0, np.linspace(-3, -1, 30), np.linspace(1, 3, 30)]
    counts = np.array([[2, 1], [20, 20], [1, 0]] + [[5, 0]] * 30 + [[0, 5]] * 30)
    return with_counts(x[:, None], counts)


def test_each_planted_item_is_found_with_its_reason(planted):
    listed = sl.review(planted)
    assert listed["id", "reason"].rows()[:3] == [
        ("1", "model and annotators disagree"),
        ("2", "truly ambiguous"),
        ("3", "too few votes"),
    ]
    assert set(listed["reason"][3:]) == {"settled"}
    assert listed["chance_majority_wrong"].is_sorted(descending=True)


def test_an_item_is_judged_by_a_model_that_never_saw_it(planted):
    first = sl.review(planted, top=1, method=KNeighborsClassifier(1))
    assert first["id", "majority", "predicted"].rows() == [("1", "0", "1")]


def test_shares_are_refused_and_tiny_files_are_reviewed_by_their_votes(planted):
    with pytest.raises(sl.InputError, match="Give counts"):
        sl.review(replace(planted, counts=None))
    with pytest.warns(UserWarning, match="too few items"):
        assert sl.review(planted.take(slice(3)))["predicted"].null_count() == 3


def test_among_settled_items_the_narrowest_comes_first():
    counts = np.array([[9e6, 1e6], [5.2e6, 4.8e6], [7e6, 3e6]])
    listed = sl.review(with_counts(pl.DataFrame(), counts))
    assert listed["id", "reason"].rows() == [
        ("2", "truly ambiguous"),
        ("3", "settled"),
        ("1", "settled"),
    ]
