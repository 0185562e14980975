"""How often `compare` errs about two methods that are equally good, over many designs.

Each method is a ridge regression on its own three of six equally informative features. Over
splits, the true difference is therefore 0. With a fixed test set the claim is about the two
trained models, so their difference on many new items is the truth.
Run: python benchmarks/false_positives.py [RUNS]
"""

import sys
from dataclasses import replace

import numpy as np

import softlabel as sl

# Items, votes an item, the strength of the features, groups, and the options of `compare`.
DESIGNS = {
    "200 items": (200, 10, 1.0, 0, {}),
    "30 items": (30, 10, 1.0, 0, {}),
    "2,000 items": (2000, 10, 1.0, 0, {}),
    "Two votes an item, and features of noise": (200, 2, 0.0, 0, {}),
    "30 groups": (240, 5, 0.7, 30, {}),
    "4 groups": (240, 5, 0.7, 4, {}),
    "5 folds": (200, 2, 0.5, 0, {"folds": 5}),
    "5 folds, 3 times": (60, 10, 1.0, 0, {"folds": 5, "repeats": 3}),
    "30 fixed test items": (100, 2, 0.7, 0, {"test": 30}),
    "500 fixed test items": (100, 2, 0.7, 0, {"test": 500}),
}


class Ridge(sl.SoftLabelClassifier):
    def __init__(self, first: int = 0) -> None:
        self.first = first

    def _fit(self, data):
        X = data.X[:, self.first : self.first + 3]
        centre, weighted = X.mean(axis=0), (X - X.mean(axis=0)).T * data.weights
        gram = weighted @ (X - centre) + 3 * np.eye(3)
        return Line(self.first, centre, np.linalg.solve(gram, weighted @ data.y), data.prior)


class Line:
    def __init__(self, first, centre, slopes, prior) -> None:
        self.first, self.centre, self.slopes, self.prior = first, centre, slopes, prior

    def predict_proba(self, X):
        shift = (X[:, self.first : self.first + 3] - self.centre) @ self.slopes
        return sl.normalize(np.maximum(self.prior + shift, 0.03))


def draw(rng, n_items: int, n_votes: int, strength: float, n_groups: int = 0) -> sl.Data:
    X, groups = rng.normal(size=(n_items, 6)), np.arange(n_items) % n_groups if n_groups else None
    effects = X * (strength + (0.5 * rng.normal(size=(n_groups, 6))[groups] if n_groups else 0))
    y = rng.multinomial(n_votes, sl.normalize(np.exp(effects[:, :3] + effects[:, 3:]))) / n_votes
    return replace(sl.Data.from_arrays(X, y), groups=groups)


def errors(rng, n_items, n_votes, strength, n_groups, options) -> list[bool]:
    """Whether each metric's interval missed the truth, and whether a verdict was false."""
    data, methods = draw(rng, n_items, n_votes, strength, n_groups), {"a": Ridge(0), "b": Ridge(3)}
    truth = dict.fromkeys(["error_probability", "kl_divergence"], 0.0)
    if "test" in options:
        options = {"test": draw(rng, options["test"], n_votes, strength)}
        new = draw(rng, 30_000, n_votes, strength)
        a, b = (Ridge(first).fit(data.X, data.y).predict_proba(new.X) for first in (0, 3))
        truth = {m: sl.metrics.named(m)(new.y, a) - sl.metrics.named(m)(new.y, b) for m in truth}
    found = sl.compare(data, methods, calibrate=False, n_jobs=1, **options).datasets["data"]
    pairs = [(found.differences(metric)["a", "b"], true) for metric, true in truth.items()]
    missed = [not pair.low <= true <= pair.high for pair, true in pairs]
    return [*missed, any(pair.outcome != "tie" and pair.mean * true <= 0 for pair, true in pairs)]


def main(runs: int) -> None:
    print("| Design | Covers: error probability | Covers: KL | False verdicts |\n|---|--:|--:|--:|")
    for name, design in DESIGNS.items():
        found = [errors(np.random.default_rng([1, seed]), *design) for seed in range(runs)]
        error, divergence, verdict = np.mean(found, axis=0)
        print(f"| {name} | {1 - error:.1%} | {1 - divergence:.1%} | {verdict:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
