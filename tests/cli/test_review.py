import json
from xml.etree import ElementTree

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import softlabel as sl


def test_the_command_writes_the_list_of_the_library(softlabel, votes):
    listed = softlabel("review votes.csv --labels a..d --id item --top 7").frame()
    assert listed.columns[:2] == ["id", "reason"]
    expected = sl.review(sl.read("votes.csv", labels="a..d", id="item"), top=7)
    assert_frame_equal(listed, expected, check_dtypes=False, rel_tol=1e-9)


def test_a_file_without_inputs_is_reviewed_by_its_votes(softlabel, tmp_path):
    (tmp_path / "v.csv").write_text("item,yes,no\nsure,9,0\nsplit,2,1\n=tie,6,6\n")
    assert "votes alone" in softlabel("review v.csv --labels yes,no --id item -o out.csv").err
    assert pl.read_csv("out.csv")["id", "reason"].rows() == [
        ("'=tie", "truly ambiguous"),
        ("split", "too few votes"),
        ("sure", "settled"),
    ]
    assert "top" in softlabel("review v.csv --labels yes,no --id item --top 0", status=2).err


QUICK = "--method sa-bfgs --no-tune -o model.slm"


def test_a_saved_model_ranks_new_items_with_or_without_votes(softlabel, votes):
    votes[:60].write_csv("old.csv")
    softlabel(f"fit old.csv --labels a..d --id item {QUICK}")
    votes[60:].drop("a", "b", "c", "d").write_csv("new.csv")
    predicted = softlabel("predict model.slm new.csv").frame()
    unsure = predicted.sort(pl.max_horizontal("a", "b", "c", "d"))
    listed = softlabel("review new.csv --model model.slm").frame()
    assert listed["id", "predicted"].rows() == unsure["id", "label"].rows()
    assert listed["chance_majority_wrong"].is_null().all()  # no votes tell how sharp shares are
    for blank in (None, 0):
        empty = votes[60:].with_columns(pl.lit(blank).alias(name) for name in "abcd")
        assert sl.review(empty, model="model.slm")["id"].to_list() == listed["id"].to_list()

    run = softlabel("review votes.csv --model model.slm")
    assert "trained on 60 items" in run.err
    mixed = run.frame().sort("id")
    alone = sl.review(sl.read(votes["item", "a", "b", "c", "d"], labels="a..d", id="item")).sort(
        "id"
    )
    columns = ["id", "reason", "chance_majority_wrong"]
    assert_frame_equal(mixed[:60, columns], alone[:60, columns])
    new = sl.review(sl.read(votes[60:], labels="d,c,b,a", id="item"), model=sl.load("model.slm"))
    assert_frame_equal(mixed[60:, columns], new.sort("id")[columns], abs_tol=1e-5)
    assert (
        "nothing is trained" in softlabel("review new.csv --model model.slm --method prior", 2).err
    )


def annotated(tasks):
    """The export of a project in which one person accepted every prediction."""
    own = [{"completed_by": 1, "was_cancelled": False, **t["predictions"][0]} for t in tasks]
    return [
        task | {"id": n, "annotations": [{"id": n} | own[n]], "predictions": [n]}
        for n, task in enumerate(tasks)
    ]


@pytest.mark.parametrize(
    "shape", ["--vote tone", "--questions tone,price", "--vote tags --multi-label"]
)
def test_tasks_fit_their_config_and_come_back_as_votes(softlabel, tmp_path, shape):
    kinds = [("awful rude <staff>", "bad", "$5", "x;y"), ("lovely kind food", "a&b", "$9", "z")]
    rows = [(f"i{n}", f"{kinds[n % 2][0]} on visit {n}", *kinds[n % 2][1:]) for n in range(40)]
    items = pl.DataFrame(rows, ["id", "the text", "tone", "price", "tags"], orient="row")
    items[:30].write_csv("old.csv"), items[30:, :2].write_csv("new.csv")
    softlabel(f"fit old.csv {shape} --id id --text 'the text' --features 'the text' {QUICK}")
    command = "review new.csv --model model.slm --format label-studio -o tasks.json"
    softlabel(command)
    said = softlabel(command).err  # it may replace its own output
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert tasks == sl.review("new.csv", model="model.slm", format="label-studio")

    view = ElementTree.fromstring(said[said.index("<View>") : said.index("</View>") + 7])
    for task in tasks:
        for result in task["predictions"][0]["result"]:
            control = view.find(f"Choices[@name='{result['from_name']}']")
            assert control.get("toName") == result["to_name"]
            assert view.find(f"Text[@name='{result['to_name']}']").get("value")[1:] in task["data"]
            assert set(result["value"]["choices"]) <= {
                c.get("alias", c.get("value")) for c in control
            }

    (tmp_path / "export.json").write_text(json.dumps(annotated(tasks)))
    reading = said.rpartition("export: ")[2]
    found = json.loads(softlabel(f"evaluate model.slm export.json {reading} --json").out)
    for own in found.get("questions", {"": found}).values():
        assert (own["items"], own["error_probability"]) == (10, 0)
    assert "--overwrite" in softlabel(command.replace("tasks", "export"), status=2).err
    assert "JSON" in softlabel(command.replace(".json", ".csv"), status=2).err


def test_tasks_need_no_saved_model(softlabel, votes):
    command = "review votes.csv --labels a..d --id item --top 3"
    tasks = json.loads(softlabel(f"{command} --format label-studio").out)
    answers = [
        (t["data"]["item"], *t["predictions"][0]["result"][0]["value"]["choices"]) for t in tasks
    ]
    assert answers == softlabel(command).frame()["id", "predicted"].rows()
