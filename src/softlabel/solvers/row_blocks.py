"""Rows cut into blocks, over which the linear solver adds up its sums."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any, Protocol

from softlabel import matrices
from softlabel._threads import serial_blas
from softlabel._types import Array, Matrix

_DENSE_VALUES_EACH = 2**20  # stays in cache between the forward and the backward product
_SCORES_EACH = 2**16
_FEWEST_VALUES_FOR_THREADS = 2**21


@dataclass(frozen=True)
class Block:
    """Consecutive training rows."""

    X: Matrix
    y: Array
    weights: Array


class Blocks(Protocol):
    """Items kept here or on a cluster."""

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Blocks":
        """Keep `function(item, *arguments)` for each item, where the item is."""

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The sum of `function(item, *arguments)` over the items, in a fixed order."""


@dataclass(frozen=True)
class LocalBlocks:
    """Items in this process, spread over a pool of threads if there is one."""

    items: list[Any]
    pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[..., Any], *arguments: Any) -> "LocalBlocks":
        return LocalBlocks(list(self._results(function, arguments)), self.pool)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return reduce(iadd, self._results(function, arguments))

    def _results(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
        run = map if self.pool is None else self.pool.map
        return run(lambda item: function(item, *arguments), self.items)


def cut(X: Matrix, y: Array, weights: Array) -> list[Block]:
    """Views of the rows, in blocks whose sizes do not depend on the number of threads."""
    n_rows, n_features = X.shape
    if matrices.is_sparse(X):
        # Each block makes a whole gradient, so it must hold more values than that does.
        values_each = max(_DENSE_VALUES_EACH, 8 * n_features)
        rows_each = min(values_each * n_rows // max(X.nnz, 1), 16 * _SCORES_EACH // y.shape[1])
    else:
        rows_each = min(_DENSE_VALUES_EACH // n_features, _SCORES_EACH // y.shape[1])
    n_blocks = -(-n_rows // max(rows_each, 256))
    parts = matrices.row_slices(n_rows, -(-n_rows // n_blocks))
    return [Block(matrices.row_view(X, rows), y[rows], weights[rows]) for rows in parts]


@contextmanager
def local_blocks(X: Matrix, y: Array, weights: Array, whole: bool) -> Iterator[LocalBlocks]:
    """The rows as blocks, with threads when there is enough work to pay for them."""
    with serial_blas() as threads:
        blocks = [Block(X, y, weights)] if whole else cut(X, y, weights)
        if threads == 1 or matrices.stored_values(X) + y.size < _FEWEST_VALUES_FOR_THREADS:
            yield LocalBlocks(blocks)
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield LocalBlocks(blocks, pool)
        finally:
            pool.shutdown(cancel_futures=True)
