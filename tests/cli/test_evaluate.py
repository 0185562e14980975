"""evaluate: its figures for each label, its intervals, its report, and files of predictions."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import softlabel as sl

OPTIONS = "--labels a..d --id item"


def test_figures_for_each_label_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    true = rng.choice(list("abcd"), 500, p=[0.6, 0.25, 0.1, 0.05])
    predicted = np.where(rng.random(500) < 0.6, true, rng.choice(list("abc"), 500))
    predicted[predicted == "d"] = "a"
    found = sl.evaluate(predicted, sl.Data.from_arrays(np.zeros((500, 1)), true))
    ours = [list(found["per_label"][label].values()) for label in "abcd"]
    theirs = precision_recall_fscore_support(true, predicted, zero_division=0)
    np.testing.assert_allclose(ours, np.transpose(theirs))
    matrix = [[found["confusion"][top].get(chosen, 0) for chosen in "abcd"] for top in "abcd"]
    assert matrix == confusion_matrix(true, predicted).tolist()
    assert "It never predicts 'd'." in repr(found)
    assert "kl_divergence" not in found


def test_the_lead_sets_the_model_against_the_prior_and_one_annotator():
    votes = pl.DataFrame({"fine": [3, 2, 1, 3] * 50, "rude": [0, 1, 2, 0] * 50})
    found = sl.evaluate(["fine"] * 200, sl.read(votes, labels="fine,rude"))
    assert found["annotator_error_probability"] == pytest.approx((0 + 2 / 3 + 2 / 3 + 0) / 4)
    text = " ".join(repr(found).split())
    assert "disagrees with the predicted label 25.0% of the time" in text
    assert "not measurably different from the prior" in text
    assert "better than one annotator, who disagrees with another 33.3%" in text
    assert "weakest on 'rude': it finds 0 of the 50 items" in text


def test_intervals_honour_groups():
    rng = np.random.default_rng(0)
    right = np.repeat(rng.random(30), 40) + 0.3 * rng.normal(size=1200) > 0.3
    data = sl.Data.from_arrays(np.zeros((1200, 1)), np.where(right, "a", "b"))
    grouped = replace(data, groups=np.repeat(np.arange(30), 40))
    by_group = 1 - right.reshape(30, 40).mean(axis=1)
    low, high = sl.evaluate(["a"] * 1200, grouped)["intervals"]["error_probability"]
    by_t = stats.ttest_1samp(by_group, 0).confidence_interval()
    assert low < by_group.mean() < high
    assert 1 <= (high - low) / np.ptp(by_t) < 1.15
    low, high = sl.evaluate(["a"] * 1200, data)["intervals"]["error_probability"]
    assert high - low == pytest.approx(2 * 1.96 * right.std() / np.sqrt(1200), rel=0.15)


def test_python_matches_labels_by_name_and_takes_any_classifier(votes):
    data = sl.read(votes, labels="a..d", id="item", ignore="colour")
    model = sl.train(data, "sa-bfgs")
    expected = sl.metrics.kl_divergence(data.y, model.predict_proba(data.X))
    backwards = sl.read(votes, labels="d..a", id="item", ignore="colour")
    assert sl.evaluate(model, backwards, allow_seen=True)["kl_divergence"] == pytest.approx(
        expected
    )
    assert sl.evaluate(model.predict_proba(data.X), data)["kl_divergence"] == pytest.approx(
        expected
    )
    foreign = LogisticRegression().fit(data.X, np.array(data.labels)[data.y.argmax(axis=1)])
    expected = sl.metrics.kl_divergence(data.y, foreign.predict_proba(data.X))
    assert sl.evaluate(foreign, backwards)["kl_divergence"] == pytest.approx(expected)
    with pytest.raises(sl.InputError, match="3 predictions for 120 items"):
        sl.evaluate(list("abc"), data)


def test_a_file_of_predictions_scores_as_its_model_does(softlabel, votes):
    softlabel(f"fit votes.csv {OPTIONS} --method sa-bfgs -o m.slm")
    expected = json.loads(softlabel("evaluate m.slm votes.csv --allow-seen --json").out)
    predicted = softlabel("predict m.slm votes.csv").frame().reverse()
    percent = [(100 * pl.col(label)).alias(f"p_{label.upper()}") for label in "dcba"]
    forms = {
        "ours.csv": predicted,
        "percent.csv": predicted.select(pl.col("id").alias("item"), *percent),
        "labels.csv": predicted.select("id", model_says=pl.col("label").str.to_uppercase() + "."),
    }
    for name, frame in forms.items():
        frame.write_csv(name)
        found = json.loads(softlabel(f"evaluate {name} votes.csv {OPTIONS} --json").out)
        assert found["per_label"] == expected["per_label"]
        assert found["error_probability"] == pytest.approx(expected["error_probability"])
        if name != "labels.csv":
            assert found["kl_divergence"] == pytest.approx(expected["kl_divergence"])

    softlabel("predict m.slm votes.csv --threshold d=0.05 -o eager.csv")
    told = softlabel(f"evaluate eager.csv votes.csv {OPTIONS} --json")
    assert "not the likeliest label" in told.err
    found = json.loads(told.out)
    assert found["per_label"]["d"]["recall"] >= expected["per_label"]["d"]["recall"]
    assert found["per_label"]["d"]["precision"] < expected["per_label"]["d"]["precision"]


@pytest.mark.parametrize(
    ("lines", "causes"),
    [
        ("id,label x,a y,b", ["lacks 1 id with votes: 'z'"]),
        ("id,label x,a y,b y,a z,a w,a", ["repeats 1 id: 'y'", "votes lack: 'w'"]),
        ("id,label x,a y,maybe z,a", ["'maybe'", "--abstain"]),
        ("id,label x,a y, z,a", ["no label for 1 id: 'y'"]),
        ("id,a,b,d x,1,0,0 y,1,0,0 z,0,0,1", ["no probabilities for 'c'", "'d'"]),
        ("id,a,b,c,d x,1,0,0,0 y,.5,0,0,.5 z,0,0,1,0", ["'y'", "'d'"]),
        ("name,label x,a y,b z,a", ["no column 'item'"]),
        ("id,first,second x,a,a y,b,a z,a,a", ["named label"]),
    ],
)
def test_faults_in_a_file_of_predictions_are_named(softlabel, lines, causes):
    Path("votes.csv").write_text("item,a,b,c\nx,3,0,0\ny,1,2,0\nz,0,1,2\nunseen,0,0,0\n")
    Path("p.csv").write_text(lines.replace(" ", "\n"))
    told = softlabel("evaluate p.csv votes.csv --labels a..c --id item", status=2).err
    assert [cause for cause in causes if cause not in told] == []


def test_an_answer_that_is_no_label_can_count_as_wrong(softlabel):
    Path("votes.csv").write_text("item,a,b\nx,3,0\ny,1,2\nunseen,0,0\n")
    Path("p.csv").write_text("item,label,answer\nx,a,A\ny,b,refused\nunseen,a,a\n")
    run = "evaluate p.csv votes.csv --labels a,b --id item --abstain refused --json"
    assert json.loads(softlabel(run).out)["error_probability"] == pytest.approx(0.5)


def test_predictions_for_rows_that_where_drops_are_expected(softlabel):
    Path("votes.csv").write_text("item,part,a,b\nx,test,3,1\ny,train,1,2\n")
    Path("p.csv").write_text("item,label\nx,a\ny,a\n")
    run = "evaluate p.csv votes.csv --labels a,b --id item --where part=test --json"
    assert json.loads(softlabel(run).out)["error_probability"] == 0.25


def test_the_report_has_plots_and_the_worst_items_as_text(softlabel):
    Path("votes.csv").write_text("id,text,ok,bad\n1,<b>fine</b>,0,5\n2,nice,5,0\n3,meh,2,3\n")
    Path("p.csv").write_text("id,ok,bad\n1,.9,.1\n2,.8,.2\n3,.6,.4\n")
    run = "evaluate p.csv votes.csv --labels ok,bad --text text --report"
    softlabel(f"{run} r.html")
    page = Path("r.html").read_text()
    assert page.count("<img") == 2
    assert 0 < page.index("&lt;b&gt;fine") < page.index(">meh<")
    assert ">nice<" not in page
    assert "also an input" in softlabel(f"{run} p.csv", status=2).err
