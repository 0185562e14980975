"""Every shape that names annotators gives the same table of votes, and counts that match it."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

from softlabel.data import read
from softlabel.errors import InputError

CAST = {"a": {"ann": "up", "bo": "up", "cy": "down"}, "b": {}, "c": {"bo": "down", "cy": "flat"}}
ROWS = [(item, by, label) for item, votes in CAST.items() for by, label in votes.items()]
LONG = [{"i": item, "by": by, "v": label} for item, by, label in ROWS]


def by_item(fields):
    return [{"i": item} | fields(votes) for item, votes in CAST.items()]


def annotation(by, label):
    return {"completed_by": by, "result": [{"from_name": "q", "value": {"choices": [label]}}]}


SHAPES = {
    "one vote a row": (LONG, {"id": "i", "vote": "v", "annotator": "by"}),
    "a column an annotator": (by_item(dict), {"id": "i", "annotators": "ann,bo,cy"}),
    "a mapping": (by_item(lambda votes: {"v": votes}), {"id": "i", "vote": "v"}),
    "records": (
        by_item(lambda votes: {"m": [{"by": by, "v": v} for by, v in votes.items()]}),
        {"id": "i", "vote": "m.v"},
    ),
    "two lists": (
        by_item(lambda votes: {"who": ",".join(votes), "v": ",".join(votes.values())}),
        {"id": "i", "vote": "v", "annotator": "who"},
    ),
    "one-hot rows": (
        [
            {"i": i, "by": by} | {k: int(k == v) for k in ("up", "down", "flat")}
            for i, by, v in ROWS
        ],
        {"id": "i", "labels": "up,down,flat", "annotator": "by"},
    ),
    "Label Studio": (
        [
            {"id": item, "data": {"x": 1}, "annotations": [annotation(*v) for v in votes.items()]}
            for item, votes in CAST.items()
        ],
        {},
    ),
}


def summed(data):
    counts = np.zeros_like(data.y)
    at = tuple(data.votes[name].to_physical().to_numpy() for name in ("item", "label"))
    np.add.at(counts, at, data.votes["weight"].to_numpy())
    return counts


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_keeps_who_voted(tmp_path, shape):
    records, options = SHAPES[shape]
    (tmp_path / "votes.json").write_text(json.dumps(records))
    data = read(tmp_path / "votes.json", **options)
    assert data.votes.drop("row").rows() == [(*row, 1.0) for row in ROWS]
    assert data.votes.schema["item"] == pl.Enum(data.ids)
    assert data.votes.schema["label"] == pl.Enum(data.labels)
    assert np.array_equal(summed(data), data.counts)


def test_votes_follow_renamed_labels_and_dropped_items():
    frame = pl.DataFrame({"i": list("abbc"), "v": ["?", "1", "2", "3"], "x": [7, 8, 8, 9]})
    data = read(frame, id="i", vote="v", abstain="?", map="1=low,2=low")
    assert data.votes.drop("row").rows() == [
        ("b", None, "low", 1),
        ("b", None, "low", 1),
        ("c", None, "3", 1),
    ]
    assert np.array_equal(summed(data), data.counts)
    assert (data.unvoted.ids, data.unvoted.X["x"].to_list()) == (["a"], [7])


def test_take_keeps_the_votes_in_step():
    data = read(pl.DataFrame(LONG), id="i", vote="v", annotator="by")
    for rows in ([1, 0], [1], np.array([True, False]), slice(0, 0)):
        part = pickle.loads(pickle.dumps(data.take(rows)))
        assert part.votes.schema["item"] == pl.Enum(part.ids)
        assert np.array_equal(summed(part), part.counts)
    assert data.take([0, 0]).votes is None


def test_totals_hold_no_single_votes():
    assert read(pl.DataFrame({"a": [3, 1], "b": [1, 1]}), labels="a,b").votes is None
    assert read(pl.DataFrame({"v": ['{"a": 2}', '{"a": 1, "b": 1}']}), vote="v").votes is None


def test_an_annotators_shares_are_weights():
    frame = pl.DataFrame({"i": [1, 1], "by": ["p", "q"], "a": ["80%", "100%"], "b": ["20%", "0%"]})
    votes = read(frame, id="i", annotator="by", labels="a,b").votes
    assert votes.drop("row").rows() == [
        ("1", "p", "a", 0.8),
        ("1", "p", "b", 0.2),
        ("1", "q", "a", 1.0),
    ]


def test_lists_of_votes_and_annotators_must_match():
    frame = pl.DataFrame({"who": [["p", "q"], ["p"]], "v": [["a", "b"], ["a", "a"]]})
    with pytest.raises(InputError, match="holds 2 votes, but 'who' names 1 annotator"):
        read(frame, vote="v", annotator="who")
