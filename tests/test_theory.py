import numpy as np
import pytest
from scipy import sparse

from softlabel import InputError, metrics, theory

BOUNDS = [theory.l1_bound, theory.ldml_bound, theory.highest_label_bound, theory.rest_label_bound]


def coarse_pairs(n_labels, n_rows=400):
    """Shares of 16 votes, so ties and zeros abound, and predictions a few moved votes away."""
    rng = np.random.default_rng(n_labels)
    counts = rng.multinomial(16, rng.dirichlet(np.full(n_labels, 0.8), n_rows))
    moved = counts.copy()
    for row in moved:
        for _ in range(rng.integers(0, 5)):
            row[rng.choice(np.flatnonzero(row))] -= 1
            row[rng.integers(n_labels)] += 1
    return counts / 16, moved / 16


def test_footnote_1_orders_the_labels():
    ranks = theory.predicted_rank([[0.3, 0.1, 0.4, 0.2]] * 4, np.eye(4))
    assert ranks.tolist() == [2, 4, 1, 3]


def test_footnote_2_gives_the_margins():
    assert theory.margins([[0.5, 0.4, 0.1, 0, 0]])[0] == pytest.approx([0.1, 0.3, 0.1, 0])


def test_section_5_1_2_gives_the_error_probabilities():
    y = [[0.4, 0.3, 0.2, 0.1, 0.0]]
    errors = [metrics.error_probability(y, [row]) for row in np.eye(5)]
    assert errors == pytest.approx([0.6, 0.7, 0.8, 0.9, 1.0])
    assert [metrics.zero_one_loss(y, [row]) for row in np.eye(5)] == [0, 1, 1, 1, 1]


def test_degenerate_shares_tied_top_labels():
    assert theory.degenerate([[0.2, 0.4, 0.4]]).tolist() == [[0, 0.5, 0.5]]


def test_rank_shares_count_any_tied_top_label_as_optimal():
    y = [[0.4, 0.4, 0.2], [0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.5, 0.3, 0.2]]
    shares = theory.rank_shares(y, np.array([1, 0, 1, 2]))
    assert shares == {"optimal": 0.5, "sub_optimal": 0.25, "other": 0.25}


def test_a_label_without_votes_is_no_runner_up():
    assert theory.rank_shares([[1, 0, 0]], [[0, 1, 0]])["other"] == 1


@pytest.mark.parametrize("n_labels", [2, 3, 5])
@pytest.mark.parametrize("bound", BOUNDS)
def test_each_bound_holds_on_every_row(bound, n_labels):
    for true, predicted in zip(*coarse_pairs(n_labels), strict=True):
        assert bound([true], [predicted]).holds, (true, predicted)


def test_the_sides_of_each_bound_on_a_worked_row():
    true, predicted = [[0.5, 0.3, 0.2]], [[0.1, 0.3, 0.6]]
    sides = [(bound(true, predicted).left, bound(true, predicted).right) for bound in BOUNDS]
    np.testing.assert_allclose(sides, [(0.3, 0.8), (0.1, 0.8), (0.3, 1.8), (0.8, 1.1)])


def test_the_ldml_bound_covers_only_missed_rows():
    true = [[0.5, 0.45, 0.05], [0.5, 0.45, 0.05]]
    assert theory.ldml_bound(true, [[0.45, 0.5, 0.05], [1, 0, 0]]) == theory.Bound(0.0, 0.0, 1)
    assert theory.ldml_bound(true, true) == theory.Bound(0.0, 0.0, 0)


@pytest.mark.parametrize("n_labels", [2, 3, 5])
def test_certificates_are_exactly_the_strict_form_of_theorem_2(n_labels):
    y, p = coarse_pairs(n_labels)
    certified = theory.certified_rank(y, p)
    for true, predicted, rank in zip(y, p, certified, strict=True):
        # The predicted label goes first among its ties, as its rank assumes.
        chosen = min(np.flatnonzero(predicted == predicted.max()), key=true.__getitem__)
        order = sorted(range(n_labels), key=lambda j: (-true[j], j != chosen))
        proved = [
            k
            for k in range(1, n_labels)
            if chosen not in order[: k - 1]
            and np.abs(predicted - true)[order[k - 1 :]].sum() < true[order[k - 1]] - true[order[k]]
        ]
        assert all(order[k - 1] == chosen for k in proved)
        assert proved == ([rank] if rank else [])
    assert set(certified) >= set(range(min(n_labels, 3)))


@pytest.mark.parametrize(
    ("true", "predicted", "k"),
    [([1 / 4, 3 / 4], [1 / 2, 1 / 2], 1), ([1 / 8, 3 / 8, 1 / 2], [3 / 8, 3 / 8, 1 / 4], 2)],
)
def test_theorem_2_as_printed_fails_on_a_tied_prediction(true, predicted, k):
    tail = np.argsort(true)[: len(true) - k + 1]
    assert np.abs(np.subtract(predicted, true))[tail].sum() == theory.margins([true])[0, k - 1]
    assert theory.predicted_rank([true], [predicted]) == [k + 1]
    assert theory.certified_rank([true], [predicted]) == [0]
    # Equality certifies nothing even where the tie happens to break the right way.
    assert theory.certified_rank([true[::-1]], [predicted[::-1]]) == [0]


@pytest.mark.parametrize("n_labels", [3, 5])
def test_theorem_3_holds_whenever_its_assumptions_do(n_labels):
    y, soft = coarse_pairs(n_labels)
    checks = [
        theory.advantage([true], [predicted], np.array([label]))
        for true, predicted in zip(y, soft, strict=True)
        for label in range(n_labels)
    ]
    assert any(check.guaranteed and check.misses for check in checks)
    assert all(check.soft_error <= check.hard_error for check in checks if check.guaranteed)


def test_theorem_3_reports_each_broken_assumption():
    true = [[0.5, 0.45, 0.05]] * 3
    soft = [[0.45, 0.5, 0.05], [0, 0, 1], [1, 0, 0]]
    check = theory.advantage(true, soft, np.array([2, 0, 0]))
    assert (check.differing_hits, check.misses, check.loose_misses) == (1, 2, 1)
    assert not check.guaranteed


def test_theorem_3_does_not_promise_a_smaller_error():
    check = theory.advantage([[0.5, 0.45, 0.05]], [[0.45, 0.5, 0.05]], [[0, 1, 0]])
    assert check.guaranteed
    assert check.soft_error == check.hard_error


def test_tied_degrees_make_the_conclusion_one_about_degrees_not_labels():
    uniform = [[1 / 3] * 3]
    assert theory.predicted_rank(uniform, uniform) == [1]
    assert theory.certified_rank(uniform, uniform) == [0]


def test_the_counterexample_whose_prediction_does_not_sum_to_one_is_refused():
    with pytest.raises(InputError, match="must sum to 1"):
        theory.ldml_bound([[0.2, 0.4, 0.4]], [[0.4, 0.4, 0.4]])


@pytest.mark.parametrize(("n_labels", "complexity"), [(6, 4.3), (18, 38.9)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_linear_bounds_are_vacuous_at_the_papers_sizes(n_labels, complexity, form):
    y = np.full((2218, n_labels), 1 / n_labels)
    bounds = theory.linear_bounds(form(np.ones((2218, 1))), y, np.ones((n_labels, 1)))
    highest, rest = bounds["highest_label"], bounds["rest_labels"]
    assert highest.complexity == pytest.approx(complexity, abs=0.05)
    assert highest.confidence == pytest.approx(0.06286, abs=1e-5)
    assert highest.empirical_loss == pytest.approx(2 * (1 - 1 / n_labels))
    assert rest.empirical_loss == pytest.approx(0)
    assert highest.vacuous
    assert rest.vacuous


def test_a_linear_bound_can_say_something_given_enough_rows():
    X, y = np.zeros((50_000, 1)), np.tile([0.6, 0.4], (50_000, 1))
    bound = theory.linear_bounds(X, y, np.zeros((2, 1)), np.log([1.5, 1]))["rest_labels"]
    assert bound.reference_error == pytest.approx(0.6)
    assert bound.complexity == pytest.approx(16 * np.log(1.5) * np.sqrt(2 / 50_000))
    assert not bound.vacuous


def test_linear_bounds_refuse_transposed_weights():
    with pytest.raises(InputError, match="labels x features"):
        theory.linear_bounds(np.ones((4, 3)), np.eye(2)[[0, 1, 0, 1]], np.ones((3, 2)))
