import re
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import softlabel as sl
from softlabel.experiment import demo


def test_every_rating_is_written(tmp_path):
    data = demo.write_votes(tmp_path / "words.csv")
    assert data.counts.shape == (7520, 3)
    assert data.counts[data.X["word"].index_of("good")].tolist() == [0, 0, 10]
    assert sl.metrics.lowest_error_probability(data.y) == pytest.approx(0.142, abs=0.001)
    assert not set(demo._NEW_WORDS) & set(data.X["word"])


def test_the_demo_writes_its_files_and_prints_commands_that_work(softlabel, monkeypatch):
    write_votes = demo.write_votes

    def write_fewer(path):
        data = write_votes(path)
        pl.read_csv(path).gather_every(25).write_csv(path)
        return data.take(slice(None, None, 25))

    monkeypatch.setattr(demo, "write_votes", write_fewer)
    monkeypatch.setattr(demo, "compare", partial(demo.compare, n_jobs=1))
    monkeypatch.setattr(demo, "_REPEATS", 1)
    shown = softlabel("demo -o 'new folder/demo'").out
    for expected in ("Hutto", "prior", "majority vote", "ldl-hr", "ldl-ldml", "lowest possible"):
        assert expected in shown
    assert "failed" not in shown
    assert "<html" in Path("new folder/demo/report.html").read_text("utf-8")
    assert sl.load("new folder/demo/words.slm").classes_.tolist() == list(demo.LABELS)
    commands = dict(re.findall(r"^  softlabel (\w+) (.*)$", shown, re.MULTILINE))
    softlabel(f"fit {commands['fit']} --method prior")
    softlabel(f"predict {commands['predict']}")
    assert len(pl.read_csv("predictions.csv")) == 301
