"""The plots of a comparison, which `softlabel.plot` makes public."""

from typing import TYPE_CHECKING

from softlabel import stats
from softlabel.errors import InputError
from softlabel.report import charts
from softlabel.report.wording import metric_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from softlabel.results.scores import DatasetComparison, Scores


def differences(
    result: "Scores",
    metric: str | None = None,
    *,
    dataset: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each method's score minus the majority-vote model's (or the prior's), with 95% intervals.

    A filled point is a measurable difference: blue for better, orange for worse. `metric` is by
    default the one that the comparison was asked for.
    """
    one, metric = _dataset(result, dataset), metric or result.metrics[0]
    reference = result.reference(one.results)
    # The prior is often so far behind that it would squeeze the other intervals to nothing.
    rows = {
        method: (pair.mean, pair.low, pair.high, pair.outcome)
        for (method, against), pair in one.differences(metric).items()
        if against == reference and (method != "prior" or len(one.results) == 2)
    }
    ax = _axes(ax)
    charts.intervals(ax, rows)
    ax.set_xlabel(f"{metric_name(metric)}, minus that of {charts.plain(reference)}")
    return ax


def rank_shares(
    result: "Scores", *, dataset: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """How often each method predicts the top label, the runner-up, or another label."""
    one, ax = _dataset(result, dataset), _axes(ax)
    charts.rank_bars(ax, {method: one.rank_shares(method) for method in one.results})
    return ax


def calibration(
    result: "Scores", *, dataset: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The predicted label's true share against its predicted one. The diagonal is perfect."""
    one, ax = _dataset(result, dataset), _axes(ax)
    charts.calibration(ax, {method: one.calibration(method) for method in _learners(one)})
    return ax


def distributions(
    result: "Scores", item: int = 0, *, dataset: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The true and predicted distributions of one of the first split's first six test items."""
    one = _dataset(result, dataset)
    if not one.example_ids:
        raise InputError("This plot shows the labels of one question. Name it in --vote.")
    if not 0 <= item < len(one.example_ids):
        raise InputError(f"item must be from 0 to {len(one.example_ids) - 1}, not {item}.")
    ax = _axes(ax)
    predicted = {method: one.examples(method)[item] for method in _learners(one)}
    charts.distribution(ax, one.labels, one.example_truth[item], predicted)
    ax.set_title(f"item {charts.plain(one.example_ids[item])}", fontsize="medium")
    return ax


def critical_difference(
    result: "Scores", metric: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The methods' mean ranks over several data sets, the best on the left.

    A bar joins methods that Nemenyi's test cannot tell apart, at the 5% level.
    """
    ranks = result.ranking(metric or result.metrics[0]).mean_ranks
    if min(len(ranks), len(result.datasets)) < 2:
        raise InputError("This diagram needs at least two data sets and two methods.")
    ax = _axes(ax)
    charts.rank_line(ax, ranks, stats.critical_difference(len(ranks), len(result.datasets)))
    return ax


def _learners(dataset: "DatasetComparison") -> list[str]:
    return [method for method in dataset.results if method != "prior"] or list(dataset.results)


def _dataset(result: "Scores", name: str | None) -> "DatasetComparison":
    if name is None and len(result.datasets) == 1:
        return next(iter(result.datasets.values()))
    if name not in result.datasets:
        raise InputError(f"Set dataset to one of: {', '.join(result.datasets)}.")
    return result.datasets[name]


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
