"""Holding a model's kept rules to the votes of a test file."""

from collections import defaultdict

import numpy as np

from softlabel import stats, targets
from softlabel._types import Array
from softlabel.data import Data
from softlabel.model.rules import Policy, Rules
from softlabel.results.evaluation import Promise, RuleChecks, Span


class RuleChecker:
    """Adds up what one question's rules do, in the lots that its `Scorer` deals."""

    def __init__(self, rules: Rules, policy: Policy, n_lots: int) -> None:
        self.rules, self.policy, self.items = rules, policy, 0
        # For each label (None for all items) and figure: by lot, the sum, the size and its squares.
        self.sums: dict[tuple[str | None, str], Array] = defaultdict(lambda: np.zeros((3, n_lots)))

    def add(self, data: Data, lots: Array, probabilities: Array, far: Array | None) -> None:
        """Each item counts once in the figures of all items, and each vote in those of a label."""
        decided, ones = self.policy.apply(probabilities, far), np.ones(len(lots))
        deferred = np.zeros(len(lots), bool) if decided.deferred is None else decided.deferred
        self.items += len(lots)

        def add(label: str | None, name: str, values: Array, sizes: Array) -> None:
            sums = self.sums[label, name]
            sums += [
                np.bincount(lots, of, sums.shape[1]) for of in (values * sizes, sizes, sizes**2)
            ]

        add(None, "deferred", deferred, ones)
        add(
            None,
            "error_probability",
            1 - targets.degree_of(data.y, decided.chosen),
            ones * ~deferred,
        )
        if decided.sets is not None:
            add(None, "coverage", (decided.sets * data.y).sum(axis=1), ones)
        for column, label in enumerate(data.labels):
            votes = (data.y if data.counts is None else data.counts)[:, column]
            add(label, "deferred", deferred, votes)
            add(label, "error_probability", decided.chosen != column, votes * ~deferred)
            add(label, "recall", deferred | (decided.chosen == column), votes)
            if decided.sets is not None:
                add(label, "coverage", decided.sets[:, column], votes)

    def checks(self, group_size: float) -> RuleChecks:
        """`group_size` is that of the group which a new item would come in."""
        spans: dict[str | None, dict[str, Span | None]] = defaultdict(dict)
        for (label, name), (sums, sizes, squares) in self.sums.items():
            spans[label][name] = None
            if total := sizes.sum():
                unit = max(squares.sum() / total, group_size * total / self.items)
                spans[label][name] = Span(*stats.clustered_mean(sums, sizes, (0, 1), unit))
        overall, rules, promises = spans.pop(None), self.rules, []
        if rules.coverage:
            promises.append(Promise("coverage", None, rules.coverage, overall["coverage"]))
        if rules.max_error:
            promises.append(
                Promise("max_error", None, rules.max_error, overall["error_probability"])
            )
        for label, recall in zip(self.policy.labels, self.policy.recalls.tolist(), strict=True):
            if not np.isnan(recall):
                promises.append(Promise("recall", label, recall, spans[label]["recall"]))
        per_label = {str(label): own for label, own in spans.items()}
        return RuleChecks(str(rules), overall, per_label, promises)
