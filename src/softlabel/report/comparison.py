"""The report on a comparison."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from softlabel import metrics
from softlabel.io.table import counted
from softlabel.report import charts, paper_table, plots, wording
from softlabel.report.document import (
    Block,
    Bullets,
    Command,
    Heading,
    Paragraph,
    Picture,
    TableBlock,
)
from softlabel.report.verdict import DEFAULT_METHOD, HOW_TO_TRAIN, findings
from softlabel.results.scores import DatasetComparison, Scores, summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OUTCOMES = {"win": "better", "tie": "no measurable difference", "loss": "worse"}
_ABOVE: dict[str, Any] = {"loc": "outside upper center", "ncols": 2, "frameon": False}
_MEANINGS = {
    "error_probability": "is the chance that one more vote disagrees with the predicted label",
    "zero_one_loss": "is the share of items whose top label is missed",
    "kl_divergence": "is how far the predicted shares are from the true ones",
}


def blocks(result: Scores, format: str) -> list[Block]:
    """The verdict and the scores; but for a summary, also the tests and how they were made."""
    is_summary, is_text = format == "summary", format in ("summary", "text")
    verdict: list[Block] = []
    closing: list[Block] = []
    for question, answers in findings(result):
        if question != HOW_TO_TRAIN:
            verdict += [Heading(question, 3), Bullets(answers)]
        elif not (is_text and result.fit_command):  # a command prints it after its notes
            (closing if is_text else verdict).extend([Heading(question, 3), Command(answers[0])])
    verdict = verdict or [Paragraph("Only the prior ran, so there is nothing to compare.")]
    body = [part for one in result.datasets.values() for part in _dataset(result, one, is_summary)]
    if len(result.datasets) > 1:
        body += _across_datasets(result)
        body += [] if is_text else paper_table.blocks(result)  # too wide for a terminal
    meanings, scores, _, scored_on, _ = protocol = _protocol(result, is_summary)
    if is_summary:
        is_unusual = result.expert_labels or result.per_annotator
        legend = [scores, meanings, *[scored_on] * bool(is_unusual)]
        return [*verdict, *body, Paragraph(" ".join(legend)), *closing]
    title = Heading(f"Comparison on {wording.series(list(result.datasets))}", 1)
    body += [Heading("How it was measured"), Bullets(protocol)]
    return [title, Heading("Verdict"), *verdict, *body, *closing]


def records(result: Scores) -> list[dict[str, Any]]:
    """One record for each data set, method and metric; then for each of several questions too."""
    has_questions = any(one.questions for one in result.datasets.values())
    return [
        row | {"question": question} if has_questions else row
        for one in result.datasets.values()
        for question, own in [(None, one), *one.questions.items()]
        for row in _records(result, own)
    ]


def _records(result: Scores, one: DatasetComparison) -> list[dict[str, Any]]:
    rows, reference = [], result.reference(one.results)
    for metric in result.scored:
        pairs = one.differences(metric)
        for method in one.results:
            row = _record(one.name, method, metric, one.scores(method, metric))
            if pair := pairs.get((method, reference)):
                row.update(
                    against=reference, difference=pair.mean, p_value=pair.p_value,
                    outcome=pair.outcome, **pair.finite_interval(),
                )  # fmt: skip
            rows.append(row)
    rows.append(_record(one.name, "lowest possible", "error_probability", one.lowest_error))
    return rows + [
        _record(one.name, method, None, None) | {"error": error}
        for method, error in one.failures.items()
    ]


def _record(dataset: str, method: str, metric: str | None, scores: Any) -> dict[str, Any]:
    blank = ("mean", "std", "against", "difference", "low", "high", "p_value", "outcome", "error")
    row = {"dataset": dataset, "method": method, "metric": metric} | dict.fromkeys(blank)
    if scores is not None:
        row |= {key: summary(np.asarray(scores))[key] for key in ("mean", "std")}
    return row


def _dataset(result: Scores, one: DatasetComparison, is_summary: bool) -> list[Block]:
    shown = list(dict.fromkeys([*result.metrics, *["zero_one_loss"] * (not is_summary)]))
    rows = [
        [method, result.methods[method], *(_spread(one.scores(method, name)) for name in shown)]
        for method in one.results
    ]
    rows += [[method, result.methods[method], *["failed"] * len(shown)] for method in one.failures]
    ideal = {name: "1" if name in metrics.HIGHER_IS_BETTER else "0" for name in shown}
    if "dpa" in ideal:
        ideal["dpa"] = ""  # its best depends on the data
    ideal["error_probability"] = _spread(np.array(one.lowest_error))
    copied = "expert labels" if result.expert_labels else "test votes"
    rows.append(["lowest possible", copied, *ideal.values()])
    if estimates := one.estimated_lowest:
        cells = [wording.number(estimates[name]) if name in estimates else "" for name in shown]
        if "error_probability" in shown:
            span = " ({error_probability_low:.2f} to {error_probability_high:.2f})"
            cells[list(shown).index("error_probability")] += span.format_map(estimates)
        rows.append(["a perfect model", "(an estimate)", *cells])
    groups = f" in {one.n_groups:,} groups" if one.n_groups < one.n_items else ""
    answers = f"{len(one.labels)} labels"
    if n_questions := len(one.questions) + len(one.seldom_scored):
        answers = f"the mean over {counted(n_questions, 'question')}"
    found: list[Block] = [
        Heading(f"{one.name}: {one.n_items:,} items{groups}, {answers}"),
        TableBlock(["method", "trained on", *map(wording.metric_name, shown)], rows, n_text=2),
    ]
    if len(one.results) > 1 and not is_summary:
        found += _differences(result, one)
    found += _questions(result, one) if one.questions else []
    warned = [
        f"{method} warned on {len(texts)} of {len(results)} splits: {texts[0][0]}"
        for method, results in one.results.items()
        if (texts := [trial.warnings for trial in results if trial.warnings])
    ]
    return found + ([Bullets(warned)] if warned else []) + _pictures(result, one)


def _differences(result: Scores, one: DatasetComparison) -> list[Block]:
    reference = result.reference(one.results)
    rows = [
        [
            wording.metric_name(metric), method, _OUTCOMES[pair.outcome],
            wording.interval(pair.mean, pair.low, pair.high),
            wording.p_value(pair.p_value), wording.counts(pair.splits),
        ]
        for metric in result.metrics
        for (method, against), pair in one.differences(metric).items()
        if against == reference
    ]  # fmt: skip
    header = ["metric", "method", "finding", "difference [95% interval]", "Holm", "win/tie/loss"]
    title = f"Against {reference}" + ("" if result.test_name else ", split by split")
    return [Heading(title, 3), TableBlock(header, rows, n_text=3)]


def _questions(result: Scores, one: DatasetComparison) -> list[Block]:
    reference = result.reference(one.results)
    found: list[Block] = []
    for metric in result.metrics:
        rows = []
        for question, own in one.questions.items():
            pairs, cells = own.differences(metric), [question]
            for method in own.results:
                pair = pairs.get((method, reference))
                mark = f" {_OUTCOMES[pair.outcome]}" if pair and pair.outcome != "tie" else ""
                cells.append(wording.number(own.scores(method, metric).mean()) + mark)
            rows.append(cells)
        title = f"{wording.sentence(wording.metric_name(metric))}, by question"
        header = ["question", *one.results]
        found += [Heading(title, 3), TableBlock(header, rows, n_text=len(header))]
    words = f"Better and worse are against {reference}, and allow for the number of questions too."
    return [*found, Paragraph(words)]


def _pictures(result: Scores, one: DatasetComparison) -> list[Block]:
    def differences(figure: "Figure") -> None:
        axes = figure.subplots(len(result.metrics), squeeze=False)[:, 0]
        for metric, ax in zip(result.metrics, axes, strict=True):
            plots.differences(result, metric, dataset=one.name, ax=ax)

    def single(draw: Any, figure: "Figure") -> None:
        draw(result, dataset=one.name, ax=figure.subplots())

    def distributions(figure: "Figure") -> None:
        for item in range(len(one.example_ids)):
            ax = figure.add_subplot(3, 2, item + 1)
            plots.distributions(result, item, dataset=one.name, ax=ax)
            ax.set_ylabel("" if item % 2 else "share")
            if legend := ax.get_legend():
                legend.remove()
        if legend:  # one serves for all
            names = [text.get_text() for text in legend.get_texts()]
            figure.legend([*filter(None, legend.legend_handles)], names, **_ABOVE)

    width, height = charts.width_for(one.results), 0.9 + 0.3 * len(one.results)
    pictures: list[Block] = [
        Picture(
            "Differences with 95% intervals. A filled point is measurably better (blue) or worse "
            "(orange) after Holm's correction.",
            (width, height * len(result.metrics)), differences,
        ),
        Picture(
            "Which label each method picks. A miss costs less if it lands on the runner-up.",
            (width, height + 0.3), partial(single, plots.rank_shares),
        ),
        Picture(
            "Calibration on the test items. Points below the diagonal are overconfident.",
            (width, 3.4), partial(single, plots.calibration),
        ),
        Picture(
            "True shares (bars) and predicted shares (points) of the first test items.",
            (charts.width_for([*one.results, *one.labels]), 6.5), distributions,
        ),
    ]  # fmt: skip
    return pictures if one.example_ids else pictures[:-1]


def _across_datasets(result: Scores) -> list[Block]:
    found: list[Block] = [Heading(f"Over all {len(result.datasets)} data sets")]
    reference = result.reference(result.completed)
    for metric in result.metrics:
        ranking, contests = result.ranking(metric), result.contests(metric)
        rows = []
        for method, rank in ranking.mean_ranks.items():
            cells = ["", "", ""]
            if pair := contests.get((method, reference)):
                tally, p_value = wording.counts(pair.datasets), wording.p_value(pair.p_value)
                cells = [tally, p_value, _OUTCOMES[pair.outcome]]
            rows.append([method, f"{rank:.2f}", *cells])
        header = ["method", "mean rank", "win/tie/loss", "Wilcoxon, Holm", "finding"]
        title = f"{wording.sentence(wording.metric_name(metric))}, against {reference}"
        found += [Heading(title, 3), TableBlock(header, rows)]
        if ranking.p_value is not None:
            p_value = wording.p_value(ranking.p_value)
            found.append(Paragraph(f"Friedman's test that all methods rank alike: {p_value}."))
    return found


def _protocol(result: Scores, is_summary: bool) -> list[str]:
    meanings = [
        f"{wording.metric_name(name)} {text}"
        for name, text in _MEANINGS.items()
        if name in result.metrics or not is_summary
    ]
    tuned = f"Tuned for {wording.metric_name(result.metrics[0])}: {wording.series(result.tuned)}."
    calibrated = "Probabilities are calibrated." if result.calibrated else "Nothing was calibrated."
    if DEFAULT_METHOD in result.keywords:
        calibrated += f" {DEFAULT_METHOD} always tunes and calibrates itself."
    scored_on = (
        "The lowest possible scores come from copying the test votes, which no model sees. The "
        "fewer the votes, the further even a perfect model stays above them."
    )
    if result.expert_labels:
        scored_on = (
            f"Test items are scored on {result.expert_labels:,} expert labels in place of their "
            "votes. No training and no consensus sees those labels."
        )
    if result.per_annotator:
        scored_on = (
            "Each person's own answer on a test item is scored, so the KL divergence is the log "
            "loss of single votes. A method and its form per annotator come from the same fit."
        )
    splits = counted(result.repeats, "random split")
    if result.folds:
        splits = f"{counted(result.repeats, 'round')} of {result.folds}-fold cross-validation"
    scores = (
        f"Scores are the mean ± standard deviation over {splits}, the same for every method, each "
        f"with {result.test_size:.0%} of the items held out for testing."
    )
    allowed = "the overlap between splits"
    if result.test_name:
        scores, allowed = f"Scores are on the items of {result.test_name}.", "groups"
    higher = result.metrics[0] in metrics.HIGHER_IS_BETTER
    but = f", but for {wording.metric_name(result.metrics[0])}" if higher else ""
    return [
        wording.sentence("; ".join(meanings)) + f". Lower is better{but}.",
        scores,
        f"{tuned if result.tuned else 'No method was tuned.'} {calibrated} "
        "Encoding, tuning and calibration see the training part alone.",
        scored_on,
        f"Intervals allow for {allowed}. Findings also allow for the number of "
        "methods and metrics (Holm), so an interval can miss 0 without a finding.",
    ]


def _spread(scores: Any) -> str:
    found = summary(scores)
    return wording.spread(found["mean"], found["std"])
