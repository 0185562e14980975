"""The cache of features, and which of a pretrained model's files count. No model is run."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import softlabel as sl
from softlabel.pretrained import hub
from softlabel.pretrained.feature_cache import cached_rows
from softlabel.pretrained.frozen import Pretrained

TEXTS = [f"text {n}" for n in range(40)]
ROWS = np.random.default_rng(0).random((40, 300), np.float32)


def altered(path, statement):
    with closing(sqlite3.connect(path)) as store, store:
        store.execute(statement)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"no database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:20_000]),
        lambda path: path.write_bytes((old := path.read_bytes())[:4096] + b"\xff" * len(old)),
        lambda path: path.write_bytes(path.read_bytes().replace(ROWS[7, 3].tobytes(), b"rot!")),
        lambda path: altered(path, "UPDATE rows SET features = substr(features, 1, 9)"),
        lambda path: altered(path, "UPDATE rows SET features = 7"),
        lambda path: altered(path, "ALTER TABLE rows RENAME features TO other"),
    ],
)
def test_a_damaged_cache_is_made_again(damage, tmp_path, monkeypatch):
    def embed(batch):
        embedded.extend(batch)
        return ROWS[list(map(TEXTS.index, batch))]

    monkeypatch.setenv("SOFTLABEL_CACHE", str(tmp_path))
    embedded = []
    cached_rows("model", "text", TEXTS, embed)
    damage(*tmp_path.glob("features/*"))
    for is_damaged in (True, False):
        embedded.clear()
        np.testing.assert_array_equal(cached_rows("model", "text", TEXTS, embed), ROWS)
        assert bool(embedded) == is_damaged


def test_every_vocabulary_counts_and_an_earlier_list_of_files_still_holds(tmp_path):
    names = "bpe.codes", "config.json", "vocab.txt", "model.safetensors"
    for name in (*names, "README.md"):
        (tmp_path / name).write_text(name)
    assert hub.torch_files(hub.files_in(tmp_path)) == names
    now = Pretrained(str(tmp_path), None, names, hub.checksum(tmp_path / n for n in names), "text")
    earlier = replace(now, files=names[1:], checksum=hub.checksum(tmp_path / n for n in names[1:]))
    assert now.folder() == earlier.folder() == tmp_path
    (tmp_path / "bpe.codes").write_text("other merges")
    with pytest.raises(sl.InputError, match="has changed"):
        now.folder()
