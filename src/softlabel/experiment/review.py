"""Ranks items by how likely it is that more votes would overturn their majority."""

from typing import Any

import numpy as np
import polars as pl

from softlabel import targets
from softlabel._progress import say
from softlabel._text import unused
from softlabel._types import Array
from softlabel.annotators.consensus import names_annotators, panel_of
from softlabel.annotators.crossfit import Crossfit
from softlabel.crowd.bayes_error import alike_items, why_no_estimate
from softlabel.crowd.blend import blend
from softlabel.crowd.habits import annotators_differ
from softlabel.crowd.true_shares import TrueShares
from softlabel.data import Data
from softlabel.data.dataset import check_is_data
from softlabel.errors import InputError
from softlabel.estimators.registry import make
from softlabel.experiment.summary import readable_inputs
from softlabel.io.table import listing
from softlabel.pretrained.frozen import request

_DEFAULT_METHOD = "sa-bfgs"
_ENOUGH_VOTES = 10
_SETTLED_CHANCE = 0.05
_NARROW_MARGIN = 0.1
_CHANCE, _URGENCY = "chance_majority_wrong", "\0urgency"
_NO_VOTES, _DISAGREE = "no votes", "model and annotators disagree"
_AMBIGUOUS, _TOO_FEW, _SETTLED = "truly ambiguous", "too few votes", "settled"
_REASONS = _NO_VOTES, _DISAGREE, _AMBIGUOUS, _TOO_FEW, _SETTLED


def review(
    data: Data,
    *,
    top: int | None = None,
    method: Any = _DEFAULT_METHOD,
    random_state: int = 0,
    reason: str | None = None,
    embed: str | None = None,
    pretrained: bool = False,
) -> pl.DataFrame:
    """List the items of `data` that are most worth more votes, most urgent first.

    The chance that a majority is wrong rests on the item's votes, on its prediction, and on how
    sharp the shares of all items prove to be. Where named annotators differ, it allows for who
    voted, as `sl.consensus` does. It is null where too few items have two votes to tell it.
    Predictions are out of fold, by `method`, a name or any classifier; this package's own are
    tuned on their grids. Items with no votes yet are ranked by the prediction alone.
    `reason` keeps only the items with that reason, and `top` only that many.
    `embed` and `pretrained` are as in `sl.train`.

    The columns are `id`, `reason`, `chance_majority_wrong`, `votes`, `majority`, `majority_share`
    and `predicted`; `consensus` if annotators are named; each text; and each label's count.
    With several questions there is a row for each item and question, and a last column `question`.
    """
    check_is_data(data, "review")
    if top is not None and top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    wanted = _REASONS if reason is None else [_reason_named(reason)]
    questions, embed = data, request(embed, pretrained)
    lists = [_all_items(own, method, random_state, embed) for own in questions.values()]
    listed = pl.concat(lists, how="diagonal_relaxed")
    if data.parts:
        asked = np.repeat(list(questions), [len(own) for own in lists])
        listed = listed.with_columns(pl.Series(unused("question", listed.columns), asked))
    listed = listed.sort(_URGENCY, descending=True, maintain_order=True).drop(_URGENCY)
    return listed.filter(pl.col("reason").is_in(wanted))[:top]


def _all_items(data: Data, method: Any, seed: int, embed: str | None) -> pl.DataFrame:
    if data.counts is None:
        raise InputError(
            f"{data.name} holds shares, which do not say how many people voted, so nothing tells "
            "whether more votes would overturn a majority. Give counts: each share times the "
            "item's number of votes."
        )
    estimator = make(method) if isinstance(method, str) else method
    if names_annotators(data) and method == _DEFAULT_METHOD:
        estimator = None  # the consensus has a quicker form of it, since it fits several times
    crossfit = Crossfit.of(data, estimator, seed, embed)
    grid = {} if crossfit is None else crossfit.grid
    modelled = None if crossfit is None else crossfit(data.y, data.weights)
    majority = targets.drawn_top_label(data.y)
    chance, least_voted = _by_shares(data.counts, modelled)
    unvoted = [] if data.unvoted is None else [_unvoted(data, crossfit, least_voted)]

    consensus, why = [], why_no_estimate(data.counts)
    if names_annotators(data):
        panel = panel_of(data)
        if crossfit is not None:
            crossfit.grid = grid  # the consensus is another target, with its own best settings
        found = blend(panel, np.random.default_rng(seed), crossfit)[0]
        consensus = [_top_labels(data, found).alias("consensus")]
        # With mostly lone votes there is little else to rank by than who cast them.
        if why or annotators_differ(panel):
            modelled = None if crossfit is None else crossfit.predicted
            majority = targets.drawn_top_label(targets.is_top(data.y) * (1 + found))
            chance = 1 - targets.degree_of(found, majority)
    listed = _voted(data, chance, majority, modelled).with_columns(consensus)
    listed = pl.concat([listed, *unvoted], how="diagonal_relaxed")
    listed = listed.with_columns(pl.col(_CHANCE).alias(_URGENCY))
    if why:
        say(f"Note: Items with under two votes are ranked, but are given no chance: {why}.")
        listed = listed.with_columns(pl.when(pl.col("votes") >= 2).then(_CHANCE))
    return _with_texts_and_counts(listed, data)


def _by_shares(counts: Array, modelled: Array | None) -> tuple[Array, TrueShares]:
    """The chance that each majority is wrong; and the shares of the items with the fewest votes.

    Of tied labels one is drawn by lot, so the chance is the mean over them.
    """
    chance, fitted = np.empty(len(counts)), []
    for rows in alike_items(counts):
        own, predicted = counts[rows], None if modelled is None else modelled[rows]
        fitted.append(TrueShares.fit(own, predicted).or_all_alike(own, predicted))
        tied, tops = np.nonzero(targets.is_top(targets.normalize(own)))
        predicted = None if predicted is None else predicted[tied]
        each = fitted[-1].chance_not_on_top(own[tied], predicted, tops)
        chance[rows] = np.bincount(tied, each) / np.bincount(tied)
    return chance, fitted[0]


def _reason_named(words: str) -> str:
    key = words.strip().lower().replace("-", " ").replace("_", " ")
    if len(found := [reason for reason in _REASONS if key in reason]) != 1:
        raise InputError(f"{words!r} does not name one reason. They are {listing(_REASONS)}.")
    return found[0]


def _voted(data: Data, chance: Array, majority: Array, modelled: Array | None) -> pl.DataFrame:
    """The items that have votes, in their order."""
    assert data.counts is not None
    votes = data.counts.sum(axis=1).round(6)
    return pl.DataFrame(
        {
            "id": pl.Series(data.ids, dtype=pl.String),
            "reason": _reasons(data.y, votes, chance, modelled),
            _CHANCE: chance.round(6),
            "votes": _whole(votes),
            "majority": pl.Series(data.labels).gather(majority),
            "majority_share": targets.degree_of(data.y, majority),
        }
    ).with_columns(predicted=_top_labels(data, modelled))


def _unvoted(data: Data, crossfit: Crossfit | None, shares: TrueShares) -> pl.DataFrame:
    """The items with no votes. Their predicted label stands in for a majority."""
    assert data.unvoted is not None
    X = data.unvoted.X
    modelled = None if crossfit is None else crossfit.predict_new(X, data.y, data.weights)
    expected = shares.common[None] if modelled is None else modelled
    chance = shares.chance_not_on_top(0 * expected, modelled, targets.top_label(expected))
    return pl.DataFrame({"id": data.unvoted.ids}).with_columns(
        reason=pl.lit(_NO_VOTES),
        chance_majority_wrong=np.resize(chance.round(6), len(data.unvoted.ids)),
        votes=0,
        predicted=_top_labels(data, modelled),
    )


def _with_texts_and_counts(listed: pl.DataFrame, data: Data) -> pl.DataFrame:
    """Add what a reviewer reads, and put the narrowest majorities first, which settles ties."""
    texts = readable_inputs(data.X)
    if data.unvoted is not None:
        more = readable_inputs(data.unvoted.X)
        texts = [pl.concat(parts) for parts in zip(texts, more, strict=True)]
    padding = (0, len(listed) - len(data.y))
    assert data.counts is not None
    counts = np.pad(_whole(data.counts), (padding, (0, 0)))
    columns = {cells.name: cells for cells in listed}
    for cells in (*texts, *map(pl.Series, data.labels, counts.T)):
        columns[unused(cells.name, columns)] = cells
    return pl.DataFrame(columns)[np.pad(targets.margin(data.y, 1), padding).argsort(kind="stable")]


def _top_labels(data: Data, probabilities: Array | None) -> pl.Series | pl.Expr:
    if probabilities is None:
        return pl.lit(None, pl.String)
    return pl.Series(data.labels).gather(targets.top_label(probabilities))


def _whole(counts: Array) -> Array:
    return counts if (counts % 1).any() else counts.astype(np.int64)


def _reasons(y: Array, votes: Array, chance: Array, modelled: Array | None) -> Array:
    in_doubt, enough = chance >= _SETTLED_CHANCE, votes >= _ENOUGH_VOTES
    disagree = np.zeros(len(y), bool)
    if modelled is not None:
        disagree = modelled.max(axis=1) >= 2 * (modelled * targets.is_top(y)).max(axis=1)
    is_ambiguous = enough & (in_doubt | (targets.margin(y, 1) < _NARROW_MARGIN))
    fits = {_DISAGREE: disagree, _AMBIGUOUS: is_ambiguous, _TOO_FEW: in_doubt | (votes < 3)}
    return np.select(list(fits.values()), list(fits), _SETTLED)
