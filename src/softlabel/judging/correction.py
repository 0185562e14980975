"""Predicting the people's vote from judges' answers.

Judges share their mistakes, so they are not counted as votes. Their answers are the inputs of a
softmax that learns from the items that people voted on too. Those are few, so each judge is drawn
toward what holds for all of them, by as much as held-out votes bear out.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from softlabel import matrices, stats
from softlabel._types import Array
from softlabel.data.answers import Answers
from softlabel.solvers.lbfgs import Stopping, minimize
from softlabel.solvers.training_set import assign_folds

FOLDS = 5
_MOST_CELLS, _FEWEST_ITEMS, _BLOCK_CELLS = 50_000, 1000, 2**16  # cells are items x labels
_MOST_COLUMNS = 400
_FEWEST_ANSWERS = 5
_MOST_PANELS, _LEAST_SHARE = 6, 0.01
_STOPPING = Stopping(tol=1e-4, max_iter=100, convex=True)


class Spreads(NamedTuple):
    """The prior's standard deviation for each kind of weight.

    Attributes:
        common: How far all judges' answers speak for the labels that they name.
        own: How far one judge differs from that.
        table: What an answer says of the other labels, such as "a 3 is often a 4".
        inputs: What the item's other inputs add.
    """

    common: float
    own: float
    table: float
    inputs: float = 0.0


_NO_JUDGES = Spreads(0, 0, 0)
_SETTINGS = (
    _NO_JUDGES,
    *(Spreads(2, own, table) for own in (0.15, 0.5) for table in (0.07, 0.2, 0.6)),
    Spreads(2, 2, 0.07),  # one judge is far better than the others
    Spreads(2, 0.5, 2),  # the judges use other words, or another scale
)
_INPUT_SPREADS = (0.5, 1.5, 4.5)
_BIAS = 1.5


class _Features(NamedTuple):
    """`matched` is items x labels x weights that all labels share; `plain` has weights by label."""

    matched: Array
    plain: Array


@dataclass(frozen=True)
class _Encoding:
    """From answers and inputs to centred features. A silent judge gives its usual answers.

    Each factor on a feature scales its prior. They were set on simulated judges.
    """

    usual: Array  # judges x choices
    columns: Array  # those of the tables that enough voted items fill
    has_doubts: bool
    matched_kinds: list[str]
    plain_kinds: list[str]
    centre: Array | float = 0.0

    @classmethod
    def of(cls, answers: Answers, inputs: Array) -> Self:
        n_answers = np.maximum(answers.answered.sum(axis=0), 1)
        totals = np.array([own.sum(axis=0) for own in answers.shares])
        totals = totals.reshape(len(answers.names), len(answers.choices))
        filled = np.r_[totals.sum(axis=0), totals.ravel()]
        columns = np.argsort(-filled, kind="stable")[:_MOST_COLUMNS]
        has_doubts = any((own.data < 1).any() for own in answers.shares)
        usual, columns = totals / n_answers[:, None], columns[filled[columns] > 0.5]
        encoding = cls(usual, columns, has_doubts, [], [])
        matched, plain = encoding._blocks(answers, inputs)
        return replace(
            encoding,
            matched_kinds=[kind for kind, _ in matched],
            plain_kinds=[kind for kind, block in plain for _ in range(block.shape[1])],
            centre=np.hstack([block.mean(axis=0) * (kind != "bias") for kind, block in plain]),
        )

    def __call__(self, answers: Answers, inputs: Array) -> _Features:
        matched, plain = self._blocks(answers, inputs)
        stacked = np.zeros((len(inputs), answers.n_labels, len(matched)))
        for place, (_, block) in enumerate(matched):
            stacked[:, :, place] = block
        return _Features(stacked, np.hstack([block for _, block in plain]) - self.centre)

    def _blocks(
        self, answers: Answers, inputs: Array
    ) -> tuple[list[tuple[str, Array]], list[tuple[str, Array]]]:
        plain = [("bias", np.ones((len(inputs), 1))), ("inputs", inputs)]
        if not answers.names:
            return [], plain
        n_labels, silent = answers.n_labels, ~answers.answered
        usual = self.usual[:, :n_labels]
        each = np.array([own.toarray() for own in answers.shares])
        named = each[:, :, :n_labels].copy()
        each += silent.T[:, :, None] * self.usual[:, None]
        filled = each[:, :, :n_labels]
        matched = _for_all_and_each(filled - usual[:, None])
        logs = np.log(filled.mean(axis=0) + 0.1) - np.log(usual.mean(axis=0) + 0.1)
        matched.append(("common", 0.3 * logs))
        # What a probability adds to an answer lies in its smallest digits. Labels give zeros.
        doubts = np.log1p(named / 0.001) / np.log1p(1000) - named
        matched += _for_all_and_each(2 * doubts) if self.has_doubts else []
        plain.append(("table", np.hstack([2 * each.mean(axis=0), *each])[:, self.columns]))
        if answers.values is not None:
            scale = answers.values[:n_labels]
            middle, half = (scale.max() + scale.min()) / 2, np.ptp(scale) / 2
            places = np.clip(np.nan_to_num((answers.values - middle) / half), -1.5, 1.5)
            ratings = (each - self.usual[:, None]) @ places
            matched += _for_all_and_each(0.7 * ratings[:, :, None] * places[:n_labels])
        return matched, plain


def _for_all_and_each(of_judges: Array) -> list[tuple[str, Array]]:
    return [("common", of_judges.mean(axis=0)), *(("own", own) for own in of_judges)]


class _Weights(NamedTuple):
    """Of one model for each fold that was held out, and last of the model of all items."""

    matched: Array  # weights x models
    plain: Array  # features x labels x models

    def log_probabilities(self, features: _Features, models: slice = slice(None)) -> Array:
        """Items x labels x models."""
        matched, plain = self.matched[:, models], self.plain[:, :, models]
        n_items, n_labels, n_matched = features.matched.shape
        shape = n_items, n_labels, matched.shape[1]
        logits = (features.matched.reshape(n_items * n_labels, n_matched) @ matched).reshape(shape)
        logits += (features.plain @ plain.reshape(len(plain), -1)).reshape(shape)
        logits -= logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def _fitted(
    features: _Features, encoding: _Encoding, spreads: Spreads, y: Array, weights: Array
) -> _Weights:
    """The likeliest weights. `weights` is items x models, with 0 for an item that is held out."""
    of_kind = spreads._asdict() | {"bias": _BIAS}
    (n_items, n_labels), n_models, whole = y.shape, weights.shape[1], weights[:, -1]
    matched = features.matched.reshape(n_items * n_labels, features.matched.shape[2])

    def prior(kinds: list[str], rows: Array, worth: Array) -> tuple[Array, Array, Array]:
        """The spreads, which of them are not 0, and about the inverse Hessian in their units."""
        spread = np.array([of_kind[kind] for kind in kinds], float)
        scaled = rows * spread
        curvature = scaled.T @ (scaled * worth[:, None]) * (0.5 / n_labels)
        return spread, scaled, np.linalg.inv(curvature + np.eye(len(spread)))

    centred = features.matched - features.matched.mean(axis=1, keepdims=True)
    spread_a, A, inverse_a = prior(
        encoding.matched_kinds, centred.reshape(matched.shape), np.repeat(whole, n_labels)
    )
    spread_b, B, inverse_b = prior(encoding.plain_kinds, features.plain, whole)
    scaled, cut = _Features(A.reshape(centred.shape), B), len(spread_a) * n_models
    aimed = y[:, :, None] * weights[:, None]

    def parts(point: Array) -> tuple[Array, Array]:
        return point[:cut].reshape(-1, n_models), point[cut:].reshape(len(spread_b), -1)

    def objective(point: Array) -> tuple[float, Array]:
        a, b = parts(point)
        logs = _Weights(a, b.reshape(-1, n_labels, n_models)).log_probabilities(scaled)
        errors = np.exp(logs) * weights[:, None] - aimed
        slopes = A.T @ errors.reshape(-1, n_models), B.T @ errors.reshape(n_items, -1)
        value = point @ point / 2 - np.vdot(aimed, logs)
        return float(value), point + np.concatenate([slope.ravel() for slope in slopes])

    def precondition(gradient: Array) -> Array:
        a, b = parts(gradient)
        return np.concatenate([(inverse_a @ a).ravel(), (inverse_b @ b).ravel()])

    start = np.zeros(cut + len(spread_b) * n_labels * n_models)
    a, b = parts(minimize(objective, start, precondition, _STOPPING).point)
    return _Weights(a * spread_a[:, None], (b * spread_b[:, None]).reshape(-1, n_labels, n_models))


@dataclass(frozen=True)
class Correction:
    """A mixture of softmaxes, each weighed by how well it predicted held-out votes.

    Attributes:
        held_out: Voted items x labels, each row from models that did not see that item's votes.
        helps: Whether the judges' answers clearly tell something of the votes.
    """

    encoding: _Encoding
    members: list[tuple[float, _Weights]]
    held_out: Array
    helps: bool

    @classmethod
    def fit(
        cls, answers: Answers, inputs: Array, y: Array, worth: Array, groups: Array, seed: int
    ) -> Self:
        """Learn from the voted items. `worth` is how many independent votes each one is worth.

        `inputs` is dense, with rows of about unit length. It may have no columns.
        """
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(y))
        most = max(_MOST_CELLS // y.shape[1], _FEWEST_ITEMS)
        rows, spare = np.sort(order[:most]), order[most:]
        own = answers.take(rows)
        encoding = _Encoding.of(own, inputs[rows])
        features = encoding(own, inputs[rows])
        codes = groups[rows] if len(np.unique(groups[rows])) < len(rows) else None
        folds = assign_folds(np.zeros(len(rows), int), codes, FOLDS, rng)
        weights = worth[rows, None] * (folds[:, None] != np.arange(FOLDS + 1))
        tried: dict[Spreads, tuple[float, _Weights, Array]] = {}

        def attempt(spreads: Spreads) -> None:
            fitted = _fitted(features, encoding, spreads, y[rows], weights)
            logs = fitted.log_probabilities(features)[np.arange(len(rows)), :, folds]
            tried[spreads] = float(worth[rows] @ (y[rows] * logs).sum(axis=1)), fitted, np.exp(logs)

        for spreads in _SETTINGS if answers.names else [_NO_JUDGES]:
            attempt(spreads)
        best = max(tried, key=lambda spreads: tried[spreads][0])
        for spread in _INPUT_SPREADS if inputs.shape[1] else ():
            attempt(best._replace(inputs=spread))
        scores, models, predictions = zip(*tried.values(), strict=True)
        shares = special.softmax(np.array(scores))
        shares = np.where(shares < 0.01, 0, shares) / shares[shares >= 0.01].sum()
        held_out = np.empty_like(y)
        held_out[rows] = np.tensordot(shares, predictions, 1)
        members = [(float(s), model) for s, model in zip(shares, models, strict=True) if s]
        gains = (y[rows] * np.log(tried[best][2] / tried[_NO_JUDGES][2])).sum(axis=1)
        test = stats.paired_t(np.bincount(np.unique(groups[rows], return_inverse=True)[1], gains))
        helps = stats.outcome(test.mean, test.p_value) == "win"
        correction = cls(encoding, members, held_out, helps)
        held_out[spare] = correction.predict(answers.take(spare), inputs[spare])
        return correction

    def predict(self, answers: Answers, inputs: Array) -> Array:
        """Items x labels: the chance of each label in a person's vote."""
        found = np.zeros((len(inputs), answers.n_labels))
        for part in matrices.row_slices(len(found), 1 + _BLOCK_CELLS // len(answers.choices) // 4):
            features = self.encoding(answers.take(np.arange(len(found))[part]), inputs[part])
            for share, weights in self.members:
                found[part] += share * np.exp(
                    weights.log_probabilities(features, slice(-1, None))[:, :, 0]
                )
        return found


@dataclass(frozen=True)
class Corrections:
    """A correction of all judges, and one for each smaller panel that is left to answer alone.

    A dear judge may have answered the voted items and little else. What was learned beside it
    would trust the others too little.

    Attributes:
        panels: Corrections x judges: who is heard. The first panel has all who can be corrected.
    """

    panels: Array
    corrections: list[Correction]

    @classmethod
    def fit(
        cls,
        answers: Answers,
        inputs: Array,
        y: Array,
        worth: Array,
        groups: Array,
        seed: int,
        wanted: Array,
    ) -> Self:
        """As `Correction.fit`. `wanted` is items x judges: who answered those to predict for."""
        answered = answers.answered
        known = answered.sum(axis=0) >= _FEWEST_ANSWERS
        found, sizes = np.unique(wanted & known, axis=0, return_counts=True)
        panels = [known]
        for place in np.argsort(-sizes, kind="stable")[:_MOST_PANELS]:
            share = ((answered & known) == found[place]).all(axis=1).mean()
            is_new = sizes[place] / len(wanted) > max(2 * share, _LEAST_SHARE)
            panels += [found[place]] * bool(is_new and (found[place] != known).any())
        fitted = [Correction.fit(answers.by(one), inputs, y, worth, groups, seed) for one in panels]
        return cls(np.array(panels), fitted)

    @property
    def held_out(self) -> Array:
        return self.corrections[0].held_out

    def helps(self, answers: Answers) -> Array:
        """A mask of the items whose judges are shown to tell something of the votes."""
        helps = np.array([correction.helps for correction in self.corrections])
        return np.asarray(
            helps[self.places(answers)] & (answers.answered & self.panels[0]).any(axis=1)
        )

    def predict(self, answers: Answers, inputs: Array) -> Array:
        """Items x labels: the chance of each label in a person's vote."""
        places, found = self.places(answers), np.empty((len(inputs), answers.n_labels))
        for place, (panel, correction) in enumerate(
            zip(self.panels, self.corrections, strict=True)
        ):
            rows = np.flatnonzero(places == place)
            found[rows] = correction.predict(answers.by(panel).take(rows), inputs[rows])
        return found

    def places(self, answers: Answers) -> Array:
        """For each item, the smallest panel that has all who answered it."""
        unheard = (answers.answered & self.panels[0]) @ ~self.panels.T
        return np.asarray(np.where(unheard, np.inf, self.panels.sum(axis=1)).argmin(axis=1))
