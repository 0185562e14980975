"""How often `compare` declares a difference between two methods that are equally good.

Each method is SA-BFGS on its own three of six equally informative features.
Run: python benchmarks/false_positives.py [RUNS]
"""

import sys

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import softlabel as sl
from softlabel import stats

N_ITEMS, N_VOTES = 200, 10


def on_columns(columns: slice) -> object:
    return make_pipeline(FunctionTransformer(lambda X: X[:, columns]), sl.SA_BFGS())


def main(runs: int) -> None:
    methods = {"left": on_columns(slice(3)), "right": on_columns(slice(3, 6))}
    declared: dict[tuple[str, str], list[bool]] = {}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(N_ITEMS, 6))
        y = rng.multinomial(N_VOTES, sl.normalize(np.exp(X[:, :3] + X[:, 3:]))) / N_VOTES
        result = sl.compare((X, y), methods, n_jobs=1)
        found = result.datasets["data"]
        for metric in result.metrics:
            plain = stats.paired_t(found.scores("left", metric) - found.scores("right", metric))
            ours = found.differences(metric)["left", "right"]
            declared.setdefault((metric, "compare"), []).append(ours.outcome != "tie")
            declared.setdefault((metric, "plain t-test"), []).append(plain.p_value < stats.LEVEL)
    for test in ("compare", "plain t-test"):
        either = np.any([declared[metric, test] for metric in result.metrics], axis=0)
        declared["either", test] = either.tolist()
    for (metric, test), hits in declared.items():
        print(f"{metric:18} {test:13} {sum(hits):4} of {runs} runs ({np.mean(hits):.1%})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 800)
