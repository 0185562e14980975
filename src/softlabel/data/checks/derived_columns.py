"""Columns that some unknown rule made from the votes: a median, a verdict, a flag for agreement.

No list of formulas holds them all. But each is the same wherever the votes are the same, which an
honest column is not: the same item would get other votes on another day.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
import polars as pl

from softlabel._types import Array
from softlabel.data.column_heuristics import are_two_sides, is_vote_name
from softlabel.data.items import factorize
from softlabel.io.spellings import as_text, label_key
from softlabel.targets import is_top

_SLIPS = 0.03
_BY_LUCK = 6  # items on which an honest column would break the rule
_FEW = 12
_ENOUGH_ROWS = 20
_MOST_LABELS, _MOST_COLUMNS, _MOST_VOTES = 20, 100, 30
_DRAWS = 5
_GLANCE, _ROUNDS = 100, 30
# Minus the logarithm of the chance that a cut is so clean: for the best input there could be, and
# for a column that has nothing to do with the votes, of which a table may have many.
_SURPRISE_IF_HONEST, _SURPRISE_IF_UNRELATED = 4.0, 15.0


def follow_the_luck(columns: Sequence[pl.Series], raw: Array, values: Array) -> dict[str, str]:
    """The columns that the votes decide. `values` are the labels' places on a scale."""
    counts = _whole_counts(raw)
    if counts is None or not (is_split := np.count_nonzero(counts, axis=1) > 1).any():
        return {}
    firsts = np.array([_first_rows(summary) for summary in _summaries(counts, values)])
    found, (figures, votes) = {}, _figures_to_cut(counts, values)
    for cells in columns:
        codes = _codes(cells)
        if _is_cut(codes, cells.is_not_null().to_numpy(), figures, votes):
            found[cells.name] = "is a threshold on the votes"
            continue
        if cells.has_nulls() and _marks_disputes(cells.is_not_null().to_numpy(), counts, is_split):
            found[cells.name] = "is filled in only where the votes differ"
            continue
        # Quick tests that spare most columns the full one. What decides a column, the tally does.
        slack = (len(codes) - np.bincount(codes).max()) / 4
        if 4 * slack >= _BY_LUCK and np.count_nonzero(codes[firsts[0]] != codes) <= slack:
            close = np.flatnonzero((codes[firsts] != codes).sum(axis=1) <= slack)
            if len(close) and _beats_luck(codes, counts, values, close):
                found[cells.name] = "is worked out from the votes"
    return found


def _whole_counts(raw: Array) -> Array | None:
    """The counts, also behind shares of a few votes an item."""
    if raw.shape[1] > _MOST_LABELS:
        return None
    if not (raw % 1).any():
        return raw.astype(np.int64)
    shares = raw / raw.sum(axis=1, keepdims=True)
    for n_votes in range(2, _MOST_VOTES + 1):
        if np.abs(shares - (shares * n_votes).round() / n_votes).max() < 0.006:
            return np.asarray((shares * n_votes).round(), np.int64)
    return None


def _summaries(counts: Array, values: Array) -> list[Array]:
    """What a rule may go by. The whole tally is first, and repeats only where votes are few."""
    order = np.argsort(values)
    totals, values, below = counts.sum(axis=1), values[order], counts[:, order].cumsum(axis=1)
    low, under, over, high = (
        values[(below >= rank[:, None]).argmax(axis=1)]
        for rank in (np.ones(len(counts)), (totals + 1) // 2, totals // 2 + 1, totals)
    )
    tally = counts @ np.random.default_rng(0).random(counts.shape[1])
    means, tops = counts[:, order] @ values / totals, counts.max(axis=1) / totals
    return [tally, means, tops, under + over, low, high, high - low, *counts.T, *counts.T / totals]


def _first_rows(keys: Array) -> Array:
    _, first, kind = np.unique(keys.round(9), return_index=True, return_inverse=True)
    return first[kind]


def _codes(cells: pl.Series) -> Array:
    if cells.dtype.is_float():
        return np.unique(cells.to_numpy(), return_inverse=True)[1]
    return factorize(as_text(cells))[1] + 1


def _misses(codes: Array, kinds: Array) -> int:
    """How many rows lack the commonest code of their kind."""
    pairs, sizes = np.unique(kinds * (codes.max() + 1) + codes, return_counts=True)
    most = np.zeros(kinds.max() + 1, np.int64)
    np.maximum.at(most, pairs // (codes.max() + 1), sizes)
    return len(codes) - int(most.sum())


def _beats_luck(codes: Array, counts: Array, values: Array, tried: Array) -> bool:
    """Whether one of the `tried` summaries decides the column, as it would not with new votes.

    New votes are drawn from each item's own shares, and from those of its value in the column.
    """
    summaries, totals = _summaries(counts, values), counts.sum(axis=1)
    # With a few kinds of item, each of which always gets the same votes, the kind is the cause.
    if len(np.unique(summaries[0].round(9))) <= min(codes.max() + 1, 5):
        return False
    pooled = np.zeros((codes.max() + 1, counts.shape[1]))
    np.add.at(pooled, codes, counts)
    rng = np.random.default_rng(0)
    redrawn = [
        [_summaries(rng.multinomial(totals, shares), values) for _ in range(_DRAWS)]
        for shares in (own / own.sum(axis=1, keepdims=True) for own in (counts, pooled[codes]))
    ]
    for n in tried:
        # Copies of a few items share their votes too. But then new votes are far more often unlike
        # any item's than an item's are unlike all the others'.
        kinds = _first_rows(summaries[n])
        is_new = ~np.isin(redrawn[0][0][n].round(9), summaries[n].round(9))
        if is_new.mean() > 0.15 + 1.5 * np.mean(np.bincount(kinds)[kinds] == 1):
            continue
        misses = _misses(codes, kinds)
        by_luck = min(
            np.mean([_misses(codes, _first_rows(draw[n])) for draw in draws]) for draws in redrawn
        )
        if by_luck >= _BY_LUCK and misses <= _SLIPS * by_luck:
            return True
    return False


def _figures_to_cut(counts: Array, values: Array) -> tuple[Array, Array]:
    """What a threshold may be set on, and the votes for and against each: figures x items (x 2)."""
    totals, below = counts.sum(axis=1), counts[:, np.argsort(values)].cumsum(axis=1)
    votes = [np.c_[own, totals - own] for own in (*counts.T, *below.T[1:-2])]
    if len(values) > 2 and np.ptp(values):
        best, second = np.sort(counts)[:, :-3:-1].T
        votes += [np.c_[own, np.where(own == best, second, best)] for own in counts.T]
        places = (values - values.min()) / np.ptp(values)
        means = counts @ places / totals
        # A mean rating varies as little as a share of this many times the votes would.
        scatter = (counts * (places - means[:, None]) ** 2).sum()
        worth = max(totals @ (means * (1 - means)), 1) / max(scatter, 1)
        votes.append(worth * totals[:, None] * np.c_[means, 1 - means])
    figures = [both[:, 0] / both.sum(axis=1) for both in votes]
    fewest, most = np.quantile(totals, [0.05, 0.95])
    if most < 2 * fewest:  # or a count would go by an item's popularity, as honest inputs may
        figures, votes = [*figures, *counts.T], votes + votes[: len(values)]
    return np.round(figures, 9), np.array(votes)


def _is_cut(codes: Array, is_filled: Array, figures: Array, votes: Array) -> bool:
    """Whether two values lie on either side of a threshold, which luck would carry some across.

    Items right on it may have either value, since a tie is often drawn by lot.
    """
    rows = np.flatnonzero(is_filled)
    if np.count_nonzero(np.bincount(codes[rows])) != 2:
        return False
    side, cuts = codes[rows] == codes[rows[0]], {}
    for own, rest in permutations((rows[side], rows[~side])):
        # A glance spares nearly all columns the rest.
        may_be = figures[:, own[:_GLANCE]].min(axis=1) >= figures[:, rest[:_GLANCE]].max(axis=1)
        for n in np.flatnonzero(may_be):
            low, high = figures[n, own].min(), figures[n, rest].max()
            steps = np.sort(np.diff(np.unique(figures[n, rows])))
            # The widest gap of all is there by itself: two kinds of item lie apart.
            if 0 <= low - high <= steps[:-1].max(initial=0) + 1e-6:
                cuts[n] = (figures[n, rows] != low) | (low > high)
    if not cuts:
        return False
    cleanest = max(sorted(cuts), key=lambda n: cuts[n].sum())
    rarities = -np.log(np.where(side, side.mean(), 1 - side.mean()))
    return bool(
        cuts[cleanest] @ rarities > _SURPRISE_IF_UNRELATED
        and cuts[cleanest] @ _surprises(side, votes[cleanest, rows]) > _SURPRISE_IF_HONEST
    )


def _surprises(side: Array, votes: Array) -> Array:
    """Minus the log chance of each item's side, given its votes, if the side were their cause.

    The true shares on each side get the mixture that explains its votes best.
    """
    from scipy.special import logsumexp, softmax

    votes, kinds = np.unique(votes, axis=0, return_inverse=True)
    shares, kinds, scores = votes / votes.sum(axis=1, keepdims=True), kinds.ravel(), []
    for rows in (side, ~side):
        own, times = np.unique(kinds[rows], return_counts=True)
        seen, mean = np.unique(shares[own].round(3), axis=0), times @ shares[own] / times.sum()
        logs = votes @ np.log(np.vstack([seen, (seen + mean) / 2, mean]) + 1e-9).T
        chances, weights = softmax(logs[own], axis=1), np.r_[np.ones(2 * len(seen)), len(seen)]
        for _ in range(_ROUNDS):
            weights *= (times / (chances @ weights)) @ chances
        scores.append(logsumexp(logs, axis=1, b=weights)[kinds])
    return np.asarray(np.logaddexp(*scores) - np.where(side, *scores))


def _marks_disputes(is_filled: Array, counts: Array, is_split: Array) -> bool:
    """Whether no unanimous item has a value, though luck would make many of those items so."""
    totals = counts.sum(axis=1, keepdims=True)
    by_luck = ((counts / totals) ** totals)[is_filled].sum()
    by_chance = is_filled.sum() * np.mean(~is_split)
    return bool(min(by_luck, by_chance) >= _FEW) and not (is_filled & ~is_split).any()


def finer_or_coarser_labels(columns: Sequence[pl.Series], y: Array) -> dict[str, str]:
    """Columns named as labels are, whose values lie within the top labels, or those within them."""
    top = is_top(y)
    rows = np.flatnonzero(top.sum(axis=1) == 1)
    winners, found = top[rows].argmax(axis=1), {}
    for cells in columns if len(rows) else ():
        if not (is_vote_name(cells.name) or cells.name.lower() == "stars"):
            continue
        codes = _codes(cells)[rows]
        if 5 * len(np.unique(codes)) <= len(rows) and any(
            not _misses(one, other) and len(rows) - np.bincount(one).max() >= _ENOUGH_ROWS
            for one, other in ((codes, winners), (winners, codes))
        ):
            found[cells.name] = "is the top label, in finer or coarser steps"
    return found


def copy_the_winner(columns: Sequence[pl.Series], y: Array) -> dict[str, str]:
    """Columns such as `chosen`, which hold what one of two sides has, according to the votes."""
    texts = [as_text(c) for c in columns if c.dtype in (pl.String, pl.Categorical)]
    top, found = is_top(y), {}
    top &= top.sum(axis=1, keepdims=True) == 1
    for one, other in permutations(texts if len(texts) <= _MOST_COLUMNS else (), 2):
        if one.name > other.name or not are_two_sides(one.name, other.name):
            continue
        wins = top & one.ne_missing(other).to_numpy()[:, None]
        for cells in (c for c in texts if c is not one and c is not other):
            copies = np.array([cells.eq_missing(side).to_numpy() for side in (one, other)], float)
            is_whole = copies @ wins >= np.maximum((1 - _SLIPS) * wins.sum(axis=0), _FEW)
            if is_whole.any(axis=1).all():
                found[cells.name] = f"is {one.name!r} or {other.name!r}, whichever the votes chose"
    return found


def sum_up_questions(
    columns: Sequence[pl.Series], means: Mapping[str, Array], *, are_ticks: bool
) -> dict[str, str]:
    """Columns that sum up several questions, given each one's mean rating or share of ticks."""
    table = np.column_stack(list(means.values()))
    if len(table) < _ENOUGH_ROWS or len(means) < 2:
        return {}
    is_ticked = table > 0.5
    names = [
        {_words(name) for name, is_on in zip(means, row, strict=True) if is_on} for row in is_ticked
    ]
    rules = [is_ticked.max(axis=1), table.max(axis=1) > 0] if are_ticks else []
    sums = [table.sum(axis=1), *([is_ticked.sum(axis=1)] if are_ticks else [])]
    found = {}
    for cells in columns:
        codes = _codes(cells)
        if cells.dtype.is_float() and any(_is_line_of(cells.to_numpy(), one) for one in sums):
            found[cells.name] = "sums the answers to the questions"
        elif len(np.unique(codes)) == 2 and any(_are_one_flag(codes, rule) for rule in rules):
            found[cells.name] = "says whether any label is ticked"
        elif are_ticks and not cells.dtype.is_float() and _lists(cells, names):
            found[cells.name] = "lists the labels that are ticked"
    return found


def _is_line_of(values: Array, sums: Array) -> bool:
    is_varied = np.count_nonzero(sums != np.median(sums)) >= _FEW and np.ptp(values) > 0
    return bool(is_varied and abs(np.corrcoef(values, sums)[0, 1]) > 0.9995)


def _are_one_flag(codes: Array, flags: Array) -> bool:
    return min(flags.sum(), (~flags).sum()) >= _FEW and not _misses(flags.astype(int), codes)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label_key(text)))


def _lists(cells: pl.Series, names: list[set[str]]) -> bool:
    """Whether cells hold the ticked labels, and not a word more."""
    rows = [n for n, own in enumerate(names) if own][:100]
    same = sum(
        sorted(_words(cell or "").split()) == sorted(" ".join(names[n]).split())
        for n, cell in zip(rows, as_text(cells).gather(rows), strict=True)
    )
    return same >= max(_FEW, 0.9 * len(rows))
