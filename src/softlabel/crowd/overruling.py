"""Each label's chance of being right: the majority stands unless the votes bear the models out."""

import numpy as np

from softlabel import targets
from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit, worth_of_each
from softlabel.crowd.crowd_model import Crowd, entries_to_score, weighed_by_experts
from softlabel.crowd.hard_items import is_affordable, with_hard_items

# The majority's weight, by how many standard errors further votes side with the models against it.
# With more, simulated crowds gain less; with less, more of them fall behind their majority.
_ERRORS, _WEIGHTS = (2.0, 4.0), (0.3, 0.05)


def chances_of(crowd: Crowd, rng: np.random.Generator, log_prior: Array | None = None) -> Array:
    """Items x labels. `log_prior` is what each item's inputs say of it, as the crowd had it."""
    panel, by_votes = crowd.panel, crowd.by_votes()
    found = panel.with_gold(by_votes.copy())
    if not len(entries := entries_to_score(panel, 2, rng)):
        return np.asarray(targets.normalize(found.astype(float)))
    opinions, foreseen = [by_votes], [crowd.labels_without_own(entries)]
    if is_affordable(panel):
        # Its kinds of item are what makes mistakes alike, so it needs no correlation.
        hard_items = with_hard_items(panel, found, log_prior)
        opinions.append(hard_items.by_votes())
        foreseen.append(hard_items.labels_without_own(entries))
    majority = _plain_majority(crowd.skills, log_prior)
    weight = _weight_of(majority, crowd.skills, entries, np.mean(foreseen, axis=0))
    # Shared mistakes make the models less sure, and take as much from the majority's case.
    weight *= float(worth_of_each(panel.voters.mean(), crowd.correlation))
    weights = np.r_[np.full(len(opinions), (1 - weight) / len(opinions)), weight]
    opinions.append(_choice(majority.by_votes(), np.mean(opinions, axis=0)))
    mixed = np.tensordot(weighed_by_experts(panel, opinions, weights), opinions, 1)
    is_open = panel.can_be_checked & (panel.gold < 0)
    return np.asarray(targets.normalize(np.where(is_open[:, None], mixed, found)))


def _plain_majority(skills: Fit, log_prior: Array | None) -> Fit:
    """The model in which everyone is as good as the team, and the inputs count at their worth."""
    panel = skills.panel
    said = np.eye(panel.n_labels, dtype=np.float32)[panel.label]
    if log_prior is None:
        return Fit(panel, np.zeros(panel.n_labels, np.float32), said)
    odds = panel.odds_of_a_hit(skills.probabilities())
    return Fit(panel, log_prior, float(np.log(max(odds, 1))) * said)


def _weight_of(majority: Fit, skills: Fit, entries: Array, foreseen: Array) -> float:
    """`foreseen` is what the models say of these entries' items without them.

    Where that overrules the majority of the other votes, whom does the vote side with? It counts
    by its annotator's skill, so that guesses do not drown the rest.
    """
    panel = majority.panel
    said, upheld = panel.label[entries], _choice(majority.without_own(entries), foreseen)
    sides = (said == foreseen.argmax(axis=1)).astype(float) - (said == upheld.argmax(axis=1))
    sides *= panel.weight[entries] * np.ptp(skills.log_chances[entries], axis=1)
    by_item = np.bincount(panel.item[entries], sides)
    return float(np.interp(by_item.sum() / (np.linalg.norm(by_item) + 1e-9), _ERRORS, _WEIGHTS))


def _choice(by_majority: Array, by_models: Array) -> Array:
    """The majority's label. Tied ones share the item as the models would have them."""
    return np.asarray(targets.normalize(targets.is_top(by_majority) * (by_models + 1e-9)))
