"""The model in which items differ in how plainly they show their label.

Each label has a few kinds of item, from faint to plain, and some that look much like another label.
A kind's *looks* are a score for each label, the same for everyone. A person multiplies them by
their sharpness, adds their leanings, and votes by the softmax (after Uebersax and Grove, 1993).
So the whole team teaches what a hard item is like, where subtypes learn it anew for each person.

Tables here have the label given as their first axis and the annotator as their last, since sums
along a short last axis are slow.
"""

import numpy as np

from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit, to_probabilities
from softlabel.crowd.panel import Panel
from softlabel.targets import normalize

_PLAINNESS, _FAINTEST_OF_TWO = (0.35, 0.8, 1.5), 0.15
_LOOKALIKES, _LIKENESS, _LEAST_LEAD = 3, 0.65, 0.1
# Prior standard deviations. That of sharpness is a share of its mean.
_LOOKS, _SHARPNESS, _LEANING, _CONFUSION, _TEAM_LEANING = 0.3, 0.4, 0.5, 0.4, 1.0
_ASSUMED_PEOPLE, _LEAST_SHARP = 3.0, 0.2
# Votes barely fix where one label ends and the next begins, so the start keeps some say in that.
_ITERATIONS, _SAY_OF_START = 80, 0.15
# With more labels, simulated crowds gained nothing.
_MOST_LABELS, _MOST_FOR_VOTES, _MOST_FOR_PEOPLE = 20, 1_500_000, 200_000


def is_affordable(panel: Panel) -> bool:
    n_labels = panel.n_labels
    return (
        n_labels <= _MOST_LABELS
        and len(panel.item) * n_labels <= _MOST_FOR_VOTES
        and panel.n_annotators * n_labels**2 <= _MOST_FOR_PEOPLE
    )


def with_hard_items(panel: Panel, start: Array, log_prior: Array | None = None) -> Fit:
    """Fit the model. Both tables are items x labels: simpler models' chances, and the inputs'."""
    answers, n_labels = panel.answers, panel.n_labels
    team = _Team(panel, start)
    label_of = team.label_of
    fixed = panel.shift_by_batch(start) + (0 if log_prior is None else log_prior)
    belief = start[:, label_of] * np.float32(n_labels / len(label_of))
    counts = np.zeros((n_labels, len(label_of), panel.n_annotators), np.float32)
    for _ in range(_ITERATIONS):
        counts[answers.label, :, answers.annotator] = answers.given.T @ belief
        team.learn(counts)
        sizes = np.einsum("ij->j", belief, dtype=float).reshape(n_labels, -1)
        # All labels have the same mix of kinds, or one label would take all the faint items.
        shares = np.tile(normalize(sizes.sum(axis=0, keepdims=True) + 1), (n_labels, 1))
        if log_prior is None:
            shares *= (sizes.sum(axis=1) + start.sum(axis=0) + 1)[:, None] / (2 * len(start))
        prior = (np.log(shares).ravel() + fixed[..., label_of]).astype(np.float32)
        logs = np.log(team.chances[answers.label, :, answers.annotator] + 1e-9)
        belief = to_probabilities(answers.given @ logs + prior)
        by_label = belief.reshape(len(belief), n_labels, -1)
        found = np.einsum("ijk->ij", by_label)
        by_label *= (panel.with_gold(found + _SAY_OF_START * (start - found)) / found)[..., None]
    return Fit(panel, prior, logs[answers.of_entry])


class _Team:
    """The kinds' looks and the people's habits. How much each varies is learned along with it.

    Attributes:
        label_of: The right label of each kind.
        looks: Labels x kinds.
        sharpness: For each annotator.
        leanings: Labels x annotators.
        confusions: Labels x right labels x annotators, beyond the leanings.
        chances: Labels x kinds x annotators, of each vote.
    """

    def __init__(self, panel: Panel, start: Array) -> None:
        n_labels, n_people = panel.n_labels, panel.n_annotators
        self.assumed_looks = _kinds(start.T @ panel.counts)
        self.looks = self.assumed_looks.copy()
        self.label_of = self.looks.argmax(axis=0)
        # At this sharpness, an item of middling plainness is answered as well as the team answers.
        self.mean_sharpness = max(np.log(panel.odds_of_a_hit(start)), _LEAST_SHARP) / _PLAINNESS[1]
        self.mean_leaning = np.zeros((n_labels, 1))
        self.sharpness = np.full(n_people, self.mean_sharpness, np.float32)
        self.leanings = np.zeros((n_labels, n_people), np.float32)
        self.confusions = np.zeros((n_labels, n_labels, n_people), np.float32)
        self.sharpness_variance = (_SHARPNESS * self.mean_sharpness) ** 2
        self.leaning_variance, self.confusion_variance = _LEANING**2, _CONFUSION**2
        self.looks_variance = _LOOKS**2
        # Raising every label's score alike changes nothing, so one direction is not free.
        self.free = 1 - 1 / n_labels
        self._refresh()

    def learn(self, counts: Array) -> None:
        """One Newton step for each part. `counts` has the shape of `chances`."""
        seen = counts.sum(axis=0)
        for step in (self._learn_sharpness, self._learn_leanings, self._learn_looks):
            expected = seen * self.chances
            step(counts - expected, expected)
            self._refresh()

    def _refresh(self) -> None:
        scores = self.looks[..., None] * self.sharpness
        by_label = scores.reshape(len(scores), len(scores), -1, len(self.sharpness))
        by_label += (self.confusions + self.leanings[:, None])[:, :, None]
        scores -= scores.max(axis=0)
        self.chances = np.exp(scores, out=scores)
        self.chances /= self.chances.sum(axis=0)

    def _learn_sharpness(self, surplus: Array, expected: Array) -> None:
        looks, variance = self.looks, self.sharpness_variance
        gaps = looks[..., None] - np.einsum("lkp,lk->kp", self.chances, looks)
        shown = np.einsum("lkp,lkp,lkp->p", expected, gaps, gaps)
        slope = np.einsum("lkp,lk->p", surplus, looks)
        slope -= (self.sharpness - self.mean_sharpness) / variance
        self.sharpness += (slope / (shown + 1 / variance)).clip(-1, 1)
        known = (shown / (shown + 1 / variance)).sum()
        self.mean_sharpness += _toward((self.sharpness - self.mean_sharpness).sum() / (known + 1))
        assumed = _SHARPNESS * max(float(self.mean_sharpness), _LEAST_SHARP)
        self.sharpness_variance = _variance(self.sharpness - self.mean_sharpness, known, assumed)

    def _learn_leanings(self, surplus: Array, expected: Array) -> None:
        """Leanings and confusions move the same scores, so their step is taken together."""
        by_label = (*self.confusions.shape[:2], -1, len(self.sharpness))
        surplus = surplus.reshape(by_label).sum(axis=2)
        shown = (expected * (1 - self.chances)).reshape(by_label).sum(axis=2) / self.free
        curvature = shown + 1 / self.confusion_variance
        slope, own = surplus - self.confusions / self.confusion_variance, shown / curvature
        left = own / self.confusion_variance
        joint = left.sum(axis=1) + 1 / self.leaning_variance
        pull = (self.leanings - self.mean_leaning) / self.leaning_variance
        step = (((surplus - own * slope).sum(axis=1) - pull) / joint).clip(-1, 1)
        self.leanings += step
        self.confusions += (slope / curvature - own * step[:, None]).clip(-1, 1)

        known = (own * (1 - left / joint[:, None])).sum() * self.free
        self.confusion_variance = _variance(self.confusions, known, _CONFUSION)
        known = (left.sum(axis=1) / joint).sum(axis=1, keepdims=True)
        prior = self.leaning_variance / _TEAM_LEANING**2
        gaps = (self.leanings - self.mean_leaning).sum(axis=1, keepdims=True)
        self.mean_leaning += _toward((gaps - prior * self.mean_leaning) / (known + prior))
        self.mean_leaning -= self.mean_leaning.mean()
        gaps = self.leanings - self.mean_leaning
        self.leaning_variance = _variance(gaps, known.sum() * self.free, _LEANING)

    def _learn_looks(self, surplus: Array, expected: Array) -> None:
        shown = (expected * (1 - self.chances)) @ self.sharpness**2 / self.free
        slope = surplus @ self.sharpness - (self.looks - self.assumed_looks) / self.looks_variance
        curvature = shown + 1 / self.looks_variance
        self.looks += (slope / curvature).clip(-_LOOKS, _LOOKS)
        known = (shown / curvature).sum() * self.free
        self.looks_variance = _variance(self.looks - self.assumed_looks, known, _LOOKS)
        # A kind that looked more like another label would be that label under a wrong name.
        own = self.label_of, np.arange(len(self.label_of))
        top = self.looks[own]
        np.minimum(self.looks, top - _LEAST_LEAD, out=self.looks)
        self.looks[own] = top


def _kinds(confused: Array) -> Array:
    """Labels x kinds, the looks before any learning. `confused` is right labels x labels given."""
    pure = np.eye(len(confused), dtype=np.float32)
    if len(pure) == 2:
        kinds = [plainness * pure for plainness in (_FAINTEST_OF_TWO, *_PLAINNESS)]
    else:
        nearest = np.where(pure, np.inf, -confused - confused.T).argsort(axis=0)
        kinds = [plainness * pure for plainness in _PLAINNESS]
        kinds += [pure + _LIKENESS * pure[other] for other in nearest[:-1][:_LOOKALIKES]]
    return np.ascontiguousarray(np.stack(kinds, axis=1).reshape(-1, len(pure)).T)


def _toward(step: Array) -> Array:
    """A mean moves by less than a person can in one step, or those who lag would pull it back."""
    return step.clip(-0.5, 0.5)


def _variance(gaps: Array, known: float, assumed: float) -> float:
    """Of shrunken estimates, of which the votes fix `known` in effect (MacKay, 1992)."""
    return float((np.vdot(gaps, gaps) + _ASSUMED_PEOPLE * assumed**2) / (known + _ASSUMED_PEOPLE))
