"""Time and peak memory of reading a survey, with a row a respondent and a column an item.

    python benchmarks/survey.py [--respondents 5000] [--items 2000]

Each figure comes from a process of its own, imports included. Linux and macOS only.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def write(path: str, n_respondents: int, n_items: int) -> None:
    import numpy as np
    import polars as pl

    rng, scale = np.random.default_rng(0), pl.Series(["1 = Dull", "2", "3", "4", "5 = Vivid"])
    columns = {"respondent": np.arange(n_respondents)}
    for item in range(n_items):
        columns[f"How vivid is scene {item}?"] = scale.gather(rng.integers(5, size=n_respondents))
    pl.DataFrame(columns).write_csv(path)


def report_on(path: str, n_respondents: int, n_items: int) -> None:
    from softlabel.data import read

    data, cells = read(path, items=f"2..{n_items + 1}"), n_respondents * n_items
    if (len(data.ids), data.counts.sum()) != (n_items, cells):
        raise SystemExit(f"The survey was misread: {data}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    figures = f"{time.process_time():.1f} | {peak / 1e6:,.0f} | {peak / cells:.0f}"
    print(f"| {n_respondents:,} | {n_items:,} | {figures} |")


STEPS = {"write": write, "read": report_on}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--respondents", type=int, default=5000)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step:
        STEPS[given.step[0]](given.step[1], given.respondents, given.items)
        return
    print("| Respondents | Items | CPU, s | Peak, MB | Bytes a cell |")
    print("|--:|--:|--:|--:|--:|", flush=True)
    for fewer_rows, fewer_columns in ((2, 2), (1, 2), (1, 1)):
        size = [f"--respondents={given.respondents // fewer_rows}"]
        size += [f"--items={given.items // fewer_columns}"]
        with tempfile.TemporaryDirectory() as folder:
            for step in STEPS:
                path = Path(folder, "survey.csv")
                subprocess.check_call([sys.executable, __file__, *size, "--step", step, path])


if __name__ == "__main__":
    main()
