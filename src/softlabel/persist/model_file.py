"""Saving and loading fitted models. Reading one to predict needs neither scikit-learn nor numba."""

import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from softlabel._types import Array
from softlabel.errors import InputError, InputWarning
from softlabel.model.fitted import Model
from softlabel.model.nearby import Kernel, Neighbours
from softlabel.model.predictor import require
from softlabel.model.questions import QuestionsModel, by_question, predict_encoded
from softlabel.persist import archive, records

if TYPE_CHECKING:
    from softlabel.estimators.base import SoftLabelClassifier

# Fitted attributes that only describe the training. Adam's state is not among them.
_DETAILS = ("n_iter_", "loss_curve_", "seen_", "settings_", "trials_")
_DAMAGE = (
    ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class StoredModel(Model):
    """The content of a model file: a model, and the estimator that it came from."""

    estimator: str
    method: str
    parameters: dict[str, Any]
    details: dict[str, Any]


def save(
    model: Any, path: str | os.PathLike[str], data_options: dict[str, Any] | None = None
) -> None:
    """Write a fitted model, with its preprocessing and its feature and label names.

    The file holds JSON and plain arrays, and no code. If writing fails, an earlier file at
    `path` is left whole. `data_options`, from `data.options.to_dict()`, lets the command line
    read later files as it read the training file. A model from `sl.train` has them already.
    """
    stored = model if isinstance(model, QuestionsModel) else _stored(model)
    content = vars(stored) | ({"data_options": data_options} if data_options else {})
    arrays: dict[str, Array] = {}
    names: dict[int, str] = {}

    def store(array: Array) -> str:
        name = names.setdefault(id(array), f"arrays/{len(arrays)}.npy")
        arrays[name] = array
        return name

    archive.write(path, records.encode(content, store)["mapping"], arrays)
    if _holds_rows(stored):
        warnings.warn(
            f"A {stored.method} model is its training rows, so anyone who has {path} can read "
            "them. Treat it as you treat the data.",
            InputWarning,
            stacklevel=2,
        )


def _holds_rows(model: StoredModel | QuestionsModel) -> bool:
    """The self-tuning kernel stands on invented centres; the published ones, on the rows."""
    kinds = Neighbours if model.method == "kernel" else (Neighbours, Kernel)
    return any(isinstance(one.predictor, kinds) for one in by_question(model).values())


def _stored(model: Any) -> StoredModel:
    from softlabel.estimators import registry

    name = type(model).__name__
    if type(model) not in set(registry.CLASSES.values()):
        raise InputError(
            f"A {name} cannot be saved, since a model file holds no code. Save one of softlabel's "
            "own estimators, which scale and encode their input themselves; or use joblib.dump."
        )
    model._check_fitted()
    method, parameters = registry.method_of(model), model.get_params()
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None
    return StoredModel(
        estimator=name,
        method=method.name if method else name,
        parameters=parameters,
        details={key: vars(model)[key] for key in _DETAILS if key in vars(model)},
        **vars(model.model_),
    )


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. The file is checked first, and nothing in it is executed."""
    from softlabel.estimators import registry
    from softlabel.estimators.base import adopt

    stored = read_model(path)
    if isinstance(stored, QuestionsModel):
        return stored
    with _refusing(path):
        model: SoftLabelClassifier = registry.CLASSES[stored.estimator](**stored.parameters)
        model.__dict__.update(
            {key: stored.details[key] for key in _DETAILS if key in stored.details}
        )
    adopt(model, Model(**{part.name: getattr(stored, part.name) for part in fields(Model)}))
    if stored.encoder is not None and model._embedding is None:
        model.set_embedding(",".join(stored.encoder.model_names) or None)
    return model


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a path is meant as a model, sound or not, and so not as a table."""
    return Path(path).suffix.lower() == ".slm" or archive.has_manifest(path)


def read_model(path: str | os.PathLike[str]) -> StoredModel | QuestionsModel:
    """Read and check a model file."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Give a file that fit or save wrote.")
    with _refusing(path):
        content, arrays = archive.read(path)
        parts = records.decode({"mapping": content}, arrays.__getitem__)
        stored = QuestionsModel(**parts) if "models" in parts else StoredModel(**parts)
        width = len(stored.encoder.outputs) if stored.encoder else max(stored.n_features, 1)
        require(width <= 2**27, "number of features")
        for question, trial in predict_encoded(stored, np.zeros((1, width))).items():
            require(
                trial.shape == (1, len(by_question(stored)[question].classes)), "number of labels"
            )
    return stored


@contextmanager
def _refusing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except archive.NewerFormatError:
        raise
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        cause = str(error).rstrip(".")
        if not isinstance(error, InputError):
            cause = f"it is truncated, damaged or another kind of file ({cause[:80]})"
        raise InputError(
            f"{path} is not a valid softlabel model file: {cause}. "
            "Copy it again from its source, or fit the model again."
        ) from error
