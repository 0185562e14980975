"""`sl.train`, which `softlabel fit` calls."""

from collections.abc import Mapping
from typing import Any

from softlabel.annotators.consensus import with_target
from softlabel.data import Data
from softlabel.data.dataset import check_is_data
from softlabel.estimators.base import SoftLabelClassifier
from softlabel.model.fitted import Model
from softlabel.pretrained.frozen import request
from softlabel.training.recipe import Recipe


def train(
    data: Data,
    method: Any = "auto",
    *,
    set: Mapping[str, Any] | None = None,
    tune: bool | None = None,
    calibrate: bool | None = None,
    metric: str | None = None,
    seed: int = 0,
    embed: str | None = None,
    pretrained: bool = False,
    target: str = "votes",
    gold: Any = None,
) -> SoftLabelClassifier | Model:
    """Train the model that `softlabel fit` writes. The keywords are that command's flags.

    By default this is the model that `compare` scores for the method. It is one of this
    package's estimators; for data with several questions, it is a `Model`.

    Args:
        data: What `sl.read` or `sl.Data.from_arrays` gives.
        method: A name from `sl.methods()`, or a classifier, which is copied.
        set: Parameters of the method, by name.
        tune: Choose the parameters that are not set, on held-out rows. None does so for a name,
            and takes a classifier as it is given; True tunes those that it leaves at the default.
        calibrate: Correct the probabilities on held-out rows. None does so unless the method
            calibrates itself. With both False, the method is as published.
        metric: What `auto`, tuning and early stopping aim at. None is error probability.
        seed: The seed of everything random.
        embed: A pretrained model for text or image columns: a hub name or a folder.
        pretrained: Use a recommended model wherever `embed` gives none. It is downloaded.
        target: "votes" learns the shares of the votes. "consensus" learns `sl.consensus`, for
            tasks with one right answer and voters who make mistakes.
        gold: Expert labels for that consensus, as `sl.consensus` takes them.

    Examples:
        >>> votes = pl.DataFrame({"price": [1, 2, 9], "cheap": [5, 4, 0], "dear": [0, 1, 5]})
        >>> model = train(sl.read(votes, labels="cheap,dear"), "sa-bfgs", set={"alpha": 1.0})
        >>> model.predict(pl.DataFrame({"price": [3, 7]})).tolist()
        ['cheap', 'dear']
    """
    check_is_data(data, "train")
    embed = request(embed, pretrained)
    recipe = Recipe.of(
        method, set, tune=tune, calibrate=calibrate, metric=metric, seed=seed, embed=embed
    )
    data = with_target(data, target, gold=gold, embed=embed, seed=seed)
    return recipe.fit_questions(data) if data.parts else recipe.fit(data)
