"""The figures of `evaluate` against the truth."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from claims import assert_at_most, draws, report
from scipy.special import softmax

import softlabel as sl


def counted(counts, labels="abcdefghijkl"):
    labels = list(labels[: counts.shape[1]])
    return sl.read(pl.DataFrame(counts, schema=labels, orient="row"), labels=labels)


def one_vote_each(votes):
    return sl.Data.from_arrays(np.zeros((len(votes), 1)), votes.astype(float))


def misses(found, name, truth):
    low, high = found["intervals"][name]
    assert 0 <= low <= found[name] <= high <= (np.inf if "kl" in name else 1)
    return not low <= truth <= high


@pytest.mark.parametrize(("n_items", "error"), [(30, 0.02), (8, 0.9)])
def test_the_interval_of_a_rate_near_its_ends_covers(n_items, error):
    missed = []
    for rng in draws(25):
        data = one_vote_each(rng.multinomial(1, [1 - error, error], n_items))
        missed.append(misses(sl.evaluate(["0"] * n_items, data), "error_probability", error))
    assert_at_most(0.07, missed, f"intervals that miss an error of {error}")


def test_intervals_cover_with_few_and_uneven_groups():
    missed = []
    for rng in draws(60):
        groups = np.repeat(np.arange(6), np.ceil(rng.lognormal(2, 1.2, 6)).astype(int))
        wrong = rng.random(len(groups)) < rng.beta(0.2, 0.8, 6)[groups]
        data = replace(one_vote_each(np.c_[~wrong, wrong]), groups=groups)
        missed.append(misses(sl.evaluate(["0"] * len(groups), data), "error_probability", 0.2))
    assert_at_most(0.07, missed, "intervals that miss, with six groups")


def test_the_intervals_of_an_overconfident_model_cover():
    scores = 5 * np.random.default_rng(0).normal(size=(100_000, 3))
    true, predicted = softmax(scores, axis=1), softmax(2 * scores, axis=1)
    truths = {
        "kl_divergence": -(true * np.log(np.maximum(predicted, 1e-15))).sum(axis=1).mean(),
        "calibration_error": sl.metrics.calibration_error(true, predicted),
    }
    missed = {name: [] for name in truths}
    for rng in draws(25):
        rows = rng.integers(len(true), size=15)
        found = sl.evaluate(predicted[rows], one_vote_each(rng.multinomial(1, true[rows])))
        for name, truth in truths.items():
            missed[name].append(misses(found, name, truth))
    for name, events in missed.items():
        assert_at_most(0.07, events, f"intervals that miss {name}")


def test_chance_alone_makes_little_calibration_error():
    found = {1: [], 4: []}
    for rng in draws(8):
        scores = rng.normal(size=(60, 3))
        data = one_vote_each(rng.multinomial(1, softmax(scores, axis=1)))
        for power, errors in found.items():
            errors.append(sl.evaluate(softmax(power * scores, axis=1), data)["calibration_error"])
    scores = np.random.default_rng(0).normal(size=(50_000, 3))
    truth = sl.metrics.calibration_error(softmax(scores, axis=1), softmax(4 * scores, axis=1))
    report("calibration error of a calibrated model, on 60 items", np.mean(found[1]))
    assert np.mean(found[1]) < 0.08
    assert np.mean(found[4]) == pytest.approx(truth, abs=0.07)


def test_guesses_are_neither_better_nor_worse_than_the_prior_of_the_same_votes():
    told, missed, missed_kl = [], [], []
    for rng in draws(25):
        data = one_vote_each(rng.multinomial(1, np.full(12, 1 / 12), 30))
        found = sl.evaluate(rng.dirichlet(np.full(12, 500), 30), data)
        told.append("not measurably different from the prior" not in " ".join(repr(found).split()))
        missed.append(misses(found, "prior_error_probability", 11 / 12))
        missed_kl.append(misses(found, "prior_kl_divergence", np.log(12)))
    assert_at_most(0.06, told, "verdicts on guesses against the prior")
    assert_at_most(0.07, missed, "intervals that miss the prior's error")
    assert_at_most(0.07, missed_kl, "intervals that miss the prior's KL divergence")


@pytest.mark.parametrize("votes_on_easy", [1, 3])
def test_figures_are_of_the_items_that_they_are_said_to_be_of(votes_on_easy):
    for rng in draws(2):
        hard = rng.random(3000) < 0.3
        share = np.where(hard, rng.beta(8, 8, 3000), rng.choice([0.02, 0.98], 3000))
        true = np.c_[share, 1 - share]
        data = counted(rng.multinomial(np.where(hard, 7, votes_on_easy), true))
        found, lowest = sl.evaluate(true, data), 1 - true.max(axis=1)
        if votes_on_easy == 1:
            assert found["estimated_lowest_error_probability"] is None
            assert "annotator_error_probability" not in found
            assert found["paired_items"] == hard.sum()
            assert "of the items have one vote" in " ".join(repr(found).split())
        which, rows = ("paired_", hard) if votes_on_easy == 1 else ("", slice(None))
        for name in ("error_probability", "estimated_lowest_error_probability"):
            assert found[which + name] == pytest.approx(lowest[rows].mean(), abs=0.025)
        differing = (2 * share * (1 - share))[rows].mean()
        assert found[f"{which}annotator_error_probability"] == pytest.approx(differing, abs=0.025)


def test_a_third_vote_that_breaks_a_tie_misleads_no_figure_of_people():
    for rng in draws(1):
        true = rng.dirichlet([1, 1], 3000)
        counts = rng.multinomial(2, true)
        found = sl.evaluate(true, counted(counts + rng.multinomial(counts.min(axis=1), true)))
        assert "annotator_error_probability" not in found
        assert found["estimated_lowest_error_probability"] == pytest.approx(0.25, abs=0.03)


def test_ties_favour_no_label():
    (rng, *_), labels = draws(1), "abc"
    counts, answers = rng.multinomial(2, [1 / 3] * 3, 90), rng.choice(list(labels), 90)
    forward = sl.evaluate(answers, counted(counts, labels))
    backward = sl.evaluate(answers, counted(counts[:, ::-1], labels[::-1]))
    assert forward["confusion"] == backward["confusion"]
    assert forward["per_label"] == backward["per_label"]


@pytest.mark.parametrize("sharpness", [0, 0.5, 3])
def test_a_perfect_models_error_lies_within_its_bounds(sharpness):
    missed, name = [], "estimated_lowest_error_probability"
    for rng in draws(6):
        true = sl.normalize(np.exp(sharpness * rng.normal(size=(200, 3))))
        found = sl.evaluate(true, counted(rng.multinomial(rng.choice([2, 5, 20]), true), "abc"))
        low, high = found[f"{name}_low"], found[f"{name}_high"]
        missed.append(not low <= 1 - true.max(axis=1).mean() <= high + 1e-9)
        assert low <= found[name] <= high < found["annotator_error_probability"] + 0.1
    assert_at_most(0.05, missed, "bounds that miss a perfect model's error")
