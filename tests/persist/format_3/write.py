"""Writes the named files of format 3 from invented rows: `python write.py table questions`.

Once a release has this format, its files are never written again.
"""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from softlabel.cli import main

FOLDER = Path(__file__).parent
WORDS = ["awful", "dull", "fine", "lovely", "superb"]
CASES = {
    "table": "--vote grade --ignore spam --ordered low,mid,high",
    "questions": "--questions grade,spam --method sa-bfgs",
    "rules": "--vote grade --features size,colour --method sa-bfgs --coverage 0.8 --max-error 0.4 "
    "--threshold high=0.4 --recall low=0.7",
}


def rows(n, seed):
    rng = np.random.default_rng(seed)
    size, word, colour = rng.normal(size=n), rng.integers(5, size=n), rng.integers(2, size=n)
    merit = size + word / 2 + colour + rng.normal(size=n) / 2
    return pl.DataFrame({
        "size": (20 + 3 * size).round(2),
        "colour": np.array(["red", "blue"])[colour],
        "remark": [f"it was {WORDS[w]} on day {rng.integers(500)} of the trip" for w in word],
        "grade": np.array(["low", "mid", "high"])[np.digitize(merit, [0.8, 2.2])],
        "spam": np.where(size + rng.normal(size=n) > 0, "yes", "no"),
        "day": [f"{rng.integers(13, 29)}/{rng.integers(1, 13)}/2024" for _ in word],
    })  # fmt: skip


def run(command):
    assert main(shlex.split(command)) == 0


if __name__ == "__main__":
    rows(5, seed=1).drop("grade", "spam").write_csv(FOLDER / "later.csv")
    with tempfile.TemporaryDirectory() as scratch:
        rows(120, seed=0).write_csv(train := Path(scratch, "train.csv"))
        for name in sys.argv[1:]:
            stem = FOLDER / name
            run(f"fit '{train}' {CASES[name]} -o '{stem}.slm' --overwrite")
            run(f"predict '{stem}.slm' '{FOLDER}/later.csv' -o '{stem}.csv' --overwrite")
