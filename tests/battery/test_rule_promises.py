"""A recall and a largest error hold together, whatever the groups and the numbers of votes."""

from dataclasses import replace

import numpy as np
import pytest
from claims import assert_at_most, draws, report
from scipy.special import softmax

import softlabel as sl
from softlabel.model.decisions import HeldOut

NO_THRESHOLDS, RECALLS = np.full(3, np.nan), np.array([0.7, np.nan, np.nan])


def world(rng, n_groups, size):
    """Features, true distributions with a rare first label, and groups, which share a leaning."""
    groups = np.repeat(np.arange(n_groups), size)
    X = rng.normal(size=(len(groups), 2)) + 0.7 * rng.normal(size=(n_groups, 2))[groups]
    leaning = 0.7 * rng.normal(size=(n_groups, 3))[groups]
    return X, softmax(scores(X) + leaning, axis=1), groups


def scores(X):
    return X @ np.array([[1.2, 0, 0], [0, 1.5, -1.5]]) + [-2.5, 1, 0]


def outcome(true, votes, chosen, deferred):
    """The error of the rest, and the rare label's recall."""
    rare = true[:, 0] * votes
    wrong = 1 - true[np.arange(len(true)), chosen][~deferred]
    return wrong.sum() / max(len(wrong), 1), rare[deferred | (chosen == 0)].sum() / rare.sum()


@pytest.mark.parametrize(("n_groups", "size"), [(300, 1), (3000, 1), (30, 60)])
def test_both_promises_hold_for_a_model_that_is_too_sure(n_groups, size):
    X, true, _ = world(np.random.default_rng(0), 10_000, 1)
    p, found = softmax(2 * scores(X), axis=1), []
    for rng in draws(40):
        own, shares, groups = world(rng, n_groups, size)
        votes = rng.choice([1, 3, 20], len(own), p=[0.3, 0.6, 0.1])
        shares = sl.normalize(rng.multinomial(votes, shares))
        held_out = HeldOut.of(softmax(2 * scores(own), axis=1), shares, groups, votes)
        deferred = held_out.deferral(0.15, RECALLS, NO_THRESHOLDS).of(p, p.argmax(axis=1))
        found.append([*outcome(true, 1, p.argmax(axis=1), deferred), deferred.mean()])
    errors, recalls, deferred = np.transpose(found)
    assert_at_most(0.05, errors > 0.15, "error over its bound")
    assert_at_most(0.05, recalls < 0.7, "recall under its bound")
    report(f"deferred, from {n_groups} groups of {size}", deferred.mean())
    assert deferred.mean() < (0.3 if n_groups == 3000 else 0.75)  # deferring all would be no feat


def test_recall_counts_votes_and_not_items():
    # The items that look safest have few of the rare label's items, but most of its votes.
    p = np.repeat([[0.01, 0.99, 0], [0.3, 0.7, 0]], 500, axis=0)
    rules = [
        HeldOut.of(p, p, votes=np.repeat([votes, 1.0], 500)).deferral(None, RECALLS, NO_THRESHOLDS)
        for votes in (1, 100)
    ]
    assert [rule.of(p, p.argmax(axis=1)).mean() for rule in rules] == [0.5, 1]


@pytest.mark.parametrize("method", ["sa-bfgs", "kernel"])
def test_a_trained_models_promises_hold_on_new_groups(method):
    found = []
    for rng in draws(2):
        X, true, groups = world(rng, 100, 5)
        votes = rng.multinomial(rng.choice([3, 6], len(X)), true)
        data = replace(
            sl.Data.from_arrays(X, sl.normalize(votes), list("abc")), groups=groups, counts=votes
        )
        model = sl.train(data, method, tune=False, max_error=0.15, recall={"a": 0.7})
        held_out = model.model_.heads[""].held_out
        assert (len(set(held_out.groups)), set(held_out.votes)) == (100, {3, 6})
        X, true, _ = world(rng, 4000, 1)
        decided = model.decide(X)
        chosen = np.searchsorted(list("abc"), decided["label"].to_list())
        found.append(outcome(true, 1, chosen, decided["defer"].to_numpy()))
    errors, recalls = np.transpose(found)
    assert_at_most(0.05, (errors > 0.15) | (recalls < 0.7), f"a promise of {method} broken")


def test_the_intervals_that_evaluate_gives_the_rules_hold_the_truth():
    def voted(rng, n_groups, size):
        X, true, groups = world(rng, n_groups, size)
        votes = rng.multinomial(3, true).astype(float)
        return replace(sl.Data.from_arrays(X, votes / 3, list("abc")), groups=groups, counts=votes)

    rng = np.random.default_rng(0)
    model = sl.train(voted(rng, 600, 1), "sa-bfgs", tune=False, recall={"a": 0.6})
    X, true, _ = world(rng, 40_000, 1)
    decided = model.decide(X)
    chosen = np.searchsorted(list("abc"), decided["label"].to_list())
    error, recall = outcome(true, 1, chosen, decided["defer"].to_numpy())
    misses = []
    for rng in draws(20):
        found = sl.evaluate(model, voted(rng, 25, 12), allow_seen=True, allow_drift=True)["rules"]
        spans = (
            found["intervals"]["error_probability"],
            found["per_label"]["a"]["intervals"]["recall"],
        )
        misses.append(
            [not low <= x <= high for x, (low, high) in zip((error, recall), spans, strict=True)]
        )
    assert_at_most(0.05, misses, "an interval of the rules misses")
