"""fit, predict and evaluate on a folder of Parquet files, under a memory cap smaller than it.

    python benchmarks/streaming.py [--rows 2000000] [--cap-mb 1000]

The cap is the kernel's RLIMIT_DATA, which bounds all memory that a process allocates, used or
not. As a control, a method that cannot stream runs under the same cap. Linux only; needs free
disk of twice the data's size.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FEATURES, LABELS, ROWS_A_FILE = 100, "abcde", 50_000
MAIN = "import sys; from softlabel.cli import main; sys.exit(main())"
# Each thread reserves a stack and buffers, which count against the cap though they stay unused.
THREADS = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")


def write_parts(folder: Path, n_rows: int) -> None:
    """Ten votes an item, from a softmax of its features."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    coef = rng.normal(0, 0.15, (FEATURES, len(LABELS)))
    folder.mkdir()
    for number in range(n_rows // ROWS_A_FILE):
        X = rng.normal(size=(ROWS_A_FILE, FEATURES))
        odds = np.exp(X @ coef)
        votes = rng.multinomial(10, odds / odds.sum(axis=1, keepdims=True))
        part = pl.DataFrame(X).hstack(pl.DataFrame(votes, list(LABELS)))
        part.write_parquet(folder / f"{number:04}.parquet", compression="uncompressed")


def run(command: str, folder: Path, cap: int) -> str:
    """Print a command's exit status, processor time and peak memory, and return its output."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-c", MAIN, *command.split()],
        cwd=folder,
        env=os.environ | THREADS,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    print(
        f"{command}\n    status {os.waitstatus_to_exitcode(status)}, "
        f"{time.perf_counter() - started:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of "
        f"processor, peak resident {usage.ru_maxrss * 1024 / 1e6:.0f} MB",
        flush=True,
    )
    return output


if __name__ == "__main__":
    from multiprocessing import Process

    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--cap-mb", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder, cap = Path(name), options.cap_mb * 10**6
        # Apart, since a child's peak memory starts from its parent's.
        writer = Process(target=write_parts, args=(folder / "parts", options.rows))
        writer.start()
        writer.join()
        size = sum(file.stat().st_size for file in (folder / "parts").iterdir())
        print(f"Data: {size / 1e6:.0f} MB. Cap: {options.cap_mb} MB.", flush=True)
        run("fit parts --labels a..e --set max_epochs=2 -o model.slm", folder, cap)
        run("predict model.slm parts -o predictions.parquet", folder, cap)
        scores = json.loads(run("evaluate model.slm parts --json", folder, cap) or "{}")
        print({key: round(scores[key], 4) for key in scores if key.endswith("error_probability")})
        run("fit parts --labels a..e --method sa-bfgs -o control.slm", folder, cap)
