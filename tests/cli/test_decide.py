"""predict's rules for deciding, ordered labels, and explain."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softlabel as sl

FIT = "fit votes.csv --labels a..d --id item -o m.slm --method sa-bfgs"


def test_the_rules_add_their_columns_last_and_agree_with_the_library(softlabel, votes):
    softlabel(f"{FIT} --calibrate")
    told = softlabel("predict m.slm votes.csv --coverage 0.9 --max-error 0.25 --threshold d=0.2")
    found = told.frame()
    assert found.columns == ["id", "label", *"abcd", "set", "defer"]
    sets = sl.load("m.slm").predict_set(votes, coverage=0.9)
    assert found["set"].to_list() == [";".join(np.array(list("abcd"))[row]) for row in sets]
    assert ((found["label"] == "d") == (found["d"] >= 0.2)).all()
    sure = np.array([row[row["label"]] for row in found.to_dicts()])
    deferred = found["defer"].to_numpy()
    assert sure[deferred].max() < sure[~deferred].min()
    assert f"Deferred {deferred.sum()} of 120 items" in told.err
    assert "false alarms" in told.err
    assert softlabel("predict m.slm votes.csv --max-error 0.001").frame()["defer"].all()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("--threshold e=0.1", "'e'"),
        ("--threshold a", "LABEL=F"),
        ("--threshold a=20", "below 1"),
        ("--threshold 'a = 1e-1, A = 0,2'", "two values"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused(softlabel, votes, rule, cause):
    softlabel(f"{FIT} --no-tune --no-calibrate")
    assert cause in softlabel(f"predict m.slm votes.csv {rule}", status=2).err


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("--recall e=0.7", "'e'"), ("--recall 0.7", "LABEL=F"), ("--max-error 10", "below 1")],
)
def test_fit_refuses_a_bad_rule_before_it_trains(softlabel, votes, monkeypatch, rule, cause):
    monkeypatch.setattr("softlabel.training.recipe.Recipe.fit", None)
    assert cause in softlabel(f"{FIT} {rule}", status=2).err


def test_a_flag_replaces_the_kept_rule_of_its_kind_alone(softlabel, votes):
    told = softlabel(f"{FIT} --no-tune --max-error 0.4 --recall d=0.9").err
    assert "% of the work to a person" in told
    kept, both, looser, none = (
        softlabel(f"predict m.slm votes.csv {flags}")
        for flags in ("", "--coverage 0.8", "--max-error 0.9", "--no-rules")
    )
    assert both.frame().drop("set").equals(kept.frame())
    assert "Decided by --max-error 0.9 --recall d=0.9." in looser.err
    assert 0 < looser.frame()["defer"].sum() <= kept.frame()["defer"].sum()
    assert none.frame().columns == ["id", "label", *"abcd"]
    assert not sl.load("m.slm").decide(votes, max_error=0.9, recall={})["defer"].any()


def test_evaluate_checks_the_kept_rules_for_each_label(softlabel, votes):
    softlabel(f"{FIT} --no-tune --coverage 0.8 --max-error 0.3 --recall d=0.9 --threshold a=0.2")
    table, counts = softlabel("predict m.slm votes.csv").frame(), votes[list("abcd")].to_numpy()
    deferred, named = table["defer"].to_numpy(), table["label"].to_numpy()[:, None] == [*"abcd"]
    sets = np.array([[label in cell for label in "abcd"] for cell in table["set"]])
    scores = json.loads(softlabel("evaluate m.slm votes.csv --allow-seen --json").out)
    found, errors = scores["rules"], 1 - (sl.normalize(counts) * named).sum(axis=1)
    assert scores["error_probability"] == pytest.approx(errors.mean())
    assert found["deferred"] == pytest.approx(deferred.mean())
    assert found["error_probability"] == pytest.approx(errors[~deferred].mean())
    assert found["coverage"] == pytest.approx((sl.normalize(counts) * sets).sum(axis=1).mean())
    for name, mask in (("recall", named | deferred[:, None]), ("coverage", sets)):
        own = [found["per_label"][label][name] for label in "abcd"]
        np.testing.assert_allclose(own, (counts * mask).sum(axis=0) / counts.sum(axis=0))
    assert [one["rule"] for one in found["promises"]] == ["coverage", "max_error", "recall"]

    votes.rename({"a": "d", "d": "a"}).write_csv("swapped.csv")
    text = softlabel("evaluate m.slm swapped.csv --allow-seen").out
    assert "at most 30.0% is broken" in text
    softlabel(f"{FIT} --no-tune --max-error 0.001")
    assert "cannot be checked" in softlabel("evaluate m.slm votes.csv --allow-seen").out


def test_decide_takes_rows_in_any_form_and_finds_their_ids(softlabel, votes):
    softlabel(f"{FIT} --no-tune --max-error 0.4")
    model, rows = sl.load("m.slm"), votes[5:8]
    expected = model.decide(rows)
    assert expected["id"].to_list() == ["005", "006", "007"]
    for form in (rows.to_dicts(), rows.to_dict(as_series=False)):
        assert model.decide(form).equals(expected)
    assert model.decide(rows.row(0, named=True))["id"].to_list() == ["005"]
    assert model.decide(rows.drop("item"))["id"].to_list() == ["1", "2", "3"]
    assert model.decide(rows[:0]).schema == model.decide([]).schema == expected.schema


def test_a_pipeline_decides_through_its_own_steps(soft_data):
    X, y = soft_data
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    model = sl.train(sl.Data.from_arrays(50 + X, y), pipeline, max_error=0.5)
    found = model.decide(50 + X)
    np.testing.assert_allclose(found[:, 2:-1], model.predict_proba(50 + X))
    assert not found["defer"].all()


def test_votes_of_another_shape_are_refused(softlabel, votes):
    softlabel(FIT)
    assert "one question" in softlabel("evaluate m.slm votes.csv --multi-label", status=2).err


@pytest.mark.parametrize(
    ("options", "labels", "values"),
    [
        ("--ordered b,d,c,a", list("bdca"), [1, 2, 3, 4]),
        ("--map a=10,b=-1,c=2,d=0 --ordered -1..10", ["-1", "0", "2", "10"], [-1, 0, 2, 10]),
    ],
)
def test_a_scale_is_remembered_and_gives_a_mean_and_a_spread(
    softlabel, votes, options, labels, values
):
    softlabel(f"{FIT} {options}")
    found = softlabel("predict m.slm votes.csv").frame()
    assert found.columns == ["id", "label", *labels, "mean", "sd"]
    p, values = found[labels].to_numpy(), np.array(values)
    np.testing.assert_allclose(found["mean"], p @ values)
    np.testing.assert_allclose(found["sd"], np.sqrt(p @ values**2 - (p @ values) ** 2))
    scores = json.loads(softlabel("evaluate m.slm votes.csv --allow-seen --json").out)
    y = sl.normalize(votes[list("bdca")].to_numpy())
    assert scores["earth_movers"] == pytest.approx(sl.metrics.earth_movers(y, p))


@pytest.fixture
def reviews(tmp_path):
    """The votes follow two words and the price, and neither the shop nor the weight."""
    rng = np.random.default_rng(0)
    mood, price = rng.integers(2, size=150), rng.normal(size=150)
    filler = rng.choice(["the", "thing", "came", "today", "in", "box", "and", "was"], (150, 4))
    good = rng.binomial(9, 1 / (1 + np.exp(2 - 4 * mood + price)))
    frame = pl.DataFrame(
        {
            "text": [
                " ".join([*words, ["awful", "superb"][own]])
                for words, own in zip(filler, mood, strict=True)
            ],
            "price": price,
            "weight": rng.normal(size=150),
            "shop": rng.choice(["north", "south"], 150),
            "bad": 9 - good,
            "good": good,
        }
    )
    frame.write_csv(tmp_path / "reviews.csv")
    return frame


@pytest.mark.parametrize("method", ["sa-bfgs", "kernel"])
def test_explain_finds_the_columns_and_words_that_made_the_votes(softlabel, reviews, method):
    softlabel(f"fit reviews.csv --labels bad,good --text text --method {method} -o m.slm")
    reviews.with_columns(pl.col("weight").reverse()).write_csv("others.csv")
    found = json.loads(softlabel("explain m.slm others.csv --json").out)
    assert [row["column"] for row in found["columns"][:2]] == ["text", "price"]
    assert found["columns"][1]["kl_divergence"] > 2 * found["columns"][2]["kl_divergence"]
    strongest = {row["label"]: row["word"] for row in reversed(found["words"])}
    assert strongest == {"bad": "awful", "good": "superb"}

    alone = sl.explain(sl.load("m.slm"))
    assert set(alone.columns["column"][:2]) == {"text", "price"}
    assert "superb" in softlabel("explain m.slm").out
    reviews.drop("bad", "good").write_csv("new.csv")
    assert "kl_divergence" not in softlabel("explain m.slm new.csv").out


def test_explain_takes_a_matrix_and_features_have_names(soft_data, reviews):
    X, y = soft_data
    X = np.c_[np.random.default_rng(1).normal(size=len(X)), X]
    model = sl.SA_BFGS().fit(X, y)
    assert sl.explain(model, sl.Data.from_arrays(X, y)).columns["column"][-1] == "1"
    assert model.get_feature_names_out().tolist() == [f"x{column}" for column in range(6)]
    with pytest.raises(sl.InputError, match="some data"):
        sl.explain(model)

    model = sl.train(sl.read(reviews, labels="bad,good", text="text"), "sa-bfgs")
    weights = dict(zip(model.get_feature_names_out(), model.coef_[1], strict=True))
    assert weights["text:words:superb"] > 0 > weights["text:words:awful"]
