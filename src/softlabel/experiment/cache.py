"""Finished trials on disk, so that an interrupted run goes on where it stopped."""

import inspect
import json
import os
import pickle
import sys
import warnings
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import joblib
import polars as pl

from softlabel import _version
from softlabel._files import replacing
from softlabel.annotators.judged import AllItems
from softlabel.data import Data
from softlabel.data.items import categories
from softlabel.errors import InputError
from softlabel.experiment.trial import Trial
from softlabel.results.outcomes import Outcome, Result

_VERSIONED = ("numpy", "scipy", "scikit-learn", "polars", "numba", "lightgbm", "torch")
# A clone's code changes under one version number. Read on import, this is the code that runs.
_CODE = joblib.hash([p.read_bytes() for p in sorted(Path(_version.__file__).parent.rglob("*.py"))])


def versions() -> dict[str, str]:
    """The releases that a result depends on, of those libraries that are installed."""
    found = {"softlabel": _version.__version__}
    for name in _VERSIONED:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


class Cache:
    """One small JSON file for each trial, named by a hash of all that decides its result."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self._versions = versions(), _CODE
        self._digests: dict[int, str] = {}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep results in {folder}: {error.strerror}. Choose another cache folder."
            ) from error

    def path(self, data: Data, trial: Trial) -> Path | None:
        """The trial's file, or None if it runs code whose changes could go unnoticed."""
        if id(data) not in self._digests:
            self._digests[id(data)] = _digest(data)
        try:
            key = joblib.hash((self._versions, self._digests[id(data)], trial, _sources(trial)))
        except (pickle.PicklingError, AttributeError, OSError, TypeError):
            return None
        return self._folder / f"{key}.json"


def load(path: Path | None) -> Result | None:
    """The stored result; None if it is absent or damaged."""
    if path is None:
        return None
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        outcomes = {goal: _outcome(**fields) for goal, fields in stored.pop("outcomes").items()}
        return Result(outcomes, **stored)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None


def _outcome(questions: dict[str, Any], **fields: Any) -> Outcome:
    return Outcome(**fields, questions={name: _outcome(**own) for name, own in questions.items()})


def store(path: Path | None, result: Result) -> None:
    """Keep a result. A failure is not kept, so that the next run tries again."""
    if path is None or result.error is not None:
        return
    try:
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(asdict(result)), encoding="utf-8")
    except (OSError, InputError) as error:
        reason = getattr(error, "strerror", None) or "the folder is gone"
        warnings.warn(
            f"Cannot keep results in {path.parent} ({reason}). The run goes on, but cannot resume.",
            stacklevel=1,
        )


def _digest(data: Data) -> str:
    inputs = _content(data.X)
    if data.judges is not None and data.unvoted is not None:  # training learns from these too
        items = AllItems.of(data)
        answers = data.judges.on(items.ids)
        inputs = _content(items.X), items.ids, _names(items.groups), answers.shares, answers.values
    groups = _names(data.groups)
    return str(joblib.hash((inputs, data.y, groups, [*data], [*map(_answers, data.values())])))


def _content(X: Any) -> Any:
    # A frame's pickle depends on how it lies in memory; its text does not.
    return (str(X.schema), X.write_json()) if hasattr(X, "write_json") else X


def _names(groups: Any) -> list[str] | None:
    return None if groups is None else [str(group) for group in groups]


def _answers(data: Data) -> tuple[Any, ...]:
    votes = None if data.votes is None else data.votes.select(pl.all().to_physical()).to_numpy()
    names = None if data.votes is None else categories(data.votes["annotator"]).to_list()
    people = names, data.annotator_groups
    shape = data.labels if data.options.sides else len(data.labels), data.options.sides
    return data.counts, data.weights, votes, people, shape, data.options.ordered


def _sources(trial: Trial) -> list[str]:
    """The modules behind the user's own classes and functions, which have no version to go by."""
    parts = [trial.recipe.estimator, *trial.recipe.estimator.get_params().values()]
    sources = set()
    while parts:
        part = parts.pop()
        if isinstance(part, list | tuple):
            parts.extend(part)
        elif isinstance(part, dict):
            parts.extend(part.values())
        elif isinstance(part, partial):
            parts.extend([part.func, part.args, part.keywords])
        elif not inspect.isroutine(part) and _module_of(part).startswith("softlabel.losses"):
            parts.extend(getattr(part, "__dict__", {}).values())
        else:
            package = _module_of(part).partition(".")[0]
            if package not in {"softlabel", "sklearn", "numpy", *sys.stdlib_module_names}:
                release = getattr(sys.modules.get(package), "__version__", "")
                sources.add(f"{release}{inspect.getsource(sys.modules[_module_of(part)])}")
    return sorted(sources)


def _module_of(part: object) -> str:
    return getattr(part, "__module__", None) or type(part).__module__
