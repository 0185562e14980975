"""One string through a loaded text model, beside a scikit-learn pipeline with the same features."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import softlabel as sl

VOTES = Path(__file__).resolve().parents[2] / "shared" / "votes"
N_TRAIN, N_ASKED = 5000, 200


def sentences():
    """EmoBank (Buechel and Hahn 2017): sentences, and their readers' ratings of valence."""
    ratings, texts = (pl.read_csv(VOTES / f"emobank_{part}.csv") for part in ("ratings", "text"))
    counts = ratings.group_by("id").agg((pl.col("V") == n).sum().alias(f"{n}") for n in range(1, 6))
    rows = texts.select("id", "text").join(counts, on="id").drop_nulls().sort("id")
    return rows.drop("id").sample(N_TRAIN + N_ASKED, shuffle=True, seed=0)


def peer(model, data):
    """The model's own vocabularies, counted and weighted in the same way."""
    words, characters = (part.terms for part in model.encoder_.columns[0].vocabularies)
    vectorizers = (
        TfidfVectorizer(
            vocabulary=words, ngram_range=(1, 2), token_pattern=r"\w+(?:'\w+)?|[^\w\s]+"
        ),
        TfidfVectorizer(vocabulary=characters, ngram_range=(1, 5), analyzer="char_wb"),
    )
    features = make_union(*(each.set_params(sublinear_tf=True) for each in vectorizers))
    pipeline = make_pipeline(features, LogisticRegression(max_iter=20))
    return pipeline.fit(data.X["text"].to_list(), data.y.argmax(axis=1))


def milliseconds(models, texts):
    """Each model's median processor time. They take turns, so that a busy machine slows all."""
    times = np.zeros((len(texts), len(models)))
    for row, text in zip(times, texts, strict=True):
        for column, model in enumerate(models):
            started = time.process_time()
            model.predict_proba([text])
            row[column] = time.process_time() - started
    return 1e3 * np.median(times, axis=0)


if __name__ == "__main__":
    rows = sentences()
    data, models, sizes = sl.read(rows[:N_TRAIN], labels="1..5", text="text"), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for method, settings in {"sa-bfgs": {"alpha": 1.0}, "auto": {}}.items():
            path = Path(folder) / "model.slm"
            sl.save(sl.train(data, method, set=settings), path)
            models[method], sizes[method] = sl.load(path), path.stat().st_size / 1e6
    contenders = [peer(models["sa-bfgs"], data), *models.values()]
    theirs, *ours = milliseconds(contenders, rows["text"][N_TRAIN:].to_list())
    print(f"scikit-learn {theirs:.2f} ms")
    for method, own in zip(models, ours, strict=True):
        print(f"{method:12} {own:.2f} ms, {own / theirs:.2f} of its time; {sizes[method]:.1f} MB")
