"""The message for a table without data options: its columns, and a command to try."""

import re
import shlex

import numpy as np
import polars as pl

from softlabel.data.kinds import as_text
from softlabel.data.numbers import as_number
from softlabel.data.screening import has_id_name
from softlabel.data.table import Table, brief
from softlabel.data.vote_cells import is_bracketed
from softlabel.errors import InputError

_VOTE_NAME = r"(?i)vote|label|rating|answer|response|choice|class|target|sentiment|judg|annotation"
_VOTER_NAME = r"(?i)annotator|worker|rater|judge|coder|reader|reviewer|labell?er|user|participant"
_ITEM_NAME = r"(?i)^(item|task|case|question|image|file|doc|text|sentence)"
_SHOWN_COLUMNS = 60
_SHAPES = """Say where the votes are, with one of:
  --labels A,B,C      one column a label, holding counts, shares or percentages (or A..C)
  --vote COL          one vote a row (gathered by --id COL), or a list of votes in each cell
  --annotators A,B,C  one column an annotator"""


def no_votes_named(table: Table) -> InputError:
    sample = pl.DataFrame([as_text(cells.head(2000)) for cells in table.frame[:, :2000]])
    shown = sample.get_columns()[:_SHOWN_COLUMNS]
    width = min(30, max(len(cells.name) for cells in shown))
    lines = [
        f"  {cells.name:{width}}  {', '.join(map(brief, cells.drop_nulls().head(3)))}"[:110]
        for cells in shown
    ]
    if table.frame.width > _SHOWN_COLUMNS:
        lines.append(f"  and {table.frame.width - _SHOWN_COLUMNS:,} more")
    flags = ["--no-header"] * table.headerless
    names = [re.sub(r" \(\d+\)$", "", name) for name in table.columns]
    numeric = [as_number(n) is not None or n in table.reserved or n.startswith("[") for n in names]
    is_counter = names in ([str(n) for n in range(first, first + len(names))] for first in (0, 1))
    if (
        not table.headerless
        and 2 * sum(numeric) > len(names)
        and not is_counter
        and table.unit == "line"
    ):
        flags = ["--no-header"]
        sample.columns = [str(number) for number in range(1, sample.width + 1)]
    command = shlex.join(["softlabel", "inspect", table.name, *flags, *_guess(sample)])
    return InputError(
        "\n".join([f"{table.name} has these columns:", *lines, _SHAPES, f"Try: {command}"])
    )


def _guess(sample: pl.DataFrame) -> list[str]:
    distinct = {cells.name: cells.drop_nulls().unique(maintain_order=True) for cells in sample}
    lists = [name for name, values in distinct.items() if is_bracketed(values.head(1))]
    if lists:
        return ["--vote", next((n for n in lists if re.search(_VOTE_NAME, n)), lists[0])]
    few = [n for n, values in distinct.items() if 0 < len(values) <= 30 and not has_id_name(n)]
    voter = next((name for name in distinct if re.search(_VOTER_NAME, name)), None)
    named = [name for name in few if re.search(_VOTE_NAME, name) and name != voter]
    counts, adds_up = _count_columns(sample)
    voters = _annotator_columns(sample, distinct, few)
    if adds_up:
        return ["--labels", _span(counts)]
    if voters and (
        not counts or voter in voters or sample[voters].null_count().sum_horizontal()[0]
    ):
        return ["--annotators", _span(voters)]
    if counts and (not named or set(named) & set(counts)):
        return ["--labels", _span(counts)]
    vote = (named or few or sample.columns)[-1]
    repeating = [
        name
        for name, values in distinct.items()
        if name not in (vote, voter)
        and len(values) < sample.height
        and (has_id_name(name) or re.search(_ITEM_NAME, name))
    ]
    if not repeating:
        return ["--vote", vote]
    item = max(repeating, key=lambda name: (len(distinct[name]), has_id_name(name)))
    return ["--id", item, "--vote", vote, *(["--annotator", voter] if voter else [])]


def _span(names: list[str]) -> str:
    return ",".join(names) if len(names) <= 4 else f"{names[0]}..{names[-1]}"


def _count_columns(sample: pl.DataFrame) -> tuple[list[str], bool]:
    """Neighbouring columns that look like counts, and whether their rows have one total."""
    text = sample.select(pl.all().fill_null("0").str.strip_chars("% ").str.replace(",", "."))
    values = text.cast(pl.Float64, strict=False).fill_null(-1).to_numpy()
    usable = [
        bool(((cells >= 0) & (cells < 1e15)).all()) and not has_id_name(name)
        for name, cells in zip(sample.columns, values.T, strict=True)
    ]
    runs: list[list[int]] = [[]]
    for position, is_usable in enumerate(usable):
        if is_usable:
            runs[-1].append(position)
        else:
            runs.append([])
    runs = [run for run in runs if len(run) > 1]
    for run in runs:
        spans = [run[n:] for n in range(len(run) - 1)] + [run[:n] for n in range(len(run), 1, -1)]
        for span in spans[:400]:
            block = values[:, span]
            totals = block.sum(axis=1)
            usual = np.median(totals)
            is_share = min(abs(usual - 1), abs(usual / 100 - 1)) < 0.021
            if usual <= 0 or not (is_share or (block == np.rint(block)).all()):
                continue
            same = np.abs(totals / usual - 1) < (0.021 if is_share else 1e-9)
            if same.mean() > 0.9 and np.ptp(block, axis=0).min() > 0:
                return [sample.columns[n] for n in span], True
    whole = [n for run in runs for n in run if not (values[:, n] % 1).any()]
    stems: dict[str, list[str]] = {}
    for name in (sample.columns[n] for n in whole):
        stems.setdefault(re.sub(r"\d+", "#", name), []).append(name)
    family = max(stems.values(), key=len, default=[])
    last_run = [sample.columns[n] for n in (runs or [[]])[-1] if n in whole]
    chosen = family if len(family) > 2 else last_run
    return (chosen if len(chosen) > 1 else []), False


def _annotator_columns(
    sample: pl.DataFrame, distinct: dict[str, pl.Series], few: list[str]
) -> list[str]:
    """The longest run of neighbouring columns that draw on the same few values."""
    runs: list[list[str]] = [[]]
    seen: set[str] = set()
    for name in sample.columns:
        values = set(distinct[name].head(31))
        if values and not (name in few and values & seen):
            runs.append([])
            seen = set()
        if name in few or (not values and runs[-1]):
            runs[-1].append(name)
            seen |= values
    longest = max(runs, key=len)
    return longest if len(longest) > 1 else []
