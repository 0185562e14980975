"""Finding items that stand in several rows, which no split may part.

A model that remembers its rows looks good on their held-out copies. But rows of a few discrete
values are equal by chance, as they will be in new data, and must be split like any others.
Pairs that have a text or an image in common are kept together too, if enough parts remain.
"""

from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from softlabel import matrices
from softlabel._sharing import shared
from softlabel._types import Array, Matrix
from softlabel.columns import checking
from softlabel.columns.image import IMAGE
from softlabel.columns.kinds import as_frame
from softlabel.columns.twins import in_one_order, twins_in
from softlabel.errors import InputError
from softlabel.io.frames import to_polars
from softlabel.io.spellings import as_text
from softlabel.io.table import counted
from softlabel.targets import in_order_of_rows

_FEWEST_ITEMS = 20
_LARGEST_ITEM = 0.1  # a larger share of the rows is a pattern, such as all gaps, and not an item
_ROOM_FOR_CHANCE = 4  # with fewer possible rows than this many times the rows, some must coincide
_RARE = 0.5  # the copies that chance may be expected to give a row that is taken for an item
_MOST_ACROSS_GROUPS = 0.05  # of the items, which bounds what their copies can do to an error rate
_LARGEST_PART, _FEW_JOINED = 0.25, 4
_FEWEST_PARTS = 8  # of equal size, or their like
_SHORT_TEXT, _MOST_USES = 30, 20
_NAME = r"\p{Lu}[^\s,]*( +\p{Lu}[^\s,]*){0,3}"
_NAMES = rf"^{_NAME}((,| and| &) {_NAME})*$"
_MANY_VALUES = 30
_FEW_COLUMNS = 8
_NEGLIGIBLE = -30.0  # a logarithm of a chance


def group_codes(groups: object, n_rows: int) -> Array | None:
    """Turn any group names into codes from 0."""
    if groups is None:
        return None
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise InputError(
            f"groups has shape {names.shape}, but there are {n_rows} rows. Give one for each row."
        )
    return np.unique(names.astype(str) if names.dtype == object else names, return_inverse=True)[1]


def split_groups(X: Any, groups: object = None) -> Array | None:
    """Codes for what a split must keep together: the given groups, and `linked_items`."""
    codes = group_codes(groups, matrices.count_rows(X))
    find = partial(shared, linked_items) if isinstance(X, pl.DataFrame) else linked_items
    return joined(codes, find(X, codes))


def linked_items(X: Any, groups: Array | None = None) -> Array | None:
    """`repeated_items`, made one where they share a text, as far as that leaves enough to split.

    A stock reply such as "thanks", or a few texts that everything is paired with, can tie all rows
    together. Those are the first to be let go.
    """
    items = repeated_items(X)
    if not (links := _shared_cells(X)):
        return items
    own = [[pl.Series(codes)] for codes in (items, groups) if codes is not None]
    varied = [one for one in links if one.count() <= _MOST_USES * one.n_unique()]
    long = [one.set(one.str.len_chars() < _SHORT_TEXT, None) for one in varied]
    singly = [[one] for one in varied if one.name not in twins_in(X)]
    unlinked = np.bincount(_components([[pl.int_range(len(links[0]), eager=True)], *own]))
    found, fewest = items, len(unlinked)
    for columns in filter(None, [links, long, *singly]):
        sizes = np.bincount(_components([columns, *own]))
        are_many = sizes.sum() ** 2 >= _FEWEST_PARTS * (sizes**2).sum()
        if len(sizes) < fewest and are_many and not _has_giant(sizes, unlinked):
            found, fewest = _components([columns, *own[: items is not None]]), len(sizes)
            if columns is links:
                break
    return found


def _shared_cells(X: Any) -> list[pl.Series]:
    """The columns of pairs of texts or images, as strings; none if no cell of them repeats."""
    if not checking.is_frame(X) or (frame := _comparable(X)) is None:
        return []
    texts = frame.select(pl.col(pl.String).replace("", None)).get_columns()
    images = [one.struct.field("path").alias(one.name) for one in frame if one.dtype == IMAGE]
    found = [one for kind in (texts, images) if len(kind) > 1 for one in kind]
    found = [one for one in found if not _holds_names(X, one, found)]
    return found if found and pl.concat(found).drop_nulls().is_duplicated().any() else []


def _holds_names(X: Any, cells: pl.Series, texts: list[pl.Series]) -> bool:
    """Whether a column has names, as of authors, and is not one of two sides.

    Like a category's levels, they describe an item, and new items will have them again.
    """
    written = as_text(to_polars(X)[cells.name]).drop_nulls().unique()
    if cells.name in twins_in(X) or written.str.contains(_NAMES).sum() <= 0.8 * len(written):
        return False
    others = pl.concat([one for one in texts if one is not cells])
    return 10 * cells.is_in(others.implode()).sum() < cells.count()


def _components(kinds: list[list[pl.Series]]) -> Array:
    """Codes for rows that are joined by a value in any of the columns of one kind."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    n_rows, blocks = len(kinds[0][0]), []
    for columns in kinds:
        values = pl.concat(columns).rank("dense").fill_null(0).to_numpy()
        filled = np.flatnonzero(values)
        cells = np.ones(len(filled)), (filled % n_rows, values[filled])
        blocks.append(sparse.coo_array(cells, (n_rows, int(values.max()) + 1)))
    uses = sparse.hstack(blocks)
    graph = sparse.bmat([[None, uses], [uses.T, None]])
    return in_order_of_rows(connected_components(graph, directed=False)[1][:n_rows])


def count_groups(X: Any, groups: object = None) -> int:
    """How many parts a split can deal out. Without groups or repeats, every row is its own."""
    codes = split_groups(X, groups)
    return matrices.count_rows(X) if codes is None else int(codes.max()) + 1


def repeats_note(X: Any, groups: object = None) -> str | None:
    """What to say of the repeated items of `X`, and of its shared texts, if it has any."""
    return " ".join(filter(None, [_note_on_copies(X, groups), _note_on_pairs(X, groups)])) or None


def _note_on_pairs(X: Any, groups: object) -> str | None:
    if not (links := _shared_cells(X)):
        return None
    n_rows = len(links[0])
    rows, codes = np.arange(n_rows), group_codes(groups, n_rows)
    kept = (repeated_items(X), codes, linked_items(X, codes))
    *given, linked = ([pl.Series(rows if one is None else one)] for one in kept)

    def across(parts: Array) -> int:
        """The rows with a text that is also in another part."""
        cells = pl.concat(pl.DataFrame({"text": one, "part": parts, "row": rows}) for one in links)
        is_spread = pl.col("part").n_unique().over("text") > 1
        return cells.drop_nulls().filter(is_spread)["row"].n_unique()

    parts = _components([*given, linked])
    if (left := across(parts)) > _MOST_ACROSS_GROUPS * n_rows:
        return (
            f"{left:,} pairs share a text or image with others, and keeping them all together "
            "would leave too little to split. So held-out figures are true of new pairs of known "
            "texts or images, and may be too good for new ones."
        )
    if sharing := across(_components(given)) - left:
        return (
            f"{sharing:,} pairs share a text or image with others. Every split keeps those "
            f"together, which leaves {parts.max() + 1:,} parts to deal out."
        )
    return None


def _note_on_copies(X: Any, groups: object) -> str | None:
    if (items := repeated_items(X)) is None:
        return None
    sizes, places = np.bincount(items), np.unique(np.c_[items, split_groups(X, groups)], axis=0)
    parted = int((np.bincount(places[:, 0]) > 1).sum())
    but = f", but for the {parted:,} in the most groups, which new groups will have too"
    return (
        f"{sizes[sizes > 1].sum():,} rows are copies of {counted(int((sizes > 1).sum()), 'item')} "
        f"with the same inputs. Every split keeps an item's copies together{but * (parted > 0)}."
    )


def joined(groups: Array | None, items: Array | None) -> Array | None:
    """The groups, made one wherever they share an item.

    A few items that stand in many groups, such as "yes" in conversations, can chain those into one
    giant. New groups will have these items too, so then they join nothing.
    """
    if groups is None or items is None:
        return groups if items is None else in_order_of_rows(items)
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    _, first_rows, codes = np.unique(items, return_index=True, return_inverse=True)
    sizes, first = np.bincount(groups), groups[first_rows[codes]]

    def merged(ends: Array) -> Array:
        links = sparse.coo_array((np.ones(len(groups)), (groups, ends)), (len(sizes),) * 2)
        return np.asarray(connected_components(links, directed=False)[1][groups])

    if _has_giant(np.bincount(parts := merged(first)), sizes):
        spreads = np.bincount(np.unique(np.c_[codes, groups], axis=0)[:, 0])
        is_common = spreads > np.quantile(spreads, 1 - _MOST_ACROSS_GROUPS)
        parts = merged(np.where(is_common[codes], groups, first))
        if _has_giant(np.bincount(parts), sizes, _LARGEST_PART):
            raise items_across_groups_error()
    return parts


def _has_giant(sizes: Array, before: Array, share: float = _LARGEST_ITEM) -> bool:
    """Whether joining has made a part so large that a split's figures would hang on its side."""
    few_joined = min(_FEW_JOINED * before.max(), sizes.sum() / 2)
    return bool(sizes.max() > max(share * sizes.sum(), few_joined, before.max()))


def items_across_groups_error() -> InputError:
    return InputError(
        "The same items stand in many of the groups, so a split cannot keep both together, and "
        "scores would look too good. Gather each item's rows with --id; or leave out --group and "
        "add --allow ungrouped."
    )


def repeated_items(X: Any) -> Array | None:
    """A code for each row, shared by the rows of one item; None if no item repeats."""
    table = _comparable(X)
    if table is None:
        return None
    keys = table.hash_rows().to_numpy() if isinstance(table, pl.DataFrame) else row_keys(table)
    _, rows, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if not (repeated := _are_repeated(table, sizes[rows], len(sizes))).any():
        return None
    return in_order_of_rows(np.where(repeated, rows, len(rows) + np.arange(len(rows))))


def equal_by_chance(X: Any, copies: Array, n_distinct: int) -> Array:
    """A mask of the rows that equal others by chance, given how many rows are equal to each."""
    if n_distinct == len(copies):
        return np.zeros(len(copies), bool)
    return np.asarray((copies > 1) & ~_are_repeated(_comparable(X), copies, n_distinct))


def _are_repeated(table: Any, copies: Array, n_distinct: int) -> Array:
    """A mask of the rows whose copies are those of one item, and no work of chance."""
    n_rows, none = len(copies), np.zeros(len(copies), bool)
    if not _FEWEST_ITEMS <= n_distinct < n_rows:
        return none
    rarity, room = _sparse_rarity(table) if matrices.is_sparse(table) else _rarity(table)
    if room < np.log(_ROOM_FOR_CHANCE * n_rows):
        return none
    expected = (n_rows - 1) * np.exp(rarity)
    rare = (expected < _RARE) & (copies <= _LARGEST_ITEM * n_rows)
    repeated, by_chance = rare & (copies > 1), expected[rare].sum()
    # Columns are seldom quite independent, so the copies must be far more than chance gives.
    return repeated if repeated.sum() > 3 * by_chance + 5 * np.sqrt(by_chance) else none


def item_hashes(frame: pl.DataFrame, rng: np.random.Generator) -> Array:
    """For a chunk of a larger table: a number that an item's copies share, whatever their chunk.

    Rows that are equal by chance get random numbers.
    """
    table = _comparable(frame).with_columns(pl.col(pl.Categorical).cast(pl.String))
    hashes = table.hash_rows().to_numpy()
    _, rows, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    by_chance = equal_by_chance(frame, sizes[rows], len(sizes))
    return np.where(by_chance, rng.integers(2**64, size=len(rows), dtype=np.uint64), hashes)


def row_keys(X: Matrix) -> Array:
    """A number for each row that depends on its features, but not on their units."""
    ends = (matrices.dense(end).ravel() for end in (X.max(axis=0), -X.min(axis=0)))
    largest = np.maximum(*ends).astype(np.float64)
    direction = np.random.default_rng(0).random(len(largest)) / np.where(largest, largest, np.inf)
    # einsum treats every row alike, where BLAS may round two equal rows differently.
    return np.asarray(
        X @ direction if matrices.is_sparse(X) else np.einsum("ij,j->i", X, direction)
    )


def _comparable(X: Any) -> Any:
    """A typed frame whose text ignores case and spacing, or a matrix; None without columns."""
    if not checking.is_frame(X):
        X = X.tocsr() if matrices.is_sparse(X) else np.asarray(X)
        if X.ndim == 2 and X.dtype.kind in "fiub":
            return matrices.compact(_without_gaps(X)) if X.shape[1] else None
        X = pl.DataFrame(X.reshape(len(X), -1).astype(str))  # for a pipeline that takes text
    try:
        frame = pl.DataFrame(as_frame(X))
    except InputError:  # cells that only a pipeline of the user's can read
        frame = pl.DataFrame([as_text(cells) for cells in to_polars(X)])
    words = pl.col(pl.String).str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    return (
        pl.DataFrame(in_one_order(frame.with_columns(words), twins_in(X))) if frame.width else None
    )


def _without_gaps(X: Matrix) -> Matrix:
    """Floats that can be compared. A pipeline of the user's may take NaN, which equals nothing."""
    X = X if X.dtype.kind == "f" else X.astype(np.float64)
    return X if matrices.is_sparse(X) or np.isfinite(X.sum()) else np.nan_to_num(X, nan=np.pi)


def _rarity(table: Any) -> tuple[Array, float]:
    """The logarithms of each row's chance, were columns independent, and of the possible rows."""
    is_frame = isinstance(table, pl.DataFrame)
    rarity, room = np.zeros(len(table)), 0.0
    for cells in _without_lookups(table) if is_frame else table.T:
        values = cells.hash().to_numpy() if is_frame else cells
        if _is_rich(cells) and np.count_nonzero(np.diff(np.sort(values))) + 1 >= _MANY_VALUES:
            is_empty = cells.is_null().to_numpy() if is_frame else np.False_
            rarity += np.where(is_empty, np.log(max(is_empty.mean(), 1e-300)), _NEGLIGIBLE)
            room -= _NEGLIGIBLE
        else:
            _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            rarity += np.log(counts[codes] / len(codes))
            room += np.log(len(counts))
        if rarity.max() <= _NEGLIGIBLE:
            break
    return rarity, room


def _sparse_rarity(X: Matrix) -> tuple[Array, float]:
    """The same, going only by which cells are filled."""
    filled = matrices.with_values(X, (X.data != 0).astype(np.float64))
    shares = np.clip(np.asarray(filled.mean(axis=0)).ravel(), 1e-12, 1 - 1e-12)
    rarity = filled @ np.log(shares / (1 - shares)) + np.log1p(-shares).sum()
    return np.asarray(rarity), np.log(2) * np.count_nonzero(shares > 1e-12)


def _is_rich(cells: pl.Series | Array) -> bool:
    """Whether a column holds texts, images or fine numbers, many of which chance never repeats."""
    if isinstance(cells, pl.Series) and not cells.dtype.is_float():
        return cells.dtype in (pl.String, IMAGE)
    numbers = np.asarray(cells)
    with np.errstate(over="ignore", invalid="ignore"):
        return bool((np.abs(numbers - numbers.round(3)) > 1e-5).any())


def _without_lookups(frame: pl.DataFrame) -> list[pl.Series]:
    """The columns, but for a category that follows from another, as a country does from a city."""
    categories = frame.select(pl.col(pl.Categorical)).columns
    for name, other in permutations(categories if len(categories) <= _FEW_COLUMNS else (), 2):
        both = name in frame.columns and other in frame.columns
        if both and frame.select(name, other).n_unique() == frame[other].n_unique():
            frame = frame.drop(name)
    return frame.get_columns()
