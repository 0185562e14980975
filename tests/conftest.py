import os
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from softlabel._route import command_line
from softlabel.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Test workers already fill the cores.
if "PYTEST_XDIST_WORKER" in os.environ:
    from threadpoolctl import threadpool_limits

    os.environ.setdefault("OMP_NUM_THREADS", "1")
    threadpool_limits(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("CI"):
        pytest.skip("slow; set CI=true to run it")


@pytest.fixture(autouse=True)
def _wording(request):
    """Messages name flags, as the source spells them, but in tests marked `python_words`."""
    with nullcontext() if request.node.get_closest_marker("python_words") else command_line():
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, which the project may not ship."""
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED


@pytest.fixture
def soft_data():
    """120 rows of 5 features, and distributions over 4 labels that depend on them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 5))
    odds = np.exp(X @ rng.normal(size=(5, 4)) + 0.3 * rng.normal(size=(120, 4)))
    return X, odds / odds.sum(axis=1, keepdims=True)


class Run(NamedTuple):
    out: str
    err: str

    def frame(self):
        return pl.read_csv(self.out.encode(), schema_overrides={"id": pl.String})


@pytest.fixture
def softlabel(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        found = main(shlex.split(command))
        result = Run(*capsys.readouterr())
        assert found == status, result.err
        assert status == 0 or not result.out
        return result

    return run
