"""An evaluation in words, tables and plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from softlabel import stats
from softlabel.io.table import counted
from softlabel.report import charts, opinions
from softlabel.report.document import (
    NARROW,
    Block,
    Bullets,
    Exhibit,
    Heading,
    Paragraph,
    Picture,
    TableBlock,
)
from softlabel.report.wording import number, p_value, series
from softlabel.results.evaluation import ONE_FOR_ALL, Findings, Promise, Span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS, _MOST_LABELS_IN_A_MATRIX, _MOST_LABELS_IN_A_SUMMARY = 40, 15, 10
_FEWEST_ITEMS_TO_JUDGE_A_LABEL = 10
_LONGEST_CELL = 40  # a longer text cannot be read in a table on a narrow screen
_MOST_NAMED = 5
_STANDINGS = {"win": "better than", "loss": "worse than", "tie": "not measurably different from"}
_RULE_HEADERS = {
    "deferred": "deferred",
    "error_probability": "error of the rest",
    "recall": "recall",
    "coverage": "in the set",
}
_RULE_OUTCOMES = {
    "kept": "is kept",
    "within_chance": "is missed, but by no more than chance",
    "broken": "is broken",
}


def summary(questions: Mapping[str, Findings]) -> list[Block]:
    """What a terminal shows unasked. A lone question has the empty name."""
    if (found := questions.get("")) is not None:
        parts = _opening(found, _promises(found))
        return parts if found.voters else parts + _label_table(found, _MOST_LABELS_IN_A_SUMMARY)
    parts = _question_table(questions)
    for question, found in questions.items():
        if found.voters:
            parts += [Heading(question), *_opening(found)]
            continue
        lines = [*(_verdict(found, other) for other in found.against), *_promises(found)]
        if own := [*[Bullets(lines)] * bool(lines), *opinions.group_scores(found)]:
            parts += [Heading(question), *own]
    return parts


def blocks(found: Findings, *, in_full: bool, level: int = 2) -> list[Block]:
    """The findings in plain words, then their tables; `in_full`, also plots and the worst items."""
    parts: list[Block] = _opening(found)
    if found.rules:
        parts += [Heading("The model's rules", level), *_rules(found)]
    for other in _rivals(found):
        parts += [Heading(f"Against {other}", level), *_differences(found, other)]
    if found.voters is not None:
        return [*parts, Heading("All figures", level), _figures(found)]
    parts += [Heading("Each label", level), *_label_table(found)]
    parts += [Heading("Confusion matrix", level), *_confusion(found)]
    if in_full:
        parts += _pictures(found)
        if found.misses:
            parts += [Heading("The worst items", level), *_misses(found)]
    return [*parts, Heading("All figures", level), _figures(found)]


def question_blocks(questions: Mapping[str, Findings], *, in_full: bool) -> list[Block]:
    """One row for each of several questions, and then all that one question gets."""
    parts = _question_table(questions)
    for question, found in questions.items():
        parts += [Heading(question), *blocks(found, in_full=in_full, level=3)]
    return parts


def _question_table(questions: Mapping[str, Findings]) -> list[Block]:
    def share(found: Findings, name: str) -> str:
        return f"{found.scores[name]:.1%}" if name in found.scores else ""

    rows = [
        [
            question, f"{found.scores['items']:,}", share(found, "error_probability"),
            "{:.1%} to {:.1%}".format(*found.intervals["error_probability"]),
            share(found, "prior_error_probability"), share(found, "annotator_error_probability"),
        ]
        for question, found in questions.items()
    ]  # fmt: skip
    header = ["question", "items", "error", "95% interval", "the prior's", "one annotator's"]
    if not any(row[-1] for row in rows):
        header, rows = header[:-1], [row[:-1] for row in rows]
    lines = []
    for standing in (_STANDINGS[outcome] for outcome in ("loss", "tie", "win")):
        if names := [
            repr(q) for q, own in questions.items() if _standing(own, "prior") == standing
        ]:
            which = "every question" if len(names) == len(questions) else series(names, _MOST_NAMED)
            lines.append(f"Its labels are {standing} the prior's on {which}.")
    meaning = "one more vote disagrees with the predicted label"
    if any(found.voters for found in questions.values()):
        meaning = "a person disagrees with the label predicted for them"
    lines.append(f"The error is how often {meaning}.")
    return [Paragraph(" ".join(lines)), TableBlock(header, rows)]


def _opening(found: Findings, more: Sequence[str] = ()) -> list[Block]:
    if found.voters is None:
        return [Bullets([*_in_short(found), *more]), *opinions.group_scores(found)]
    lines = opinions.votes_in_short(found) + [_verdict(found, other) for other in _rivals(found)]
    return [Bullets(lines), opinions.votes_table(found), *opinions.group_scores(found)]


def _rivals(found: Findings) -> list[str]:
    return [other for other in found.against if not found.voters or other != ONE_FOR_ALL]


def records(found: Findings) -> list[dict[str, Any]]:
    """One record for each figure."""
    rows: list[tuple[Any, ...]] = [
        (name, x, *found.intervals.get(name, (None, None))) for name, x in found.figures.items()
    ]
    for other, gaps in found.against.items():
        for name, gap in gaps.items():
            rows.append((f"{name} minus {other}", gap.difference, *gap.interval))
            rows.append((f"p of {name} minus {other}", gap.p, None, None))
    for group, own in found.annotator_groups.items():
        rows += [(f"{name} of group {group}", *span) for name, span in own.spans.items()]
    if found.rules:
        parts = {f" of {label}": own for label, own in found.rules.per_label.items()}
        for whose, spans in ({"": found.rules.overall} | parts).items():
            rows += [(f"rules: {name}{whose}", *span) for name, span in spans.items() if span]
    return [{"metric": name, "value": float(x), "low": a, "high": b} for name, x, a, b in rows]


def _rules(found: Findings) -> list[Block]:
    """A verdict on each promise of the model's rules, and their figures for each label."""
    if (checks := found.rules) is None:
        return []
    shown = {*_commonest(found, _MOST_LABELS), *(one.label for one in checks.promises)}
    labels = [label for label in found.labels if label in shown]
    names = [name for name in _RULE_HEADERS if name in checks.per_label[labels[0]]]
    figures = [("all items", checks.overall), *((one, checks.per_label[one]) for one in labels)]
    rows = [[label, *(_span(own.get(name)) for name in names)] for label, own in figures]
    text = (
        "A label's row counts its votes. Its recall is the share of them on items that got the "
        "label or were deferred. Brackets hold 95% intervals."
    )
    header = ["", *(_RULE_HEADERS[name] for name in names)]
    return [Bullets(_promises(found)), Paragraph(text), TableBlock(header, rows)]


def _promises(found: Findings) -> list[str]:
    if (checks := found.rules) is None:
        return []
    lead = f"It decides by {checks.rules}."
    if any(one.rule != "coverage" for one in checks.promises):
        lead = (
            f"With {checks.rules}, {_span(checks.overall['deferred'])} of the items are deferred."
        )
    return [lead, *map(_promise, checks.promises)]


def _promise(promise: Promise) -> str:
    what = {
        "coverage": "A coverage of",
        "max_error": "An error on the rest of at most",
        "recall": f"A recall of {promise.label!r} of",
    }[promise.rule]
    if promise.found is None:
        return f"{what} {promise.bound:.1%} cannot be checked: no vote here bears on it."
    return f"{what} {promise.bound:.1%} {_RULE_OUTCOMES[promise.outcome]}: {_span(promise.found)}."


def _span(span: Span | None) -> str:
    return "" if span is None else f"{span.value:.1%} ({span.low:.1%} to {span.high:.1%})"


def _in_short(found: Findings) -> list[str]:
    """How good the predictions are, against what, and where they fail."""
    scores = found.scores
    where = counted(int(scores["items"]), "item")
    where += f" in {counted(found.n_groups, 'group')}" if found.n_groups else ""
    low, high = found.intervals["error_probability"]
    lines = [
        f"On {where}, one more vote disagrees with the predicted label "
        f"{scores['error_probability']:.1%} of the time (95% interval {low:.1%} to {high:.1%}).",
        f"That is {_standing(found, 'prior')} the prior, which ignores the inputs "
        f"({scores['prior_error_probability']:.1%}).",
    ]
    lines += [*_beside_a_constant(found), *(_verdict(found, other) for other in found.against)]
    return [*lines, *_beside_people(found), *_probabilities(found), *_failures(found)]


def _beside_a_constant(found: Findings) -> list[str]:
    """The prior is that of training, and takes no side in a preference. One label may beat it."""
    label, error = found.commonest
    is_ahead = error < found.intervals["error_probability"][0]
    if not is_ahead or round(error, 3) >= round(found.scores["prior_error_probability"], 3):
        return []
    return [f"But always naming {label!r}, the commonest label here, would have {error:.1%}."]


def _probabilities(found: Findings) -> list[str]:
    def figure(name: str) -> str:
        low, high = found.intervals[name]
        return f"{found.scores[name]:.3f} (95% interval {low:.3f} to {high:.3f})"

    lines = []
    if "kl_divergence" in found.scores:
        lines.append(
            f"Its probabilities have a KL divergence of {figure('kl_divergence')}, against the "
            f"prior's {found.scores['prior_kl_divergence']:.3f}."
        )
    if "earth_movers" in found.scores:
        lines.append(f"On the scale, the earth mover's distance is {figure('earth_movers')}.")
    return lines


def _verdict(found: Findings, other: str) -> str:
    """Whether the labels, and the probabilities, are better than another model's."""
    gaps = found.against[other]

    def standing(name: str) -> str:
        outcome = stats.outcome(-gaps[name].difference, gaps[name].p)
        return _STANDINGS[outcome]

    gap, (low, high), p = gaps["error_probability"]
    text = (
        f"Its labels are {standing('error_probability')} those of {other!r}, which has "
        f"{abs(found.scores['error_probability'] - gap):.1%}: a difference of {100 * gap:+.1f} "
        f"points (95% interval {100 * low:+.1f} to {100 * high:+.1f}, {p_value(p)})."
    )
    if "cross_entropy" not in gaps:
        return text
    own, (gap, _, p) = found.scores["cross_entropy"], gaps["cross_entropy"]
    return (
        f"{text} Its probabilities are {standing('cross_entropy')} the other's: a log loss of "
        f"{own:.3f} against {abs(own - gap):.3f} ({p_value(p)})."
    )


def _differences(found: Findings, other: str) -> list[Block]:
    rows = [
        [name, number(gap.difference), " to ".join(map(number, gap.interval)), f"{gap.p:.3f}"]
        for name, gap in found.against[other].items()
    ]
    text = f"This model's score minus that of {other!r}, on the same items. Below 0 is better"
    text += ", but for cosine and intersection." if "cosine" in found.against[other] else "."
    return [Paragraph(text), TableBlock(["metric", "difference", "95% interval", "p"], rows)]


def _beside_people(found: Findings) -> list[str]:
    """The model, one annotator and a perfect model, on the items that have several votes."""
    if found.split_votes_got_more:
        return [
            "It is not set against one annotator: items got more votes where their first ones "
            "disagreed, so pairs of votes agree more often than two people would."
        ]
    if "annotator" not in found.gains:
        return []
    figures, lead, which = found.figures, "It", ""
    if "paired_items" in figures:
        which = "paired_"
        lead = (
            f"On the {figures['paired_items']:,} items with two votes or more, it disagrees "
            f"{figures['paired_error_probability']:.1%} of the time. There it"
        )
    text = (
        f"{lead} is {_standing(found, 'annotator')} one annotator, who disagrees with another "
        f"{figures[f'{which}annotator_error_probability']:.1%} of the time."
    )
    if (name := f"{which}estimated_lowest_error_probability") in figures:
        low, high = figures[f"{name}_low"], figures[f"{name}_high"]
        text += (
            f" A perfect model would have {low:.0%} to {high:.0%}{' there' if which else ''}, "
            f"with {figures[name]:.1%} as a best guess."
        )
    if found.why_no_estimate:
        text += f" Neither figure can be given for all the items: {found.why_no_estimate}."
    return [text]


def _standing(found: Findings, rival: str) -> str:
    _, low, high = found.gains[rival]
    return _STANDINGS["win" if low > 0 else "loss" if high < 0 else "tie"]


def _failures(found: Findings) -> list[str]:
    mistakes = {pair: n for pair, n in found.confusion.items() if pair[0] != pair[1]}
    if not mistakes:
        return ["No label has more votes than the predicted one, on any item."]
    figures, missed, weakest = found.per_label, _missed(found), _weakest(found)
    instead = max((pair for pair in mistakes if pair[0] == weakest), key=mistakes.__getitem__)
    hits = found.confusion.get((weakest, weakest), 0)
    lines = [
        f"It is weakest on {weakest!r}: it finds {_items(hits)} of the "
        f"{_items(figures[weakest]['items'])} items with that top label, and calls "
        f"{_items(mistakes[instead])} of them {instead[1]!r}."
    ]
    predicted = {chosen for _, chosen in found.confusion}
    if never := [repr(label) for label in missed if label not in predicted]:
        lines.append(f"It never predicts {series(never, _MOST_NAMED, 'or')}.")
    return lines


def _missed(found: Findings) -> list[str]:
    missed = {top for top, chosen in found.confusion if top != chosen}
    return [label for label in found.labels if label in missed]


def _weakest(found: Findings) -> str:
    """The label with the lowest recall, if possible among those with enough items to judge."""
    figures, missed = found.per_label, _missed(found) or found.labels
    judged = [one for one in missed if figures[one]["items"] >= _FEWEST_ITEMS_TO_JUDGE_A_LABEL]
    return min(judged or missed, key=lambda label: figures[label]["recall"])


def _items(count: float) -> str:
    return f"{round(count, 1):,.12g}"


def _commonest(found: Findings, most: int) -> list[str]:
    """The weakest label and those with the most items, in their own order."""
    figures, weakest = found.per_label, _weakest(found)
    kept = set(sorted(figures, key=lambda one: (one != weakest, -figures[one]["items"]))[:most])
    return [label for label in found.labels if label in kept]


def _label_table(found: Findings, most: int = _MOST_LABELS) -> list[Block]:
    figures, shown = found.per_label, _commonest(found, most)
    names, predicted = ["precision", "recall", "f1"], {chosen for _, chosen in found.confusion}

    def cell(label: str, name: str) -> str:
        """A share of no items is left blank."""
        counts = {"precision": label in predicted, "recall": figures[label]["items"] > 0}
        return f"{figures[label][name]:.3f}" if counts.get(name, any(counts.values())) else ""

    rows = [
        [label, _items(figures[label]["items"]), *(cell(label, name) for name in names)]
        for label in shown
    ]
    text = (
        "Items count under their top label. Recall is the share of them that were found, and "
        "precision the share of a label's predictions that were right."
    )
    if found.n_ties:
        text += f" Where top labels tie ({found.n_ties:,} of the items), any of them is right."
        is_shared = any(figures[label]["items"] % 1 for label in shown)
        text += " If none was predicted, they share the item." * is_shared
    return [Paragraph(text + _cut(found, shown)), TableBlock(["label", "items", *names], rows)]


def _confusion(found: Findings) -> list[Block]:
    shown = _commonest(found, _MOST_LABELS_IN_A_MATRIX)
    rows = [
        [top, *(_items(found.confusion.get((top, chosen), 0)) for chosen in shown)] for top in shown
    ]
    text = "A row for each top label, and a column for each predicted label." + _cut(found, shown)
    return [Paragraph(text), TableBlock(["", *shown], rows)]


def _cut(found: Findings, shown: list[str]) -> str:
    if len(shown) == len(found.labels):
        return ""
    return f" These are {len(shown)} of the {len(found.labels):,} labels; --json has all."


def _figures(found: Findings) -> TableBlock:
    rows = [
        [
            name,
            str(value) if name.endswith(("items", "votes")) else number(value),
            " to ".join(map(number, found.intervals.get(name, ()))),
        ]
        for name, value in found.figures.items()
    ]
    return TableBlock(["metric", "value", "95% interval"], rows)


def _misses(found: Findings) -> list[Block]:
    text = (
        "The surest predictions that got the fewest votes. Brackets hold each label's share of the "
        "votes. Read them: some will be mistakes of the annotators."
    )
    header = ["id", "inputs", "top label", "predicted", "its probability"]
    rows = [
        [
            miss.id,
            miss.inputs,
            f"{miss.majority} ({miss.majority_share:.0%})",
            f"{miss.predicted} ({miss.predicted_share:.0%})",
            f"{miss.probability:.2f}",
        ]
        for miss in found.misses
    ]
    if any(len(miss.inputs) > _LONGEST_CELL for miss in found.misses):
        sure = "" if found.calibration is None else ", with a probability of {}"
        return [Paragraph(text)] + [
            Exhibit([f"Voted {top}; predicted {ours}{sure.format(p)}", inputs, f"Item {item}"])
            for item, inputs, top, ours, p in rows
        ]
    is_shown = [True, any(row[1] for row in rows), True, True, found.calibration is not None]
    header, *rows = (
        [cell for cell, shown in zip(row, is_shown, strict=True) if shown]
        for row in (header, *rows)
    )
    return [Paragraph(text), TableBlock(header, rows, n_text=sum(is_shown[:4]))]


def _pictures(found: Findings) -> list[Block]:
    figures, shown = found.per_label, _commonest(found, _MOST_LABELS_IN_A_MATRIX)

    def by_label(figure: "Figure") -> None:
        ax = figure.subplots()
        heights = {n: [figures[label][n] for label in shown] for n in ("precision", "recall")}
        charts.grouped_bars(ax, shown, heights)
        ax.set_ylim(0, 1)

    def calibration(figure: "Figure") -> None:
        charts.calibration(figure.subplots(), {"model": found.calibration})

    size = charts.width_for(shown), 2.8
    pictures: list[Block] = [Picture("Precision and recall for each label.", size, by_label)]
    if found.calibration is not None:
        caption = "Calibration. Below the diagonal the model is too sure, and above it too modest."
        pictures.append(Picture(caption, (NARROW, 3.4), calibration))
    return pictures
