"""softlabel fit."""

import ast
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from softlabel.cli.data_options import DataFlags, open_data, told
from softlabel.cli.flags import Embed, Output, Overwrite, Pretrained, Seed
from softlabel.cli.later_data import noted
from softlabel.cli.output import note, table
from softlabel.errors import InputError

_STREAMING_METHOD = "aa-bp"
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def fit(
    data: str,
    /,
    *,
    output: Output,
    method: str | None = None,
    settings: Annotated[list[str] | None, Parameter(name="--set", json_list=False)] = None,
    tune: Annotated[bool, Parameter(negative="--no-tune")] = True,
    calibrate: Annotated[bool | None, Parameter(negative="--no-calibrate")] = None,
    metric: str | None = None,
    seed: Seed = 0,
    embed: Embed = None,
    pretrained: Pretrained = False,
    target: Literal["votes", "consensus"] = "votes",
    gold: Path | None = None,
    overwrite: Overwrite = False,
    flags: DataFlags | None = None,
) -> None:
    """Train a model on votes, and save it.

    Args:
        data: A file or folder of votes and inputs, or the name of a known data set.
        output: The model file to write.
        method: One of `softlabel methods`. By default auto, which tries several and blends the
            best; for a large folder of Parquet files, a network that streams it.
        settings: A parameter of the method, as KEY=VALUE. May be repeated.
        tune: Whether to choose the parameters that are not set, on held-out items.
        calibrate: Whether to correct the probabilities on held-out items. By default it does,
            unless the method does so itself. --no-tune --no-calibrate is the method as published.
        metric: What auto, tuning and early stopping aim at: error_probability, zero_one_loss or
            kl_divergence. Auto and tuning take any other name in sl.metrics too.
        seed: The seed of everything random.
        target: What to learn: the shares of the votes, or the consensus, for a task with one
            right answer and voters who make mistakes.
        gold: A file of expert labels for some items, which the consensus then uses.
    """
    from softlabel.annotators.consensus import with_target
    from softlabel.data.reading.chunks import is_large_folder
    from softlabel.estimators.registry import method_named
    from softlabel.persist.model_file import save
    from softlabel.pretrained.frozen import request
    from softlabel.training.recipe import Recipe

    flags = flags or DataFlags()
    large = is_large_folder(data) and not flags.options().has_questions
    name = method_named(method or (_STREAMING_METHOD if large else "auto")).name
    embed = request(embed, pretrained)
    recipe = Recipe.of(
        name, _parse_settings(settings or []), tune=tune, calibrate=calibrate, metric=metric,
        seed=seed, embed=embed,
    )  # fmt: skip
    model: Any
    if large and recipe.streams and target == "votes" and gold is None:
        note(f"Note: {data} is large, so it is streamed through the network {name}.")
        model, items = _stream(recipe.estimator, recipe.calibrate, data, flags, output)
    else:
        if large:
            note(f"Note: Reading all of {data} into memory. Only a network on the votes streams.")
        votes = told(open_data(data, flags))
        votes = with_target(votes, target, gold=gold, embed=embed, seed=seed)
        model = recipe.fit_questions(votes) if votes.parts else recipe.fit(votes)
        items = len(votes.ids)
        save(model, output)
    if (leaderboard := getattr(model, "leaderboard_", None)) is not None:
        print(table(leaderboard.columns, leaderboard.rows()))
    of = "questions" if flags.questions else "labels"
    note(f"Trained {name} on {items:,} items and {len(model.classes_)} {of}: {output}")


def _parse_settings(settings: list[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not key or not text:
            raise InputError(f"--set takes KEY=VALUE, such as alpha=0.1, but got {setting!r}.")
        if key in parsed:
            raise InputError(f"--set gives {key} twice. Keep one of them.")
        try:
            parsed[key] = ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            parsed[key] = _WORDS.get(text.lower(), text)
    return parsed


def _stream(
    model: Any, calibrate: bool, folder: str, flags: DataFlags, output: Path
) -> tuple[Any, int]:
    from softlabel.data.reading.chunks import read_chunks
    from softlabel.persist.model_file import save
    from softlabel.training.streaming import fit_stream

    chunks = noted(read_chunks(folder, flags.options()))
    done = fit_stream(model, chunks, output.resolve().parent, calibrate=calibrate)
    if done.held_out_score is not None:
        note(f"After {done.passes} passes: {model.metric} {done.held_out_score:.4f} held out.")
    save(done.model, output)
    return done.model, done.items
