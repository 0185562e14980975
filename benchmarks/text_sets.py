"""The sets of votes on texts in ../shared, each split once, and a script to beat."""

import sys
import warnings
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from amazon import read_amazon

import softlabel as sl

SHARED = Path(__file__).resolve().parents[2] / "shared"


def read(path, **options):
    if not (SHARED / path).is_file():
        sys.exit(f"{SHARED / path} is absent.")
    with warnings.catch_warnings(action="ignore"):
        return sl.read(SHARED / path, **options)


def by_name(data, path, tested=("test",)):
    """The published training split, and the splits that are tested."""
    split = dict(pl.read_csv(SHARED / path, columns=["item", "split"]).rows())
    own = np.array([split[name] for name in data.ids])
    return data.take(own == "train"), data.take(np.isin(own, tested))


def by_lot(data):
    """For a set with no published split: a fifth of the groups, or of the items, is tested."""
    names = data.ids if data.groups is None else data.groups
    is_test = np.array([zlib.crc32(str(name).encode()) % 5 == 0 for name in names])
    return data.take(~is_test), data.take(is_test)


def opinions(name, texts="text", **options):
    path, items = f"opinions/{name}/votes.csv", SHARED / "opinions" / name / "items.csv"
    options |= {"id": "item", "vote": "vote", "annotator": "annotator", "join": items}
    return by_name(read(path, features=texts, text=texts, **options), path)


def emobank():
    texts = SHARED / "votes/emobank_text.csv"
    options = {"id": "id", "vote": "V", "ordered": "1..5", "join": texts, "features": "text"}
    return by_lot(read("votes/emobank_ratings.csv", **options))


def convabuse():
    options = {"id": "conv_id,prev_agent,prev_user,agent,user", "annotator": "annotator_id"}
    options |= {"labels": "is_abuse.1..is_abuse.-3", "group": "conv_id"}
    return by_lot(read("votes/convabuse.csv", features="user", text="user", **options))


def cebab():
    reviews = SHARED / "judges/cebab_stars/judges.csv"
    options = {"id": "item", "vote": "vote", "annotator": "annotator", "ordered": "1..5"}
    return by_lot(read("judges/cebab_stars/votes.csv", join=reviews, features="review", **options))


def books():
    options = {"labels": "ratings_1..ratings_5", "features": "title", "text": "title"}
    return by_lot(read("votes/books.csv", id="book_id", **options))


SETS = {
    "hs-brexit": partial(opinions, "hs-brexit"),
    "md-agreement": partial(opinions, "md-agreement"),
    "csc": partial(opinions, "csc", "context,response", ordered="1..6"),
    "amazon": lambda: by_lot(read_amazon()),
    "emobank": emobank,
    "convabuse": convabuse,
    "cebab": cebab,
    "books": books,
}


def script(train, test, shares=False):
    """Logistic regression on the votes, with TF-IDF of words and letters for each column.

    With `shares`, an item's votes together count once, which makes the penalty stronger.
    """
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_union

    known, new = [], []
    for name in train.X.columns:
        terms = make_union(
            TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=3, sublinear_tf=True),
        )
        known.append(terms.fit_transform(train.X[name].fill_null("")))
        new.append(terms.transform(test.X[name].fill_null("")))
    # Each vote counts once. Thousands on an item would leave no penalty, so 20 is the most.
    votes = train.y * np.minimum(train.counts.sum(axis=1, keepdims=True), 1 if shares else 20)
    rows, labels = np.nonzero(votes)
    model = LogisticRegression(max_iter=1000)
    model.fit(sparse.hstack(known, "csr")[rows], labels, votes[rows, labels])
    return model.predict_proba(sparse.hstack(new, "csr"))
