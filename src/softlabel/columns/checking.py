"""Checking the features that a user passes, and turning them into a matrix."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from softlabel import matrices
from softlabel._sharing import shared
from softlabel._types import Matrix
from softlabel.errors import InputError

if TYPE_CHECKING:
    from softlabel.columns.encoder import TableEncoder

_FLOATS = (np.float64, np.float32)


def is_frame(X: Any) -> bool:
    """Whether `X` is a pandas or polars frame."""
    return hasattr(X, "columns")


def is_dask_array(X: Any) -> bool:
    """Whether `X` is a Dask array, without importing Dask."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "chunks")


def take(X: Any, rows: Any) -> Any:
    """The given rows of an array, list, frame or sparse matrix; None stays None."""
    if X is None:
        return None
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if matrices.is_sparse(X):
        return X.tocsr()[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]


def checked_matrix(X: Any) -> Matrix:
    """A finite float array or CSR matrix, in the precision that it came in."""
    ready = type(X) is np.ndarray or getattr(X, "format", None) == "csr"
    if not (ready and X.ndim == 2 and X.dtype in _FLOATS and min(X.shape)):
        from sklearn.utils import check_array  # slow to import, so the usual input avoids it

        X = check_array(X, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite=False)
    X = matrices.compact(X)
    if matrices.is_sparse(X):
        from scipy import sparse

        X = sparse.csr_array(X)
        X.check_format(full_check=True)  # compiled loops trust the indices
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    values = X.data if matrices.is_sparse(X) else X
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        bad = ~np.isfinite(values)
        rows, columns = (matrices.with_values(X, bad) if matrices.is_sparse(X) else bad).nonzero()
        raise InputError(
            f"X holds NaN or infinity, first in row {rows[0]}, column {columns[0]}. Repair it, or "
            "pass a pandas or polars frame, in which empty cells are filled in."
        )
    return X


def features_to_predict(
    X: Any,
    encoder: "TableEncoder | None",
    n_features: int,
    model_name: str,
    check: Callable[[Any], None] | None = None,
) -> Matrix:
    """The matrix that a fitted model expects. Frames are matched by name, arrays by position.

    `check` sees the rows as a typed frame, or as a matrix if the model has no encoder.
    """
    if n_features == 0:
        return np.zeros((np.shape(X)[0], 1))
    if encoder is not None:
        from softlabel.columns.rows import are_records  # arrays alone never need polars

        if is_frame(X) or are_records(X) or set(encoder.kinds) != {"number"}:
            if check is not None:
                return checked_matrix(encoder.transform(X, check))
            return checked_matrix(shared(type(encoder).transform, encoder, X))
    matrix = checked_matrix(X)
    if matrix.shape[1] != n_features:
        raise InputError(
            f"X has {matrix.shape[1]} features, but {model_name} is expecting {n_features} "
            "features as input. Give the columns that it was trained on, in the same order."
        )
    if encoder is None:
        if check is not None:
            check(matrix)
        return matrix
    import polars as pl

    frame = pl.DataFrame(matrices.dense(matrix), schema=list(encoder.inputs), orient="row")
    return checked_matrix(encoder.transform(frame, check))


def typed_rows(X: Any, encoder: "TableEncoder | None") -> Any:
    """The rows as a model reads them, before any encoding: a typed frame, or a matrix."""
    if encoder is None:
        return checked_matrix(X)
    import polars as pl

    from softlabel.columns.rows import are_records, parsed_rows

    if not (is_frame(X) or are_records(X)) and set(encoder.kinds) == {"number"}:
        X = pl.DataFrame(matrices.dense(checked_matrix(X)), list(encoder.inputs), orient="row")
    return parsed_rows(X, encoder.parsers)
