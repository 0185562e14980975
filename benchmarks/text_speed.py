"""The default `fit` on 3,708 sentences beside a user's own script, each as a whole process.

Run: python benchmarks/text_speed.py [REPEATS]
Both run on one thread. The first fit is not counted, since it may have loops to compile.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
from amazon import read_amazon

SCRIPT = """
import joblib
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline, make_union

table = pd.read_csv("votes.csv")
terms = make_union(
    TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
    TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=3, sublinear_tf=True),
)
model = make_pipeline(terms, LogisticRegressionCV(Cs=[0.3, 1, 3], cv=3))
model.fit(table["sentence"], table.drop(columns="sentence").idxmax(axis=1))
joblib.dump(model, "model.joblib")
"""
FIT = "-m softlabel fit votes.csv --labels negative,neutral,positive -o model.slm --overwrite"
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


def cost(arguments, folder):
    """Seconds of processor time, and the peak of memory in MB."""
    environment = os.environ | dict.fromkeys(THREADS, "1")
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    command = [sys.executable, *arguments]
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    process = subprocess.Popen(command, cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    data, repeats = read_amazon(), int(sys.argv[1]) if sys.argv[1:] else 3
    votes = pl.DataFrame(data.counts.astype(int), schema=data.labels)
    votes = votes.with_columns(sentence=data.X[:, 0])
    with tempfile.TemporaryDirectory() as folder:
        votes.write_csv(f"{folder}/votes.csv")
        cost(FIT.split(), folder)
        runs = [[cost(FIT.split(), folder), cost(["-c", SCRIPT], folder)] for _ in range(repeats)]
    ours, script = np.median(runs, axis=0)
    for name, figures in {"fit": ours, "script": script}.items():
        print(f"{name:6}  {figures[0]:5.1f} s  {figures[1]:4.0f} MB")
    print("ratios  {:5.2f}    {:4.2f}".format(*ours / script))
