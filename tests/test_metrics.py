import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial import distance

import softlabel as sl
from softlabel import metrics

D, P = [0.5, 0.3, 0.2, 0.0], [0.25, 0.5, 0.25, 0.0]
EXPECTED = {
    "error_probability": 0.7,
    "zero_one_loss": 1.0,
    "kl_divergence": stats.entropy(D, P),
    "cross_entropy": stats.entropy(D, P) + stats.entropy(D),
    "chebyshev": distance.chebyshev(D, P),
    "clark": np.sqrt((1 / 3) ** 2 + (1 / 4) ** 2 + (1 / 9) ** 2),
    "canberra": distance.canberra(D, P),
    "cosine": 1 - distance.cosine(D, P),
    "intersection": 0.75,
    "brier": 0.105,
    "calibration_error": 0.2,
    "earth_movers": stats.wasserstein_distance(range(4), range(4), D, P),
    "euclidean": distance.euclidean(D, P),
    "sorensen": distance.braycurtis(D, P),
    "squared_chi_square": 0.25**2 / 0.75 + 0.2**2 / 0.8 + 0.05**2 / 0.45,
    "wave_hedges": 0.5 + 0.4 + 0.2,
    "fidelity": 0.125**0.5 + 0.15**0.5 + 0.05**0.5,
    "jensen_shannon": distance.jensenshannon(D, P) ** 2,
    "spearman": stats.spearmanr(D, P).statistic,
    "kendall": stats.kendalltau(D, P).statistic,
    "dpa": (0.5 * 2.5 + 0.3 * 4 + 0.2 * 2.5) / 4,
    "match_k": 0.75,
    "expected_value_error": 0.3,
    "squared_expected_value_error": 0.09,
    "divisiveness_error": 0.05,
    "nu3": 1 - (distance.jensenshannon(D, P) / distance.jensenshannon(D, [0.25] * 4)) ** 2,
    "mu": 1 - stats.entropy(D, P) / stats.entropy(D, [0.25] * 4),
}


@pytest.mark.parametrize("name", metrics.NAMES)
def test_value_and_no_broadcasting(name):
    metric = getattr(metrics, name)
    assert metric([D, D], [P, P]) == pytest.approx(EXPECTED[name])
    for wrong in ([P], [[0.5, 0.5]] * 2, P):
        with pytest.raises(sl.InputError):
            metric([D, D], wrong)


@pytest.mark.parametrize("name", metrics.NAMES)
def test_the_truth_beats_its_opposite_in_the_stated_direction(name):
    metric, sign = metrics.named(name), metrics.sign_of(name)
    assert sign * metric([D], [D]) < sign * metric([D], [[0.0, 0.1, 0.1, 0.8]])


def test_cross_entropy_prices_a_predicted_zero_as_the_shared_tasks_do():
    assert metrics.cross_entropy([[0.5, 0.5]], [[1.0, 0.0]]) == pytest.approx(-np.log(1e-9) / 2)
    assert metrics.cross_entropy([[1.0, 0.0]], [[1.0, 0.0]]) == 0


def test_measures_of_order_on_ties():
    assert metrics.spearman([D], [[0.25] * 4]) == metrics.kendall([[0.25] * 4], [D]) == 0
    assert metrics.kendall([[0.1 + 0.2, 0.3, 0.4]], [[0.2, 0.2, 0.6]]) == 1
    true = [[0.5, 0.25, 0.25]] * 2
    assert metrics.match_k(true, [[0.5, 0.1, 0.4], [0.1, 0.5, 0.4]]) == 0.75
    assert metrics.divisiveness_error([D], [P], sides=([0], [1])) == pytest.approx(0.05)
    for sides in [([0], [4]), ([0], []), ([0], [1], [2]), (["a"], ["b"])]:
        with pytest.raises(sl.InputError, match="column numbers from 0 to 3"):
            metrics.divisiveness_error([D], [P], sides=sides)


def test_any_tied_label_is_right_unless_the_papers_rule_is_asked_for():
    y, p = [[0.5, 0.5]], [[0.1, 0.9]]
    assert metrics.zero_one_loss(y, p) == 0
    assert metrics.zero_one_loss(y, p, ties="first") == 1


def test_column_numbers_count_as_one_hot_rows():
    assert metrics.error_probability([D, D], [0, 2]) == pytest.approx(0.65)
    assert metrics.zero_one_loss([1, 0], [P, P]) == 0.5
    assert metrics.zero_one_loss(["a", "b"], ["a", "a"]) == 0.5
    assert metrics.lowest_error_probability([D]) == 0.5


def test_frames_are_matched_by_name():
    true = pd.DataFrame({"a": [0.9], "b": [0.1]})
    assert metrics.brier(true, true[["b", "a"]]) == 0
    with pytest.raises(sl.InputError, match="Rename"):
        metrics.brier(true, true.rename(columns={"a": "c"}))


def test_labels_are_matched_with_a_frames_names_before_its_positions():
    stars = pd.DataFrame([[0.7, 0.2, 0.1]] * 2, columns=[1, 2, 3])
    assert metrics.error_probability(stars, [1, 2]) == pytest.approx(0.55)
    assert metrics.error_probability(stars.rename(columns=str), [1, 2]) == pytest.approx(0.55)
    with pytest.raises(sl.InputError, match="'0'"):
        metrics.error_probability(stars, [0, 1])
    assert metrics.earth_movers([0, 4], [4, 0]) == 4


def test_labels_give_the_columns_their_names():
    y, labels = [[0.1, 0.2, 0.7], [0.5, 0.5, 0.0]], ["low", "mid", "high"]
    assert metrics.error_probability(y, ["high", "mid"], labels=labels) == pytest.approx(0.4)
    assert metrics.zero_one_loss(y, np.array(["low", "mid"]), labels=labels) == 0.5
    assert metrics.kl_divergence(["high", "low"], y, labels=labels) == pytest.approx(
        -np.log(0.35) / 2
    )
    assert metrics.earth_movers(["low"], ["high"], labels=labels) == 2
    assert metrics.error_probability(y, [5, 1], labels=[1, 3, 5]) == pytest.approx(0.4)
    with pytest.raises(sl.InputError, match="'top'"):
        metrics.error_probability(y, ["top", "mid"], labels=labels)
    with pytest.raises(sl.InputError, match="labels="):
        metrics.error_probability(y, ["high", "mid"])


@pytest.mark.parametrize("name", ["error_probability", "zero_one_loss", "calibration_error"])
def test_a_tied_prediction_scores_the_mean_of_its_labels(name):
    metric, true, trace = getattr(metrics, name), [[0.9, 0.1, 0.0]], np.array([1e-9, -1e-9, 0])
    tied = np.array([[0.5, 0.5, 0.0]])
    broken = metric(true * 2, np.vstack([tied + trace, tied - trace]))
    assert metric(true, tied) == pytest.approx(broken, abs=1e-8)
