import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

import softlabel as sl

OPTIONS = "--id item --annotator who --vote vote"


@pytest.fixture
def truth(tmp_path):
    """Writes crowd.csv, in which two of three people say no to half of the yes items; and gold."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=240).round(3)
    truth = np.where(x > 0, "yes", "no")
    rows = [
        (item, who, "no" if who != "ann" and rng.random() < 0.75 else truth[item], x[item])
        for item in range(240)
        for who in ("ann", "bob", "cy")
    ]
    pl.DataFrame(rows, ["item", "who", "vote", "x"], orient="row").write_csv(tmp_path / "crowd.csv")
    pl.DataFrame({"item": range(240), "truth": truth}).write_csv(tmp_path / "gold.csv")
    return truth


def test_consensus_writes_the_columns_of_predict(softlabel, truth):
    run = softlabel(f"consensus crowd.csv {OPTIONS}")
    assert run.frame().columns == ["id", "label", "no", "yes"]
    assert np.mean(run.frame()["label"].to_numpy() == truth) > 0.95
    assert "against their majority" in run.err
    by_majority = softlabel(f"consensus crowd.csv {OPTIONS} --method majority").frame()
    assert np.mean(by_majority["label"].to_numpy() == truth) < 0.8
    assert (
        "an input" in softlabel(f"consensus crowd.csv {OPTIONS} --gold gold.csv -o gold.csv", 2).err
    )


def test_with_expert_labels_accuracy_is_counted(softlabel, truth):
    listed = softlabel(f"annotators crowd.csv {OPTIONS} --gold gold.csv").frame()
    votes = pl.read_csv("crowd.csv").with_columns(truth=np.repeat(truth, 3))
    counted = dict(votes.group_by("who").agg(pl.col("vote").eq(pl.col("truth")).mean()).rows())
    assert dict(listed["annotator", "accuracy"].rows()) == pytest.approx(counted, abs=0.01)
    assert listed["annotator", "flag"].row(-1) == ("ann", None)


def test_a_model_of_the_consensus_finds_what_the_majority_misses(softlabel, truth):
    accuracy = {}
    for target in ("votes", "consensus"):
        softlabel(f"fit crowd.csv {OPTIONS} --method sa-bfgs --target {target} -o m.slm")
        predicted = softlabel("predict m.slm crowd.csv").frame()
        accuracy[target] = np.mean(predicted["label"].to_numpy() == truth)
    assert accuracy["consensus"] > 0.95 > 0.8 > accuracy["votes"]
    data = sl.read("crowd.csv", id="item", annotator="who", vote="vote")
    in_python = sl.train(data, "sa-bfgs", target="consensus").predict_proba(data.X)
    np.testing.assert_allclose(in_python, predicted["no", "yes"], atol=1e-6)
    assert "--target" in softlabel(f"fit crowd.csv {OPTIONS} --gold gold.csv -o m.slm", 2).err


def test_label_studio_names_its_annotators(softlabel, tmp_path):
    def annotation(who, label):
        result = [{"from_name": "kind", "value": {"choices": [label]}}]
        return {"completed_by": who, "result": result}

    tasks = [
        {
            "id": n,
            "data": {"x": 1},
            "annotations": [annotation(1, a), annotation(2, a), annotation(3, b)],
        }
        for n, (a, b) in enumerate(["ab", "ba"] * 10)
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    assert softlabel("annotators export.json").frame()["annotator", "flag"].row(0) == (
        3,
        "reversed",
    )


def test_the_report_shows_disputed_items_as_text_and_pictures(softlabel, tmp_path):
    Image.new("RGB", (900, 600), "red").save(tmp_path / "a.png")
    labels = ["<i>", "$b$", "c"]
    rows = [
        (n, who, labels[(n + (who == "<b>") * (n // 3)) % 3], f"<script>{n} said", "a.png")
        for n in range(45)
        for who in ("ann", "bob", "<b>")
    ]
    pl.DataFrame(rows, ["item", "who", "vote", "text", "img"], orient="row").write_csv("v.csv")
    softlabel(f"inspect v.csv {OPTIONS} --text text --image img --report page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Look at the work of &lt;b&gt;." in page
    assert "match 56% of the time" in page  # a third of the items, and a third of the other pairs
    assert page.count("&lt;script&gt;") == page.count("data:image/jpeg") == 12
    assert not any(tag in page for tag in ("<script", "<b>", "<i>"))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("a,b\n0.5,0.5\n0.1,0.9\n", "--labels a,b", "cannot tell how much they agree"),
        ("a,b\n3,1\n0,4\n", "--labels a,b", "does not say who"),
        ("item,who,vote\n1,x,a\n2,x,b\n", OPTIONS, "labelled twice"),
        ("x,y,z\na,a,a\nb,b,b\n", "--annotators x,y,z", "Agreement is high"),
    ],
)
def test_the_report_says_what_it_cannot_tell(softlabel, tmp_path, text, options, words):
    (tmp_path / "v.csv").write_text(text)
    softlabel(f"inspect v.csv {options} --report page.html")
    assert words in (tmp_path / "page.html").read_text()


def test_review_ranks_items_without_votes_and_carries_their_text(softlabel, tmp_path):
    texts = [f"{word} thing {n}" for n in range(15) for word in ("good fine", "bad poor")]
    rows = [(text, 3 * ("good" in text), 3 * ("bad" in text)) for text in texts]
    rows += [("good fine thing", 0, 0), ("=unheard of", 0, 0), ("bad poor thing", 3, 0)]
    pl.DataFrame(rows, ["text", "yes", "votes"], orient="row").write_csv("v.csv")
    command = "review v.csv --labels yes,votes --text text"
    listed = softlabel(command).frame()
    assert listed.columns[-3:] == ["text", "yes", "_votes"]
    unvoted = listed.filter(reason="no votes")
    assert unvoted["text", "votes"].rows() == [("'=unheard of", 0), ("good fine thing", 0)]
    assert (listed["id"][0], unvoted["predicted"][1]) == ("32", "yes")
    disputed = softlabel(f"{command} --reason disagree --top 1").frame()
    assert disputed["text", "yes", "_votes"].rows() == [("bad poor thing", 3, 0)]
    assert "too few votes" in softlabel(f"{command} --reason votes", status=2).err


@pytest.mark.slow
def test_compare_sets_the_targets_side_by_side(softlabel, truth, monkeypatch):
    from softlabel.annotators import consensus

    seen, find = [], consensus.find

    def watched(data, gold, *rest):
        seen.append((len(data.y), gold))
        return find(data, gold, *rest)

    monkeypatch.setattr(consensus, "find", watched)
    options = "--methods sa-bfgs --repeats 5 --no-tune --jobs 1 --no-cache --gold gold.csv"
    text = " ".join(softlabel(f"compare crowd.csv {OPTIONS} {options}").out.split())
    assert "Did the consensus beat the vote shares? - Error probability: yes." in text
    assert "--target consensus -o model.slm" in text
    assert seen == [(192, None)] * 5  # only the training items, and no expert label
