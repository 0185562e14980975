"""How well a perfect model would score, given that each item has only so many votes.

With few votes, the label that happens to lead has a flattering share: three votes always give it
at least a third, however many labels are equally likely. So the estimate is of the true shares.
"""

import numpy as np

from softlabel._types import Array

_SCORES = ("error_probability", "kl_divergence")
_BOUNDS = ("error_probability_low", "error_probability_high")
_MOST_VALUES = 400_000  # items x labels
# So few items with one vote cannot move a figure by much, whatever they are like.
_NEGLIGIBLE_SHARE = 0.02
_FEWEST_TO_COMPARE, _CLEAR_ERRORS = 20, 3.0


def estimated_lowest(counts: Array | None) -> dict[str, float] | None:
    """The error probability and KL divergence of a model that knew each item's true shares.

    Bounds on the first come too. None where the votes cannot tell that of all the items:
    `why_no_estimate` gives the reason.
    """
    if counts is None or why_no_estimate(counts):
        return None
    from softlabel.crowd.true_shares import even_sample

    found = {name: float(x.mean()) for name, x in perfect_scores(even_sample(counts)).items()}
    low, high = _error_bounds(counts[several_votes(counts)])
    error = found["error_probability"]
    return found | dict(zip(_BOUNDS, (min(low, error), max(high, error)), strict=True))


def _error_bounds(counts: Array) -> tuple[float, float]:
    """What a perfect model's error lies between, however the true shares are distributed.

    Few votes cannot tell even shares from slightly uneven ones, so the estimate can be far off.
    But nothing beats copying the votes; and a perfect model beats the commonest label, one
    annotator, and predicting each vote by the item's other votes.
    """
    totals, ranked = counts.sum(axis=1), np.sort(np.pad(counts, ((0, 0), (1, 0))))
    top, second = ranked[:, -1], ranked[:, -2]
    lead, n_seconds = (top - 1 - second).round(6), (ranked[:, :-1] == second[:, None]).sum(axis=1)
    by_others = 1 - top / totals * np.where(lead == 0, 1 / (1 + n_seconds), lead > 0)
    # If split votes got more, only the first two were a fair draw.
    is_adaptive = split_votes_got_more(counts)
    beaten = [1.0 * (second > 0)] if is_adaptive else [by_others, disagreement(counts)]
    shares = counts / totals[:, None]

    def bound(errors: Array, widths: float) -> float:
        # One more item at either extreme allows for what a few items have not shown.
        return float(errors.mean() + widths * np.r_[errors, 0, 1].std() / np.sqrt(len(errors)))

    # The commonest label may lead by luck, so it gets more room.
    by_prior = bound(1 - shares[:, shares.sum(axis=0).argmax()], 3)
    high = min(*(bound(errors, 2) for errors in beaten), by_prior, 1 - 1 / counts.shape[1])
    return max(bound(1 - top / totals, -2), 0.0), high


def perfect_scores(counts: Array) -> dict[str, Array]:
    """Those scores for each item, taking items with one vote to be like those with few."""
    from softlabel.crowd.true_shares import TrueShares

    found = {name: np.zeros(len(counts)) for name in _SCORES}
    if (counts := counts[:, counts.any(axis=0)]).shape[1] > 1:
        for rows in alike_items(counts):
            for name, each in TrueShares.fit(counts[rows]).perfect_scores(counts[rows]).items():
                found[name][rows] = each
    return found


def why_no_estimate(counts: Array | None) -> str | None:
    """Why nothing shows how far the votes on all of these items would scatter, if so."""
    if counts is None:
        return "the data holds shares, and not how many people voted"
    several = several_votes(counts)
    if not several.any():
        return "no item has two votes"
    if several.mean() >= 1 - _NEGLIGIBLE_SHARE:
        return None
    # If items with few votes are like those with many, then so are those with one.
    if several.mean() > 0.5 and _gap_by_votes(counts)[1] < _CLEAR_ERRORS:
        return None
    return (
        f"{1 - several.mean():.0%} of the items have one vote, and may be easier or harder than "
        "those that got more"
    )


def several_votes(counts: Array) -> Array:
    """Which items have two votes or more. Only those show how far votes scatter."""
    return np.asarray(counts.sum(axis=1).round(6) >= 2)


def disagreement(counts: Array) -> Array:
    """The chance that two different votes on an item disagree: one annotator's error."""
    n = counts.sum(axis=1)
    return np.asarray(np.minimum((n**2 - (counts**2).sum(axis=1)) / (n * (n - 1)), 1))


def alike_items(counts: Array) -> list[Array]:
    """The rows of each set of items that can be taken to come from one process.

    Items that got more votes are a set apart if they are harder, or easier. But not if their first
    votes were what earned them more: the counts then already say how they differ.
    """
    more, gap = _gap_by_votes(counts)
    if not _CLEAR_ERRORS <= gap < np.inf or split_votes_got_more(counts):
        return [np.arange(len(counts))]
    sides = np.flatnonzero(~more), np.flatnonzero(more)
    return [side[rows] for side in sides for rows in alike_items(counts[side])]


def _gap_by_votes(counts: Array) -> tuple[Array, float]:
    """The items with more votes, at the cut where they differ most from the others in how often
    votes disagree; and by how many standard errors. That is infinite if no cut can be tried."""
    totals, several = counts.sum(axis=1).round(6), several_votes(counts)
    if not several.any():
        return several, np.inf
    differing, gaps = disagreement(counts[several]), {}
    for cut in np.unique(np.quantile(totals[several], [0.02, 0.25, 0.5, 0.75], method="lower")):
        few, many = differing[totals[several] <= cut], differing[totals[several] > cut]
        if min(len(few), len(many)) >= _FEWEST_TO_COMPARE:
            error = np.sqrt(few.var() / len(few) + many.var() / len(many) + 1e-4)
            gaps[cut] = float(abs(few.mean() - many.mean()) / error)
    cut = max(gaps, key=gaps.__getitem__, default=np.inf)
    return totals > cut, gaps.get(cut, np.inf)


def split_votes_got_more(counts: Array) -> bool:
    """Whether it is as if an item got more votes just when its first ones disagreed."""
    totals = counts[several_votes(counts)].sum(axis=1).round(6)
    agreeing = np.count_nonzero(counts[several_votes(counts)], axis=1) == 1
    more = totals > totals.min(initial=np.inf)
    if min(more.sum(), (~more).sum()) < _FEWEST_TO_COMPARE:
        return False
    return bool(agreeing[~more].mean() > 0.98 and agreeing[more].mean() < 0.02)


class CountSample:
    """An even sample of the counts of data that comes in chunks, in bounded memory."""

    def __init__(self) -> None:
        self.counts: Array | None = None
        self._step = 1

    def add(self, counts: Array | None) -> None:
        if counts is None:
            return
        new = counts[:: self._step]
        self.counts = new if self.counts is None else np.vstack([self.counts, new])
        while self.counts.size > _MOST_VALUES:
            self.counts, self._step = self.counts[::2], 2 * self._step


def lowest_fields(estimates: dict[str, float] | None) -> dict[str, float | None]:
    """The result of `estimated_lowest`, under the names that JSON output gives it."""
    names = (*_SCORES, *_BOUNDS)
    return {f"estimated_lowest_{name}": estimates[name] if estimates else None for name in names}
