"""The chances of `review`, the table of `annotators` and the consensus, against the truth."""

import numpy as np
import polars as pl
import pytest
from claims import assert_at_most, draws, report
from scipy.special import expit, softmax

import softlabel as sl

pytestmark = pytest.mark.filterwarnings("ignore::softlabel.errors.InputWarning")


def read(item, vote, who=None, x=None):
    columns = {"item": item, "vote": vote} | ({} if who is None else {"who": who})
    columns |= {} if x is None else {f"x{n}": one[item] for n, one in enumerate(x.T)}
    named = {} if who is None else {"annotator": "who"}
    return sl.read(pl.DataFrame(columns), id="item", vote="vote", **named)


def cast(rng, shares):
    return rng.multinomial(1, shares).argmax(axis=1)


def with_mistakes(rng, truth, accuracy, n_labels):
    slips = (rng.random(len(truth)) > accuracy) * rng.integers(1, n_labels, len(truth))
    return (truth + slips) % n_labels


def assert_calibrated(listed, true, slack):
    named = listed["majority"].fill_null(listed["predicted"]).cast(int).to_numpy()
    wrong = true[listed["id"].cast(int)].argmax(axis=1) != named
    chance = listed["chance_majority_wrong"].to_numpy()
    report("chance of a wrong majority, less the truth", chance.mean() - wrong.mean())
    error = np.sqrt(chance.mean() / len(chance))
    assert chance.mean() == pytest.approx(wrong.mean(), abs=slack + 3 * error)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("shapes", "each", "slack"), [([0.01] * 12, 3, 0.005), ([6, 6], 3, 0.05), ([1] * 3, 10, 0.01)]
)
def test_the_chance_of_a_wrong_majority_is_true(shapes, each, slack, named):
    for rng in draws(1):
        true, item = rng.dirichlet(shapes, 2000), np.repeat(np.arange(2000), each)
        who = rng.random((2000, 12)).argsort(axis=1)[:, :each].ravel() if named else None
        listed = sl.review(read(item, cast(rng, true[item]), who))
        assert_calibrated(listed.filter(majority_share=1), true, slack)
        assert_calibrated(listed, true, slack + 0.02)


def test_the_chance_is_true_with_inputs_and_for_items_without_votes():
    for rng in draws(1):
        x, item = rng.normal(size=(1000, 3)), np.repeat(np.arange(1000), 3)
        true = softmax(1.5 * x + 0.3 * rng.normal(size=x.shape), axis=1)
        votes = pl.Series(cast(rng, true[item])).scatter(np.arange(900), None)
        listed = sl.review(read(item, votes, x=x))
        assert_calibrated(listed.filter(votes=0), true, 0.04)
        assert_calibrated(listed.filter(votes=3), true, 0.02)


def test_the_chance_is_true_with_a_saved_model_that_is_too_sure():
    for rng in draws(1):
        x, item = rng.normal(size=(1030, 12)), np.repeat(np.arange(1030), 3)
        true = softmax(1.5 * x[:, :3] + 0.3 * rng.normal(size=(1030, 3)), axis=1)
        votes = pl.Series(cast(rng, true[item])).scatter(np.arange(900), None)
        few = read(item[-90:], votes[-90:], x=x)
        model = sl.train(few, "sa-bfgs", set={"alpha": 1e-3}, tune=False, calibrate=False)
        listed = sl.review(read(item[:-90], votes[:-90], x=x), model=model)
        assert listed.filter(votes=0)["chance_majority_wrong"].null_count() == 300
        assert_calibrated(listed.filter(votes=3), true, 0.02)


def test_no_chance_is_given_where_the_votes_cannot_tell_it():
    listed = sl.review(read(np.arange(100), np.arange(100) % 3))
    assert listed["chance_majority_wrong"].null_count() == 100
    with pytest.raises(sl.InputError, match="shares"):
        sl.review(sl.read(pl.DataFrame({"a": [0.5, 0.1], "b": [0.5, 0.9]}), labels="a,b"))


def test_a_tied_majority_does_not_go_by_the_order_of_labels():
    frame = pl.DataFrame({"a": [1, 2, 0] * 40, "b": [1, 0, 2] * 40})
    forward, backward = (sl.review(sl.read(frame, labels=o)).sort("id") for o in ("a,b", "b,a"))
    assert forward["majority"].equals(backward["majority"])
    assert 45 < (forward["majority"] == "a").sum() < 75


def team_of_equals(rng, design):
    """Votes on 450 items by 12 people; and the chance of each vote to be right."""
    n_labels, each = {"near chance": (2, 2), "some items are hard": (3, 5)}.get(design, (4, 3))
    truth, hard = rng.integers(n_labels, size=450), rng.random(450) < 0.3
    keys, accuracy = rng.random((450, 12)), np.full(450, 0.62 if design == "near chance" else 0.92)
    if "hard" in design:
        accuracy[hard] = 1 / n_labels + 0.1
    if design.startswith("some people"):
        keys[:, :4] += np.where(hard if "hard" in design else truth == 0, -1, 1)[:, None]
    item, who = np.repeat(np.arange(450), each), keys.argsort(axis=1)[:, :each].ravel()
    return item, with_mistakes(rng, truth[item], accuracy[item], n_labels), who, accuracy[item]


@pytest.mark.parametrize(
    "design",
    ["near chance", "some items are hard", "some people get the hard", "some people get one label"],
)
def test_equals_are_not_flagged_and_their_intervals_cover(design):
    flagged, missed = [], []
    for rng in draws(5):
        item, vote, who, accuracy = team_of_equals(rng, design)
        listed = sl.consensus(read(item, vote, who)).annotators
        true = (np.bincount(who, accuracy) / np.bincount(who))[listed["annotator"].cast(int)]
        flagged += listed["flag"].is_not_null().to_list()
        low, high = listed["accuracy_low", "accuracy_high"].to_numpy().T
        missed += list((true < low) | (true > high))
    assert_at_most(0.06, flagged, f"equals flagged, where {design}")
    assert_at_most(0.07, missed, f"intervals that miss, where {design}")


def test_a_random_annotator_is_caught():
    missed = []
    for rng in draws(5):
        item, vote, who, _ = team_of_equals(rng, "plain")
        vote[who == 0] = rng.integers(4, size=(who == 0).sum())
        first = sl.consensus(read(item, vote, who)).annotators["annotator", "flag"].row(0)
        missed.append(first != ("0", "random"))
    assert_at_most(0.06, missed, "random annotators missed")


@pytest.mark.parametrize(
    ("sharpness", "accuracy", "twice", "gain"),
    [(2, 0.98, 0, 0), (2, 0.98, 8, -0.005), (2, 0.98, 200, -0.005), (12, 0.75, 200, 0.1)],
)
def test_inputs_overrule_lone_votes_only_where_that_is_borne_out(sharpness, accuracy, twice, gain):
    gains = []
    for rng in draws(2):
        x = rng.normal(size=(800, 3))
        truth, item = cast(rng, softmax(sharpness * x, axis=1)), np.r_[:800, :twice]
        vote = with_mistakes(rng, truth[item], accuracy, 3)
        who = (item + (np.arange(len(item)) >= 800)) % 6
        chosen = np.array(sl.consensus(read(item, vote, who, x)).chosen, int)
        gains.append(np.mean((chosen == truth)[twice:]) - np.mean((vote[:800] == truth)[twice:]))
    report(f"accuracy gained on lone votes, with {twice} items labelled twice", np.mean(gains))
    assert np.mean(gains) >= gain


@pytest.mark.parametrize("strictness", [np.repeat([1.5, -1.5], [3, 4]), np.linspace(-2, 2, 7)])
def test_two_camps_or_a_range_of_strictness_do_not_make_review_too_sure(strictness):
    rows = []
    for rng in draws(6):
        x = rng.normal(size=(400, 1))
        chances = expit(1.5 * x + rng.normal(size=(400, 1)) + strictness)
        item, who = np.indices(chances.shape).reshape(2, -1)
        listed = sl.review(read(item, 1 * (rng.random(len(item)) < chances.ravel()), who, x))
        on_top = chances.mean(axis=1)[listed["id"].cast(int)] > 0.5
        is_wrong = listed["majority"].cast(int).to_numpy() != on_top
        rows.append(np.c_[listed["chance_majority_wrong"], is_wrong])
    rows = np.vstack(rows)
    claimed, true = rows[rows[:, 0] > 0.5].mean(axis=0)
    report("chance of the likeliest wrong majorities, less the truth", claimed - true)
    assert claimed == pytest.approx(true, abs=0.12)


@pytest.mark.parametrize("people", [np.arange(90) % 3, np.arange(90) // 3, np.arange(90)])
def test_unanimous_votes_are_safe_whoever_cast_them(people):
    item = np.arange(90) // 3
    chances = sl.review(read(item, item % 2, people))["chance_majority_wrong"]
    assert (chances.drop_nulls().to_numpy() < 0.05).all()
