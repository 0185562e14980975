"""Learning how each person departs from the prediction for everyone.

A vote's scores are the log of the item's held-out prediction, plus some terms. A term is a trait
of the item, times a pattern over the labels, times a weight. The weight is the sum of everyone's,
the group's and the person's own, each drawn toward 0. Terms are tried in turn, and one stays only
if it predicts the votes on held-out items better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from softlabel._types import Array
from softlabel.matrices import summing
from softlabel.model.predictor import softmax
from softlabel.model.views import CONSTANT, POSITION, Terms, log_of

FOLDS, RANK = 5, 3
_VARIANCES = np.geomspace(1e-3, 10, 17)
_OF_EVERYONE = 0.25
_LEAST_GAIN = 1.0  # in standard errors, and in nats
_LEAST_IN_ALL = 2.0  # more, since one of several terms often passes by luck
_EVERYONE, _GROUPS, _PEOPLE = range(3)
_FIRST_UNITS = 2  # everyone, on the model's own held-out predictions and on a stand-in's


@dataclass(frozen=True)
class Votes:
    """Single votes, and what is known of their items without them.

    Attributes:
        item, person, label, weight: For each vote. The person is -1 where nobody is named.
        group_of: Each person's group, or -1.
        predicted: Items x labels, each from a model that did not learn from the item.
        is_own: The items where that model is the one that the terms will be added to.
        axes: Items x a few dense features of mean 0, which learned from no vote.
        clusters: A code for each item. Those that share one are held out together.
        scale: The number of each label, if they are ordered.
    """

    item: Array
    person: Array
    label: Array
    weight: Array
    group_of: Array
    predicted: Array
    is_own: Array
    axes: Array
    clusters: Array
    scale: Array | None = None

    @cached_property
    def levels(self) -> Array:
        """The level of each unit that has weights: everyone, each group, then each person."""
        sizes = _FIRST_UNITS, self.group_of.max(initial=-1) + 1, len(self.group_of)
        return np.repeat([_EVERYONE, _GROUPS, _PEOPLE], sizes)

    def units(self, rows: Array) -> Any:
        """Some votes x units: whose weights bear on each."""
        person, first_person = self.person[rows], len(self.levels) - len(self.group_of)
        group = np.r_[self.group_of, -1][person]
        columns = np.c_[~self.is_own[self.item[rows]], _FIRST_UNITS + group, first_person + person]
        has = np.c_[np.ones(len(rows), bool), group >= 0, person >= 0]
        parts = np.ones(has.sum()), columns[has], np.r_[0, np.cumsum(has.sum(axis=1))]
        return sparse.csr_array(parts, (len(rows), len(self.levels)))


class Learned(NamedTuple):
    """The terms, and their weights for each person and for a newcomer to each group.

    Attributes:
        directions: Axes x traits: what the terms of the inputs go by.
        kept: What the terms stand for, in words.
        held_out: Each vote's predicted distribution, from weights that did not learn from its item.
    """

    terms: Terms
    of_people: Array
    of_groups: Array
    directions: Array
    kept: list[str]
    held_out: Array


class _Sample:
    """Some of the votes, as one model's terms see them."""

    def __init__(self, votes: Votes, model: "_Model", rows: Array) -> None:
        items = votes.item[rows]
        self.terms, self.units, self.weight = model.terms, votes.units(rows), votes.weight[rows]
        traits = model.terms.traits(votes.predicted, votes.axes @ model.directions)
        # With few labels, sums along rows are several times as fast if columns lie together.
        self.base = np.asfortranarray(log_of(votes.predicted)[items])
        self.traits = np.asfortranarray(traits[items])
        self.said = np.zeros_like(self.base)
        self.said[np.arange(len(rows)), votes.label[rows]] = 1

    def predict(self, weights: Array) -> Array:
        each = np.asfortranarray(self.units @ weights)
        return softmax(self.terms.scores(self.base, self.traits, each))

    def losses(self, predicted: Array) -> Array:
        logs = np.log(predicted + 1e-300)
        return np.asarray(-self.weight * np.einsum("ij,ij->i", self.said, logs))

    def slopes(self, predicted: Array) -> Array:
        """Units x terms: how fast the log likelihood rises with each weight."""
        excess = (self.said - predicted) * self.weight[:, None]
        sharpening = np.einsum("ij,ij->i", excess, self.base) - excess @ self.terms.usual
        each = np.column_stack([sharpening, (self.terms.patterns @ excess.T).T * self.traits])
        return np.asarray(self.units.T @ each)

    def curvatures(self, predicted: Array) -> Array:
        """Units x terms: the diagonal of the Hessian."""
        own, patterns = self.base - self.terms.usual, self.terms.patterns.T
        sharpening = (predicted * own**2).sum(axis=1) - (predicted * own).sum(axis=1) ** 2
        rest = (predicted @ patterns**2 - (predicted @ patterns) ** 2) * self.traits**2
        each = np.maximum(np.column_stack([sharpening, rest]), 0) * self.weight[:, None]
        return np.asarray(self.units.T @ each)

    def best_weights(self, variances: Array, start: Array) -> Array:
        """The likeliest weights, where each is normal around 0. A variance of 0 holds it there."""
        is_free = variances > 0
        precision = 1 / variances[is_free]
        steps = (self.curvatures(self.predict(start))[is_free] + precision) ** -0.5
        weights = np.zeros(variances.shape)

        def objective(point: Array) -> tuple[float, Array]:
            weights[is_free] = free = point * steps
            predicted = self.predict(weights)
            loss = self.losses(predicted).sum() + precision @ free**2 / 2
            return loss, (precision * free - self.slopes(predicted)[is_free]) * steps

        # In these steps a slope is a number of standard errors, whatever the size of the data.
        options = {"maxiter": 60, "gtol": 0.02, "ftol": 1e-7}
        found = minimize(
            objective, start[is_free] / steps, jac=True, method="L-BFGS-B", options=options
        )
        weights[is_free] = found.x * steps
        return weights


@dataclass(frozen=True)
class _Model:
    """Terms, and units x terms of weights. The first term sharpens the item's prediction."""

    terms: Terms
    directions: Array
    weights: Array

    def with_terms(self, traits: Array, patterns: Array) -> "_Model":
        terms = replace(
            self.terms,
            trait_of=np.r_[self.terms.trait_of, traits].astype(np.int32),
            patterns=np.r_[self.terms.patterns, patterns],
        )
        return replace(self, terms=terms, weights=np.pad(self.weights, ((0, 0), (0, len(traits)))))


@dataclass(frozen=True)
class _Search:
    """A model for each fold, with the variances that they share and their held-out predictions."""

    votes: Votes
    folds: Array
    models: list[_Model]
    variances: Array  # levels x terms
    held_out: Array

    def samples(self) -> Iterator[tuple[_Model, _Sample, _Sample]]:
        for fold, model in enumerate(self.models):
            parts = np.flatnonzero(self.folds != fold), np.flatnonzero(self.folds == fold)
            yield model, _Sample(self.votes, model, parts[0]), _Sample(self.votes, model, parts[1])

    def fitted(self, variances: Array) -> "_Search":
        models, held_out = [], np.empty_like(self.held_out)
        for fold, (model, train, test) in enumerate(self.samples()):
            weights = train.best_weights(variances[self.votes.levels], model.weights)
            models.append(replace(model, weights=weights))
            held_out[self.folds == fold] = test.predict(weights)
        return replace(self, models=models, variances=variances, held_out=held_out)

    def trying(self, level: int, blocks: list[list[int]]) -> "_Search | None":
        """With these terms free at one level, if that predicts better. A block shares a variance.

        Each variance is the one at which a Newton step would gain most on the held-out votes.
        """
        units = np.flatnonzero(self.votes.levels == level)
        if not len(units) or not blocks:
            return None
        gains = np.zeros((len(_VARIANCES), self.variances.shape[1]))
        for model, *samples in self.samples():
            predicted = [one.predict(model.weights) for one in samples]
            pairs = list(zip(samples, predicted, strict=True))
            slope, held_slope = (one.slopes(p)[units] for one, p in pairs)
            curve, held_curve = (one.curvatures(p)[units] for one, p in pairs)
            for gain, variance in zip(gains, _VARIANCES, strict=True):
                step = slope / (curve + 1 / variance)
                gain += (step * held_slope - step**2 * held_curve / 2).sum(axis=0)
        variances = self.variances.copy()
        for block in blocks:
            if (gain := gains[:, block].sum(axis=1)).max() > _LEAST_GAIN:
                variances[level, block] = _VARIANCES[gain.argmax()]
        if np.array_equal(variances, self.variances):
            return None
        tried = self.fitted(variances)
        return tried if tried.beats(self.held_out) else None

    def beats(self, other: Array, errors: float = _LEAST_GAIN) -> bool:
        """Whether the held-out predictions are better than these, by so many standard errors."""
        votes, said = self.votes, (np.arange(len(other)), self.votes.label)
        gains = votes.weight * (log_of(self.held_out)[said] - log_of(other)[said])
        gains = np.bincount(votes.clusters[votes.item], gains)
        return bool(gains.sum() > errors * max(np.sqrt(len(gains)) * gains.std(), 1))

    def tells_people_apart(self, errors: float, first_term: int = 0) -> bool:
        """Whether the terms from that one on do better than with the same weights for everyone.

        Otherwise they only mend the item's prediction, such as one that is too sure.
        """
        variances = self.variances.copy()
        variances[:, first_term:] = 0
        variances[_EVERYONE, first_term:] = _OF_EVERYONE
        return self.beats(self.fitted(variances).held_out, errors)

    def with_tastes(self) -> "_Search":
        models = [
            _with_tastes(self.votes, model, self.folds != f) for f, model in enumerate(self.models)
        ]
        return replace(self, models=models, variances=np.pad(self.variances, ((0, 0), (0, RANK))))


def learn(votes: Votes, rng: np.random.Generator) -> Learned | None:
    """None if people are not shown to differ, so that everyone gets the item's own prediction."""
    n_clusters = int(votes.clusters.max()) + 1
    if n_clusters < 2 or not len(votes.group_of):
        return None
    folds = (rng.permutation(n_clusters) % FOLDS)[votes.clusters[votes.item]]
    terms, steps = _plain_terms(votes)
    variances = np.zeros((3, 1 + len(terms.patterns)))
    variances[_EVERYONE] = _OF_EVERYONE
    blank = _Model(terms, np.zeros((votes.axes.shape[1], 0)), 0 * variances[votes.levels])
    as_given = votes.predicted[votes.item]
    search = _Search(votes, folds, [blank] * min(FOLDS, n_clusters), variances, as_given)
    search, kept = search.fitted(variances), []

    def attempt(start: _Search, name: str, blocks: list[list[int]]) -> _Search | None:
        best = None
        for level, whose in ((_GROUPS, "group"), (_PEOPLE, "person")):
            if (better := (best or start).trying(level, blocks)) is not None:
                kept.append(f"each {whose}'s {name}")
                best = better
        return best

    for name, blocks in steps:
        search = attempt(search, name, blocks) or search
    width = variances.shape[1]
    if votes.axes.shape[1]:
        blocks, n_plain = [[width + place] for place in range(RANK)], len(kept)
        search = attempt(search.with_tastes(), "response to the inputs", blocks) or search
        if kept[n_plain:] and not search.tells_people_apart(_LEAST_GAIN, width):
            del kept[n_plain:]
    is_better = (
        kept and search.beats(as_given, _LEAST_IN_ALL) and search.tells_people_apart(_LEAST_IN_ALL)
    )
    return _on_all_votes(search, blank, kept, rng) if is_better else None


def _on_all_votes(
    search: _Search, blank: _Model, kept: list[str], rng: np.random.Generator
) -> Learned:
    votes, variances = search.votes, search.variances[search.votes.levels]
    rows, width = np.arange(len(votes.item)), blank.weights.shape[1]
    start = np.mean([model.weights[:, :width] for model in search.models], axis=0)
    sample = _Sample(votes, blank, rows)
    model = replace(blank, weights=sample.best_weights(variances[:, :width], start))
    if variances.shape[1] > width:
        model = _with_tastes(votes, model, np.ones(len(rows), bool))
        sample = _Sample(votes, model, rows)
        model = replace(model, weights=sample.best_weights(variances, model.weights))
    weights, is_group = model.weights, votes.levels == _GROUPS
    of_groups = np.r_[weights[is_group], 0 * weights[:1]]
    of_people = weights[0] + of_groups[votes.group_of] + weights[votes.levels == _PEOPLE]
    of_groups = of_groups[:0]
    if search.variances[_GROUPS].any():
        newcomers = _of_newcomers(votes, sample, weights, search.variances, rng)
        of_groups = newcomers[0] + newcomers[is_group]
    return Learned(model.terms, of_people, of_groups, model.directions, kept, search.held_out)


def _of_newcomers(
    votes: Votes, sample: _Sample, weights: Array, variances: Array, rng: np.random.Generator
) -> Array:
    """The weights that best match the mean prediction over each group's possible members.

    That is less sure than the prediction for its typical member, whose own weights are 0.
    """
    shared = weights * (votes.levels != _PEOPLE)[:, None]
    typical, sample.said = sample.units @ shared, np.zeros_like(sample.said)
    own = rng.normal(size=typical.shape) * np.sqrt(variances[_PEOPLE])
    for each in (typical + own, typical - own):
        sample.said += softmax(sample.terms.scores(sample.base, sample.traits, each)) / 2
    is_free = (variances[votes.levels] > 0) & (votes.levels != _PEOPLE)[:, None]
    return sample.best_weights(is_free * _VARIANCES[-1], shared)


def _plain_terms(votes: Votes) -> tuple[Terms, list[tuple[str, list[list[int]]]]]:
    """The terms that need no inputs; and the steps in which they are tried, as blocks of terms."""
    predicted, n_labels = votes.predicted, votes.predicted.shape[1]
    usual, places = log_of(predicted).mean(axis=0), np.zeros(n_labels)
    traits, each = [CONSTANT] * n_labels, list(range(1, n_labels + 1))
    patterns = np.eye(n_labels)
    steps = [("leaning", [each]), ("closeness to the rest", [[0]])]
    if n_labels == 2:
        patterns, traits, steps[0] = np.array([[-0.5, 0.5]]), [CONSTANT], ("leaning", [[1]])
    elif votes.scale is not None:
        ranks = np.argsort(np.argsort(votes.scale))
        line = (ranks - ranks.mean()) / ranks.std()
        patterns = np.r_[patterns, [line, line**2 - 1, line]]
        traits += [CONSTANT, CONSTANT, POSITION]
        height, ends, reach = range(n_labels + 1, n_labels + 4)
        steps = [
            ("leaning", [[height]]),
            ("use of the scale's ends", [[ends]]),
            ("favourite points", [each]),
            ("closeness to the rest", [[0], [reach]]),
        ]
        positions = predicted @ line
        places = (line - positions.mean()) / max(positions.std(), 0.05)
    return Terms(usual, places, np.array(traits, np.int32), patterns), steps


def _with_tastes(votes: Votes, model: _Model, is_used: Array) -> _Model:
    """With the terms of the inputs along which people depart most from the model: low in rank."""
    rows = np.flatnonzero(is_used)
    sample, person = _Sample(votes, model, rows), votes.levels == _PEOPLE
    predicted, by_person = sample.predict(model.weights), sample.units[:, person].T.tocsr()
    excess = (sample.said - predicted) * sample.weight[:, None]
    # The few ways in which a vote can be off: along the scale, or else the commonest.
    if model.terms.places.any():
        ways = model.terms.patterns[-1:]
    else:
        ways = np.linalg.eigh(excess.T @ excess)[1].T[::-1][: min(RANK, excess.shape[1] - 1)]
    items = summing(votes.item[rows], len(votes.axes)).T
    slopes = np.hstack(
        [by_person.multiply(off) @ items @ votes.axes for off in (excess @ ways.T).T]
    )
    # A busy person's slopes are large by chance alone, and everyone's mean is no taste.
    shares = by_person @ sample.weight
    slopes -= np.outer(shares, slopes.sum(axis=0) / max(shares.sum(), 1))
    slopes /= np.sqrt(shares + np.median(shares) + 1)[:, None]
    strongest = np.linalg.eigh(slopes.T @ slopes)[1].T[::-1][:RANK]
    directions, patterns = np.zeros((votes.axes.shape[1], RANK)), np.zeros((RANK, ways.shape[1]))
    for place, joint in enumerate(strongest):
        left, _, right = np.linalg.svd(joint.reshape(len(ways), -1), full_matrices=False)
        directions[:, place] = right[0] / max((votes.axes @ right[0]).std(), 1e-6)
        patterns[place] = left[:, 0] @ ways
    traits = POSITION + 1 + np.arange(RANK)
    return replace(model.with_terms(traits, patterns), directions=directions)
