"""A promise lapses on rows unlike training, and new rows of the training source pass."""

import numpy as np
import polars as pl
import pytest
from claims import assert_at_most, draws

import softlabel as sl
from softlabel.columns import drift
from softlabel.columns.model_inputs import ModelInputs
from softlabel.columns.novelty import Range, Spreads, Subspace
from softlabel.columns.text import Words

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))


def lexicon(seed):
    return np.array(["".join(w) for w in np.random.default_rng(seed).choice(LETTERS, (2000, 5))])


ENGLISH, FOREIGN = lexicon(0), lexicon(1)


def texts(rng, groups, words=ENGLISH):
    """Words of Zipf's law. The texts of a group share a subject."""
    chances = 1 / np.arange(1, len(words) + 1)
    drawn = rng.choice(len(words), (len(groups), 14), p=chances / chances.sum())
    subjects = rng.integers(len(words), size=(groups.max() + 1, 2))
    rows = words[np.hstack([subjects[groups], drawn])].tolist()
    lengths = rng.integers(3, 17, len(rows))
    return pl.Series("text", [" ".join(row[:n]) for row, n in zip(rows, lengths, strict=True)])


def numbers(rng, groups):
    """A normal, a long-tailed and a rare 0/1 column. Most of the first two is their group's."""
    values = rng.normal(size=(groups.max() + 1, 3))[groups] + rng.normal(size=(len(groups), 3)) / 2
    return np.column_stack([values[:, 0], np.exp(values[:, 1]), rng.random(len(groups)) < 0.03])


def features(rng, groups):
    """As an image model gives: a few strong directions, and many weak ones."""
    own = rng.normal(size=(groups.max() + 1, 48))[groups] + rng.normal(size=(len(groups), 48))
    return own * rng.lognormal(0, 0.1, (len(groups), 1)) * (0.3 + 3 / np.arange(1, 49))


@pytest.mark.parametrize(("n_rows", "group_size"), [(25, 1), (400, 1), (400, 20)])
@pytest.mark.parametrize(
    ("gauge", "source"), [(Spreads, numbers), (Words, texts), (Subspace, features)]
)
def test_new_rows_of_the_source_pass(gauge, source, n_rows, group_size):
    refused, far = [], []
    for rng in draws(3):
        groups = np.arange(n_rows) // group_size
        limits = Range.of("x", gauge, source(rng, groups), groups)
        for size in (1, 4, 20, 100, 1500):
            refused.append(limits.fault(source(rng, np.arange(size) // group_size)) is not None)
        far.append(limits.far_rows(source(rng, np.arange(300))))
    assert_at_most(0.01, refused, "files of the source that are refused")
    assert_at_most(0.01, far, "rows of the source that are far")


@pytest.fixture(scope="module")
def trained():
    rng, each = np.random.default_rng(0), np.arange(600)
    X = pl.DataFrame([texts(rng, each), pl.Series("size", rng.normal(50, 5, 600))])
    data = sl.read(
        X[:500].with_columns(large=pl.col("size") > 50), vote="large", features=X.columns
    )
    return sl.train(data, "sa-bfgs", tune=False, max_error=0.2), X[500:]


def test_another_language_stops_a_promise_and_its_rows_are_far(trained, tmp_path):
    model, later = trained
    sl.save(model, tmp_path / "m.slm")
    model = sl.load(tmp_path / "m.slm")
    foreign = later.with_columns(texts(np.random.default_rng(1), np.arange(100), FOREIGN))
    assert len(model.decide(later)) == len(model.predict(foreign)) == 100
    with pytest.raises(sl.InputError, match=r"rows of 'text' have many words.*allow.drift"):
        model.decide(foreign)
    assert len(model.decide(foreign, allow_drift=True)) == 100
    with drift.allowed():
        model.model_.inputs.check_like_training(foreign)
    rows = [later.row(0, named=True) | change for change in ({}, {"size": 500}, {"text": None})]
    rows.append({"size": 50, "text": " ".join(FOREIGN[:40])})
    assert model.model_.inputs.far_rows(rows).tolist() == [False, True, False, True]


def test_numbers_and_images_that_are_off_are_refused():
    rng, each = np.random.default_rng(0), np.arange(300)
    inputs = ModelInputs(4).remembering(rng.normal(100, 1, (300, 4)), None)
    with pytest.raises(sl.InputError, match="numbers outside the range"):
        inputs.check_like_training(rng.normal([100, 106, 100, 100], 1, (30, 4)))
    limits = Range.of("photo", Subspace, features(rng, each), each)
    others = features(rng, each[:30]) + rng.normal(0, 1.5, 48)
    assert "unlike the images" in limits.fault(others)
    assert limits.far_rows(others).mean() > 0.9


def test_no_gauge_keeps_what_only_one_row_has():
    rng, each = np.random.default_rng(0), np.arange(100)
    copies = pl.Series("text", ["zanzibar quokka", "Zanzibar, quokka! 2"])
    assert "quokka" not in Words.fit(Words.prepared(texts(rng, each).append(copies))).words
    lone = np.column_stack([each, np.where(each == 7, 1234.5, 1.0)])
    assert Spreads.fit(lone).mean.tolist() == [49.5, 0]
    values, odd = features(rng, each), rng.normal(size=48)
    values[0] = 30 * odd
    assert np.abs(Subspace.fit(values).axes @ odd).max() < 0.3 * np.linalg.norm(odd)


def test_a_model_of_tweets_refuses_reviews(shared):
    tweets = pl.read_csv(shared / "opinions/hs-brexit/items.csv").select("text")
    reviews = pl.read_csv(shared / "judges/cebab_stars/judges.csv").select(text="review")
    inputs = sl.PriorClassifier().fit(tweets[:780], np.arange(780) % 2).model_.inputs
    inputs.check_like_training(tweets[780:])
    assert inputs.far_rows(tweets[780:]).mean() <= 0.01
    with pytest.raises(sl.InputError, match=r"'text' .* words"):
        inputs.check_like_training(reviews)
    # Broader tweets know most words of reviews, which are then told by how often they use them.
    tweets = pl.read_csv(shared / "opinions/md-agreement/items.csv")["text"]
    limits = Range.of("text", Words, tweets[:3000], np.arange(3000))
    assert limits.fault(tweets[3000:6000]) is None
    assert "uses other words" in limits.fault(reviews["text"])
