"""Features of text and image columns from pretrained models, and which model a column gets."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel._device import asked_device
from softlabel._types import Array
from softlabel.errors import InputError, InputWarning, import_extra
from softlabel.pretrained import hub
from softlabel.pretrained.backbone import Backbone
from softlabel.pretrained.cross_encoder import CrossEncoder, count_scores
from softlabel.pretrained.feature_cache import cached_rows
from softlabel.pretrained.onnx_encoder import OnnxEncoder

RECOMMENDED = "recommended"
# Small enough for a laptop's processor, and openly licensed.
_ENGLISH = "intfloat/e5-small-v2"
_OTHER_LANGUAGES = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_PAIRS = "cross-encoder/nli-MiniLM2-L6-H768"
_IMAGES = "facebook/dinov2-small"
_ENGLISH_WORDS = r"\b(?:the|and|of|to|that|this|with|for|you|it|not|have|but|are|be|on|my)\b"
_FILES_OF_KIND = {
    "text": (
        "tokenizer.json",
        "tokenizer_config.json",
        "vocab.txt",
        "vocab.json",
        "spiece.model",
        "sentencepiece.bpe.model",
        "tokenizer.model",
    ),
    "image": ("preprocessor_config.json", "processor_config.json"),
}
_at_hand: ContextVar[dict[Any, Array] | None] = ContextVar("features at hand", default=None)


@contextmanager
def embedding_once() -> Iterator[None]:
    """Keep features in memory inside the block, since several steps ask for the same ones."""
    token = _at_hand.set({})
    try:
        yield
    finally:
        _at_hand.reset(token)


@dataclass(frozen=True)
class Pretrained:
    """A model for one kind of input, named exactly enough to refuse any other.

    Attributes:
        model: A name on the hub, or a folder.
        revision: The hub's commit; None for a folder.
        files: Those of its files that decide its output.
        checksum: Of those files.
        kind: "text", "image", or a "pair" of texts.
        steady: Whether it is run so that an input's features depend neither on its batch nor on
            chance. A model file that does not say so was trained on the features without that.
    """

    model: str
    revision: str | None
    files: tuple[str, ...]
    checksum: str
    kind: str
    steady: bool = False

    def __post_init__(self) -> None:
        if self.kind not in (*_FILES_OF_KIND, "pair") or not self.files:
            raise InputError("A pretrained model has files, and is for text or for images.")

    @classmethod
    def of(cls, model: str, kind: str) -> Self:
        """Find a model, and download it if need be."""
        revision, names = hub.listed(model)
        files, onnx = hub.torch_files(names), hub.onnx_files(names)
        if files and onnx and not find_spec("sentence_transformers"):
            files = ()
            warnings.warn(
                f"{model} runs in its ONNX form, which gives only its last layer. For better "
                'features, run: pip install ".[pretrained]"',
                stacklevel=2,
            )
        if not onnx and not find_spec("sentence_transformers"):  # say so before a long download
            import_extra("sentence_transformers", extra="pretrained", purpose=model)
        files = files or onnx
        return cls(model, revision, files, _checksum(model, revision, files), kind, steady=True)

    @property
    def needs_torch(self) -> bool:
        return self.files[-1] not in hub.GRAPHS

    def folder(self) -> Path:
        """Where the model's files are, once they have been checked."""
        folder, files = hub.fetched(self.model, self.revision, self.files), self.files
        if self.revision is None:
            files = (hub.torch_files if self.needs_torch else hub.onnx_files)(hub.files_in(folder))
            # The list of a model file may be from before these counted.
            files = tuple(n for n in files if n in self.files or not n.endswith(hub.VOCABULARIES))
        if files != self.files or _checksum(self.model, self.revision, files) != self.checksum:
            raise hub.changed_error(self.model)
        return folder

    def features(self, cells: pl.Series) -> Array:
        """A float32 row for each text or image."""
        return self._rows(cells.name, inputs_of(cells))

    def read(self, first: pl.Series, second: pl.Series) -> list[Array]:
        """A cross-encoder's own scores for each pair of texts, and its inner features."""
        pairs = map(json.dumps, zip(inputs_of(first), inputs_of(second), strict=True))
        rows = self._rows("+".join(sorted([first.name, second.name])), list(pairs))
        return np.hsplit(rows, [count_scores(self.folder() / "config.json")])

    def _rows(self, column: str, inputs: list[str]) -> Array:
        self.folder()  # even where the cache has every row, a lost or changed model is refused
        at_hand, key = _at_hand.get(), (self, *inputs)
        at_hand = {} if at_hand is None else at_hand
        if key not in at_hand:
            at_hand[key] = cached_rows(
                f"{self.checksum} {self.kind} {self.steady}", self.kind, inputs, self._embed
            )
        if limit := at_hand[key][:, -1].max():
            warn_of_cut_texts(column, self.model, limit)
        return at_hand[key][:, :-1]

    def _embed(self, batch: Sequence[str]) -> Array:
        """The features; and last, so that the cache knows it too, where a text was cut, or 0."""
        runner, cuts = _opened(self, asked_device()), np.zeros(len(batch), np.float32)
        if self.kind != "image":
            lengths, limit = runner.lengths(batch)
            cuts[np.array(lengths) > limit] = limit
        return np.column_stack([runner.embed(batch), cuts])


def request(embed: str | None, pretrained: bool) -> str | None:
    """The flags --embed and --pretrained as one list of models."""
    names = [os.fspath(name) for name in (embed, RECOMMENDED if pretrained else None) if name]
    return ",".join(names) or None


def models_for(
    frame: pl.DataFrame, kinds: Mapping[str, str], embed: str | None
) -> dict[str, Pretrained]:
    """For each text and image column of a typed frame, the first model in `embed` that fits it."""
    columns = [cells for cells in frame if kinds[cells.name] in _FILES_OF_KIND]
    if embed is not None and not columns:
        raise InputError(
            "A pretrained model was asked for, but no input column holds text or images. Name one "
            "with --text or --image, or leave the model out."
        )
    names, chosen, readers = _names(embed), {}, []
    if sum(kinds[cells.name] == "text" for cells in columns) > 1:
        # A cross-encoder is for the pair. It embeds single texts only if no other model does.
        readers = [name for name in names if _reads_pairs(name)]
        names.sort(key=readers.__contains__)
    for cells in columns:
        kind = kinds[cells.name]
        offered = (_recommended(cells) if name == RECOMMENDED else name for name in names)
        if model := next((name for name in offered if _takes(name, kind)), None):
            chosen[cells.name] = Pretrained.of(model, kind)
        elif kind == "image":
            raise InputError(
                f"The images of {cells.name!r} need a pretrained image model. Add --pretrained, "
                f"which downloads {_IMAGES}, or name one with --embed."
            )
    used = {*readers[:1], *(one.model for one in chosen.values())}
    if unused := [name for name in names if name != RECOMMENDED and name not in used]:
        raise InputError(
            f"No input column is left for {unused[0]}: it is no model for their kind, or comes "
            f"after one that is. {hub.REMEDY}"
        )
    return chosen


def cross_encoder_for(
    texts: pl.DataFrame, embed: str | None, only_named: bool = False
) -> Pretrained | None:
    """The model in `embed` that reads two text columns together. We recommend one for English."""
    for name in _names(embed):
        if _reads_pairs(name):
            return Pretrained.of(name, "pair")
        is_wanted = name == RECOMMENDED and not only_named and find_spec("sentence_transformers")
        if is_wanted and _recommended(pl.concat(texts.get_columns())) == _ENGLISH:
            return Pretrained.of(_ENGLISH_PAIRS, "pair")
    return None


def advice(X: object) -> str | None:
    """A note for data with text, when no pretrained model was asked for."""
    if not isinstance(X, pl.DataFrame) or pl.String not in X.dtypes:
        return None
    return (
        "Text is modelled by its words and letters alone. --pretrained downloads a language model "
        "to go beside them, which cut the error by a third on review sentences."
    )


def inputs_of(cells: pl.Series) -> list[str]:
    """The texts, with a gap as empty text; or the paths of the images."""
    cells = cells.struct.field("path") if cells.dtype.is_nested() else cells
    return cells.fill_null("").to_list()


def warn_of_cut_texts(column: str, model: str, limit: float) -> None:
    warnings.warn(
        f"Some texts of {column!r} are longer than the {limit:.0f} tokens that {model} reads, so "
        "it sees only their start.",
        InputWarning,
        stacklevel=2,
    )


def _names(embed: str | None) -> list[str]:
    if embed is None:
        return []
    names = [embed] if Path(embed).is_dir() else os.fspath(embed).split(",")
    folders = (Path(os.path.expanduser(name)) for name in names)
    return [
        str(folder.resolve()) if name != RECOMMENDED and folder.is_dir() else name
        for name, folder in zip(names, folders, strict=True)
    ]


def _recommended(cells: pl.Series) -> str:
    if cells.dtype.is_nested():
        return _IMAGES
    texts = cells.drop_nulls().str.to_lowercase()
    english, words = (texts.str.count_matches(one).sum() for one in (_ENGLISH_WORDS, r"\w+"))
    # About a fifth of English prose is these words, and a few in a hundred of other languages.
    return _ENGLISH if english >= 0.12 * int(words) else _OTHER_LANGUAGES


def _takes(model: str, kind: str) -> bool:
    _, names = hub.listed(model)
    if not (hub.torch_files(names) or hub.onnx_files(names)):
        raise hub.no_weights_error(model, names)
    return any(PurePosixPath(name).name in _FILES_OF_KIND[kind] for name in names)


def _reads_pairs(model: str) -> bool:
    if model == RECOMMENDED or not _takes(model, "text"):
        return False
    revision, names = hub.listed(model)
    if "config.json" not in names or not hub.torch_files(names):
        return False
    is_classifier = count_scores(hub.fetched(model, revision, ("config.json",)) / "config.json")
    return bool(is_classifier and find_spec("sentence_transformers"))


def _checksum(model: str, revision: str | None, files: tuple[str, ...]) -> str:
    folder = hub.fetched(model, revision, files)
    return hub.checksum(folder / name for name in files)


@lru_cache(maxsize=3)
def _opened(pretrained: Pretrained, device: str | None) -> Backbone | CrossEncoder | OnnxEncoder:
    """It stays open, for the `device` that is asked for at the time."""
    if pretrained.kind == "pair":
        return CrossEncoder(pretrained.folder())
    if pretrained.needs_torch:
        return Backbone(pretrained.folder(), pretrained.kind, pretrained.steady)
    return OnnxEncoder.as_published(pretrained.folder(), pretrained.steady)
