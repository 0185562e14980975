"""How many wrong majorities a review list finds, against a list ranked by split votes alone.

Each draw keeps 3 of a sentence's 20 votes and reviews 10% of the sentences. A majority is
overturned if it is not a top label of the other 17 votes; a tied one counts by the share of its
tied labels that are not. Run: python benchmarks/review.py [FOLDER]
"""

import sys
from dataclasses import replace

import numpy as np
from amazon import read_amazon

import softlabel as sl
from softlabel import targets

DRAWS, KEPT_VOTES, REVIEWED_SHARE, TARGET = 10, 3, 0.1, 1.2


def shares_found(data, seed):
    """The share of all overturned majorities that each list holds."""
    rng = np.random.default_rng(seed)
    counts = data.counts.astype(int)
    kept = np.array([rng.multivariate_hypergeometric(row, KEPT_VOTES) for row in counts])
    overturned = 1 - (targets.top_shares(kept) * targets.is_top(counts - kept)).sum(axis=1)
    size = round(REVIEWED_SHARE * len(kept))

    few_votes = replace(data, y=sl.normalize(kept), counts=kept.astype(float), weights=None)
    row_of = {name: row for row, name in enumerate(data.ids)}
    listed = [row_of[name] for name in sl.review(few_votes, top=size)["id"]]
    # Most items tie on split votes, so that list is averaged over many orders of the ties.
    by_split = [np.lexsort((rng.random(len(kept)), kept.max(axis=1)))[:size] for _ in range(200)]
    found = {"review": overturned[listed].sum(), "split votes": overturned[by_split].sum(1).mean()}
    return {name: count / overturned.sum() for name, count in found.items()}


if __name__ == "__main__":
    amazon = read_amazon(*sys.argv[1:])
    draws = [shares_found(amazon, seed) for seed in range(DRAWS)]
    found = {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
    for name, shares in found.items():
        print(f"{name:12} finds {shares.mean():.1%} (sd {shares.std(ddof=1):.1%})")
    ratio = found["review"].mean() / found["split votes"].mean()
    print(f"review / split votes: {ratio:.3f} (target {TARGET})")
