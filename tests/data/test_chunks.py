import numpy as np
import polars as pl
import pytest

from softlabel.columns.number import Number
from softlabel.data import DataOptions
from softlabel.data.reading.chunks import read_chunks, read_input_chunks
from softlabel.data.reading.whole import read_with
from softlabel.errors import InputError

OPTIONS = DataOptions(id=("item",), vote="vote", abstain=("skip",))


def write_parts(folder, frame, size):
    for number, part in enumerate(frame.iter_slices(size)):
        part.write_parquet(folder / f"part-{number}.parquet")


@pytest.fixture
def votes():
    """One vote a row. A label, and a category that looks like a number, come only late."""
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(40), rng.integers(1, 9, 40))
    vote = np.where(item == 37, "Late", rng.choice(["a", "b", "skip"], len(item)))
    code = np.where(item < 20, "x", "7")
    return pl.DataFrame({"item": item, "size": item / 2, "code": code, "vote": vote})


@pytest.mark.parametrize("chunk_rows", [7, 50, None])
def test_chunks_add_up_to_the_whole(tmp_path, votes, chunk_rows):
    write_parts(tmp_path, votes, 13)
    whole = read_with(tmp_path, OPTIONS)
    chunks = list(read_chunks(tmp_path, OPTIONS, chunk_rows=chunk_rows))
    assert {tuple(chunk.labels) for chunk in chunks} == {("a", "b", "Late")}
    assert [name for chunk in chunks for name in chunk.ids] == whole.ids
    assert max(len(chunk.y) for chunk in chunks) <= (chunk_rows or 40)
    assert pl.concat([chunk.X for chunk in chunks]).equals(whole.X)
    for field in ("y", "counts", "weights"):
        joined = np.concatenate([getattr(chunk, field) for chunk in chunks])
        np.testing.assert_allclose(joined, getattr(whole, field))
    inputs = read_input_chunks(tmp_path, whole.options, chunk_rows=chunk_rows)
    assert [name for chunk in inputs for name in chunk.ids] == [str(n) for n in range(40)]


def test_rows_are_numbered_through_the_folder(tmp_path):
    frame = pl.DataFrame({"x": np.arange(9, dtype="float32"), "a": 1, "b": [1] * 8 + [-1]})
    write_parts(tmp_path, frame, 4)
    inputs = list(read_input_chunks(tmp_path, DataOptions(inputs={"x": Number("x")}), chunk_rows=5))
    assert (inputs[1].ids, inputs[1].X.dtypes) == (["6", "7", "8", "9"], [pl.Float32])
    with pytest.raises(InputError, match="row 9, column 'b'"):
        next(read_chunks(tmp_path, DataOptions(labels=("a", "b")), chunk_rows=5))


def test_an_item_in_two_places_is_refused(tmp_path, votes):
    write_parts(tmp_path, pl.concat([votes, votes.head(1)]), 50)
    with pytest.raises(InputError, match="sort it by id"):
        list(read_chunks(tmp_path, OPTIONS, chunk_rows=50))


def test_subfolders_give_columns_and_a_damaged_part_is_named(tmp_path):
    for label in "ab":
        (tmp_path / f"vote={label}").mkdir()
        write_parts(tmp_path / f"vote={label}", pl.DataFrame({"x": [0.5]}), 1)
    assert next(read_chunks(tmp_path, DataOptions(vote="vote"))).y.tolist() == [[1, 0], [0, 1]]
    (tmp_path / "z.parquet").write_text("junk")
    with pytest.raises(InputError, match=r"z\.parquet"):
        next(read_chunks(tmp_path, DataOptions(vote="vote")))
