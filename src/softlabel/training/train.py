"""`sl.train`, which `softlabel fit` calls."""

import os
from collections.abc import Mapping
from typing import Any

from softlabel._progress import say
from softlabel.annotators.consensus import with_target
from softlabel.columns.repeats import repeats_note
from softlabel.data import Data, DataOptions
from softlabel.data.dataset import check_is_data
from softlabel.data.reading.chunks import is_large_folder, read_chunks
from softlabel.datasets import read_or_load
from softlabel.errors import InputError
from softlabel.estimators.base import SoftLabelClassifier
from softlabel.estimators.registry import name_of
from softlabel.io.notes import tell
from softlabel.model.fitted import Model
from softlabel.pretrained.frozen import request
from softlabel.training.recipe import Recipe
from softlabel.training.streaming import fit_stream


def train(
    data: Data | str | os.PathLike[str],
    method: Any = None,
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
    scratch: str | os.PathLike[str] | None = None,
    **data_options: Any,
) -> SoftLabelClassifier | Model:
    """Train the model that `softlabel fit` writes. The keywords are that command's flags.

    By default this is the model that `compare` scores for the method. It is one of this
    package's estimators; for data with several questions, it is a `Model`.

    Args:
        data: What `sl.read` or `sl.Data.from_arrays` gives, or a path to read. A large folder of
            Parquet files is streamed, if the method is a network.
        method: A name from `sl.methods()`, or a classifier, which is copied. None is `auto`, or
            `aa-bp` for a large folder.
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
        scratch: Where a stream keeps its shuffled rows. None is the system's temporary folder.
        **data_options: How to read a path, as `sl.read` takes them.

    Examples:
        >>> votes = pl.DataFrame({"price": [1, 2, 9], "cheap": [5, 4, 0], "dear": [0, 1, 5]})
        >>> model = train(sl.read(votes, labels="cheap,dear"), "sa-bfgs", set={"alpha": 1.0})
        >>> model.predict(pl.DataFrame({"price": [3, 7]})).tolist()
        ['cheap', 'dear']
    """
    options, large = DataOptions.from_dict(data_options), False
    if isinstance(data, str | os.PathLike):
        large = is_large_folder(data) and not options.has_questions
    else:
        check_is_data(data, "train")
        if data_options:
            raise InputError(f"The data is read already. Give {min(data_options)}= to sl.read.")
    embed = request(embed, pretrained)
    recipe = Recipe.of(
        ("aa-bp" if large else "auto") if method is None else method, set,
        tune=tune, calibrate=calibrate, metric=metric, seed=seed, embed=embed,
    )  # fmt: skip
    name = name_of(recipe.estimator)
    model: SoftLabelClassifier | Model
    if (
        not isinstance(data, Data)
        and large
        and recipe.streams
        and target == "votes"
        and gold is None
    ):
        say(f"Note: {data} is large, so it is streamed through the network {name}.")
        chunks = read_chunks(data, options)
        model, items = fit_stream(recipe.estimator, chunks, scratch, calibrate=recipe.calibrate)
    else:
        if large:
            say(f"Note: Reading all of {data} into memory. Only a network on the votes streams.")
        if not isinstance(data, Data):
            data = read_or_load(data, options)
            tell(filter(None, [*data.notes, repeats_note(data.X)]))
        data = with_target(data, target, gold=gold, embed=embed, seed=seed)
        model, items = recipe.fit(data), len(data.y)
    of = "questions" if options.questions else "labels"
    say(f"Trained {name} on {items:,} items and {len(model.classes_)} {of}.")
    return model
