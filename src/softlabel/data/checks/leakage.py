"""Finding and leaving out the input columns that restate the votes, and so give the answer away.

A column that merely predicts well knows at best each item's chances. One that was worked out from
the votes also follows their luck, which shows on the items where the voters disagree.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.checks.derived_columns import (
    copy_the_winner,
    finer_or_coarser_labels,
    follow_the_luck,
    sum_up_questions,
)
from softlabel.data.column_heuristics import MODEL_WORDS, family_of, has_word, is_expert_name
from softlabel.data.dataset import Data
from softlabel.data.items import factorize
from softlabel.data.options import DataOptions
from softlabel.io.notes import Note
from softlabel.io.spellings import as_text, label_key
from softlabel.targets import entropy, is_top

_ENOUGH_ROWS = 20
_SAMPLE_ROWS = 2000
_FEW = 5
_GLANCE = 300  # rows
_MOST_VOTERS = 1000  # columns
_TOTAL_WORDS = "count|total|votes|annotat(or|ion)s|raters|workers|judge?ments"
_TALLY = (
    r"^(?:\[(?:\s*[\d.]+(?:e-\d+)?\s)+\s*[\d.e-]+\s*\]"
    r"|(?:Counter\()?\{(?:[^,:{}]+:\s*[\d.]+,?)+\}\)?)$"
)
_SLIPS = 0.03  # of the errors that the prior makes, the share that a restatement may keep
_VOTES_BEHIND_SHARES = 30
_ANSWER_NAME = r"(?i)(.*\.)?((hard|top|final|agg\w*)[\W_]?)?(label|class|target|vote|winner|mode)"


def leaking_columns(
    columns: Sequence[pl.Series], data: Data, raw: Array, spellings: list[str]
) -> dict[str, str]:
    """The typed columns that restate the votes, each with how.

    `raw` holds the votes before labels were mapped, since a mean rating was worked out from those.
    """
    y, labels = data.y, data.labels
    evident = {cells.name: "lists the votes" for cells in columns if _lists_the_votes(cells, y)}
    evident |= {cells.name: "holds a tally" for cells in columns if _holds_tallies(cells)}
    evident |= dict.fromkeys(_totals(columns, raw), "is the number of votes")
    evident |= dict.fromkeys(_single_votes(columns, raw), "is one annotator's vote")
    if len(y) < _ENOUGH_ROWS or not columns:
        return evident
    step = 1 + len(y) // _SAMPLE_ROWS
    y, raw = np.asfortranarray(y[::step]), raw[::step]  # read a label at a time
    shares = raw / raw.sum(axis=1, keepdims=True)
    statistics = [
        entry for entry in _statistics(raw, spellings, y, labels) if entry[1].std() > 1e-9
    ]
    names = [name for name, _ in statistics]
    figures = np.array([values for _, values in statistics]).reshape(-1, len(y))
    spreads, is_split, spans = figures.std(axis=1), shares.max(axis=1) < 1, _spans(raw)
    n_votes = raw.sum(axis=1).round()
    if (raw % 1).any() and np.ptp(n_votes) < 0.1 * n_votes.max():
        n_votes = np.full(len(y), _VOTES_BEHIND_SHARES)
    readings = [(y, labels)] + ([] if spellings == labels else [(shares, spellings)])
    (glance, winners), most_codes = _some_of_each_winner(y), len(spellings) + 2
    found: dict[str, str] = {}
    codes: dict[str, Array] = {}
    for cells in columns:
        how, sample = None, cells.gather_every(step)
        if cells.dtype.is_float():
            values = sample.to_numpy().astype(np.float64)
            how = _restated(values, names, figures, spreads, is_split, len(columns))
            how = how or _is_sum_of_votes(values, spans, raw) or _counts_a_share(values, y, labels)
            is_code = _may_code_winners(values[glance], winners) and sample.n_unique() <= most_codes
        else:
            is_code = cells.dtype in (pl.String, pl.Categorical)
        if is_code and not how:
            distinct, codes[cells.name] = factorize(as_text(sample))
            for table, own in readings:
                how = how or _gives_top_label(distinct, codes[cells.name], table, own, n_votes)
        if how:
            found[cells.name] = how
    for name, values in codes.items():
        for other in [other for other in found if other in codes and name not in found]:
            # Codes number values as they first appear, so a recoding has the very same codes.
            if np.array_equal(values, codes[other]) and values.max() < len(y) / 2:
                found[name] = f"is another spelling of {other!r}"
    rest = [cells.gather_every(step) for cells in columns if cells.name not in evident | found]
    found |= {c.name: "holds settled labels" for c in rest if _holds_settled_labels(c, spellings)}
    found |= finer_or_coarser_labels(rest, y) | copy_the_winner(rest, y)
    if data.counts is not None and len(labels) < len(spellings):
        found |= follow_the_luck(rest, data.counts[::step], _scale_values(labels))
    return evident | found | follow_the_luck(rest, raw, _scale_values(spellings))


def leaking_across(data: Data) -> dict[str, str]:
    """The columns that restate the answers to several questions together."""
    rows = np.arange(len(data.y))[:: 1 + len(data.y) // _SAMPLE_ROWS]
    means = {}
    for name, own in data.items():
        ticks = np.array([label == "yes" for label in own.labels], float)
        each = np.full(len(data.y), np.nan)
        each[data.rows_of(name)] = own.y @ (
            ticks if data.options.multi_label else _scale_values(own.labels)
        )
        means[name] = each
    rows = rows[~np.isnan([each[rows] for each in means.values()]).any(axis=0)]
    columns = [cells.gather(rows) for cells in data.X.get_columns()]
    means = {name: each[rows] for name, each in means.items()}
    return sum_up_questions(columns, means, are_ticks=data.options.multi_label)


def _holds_settled_labels(cells: pl.Series, labels: list[str]) -> bool:
    """Whether a column has an expert's or an arbiter's labels, however few items have one."""
    is_named = has_word(cells.name, "gold|(ground)?truth|majority|consensus|adjudicat(ed|ion)")
    if not is_named or has_word(cells.name, MODEL_WORDS) or not cells.count():
        return False
    distinct, codes = factorize(as_text(cells.drop_nulls()))
    return bool(np.mean(_named_labels(distinct, labels)[codes] >= 0) >= 0.9)


def _holds_tallies(cells: pl.Series) -> bool:
    """Whether text is printed counts or shares, as `[0.3 0.7]` and `{'yes': 2, 'no': 8}` are."""
    if cells.dtype not in (pl.String, pl.Categorical):
        return False
    sample = as_text(cells.head(100)).drop_nulls()
    return len(sample) > 0 and sample.str.contains(_TALLY).all()


def _totals(columns: Sequence[pl.Series], raw: Array) -> list[str]:
    """The columns that count each item's votes. One that never changes must be named for it."""
    totals = raw[:_SAMPLE_ROWS].sum(axis=1)
    if len(totals) < _FEW or (totals % 1).any():
        return []
    is_telling = np.count_nonzero(totals != np.median(totals)) >= 3
    return [
        cells.name
        for cells in columns
        if cells.dtype.is_float()
        and (is_telling or has_word(cells.name, _TOTAL_WORDS))
        and (cells[0] == totals[0] or cells[1] == totals[1])
        and np.mean(cells.head(_SAMPLE_ROWS).to_numpy() == totals) >= 0.98
    ]


def _single_votes(columns: Sequence[pl.Series], raw: Array) -> list[str]:
    """The columns of a family, or of a run, whose values add up to the counts."""
    is_split = np.count_nonzero(raw[:50_000], axis=1) > 1
    if len(rows := np.flatnonzero(is_split)[:_GLANCE]) < 3 or len(columns) > _MOST_VOTERS:
        return []
    # Where two votes are split, the two options would add up to them too.
    rows = np.r_[rows, np.flatnonzero(~is_split & raw[:50_000].any(axis=1))[: len(rows) // 4]]
    shares = raw[rows] / raw[rows].sum(axis=1, keepdims=True)
    plain = [c for c in columns if c.dtype in (pl.String, pl.Categorical) or _starts_whole(c)]
    cells = {c.name: as_text(c.gather(rows)).fill_null("").to_list() for c in plain}
    families: dict[object, list[str]] = {}
    run, seen = 0, set[str]()
    for name, own in cells.items():
        if len(values := set(own) - {""}) > raw.shape[1] + 2:
            continue
        if values and not values & seen:
            run, seen = run + 1, set()
        seen |= values
        for key in (run, family_of(name)):
            families.setdefault(key, []).append(name)
    found = []
    for names in (names for names in families.values() if len(names) > 1):
        votes = np.array([cells[name] for name in names])
        cast = np.maximum((votes != "").sum(axis=0), 1)
        each = np.array([(votes == v).sum(axis=0) / cast for v in np.unique(votes) if v])
        # Whatever the values are called, each row has the same shares.
        ours, theirs = np.sort(each.T.reshape(len(rows), -1))[:, -2:], np.sort(shares)[:, -2:]
        if ours.shape == theirs.shape and (np.abs(ours - theirs) < 0.011).all(axis=1).mean() >= 0.9:
            by_label = np.abs(each[:, :, None] - shares) < 0.011
            if (by_label.mean(axis=1) >= 0.9).any(axis=1).sum() > 1:
                found += names
    return found


def _starts_whole(cells: pl.Series) -> bool:
    """A quick test that spares a table of measurements the full one."""
    return cells.dtype.is_float() and not (cells[0] or 0) % 1


def _some_of_each_winner(y: Array) -> tuple[Array, Array]:
    """A few rows on which each label alone is on top, and that label."""
    top = is_top(y)
    top &= top.sum(axis=1, keepdims=True) == 1
    rows, winners = np.nonzero(top & (top.cumsum(axis=0) <= 2 * _ENOUGH_ROWS))
    return rows, winners


def _may_code_winners(values: Array, winners: Array) -> bool:
    """A quick test that spares a wide table the full one."""
    if not len(values) or (values % 1 > 0).any():
        return False
    pairs = np.unique(values + winners / (winners.max() + 1), return_counts=True)[1]
    return bool(np.sort(pairs)[-1 - winners.max() :].sum() >= 0.75 * len(values))


def _statistics(
    raw: Array, spellings: list[str], y: Array, labels: list[str]
) -> Iterator[tuple[str, Array]]:
    totals = raw.sum(axis=1)
    shares = raw / totals[:, None]
    for table in (y, shares):
        yield "the top label's share", table.max(axis=1)
        yield "the top label's percentage", 100 * table.max(axis=1)
    yield "the top label's count", raw.max(axis=1)
    yield "the entropy of the votes", entropy(y)
    yield "the entropy of the votes", entropy(y) / np.log(2)
    for spelling, count in list(zip(spellings, raw.T, strict=True))[:20]:
        yield f"the count of {spelling!r}", count
    for label, share in list(zip(labels, y.T, strict=True))[:20]:
        yield f"the share of {label!r}", share
        yield f"the percentage of {label!r}", 100 * share
    values = _scale_values(spellings)
    mean = shares @ values
    variance = np.maximum(shares @ values**2 - mean**2, 0)
    yield "the mean rating", mean
    yield "the spread of the ratings", np.sqrt(variance)
    yield "the spread of the ratings", np.sqrt(variance * totals / np.maximum(totals - 1, 1))


def _scale_values(labels: list[str]) -> Array:
    """The number in each label, or else its place."""
    numbers = [re.findall(r"(?:^-)?\d+(?:\.\d+)?", label) for label in labels]
    if all(len(found) == 1 for found in numbers):
        return np.array([float(found[0]) for found in numbers])
    return np.arange(1.0, len(labels) + 1)


def _restated(
    values: Array, names: list[str], figures: Array, spreads: Array, is_split: Array, n_columns: int
) -> str | None:
    """The statistic, a row of `figures`, that a column equals but for rounding."""
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) < _ENOUGH_ROWS:
        return None
    values, split = values[rows], is_split[rows]
    glance = slice(None, None, len(rows) // _ENOUGH_ROWS)
    places = next((n for n in range(4) if np.abs(values - values.round(n)).max() < 1e-6), 4)
    tolerances = np.maximum(0.5001 * 10.0**-places, 0.02 * spreads)
    reach = tolerances if places or np.ptp(values) > 1 else 0.02 * spreads
    close = np.abs(figures[:, rows[glance]] - values[glance]) <= reach[:, None]
    for position in np.flatnonzero(close.mean(axis=1) > 0.5):
        statistic, spread = figures[position, rows], spreads[position]
        tolerance = tolerances[position]
        gaps = np.abs(values - statistic)
        # Whole numbers near a statistic may be its cause. Rounding it leaves even gaps up to 0.5.
        is_rounded = places > 0 or np.mean(gaps > 0.3) > 0.25
        equal = gaps <= (reach[position] if is_rounded else 0.02 * spread)
        if equal.mean() < 0.9:
            continue
        # Two columns that are nearly constant agree without telling anything.
        _, bins, sizes = np.unique(statistic.round(places), return_inverse=True, return_counts=True)
        unusual, misses = bins != sizes.argmax(), np.count_nonzero(~equal)
        surprise = -np.log(sizes[bins] / len(rows))[equal].sum() - misses * np.log(len(rows)) / 2
        if surprise < 8 + np.log(n_columns):
            continue
        needed = 0.9 if spread > 10 * tolerance or gaps[equal].max() < 1e-6 else 0.98
        if np.count_nonzero(split) >= _FEW:
            is_same = all(equal[own].mean() >= needed for own in (split, unusual))
        else:
            is_same = unusual.sum() >= _ENOUGH_ROWS and misses <= _SLIPS * unusual.sum()
        if is_same and equal.mean() >= needed:
            return f"is {names[position]}"
    return None


def _spans(raw: Array) -> list[Array]:
    """Orthonormal bases of the weighted sums of the counts, and of the shares."""
    if (raw % 1).any():
        return []
    spans = []
    for table in (raw, raw / raw.sum(axis=1, keepdims=True)):
        basis, sizes, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
        basis = basis[:, sizes > 1e-9 * sizes[0]]
        # With fewer kinds of item, any column that follows from the kind would fit.
        if len(np.unique(table.round(9), axis=0)) > basis.shape[1] + 1:
            spans.append(basis)
    return spans


def _is_sum_of_votes(values: Array, spans: list[Array], raw: Array) -> str | None:
    """Whether a column is a score such as yes minus no, in any units. A mere total is none."""
    centred = values - values.mean()
    spans = [basis for basis in spans if ((centred @ basis) ** 2).sum() > 0.99 * centred @ centred]
    if not spans or np.count_nonzero(apart := np.abs(values - np.median(values))) < 2 * _FEW:
        return None
    unit = np.median(apart[apart > 0])  # which one wild value does not move
    if not any(np.abs(centred - basis @ (centred @ basis)).max() < 0.005 * unit for basis in spans):
        return None
    totals = raw.sum(axis=1) - raw.sum(axis=1).mean()
    is_total = (centred @ totals) ** 2 > 0.999 * (centred @ centred) * (totals @ totals)
    return None if is_total else "is a weighted sum of the votes"


def _counts_a_share(values: Array, y: Array, labels: list[str]) -> str | None:
    """Whether whole numbers are one label's share times a fixed number of votes."""
    if (values != np.rint(values)).any() or np.ptp(values) < 2:
        return None
    shares = y[:, :20].T
    totals = values.sum() / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
    equal = (np.abs(shares * totals - values) < 0.05).all(axis=1)
    if not equal.any() or np.count_nonzero(values != np.median(values)) < _FEW:
        return None
    return f"is the count of {labels[int(equal.argmax())]!r}"


def _gives_top_label(
    distinct: pl.Series, codes: Array, y: Array, labels: list[str], n_votes: Array
) -> str | None:
    """Whether categories are the top label, by its name or another. A tie may hold anything."""
    top = is_top(y)
    rows = np.flatnonzero((top.sum(axis=1) == 1) & (codes >= 0))
    if len(rows) < max(_ENOUGH_ROWS / 2, np.count_nonzero(top.sum(axis=1) == 1) / 2):
        return None
    codes, winners = codes[rows], top[rows].argmax(axis=1)
    wins = np.bincount(winners)
    prior_misses = len(rows) - wins.max()
    is_answer = is_expert_name(distinct.name) or re.fullmatch(_ANSWER_NAME, distinct.name)
    named = _named_labels(distinct, labels)[codes]
    guesses = [(named, "names the top label")] if np.mean(named >= 0) > 0.5 else []
    if len(np.unique(codes)) == np.count_nonzero(wins):
        pairs = np.zeros((len(distinct), len(wins)))
        np.add.at(pairs, (codes, winners), 1)
        guesses.append((pairs.argmax(axis=1)[codes], "is the top label under other names"))
    for guess, how in guesses:
        misses = np.count_nonzero(guess != winners)
        if is_answer and not has_word(distinct.name, MODEL_WORDS):
            # an expert's label differs now and then, and new items lack it too
            is_restated = misses <= (0.4 if guess is named else 0.1) * prior_misses > 0
        elif misses > _SLIPS * prior_misses or prior_misses < _FEW:
            is_restated = False
        else:
            shares = y.max(axis=1)
            shares[rows] = np.where(guess >= 0, y[rows, guess], 0)
            by_luck = _misses_by_luck(shares, n_votes, y.shape[1])
            # Without luck to go by, only a column that may be a model's answer gets the benefit.
            is_plain = guess is named or bool((y[rows].max(axis=1) == 1).all())
            is_plain = is_plain and not (misses and has_word(distinct.name, MODEL_WORDS))
            is_restated = by_luck > 5 + 3 * misses or (is_plain and prior_misses >= _ENOUGH_ROWS)
        if is_restated:
            return how
    return None


def _misses_by_luck(shares: Array, n_votes: Array, n_labels: int) -> float:
    """How often the votes would go against a column that only knew each item's likeliest label.

    `shares` are those of that label. Their chances are taken to follow a beta distribution.
    """
    mean, n = shares.mean(), np.maximum(n_votes, 1).astype(np.int64)
    if mean >= 1 or n.max() < 2:
        return 0.0
    luck = np.mean(1 / n)
    spread = np.clip((shares.var() / (mean * (1 - mean)) - luck) / (1 - luck), 1e-3, 0.5)
    rng, size = np.random.default_rng(0), 1 / spread - 1
    n = np.resize(n, 20_000)
    own = rng.binomial(n, rng.beta(mean * size, (1 - mean) * size, len(n)))
    rivals = rng.multinomial(n - own, np.full(min(n_labels - 1, 3), 1 / min(n_labels - 1, 3)))
    return float(len(shares) * np.mean(rivals.max(axis=1) > own))


def _named_labels(distinct: pl.Series, labels: list[str]) -> Array:
    """The label that each value names, perhaps in a code such as `cat_017`; or -1."""
    position = {label_key(label): n for n, label in enumerate(labels)}

    def named(cell: str) -> int:
        if len(cell) > 100:
            return -1
        text = label_key(cell)
        words = [text] if " " in text else [text, *re.findall(r"[^\W\d_]+", text)]
        return next((position[word] for word in words if word in position), -1)

    return np.array([*map(named, distinct)], int)


def _lists_the_votes(cells: pl.Series, y: Array) -> bool:
    """Whether cells are lists whose commonest entry has the share of the item's top label."""
    if cells.dtype not in (pl.String, pl.Categorical):
        return False
    split = np.flatnonzero((y > 0).sum(axis=1) > 1)[:100]  # any one word fits a unanimous item
    lists = [re.split(r"\s*[,;|]\s*", cell or "") for cell in cells.gather(split)]
    if len(split) < 3 or 2 * sum(len(set(cell)) < len(cell) for cell in lists) < len(lists):
        return False
    shares = np.array([max(Counter(cell).values()) / len(cell) for cell in lists])
    return bool(np.mean(np.abs(shares - y[split].max(axis=1)) < 0.011) >= 0.9)


def leave_out(found: Mapping[str, str], options: DataOptions, notes: list[str]) -> set[str]:
    """Of the columns that give the answer away, those that the user did not name as inputs."""
    named = {*options.text, *options.image}
    names = set() if options.features else found.keys() - named
    for name, how in found.items():
        text = f"{name!r} gives the answer away: it {how}."
        notes.append(
            Note.on_columns(f"{text} It is left out, unless --features names it.", about=name)
            if name in names
            else Note.warning(f"{text} Scores hold only for new items that have it too.")
        )
    return names


def without_inputs(data: Data, names: Collection[str]) -> Data:
    """The data of a table, less some of its inputs."""
    if not names:
        return data
    X, unvoted = data.X.select(name for name in data.features if name not in names), data.unvoted
    options = replace(data.options, inputs={name: X.learned[name] for name in X.columns})
    unvoted = unvoted and unvoted._replace(X=unvoted.X.select(X.columns))
    return replace(data, X=X, features=X.columns, options=options, unvoted=unvoted)
