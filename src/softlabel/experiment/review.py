"""Ranks items by how likely it is that more votes would overturn their majority."""

from collections import defaultdict
from typing import Any, Literal, NamedTuple, overload

import numpy as np
import polars as pl

from softlabel import targets
from softlabel._device import takes_device
from softlabel._progress import say
from softlabel._text import unused
from softlabel._types import Array
from softlabel.annotators.consensus import names_annotators, panel_of
from softlabel.annotators.crossfit import Crossfit
from softlabel.annotators.judged import Chances
from softlabel.crowd.bayes_error import alike_items, several_votes, why_no_estimate
from softlabel.crowd.habits import skills_differ
from softlabel.crowd.right_labels import OutOfFold, blend
from softlabel.crowd.true_shares import TrueShares
from softlabel.data import Data, DataOptions, Inputs
from softlabel.data.dataset import check_is_data
from softlabel.errors import InputError
from softlabel.estimators.registry import make
from softlabel.experiment.guesses import Guesses, parts_of, read_for, with_model_labels
from softlabel.experiment.label_studio_tasks import Tasks, tasks_of
from softlabel.experiment.predict import model_in
from softlabel.experiment.summary import readable_inputs
from softlabel.io.table import listing
from softlabel.model.fitted import Model
from softlabel.opinions.camps import find_camps, worth_of_a_vote
from softlabel.opinions.named_votes import NamedVotes
from softlabel.pretrained.frozen import request

FORMATS = ("table", "label-studio")
_DEFAULT_METHOD = "sa-bfgs"
_ENOUGH_VOTES = 10
# New items with votes, which show how far a saved model can be trusted.
_FEWEST_TO_TRY_A_MODEL = 10
_SETTLED_CHANCE = 0.05
_NARROW_MARGIN = 0.1
_CHANCE = "chance_majority_wrong"
_URGENCY, _SURE, _QUESTION = "\0urgency", "\0sure", "\0question"  # columns that are not shown
_NO_VOTES, _DISAGREE = "no votes", "model and annotators disagree"
_AMBIGUOUS, _TOO_FEW, _SETTLED = "truly ambiguous", "too few votes", "settled"
_REASONS = _NO_VOTES, _DISAGREE, _AMBIGUOUS, _TOO_FEW, _SETTLED


@overload
def review(data: Any, *, format: Literal["label-studio"], **others: Any) -> Tasks: ...
@overload
def review(data: Any, *, format: Literal["table"] = "table", **others: Any) -> pl.DataFrame: ...
@takes_device
def review(
    data: Any,
    *,
    model: Any = None,
    top: int | None = None,
    reason: str | None = None,
    format: str = "table",
    method: Any = _DEFAULT_METHOD,
    random_state: int = 0,
    embed: str | None = None,
    pretrained: bool = False,
    allow_drift: bool = False,
    device: str | None = None,
    **data_options: Any,
) -> pl.DataFrame | Tasks:
    """List the items of `data` that are most worth more votes, most urgent first.

    The chance that a majority is wrong rests on the item's votes, on its prediction, and on how
    sharp the shares of all items prove to be. Where named annotators differ, it allows for who
    voted, as `sl.consensus` does. It is null where too few items have two votes to tell it.
    Items with no votes yet are ranked by the prediction alone. With judges and no model, their
    corrected answers are the prediction, and the order is by how much one vote would teach.

    The columns are `id`, `reason`, `chance_majority_wrong`, `votes`, `majority`, `majority_share`
    and `predicted`; its `probability` if a model is given; `consensus` if annotators are named;
    each text; and each label's count. With several questions there is a row for each item and
    question, and a last column `question`.

    Args:
        data: What `sl.read` gives. With a model, also a file or frame of items, voted on or not.
        model: A fitted model or a model file, which then makes the predictions.
        top: How many rows to keep. None keeps all.
        reason: Keep only the rows with this reason. A part of its name will do.
        format: "label-studio" gives a list of tasks to import, whose `config` shows them.
        method: Without a model, what predicts out of fold: a name or any classifier. This
            package's own are tuned on their grids.
        random_state: The seed of the folds.
        embed: As in `sl.train`.
        pretrained: As in `sl.train`.
        allow_drift: Go on even if the inputs are plainly unlike those of the model's training.
        device: Where pretrained models run during this call, such as "cpu", "cuda:1" or "mps".
        **data_options: How to read a file or frame, where it differs from the model's training.
    """
    if format not in FORMATS:
        raise InputError(f"--format must be {' or '.join(FORMATS)}, not {format!r}.")
    if top is not None and top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    wanted = _REASONS if reason is None else [_reason_named(reason)]
    embed, given = request(embed, pretrained), DataOptions.from_keywords(data_options)
    if isinstance(data, Data) and data_options:
        raise InputError(f"The data is read already. Give {min(data_options)}= to sl.read.")
    if model is None:
        check_is_data(data, "review")
        if data.judges is not None and method != _DEFAULT_METHOD:
            raise InputError(
                "With --judges their answers make the predictions. Leave out --method."
            )
        labels, options = {question: own.labels for question, own in data.items()}, data.options
        lists = {q: _out_of_fold(own, method, random_state, embed) for q, own in data.items()}
    else:
        if given.judges:
            raise InputError("review ranks by --judges or by --model. Leave one of them out.")
        if (saved := model_in(model)) is None:
            raise InputError("--model takes a model that fit wrote, or that sl.train gave.")
        if embed is not None or method != _DEFAULT_METHOD:
            raise InputError("With --model nothing is trained. Name no method or pretrained model.")
        data = data if isinstance(data, Data) else read_for(saved, data, given)
        labels, options = saved.labels, DataOptions.from_dict(saved.data_options)
        options = data.options if isinstance(data, Data) else options.overridden_by(given)
        lists = _by_model(data, saved, random_state, allow_drift)
    everything = pl.concat(lists.values(), how="diagonal_relaxed")
    asked = pl.Series(np.repeat(list(lists), [len(own) for own in lists.values()]), dtype=pl.String)
    everything = everything.with_columns(asked.alias(_QUESTION))
    listed = everything.sort(_URGENCY, descending=True, maintain_order=True)
    listed = listed.filter(pl.col("reason").is_in(wanted))[:top]
    _say_what_is_listed(listed["reason"], len(everything), "" in lists)
    if format == "label-studio":
        return _tasks(listed, everything, data, labels, options)
    listed = listed.drop(_URGENCY, _SURE)
    if "" in lists:
        return listed.drop(_QUESTION)
    return listed.rename({_QUESTION: unused("question", listed.columns)})


def _say_what_is_listed(reasons: pl.Series, total: int, is_one_question: bool) -> None:
    counts = reasons.value_counts().sort("count", "reason", descending=True).rows()
    summary = ", ".join(f"{count:,} {why}" for why, count in counts) or "none has that reason"
    what = "items" if is_one_question else "pairs of item and question"
    say(f"Listed {len(reasons):,} of {total:,} {what}: {summary}.")


def _tasks(
    listed: pl.DataFrame,
    everything: pl.DataFrame,
    items: Data | Inputs,
    labels: dict[str, list[str]],
    options: DataOptions,
) -> Tasks:
    ids, answers = listed["id"].implode(), defaultdict[str, dict[str, tuple[str, float]]](dict)
    own = everything.filter(pl.col("id").is_in(ids)).select("id", _QUESTION, "predicted", _SURE)
    for item, question, label, probability in own.drop_nulls().iter_rows():
        answers[item][question] = label, probability
    frames = []
    for part in parts_of(items):
        inputs = list(part.X) if isinstance(part.X, pl.DataFrame) else []
        frame = pl.DataFrame([pl.Series("\0id", part.ids, pl.String), *inputs])
        frames.append(frame.filter(pl.col("\0id").is_in(ids)))
    rows = listed.select("id", "reason", _CHANCE, question=pl.col(_QUESTION).replace("", None))
    return tasks_of(rows.iter_rows(named=True), answers, pl.concat(frames), labels, options)


def _check_counts(data: Data) -> Array:
    if data.counts is None:
        raise InputError(
            f"{data.name} holds shares, which do not say how many people voted, so nothing tells "
            "whether more votes would overturn a majority. Give counts: each share times the "
            "item's number of votes."
        )
    return data.counts


def _telling_counts(data: Data) -> tuple[Array, bool]:
    """The counts at their worth in independent votes, and whether annotators fall into camps."""
    counts = _check_counts(data)
    if not names_annotators(data):
        return counts, False
    votes = NamedVotes.of(data)
    worth = np.where(several_votes(counts)[:, None], worth_of_a_vote(votes), 1)
    return worth * counts, find_camps(votes) is not None


def _out_of_fold(data: Data, method: Any, seed: int, embed: str | None) -> pl.DataFrame:
    """One question's items, by models that are trained on the other items."""
    counts, has_camps = _telling_counts(data)
    if data.judges is not None:
        return _by_judges(data, counts, seed, embed)
    estimator = make(method) if isinstance(method, str) else method
    if names_annotators(data) and method == _DEFAULT_METHOD:
        estimator = None  # the consensus has a quicker form of it, since it fits several times
    crossfit = Crossfit.of(data, estimator, seed, embed)
    grid = {} if crossfit is None else crossfit.grid
    modelled = None if crossfit is None else crossfit(data.y, data.weights)
    chance, least_voted = _by_shares(counts, modelled)
    unvoted = []
    if data.unvoted is not None:
        X = data.unvoted.X
        guessed = None if crossfit is None else crossfit.predict_new(X, data.y, data.weights)
        unvoted.append(_unvoted(data.unvoted.ids, data.labels, guessed, least_voted))
    if crossfit is not None:
        crossfit.grid = grid  # the consensus is another target, with its own best settings
    chance, majority, found = _by_who_voted(data, chance, least_voted, seed, crossfit, has_camps)
    if found.is_used and crossfit is not None:
        modelled = crossfit.predicted
    listed = _voted(data, chance, majority, modelled, modelled).with_columns(found.column)
    return _finished([listed, *unvoted], data)


def _by_judges(data: Data, counts: Array, seed: int, embed: str | None) -> pl.DataFrame:
    """The items by the judges' corrected answers, first where a vote would teach the most."""
    chances = Chances.of(data, embed, seed)
    voted, rest = np.split(chances.before, [len(data.y)])
    chance, least_voted = _by_shares(counts, voted)
    parts = [_voted(data, chance, targets.drawn_top_label(data.y), voted, voted)]
    if data.unvoted is not None:
        parts.append(_unvoted(data.unvoted.ids, data.labels, rest, least_voted))
        say("Note: Votes on these items will be no random sample, so keep them apart for estimate.")
    listed = pl.concat(parts, how="diagonal_relaxed")
    urgency = pl.Series(_URGENCY, chances.worth_of_a_vote().round(9))
    return _finished([_with_probability(listed).with_columns(urgency)], data)


def _by_model(
    items: Data | Inputs, model: Model, seed: int, allow_drift: bool
) -> dict[str, pl.DataFrame]:
    """Each question's items, by a saved model. Its word on training items is no evidence."""
    guesses, lists = Guesses.of(model, items, allow_drift), {}
    if not isinstance(items, Data):
        for question, labels in model.labels.items():
            listed = _unvoted(items.ids, labels, guesses.predicted[question], None)
            votes = np.zeros((0, len(labels)))
            lists[question] = _with_texts_and_counts(
                _with_probability(listed), [items], labels, votes
            )
        return lists
    for question, data in with_model_labels(model, items).items():
        counts, has_camps = _telling_counts(data)
        predicted, is_new = guesses.on(question, data.ids)
        is_trusted = is_new & (is_new.sum() >= _FEWEST_TO_TRY_A_MODEL)
        chance = np.zeros(len(counts))
        if not is_trusted.all():
            chance, shares = _by_shares(counts, None)
        if is_trusted.any():
            chance[is_new], shares = _by_shares(counts[is_new], predicted[is_new])
        prior = np.where(is_trusted[:, None], predicted, data.y.mean(axis=0))
        out_of_fold = (lambda _, prior=prior: prior) if is_trusted.any() else None
        chance, majority, found = _by_who_voted(data, chance, shares, seed, out_of_fold, has_camps)
        honest = np.where(is_new[:, None], predicted, data.y)
        parts = [_voted(data, chance, majority, predicted, honest)]
        if data.unvoted is not None:
            # They get no chance. From the prediction alone it comes out too low.
            guessed = guesses.on(question, data.unvoted.ids)[0]
            parts.append(_unvoted(data.unvoted.ids, data.labels, guessed, None))
        parts = [*map(_with_probability, parts)]
        lists[question] = _finished([parts[0].with_columns(found.column), *parts[1:]], data)
    return lists


def _with_probability(listed: pl.DataFrame) -> pl.DataFrame:
    return listed.with_columns(probability=pl.col(_SURE).round(6))


class _Found(NamedTuple):
    """The consensus as no column or one, and whether the chances are from it."""

    column: list[pl.Series | pl.Expr]
    is_used: bool


def _by_who_voted(
    data: Data,
    chance: Array,
    shares: TrueShares,
    seed: int,
    out_of_fold: OutOfFold | None,
    has_camps: bool,
) -> tuple[Array, Array, _Found]:
    """The chances and the majorities: the consensus's, where annotators differ in skill."""
    if not names_annotators(data):
        return chance, targets.drawn_top_label(data.y), _Found([], False)
    panel = panel_of(data)
    found = blend(panel, np.random.default_rng(seed), out_of_fold)[0]
    column = [_top_labels(data.labels, found).alias("consensus")]
    # Camps differ in opinion, so neither is the careless one that more votes would overrule.
    differ_in_skill = not has_camps and skills_differ(panel)
    # With mostly lone votes there is little else to rank by than who cast them.
    if not (why_no_estimate(data.counts) or differ_in_skill):
        return chance, targets.drawn_top_label(data.y), _Found(column, False)
    majority = targets.drawn_top_label(targets.is_top(data.y) * (1 + found))
    by_skill = 1 - targets.degree_of(found, majority)
    # The consensus takes every item to have a clear label. Where some are borderline, it lets the
    # inputs overrule votes too readily, which the shares do not.
    has_both = out_of_fold is not None and not why_no_estimate(data.counts)
    doubt = has_both * (1 - shares.all_alike) / 2
    return (1 - doubt) * by_skill + doubt * chance, majority, _Found(column, True)


def _finished(parts: list[pl.DataFrame], data: Data) -> pl.DataFrame:
    """One list of the items with votes and those without."""
    listed = pl.concat(parts, how="diagonal_relaxed")
    if why := why_no_estimate(data.counts):
        say(f"Note: Items with under two votes are ranked, but are given no chance: {why}.")
        listed = listed.with_columns(pl.when(pl.col("votes") >= 2).then(_CHANCE))
    return _with_texts_and_counts(listed, parts_of(data), data.labels, _check_counts(data))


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


def _voted(
    data: Data, chance: Array, majority: Array, modelled: Array | None, honest: Array | None
) -> pl.DataFrame:
    """The items that have votes, in their order. Only `honest` predictions may dispute them."""
    votes = _check_counts(data).sum(axis=1).round(6)
    return pl.DataFrame(
        {
            "id": pl.Series(data.ids, dtype=pl.String),
            "reason": _reasons(data.y, votes, chance, honest),
            _CHANCE: chance.round(6),
            "votes": _whole(votes),
            "majority": pl.Series(data.labels).gather(majority),
            "majority_share": targets.degree_of(data.y, majority),
            _URGENCY: chance.round(6),
        }
    ).with_columns(**_predictions(data.labels, modelled))


def _unvoted(
    ids: list[str], labels: list[str], modelled: Array | None, shares: TrueShares | None
) -> pl.DataFrame:
    """The items with no votes. Their predicted label stands in for a majority.

    Only other items' votes tell how often it is on top, so without `shares` there is no chance.
    """
    if shares is None:
        assert modelled is not None
        urgency = 1 - modelled.max(axis=1)
    else:
        expected = shares.common[None] if modelled is None else modelled
        urgency = shares.chance_not_on_top(0 * expected, modelled, targets.top_label(expected))
    urgent, nothing = pl.Series(np.resize(urgency.round(6), len(ids))), pl.lit(None, pl.Float64)
    return pl.DataFrame({"id": pl.Series(ids, dtype=pl.String)}).with_columns(
        reason=pl.lit(_NO_VOTES),
        chance_majority_wrong=nothing if shares is None else urgent,
        votes=pl.lit(0, pl.Int64),
        majority=pl.lit(None, pl.String),
        majority_share=nothing,
        **{_URGENCY: urgent, **_predictions(labels, modelled)},
    )


def _predictions(labels: list[str], modelled: Array | None) -> dict[str, Any]:
    sure = pl.lit(None, pl.Float64) if modelled is None else pl.Series(modelled.max(axis=1))
    return {"predicted": _top_labels(labels, modelled), _SURE: sure}


def _with_texts_and_counts(
    listed: pl.DataFrame, parts: list[Data | Inputs], labels: list[str], counts: Array
) -> pl.DataFrame:
    """Add what a reviewer reads, and put the narrowest majorities first, which settles ties."""
    texts = map(pl.concat, zip(*(readable_inputs(part.X) for part in parts), strict=True))
    padding = (0, len(listed) - len(counts))
    margins = targets.margin(targets.normalize(counts), 1) if len(counts) else np.zeros(0)
    counts = np.pad(_whole(counts), (padding, (0, 0)))
    columns = {cells.name: cells for cells in listed}
    for cells in (*texts, *map(pl.Series, labels, counts.T)):
        columns[unused(cells.name, columns)] = cells
    return pl.DataFrame(columns)[np.pad(margins, padding).argsort(kind="stable")]


def _top_labels(labels: list[str], probabilities: Array | None) -> pl.Series | pl.Expr:
    if probabilities is None:
        return pl.lit(None, pl.String)
    return pl.Series(labels).gather(targets.top_label(probabilities))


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
