"""The crowd data in ../shared/crowd, and the peers, for the benchmarks of annotator models.

The peers are not dependencies. To add them without the packages that only their networks need:

    pip install --no-deps crowd-kit==1.4.2 && pip install cleanlab attrs nltk tqdm
"""

from pathlib import Path

import numpy as np
import polars as pl

import softlabel as sl
from softlabel import targets
from softlabel.annotators.crossfit import Crossfit
from softlabel.data.gold import read_gold

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "crowd"
SETS = (
    "bluebird", "dog", "rte", "web", "weather", "polarity", "music", "zencrowd", "product",
    "relevance",
)  # fmt: skip
IMAGE_MODEL = "facebook/dinov2-small"
COLUMNS = {"id": "item", "annotator": "worker", "vote": "label"}


def read_set(name):
    """The votes, and each item's expert label or -1."""
    if name == "labelme":
        options = COLUMNS | {"id": "image", "image": "image"}
        data = sl.read(FOLDER / name / "votes.csv", **options)
    else:
        data = sl.read(FOLDER / name / "label.csv", **COLUMNS)
    return data, read_gold(FOLDER / name / "truth.csv", data)[""]


def score(probabilities, truth):
    """Accuracy, with tied labels sharing the credit, and log loss."""
    found, truth = probabilities[truth >= 0], truth[truth >= 0]
    loss = -np.log(np.maximum(targets.degree_of(found, truth), 1e-6)).mean()
    return targets.degree_of(targets.top_shares(found), truth).mean(), loss


def as_codes(data):
    """Task, worker and label in pandas. The peers take one vote by a worker on an item."""
    codes = data.votes.select(pl.col("item", "annotator", "label").to_physical().cast(int))
    codes = codes.unique(["item", "annotator"], keep="first", maintain_order=True)
    return codes.rename({"item": "task", "annotator": "worker"}).to_pandas()


def crowd_kit(data):
    from crowdkit.aggregation import DawidSkene

    found = DawidSkene(n_iter=100).fit(as_codes(data)).probas_
    return found.sort_index().sort_index(axis=1).to_numpy()


def cleanlab_arguments(data, crossfit: Crossfit | None):
    """Items x workers, and our own classifier's out-of-fold predictions of the majority.

    Without inputs, every item's prediction is the mean of the votes.
    """
    wide = as_codes(data).pivot(index="task", columns="worker", values="label")
    if crossfit is None:
        return wide, np.tile(data.y.mean(axis=0), (len(wide), 1))
    return wide, crossfit(targets.top_shares(data.y))


def cleanlab_consensus(wide, predicted):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    if wide.count(axis=1).max() == 1:  # which cleanlab refuses: the votes then stand
        return targets.one_hot(wide.max(axis=1).to_numpy(int), predicted.shape[1])
    found = get_label_quality_multiannotator(
        wide, predicted, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    labels = found["label_quality"]["consensus_label"].to_numpy(int)
    return targets.one_hot(labels, predicted.shape[1])
