import polars as pl
import pytest

import softlabel as sl
from softlabel.data.reading.chunks import read_chunks
from softlabel.data.scale import scale_of


def read(votes, ordered, **options):
    return sl.read(pl.DataFrame({"vote": votes}), vote="vote", ordered=ordered, **options)


@pytest.mark.parametrize(
    ("votes", "ordered", "labels", "values"),
    [
        (["mid", "High", "low"], "low,mid,high", ["low", "mid", "High"], [1, 2, 3]),
        (["low", "high"], "low,mid,high", ["low", "mid", "high"], [1, 2, 3]),
        (["2", "-1", "+1.0"], "-4..4", ["-1", "1", "2"], [-1, 1, 2]),
        (["1", "10", "2"], "10..1", ["10", "2", "1"], [10, 2, 1]),
        (["none", "1", "2"], "none,1..2", ["none", "1", "2"], [1, 2, 3]),
        (["s10", "s9", "s8"], "s8..s10", ["s8", "s9", "s10"], [1, 2, 3]),
    ],
)
def test_the_labels_take_the_order_of_the_scale(votes, ordered, labels, values):
    data = read(votes, ordered)
    assert data.labels == labels
    assert scale_of(data.labels, data.options).tolist() == values
    tops = [data.labels[column] for column in data.y.argmax(axis=1)]
    assert tops == data.votes["label"].to_list() == read(votes, None).votes["label"].to_list()


def test_a_range_follows_the_columns_and_serves_a_folder_too(tmp_path):
    frame = pl.DataFrame({"good": [3, 0], "fair": [1, 1], "poor": [0, 2], "skip": [1, 1]})
    data = sl.read(frame, labels="good..poor", abstain="skip", ordered="poor..good")
    assert (data.labels, data.counts.tolist()) == (["poor", "fair", "good"], [[0, 1, 3], [2, 1, 0]])
    frame.write_parquet(tmp_path / "part.parquet")
    (chunk,) = read_chunks(tmp_path, data.options)
    assert (chunk.labels, chunk.counts.tolist()) == (data.labels, data.counts.tolist())


@pytest.mark.parametrize(
    ("ordered", "cause"),
    [
        ("awful,good,superb", "lacks 'poor'"),
        ("awful,poor,poor,good,superb", "repeats 'poor'"),
        ("awful..superb", "List them all"),  # the alphabet would put good below poor
    ],
)
def test_a_scale_that_does_not_fit_is_refused(ordered, cause):
    with pytest.raises(sl.InputError, match=cause):
        read(["awful", "poor", "good", "superb"], ordered)
