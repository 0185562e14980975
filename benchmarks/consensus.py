"""The default consensus against expert labels and the peers, and its time on millions of votes.

python benchmarks/consensus.py sets|votes|simulated|refitted|labelme|labels|scale
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from crowd_sets import (
    COLUMNS,
    FOLDER,
    IMAGE_MODEL,
    SETS,
    as_codes,
    cleanlab_arguments,
    cleanlab_consensus,
    crowd_kit,
    read_set,
    score,
)
from refitted_crowds import KINDS
from refitted_crowds import refitted as refitted_crowd
from simulated_crowds import DESIGNS, crowd

import softlabel as sl
from softlabel.annotators.crossfit import Crossfit
from softlabel.crowd.hard_items import with_hard_items
from softlabel.crowd.one_coin import one_coin
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled
from softlabel.crowd.right_labels import blend, with_doubt
from softlabel.crowd.subtypes import with_skills_and_subtypes, with_subtypes

SIZES, VOTES_EACH, LABELS = (250_000, 1_250_000, 5_000_000), 5, 5


def sets():
    """Accuracy, log loss and CPU seconds on the ten sets of votes alone."""
    contenders = {"crowd-kit": crowd_kit, "ours": lambda data: sl.consensus(data).probabilities}
    for find in contenders.values():  # imports and compiling are not timed
        find(read_set(SETS[0])[0])
    print(f"{'':11} majority", *(f"{name + ': accuracy, loss, s':>29}" for name in contenders))
    rows = []
    for name in (*SETS, "zencrowd_us"):
        data, truth = read_set(name)
        rows.append([score(data.y, truth)[0]])
        for find in contenders.values():
            started = time.process_time()
            found = find(data)
            rows[-1] += [*score(found, truth), time.process_time() - started]
        print(f"{name:11}", *(f"{figure:9.4f}" for figure in rows[-1]), flush=True)
    print(f"{'mean of 10':11}", *(f"{figure:9.4f}" for figure in np.mean(rows[:-1], axis=0)))


def votes():
    """Each model's log loss on a hidden fifth of the real votes. No expert label is used."""
    print(f"{'':11}    skills confusions  subtypes      EBCC hard items")
    for name in (*SETS, "zencrowd_us"):
        item, who, label = as_codes(read_set(name)[0]).to_numpy().T
        rng = np.random.default_rng(4000)
        panel = Panel.of(item, who, label, item.max() + 1, label.max() + 1)
        rest = panel.hiding(rng.random(len(item)) < 0.2)
        hidden = np.flatnonzero((rest.weight == 0) & (rest.voters[rest.item] > 0))
        start = (skills := one_coin(rest)).probabilities()
        fits = [skills, pooled(rest, start)]
        fits += [fit(rest, rng, None, start) for fit in (with_skills_and_subtypes, with_subtypes)]
        fits.append(with_hard_items(rest, np.mean([fit.probabilities() for fit in fits], axis=0)))
        print(f"{name:11}", *(f"{-np.log(fit.predicted(hidden)).mean():9.4f}" for fit in fits))


def simulated(draws=20, first_seed=4000):
    """For each design: the accuracy gained on the majority, and how honest the chances are."""
    seeds = range(first_seed, first_seed + draws)
    report(
        (design, (crowd(design, np.random.default_rng([seed, number])) for seed in seeds))
        for number, design in enumerate(DESIGNS)
    )


def refitted(seed=4000):
    """The same for each kind of votes, drawn on the designs of the eleven real sets."""
    real = [as_codes(read_set(name)[0]).to_numpy().T for name in (*SETS, "zencrowd_us")]
    rng = np.random.default_rng(seed)
    report((kind, (refitted_crowd(kind, *codes, rng) for codes in real)) for kind in KINDS)


def report(crowds_by_design):
    print(f"{'':31} majority     gain   lowest  behind  sureness less accuracy")
    for design, crowds in crowds_by_design:
        rows = []
        for *codes, truth in crowds:
            panel = Panel.of(*codes, len(truth), max(codes[2].max(), truth.max()) + 1)
            found = with_doubt(panel, blend(panel, np.random.default_rng(0))[0])
            majority, ours = score(panel.shares, truth)[0], score(found, truth)[0]
            rows.append([majority, ours - majority, found.max(axis=1).mean() - ours])
        majority, gain, excess = np.transpose(rows).round(9)
        figures = f"{majority.mean():8.3f} {gain.mean():+8.3f} {gain.min():+8.3f}"
        print(f"{design:31} {figures} {(gain < -0.015).sum():7} {excess.mean():+9.3f}", flush=True)


def labels():
    """CPU seconds and accuracy with 200 labels and 10,000 votes."""
    rng = np.random.default_rng(0)
    item, truth = np.arange(10_000) // VOTES_EACH, rng.integers(200, size=10_000 // VOTES_EACH)
    worker = rng.random((len(truth), 100)).argsort(axis=1)[:, :VOTES_EACH].ravel()
    is_right = rng.random(len(item)) < rng.uniform(0.2, 0.8, 100)[worker]
    label = np.where(is_right, truth[item], rng.integers(200, size=len(item)))
    data = sl.read(pl.DataFrame({"item": item, "worker": worker, "label": label}), **COLUMNS)
    sl.consensus(data.take(slice(20)))  # imports and compiling are not timed
    started = time.process_time()
    found = sl.consensus(data).probabilities
    seconds = time.process_time() - started
    right = np.array([data.labels.index(str(truth[int(item)])) for item in data.ids])
    print("{:.1f} CPU s, accuracy {:.4f}, log loss {:.3f}".format(seconds, *score(found, right)))


def labelme():
    """The accuracy of the labels, and of the default model of each target on other pictures."""
    data, truth = read_set("labelme")
    crossfit = Crossfit.of(data, None, 0, IMAGE_MODEL)
    found = {
        "majority": data.y,
        "crowd-kit": crowd_kit(data),
        "cleanlab": cleanlab_consensus(*cleanlab_arguments(data, crossfit)),
        "ours, votes alone": sl.consensus(read_without_images()).probabilities,
        "ours": sl.consensus(data, embed=IMAGE_MODEL).probabilities,
    }
    for name, probabilities in found.items():
        print("{:18} accuracy {:.4f}, log loss {:.3f}".format(name, *score(probabilities, truth)))
    label = pl.read_csv(FOLDER / "labelme" / "test.csv").columns[-1]
    test = sl.read(FOLDER / "labelme" / "test.csv", vote=label, image="image")
    for target in ("consensus", "votes"):
        model = sl.train(data, embed=IMAGE_MODEL, target=target)
        print(
            f"--target {target}: test accuracy {model.score(test.X, test.named_y):.4f}", flush=True
        )


def read_without_images():
    votes = pl.read_csv(FOLDER / "labelme" / "votes.csv").rename({"image": "item"})
    return sl.read(votes, **COLUMNS)


def write_votes(path, n_votes):
    """Votes in random order, a hundred by each annotator, who is right 30 to 95% of the time."""
    rng = np.random.default_rng(0)
    item = rng.permutation(n_votes) // VOTES_EACH
    worker = rng.integers(n_votes // 100, size=n_votes)
    is_right = rng.random(n_votes) < rng.uniform(0.3, 0.95, n_votes // 100)[worker]
    label = (item + ~is_right * rng.integers(1, LABELS, n_votes)) % LABELS
    pl.DataFrame({"item": item, "worker": worker, "label": label}).write_csv(path)


def scale():
    """Whole commands, with reading and writing. Linux only."""
    script = "import sys; from softlabel.cli import main; sys.exit(main())"
    flags = [word for name, column in COLUMNS.items() for word in (f"--{name}", column)]
    runs = [*(("consensus", size) for size in SIZES), ("annotators", SIZES[-1])]
    with tempfile.TemporaryDirectory() as folder:
        votes, output = Path(folder, "votes.csv"), Path(folder, "out.csv")
        for command, size in runs:
            write_votes(votes, size)
            output.unlink(missing_ok=True)
            words = [sys.executable, "-c", script, command, votes, *flags, "-o", output]
            child = subprocess.Popen(words, stderr=subprocess.DEVNULL)
            _, status, used = os.wait4(child.pid, 0)
            assert status == 0
            seconds, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 2**20
            print(f"{command:10} {size:9,} votes: {seconds:5.1f} CPU s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    jobs = sets, votes, simulated, refitted, labelme, labels, scale
    {job.__name__: job for job in jobs}[sys.argv[1]]()
