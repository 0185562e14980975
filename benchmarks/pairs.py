"""Pairs of texts, preferences and single texts, on the test splits of the sets in ../shared.

Run: python benchmarks/pairs.py [PART ...] [--sets NAME,...]
The parts are pairs, pretrained, preference and texts. Each fit is kept in results/pairs.jsonl, so a
run that was stopped goes on where it was. Without a part, it prints what is there.
"""

import argparse
import json
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import text_sets
from text_sets import SHARED, by_name, read

import softlabel as sl

RESULTS = Path("results/pairs.jsonl")
SIDES = "left_answer=left,right_answer=right"
FOLDS = 5


def chaosnli():
    options = {"labels": "entailment,neutral,contradiction", "features": "premise,hypothesis"}
    return by_name(read("pairs/chaosnli.csv", id="item", **options), "pairs/chaosnli.csv")


def paraphrase():
    options = {"id": "item", "vote": "vote", "annotator": "annotator", "ordered": "-5..5"}
    data = read("pairs/paraphrase.csv", features="question1,question2", **options)
    return by_name(data, "pairs/paraphrase.csv", ("dev", "test"))


def llmfao(fold, sides):
    options = {"id": "item", "vote": "vote", "annotator": "annotator", "group": "prompt"}
    options |= {"join": SHARED / "pairs/llmfao/items.csv", "features": "left_answer,right_answer"}
    data = read("pairs/llmfao/votes.csv", sides=sides, **options)
    is_test = np.unique(data.groups, return_inverse=True)[1] % FOLDS == fold
    return data.take(~is_test), data.take(is_test)


def ours(train, test, method=None, **options):
    model = sl.train(train, method, **options)
    predicted, more = model.predict_proba(test.X, allow_drift=True), {}
    if "left" in test.labels:
        first, second = test.X.columns
        turned = pl.DataFrame(test.X).rename({first: second, second: first})
        other = {"left": "right", "right": "left"}
        order = [test.labels.index(other.get(label, label)) for label in test.labels]
        mirrored = model.predict_proba(turned, allow_drift=True)[:, order]
        more["mirror_gap"] = float(np.abs(predicted - mirrored).max())
    return predicted, more


def prior(train, test):
    return np.tile(train.y.mean(axis=0), (len(test.y), 1)), {}


def script(train, test, **options):
    return text_sets.script(train, test, **options), {}


def jobs(part):
    """The name of each set, a way to its two splits, and the models to score on it."""
    pairs = {"chaosnli": chaosnli, "paraphrase": paraphrase}
    if part == "pairs":
        return [(name, get, {"prior": prior, "auto": ours}) for name, get in pairs.items()]
    if part == "pretrained":
        models = {"auto --pretrained": partial(ours, pretrained=True)}
        return [(name, get, models) for name, get in pairs.items()]
    if part == "texts":
        models = {"script": script, "script on shares": partial(script, shares=True), "auto": ours}
        return [(name, get, models) for name, get in text_sets.SETS.items()]
    return [
        (f"llmfao {fold}", partial(llmfao, fold, sides), models)
        for sides, models in (
            (SIDES, {"auto --sides": ours}),
            (None, {"prior": prior, "auto": ours}),
        )
        for fold in range(FOLDS)
    ]


def finished():
    return list(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def measure(part, only):
    for name, get, models in jobs(part):
        splits = cache(get)
        for model, run in models.items():
            key = {"set": name, "model": model}
            is_done = any(key.items() <= row.items() for row in finished())
            if is_done or (only and name not in only):
                continue
            (train, test), started = splits(), time.process_time()
            predicted, more = run(train, test)
            row = key | {"items": len(test.y), "cpu_seconds": time.process_time() - started}
            for metric in ("error_probability", "kl_divergence", "earth_movers"):
                row[metric] = getattr(sl.metrics, metric)(test.y, predicted)
            RESULTS.parent.mkdir(exist_ok=True)
            with RESULTS.open("a") as file:
                print(json.dumps(row | more), file=file)


def show(rows):
    table = pl.DataFrame(rows, infer_schema_length=None)
    table = table.with_columns(pl.col("set").str.replace(r" \d$", ""))
    scores = pl.col("error_probability", "kl_divergence", "earth_movers")
    table = table.group_by("set", "model", maintain_order=True).agg(
        pl.col("items").sum(),
        (scores * pl.col("items")).sum() / pl.col("items").sum(),
        pl.col("cpu_seconds").mean(),
        pl.col("^mirror_gap$").max(),
    )
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=140, float_precision=4):
        print(table)
    kl = {(name, model): kl for name, model, kl in table["set", "model", "kl_divergence"].rows()}
    for rival in ("script", "script on shares"):
        both = [name for name in text_sets.SETS if {(name, "auto"), (name, rival)} <= set(kl)]
        if ratios := [kl[name, "auto"] / kl[name, rival] for name in both]:
            print(
                f"KL over that of the {rival}: mean {np.mean(ratios):.3f}, most {max(ratios):.3f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--sets", default="")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in given.parts:
        measure(part, [name for name in given.sets.split(",") if name])
    if rows := finished():
        show(rows)
