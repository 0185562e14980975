"""Crowds of many designs, whose right labels are known. Each draw has its own size and skills."""

import numpy as np

DESIGNS = (
    "equals", "one coin", "confusion matrices", "spammers", "few votes each", "skewed classes",
    "hard items", "shared mistakes", "thresholds", "a camp", "ordered labels", "many labels",
    "a small panel", "many votes", "one common label of many", "batches", "faint items",
)  # fmt: skip


def crowd(design, rng):
    """Each vote's item, annotator and label; and each item's right label."""
    n_items, n_people = rng.choice([300, 600, 1200]), rng.choice([15, 40, 120])
    n_labels, each = rng.choice([2, 2, 3, 5]), rng.choice([3, 5, 7])
    busy = rng.lognormal(0, rng.uniform(0.5, 1.8), n_people)
    if design == "few votes each":
        busy = np.ones(n_items * each // rng.choice([2, 5]))
    elif design == "a small panel":
        busy, each = np.ones(each), each
    elif design == "many votes":
        n_items, each, busy = 300, 20, rng.lognormal(0, 1, 100)
    elif design in ("many labels", "one common label of many"):
        n_labels = rng.choice([10, 25])
    elif design == "ordered labels":
        n_labels = rng.choice([3, 4, 5])
    n_people = len(busy)
    who = (
        (rng.exponential(size=(n_items, n_people)) / busy).argpartition(each - 1)[:, :each].ravel()
    )
    item = np.repeat(np.arange(n_items), each)
    common = rng.dirichlet(np.full(n_labels, 4.0))
    if design in ("skewed classes", "one common label of many") or rng.random() < 0.2:
        common = np.r_[rng.uniform(3, 10), rng.dirichlet(np.full(n_labels - 1, 4.0))]
    common /= common.sum()
    truth = rng.choice(n_labels, n_items, p=common)
    if design == "batches":  # a third of the people are mostly given the items of one label
        is_theirs = (truth == 0)[:, None] == (np.arange(n_people) % 3 == 0)
        keenness = np.where(is_theirs, rng.choice([10, 300]), 1)
        waits = rng.exponential(size=is_theirs.shape) / keenness
        who = waits.argpartition(each - 1)[:, :each].ravel()
    if design == "faint items":  # on some items, votes show little but people's leanings
        plainness = np.where(rng.random((n_items, 1)) < rng.uniform(0.15, 0.5), 0.3, 2.0)
        sharpness = rng.uniform(0.5, 4, (n_people, 1))
        scores = (np.eye(n_labels)[truth] * plainness)[item] * sharpness[who]
        scores += rng.normal(0, rng.uniform(0.3, 1), (n_people, n_labels))[who]
        return item, who, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), truth
    if design in ("thresholds", "ordered labels") or (
        design == "many votes" and rng.random() < 0.5
    ):
        return item, who, _perceived(rng, design, truth, item, who, n_labels), truth

    mean = rng.uniform(0.45, 0.8)
    knowing = (
        np.full(n_people, mean)
        if design == "equals"
        else rng.beta(5 * mean, 5 - 5 * mean, n_people)
    )
    guesses = np.full((n_people, n_labels), 1 / n_labels)
    if rng.random() < 0.5:
        guesses[:] = (common + 1 / n_labels) / 2
    if design == "spammers":
        spams = rng.random(n_people) < rng.uniform(0.15, 0.45)
        knowing[spams], guesses[spams] = 0, rng.dirichlet(np.full(n_labels, 0.5), spams.sum())
    knows, seen = knowing[who], truth[item]
    if design == "confusion matrices":
        guesses = rng.dirichlet(np.ones(n_labels), n_people)
        knows = rng.beta(4 * knowing + 0.1, 4.1 - 4 * knowing, (n_labels, n_people))[seen, who]
    if design in ("hard items", "many votes", "a small panel"):
        knows = knows ** rng.lognormal(-0.3, 1.2, n_items)[item]
    lure = (truth + rng.integers(1, n_labels, n_items)) % n_labels
    if design in ("shared mistakes", "a small panel"):
        seen = np.where(rng.random(len(item)) < rng.beta(0.3, 2, n_items)[item], lure[item], seen)
    if design == "a camp":  # some people all misread one kind of item
        in_camp, is_odd = rng.random(n_people) < 0.35, rng.random(n_items) < rng.uniform(0.1, 0.3)
        seen = np.where(in_camp[who] & is_odd[item], n_labels - 1, seen)
    guessed = rng.multinomial(1, guesses[who]).argmax(axis=1)
    return item, who, np.where(rng.random(len(item)) < knows, seen, guessed), truth


def _perceived(rng, design, truth, item, who, n_labels):
    """Each item looks more or less like each label, and people add noise and leanings."""
    n_items, n_people = len(truth), who.max() + 1
    noise = rng.lognormal(np.log(rng.uniform(0.25, 0.5)), 0.7, n_people)[who, None]
    if design == "ordered labels":
        looks = (truth + rng.uniform(-0.5, 0.5, n_items))[item] + rng.normal(0, 0.35, n_people)[who]
        return (
            np.rint(looks + noise[:, 0] * rng.normal(size=len(item)))
            .clip(0, n_labels - 1)
            .astype(int)
        )
    looks = np.eye(n_labels)[truth] + rng.normal(0, rng.uniform(0.2, 0.4), (n_items, n_labels))
    leanings = rng.normal(0, rng.uniform(0.15, 0.45), (n_people, n_labels))
    return (looks[item] + leanings[who] + noise * rng.normal(size=(len(item), n_labels))).argmax(
        axis=1
    )
