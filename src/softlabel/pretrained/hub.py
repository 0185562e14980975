"""The files of a pretrained model, from a folder or the Hugging Face hub."""

import errno
import hashlib
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from softlabel.errors import InputError, import_extra

GRAPHS = ("onnx/model.onnx", "model.onnx")
REMEDY = "Give a model's folder, or its name on the hub, such as intfloat/e5-small-v2."
VOCABULARIES = (".codes", ".spm", ".tokenizer", ".tiktoken")
_SETTINGS = (".json", ".txt", ".model", ".jinja", *VOCABULARIES)
_UNREAD_WEIGHTS = (".h5", ".msgpack", ".gguf", ".ckpt", ".pt", ".pth", ".bin", ".onnx")
_OTHER_FORMS = ("onnx", "openvino", "coreml")


def listed(model: str) -> tuple[str | None, tuple[str, ...]]:
    """The latest revision of a hub model, or None for a folder; and the names of its files."""
    return (None, files_in(Path(model))) if Path(model).is_dir() else _listed_by_hub(model)


@lru_cache(maxsize=8)
def _listed_by_hub(model: str) -> tuple[str, tuple[str, ...]]:
    hub = _client(model)
    try:
        found = hub.model_info(model, timeout=30)
    except Exception as error:  # the client's errors share no base class across its versions
        # Models are fetched by commit, which leaves the cache without a note of the latest one.
        cached = Path(hub.constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
        latest = max(cached.glob("snapshots/*"), key=os.path.getmtime, default=cached)
        names = files_in(latest)
        if not (torch_files(names) or onnx_files(names)):
            raise _unfetched(model, error) from error
        warnings.warn(f"The hub did not answer, so {model} is taken from its cache.", stacklevel=2)
        return latest.name, names
    return found.sha, tuple(file.rfilename for file in found.siblings)


def files_in(folder: Path) -> tuple[str, ...]:
    """The files of a folder and of those just below it, where a model keeps its parts."""
    paths = (path for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file())
    names = (path.relative_to(folder).as_posix() for path in paths)
    return tuple(sorted(name for name in names if "/." not in f"/{name}"))


def torch_files(names: Sequence[str]) -> tuple[str, ...]:
    """The settings and then the PyTorch weights among `names`; nothing if there are no weights."""
    own = [name for name in names if PurePosixPath(name).parts[0] not in _OTHER_FORMS]
    weights = [name for name in own if name.endswith(".safetensors")] or [
        name for name in own if re.search(r"pytorch_model[^/]*\.bin$", name)
    ]
    return (*_settings(names), *sorted(weights)) if weights else ()


def onnx_files(names: Sequence[str]) -> tuple[str, ...]:
    """The settings, any weights that lie beside the ONNX graph, and then the graph; or nothing."""
    graph = next((name for name in GRAPHS if name in names), None)
    if graph is None or "tokenizer.json" not in names:
        return ()
    weights = sorted(name for name in names if name.startswith(graph) and name != graph)
    return (*_settings(names), *weights, graph)


def fetched(model: str, revision: str | None, names: tuple[str, ...]) -> Path:
    """The folder that holds these files. Only those that the hub's cache lacks are downloaded.

    They come in order, weights last, so that a cache with the weights has the settings too.
    """
    if revision is None:
        if not Path(model).is_dir():
            raise InputError(f"There is no embedding model in {model}. Put its folder back.")
        return Path(model)
    return _downloaded(model, revision, names)


@lru_cache(maxsize=8)
def _downloaded(model: str, revision: str, names: tuple[str, ...]) -> Path:
    hub = _client(model)
    try:
        paths = [hub.hf_hub_download(model, name, revision=revision) for name in names]
    except Exception as error:
        raise _unfetched(model, error) from error
    return Path(paths[-1]).parents[names[-1].count("/")]


def checksum(paths: Iterable[Path]) -> str:
    """A digest of the files' contents, in order."""
    stamped = ((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return hashlib.sha256(b"".join(_file_digest(*stamp) for stamp in stamped)).hexdigest()


@lru_cache(maxsize=256)
def _file_digest(path: Path, size: int, modified: int) -> bytes:
    """A file is read again only if its size or time has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def no_weights_error(model: str, names: Sequence[str]) -> InputError:
    if unread := next((name for name in names if name.endswith(_UNREAD_WEIGHTS)), None):
        return InputError(
            f"{model} has its weights in {unread}, a form that cannot be used. Choose a model with "
            "model.safetensors or pytorch_model.bin, or with model.onnx and tokenizer.json."
        )
    return InputError(f"There is no embedding model in {model}. {REMEDY}")


def changed_error(model: str) -> InputError:
    return InputError(
        f"The embedding model {model} has changed since training. Restore its earlier files, or "
        "train again."
    )


def _settings(names: Sequence[str]) -> list[str]:
    own = (name for name in names if PurePosixPath(name).parts[0] not in _OTHER_FORMS)
    return sorted(name for name in own if name.endswith(_SETTINGS))


def _client(model: str) -> Any:
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
        raise InputError(f"There is no folder {model}. {REMEDY}")
    return import_extra("huggingface_hub", extra="pretrained", purpose="Downloading a model")


def _unfetched(model: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    remedy = "Check its name and the network. Once fetched, it works offline."
    if type(error).__name__ == "GatedRepoError":
        remedy = "Accept its terms on its page at the hub, and then set HF_TOKEN."
    elif type(error).__name__ == "RepositoryNotFoundError":
        remedy = "The hub has no public model of that name. Check it, or set HF_TOKEN."
    elif getattr(error, "errno", None) in (errno.ENOSPC, errno.EACCES, errno.EROFS):
        remedy = "Set HF_HOME to a folder that can be written and has room."
    return InputError(f"Cannot fetch the embedding model {model}: {cause} {remedy}")
