"""Published models of votes alone. Each gives items x labels, with expert labels held fixed."""

from collections.abc import Callable

import numpy as np
from scipy.special import digamma

from softlabel._types import Array
from softlabel.crowd.crowd_fit import Fit, to_probabilities
from softlabel.crowd.panel import Panel, has_settled, summing
from softlabel.targets import one_hot, top_shares

SUBTYPES = 5
STARTS = 3
_MAX_ITERATIONS = 100
_SUBTYPE_ITERATIONS = 40
# Li et al.'s priors: for a right and a wrong answer, a subtype's share, and BWA's prior votes.
_RIGHT, _WRONG, _SUBTYPE, _BWA_VOTES = 4.0, 1.0, 0.1, 15.0


def majority(panel: Panel, rng: np.random.Generator) -> Array:
    """The label with the most votes; tied labels share the item."""
    return panel.with_gold(top_shares(panel.counts))


def dawid_skene(panel: Panel, rng: np.random.Generator) -> Array:
    """A confusion matrix for each annotator, by maximum likelihood (Applied Statistics, 1979)."""
    answers = panel.answers

    def step(belief: Array) -> Array:
        confusions = np.maximum(answers.given.T @ belief, 1e-10)
        chances = confusions / (answers.by_annotator @ confusions)[answers.annotator]
        scores = np.log(belief.mean(axis=0) + 1e-10) + answers.given @ np.log(chances)
        return panel.with_gold(to_probabilities(scores))

    return _iterate(step, panel.with_gold(panel.shares.copy()))


def ibcc(panel: Panel, rng: np.random.Generator) -> Array:
    """Dawid and Skene's model with priors (Kim and Ghahramani, AISTATS 2012), variational."""
    return with_subtypes(panel, rng, n_subtypes=1).probabilities()


def ebcc(panel: Panel, rng: np.random.Generator) -> Array:
    """IBCC with subtypes of each label (Li, Rubinstein and Cohn, ICML 2019).

    This averages 3 starts with 5 subtypes, where the paper keeps the best of 40 with 10.
    """
    starts = (with_subtypes(panel, rng) for _ in range(STARTS))
    return np.asarray(sum(fit.probabilities() for fit in starts) / STARTS)


def bwa(panel: Panel, rng: np.random.Generator) -> Array:
    """A weighted mean of the votes on each label (Li, Rubinstein and Cohn, WWW 2019)."""
    by_item = summing(panel.item, panel.n_items, panel.weight)
    by_annotator = summing(panel.annotator, panel.n_annotators, panel.weight)
    said = one_hot(panel.label, panel.n_labels)
    votes = by_annotator.sum(axis=1)[:, None]
    spread = panel.voters @ (panel.shares * (1 - panel.shares)) / panel.voters.sum()
    prior_errors = np.maximum(4 * _BWA_VOTES * (1 - 1 / panel.n_labels) * spread, 1e-6)

    def step(scores: Array) -> Array:
        errors = by_annotator @ (scores[panel.item] - said) ** 2
        trust = ((_BWA_VOTES + votes) / (prior_errors + errors))[panel.annotator]
        mean = (scores.mean(axis=0) + by_item @ (trust * said)) / (1 + by_item @ trust)
        return panel.with_gold(mean)

    scores = _iterate(step, panel.with_gold(panel.shares.copy()))
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))


PUBLISHED = {
    "majority": majority,
    "dawid-skene": dawid_skene,
    "ibcc": ibcc,
    "ebcc": ebcc,
    "bwa": bwa,
}


def with_subtypes(
    panel: Panel,
    rng: np.random.Generator,
    log_prior: Array | None = None,
    n_subtypes: int = SUBTYPES,
) -> Fit:
    """EBCC from one random start. With one subtype it is IBCC."""
    answers, n_labels = panel.answers, panel.n_labels
    label_of = np.repeat(np.arange(n_labels), n_subtypes)
    prior_counts = np.where(answers.label[:, None] == label_of, _RIGHT, _WRONG).astype(np.float32)
    prior_total = _RIGHT + (n_labels - 1) * _WRONG
    shares = panel.with_gold(panel.shares.copy())
    label_prior = shares.sum(axis=0) if n_subtypes > 1 else 1.0
    ruled_out = (panel.gold[:, None] >= 0) & (panel.gold[:, None] != label_of)

    def parameters(belief: Array) -> tuple[Array, Array, Array]:
        """Each state's log prior; and the two sides of each answer's chance in it."""
        sizes = belief.sum(axis=0, dtype=float).reshape(n_labels, n_subtypes)
        of_label = digamma(sizes.sum(axis=1) + label_prior) if log_prior is None else log_prior
        within = digamma(sizes + _SUBTYPE) - digamma((sizes + _SUBTYPE).sum(axis=1, keepdims=True))
        confusions = answers.given.T @ belief
        return (
            (of_label[..., label_of] + within.ravel()).astype(np.float32),
            confusions + prior_counts,
            answers.by_annotator @ confusions + prior_total,
        )

    def expected_logs(times: Array, out_of: Array) -> Array:
        return np.asarray(digamma(times) - digamma(out_of)[answers.annotator])

    def step(belief: Array) -> Array:
        prior, times, out_of = parameters(belief)
        scores = prior + answers.given @ expected_logs(times, out_of)
        scores[ruled_out] = -np.inf
        return to_probabilities(scores)

    split = rng.dirichlet(np.ones(n_subtypes), shares.shape).reshape(panel.n_items, -1)
    start = (shares[:, label_of] * split).astype(np.float32)
    belief = _iterate(step, start, _SUBTYPE_ITERATIONS if n_subtypes > 1 else _MAX_ITERATIONS)
    prior, times, out_of = parameters(belief)
    if n_subtypes == 1:
        return Fit(panel, prior, expected_logs(times, out_of)[answers.of_entry])
    # As in the pooled model, a vote's own part in its annotator's record is taken out.
    own = belief[panel.item] * panel.weight[:, None]
    chances = (times[answers.of_entry] - own) / (out_of[panel.annotator] - own)
    return Fit(panel, prior, np.log(chances))


def _iterate(
    step: Callable[[Array], Array], belief: Array, at_most: int = _MAX_ITERATIONS
) -> Array:
    for _ in range(at_most):
        before, belief = belief, step(belief)
        if has_settled(before, belief):
            break
    return belief
