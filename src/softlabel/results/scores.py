"""The result of `compare`: scores for each split, and the statistics drawn from them."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import t

from softlabel import metrics, stats
from softlabel._types import Array
from softlabel.crowd.bayes_error import lowest_fields
from softlabel.errors import InputError
from softlabel.metrics import sign_of
from softlabel.results.outcomes import Result

PRIOR, MAJORITY, VOTES = "no features", "majority vote", "all votes"
PERSONAL, PERSONAL_SUFFIX = "each person's votes", " (per annotator)"
CONSENSUS, CONSENSUS_SUFFIX = "consensus", " (consensus)"


@dataclass(frozen=True)
class Difference:
    """One method's mean score minus another's, on one data set.

    The 95% interval allows for the overlap of the splits. `p_value` also has Holm's correction for
    all pairs of methods and for the metrics, and decides `outcome`: "win", "tie" or "loss" for
    `method`. `splits` counts the splits that it won, tied and lost.
    """

    metric: str
    method: str
    against: str
    mean: float
    low: float
    high: float
    p_value: float
    outcome: str
    splits: tuple[int, int, int]

    def finite_interval(self) -> dict[str, float | None]:
        """`low` and `high` for files: None where a single split leaves them infinite."""
        finite = np.isfinite(self.low)
        return {"low": self.low if finite else None, "high": self.high if finite else None}


@dataclass(frozen=True)
class Contest:
    """Two methods over several data sets: the sets won, tied and lost, and Wilcoxon's test.

    `p_value` has Holm's correction for all pairs of methods and for the metrics.
    """

    metric: str
    method: str
    against: str
    datasets: tuple[int, int, int]
    p_value: float
    outcome: str


@dataclass(frozen=True)
class Ranking:
    """The mean ranks over several data sets, and Friedman's test (None for two methods)."""

    metric: str
    mean_ranks: dict[str, float]
    p_value: float | None


@dataclass(frozen=True, eq=False)
class DatasetComparison:
    """All methods on one data set. A method that failed on any split is in `failures` alone.

    With several questions the scores are their mean, and `questions` has each one's own. Those in
    `seldom_scored` lack votes on one side of some split, and count only in the other splits.
    """

    name: str
    labels: list[str]
    n_items: int
    n_groups: int
    n_metrics: int
    unanimous: bool
    test_to_train: float
    lowest_error: list[float]
    example_ids: list[str] = field(default_factory=list)
    example_truth: list[list[float]] = field(default_factory=list)
    results: dict[str, list[Result]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    repeats_note: str | None = None
    estimated_lowest: dict[str, float] | None = None
    questions: dict[str, "DatasetComparison"] = field(default_factory=dict)
    seldom_scored: list[str] = field(default_factory=list)

    def scores(self, method: str, metric: str) -> Array:
        """The method's score on each split. The usual metrics are there, and any asked for."""
        metrics.named(metric)
        if method not in self.results:
            raise InputError(
                f"There are no scores for {method!r}. Choose one of: {', '.join(self.results)}."
            )
        if metric not in self.results[method][0].outcome(metric).scores:
            raise InputError(f"{metric} was not scored. Compare with metric={metric!r}.")
        return np.array([result.score(metric) for result in self.results[method]])

    def loss(self, method: str, metric: str) -> float:
        """The mean score, negated where higher is better."""
        return sign_of(metric) * float(self.scores(method, metric).mean())

    def samples(self, method: str, metric: str) -> Array:
        """What the tests pair: the scores on each split, or on each lot of a fixed test set."""
        by_lot = self.results[method][0].outcome(metric).by_lot
        return np.array(by_lot[metric]) if by_lot else self.scores(method, metric)

    def differences(self, metric: str) -> dict[tuple[str, str], Difference]:
        """Every ordered pair (method, against)."""
        scores = {method: self.scores(method, metric) for method in self.results}
        samples = {method: self.samples(method, metric) for method in self.results}

        n_judged = self._n_judged() if metric in metrics.LABEL_METRICS else np.inf

        def test(first: str, second: str) -> stats.PairedTest:
            gaps = samples[first] - samples[second]
            return paired_test(gaps, self.test_to_train, self.n_groups, n_judged)

        pairs = list(combinations(scores, 2))
        found = {}
        adjusted = stats.holm([test(*pair).p_value for pair in pairs], self.n_metrics)
        for pair, p_value in zip(pairs, adjusted, strict=True):
            for first, second in (pair, pair[::-1]):
                paired = test(first, second)
                gains = sign_of(metric) * (scores[second] - scores[first])
                found[first, second] = Difference(
                    metric, first, second, paired.mean, paired.low, paired.high, p_value,
                    stats.outcome(gains.mean(), p_value),
                    stats.tally([stats.outcome(gain, 0.0) for gain in gains]),
                )  # fmt: skip
        return found

    def _n_judged(self) -> float:
        """About how many different items were scored."""
        scored = float(self.calibration("prior")[:, 0].sum())
        return min(scored, self.n_items) if self.test_to_train else scored

    def rank_shares(self, method: str) -> dict[str, float]:
        """The mean shares of optimal, sub-optimal and other predictions."""
        return mean_rank_shares(self.results[method])

    def calibration(self, method: str) -> Array:
        """Bins x (rows, mean confidence, mean true degree), pooled over the splits."""
        outcomes = [result.outcome("calibration_error") for result in self.results[method]]
        bins = np.concatenate([outcome.calibration_bins for outcome in outcomes])
        _, codes = np.unique(np.minimum(bins[:, 1] * 10, 9).astype(int), return_inverse=True)
        sizes = np.bincount(codes, bins[:, 0])
        means = [np.bincount(codes, bins[:, 0] * bins[:, column]) / sizes for column in (1, 2)]
        return np.transpose([sizes, *means])

    def examples(self, method: str) -> Array:
        """The predictions for `example_ids`: the first test items of the first split."""
        return np.array(self.results[method][0].outcome("kl_divergence").examples)


def mean_rank_shares(results: list[Result]) -> dict[str, float]:
    shares = [result.outcome("error_probability").rank_shares for result in results]
    return {rank: float(np.mean([share[rank] for share in shares])) for rank in shares[0]}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores:
    """Several methods on the same splits of one or more data sets."""

    datasets: dict[str, DatasetComparison]
    methods: dict[str, str]
    twins: list[tuple[str, str]]
    tuned: list[str]
    metrics: tuple[str, ...]
    repeats: int
    test_size: float
    random_state: int
    calibrated: bool = True
    keywords: dict[str, dict[str, Any]] = field(default_factory=dict)
    fit_command: str | None = None
    expert_labels: int | None = None  # how many there are, if test items are scored on them
    folds: int | None = None
    test_name: str | None = None  # of a fixed test set, which takes the place of splits
    per_annotator: bool = False  # whether each person's own answer is scored, and not each item

    @property
    def n_splits(self) -> int:
        """How many times each method was trained and tested on a data set."""
        return self.repeats * (self.folds or 1)

    @property
    def scored(self) -> list[str]:
        """The metrics that have scores: the usual ones, and the one that was asked for."""
        return list(dict.fromkeys([*metrics.BY_NAME, *self.metrics]))

    @cached_property
    def completed(self) -> list[str]:
        """The methods that ran on every data set."""
        found = self.datasets.values()
        return [name for name in self.methods if all(name in one.results for one in found)]

    def reference(self, available: Any) -> str:
        """What the tables set the `available` methods against: a majority model, or the prior."""
        preferred = [hard for soft, hard in self.twins if soft in available]
        preferred += [name for name, kind in self.methods.items() if kind == MAJORITY]
        return next((name for name in preferred if name in available), "prior")

    def contests(self, metric: str) -> dict[tuple[str, str], Contest]:
        """Every ordered pair (method, against), over all data sets."""
        losses = dict(zip(self.completed, self._losses(metric).T, strict=True))
        by_dataset = [one.differences(metric) for one in self.datasets.values()]
        pairs = list(combinations(losses, 2))
        tests = [stats.wilcoxon(losses[second] - losses[first]) for first, second in pairs]
        adjusted = stats.holm([p_value for _, p_value in tests], len(self.metrics))
        return {
            key: Contest(
                metric, *key, stats.tally([found[key].outcome for found in by_dataset]),
                p_value, stats.outcome(gain, p_value),
            )
            for pair, (direction, _), p_value in zip(pairs, tests, adjusted, strict=True)
            for key, gain in ((pair, direction), (pair[::-1], -direction))
        }  # fmt: skip

    def ranking(self, metric: str) -> Ranking:
        """The methods' mean ranks over all data sets."""
        losses = self._losses(metric)
        ranks = dict(zip(self.completed, stats.mean_ranks(losses).tolist(), strict=True))
        return Ranking(metric, ranks, stats.friedman(losses))

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values, ready for JSON."""
        plain: dict[str, Any] = {
            "metrics": list(self.metrics),
            "repeats": self.repeats,
            "test_size": self.test_size,
            **({"test": self.test_name} if self.test_name else {}),
            **({"per_annotator": True} if self.per_annotator else {}),
            "tuned": self.tuned,
            "calibrated": self.calibrated,
            "random_state": self.random_state,
            "datasets": {name: self._describe(one) for name, one in self.datasets.items()},
        }
        if self.folds:
            plain["folds"] = self.folds
        if len(self.datasets) > 1:
            plain["rankings"] = [asdict(self.ranking(metric)) for metric in self.metrics]
            plain["contests"] = [
                asdict(one) for metric in self.metrics for one in self.contests(metric).values()
            ]
        return plain

    def _losses(self, metric: str) -> Array:
        rows = self.datasets.values()
        return np.array([[one.loss(method, metric) for method in self.completed] for one in rows])

    def _describe(self, dataset: DatasetComparison) -> dict[str, Any]:
        def describe_method(method: str, results: list[Result]) -> dict[str, Any]:
            return {
                "trained_on": self.methods[method],
                **{name: summary(dataset.scores(method, name)) for name in self.scored},
                "rank_shares": dataset.rank_shares(method),
                "parameters": {
                    goal: [result.outcome(goal).parameters for result in results]
                    for goal in self.metrics
                },
                "seconds": sum(result.seconds for result in results),
                "warnings": sorted({text for result in results for text in result.warnings}),
            }

        questions = {name: self._describe(own) for name, own in dataset.questions.items()}
        differences = [one for name in self.metrics for one in dataset.differences(name).values()]
        return {
            "items": dataset.n_items,
            "labels": dataset.labels,
            "lowest_error_probability": summary(np.array(dataset.lowest_error)),
            **lowest_fields(dataset.estimated_lowest),
            "methods": {name: describe_method(name, one) for name, one in dataset.results.items()},
            "failures": dataset.failures,
            "differences": [asdict(one) | one.finite_interval() for one in differences],
            **({"questions": questions} if questions else {}),
        }


def summary(scores: Array) -> dict[str, Any]:
    """The mean, the sample standard deviation (None for one split) and the scores themselves."""
    spread = float(scores.std(ddof=1)) if len(scores) > 1 else None
    return {"mean": float(scores.mean()), "std": spread, "splits": scores.tolist()}


# Nadeau and Bengio allow for splits that share test items, but not for their sharing training
# items. With their term alone, 95% intervals cover as little as 89%: benchmarks/false_positives.py.
_SHARED_TRAINING = 1.5


def paired_test(
    gaps: Array, test_to_train: float, n_groups: int, n_judged: float = np.inf
) -> stats.PairedTest:
    """The corrected t-test on a gap for each split, or for each lot of a fixed test set.

    For a metric of labels, `n_judged` is the number of different test items. Two methods may
    differ on so few that none was tested, so one more item is allowed for in either's favour.
    """
    # Splits of a few groups repeat each other, and so hide a part of the groups' spread.
    overlap = _SHARED_TRAINING * test_to_train * n_groups / max(n_groups - 2, 1)
    # Random splits test some groups twice and others never, and only those tested show a spread.
    untested = (1 - max(test_to_train / (1 + test_to_train), 1 / n_groups)) ** len(gaps)
    most = max(round(n_groups * (1 - untested)) - 1, 1) if test_to_train else None
    plain = stats.paired_t(gaps, test_to_train=overlap, max_freedom=most)
    if len(gaps) < 2 or n_judged == np.inf:
        return plain
    freedom = min(len(gaps) - 1, most or len(gaps))
    width = float(t.isf(stats.LEVEL / 2, freedom))
    error = float(np.hypot((plain.high - plain.mean) / width, np.sqrt(2) / n_judged))
    p_value = max(plain.p_value, float(2 * t.sf(abs(plain.mean) / error, freedom)))
    return stats.PairedTest(
        plain.mean, plain.mean - width * error, plain.mean + width * error, p_value
    )
