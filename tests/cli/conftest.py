import shlex
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from softlabel.cli import main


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


@pytest.fixture
def votes(tmp_path, soft_data):
    """Writes votes.csv: an id, inputs x0..x4 and colour, and counts in the columns a..d."""
    X, y = soft_data
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "item": [f"{row:03}" for row in range(len(X))],
            **{f"x{column}": values for column, values in enumerate(X.T)},
            "colour": rng.choice(["red", "blue"], len(X)),
            **dict(zip("abcd", rng.multinomial(rng.integers(3, 30, len(y)), y).T, strict=True)),
        }
    )
    frame.write_csv(tmp_path / "votes.csv")
    return frame
