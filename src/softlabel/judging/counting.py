"""Counting every label at once: the clues that judges and a model give, and the sample of votes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from softlabel._types import Array
from softlabel.data.answers import Answers
from softlabel.judging.shares import Share

_MOST_CLUES = 20


@dataclass(frozen=True)
class Clues:
    """Predictions of each choice's share: for the sample's items, and their mean over all.

    Attributes:
        strong: The judges' pooled answers, and the model's probabilities.
        weak: How each judge differs from the pool.
    """

    strong: list[tuple[Array, Array]]
    weak: list[tuple[Any, Array]]  # sparse
    n_drawn: int

    @classmethod
    def of(cls, answers: Answers | None, predicted: Array | None, is_drawn: Array) -> Self:
        strong, weak, drawn = [], [], np.flatnonzero(is_drawn)
        if answers is not None:
            pooled, answered = answers.pooled(), answers.answered
            usual = pooled.sum(axis=0) / answers.is_answered.sum()
            strong.append(
                (pooled[drawn].toarray() + ~answers.is_answered[drawn][:, None] * usual, usual)
            )
            for own, spoke in zip(answers.shares, answered.T, strict=True):
                gaps = sparse.csr_array(own - pooled * spoke[:, None].astype(float))
                weak += [(gaps[drawn], gaps.sum(axis=0) / len(is_drawn))] * (len(answers.names) > 1)
        if predicted is not None:
            strong.append((predicted[drawn], predicted.mean(axis=0)))
        return cls(strong, weak, len(drawn))

    def about(self, label: int | None) -> tuple[Array, Array, Array]:
        """A label's clues in the sample, which of them are strong, and their gaps to all items."""
        columns, means, strong = [np.zeros((self.n_drawn, 0))], [], []
        for sample, whole in self.strong:
            commonest = np.argsort(-whole, kind="stable")[:_MOST_CLUES]
            used = np.union1d(
                commonest, [label] if label is not None and label < len(whole) else commonest
            )
            columns.append(sample[:, used])
            means += whole[used].tolist()
            strong += (used == label).tolist()
        for gaps, whole in self.weak:
            if label is not None and label < len(whole):
                columns.append((gaps @ np.eye(1, len(whole), label)[0])[:, None])
                means.append(whole[label])
                strong.append(False)
        clues = np.hstack(columns)
        return clues, np.array(strong, bool), means - clues.mean(axis=0)

    def counted(self, n_labels: int) -> Array | None:
        return np.pad(self.strong[0][1], (0, n_labels))[:n_labels] if self.strong else None


@dataclass(frozen=True)
class Sample:
    """The drawn items, among all that the model did not learn from.

    Attributes:
        y: The shares of those with votes.
        known: The shares of the items that the model learned from. They stand for themselves alone.
        abstained: A mask of the drawn items on which everyone abstained. They have no share.
    """

    y: Array
    known: Array
    is_drawn: Array
    abstained: Array
    units: Array

    def shares(self, clues: Clues) -> list[Share]:
        """Each label's share among the items that have one."""
        has_votes = ~self.abstained[self.is_drawn]
        votable = (
            self._share(has_votes.astype(float), clues, None).value if self.abstained.any() else 1
        )
        shares = []
        for label, own in enumerate(self.y.T):
            values = np.zeros(len(has_votes))
            values[has_votes] = own
            if not has_votes.all():  # a ratio of two estimates, made linear
                ratio = self._share(values, clues, label).value / max(votable, 1e-9)
                values = ratio + has_votes * (values - ratio) / max(votable, 1e-9)
            shares.append(self._share(values, clues, label))
        return shares

    def figures(self, shares: list[Share]) -> list[list[float]]:
        """Each share of all items, with its bounds. They sum to 1, and fit the votes in hand."""
        values = np.array([share.value for share in shares])
        down, up = np.array([share.reach() for share in shares]).T
        n_items = len(self.is_drawn) - self.abstained.sum()
        least = self.y.sum(axis=0) / n_items
        most = least + np.mean(~self.is_drawn) * len(self.is_drawn) / n_items
        low, high, values = (np.clip(v, least, most) for v in (values - down, values + up, values))
        # Each label has its own regression. What their sum is off by goes where there is most room.
        room = high - values if values.sum() < 1 else values - low
        values = values + (1 - values.sum()) * room**2 / max(room @ room, 1e-300)
        values = np.maximum(values, 0) / np.maximum(values, 0).sum()
        ends = np.array([values, np.minimum(low, values), np.maximum(high, values)])
        whole = (n_items * ends + self.known.sum(axis=0)) / (n_items + len(self.known))
        return list(whole.T.tolist())

    def most_of_unseen(self) -> float:
        clues = Clues.of(None, None, self.is_drawn)
        return self._share(np.zeros(clues.n_drawn), clues, None).reach()[1]

    def _share(self, values: Array, clues: Clues, label: int | None) -> Share:
        units = np.unique(self.units[self.is_drawn], return_inverse=True)[1]
        return Share.of(values, *clues.about(label), units, float(self.is_drawn.mean()))
