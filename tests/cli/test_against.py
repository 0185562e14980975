"""evaluate --against."""

import json

import numpy as np
import polars as pl
import pytest

import softlabel as sl

QUICK = "--method sa-bfgs --no-tune"


def test_each_rival_is_read_its_own_way_and_only_items_new_to_all_count(softlabel, tmp_path):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 400))
    yes = rng.binomial(5, 1 / (1 + np.exp(-3 * x)))
    items = pl.DataFrame(
        {"item": range(400), "x": x, "z": z, "w": x * z, "yes": yes, "no": 5 - yes}
    )
    items[:100].write_csv("first.csv"), items[100:200].write_csv("second.csv")
    items.write_csv("all.csv"), items[200:].write_csv("rest.csv")
    softlabel(f"fit first.csv --labels yes,no --id item --features x,w {QUICK} -o new.slm")
    softlabel(f"fit second.csv --labels no,yes --features z,w --map no=0,yes=1 {QUICK} -o old.slm")
    items.select("item", label=pl.lit("yes"))[::-1].write_csv("llm.csv")

    command = "evaluate new.slm all.csv --against old.slm --against llm.csv"
    run = softlabel(f"{command} --report r.json --report r.csv --report r.md")
    assert "200 items that one of the models was trained on" in run.err
    assert "Its labels are better than those of 'old'" in " ".join(run.out.split())
    assert "## Against llm" in (tmp_path / "r.md").read_text()
    assert "cross_entropy minus old" in pl.read_csv("r.csv")["metric"]
    found = json.loads((tmp_path / "r.json").read_text())
    new, old = (
        json.loads(softlabel(f"evaluate {m}.slm rest.csv --json").out) for m in ("new", "old")
    )
    assert found["items"] == 200
    for name, gap in found["against"]["old"].items():
        assert gap["difference"] == pytest.approx(new[name] - old[name])
        assert gap["interval"][0] <= gap["difference"] <= gap["interval"][1]
    assert found["against"]["old"]["cross_entropy"]["p"] < 0.001
    assert list(found["against"]["llm"]) == ["error_probability", "zero_one_loss"]

    data = sl.read("rest.csv", labels="no,yes", id="item")
    direct = sl.evaluate(sl.load("new.slm"), data, against={"old": sl.load("old.slm")})
    for name, gap in found["against"]["old"].items():
        assert direct["against"]["old"][name]["interval"] == pytest.approx(gap["interval"])
    mirrored = json.loads(softlabel("evaluate llm.csv all.csv --against new.slm --json").out)
    assert mirrored["items"] == 300
    assert mirrored["against"]["new"]["error_probability"]["difference"] > 0.1
    assert "Cannot score 'gone'" in softlabel(f"{command} --against gone.slm", status=2).err


def test_a_model_does_not_differ_from_itself(soft_data):
    data = sl.Data.from_arrays(*soft_data)
    for gap in sl.evaluate(data.y, data, against={"same": data.y})["against"]["same"].values():
        assert (gap["difference"], gap["p"]) == (0, 1)


def test_questions_are_compared_where_both_answer():
    votes = pl.DataFrame({"rude": ["yes", "no", "no", None], "topic": ["a", "b", "c", "a"]})
    data = sl.read(votes, questions="rude,topic")
    answers = pl.DataFrame({"rude": ["yes", "no", "no", "no"], "topic": ["a"] * 4})
    old = sl.train(sl.read(votes.drop("topic"), vote="rude"), "prior")
    found = sl.evaluate(answers, data, against={"old": old, "copy": answers})["questions"]
    assert found["rude"]["against"]["old"]["error_probability"]["difference"] == pytest.approx(
        -1 / 3
    )
    assert list(found["topic"]["against"]) == ["copy"]


def test_labels_are_matched_by_the_votes_that_they_stand_for():
    votes = pl.DataFrame({"vote": list("aaabbcccc")})
    fine, coarse = sl.read(votes, vote="vote"), sl.read(votes, vote="vote", map="a=x,b=x")
    fine_model, coarse_model = sl.train(fine, "prior"), sl.train(coarse, "prior")
    found = sl.evaluate(coarse_model, coarse, against=fine_model)["against"]["other"]
    assert found["error_probability"]["difference"] == 0
    with pytest.raises(sl.InputError, match="'x' stands for 'a', 'b'"):
        sl.evaluate(fine_model, fine, against=coarse_model)
    unrelated = sl.train(sl.read(pl.DataFrame({"vote": ["up", "down"]}), vote="vote"), "prior")
    with pytest.raises(sl.InputError, match="Its labels are"):
        sl.evaluate(fine_model, fine, against=unrelated)
