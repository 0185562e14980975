"""From a table of numbers, categories, dates and text to a matrix that a model can learn from."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel._types import Array, Matrix
from softlabel.columns.columns import DATE_PARTS, Categories, Numbers, date_numbers
from softlabel.columns.embedded import Embedded
from softlabel.columns.feature_blocks import MOST_DENSE_LEVELS, Block, views_of
from softlabel.columns.rows import parsed_rows, short_texts
from softlabel.columns.text import FEW_CHARACTERS, Tfidf, Vocabulary
from softlabel.data.tables.input_columns import with_one_spelling
from softlabel.errors import InputError
from softlabel.io.frames import as_frame, with_media
from softlabel.io.kinds import kind_of
from softlabel.io.parsers import Parser
from softlabel.io.table import listing
from softlabel.matrices import View
from softlabel.pretrained.frozen import Pretrained, models_for
from softlabel.pretrained.onnx_encoder import Embedding
from softlabel.pretrained.tuned import Tuned
from softlabel.targets import check_weights

_FEW_LEVELS = 10
_DIALECT = ("decimal", "date_order", "delimiter", "encoding")


@dataclass(frozen=True)
class TableEncoder:
    """How to parse and encode each column, learned from training rows. Names find the columns.

    The output holds numbers and dates, then gap flags, categories, TF-IDF and pretrained features.
    Dense output keeps each number in its own units. Sparse output cannot be centred later, so its
    numbers are standardised here, to the scale of a TF-IDF row, and so is each pretrained block.
    `embedding` is format 1's, which stood among the numbers in place of TF-IDF.
    """

    inputs: tuple[str, ...]
    kinds: tuple[str, ...]
    numbers: Numbers
    categories: tuple[Categories, ...]
    texts: tuple[Tfidf, ...]
    embedding: Embedding | None
    sparse: bool
    parsers: tuple[Parser, ...] = ()
    embedded: tuple[Embedded, ...] = ()
    tuned: Tuned | None = None

    def __post_init__(self) -> None:
        if len(set(self.inputs)) != len(self.kinds) or len(self.inputs) != len(self.kinds):
            raise InputError("An encoder needs distinct inputs, and one kind for each.")
        if (
            [part.column for part in self.categories] != self._columns("category")
            or not {part.column for part in self.texts} <= set(self._columns("text"))
            or not set(self.tuned.columns if self.tuned else ()) <= set(self.inputs)
            or len(self.numbers.mean) != self._count_numbers()
            or (self.texts and not self.sparse)
            or any(self._kinds.get(one.column) != one.pretrained.kind for one in self.embedded)
        ):
            raise InputError("The parts of the encoder do not match its inputs.")
        if not self.parsers:
            object.__setattr__(self, "parsers", self._format_1_parsers())
        if [(one.column, one.kind) for one in self.parsers] != list(self._kinds.items()):
            raise InputError("The parsers of the encoder do not match its inputs.")

    @classmethod
    def fit(
        cls,
        table: Any,
        weights: Any = None,
        embed: str | None = None,
        without: Collection[str] = (),
    ) -> Self:
        """Learn from a pandas or polars frame. `embed` lists the pretrained models to use.

        The text and image columns in `without` are parsed, and get no features.
        """
        formats: dict[str, str] = {}
        frame = as_frame(table, formats) if embed is None else with_media(table, formats)
        if not frame.width or not frame.height:
            raise InputError(
                f"The inputs have {frame.height} rows and {frame.width} columns, so there is "
                "nothing to learn from. Give at least one row and one input column."
            )
        weights = check_weights(weights, frame.height)
        if not weights.all():
            frame, weights = frame[np.flatnonzero(weights)], weights[weights > 0]
        kinds = {name: kind_of(dtype) for name, dtype in frame.schema.items()}
        models = {
            name: one for name, one in models_for(frame, embed).items() if name not in without
        }
        texts = [name for name in kinds if kinds[name] == "text" and name not in without]
        categories = [
            Categories.fit(with_one_spelling(frame[name], []))
            for name in kinds
            if kinds[name] == "category"
        ]
        tfidf = tuple(Tfidf.fit(frame[name]) for name in texts)
        encoder = cls(
            inputs=tuple(kinds),
            kinds=tuple(kinds.values()),
            numbers=Numbers.fit(_number_matrix(frame, kinds, None), weights),
            categories=tuple(categories),
            texts=tfidf,
            embedding=None,
            sparse=bool(tfidf) or sum(len(part.levels) for part in categories) > MOST_DENSE_LEVELS,
            parsers=tuple(parser.with_formats(formats) for parser in _parsers(frame, kinds)),
            embedded=tuple(Embedded.fit(frame[name], models[name], weights) for name in models),
        )
        if not encoder.blocks and not without:
            raise InputError(
                f"No two different texts in {listing(texts)} share a word or a letter, so there "
                "is nothing to learn from. Give more texts or other inputs, or use --pretrained."
            )
        return encoder

    def with_formats(self, formats: Mapping[str, str]) -> Self:
        """The encoder, with the units, marks and date orders that the training file had."""
        return replace(self, parsers=tuple(one.with_formats(formats) for one in self.parsers))

    def later_options(self, data_options: Mapping[str, Any] | None) -> dict[str, Any]:
        """The options that read a later file: training's, without its dialect, and the parsers."""
        kept = dict(data_options or {})
        dialect = {name: kept.pop(name) for name in _DIALECT if name in kept}
        return kept | {"inputs": self._kinds, "parsers": self.parsers, "trained_dialect": dialect}

    @property
    def outputs(self) -> tuple[str, ...]:
        """The name of each column that `transform` returns."""
        names = self._columns("number")
        names += [f"{name}:{part}" for name in self._columns("date") for part in DATE_PARTS]
        if self.embedding:
            names += [
                part for name in self._columns("text") for part in self.embedding.outputs(name)
            ]
        names += [f"{names[column]}:missing" for column in self.numbers.flagged]
        names += [name for part in self.categories for name in part.outputs]
        names += [name for part in self.texts for name in part.outputs]
        names += [name for part in self.embedded for name in part.outputs]
        return (*names, *(self.tuned.outputs if self.tuned else ()))

    @property
    def model_names(self) -> list[str]:
        """The pretrained models whose features it gives."""
        models = [
            self.embedding,
            *(part.pretrained for part in (*self.embedded, self.tuned) if part),
        ]
        return list(dict.fromkeys(one.model for one in models if one))

    @property
    def blocks(self) -> list[Block]:
        """The features by the inputs that give them. Those without any are left out."""
        end = len(self.numbers.mean) + len(self.numbers.flagged)

        def next_columns(width: int) -> Array:
            nonlocal end
            end += width
            return np.arange(end - width, end)

        names, table = self._columns("number") + self._columns("date"), [np.arange(end)]
        blocks = []
        for part in self.categories:
            columns = next_columns(len(part.levels))
            if len(columns) > _FEW_LEVELS:
                blocks.append(Block("category", (part.column,), columns, len(columns)))
            else:
                names, table = [*names, part.column], [*table, columns]
        blocks += [Block("text", (one.column,), next_columns(one.width)) for one in self.texts]
        for one in self.embedded:
            blocks.append(Block("pretrained", (one.column,), next_columns(len(one.outputs))))
        first = Block("table", tuple(names), np.concatenate(table), sum(map(len, table[1:])))
        return [block for block in (first, *blocks) if len(block.columns)]

    @property
    def views(self) -> tuple[View, ...]:
        """The parts of the features that are worth a model each, before any label is seen."""
        return views_of(self.blocks, self.blocks)

    def transform(self, rows: Any, check: Callable[[pl.DataFrame], None] | None = None) -> Matrix:
        """A dense array, or a CSR matrix if `sparse`. Float32 numbers stay float32.

        `rows` is a frame, a dict, a list of dicts; or for one input, a value or a list of values.
        `check` sees them once they are parsed.
        """
        is_one_text = len(self.inputs) == len(self.texts) == 1 and not self.embedded
        if is_one_text and (texts := short_texts(rows, self.inputs[0], FEW_CHARACTERS)):
            return self.texts[0].transform_few(texts)  # a frame would take most of the time
        frame = parsed_rows(rows, self.parsers)
        values = _number_matrix(frame, self._kinds, self.embedding)
        if check is not None:
            check(frame)
        blocks = self.numbers.transform(values, standardize=self.sparse)
        blocks += [self._one_hot(part, frame[part.column]) for part in self.categories]
        blocks += [block for part in self.texts for block in part.transform(frame[part.column])]
        blocks += [part.transform(frame[part.column], self.sparse) for part in self.embedded]
        blocks += [self.tuned.transform(frame)] if self.tuned else []
        dtype = (
            np.float32 if (self.embedded or self.tuned) and not values.shape[1] else values.dtype
        )
        if self.sparse:
            from scipy import sparse

            return sparse.hstack([*map(sparse.csr_matrix, blocks)], "csr", dtype)
        return _side_by_side(blocks, dtype)

    @property
    def _kinds(self) -> dict[str, str]:
        return dict(zip(self.inputs, self.kinds, strict=True))

    def _format_1_parsers(self) -> tuple[Parser, ...]:
        """Format 1 kept no sizes, but a root mean square also tells shares from percent."""
        typical = np.hypot(self.numbers.mean, self.numbers.spread).tolist()
        sizes = dict(zip(self._columns("number"), typical, strict=False))
        return tuple(Parser(*pair, largest=sizes.get(pair[0], 0.0)) for pair in self._kinds.items())

    def _columns(self, kind: str) -> list[str]:
        return [name for name, own in zip(self.inputs, self.kinds, strict=True) if own == kind]

    def _count_numbers(self) -> int:
        counts = Counter(self.kinds)
        embedded = counts["text"] * self.embedding.width if self.embedding else 0
        return counts["number"] + counts["date"] * len(DATE_PARTS) + embedded

    def _one_hot(self, part: Categories, values: pl.Series) -> Matrix:
        positions = part.positions(values)
        rows = np.flatnonzero(positions >= 0)
        cells, shape = (rows, positions[rows]), (len(values), len(part.levels))
        if self.sparse:
            from scipy import sparse

            return sparse.csr_matrix((np.ones(len(cells[0])), cells), shape=shape)
        block = np.zeros(shape, bool)
        block[cells] = True
        return block


def _parsers(frame: pl.DataFrame, kinds: dict[str, str]) -> list[Parser]:
    """A parser for each typed column, which knows its share of gaps and its sizes."""
    gaps = frame.null_count().row(0)
    return [
        Parser(cells.name, kinds[cells.name], None, None, *_sizes(cells), own / frame.height)
        for cells, own in zip(frame, gaps, strict=True)
    ]


def _sizes(cells: pl.Series) -> tuple[float, float]:
    """The smallest and largest size other than 0. NumPy starts sooner, which wide tables need."""
    sizes = np.abs(cells.to_numpy()) if cells.dtype.is_float() else np.empty(0)
    sizes = sizes[sizes > 0]
    return (float(sizes.min()), float(sizes.max())) if len(sizes) else (0.0, 0.0)


def _number_matrix(
    frame: pl.DataFrame, kinds: dict[str, str], embedding: Embedding | None
) -> Array:
    """Numbers, dates and embeddings side by side, with NaN for gaps."""
    numbers = [name for name in kinds if kinds[name] == "number"]
    blocks = [frame[numbers].to_numpy(order="c", writable=True)] if numbers else []
    if numbers and (infinite := np.isinf(blocks[0])).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"The column {numbers[column]!r} holds infinity, in row {row + 1}. "
            "Put a number there, or leave it empty."
        )
    blocks += [date_numbers(frame[name]) for name in kinds if kinds[name] == "date"]
    if embedding:
        blocks += [embedding.transform(frame[name]) for name in kinds if kinds[name] == "text"]
    if not blocks:
        return np.zeros((frame.height, 0))
    return _side_by_side(blocks, np.result_type(*blocks))


def _side_by_side(blocks: list[Array], dtype: Any) -> Array:
    """Like `hstack`, without copying a block that stands alone."""
    filled = [block for block in blocks if block.shape[1]]
    if len(filled) == 1:
        return filled[0].astype(dtype, copy=False)
    return np.hstack(blocks, dtype=dtype)


RECORDS = {
    "table-encoder": TableEncoder,
    "parser": Parser,
    "numbers": Numbers,
    "categories": Categories,
    "tfidf": Tfidf,
    "vocabulary": Vocabulary,
    "embedding": Embedding,
    "embedded": Embedded,
    "pretrained": Pretrained,
    "tuned": Tuned,
}
