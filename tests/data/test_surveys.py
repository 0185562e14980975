"""A row for each respondent, and a column for each item."""

import csv
import json
import shlex

import numpy as np
import polars as pl
import pytest

import softlabel as sl
from softlabel.errors import InputError

N = 20
TITLES = ["The soup was cold.", "Well, it arrived...", "Would I come again?", "It was a fine meal."]
ANSWERS = np.random.default_rng(0).choice(["bad", "good", ""], (N, 4), p=[0.45, 0.45, 0.1])
COUNTS = [[int((own == label).sum()) for label in ("bad", "good")] for own in ANSWERS.T]
ROWS = ANSWERS.tolist()
CODES = [f"S{n}_V" for n in range(1, 5)]
SURVEYS = {
    "Google Forms": [
        ["Timestamp", "I agree", *TITLES, "Any comments?"],
        *([f"3/{n + 1}/2024 10:10:10", "Yes", *row, ""] for n, row in enumerate(ROWS)),
    ],
    "Qualtrics": [
        ["StartDate", "Status", "ResponseId", *CODES],
        ["Anfangsdatum", "Antworttyp", "Antwort-ID", *(f"How is it? - {t}" for t in TITLES)],
        [json.dumps({"ImportId": name}) for name in ("a", "b", "c", *4 * ["QID1"])],
        ["2024-03-01 09:00:00", "17", "R_x", *4 * ["junk"]],
        *(["2024-03-01 09:00:00", "0", f"R_{n}", *row] for n, row in enumerate(ROWS)),
    ],
    "SurveyMonkey": [
        ["Respondent ID", "Collector ID", "Do you cook?", "How is it?", "", "", ""],
        ["", "", "Response", *TITLES],
        *([700 + n, 5, ["Yes", "No"][n % 2], *row] for n, row in enumerate(ROWS)),
    ],
    "plain": [["participant", *TITLES], *([f"p{n}", *row] for n, row in enumerate(ROWS))],
}


def save(path, rows, **dialect):
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def span(name):
    names = CODES if name == "Qualtrics" else TITLES
    return f"{names[0]}..{names[-1]}"


@pytest.mark.parametrize("name", SURVEYS)
def test_a_survey_is_recognised(softlabel, tmp_path, name):
    save(tmp_path / "s.csv", SURVEYS[name])
    command = softlabel("inspect s.csv", 2).err.partition("Try: softlabel inspect s.csv")[2]
    flag, items = shlex.split(command)
    data = sl.read("s.csv", items=items)
    assert (flag, data.counts.tolist()) == ("--items", COUNTS)
    assert data.X.to_dict(as_series=False) == {"text": TITLES}
    assert data.votes["annotator"].n_unique() == N


@pytest.mark.parametrize("name", SURVEYS)
def test_a_survey_saved_in_another_way_reads_the_same(tmp_path, name):
    header, *rows = SURVEYS[name]
    blank = [""] * len(header)
    rows = [["Our study", *blank[1:]], blank, [cell.upper() for cell in header], *rows, blank]
    rows.insert(-4, blank)
    data = sl.read(save(tmp_path / "s.csv", rows, delimiter=";"), items=span(name))
    assert data.counts.tolist() == COUNTS


def test_annotator_to_item_to_answer(tmp_path):
    answers = {"ann": {"s1": "a", "s10": "b"}, "bo": {"s2": "a", "s10": "a"}}
    (tmp_path / "s.json").write_text(json.dumps(answers))
    data = sl.read(tmp_path / "s.json", items="s1..s10")
    assert data.votes.select("item", "annotator", "label").rows() == [
        ("s1", "ann", "a"), ("s2", "bo", "a"), ("s10", "ann", "b"), ("s10", "bo", "a"),
    ]  # fmt: skip


SURVEY = pl.DataFrame({"native": list("yyn"), "s1": list("aab"), "s2": list("bbb"), "s3": None})
STIMULI = pl.DataFrame({"size": [3.5, 2.5, 1.5], "name": ["s3", "s2", "s1"], "kind": list("xyx")})


def test_inputs_are_joined_on_the_titles():
    data = sl.read(SURVEY, items="s1..s3", join=STIMULI, where="native=y")
    assert (data.ids, data.counts.tolist()) == (["s1", "s2"], [[2, 0], [0, 2]])
    assert (data.X.rows(), data.unvoted.ids) == ([(1.5, "x"), (2.5, "y")], ["s3"])


def test_where_on_a_joined_column():
    votes = pl.DataFrame({"name": ["s1", "s1", "s2"], "v": list("abb")})
    for data in (
        sl.read(votes, id="name", vote="v", join=STIMULI, where="kind=x"),
        sl.read(SURVEY, items="s1,s2", join=STIMULI, where=["kind!=y", "native=y,n"]),
    ):
        assert (data.ids, data.unvoted.ids) == (["s1"], ["s3"])
    with pytest.raises(InputError, match="No item of the frame meets --where kind=z"):
        sl.read(votes, id="name", vote="v", join=STIMULI, where="kind=z")
    with pytest.raises(InputError, match="joined with the joined frame has no column 'sort'"):
        sl.read(votes, id="name", vote="v", join=STIMULI, where="sort=z")


def test_an_empty_cell_is_no_answer_among_ticks():
    frame = pl.DataFrame({"s1": ["a;b", "a", None], "s2": [None, "b", "b"], "s3": None})
    data = sl.read(frame, items="s1..s3", multi_label=True)
    assert (data.ids, data["a"].counts.tolist()) == (["s1", "s2"], [[0, 2], [2, 0]])


def test_another_question_inside_the_range_stops_the_reading():
    frame = pl.DataFrame({"a": ANSWERS[:, 0], "age": np.arange(N) + 20, "b": ANSWERS[:, 1]})
    with pytest.raises(InputError, match=r"'age' are unlike.*--ignore age"):
        sl.read(frame, items="a..b")
    assert sl.read(frame, items="1..3", ignore="age").counts.tolist() == COUNTS[:2]


def test_a_model_reads_the_survey_again_or_new_items(softlabel, tmp_path):
    save(tmp_path / "s.csv", SURVEYS["Qualtrics"])
    save(tmp_path / "new.csv", [["text"], ["The meal was cold."]])
    save(tmp_path / "other.csv", [["A fine soup", "A cold one"], ["good", "bad"], ["good", "good"]])
    softlabel("fit s.csv --items S1_V..S4_V --method prior -o m.slm")
    assert softlabel("predict m.slm s.csv").frame()["id"].to_list() == CODES
    assert len(softlabel("predict m.slm new.csv").frame()) == 1
    assert "--items" in softlabel("evaluate m.slm other.csv", 2).err
    assert json.loads(softlabel("evaluate m.slm other.csv --items 1..2 --json").out)["items"] == 2


@pytest.mark.python_words
def test_the_proposal_for_a_frame_is_a_python_call():
    header, *rows = SURVEYS["plain"]
    frame = pl.DataFrame(rows, header, orient="row")
    with pytest.raises(InputError) as error:
        sl.read(frame)
    call = str(error.value).partition("Try: ")[2]
    assert eval(call, {"sl": sl, "frame": frame}).counts.tolist() == COUNTS


@pytest.mark.parametrize(
    ("names", "reading"),
    [(["f1", "f2", "f3"], "--vote churn"), (["rater1", "rater2"], r"frame. --annotators")],
)
def test_people_may_also_be_the_items(names, reading):
    columns = {name: ANSWERS[:, n] for n, name in enumerate(names)}
    frame = pl.DataFrame({"user_id": range(N), **columns, "churn": np.arange(N) % 2})
    with pytest.raises(InputError, match=reading) as error:
        sl.read(frame)
    assert "--items" not in str(error.value).partition("Try: ")[2]
