"""What a model's kept rules did on a test file, in words and a table."""

from collections.abc import Sequence

from softlabel.report.document import Block, Bullets, Paragraph, TableBlock
from softlabel.results.evaluation import Promise, RuleChecks, Span

_HEADERS = {
    "deferred": "deferred",
    "error_probability": "error of the rest",
    "recall": "recall",
    "coverage": "in the set",
}
_OUTCOMES = {
    "kept": "is kept",
    "within_chance": "is missed, but by no more than chance",
    "broken": "is broken",
}


def blocks(checks: RuleChecks, labels: Sequence[str]) -> list[Block]:
    """A verdict on each promise, and the figures of these labels."""
    lines = [
        f"With {checks.rules}, {_share(checks.overall['deferred'])} of the items are deferred.",
        *map(_verdict, checks.promises),
    ]
    names = [name for name in _HEADERS if name in checks.per_label[labels[0]]]
    figures = [("all items", checks.overall), *((one, checks.per_label[one]) for one in labels)]
    rows = [[label, *(_share(own.get(name)) for name in names)] for label, own in figures]
    text = (
        "A label's row counts its votes. Its recall is the share of them on items that got the "
        "label or were deferred. Brackets hold 95% intervals."
    )
    return [
        Bullets(lines),
        Paragraph(text),
        TableBlock(["", *map(_HEADERS.__getitem__, names)], rows),
    ]


def _verdict(promise: Promise) -> str:
    what = {
        "coverage": "A coverage of",
        "max_error": "An error on the rest of at most",
        "recall": f"A recall of {promise.label!r} of",
    }[promise.rule]
    if promise.found is None:
        return f"{what} {promise.bound:.1%} cannot be checked: no vote here bears on it."
    return f"{what} {promise.bound:.1%} {_OUTCOMES[promise.outcome]}: {_share(promise.found)}."


def _share(span: Span | None) -> str:
    return "" if span is None else f"{span.value:.1%} ({span.low:.1%} to {span.high:.1%})"
