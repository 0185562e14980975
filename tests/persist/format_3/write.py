"""Writes the named files of format 3 from invented rows: `python write.py table questions`.

Once a release has this format, its files are never written again.
"""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import softlabel as sl
from softlabel.cli import main
from softlabel.model.blend import Emphasised

FOLDER = Path(__file__).parent
WORDS = ["awful", "dull", "fine", "lovely", "superb"]
CASES = {
    "sides": "--vote spam --features size --sides remark=yes,reply=no --method sa-bfgs",
    "table": "--vote grade --ignore spam --ordered low,mid,high",
    "questions": "--questions grade,spam --method sa-bfgs",
    "embedded": "--vote spam --features size --image photo --pretrained --method sa-bfgs",
    "rules": "--vote grade --features size,colour --method sa-bfgs --coverage 0.8 --max-error 0.4 "
    "--threshold high=0.4 --recall low=0.7",
    "views": "--annotators spam,other --features size --method sa-bfgs --no-tune --per-annotator",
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


def with_photos(frame, folder, count):
    """Each row gets one of so many pictures of a few coloured blocks."""
    for n, pixels in enumerate(np.random.default_rng(count).integers(256, size=(count, 2, 2, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{n}.png")
    return frame.with_columns(photo=pl.format("{}.png", pl.int_range(pl.len()) % count))


def with_replies(frame):
    """A second text, and votes for the one of the two that says "superb"."""
    frame = frame.with_columns(reply=pl.col("remark").reverse())
    first, second = (pl.col(name).str.contains("superb") for name in ("remark", "reply"))
    chosen = pl.when(first).then(pl.lit("yes")).when(second).then(pl.lit("no")).otherwise("spam")
    return frame.with_columns(spam=chosen)


def emphasise(path):
    """Only `auto` makes this record, and its file would be fifty times the size."""
    fitted = sl.load(path)
    inner, emphasis = (
        fitted.model_.heads[""].predictor,
        np.linspace(1, 2, fitted.model_.inputs.width),
    )
    fitted.model_ = fitted.model_.with_head(predictor=Emphasised(emphasis, inner))
    sl.save(fitted, path)


def run(command):
    assert main(shlex.split(command)) == 0


if __name__ == "__main__":
    later = with_photos(with_replies(rows(5, seed=1)), FOLDER, 1)
    later.drop("grade", "spam").write_csv(FOLDER / "later.csv")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:]:
            stem, train, frame = FOLDER / name, Path(scratch, "train.csv"), rows(120, seed=0)
            frame = with_replies(frame) if "--sides" in CASES[name] else frame
            if name == "views":  # a second annotator, who sees it the other way round
                frame = frame.with_columns(other=np.where(frame["size"] < 18, "yes", "no"))
            has_photos = "--image" in CASES[name]
            (with_photos(frame[:30], Path(scratch), 30) if has_photos else frame).write_csv(train)
            run(f"fit '{train}' {CASES[name]} -o '{stem}.slm' --overwrite")
            if name == "sides":
                emphasise(f"{stem}.slm")
            run(f"predict '{stem}.slm' '{FOLDER}/later.csv' -o '{stem}.csv' --overwrite")
