"""Language models as judges, on real sets in which people and six models answered the same items.

Each draw keeps the people's votes on a few items, and scores the result on the votes of the rest.
Run: python benchmarks/judges.py {consensus,estimate,fit,review,size} [DRAWS [SET ...]]
"""

import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import softlabel as sl
from softlabel import metrics
from softlabel.data import Inputs
from softlabel.experiment.estimate import shares_of

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "judges"
SETS = ("wax", "lgbteen", "cebab_aspects", "cebab_stars", "10k_prompts", "summeval")
RATED = ("cebab_stars", "10k_prompts", "summeval")
OPTIONS = {"id": "item", "annotator": "annotator", "vote": "vote"}
JUDGES, VOTED = "gemini_flash..mistral-v03", 100


def read(name, answers=None, **options):
    answers = FOLDER / name / "judges.csv" if answers is None else answers
    ordered = "1..5" if name in RATED else None
    votes = FOLDER / name / "votes.csv"
    return sl.read(votes, join=answers, judges=JUDGES, ordered=ordered, **OPTIONS, **options)


def with_votes_on(data, voted, rest):
    """The data as a team has it who had people vote on only some of the items."""
    others = data.take(rest)
    return replace(data.take(voted), unvoted=Inputs(others.X, others.ids, []))


def shuffled(data, seed):
    return np.random.default_rng(seed).permutation(len(data.y))


def scores(y, predicted):
    return metrics.error_probability(y, predicted), metrics.kl_divergence(y, predicted)


def consensus(draws=20, sets=SETS):
    print("set             error  best judge     KL")
    means = []
    for name in sets:
        data, found = read(name), []
        answers = data.judges.on(data.ids).shares
        errors = np.array(
            [1 - (own[:, : len(data.labels)] * data.y).sum(axis=1) for own in answers]
        )
        for seed in range(draws):
            voted, rest = np.split(shuffled(data, seed), [VOTED])
            predicted = sl.consensus(with_votes_on(data, voted, rest)).probabilities[VOTED:]
            error, divergence = scores(data.y[rest], predicted)
            found.append((error, errors[:, rest].mean(axis=1).min(), divergence))
        means.append(np.mean(found, axis=0))
        print("{:14} {:6.3f} {:11.3f} {:6.3f}".format(name, *means[-1]), flush=True)
    print("{:14} {:6.3f} {:11.3f} {:6.3f}".format("mean", *np.mean(means, axis=0)))


def estimate(draws=400, sets=SETS):
    """Widths are relative to those from the votes alone: our interval, and Student's."""
    print("set            voted  coverage: mean lowest  width: commonest (t)  widest  stops")
    for name in sets:
        data = read(name, ignore="review" if name == "cebab_stars" else None)
        data, truth = replace(data, votes=None), data.y.mean(axis=0)
        for size in (50, 100):
            ends, alone, plain, top = [], [], [], truth.argmax()
            for seed in range(draws):
                voted, rest = np.split(shuffled(data, seed), [size])
                try:
                    found = shares_of(with_votes_on(data, voted, rest))
                except sl.InputError:
                    continue
                ends.append([one[1:] for one in found.shares.values()])
                alone.append([one.high - one.low for one in found.alone.values()])
                error = stats.sem(data.y[voted, top]) * np.sqrt(1 - size / len(data.y))
                plain.append(2 * stats.t.isf(0.025, size - 1) * error)
            low, high = np.transpose(ends, (2, 0, 1))
            covered = ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean(axis=0)
            widths = (high - low).mean(axis=0)
            ratios = widths / np.mean(alone, axis=0)
            print(
                f"{name:14} {size:5} {covered.mean():15.3f} {covered.min():6.3f} "
                f"{ratios[top]:14.2f} ({widths[top] / np.mean(plain):.2f}) {ratios.max():7.2f} "
                f"{draws - len(ends):6}",
                flush=True,
            )


def fit(draws=5, methods=("auto",)):
    """On cebab_stars' texts: 100 voted items, 411 judged ones, and 200 that no model sees."""
    data = read("cebab_stars")
    answers = pl.read_csv(FOLDER / "cebab_stars" / "judges.csv")
    mixed_up = answers.with_columns(pl.exclude("item", "review").shuffle(0))
    at_random = read("cebab_stars", mixed_up).judges
    for method in methods:
        found = {}
        for seed in range(draws):
            voted, test, rest = np.split(shuffled(data, seed), [VOTED, VOTED + 200])
            own, both = with_votes_on(data, voted, rest), data.take(np.r_[voted, rest])
            raw = data.judges.on(both.ids).pooled().toarray()
            raw = replace(both, y=raw, counts=None, votes=None, weights=None, judges=None)
            for name, training in {
                "votes alone": replace(own, judges=None),
                "raw answers": raw,
                "with judges": own,
                "random judges": replace(own, judges=at_random),
            }.items():
                predicted = sl.train(training, method, seed=seed).predict_proba(data.X[test])
                found.setdefault(name, []).append(scores(data.y[test], predicted))
        for name, own in found.items():
            print("{} {:14} error {:.3f}, KL {:.3f}".format(method, name, *np.mean(own, axis=0)))


def review(draws=5, sets=SETS):
    """The error of all the unvoted items' labels, after votes on a tenth of them."""
    print("set            before  review  random")
    for name in sets:
        data, found = read(name), []
        row_of = {item: row for row, item in enumerate(data.ids)}
        for seed in range(draws):
            voted, rest = np.split(shuffled(data, seed), [VOTED])
            own = with_votes_on(data, voted, rest)
            predicted = sl.consensus(own).probabilities[VOTED:]
            errors = np.zeros(len(data.y))
            errors[rest] = 1 - data.y[rest, predicted.argmax(axis=1)]
            gains = errors - (1 - data.y.max(axis=1))
            listed = sl.review(own).filter(votes=0)["id"].head(len(rest) // 10)
            chosen = [row_of[item] for item in listed]
            after = [gains[chosen].sum(), gains[rest].mean() * len(chosen)]
            found.append((errors.sum() - np.r_[0, after]) / len(rest))
        print("{:14} {:6.3f} {:7.3f} {:7.3f}".format(name, *np.mean(found, axis=0)), flush=True)


def size(times=10):
    """Time and memory of the commands, on summeval and on so many copies of it."""
    probe = (
        "import resource, sys; from softlabel.cli import main; assert not main(sys.argv[1:]); "
        "used = resource.getrusage(resource.RUSAGE_SELF); "
        "print(f'{used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 1024:.0f} MiB')"
    )
    flags = [word for key, value in OPTIONS.items() for word in (f"--{key}", value)]
    flags += ["--join", "judges.csv", "--judges", JUDGES, "--ordered", "1..5"]
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, times):
            for name in ("judges", "votes"):
                rows = pl.read_csv(FOLDER / "summeval" / f"{name}.csv")
                rows = pl.concat(rows.with_columns(pl.col("item") + str(n)) for n in range(copies))
                rows.write_csv(Path(folder, f"{name}.csv"))
            drawn = rows["item"].unique().sort().sample(VOTED * copies, seed=0).implode()
            rows.filter(pl.col("item").is_in(drawn)).write_csv(Path(folder, "sample.csv"))
            for command in ("judges votes.csv", "estimate sample.csv", "consensus sample.csv"):
                words = [sys.executable, "-c", probe, *command.split(), *flags]
                done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True)
                print(f"{6400 * copies:,} items, {command}: {done.stdout.splitlines()[-1]}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sl.InputWarning)
    part, *given = sys.argv[1:]
    parts = {one.__name__: one for one in (consensus, estimate, fit, review, size)}
    parts[part](*map(int, given[:1]), *filter(None, [given[1:]]))
