"""Rows of item, label and count."""

import numpy as np
import polars as pl
import pytest

from softlabel.data import DataOptions, read
from softlabel.data.reading.chunks import read_chunks
from softlabel.data.reading.whole import read_inputs, read_with
from softlabel.errors import InputError

OPTIONS = {"id": "item", "vote": "label"}
COUNTS = np.random.default_rng(0).integers(1, 9, (30, 3))


def rows(name, values=COUNTS):
    return pl.DataFrame(
        {
            "item": np.repeat(np.arange(30), 3),
            "x": np.repeat(np.linspace(0, 1, 30), 3),
            "label": ["a", "b", "c"] * 30,
            name: values.ravel(),
        }
    )


@pytest.mark.parametrize("name", ["count", "COUNT(*)", "n_votes", "n", "size", "0"])
def test_a_row_stands_for_its_count(tmp_path, name):
    rows(name).write_csv(tmp_path / "votes.csv")
    data = read(tmp_path / "votes.csv", **OPTIONS)
    assert (data.counts.tolist(), data.features) == (COUNTS.tolist(), ["x"])
    assert any(f"Read {name!r} as the votes" in note for note in data.notes)


def test_a_row_stands_for_its_share():
    shares = COUNTS / COUNTS.sum(axis=1, keepdims=True)
    data = read(rows("probability", shares), **OPTIONS)
    assert data.counts is None
    np.testing.assert_allclose(data.y, shares)


def test_later_files_and_folders_are_counted_alike(tmp_path):
    options = DataOptions.from_dict(read(rows("n"), **OPTIONS).options.to_dict())
    unanimous = rows("n").gather_every(4)[:2]
    assert read_with(unanimous, options).counts.sum(axis=1).tolist() == unanimous["n"].to_list()
    assert len(read_inputs(rows("n").drop("n", "label"), options).ids) == 30
    rows("n").write_parquet(tmp_path / "part.parquet")
    chunks = list(read_chunks(tmp_path, DataOptions(**OPTIONS), chunk_rows=20))
    assert np.vstack([chunk.counts for chunk in chunks]).tolist() == COUNTS.tolist()
    weights = np.concatenate([chunk.weights for chunk in chunks])
    np.testing.assert_allclose(weights, read(rows("n"), **OPTIONS).weights)


@pytest.mark.parametrize(
    ("column", "more"),
    [
        ({"count": [3, 3, 3, 1]}, {}),
        ({"n": [1, 2, 3, 1]}, {}),
        ({"count": [1, 2, 3, 1]}, {"ignore": "count"}),
        ({"count": [1, 2, 3, 1], "who": list("pqrp")}, {"annotator": "who"}),
    ],
)
def test_other_numbers_leave_a_row_one_vote(column, more):
    frame = pl.DataFrame({"item": [1, 1, 1, 2], "label": list("aabb"), **column})
    assert read(frame, **OPTIONS, **more).counts.tolist() == [[2, 1], [0, 1]]


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (rows("amount"), "each label once.*'amount'"),
        (rows("count", -COUNTS), "row 0, column 'count'.* negative"),
        (rows("count").with_columns(votes=pl.col("count") + 1), "any of 'count', 'votes'"),
    ],
)
def test_refusals(frame, words):
    with pytest.raises(InputError, match=words):
        read(frame, **OPTIONS)


def test_a_count_under_another_name_stops():
    with pytest.raises(InputError, match="label twice"):
        read(rows("amount")[1:], **OPTIONS)


def test_a_count_beside_the_name_of_a_voter_stops():
    with pytest.raises(InputError, match="Read 'count' as the votes"):
        read(rows("count").with_columns(user=np.arange(90) % 7), **OPTIONS)
