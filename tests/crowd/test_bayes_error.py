"""The estimate of how well a perfect model would do."""

import numpy as np
import pytest

import softlabel as sl
from softlabel.crowd.bayes_error import estimated_lowest


@pytest.mark.parametrize("n_votes", [2, 3, 10, 1000])
@pytest.mark.parametrize("shapes", [(4, 3, 2, 1), (0.2, 0.1)])
def test_it_matches_the_scores_of_the_true_distributions(shapes, n_votes):
    rng = np.random.default_rng(0)
    true = rng.dirichlet(shapes, 4000)
    counts = rng.multinomial(n_votes, true).astype(float)
    found = estimated_lowest(counts)
    for name in ("error_probability", "kl_divergence"):
        perfect = sl.metrics.named(name)(counts / n_votes, true)
        assert found[name] == pytest.approx(perfect, abs=0.02)


def test_it_needs_two_votes_on_some_item_and_takes_unanimous_ones():
    assert estimated_lowest(None) is None
    assert estimated_lowest(np.eye(3)) is None
    for counts in (5 * np.eye(3)[[0, 1] * 200], 5 * np.eye(3)[[0] * 200]):
        *scores, high = estimated_lowest(counts).values()
        assert scores == pytest.approx([0, 0, 0], abs=1e-3)
        assert 0 < high < 0.01


@pytest.mark.parametrize("name", ["books", "amazon", "amazon in three"])
def test_three_real_votes_an_item_tell_what_all_of_them_do(shared, name):
    if name == "books":
        data = sl.read(
            shared / "votes" / "books.csv", labels="ratings_1..ratings_5", features="authors"
        )
    else:
        signs = {n: int(np.sign(n)) for n in range(-4, 5)} if name == "amazon in three" else {}
        path = shared / "votes" / "amazonReviewSnippets_anonDataRatings.txt"
        data = sl.read(path, no_header=True, id=1, vote=4, map=signs)
    drawn = np.random.default_rng(0).multinomial(3, data.y).astype(float)
    truth = sl.metrics.lowest_error_probability(data.y)
    assert estimated_lowest(drawn)["error_probability"] == pytest.approx(truth, abs=0.03)
