import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / name))


def test_crowd_votes(run, capsys):
    run("crowd_votes.py")
    assert "Two new tickets: low high" in capsys.readouterr().out


def test_distil_teacher(run):
    found = run("distil_teacher.py")
    for student in found["students"].values():
        assert student.score(found["X_test"], found["digits_test"]) > 0.9


@pytest.mark.extras
def test_pytorch_loop(run, capsys):
    pytest.importorskip("torch")
    run("pytorch_loop.py")
    errors = dict(line.split() for line in capsys.readouterr().out.splitlines()[1:])
    assert float(errors["lowest"]) <= float(errors["network"]) < float(errors["prior"]) - 0.1
