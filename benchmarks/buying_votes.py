"""Starting from one vote an item, how many more it takes to reach an accuracy, by who chooses.

    python benchmarks/buying_votes.py [SET...]

Each round buys one of the real votes not yet used, for a fifth of the items, until the votes have
doubled. The labels are always `sl.consensus`, so that only the choice of items differs. The goal is
the accuracy at which random buying ends. ActiveLab is also scored with cleanlab's own consensus.
"""

import sys
import warnings
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import polars as pl
from crowd_sets import IMAGE_MODEL, cleanlab_arguments, cleanlab_consensus, read_set, score

import softlabel as sl
from softlabel import targets
from softlabel.annotators.crossfit import Crossfit

DRAWS, ROUNDS = {"rte": 3, "dog": 3, "music": 3, "labelme": 2}, 5


def by_review(data, embed, rng):
    listed = sl.review(data, embed=embed)
    return listed["id"].replace_strict(data.ids, range(len(data.ids))).to_numpy()


def by_activelab(data, embed, rng):
    from cleanlab.multiannotator import get_active_learning_scores

    arguments = cleanlab_arguments(data, Crossfit.of(data, None, 0, embed))
    with redirect_stdout(None):  # it lists the annotators who overlap with nobody
        scores = get_active_learning_scores(*arguments)[0]
    return np.lexsort((rng.random(len(scores)), scores))


def at_random(data, embed, rng):
    return rng.permutation(len(data.y))


def buy(full, choose, embed, seed):
    """Yield the data at the start and after each round."""
    rng = np.random.default_rng(seed)
    votes = full.votes.sample(fraction=1, shuffle=True, seed=seed).with_columns(
        turn=pl.int_range(pl.len()).over("item")
    )
    item, label = (votes[name].to_physical().to_numpy() for name in ("item", "label"))
    bought, available = np.ones(len(full.y), int), np.bincount(item)
    for turn in range(ROUNDS + 1):
        held = votes["turn"].to_numpy() < bought[item]
        counts = np.zeros(full.y.shape)
        np.add.at(counts, (item[held], label[held]), 1)
        data = replace(full, y=targets.normalize(counts), counts=counts, votes=votes.filter(held))
        yield data
        if turn < ROUNDS:
            order = choose(data, embed, rng)
            bought[order[(bought < available)[order]][: len(bought) // ROUNDS]] += 1


def votes_to_reach(curve, goal):
    """Votes bought for each item when the mean curve first reaches the goal."""
    if not (curve >= goal).any():
        return "over 1"
    step = int(np.argmax(curve >= goal))
    short = (curve[step] - goal) / (curve[step] - curve[step - 1]) if step else 0
    return f"{(step - short) / ROUNDS:.2f}"


def run(name):
    full, truth = read_set(name)
    embed = IMAGE_MODEL if name == "labelme" else None
    curves = {}
    for chooser, choose in {
        "random": at_random,
        "ActiveLab": by_activelab,
        "review": by_review,
    }.items():
        states = [list(buy(full, choose, embed, seed)) for seed in range(DRAWS.get(name, 3))]
        finders = {chooser: lambda data: sl.consensus(data, embed=embed).probabilities}
        if choose is by_activelab:
            finders["ActiveLab, own labels"] = lambda data: cleanlab_consensus(
                *cleanlab_arguments(data, Crossfit.of(data, None, 0, embed))
            )
        for title, find in finders.items():
            curve = np.mean([[score(find(one), truth)[0] for one in draw] for draw in states], 0)
            curves[title], goal = curve, curves.get("random", curve)[-1]
            accuracies = " ".join(f"{value:.3f}" for value in curve)
            needed = votes_to_reach(curve, goal)
            print(f"{name:8} {title:22} {accuracies}   to reach {goal:.3f}: {needed}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # at the start, no item has two votes
    print("Accuracy from 1 to 2 votes an item; and the further votes an item that it takes")
    for name in sys.argv[1:] or DRAWS:
        run(name)
