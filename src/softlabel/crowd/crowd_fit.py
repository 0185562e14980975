"""What an annotator model finds, and how sure that makes each item's label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softlabel._types import Array
from softlabel.crowd.kernels import subtract_row_maxima
from softlabel.crowd.panel import Panel
from softlabel.matrices import summing


@dataclass(frozen=True, eq=False)
class Fit:
    """An item is in one hidden state: a label, or one of a label's adjacent subtypes.

    Attributes:
        panel: The votes.
        log_prior: Each state's log chance before any vote: one row, or one for each item.
        log_chances: Entries x states: the log chance of that vote, in that state.
        uses_inputs: Whether the prior comes from the items' inputs.
    """

    panel: Panel
    log_prior: Array
    log_chances: Array
    uses_inputs: bool = False

    @cached_property
    def evidence(self) -> Array:
        """Items x states: the log chance of all of an item's votes, were they independent."""
        panel = self.panel
        return np.asarray(summing(panel.item, panel.n_items, panel.weight) @ self.log_chances)

    def states(self, correlation: float = 0.0) -> Array:
        """Items x states, with votes that are correlated by this much counting for less."""
        worth = worth_of_each(self.panel.voters, correlation).astype(np.float32)
        return to_probabilities(self.log_prior + worth[:, None] * self.evidence)

    def probabilities(self, correlation: float = 0.0) -> Array:
        """Items x labels."""
        return self.panel.with_gold(self.by_votes(correlation))

    def by_votes(self, correlation: float = 0.0) -> Array:
        """The same, before any item is given its expert label."""
        return self._by_label(self.states(correlation))

    def labels_without_own(self, entries: Array | slice) -> Array:
        return self._by_label(self.without_own(entries))

    def _by_label(self, states: Array) -> Array:
        subtypes = states.reshape(len(states), self.panel.n_labels, -1)
        return np.asarray(np.einsum("ijk->ij", subtypes))

    def without_own(self, entries: Array | slice, correlation: float = 0.0) -> Array:
        """The states of these entries' items, as they would be without that annotator."""
        panel = self.panel
        item = panel.item[entries]
        others = panel.voters[item] - (panel.weight[entries] > 0)
        scores = self.evidence[item]
        scores -= panel.by_turn[panel.turn[entries]] @ self.log_chances
        scores *= worth_of_each(others, correlation)[:, None]
        scores += np.broadcast_to(self.log_prior, self.evidence.shape)[item]
        return to_probabilities(scores)

    def predicted(self, entries: Array, correlation: float = 0.0) -> Array:
        """The chance that the model gives to each of these votes, from the others on its item."""
        states = self.without_own(entries, correlation)
        return np.asarray(np.einsum("ij,ij->i", states, np.exp(self.log_chances[entries])), float)


def to_probabilities(scores: Array) -> Array:
    """The softmax of each row, in place and in the scores' own precision."""
    subtract_row_maxima(scores)
    np.exp(scores, out=scores)
    scores /= np.einsum("ij->i", scores)[:, None]
    return scores


def worth_of_each(voters: Array, correlation: float) -> Array:
    """n correlated votes say as much as n / (1 + (n - 1) r) independent ones (Kish, 1965)."""
    return np.asarray(1 / (1 + np.maximum(voters - 1, 0) * correlation))
