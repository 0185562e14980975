"""The names of annotators and of their groups, as people really write them."""

import polars as pl
import pytest

import softlabel as sl

LONG = {"id": "item", "annotator": "who", "vote": "vote"}
pytestmark = pytest.mark.filterwarnings("ignore:Left out 'team'")


def votes(names, teams=("a", "b") * 3):
    """Three items, with two votes on each."""
    return pl.DataFrame(
        {"item": [1, 1, 2, 2, 3, 3], "who": names, "team": teams, "vote": ["x", "y"] * 3}
    )


def people(data):
    return data.votes["annotator"].to_list()


@pytest.mark.parametrize(
    ("usual", "other"),
    [("Bo", "bo"), ("Bo Li", " BO  LI"), ("7", "7.0"), ("Zo\u00eb", "zoe\u0308"), ("A1B2", "a1b2")],
)
def test_spellings_of_a_name_are_one_annotator_in_every_shape_of_file(usual, other):
    rows = votes([other, "cy", usual, "cy", usual, "cy"])
    lists = rows.group_by("item", maintain_order=True).agg("who", "team", "vote")
    mappings = [{"item": n, "vote": dict(zip(w, v, strict=True))} for n, w, _, v in lists.rows()]
    mappings = pl.DataFrame([one | {"vote": str(one["vote"])} for one in mappings])
    for data in (
        sl.read(rows, annotator_group="team", **LONG),
        sl.read(lists, annotator_group="team", **LONG),
        sl.read(mappings, id="item", vote="vote", annotator_group={other: "a", "CY": "b"}),
    ):
        assert people(data) == [usual, "cy"] * 3
        assert data.annotator_groups == {usual: "a", "cy": "b"}
        assert sum("Merged the spellings of an annotator" in note for note in data.notes) == 1


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["aB3x", "cy", "Ab3x", "cy", "aB3x", "cy"], "'aB3x', 'Ab3x' are spelled nearly alike"),
        (["q", "cy", "Q", "cy", "q", "cy"], "nearly alike"),
        (["Bo", "bo"] * 3, "answer the same item"),
        (["NA", "cy"] * 3, "'NA' in 'who' is read as a name"),
    ],
)
def test_names_that_can_be_read_in_two_ways_stop_the_reading(names, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.read(votes(names), **LONG)
    with pytest.warns(sl.InputWarning, match=cause):
        assert people(sl.read(votes(names), allow="names", **LONG)) == names


def test_spellings_can_be_kept_apart_and_a_leading_zero_always_is():
    names = ["Bo", "7", "bo", "007", "Bo", "7"]
    assert set(people(sl.read(votes(names), **LONG))) == {"Bo", "7", "007"}
    with pytest.warns(sl.InputWarning):
        assert people(sl.read(votes(names), allow="names", **LONG)) == names


def test_a_mark_for_a_missing_value_is_no_person_and_no_group():
    rows = votes(["bo", "cy", "bo", "cy", "#N/A", "#N/A"], ["a", "#N/A"] * 3)
    data = sl.read(rows, annotator_group="team", **LONG)
    assert (people(data)[-2:], data.counts[-1].tolist()) == ([None, None], [1, 1])
    assert data.annotator_groups == {"bo": "a"}
    with pytest.raises(sl.InputError, match="'NA' in 'team'"):
        sl.read(votes(["bo", "cy"] * 3, ["a", "NA"] * 3), annotator_group="team", **LONG)


def test_listed_groups_are_spelled_alike_and_hold_each_person_once():
    rows = votes(["bo", "cy"] * 3)
    groups = sl.read(rows, annotator_group="bo=Staff,cy=staff", **LONG).annotator_groups
    assert groups["bo"] == groups["cy"]
    for given, cause in {"bo=a,Bo=b": "two groups", "people.csv": "another file, list"}.items():
        with pytest.raises(sl.InputError, match=cause):
            sl.read(rows, annotator_group=given, **LONG)
