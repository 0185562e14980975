"""Processor time and peak memory of `predict` and `evaluate`, on 4,000 and 20,000 long texts."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

WORDS_A_TEXT, VOCABULARY = 300, 20_000


def write_votes(path, n_texts, seed):
    """Invented words at Zipf's frequencies. The votes go by a tenth of them."""
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwypvbg"))
    words = pl.Series(["".join(rng.choice(letters, n)) for n in rng.integers(2, 10, VOCABULARY)])
    leans = rng.normal(size=VOCABULARY) * (rng.random(VOCABULARY) < 0.1)
    rng, odds = np.random.default_rng(seed), 1 / np.arange(3, VOCABULARY + 3)
    drawn = rng.choice(VOCABULARY, (n_texts, WORDS_A_TEXT), p=odds / odds.sum())
    texts = words.gather(drawn.ravel()).reshape(drawn.shape).arr.join(" ")
    yes = rng.binomial(5, 1 / (1 + np.exp(-leans[drawn].sum(axis=1) / 4)))
    pl.DataFrame({"text": texts, "yes": yes, "no": 5 - yes}).write_csv(path)


def run(*arguments):
    """Seconds and megabytes. A small process starts the command, which would inherit our peak."""
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", starter, sys.executable, "-m", "softlabel", *arguments]
    threads = {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    done = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split()[-2:])
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["predict", "evaluate"])
    commands = parser.parse_args().commands
    with tempfile.TemporaryDirectory() as folder:
        votes, model = Path(folder, "votes.csv"), Path(folder, "model.slm")
        write_votes(votes, 600, seed=1)
        method = "--method", "sa-bfgs", "--no-tune"
        run("fit", votes, "--labels", "yes,no", "--text", "text", *method, "-o", model)
        for n_texts in (4000, 20_000):
            write_votes(votes, n_texts, seed=2)
            size = f"{n_texts:6,} texts, {votes.stat().st_size / 2**20:2.0f} MB"
            for command in commands:
                seconds, peak = run(command, model, votes)
                print(f"{command:8} {size}: {seconds:5.1f} s, {peak:5.0f} MB", flush=True)
