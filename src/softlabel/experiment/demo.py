"""The demo: real votes that come with an installed package, so that it needs no network."""

import json
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np
import polars as pl

from softlabel.data import Data, read
from softlabel.estimators import make
from softlabel.experiment.compare import compare
from softlabel.experiment.comparison import Comparison
from softlabel.io.writing import write_table
from softlabel.persist.model_file import save
from softlabel.training.train import train

CREDIT = (
    "The VADER lexicon (Hutto and Gilbert 2014, MIT licence): words and emoticons, each rated by "
    "ten crowd raters."
)
LABELS = ("negative", "neutral", "positive")
METHOD = "sa-bfgs"
_REPEATS = 5
# The lexicon has slurs and obscenities, so none of its own words is ever shown.
_NEW_WORDS = ("wonderfulest", "joyfullest", "unhappyish", "gloomsome", "hopelessest", ":^)))")


@dataclass(frozen=True)
class Files:
    """Where the demo writes."""

    votes: Path
    report: Path
    model: Path

    @classmethod
    def under(cls, folder: Path) -> "Files":
        return cls(folder / "words.csv", folder / "report.html", folder / "words.slm")


def write_votes(path: Path) -> Data:
    """Write the ratings, folded from -4..4 into three labels, and read them as any file is read.

    The items are numbered, and not named by their word, since a report shows some items' names.
    """
    lexicon = resources.files("vaderSentiment") / "vader_lexicon.txt"
    rows = [line.split("\t") for line in lexicon.read_text("utf-8").splitlines() if line]
    counts = [np.bincount(np.sign(json.loads(row[3])) + 1, minlength=3) for row in rows]
    votes = pl.DataFrame(np.array(counts), schema=LABELS, orient="row")
    write_table(votes.insert_column(0, pl.Series("word", [row[0] for row in rows])), path)
    return read(path, labels=LABELS, text="word")


def compare_methods(data: Data) -> Comparison:
    """The majority vote beside the papers' methods, on held-out words."""
    # Tuning the last two takes minutes, so they get the usual penalty and Adam's usual step.
    methods = {
        "logistic": "logistic",
        METHOD: METHOD,
        "ldl-hr (untuned)": make("ldl-hr", alpha=1.0),
        "ldl-ldml (untuned)": make(
            "ldl-ldml", learning_rate=0.001, patience=3, metric="kl_divergence"
        ),
    }
    return compare(data, methods, repeats=_REPEATS)


def write_model(data: Data, path: Path) -> pl.DataFrame:
    """Save a model of all the words, and return its predictions for a few made-up ones."""
    model = train(data, METHOD)
    save(model, path)
    words = pl.DataFrame({"word": _NEW_WORDS})
    shares = pl.DataFrame(model.predict_proba(words), schema=LABELS, orient="row")
    return words.with_columns(label=model.predict(words)).hstack(shares)
