"""What an item's shares would be with unlimited votes, given its votes and all the other items'.

How sharp shares tend to be is learned from the data (empirical Bayes). An item is of one of a few
kinds: its shares are drawn from a Dirichlet about the expected ones, or one label has a set share
and the others split the rest. The mixture of kinds is the one that best explains the counts.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy import special

from softlabel import targets
from softlabel._types import Array

_MOST_VALUES = 200_000  # items x labels, past which an even sample of the items stands for all
_DRAWN_VALUES, _NODES = 400_000, 32
# Of the Dirichlets' sizes, to the size of the one that fits best alone.
_SIZE_RATIOS = np.array([1, 0.25, 4])
# How far the leading label's share is from an even one to all the votes; and how closely that
# label follows the expected shares, as a power of them.
_LEADS, _POWERS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.96), (1.0, 2.0, 4.0)
# Few votes leave the mixture open. These made-up items then settle it, in part for one Dirichlet.
_ASSUMED_ITEMS = np.r_[1.5, 0.2, 0.2, np.full(len(_LEADS) * len(_POWERS), 0.06)]
_USUAL_SIZE, _SPREAD_OF_LOG_SIZE = 2.0, 3.0
_DOUBT_OF_ALL_ALIKE = 0.7  # log odds
_ROUNDS, _NEGLIGIBLE = 400, 1e-3


def even_sample(rows: Array) -> Array:
    return rows[:: -(-rows.size // _MOST_VALUES)]


@dataclass(frozen=True, eq=False)
class TrueShares:
    """How the items' true shares are distributed.

    Attributes:
        common: The mean shares.
        trust: The power to which a prediction's departure from `common` is borne out.
        size: The sum of the main Dirichlet's parameters. The smaller, the sharper the shares.
        weights: How common each kind of item is: the Dirichlets, then the `led_kinds`.
        led_kinds: The lead and the power of each kind in which one label has a set share.
        all_alike: The chance that all items are equally clear, once `or_all_alike` has weighed it.
    """

    common: Array
    trust: float
    size: float
    weights: Array
    led_kinds: tuple[tuple[float, float], ...] = tuple(product(_LEADS, _POWERS))
    all_alike: float = 0.0

    @classmethod
    def fit(cls, counts: Array, predicted: Array | None = None) -> "TrueShares":
        """`predicted` is from a model that did not see the item's own votes."""
        from scipy.optimize import minimize

        common = (targets.normalize(counts).sum(axis=0) + 1 / counts.shape[1]) / (len(counts) + 1)
        counts = even_sample(counts)
        predicted = None if predicted is None else even_sample(predicted)
        times: Array = np.ones(len(counts))
        if predicted is None:
            counts, times = np.unique(counts, axis=0, return_counts=True)

        def with_settings(settings: Array, weights: Array = _ASSUMED_ITEMS) -> "TrueShares":
            return cls(common, settings[1], np.exp(settings[0]), weights / weights.sum())

        def loss(settings: Array) -> float:
            tried = with_settings(settings)
            fitness = times @ _log_chance(counts, tried.size * tried.expected(predicted))
            oddness = (settings[0] - np.log(_USUAL_SIZE)) / _SPREAD_OF_LOG_SIZE
            return float((oddness**2 / 2 - fitness) / times.sum())

        best = minimize(loss, [0.0, 1.0], bounds=[(-9, 12), (0, 3)], tol=1e-9).x
        chances = special.softmax(with_settings(best)._log_chances(counts, predicted), axis=1)
        weights = _ASSUMED_ITEMS
        for _ in range(_ROUNDS):
            weights = _ASSUMED_ITEMS + weights * ((times / (chances @ weights)) @ chances)
        return with_settings(best, weights)

    def or_all_alike(self, counts: Array, predicted: Array | None) -> Self:
        """Allow that all items are equally clear, as far as that explains the votes as well.

        Few votes often cannot tell this from a mixture, and it makes a majority far safer.
        """
        from scipy.optimize import minimize

        counts = even_sample(counts)
        predicted = None if predicted is None else even_sample(predicted)
        expected = self.expected(predicted)

        def loss(kind: Array) -> float:
            return -float(special.logsumexp(self._log_leaders(counts, expected, *kind), 1).mean())

        best = minimize(loss, [0.5, 1.5], bounds=[(0.01, 0.999), (0.5, 8)])
        mixed = special.logsumexp(self._log_chances(counts, predicted), 1, self.weights).sum()
        chance = special.expit(-best.fun * len(counts) - mixed - _DOUBT_OF_ALL_ALIKE)
        weights = np.r_[(1 - chance) * self.weights + 1e-300, chance + 1e-300]
        kinds = (*self.led_kinds, tuple(best.x))
        return replace(self, weights=weights, led_kinds=kinds, all_alike=chance)

    def expected(self, predicted: Array | None) -> Array:
        """The mean shares before any vote: a row for each prediction, or one for all items."""
        if predicted is None:
            return self.common[None]
        # The floor keeps a model that rules a label out from outweighing any number of votes.
        departure = np.log(predicted / self.common + 1e-3)
        return np.asarray(special.softmax(np.log(self.common) + self.trust * departure, axis=1))

    def chance_not_on_top(self, counts: Array, predicted: Array | None, labels: Array) -> Array:
        """For each item, the chance that a label other than the given one has the largest share."""
        copies = np.arange(len(counts))
        if predicted is None:
            rows, copies = np.unique(np.c_[counts, labels], axis=0, return_inverse=True)
            counts, labels = rows[:, :-1], rows[:, -1].astype(int)
        kinds, expected = self._kinds(counts, predicted), self.expected(predicted)
        kinds = np.where(kinds > _NEGLIGIBLE, kinds, 0.0)
        wrong = np.zeros(len(counts))
        for kind, size in zip(kinds, self.size * _SIZE_RATIOS, strict=False):
            shapes = (counts + size * expected)[kind > 0]
            wrong[kind > 0] += kind[kind > 0] * _chance_not_on_top(shapes, labels[kind > 0])
        for kind, (lead, power) in zip(kinds[len(_SIZE_RATIOS) :], self.led_kinds, strict=True):
            leaders = special.softmax(self._log_leaders(counts, expected, lead, power), axis=1)
            on_top = targets.top_shares(self._led_shares(lead))
            wrong += kind * (1 - np.einsum("ij,ji->i", leaders, on_top[:, labels]))
        return np.asarray(np.clip(wrong / kinds.sum(axis=0), 0, 1)[copies.ravel()])

    def perfect_scores(self, counts: Array) -> dict[str, Array]:
        """Each item's error probability and KL divergence, for a model that knew its shares."""
        counts, copies = np.unique(counts, axis=0, return_inverse=True)
        kinds, shares = self._kinds(counts, None), targets.normalize(counts)
        rng, (largest, logs) = np.random.default_rng(0), np.zeros((2, len(counts)))
        for kind, size in zip(kinds, self.size * _SIZE_RATIOS, strict=False):
            shapes = counts + size * self.common
            n_draws = int(np.clip(_DRAWN_VALUES // shapes.size, 1, 2000))
            drawn = rng.gamma(shapes, size=(n_draws, *shapes.shape))
            totals = np.maximum(drawn.sum(axis=2), np.finfo(float).tiny)
            largest += kind * (drawn.max(axis=2) / totals).mean(axis=0)
            own = special.digamma(shapes) - special.digamma(shapes.sum(axis=1, keepdims=True))
            logs += kind * (shares * own).sum(axis=1)
        for kind, (lead, power) in zip(kinds[len(_SIZE_RATIOS) :], self.led_kinds, strict=True):
            leaders = special.softmax(self._log_leaders(counts, self.common, lead, power), axis=1)
            led = self._led_shares(lead)
            largest += kind * (leaders @ led.max(axis=1))
            logs += kind * (leaders @ np.log(led) * shares).sum(axis=1)
        found = {"error_probability": 1 - largest, "kl_divergence": -logs - targets.entropy(shares)}
        return {name: np.maximum(each, 0)[copies.ravel()] for name, each in found.items()}

    def _kinds(self, counts: Array, predicted: Array | None) -> Array:
        """Kinds x items: the chance of each, given the votes."""
        scores = self._log_chances(counts, predicted) + np.log(self.weights)
        return np.asarray(special.softmax(scores, axis=1).T)

    def _log_chances(self, counts: Array, predicted: Array | None) -> Array:
        """Items x kinds: the log chance of the item's votes."""
        expected = self.expected(predicted)
        drawn = [_log_chance(counts, size * expected) for size in self.size * _SIZE_RATIOS]
        led = [
            np.logaddexp.reduce(self._log_leaders(counts, expected, *kind), axis=1)
            for kind in self.led_kinds
        ]
        return np.column_stack(drawn + led)

    def _led_shares(self, lead: float) -> Array:
        """Leading label x labels: the shares."""
        own = np.eye(len(self.common))
        share = lead + (1 - lead) / len(own)
        return np.where(own, share, (1 - share) * self.common / (1 - self.common[:, None]))

    def _log_leaders(self, counts: Array, expected: Array, lead: float, power: float) -> Array:
        """Items x labels: the log chance that the label leads, and that the votes are these."""
        before = special.log_softmax(power * np.log(expected), axis=-1)
        return np.asarray(before + counts @ np.log(self._led_shares(lead)).T)


def _log_chance(counts: Array, shapes: Array) -> Array:
    """Of each item's votes, in their order, if its shares are drawn from a Dirichlet."""
    size, gammaln = shapes.sum(axis=1), special.gammaln
    each = (gammaln(counts + shapes) - gammaln(shapes)).sum(axis=1)
    return np.asarray(each + gammaln(size) - gammaln(counts.sum(axis=1) + size))


def _chance_not_on_top(shapes: Array, labels: Array) -> Array:
    """The chance of each row's label not to lead a draw from its Dirichlet.

    A Dirichlet draw is independent gamma draws, rescaled. So a label is on top with the chance
    that all other gammas fall below its own, integrated here over the quantiles of its own.
    """
    nodes, node_weights = np.polynomial.legendre.leggauss(_NODES)
    wrong = np.empty(len(shapes))
    step = max(1, 50_000 // shapes.shape[1])
    for start in range(0, len(shapes), step):
        part = slice(start, start + step)
        own = targets.degree_of(shapes[part], labels[part])[:, None]
        drawn = special.gammaincinv(own, (nodes + 1) / 2)
        below = special.gammainc(shapes[part, :, None], drawn[:, None, :])
        # With tiny parameters a draw underflows. Near 0, its chances are powers of each other.
        powers = ((nodes + 1) / 2) ** (shapes[part] / own)[:, :, None]
        below = np.where(drawn[:, None, :] > 1e-200, below, powers)
        below[np.arange(len(own)), labels[part]] = 1.0
        wrong[part] = (1.0 - below.prod(axis=1)) @ node_weights / 2
    return wrong
