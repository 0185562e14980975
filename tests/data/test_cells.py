"""What a cell stands for: ratings or counts, one label or several, and ids that stay apart."""

import json

import polars as pl
import pytest

from softlabel.data import read
from softlabel.data.reading.whole import read_inputs
from softlabel.errors import InputError
from softlabel.io.notes import warns


def column(name, cells):
    return pl.DataFrame({name: [c if isinstance(c, str) else json.dumps(c) for c in cells]})


def test_ratings_by_many_annotators_are_not_counts():
    cells = [{f"u{n}": n % 3, f"u{n + 1}": 4} for n in range(30)]
    assert read(column("scores", cells), vote="scores").labels == ["0", "1", "2", "4"]


def test_a_doubtful_mapping_says_how_to_choose():
    frame = column("annotations", [{"ann": 4, "bo": 5}, {"ann": 1, "bo": 2}])
    as_counts = read(frame, vote="annotations", allow="ratings")
    assert "use --annotators annotations" in next(filter(warns, as_counts.notes))
    assert read(frame, annotators="annotations").labels == ["1", "2", "4", "5"]
    assert read(frame, labels="annotations").counts.tolist() == [[4, 5], [1, 2]]


def test_a_mapping_of_label_to_its_voters():
    cells = [{"up": ["p", "q"], "down": []}, {"up": ["q"], "down": ["p"]}]
    votes = read(column("v", cells), vote="v").votes.select("item", "annotator", "label").rows()
    assert votes == [("1", "p", "up"), ("1", "q", "up"), ("2", "q", "up"), ("2", "p", "down")]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["fig", "pear", "fig, pear", "pear, plum"], ["fig", "pear", "plum"]),
        (["fig", "fig\nplum"], ["fig", "plum"]),
        (["Yes", "No", "Yes, partly"], ["No", "Yes", "Yes, partly"]),
        (["[0, 5)", "[5, 10]"], ["[0, 5)", "[5, 10]"]),
        (["[1] No", "[2] - Yes"], ["[1] No", "[2] - Yes"]),
        (["noun", ",", "verb", "|"], [",", "noun", "verb", "|"]),
        (["$100", "$1,000", "$1,000,000"], ["$1,000", "$1,000,000", "$100"]),
    ],
)
def test_several_choices_and_labels_with_commas(cells, labels):
    assert read(column("v", cells), vote="v").labels == labels
    assert read(pl.DataFrame({"p": cells, "q": cells}), annotators="p,q").labels == labels


def test_records_in_a_cell_have_dotted_names(tmp_path):
    cells = {"answer": ['{"mood": "up"}', '{"mood": "down"}'], "meta": ["{'n': 1}", "{'n': 2}"]}
    pl.DataFrame(cells).write_csv(path := tmp_path / "votes.csv")
    data = read(path, vote="answer.mood", features="meta.n")
    assert data.votes["label"].to_list() == ["up", "down"]
    assert read_inputs(path, data.options).X["meta.n"].to_list() == [1, 2]
    with pytest.raises(InputError, match=r"row 1, column 'a'.* is not valid JSON"):
        read(column("a", ['{"v": 1}', '{"v": ']), vote="a.v")


def test_a_column_that_lists_the_votes_is_left_out():
    frame = pl.DataFrame({"a": [2, 1, 2], "b": [1, 2, 1], "all": ["a,a,b", "b,a,b", "a,b,a"]})
    assert read(frame.with_columns(x=1.5), labels="a,b").features == ["x"]


def test_a_rare_answer_is_no_input():
    flag = [n in (0, 5, 9) for n in range(300)]
    frame = pl.DataFrame({"i": list(range(100)) * 3, "v": ["a", "b"] * 150, "flag": flag})
    assert read(frame, id="i", vote="v").features == []


def test_ids_too_large_for_floats_are_refused():
    with pytest.raises(InputError, match="too coarse"):
        read(pl.DataFrame({"i": [2.0**53, 1.5], "v": ["a", "b"]}), id="i", vote="v")


def test_only_some_shares_are_shown_as_percentages():
    data = read(pl.DataFrame({"a": ["25%", "50%"], "b": ["0.75", "0.5"]}), labels="a,b")
    assert data.y.tolist() == [[0.25, 0.75], [0.5, 0.5]]


def test_items_that_only_the_joined_file_has_are_unvoted():
    votes, items = pl.DataFrame({"i": [2, 3], "v": ["a", "b"]}), {"i": [1, 2, 3], "x": [7, 8, 9]}
    data = read(votes, id="i", vote="v", join=pl.DataFrame(items))
    assert data.X["x"].to_list() == [8, 9]
    assert (data.unvoted.ids, data.unvoted.X["x"].to_list()) == (["1"], [7])


def test_no_absolute_path_is_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for folder in ("data/inputs", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "items.csv").write_text("i,x\n1,10\n2,20\n")
    (votes := tmp_path / "data" / "votes.csv").write_text("i,v\n1,a\n2,b\n")
    for folder, remembered in {"data/inputs": "inputs/items.csv", "elsewhere": "items.csv"}.items():
        options = read(votes, id="i", vote="v", join=tmp_path / folder / "items.csv").options
        assert options.joined_path == remembered
