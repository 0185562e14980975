"""The kinds of input column, and typing a table so that what was learned travels with its rows."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, Self

import numpy as np
import polars as pl

from softlabel.columns.category import Category
from softlabel.columns.column import Column, Dialect
from softlabel.columns.date import Date
from softlabel.columns.image import Image, locate_images, names_images
from softlabel.columns.number import Number
from softlabel.columns.text import Text
from softlabel.io.frames import to_polars
from softlabel.io.numbers import plain_numbers
from softlabel.io.table import Table, composed, refuse_patterns

# A column is of the first kind that suits it, or else a category.
_IN_ORDER: list[type[Column]] = [Date, Number, Text, Image, Category]
KINDS = {one.kind: one for one in _IN_ORDER}
_SAMPLE_ROWS = 5000
_FEW_PHRASES = 20


def _keeping(method: Callable[..., Any], *, may_alter: bool = False) -> Any:
    """A method of polars, whose result keeps what was learned about the columns it leaves alone."""

    @wraps(method)
    def kept(self: "TypedFrame", *arguments: Any, **keywords: Any) -> Any:
        result, learned = method(self, *arguments, **keywords), self.learned
        if not isinstance(result, pl.DataFrame):
            return result
        if may_alter:
            same = (
                c.name
                for c in result
                if c.name in self and c.equals(self[c.name], check_dtypes=True)
            )
            learned = {name: learned[name] for name in same if name in learned}
        result = TypedFrame(result)
        result.learned = learned
        return result

    return kept


class TypedFrame(pl.DataFrame):
    """A polars frame of parsed values, which knows each column's kind and how it was written.

    Rows and columns that are taken from it know that too, and are not typed a second time.
    """

    learned: Mapping[str, Column] = {}

    __getitem__ = _keeping(pl.DataFrame.__getitem__)
    clone = _keeping(pl.DataFrame.clone)
    drop = _keeping(pl.DataFrame.drop)
    filter = _keeping(pl.DataFrame.filter)
    head = _keeping(pl.DataFrame.head)
    sample = _keeping(pl.DataFrame.sample)
    slice = _keeping(pl.DataFrame.slice)
    sort = _keeping(pl.DataFrame.sort)
    tail = _keeping(pl.DataFrame.tail)
    select = _keeping(pl.DataFrame.select, may_alter=True)
    with_columns = _keeping(pl.DataFrame.with_columns, may_alter=True)

    @classmethod
    def of(cls, values: Any, learned: Mapping[str, Column] | None = None) -> Self:
        """A frame or a list of parsed columns. Those not in `learned` go by their dtype."""
        frame, known = cls(values), learned or {}
        frame.learned = {
            name: known.get(name) or _holder(dtype)(name) for name, dtype in frame.schema.items()
        }
        return frame

    @property
    def kinds(self) -> dict[str, str]:
        return {name: self.learned[name].kind for name in self.columns}

    def __getstate__(self) -> Any:
        return super().__getstate__(), self.learned

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[0])
        self.learned = state[1]


def type_columns(table: Table, kinds: Mapping[str, str | None], dialect: Dialect) -> TypedFrame:
    """The named columns of a training table: of the given kind, or for None that of the content."""
    plain = plain_numbers(table, [name for name in kinds if kinds[name] is None], dialect.decimal)
    typed = [
        (Number(name), plain[name]) if name in plain else _typed(table, name, kind, dialect)
        for name, kind in kinds.items()
    ]
    return TypedFrame.of([values for _, values in typed], {one.name: one for one, _ in typed})


def parse_columns(table: Table, columns: list[Column], dialect: Dialect) -> list[pl.Series]:
    """The columns of a later table. Those of plain numbers are converted at once."""
    simple = [c.name for c in columns if isinstance(c, Number) and c.unit != "%" and c.mark != ","]
    plain = plain_numbers(table, simple, dialect.decimal)
    return [
        plain[one.name] if one.name in plain else one.parse(table, table.frame[one.name], dialect)
        for one in columns
    ]


def as_frame(X: Any, *, with_media: bool = False) -> TypedFrame:
    """A pandas or polars frame, typed as a file would be.

    No --text can be given here, so what may well be text is taken for text. `with_media` is for a
    pretrained model: strings that name image files are then images, and if that gives neither
    texts nor images, so are categories that came as strings texts.
    """
    frame, known = to_polars(X), X.learned if isinstance(X, TypedFrame) else {}
    refuse_patterns(frame.columns)
    new = [name for name in frame.columns if name not in known]
    if not new or holds_finite_floats(frame):
        return TypedFrame.of(frame, known)
    raw = Table.of(pl.DataFrame(frame[new]), "X", first=0)
    typed = type_columns(raw, dict.fromkeys(new), Dialect())
    strings, kinds = raw.frame.select(pl.col(pl.String)), typed.kinds
    images = [locate_images(raw, cells) for cells in strings if with_media and names_images(cells)]
    categories = [cells for cells in strings if kinds[cells.name] == "category"]
    texts = [cells for cells in categories if _is_free_text(cells)]
    present = {*kinds.values(), *(known[name].kind for name in frame.columns if name in known)}
    if with_media and not (images or texts or present & {"text", "image"}):
        texts = categories
    other = {cells.name: cells for cells in (*map(composed, texts), *images)}
    learned = {name: one for name, one in typed.learned.items() if name not in other}
    values = {cells.name: cells for cells in (*frame, *typed)} | other
    return TypedFrame.of(values, {**known, **learned})


def holds_finite_floats(frame: pl.DataFrame) -> bool:
    """Whether the frame needs no parsing at all."""
    if not set(frame.dtypes) <= {pl.Float64, pl.Float32}:
        return False
    sums = frame.select(pl.all().sum())  # quicker than a test of each column
    return not frame.width or bool(np.isfinite(sums.to_numpy()).all())


def _holder(dtype: pl.DataType) -> type[Column]:
    return next((kind for kind in KINDS.values() if kind.holds(dtype)), Category)


def _typed(
    table: Table, name: str, given: str | None, dialect: Dialect
) -> tuple[Column, pl.Series]:
    cells = table.frame[name]
    suited: Iterable[type[Column]] = [KINDS[given] if given else _holder(cells.dtype)]
    if given is None and cells.dtype == pl.String:
        sample = cells.drop_nulls().gather_every(1 + cells.count() // _SAMPLE_ROWS)
        first = next((kind for kind in KINDS.values() if kind.suits(sample)), Category)
        suited = [first, Text] if first is not Text and Text.suits(sample) else [first]
    found = (kind.first_reading(table, cells, dialect) for kind in suited)
    return next(filter(None, found), None) or Category.first_reading(table, cells, dialect)


def _is_free_text(cells: pl.Series) -> bool:
    """Whether strings seldom repeat, or are many different phrases."""
    distinct = cells.drop_nulls().unique()
    phrases = distinct.str.contains(" ", literal=True).sum()
    return 2 * len(distinct) > cells.count() or phrases > max(_FEW_PHRASES, 0.8 * len(distinct))
