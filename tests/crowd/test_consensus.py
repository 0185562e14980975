from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import softlabel as sl
from softlabel.annotators.consensus import METHODS

MIXED = [0.95, 0.9, 0.85, 0.4, 0.33, 0.33]


def read(rows):
    frame = pl.DataFrame(rows, schema=["item", "who", "vote"], orient="row")
    return sl.read(frame, id="item", annotator="who", vote="vote")


@pytest.mark.parametrize("method", [name for name in METHODS if name != "majority"])
def test_every_model_beats_the_majority_and_keeps_expert_labels(simulate, method):
    votes = simulate(MIXED, each=4)
    data, odd = votes.read(), (votes.truth[0] + 1) % 3
    found = sl.consensus(data, method, gold={0: odd}).probabilities
    assert votes.accuracy(found) > votes.accuracy(data.y) + 0.04
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert found[0, odd] == 1


def test_the_probabilities_are_honest_even_where_mistakes_are_shared(simulate):
    votes = simulate([0.85] * 12, items=800, each=7, labels=2)
    # On a third of the items, votes follow a leaning of the item's own, which may mislead.
    leaning = np.where(votes.rng.random(800) < 0.33, votes.rng.beta(2, 1.5, 800), 0.95)
    is_right = votes.rng.random(len(votes.item)) < leaning[votes.item]
    votes.label = np.where(is_right, votes.truth[votes.item], 1 - votes.truth[votes.item])
    ours, plain = (sl.consensus(votes.read(), name).probabilities for name in ("auto", "ibcc"))
    assert abs(ours.max(axis=1).mean() - votes.accuracy(ours)) < 0.045
    assert plain.max(axis=1).mean() - votes.accuracy(plain) > 0.07


def test_expert_labels_turn_round_a_misled_majority(simulate):
    votes = simulate([0.1, 0.1, 0.9], labels=2)
    assert votes.accuracy(sl.consensus(votes.read()).probabilities) < 0.1
    found = sl.consensus(votes.read(), gold=dict(enumerate(votes.truth[:40])))
    assert votes.accuracy(found.probabilities) > 0.9
    assert found.annotators["flag"].to_list() == ["reversed", "reversed", None]


def test_inputs_help_and_noise_is_left_out(simulate):
    votes = simulate([0.75] * 6, each=2, labels=2)
    alone = sl.consensus(votes.read())
    helped = sl.consensus(votes.read(x=votes.truth + 0.35 * votes.rng.normal(size=300)))
    assert votes.accuracy(helped.probabilities) > votes.accuracy(alone.probabilities) + 0.1
    # With so many columns, a model could learn each item's own votes by heart.
    noise = {f"x{n}": votes.rng.normal(size=300) for n in range(60)}
    misled = sl.consensus(votes.read(**noise))
    np.testing.assert_allclose(misled.probabilities, alone.probabilities, atol=1e-6)


def test_review_finds_more_wrong_majorities_when_it_knows_who_voted(simulate):
    votes = simulate([0.95, 0.9, 0.85, 0.5, 0.5, 0.5], items=600, labels=2)
    data = votes.read()

    def wrong_among_first(data):
        listed = sl.review(data, top=60).cast({"id": int})
        majority = data.y[listed["id"]].argmax(axis=1)
        return np.sum(majority != votes.truth[listed["id"]])

    assert wrong_among_first(data) > 1.15 * wrong_among_first(replace(data, votes=None))


def test_second_votes_on_one_label_only_do_not_mislead(simulate):
    votes = simulate([0.75] * 15, items=600, labels=4)
    is_first = np.arange(1800) % 3 == 0
    data = votes.read(is_first | np.repeat(votes.label[is_first] == 0, 3))
    assert votes.accuracy(sl.consensus(data).probabilities) >= votes.accuracy(data.y) - 0.01


@pytest.mark.parametrize("who", [lambda n: "ann", lambda n: f"w{n}", lambda n: f"w{n < 20}"])
def test_votes_that_nothing_can_check_stand(who):
    labels = ["rare"] * 20 + ["usual"] * 180
    with pytest.warns(UserWarning, match="two annotators, so each vote stands"):
        found = sl.consensus(read([(n, who(n), label) for n, label in enumerate(labels)]))
    assert found.chosen == labels
    assert found.probabilities.max() < 0.97
    assert set(found.annotators["accuracy", "flag"].rows()) == {(None, "too few votes to tell")}


def test_two_annotators_get_a_warning(simulate):
    with pytest.warns(UserWarning, match="Add a third"):
        sl.consensus(simulate([0.9, 0.7], items=30, each=2).read())


@pytest.mark.parametrize("method", METHODS)
def test_unanimous_votes_stand(method):
    labels = list("aaaaaaaabc" * 3)
    data = read([(n, who, label) for n, label in enumerate(labels) for who in "xyz"])
    found = sl.consensus(data, method)
    assert found.chosen == labels
    assert found.annotators["flag"].null_count() == 3
    assert found.annotators["accuracy"].min() > 0.9


def test_saying_a_thing_again_is_no_second_opinion():
    rows = [(n, who, "ab"[n % 2]) for n in range(30) for who in "xyz"]
    rows += [(30, "x", "a")] * 5 + [(30, "y", "b"), (30, "z", "b")]
    assert sl.consensus(read(rows)).chosen[-1] == "b"


def test_votes_by_nobody_all_count_and_are_not_listed():
    rows = [(n, who, "ab"[n % 2]) for n in range(30) for who in ("x", "y", None, None)]
    found = sl.consensus(read([*rows, (30, "x", "a"), *[(30, None, "b")] * 3]))
    assert found.chosen[-1] == "b"
    assert sorted(found.annotators["annotator"]) == ["x", "y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("item,truth\n1,B\n9,a\n2,\n", [-1, 1, -1]),
        ("note;gold;item\nx;a;2\n", [-1, -1, 0]),
        ("0,b\n1,a\n", [1, 0, -1]),
        ("id,label,a,b\n0,b,0.1,0.9\n", [1, -1, -1]),
        ("item,truth\n1,c\n", "nobody voted for 'c'"),
        ("item,truth\n1,a\n1,b\n", "two different labels"),
        ("item,truth\n7,a\n", "labels no item"),
        ("item,one,two\n1,a,b\n", "Name it 'gold'"),
        ("item\n1\n", "a column of ids"),
    ],
)
def test_files_of_expert_labels(tmp_path, text, expected):
    from softlabel.data.gold import read_gold

    data = read([(n, "x", label) for n, label in enumerate("aab")])
    (tmp_path / "gold.csv").write_text(text)
    if isinstance(expected, str):
        with pytest.raises(sl.InputError, match=expected):
            read_gold(tmp_path / "gold.csv", data)
    else:
        assert read_gold(tmp_path / "gold.csv", data)[""].tolist() == expected


def test_bad_requests_name_a_remedy(simulate):
    counts = sl.read(pl.DataFrame({"a": [1, 2], "b": [2, 0]}), labels="a,b")
    with pytest.raises(sl.InputError, match="--annotator COL"):
        sl.consensus(counts)
    data = simulate(MIXED, items=10).read()
    with pytest.raises(sl.InputError, match="dawid-skene"):
        sl.consensus(data, "david-skene")
    with pytest.raises(sl.InputError, match="model needs inputs"):
        sl.consensus(data, embed="any")


@pytest.mark.parametrize(
    ("name", "method", "published"),
    [("rte", "ibcc", 0.9275), ("bluebird", "ibcc", 0.8889), ("web", "bwa", 0.8225)],
)
def test_the_published_models_give_their_authors_figures(shared, name, method, published):
    folder = shared / "crowd" / name
    data = sl.read(folder / "label.csv", id="item", annotator="worker", vote="label")
    found = dict(zip(data.ids, sl.consensus(data, method).chosen, strict=True))
    truth = pl.read_csv(folder / "truth.csv", infer_schema=False).rows()
    accuracy = np.mean([found[item] == label for item, label in truth])
    assert accuracy == pytest.approx(published, abs=0.002)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
def test_a_label_on_the_scale_that_nobody_gave_is_never_chosen(method):
    labels = ["low", "high"] * 60
    frame = pl.DataFrame({"x": labels, "y": labels, "z": ["low"] * 10 + labels[10:]})
    found = sl.consensus(sl.read(frame, annotators="x,y,z", ordered="low,middle,high"), method)
    assert found.chosen == labels
    assert found.annotators["annotator"][0] == "z"
