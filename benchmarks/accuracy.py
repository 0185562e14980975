"""The default model against the papers' best cells, the prior, AutoGluon, and on real vote files.

Each partition's result is kept in results/accuracy, so an interrupted run resumes. Delete that
folder after changing the model. The part `autogluon` needs the packages in benchmarks/peers.txt,
here or in the Python that $PEERS_PYTHON names. The part `halves` is just the error probability of
`ldl-ldml`. The papers' partitions are 0 to 9, so develop on others: `--seeds 100 101`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from amazon import read_amazon
from scipy import stats

import softlabel as sl
from softlabel.columns.checking import checked_matrix
from softlabel.estimators.base import Training
from softlabel.experiment.splits import Partition
from softlabel.model.predictor import predict_in_blocks
from softlabel.papers import published

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
METRICS = {
    "zero_one_loss": partial(sl.metrics.zero_one_loss, ties="first"),
    "error_probability": sl.metrics.error_probability,
}
FAMILIES = {
    "kernels": ("kernel",),
    "forest": ("forest",),
    "linear": ("sa-bfgs", "logistic"),
    "networks": ("network", "ldl-ldml"),
}


def one_partition(data, partition, metrics):
    """Each metric's test result, in percent: the blend, the prior, and each family's part.

    This is `AutoClassifier(metric).fit` in its two steps, so that the candidates, which do not
    depend on the metric, are trained once.
    """
    train, test = partition.rows(data)
    model = sl.AutoClassifier()
    rows = model._prepare(Training(data.X[train], data.y[train]))
    validation, trials, _ = model._try_candidates(rows)
    features = checked_matrix(data.X[test])
    remembered = [
        replace(trial, predictor=Remembered(trial.predictor, features)) for trial in trials
    ]
    result = {}
    for metric in metrics:

        def error(chosen, metric=metric, measure=METRICS[metric]):
            blend = model.set_params(metric=metric)._blend(rows, validation, chosen, [], None)[0]
            return 100 * measure(data.y[test], blend.predict_proba(features))

        own = result[metric] = {"prior": error([]), "auto": error(remembered)}
        board = model.trials_
        for family, names in FAMILIES.items():
            own[f"share {family}"] = sum(
                r["share"] for r in board if r["candidate"].startswith(names)
            )
            if partition.test_size == 0.5 and len(metrics) > 1:
                others = [trial for trial in remembered if not trial.name.startswith(names)]
                own[f"without {family}"] = error(others)
    return result


class Remembered:
    """A member's predictions for the test rows, worked out once for all the blends."""

    def __init__(self, predictor, features):
        self.probabilities = predict_in_blocks(predictor, features)

    def predict_proba(self, _):
        return self.probabilities


def against_paper(paper, numbers, test_size, metrics=tuple(METRICS), seeds=range(10), sets=None):
    tables = {table.metric: table for table in published.tables(paper) if table.number in numbers}
    rows = []
    for name in sets or tables["zero_one_loss"].cells:
        if not (Path(os.environ["SOFTLABEL_DATA"]) / f"{name}.mat").exists():
            print(f"{name}: not run")
            continue
        data = sl.datasets.load(name)
        for seed in seeds:
            stem = "-".join(map(str, (name, test_size, seed, *metrics)))
            path = ROOT / "results" / "accuracy" / f"{stem}.json"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                found = one_partition(data, Partition(seed, test_size, True), metrics)
                path.write_text(json.dumps(found))
            for metric, values in json.loads(path.read_text()).items():
                best = min(cell.mean for cell in tables[metric].cells[name].values())
                rows.append({"metric": metric, "set": name, "published": best, **values})
    for (metric,), table in pl.DataFrame(rows).group_by("metric", maintain_order=True):
        means = table.drop("metric").group_by("set", maintain_order=True).mean()
        wins = (means["auto"] < means["published"]).sum()
        print(f"\n{paper}, {metric}: lower on {wins} of {len(means)}")
        print(means.select("set", "published", "auto", "prior"))
        print(f"Mean of auto: {means['auto'].mean():.3f}")
        print(means.select("^share .*$", pl.col("^without .*$") - pl.col("auto")).mean())
        for (name,), own in table.group_by("set", maintain_order=True):
            if own["auto"].mean() > own["prior"].mean():
                p_value = stats.ttest_rel(own["auto"], own["prior"]).pvalue
                print(f"{name} is above the prior; plain paired t-test, p = {p_value:.2f}")


def vowels():
    options = {"labels": "ae..uw", "features": "dur..f3_8", "group": "speaker"}
    return sl.read(SHARED / "votes" / "vowels.csv", **options)


def votes():
    for data in (vowels(), read_amazon(SHARED / "votes")):
        p = sl.model_selection.out_of_fold("auto", data.X, data.y, groups=data.groups)
        error, kl = sl.metrics.error_probability(data.y, p), sl.metrics.kl_divergence(data.y, p)
        print(f"{data.name}: error probability {error:.4f}, KL {kl:.4f}")


def noise():
    """Real distributions, with features that are random numbers."""
    for name in ("SJAFFE", "Natural_Scene", "M2B", "Yeast_spo5"):
        data, excess = sl.datasets.load(name), []
        for seed in range(5):
            X = np.random.default_rng(seed).normal(size=(len(data.y), 30))
            train, test = Partition(seed, 0.5).rows(data)
            auto, prior = (
                sl.make(method).fit(X[train], data.y[train]).predict_proba(X[test])
                for method in ("auto", "prior")
            )
            measures = sl.metrics.error_probability, sl.metrics.kl_divergence
            excess.append(
                [each(data.y[test], auto) - each(data.y[test], prior) for each in measures]
            )
        print(f"{name}: above the prior by {np.mean(excess, axis=0).round(4)} (error, KL)")


def with_autogluon(train, test):
    script = Path(__file__).with_name("contenders") / "with_autogluon.py"
    groups = np.arange(len(train.y)) if train.groups is None else train.groups
    with tempfile.TemporaryDirectory() as folder:
        paths = f"{folder}/given.npz", f"{folder}/found.npz"
        arrays = {"X": train.X, "y": train.y, "test": test.X}
        arrays = {name: np.asarray(values, float) for name, values in arrays.items()}
        np.savez(paths[0], groups=np.unique(groups, return_inverse=True)[1], **arrays)
        subprocess.run([os.environ.get("PEERS_PYTHON", sys.executable), script, *paths], check=True)
        with np.load(paths[1]) as found:
            return sl.normalize(found["predicted"].astype(float)), float(found["seconds"])


def with_auto(train, test):
    started = time.process_time()
    return sl.train(train).predict_proba(test.X), time.process_time() - started


def autogluon():
    """Both with their defaults, on one 80/20 split of each set."""
    names = ("SJAFFE", "Yeast_heat", "SBU_3DFE", "SCUT_FBP", "Natural_Scene")
    rows = []
    for data in (vowels(), *map(sl.datasets.load, names)):
        split = next(sl.model_selection.TopLabelKFold(5).split(data.X, data.y, data.groups))
        train, test = map(data.take, split)
        for run in (with_auto, with_autogluon):
            path = ROOT / "results" / "accuracy" / f"{data.name}-{run.__name__}.json"
            if not path.exists():
                predicted, seconds = run(train, test)
                error = sl.metrics.error_probability(test.y, predicted)
                found = {"error": error, "kl": sl.metrics.kl_divergence(test.y, predicted)}
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(found | {"seconds": seconds}))
            rows.append({"set": data.name, "model": run.__name__} | json.loads(path.read_text()))
    with pl.Config(float_precision=4):
        print(pl.DataFrame(rows))


PARTS = {
    "ldl-ldml": partial(against_paper, "ldl-ldml", (5, 6), 0.5),
    "halves": partial(against_paper, "ldl-ldml", (5, 6), 0.5, ("error_probability",)),
    "ldl-hr": partial(against_paper, "ldl-hr", (2, 3), 0.1),
    "votes": votes,
    "noise": noise,
    "autogluon": autogluon,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10), help="of the partitions")
    parser.add_argument("--sets", nargs="+", help="only these of the papers' data sets")
    os.environ.setdefault("SOFTLABEL_DATA", str(SHARED / "datasets"))
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3)
    asked = parser.parse_args()
    for part in asked.parts or [part for part in PARTS if part != "halves"]:
        is_table = isinstance(PARTS[part], partial)
        PARTS[part](**{"seeds": asked.seeds, "sets": asked.sets} if is_table else {})
