import polars as pl
import pytest

import softlabel as sl
from softlabel._device import asked_device, on_device
from softlabel.cli import main


def test_the_keyword_comes_before_the_variable_and_holds_for_its_call(monkeypatch):
    monkeypatch.setenv("SOFTLABEL_DEVICE", "MPS")
    data, found = sl.read(pl.DataFrame({"a": [3, 1], "b": [1, 3]}), labels="a,b"), []
    monkeypatch.setattr(
        "softlabel.experiment.evaluate.evaluate_chunks", lambda *_: found.append(asked_device())
    )
    sl.evaluate(["a", "a"], data, device="cuda:1")
    sl.evaluate(["a", "a"], data)
    with on_device("cpu"):
        sl.evaluate(["a", "a"], data)
    assert found == ["cuda:1", "mps", "cpu"]


def test_a_mistyped_device_is_refused_before_any_work(tmp_path, capsys):
    (votes := tmp_path / "votes.csv").write_text("x,a,b\n1,2,3\n")
    assert main(["fit", str(votes), "--device", "gpu", "-o", str(tmp_path / "m.slm")]) == 2
    assert "--device takes cpu, cuda" in capsys.readouterr().err
    with pytest.raises(sl.InputError, match="not 'gpu'"):
        sl.evaluate([], None, device="gpu")
