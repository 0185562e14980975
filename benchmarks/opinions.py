"""Each annotator's own view, and groups of annotators, on the sets of the LeWiDi tasks.

Models learn from the train split with every setting at its default, and are scored on the test
split. Each finished part is kept in FOLDER, so a run that was cut short goes on where it stopped.
Run: python benchmarks/opinions.py FOLDER [PART ...]
"""

import json
import sys
import time
import tracemalloc
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import softlabel as sl
from softlabel.opinions import personal
from softlabel.opinions.divisions import divisions
from softlabel.opinions.groups import gaps_between
from softlabel.opinions.named_votes import NamedVotes
from softlabel.training.per_annotator import Axes, add_views

SHARED = Path(__file__).resolve().parents[2] / "shared"
SETS = {
    "hs-brexit": {"features": "text", "annotator_group": "annotator_group"},
    "md-agreement": {"features": "text"},
    "csc": {"features": "context,response", "ordered": "1..6"},
    "paraphrase": {"features": "question1,question2", "ordered": "-5..5"},
}
FIGURES = ("cross_entropy", "error_probability", "absolute_error")


def read(name, split=None):
    options = {"id": "item", "annotator": "annotator", "vote": "vote", **SETS[name]}
    options |= {"where": f"split={split}"} if split else {}
    if name == "paraphrase":
        return sl.read(SHARED / "pairs" / "paraphrase.csv", **options)
    folder = SHARED / "opinions" / name
    return sl.read(folder / "votes.csv", join=folder / "items.csv", **options)


def trained(data, keywords):
    started = time.process_time()
    model = sl.train(data, **keywords)
    return model, time.process_time() - started


def scores(model, test):
    # As in the shared task, every test item counts, even if its text is in training too.
    found = sl.evaluate(model, test, per_annotator=True, allow_seen=True)
    return {
        name: [found[name], found["intervals"][name], found["one_for_all"][name]]
        for name in FIGURES
        if name in found
    }


def shuffled(data, seed):
    """The same votes with their names dealt anew, so that people do not differ."""
    names = data.votes["annotator"].shuffle(seed)
    return replace(data, votes=data.votes.with_columns(names), annotator_groups={})


def views(name, **keywords):
    """Each figure is [per annotator, its interval, one prediction for all]."""
    train, test = read(name, "train"), read(name, "test")
    model, seconds = trained(train, keywords)
    add = partial(add_views, model, method=model, seed=0)  # as `per_annotator=True` does
    alike = scores(add(shuffled(train, 0)), shuffled(test, 1))["cross_entropy"]
    started = time.process_time()
    model = add(train)
    timing = {"seconds": seconds, "seconds for views": time.process_time() - started}
    found = scores(model, test) | {"cost where people are alike": alike[0] / alike[2] - 1} | timing
    return found | (sizes(model, train) if name == "md-agreement" else {})


def sizes(model, data):
    """Learning the views of the votes as they are, and of ten times the items and the people."""
    votes, held = NamedVotes.of(data), model.model_.heads[""].held_out
    predicted = np.tile(model.prior_, (votes.n_items, 1))
    predicted[held.rows] = held.predicted
    axes, found = Axes.of(model.model_.inputs.encode(data.X), 0).of_items, {}
    for times in (1, 10):
        copy, n_items = np.repeat(np.arange(times), len(votes.item)), times * votes.n_items
        larger = personal.Votes(
            np.tile(votes.item, times) + copy * votes.n_items,
            np.tile(votes.person, times) + copy * len(votes.people),
            *(np.tile(one, times) for one in (votes.label, votes.weight, votes.group_of)),
            np.tile(predicted, (times, 1)), np.ones(n_items, bool), np.tile(axes, (times, 1)),
            np.arange(n_items),
        )  # fmt: skip
        tracemalloc.start()
        started = time.process_time()
        personal.learn(larger, np.random.default_rng(0))
        seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        found[f"{len(copy):,} votes"] = {"seconds": seconds, "MB": peak / 1e6}
    return found


def groups():
    """hs-brexit's own groups and camps; and how often groups drawn by lot are called different."""
    data, rng = read("hs-brexit"), np.random.default_rng(0)
    own, camps = (
        divisions(data)["annotator_groups"],
        divisions(replace(data, annotator_groups={}))["camps"],
    )
    found = {"gap": own["gap"], "p": own["p"], "camps": [one["members"] for one in camps.values()]}
    for name, n_items, n_draws in (("hs-brexit", 1120, 40), ("md-agreement", 300, 100)):
        votes, called = NamedVotes.of(read(name).take(slice(n_items))), []
        for _ in range(n_draws):
            dealt = replace(
                votes, groups=["a", "b"], group_of=rng.permutation(len(votes.people)) % 2
            )
            called.append(gaps_between(dealt, None, np.arange(n_items)).p < 0.05)
        found[f"called different by lot, {name}"] = f"{sum(called)} of {n_draws}"
    return found


PARTS = {
    "hs-brexit": partial(views, "hs-brexit"),
    "md-agreement": partial(views, "md-agreement"),
    "paraphrase": partial(views, "paraphrase", pretrained=True),
    "csc": partial(views, "csc", pretrained=True),
    "csc-embed": partial(views, "csc", embed="intfloat/e5-small-v2"),  # with no cross-encoder
    "groups": groups,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", sl.InputWarning)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or PARTS:
        if not (path := folder / f"{part}.json").exists():
            path.write_text(json.dumps(PARTS[part]()))
        print(
            part, json.loads(path.read_text(), parse_float=lambda x: round(float(x), 4)), flush=True
        )
