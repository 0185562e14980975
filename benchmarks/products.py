"""The hand-vectorised products beside the library calls that they replace, on one thread."""

import time
from timeit import repeat

import numba
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from softlabel.solvers.product_kernels import SPARSE_LANES, add_sparse_product, product


def ratio(theirs, ours):
    first, second = (min(repeat(each, timer=time.thread_time, number=1)) for each in (theirs, ours))
    return first / second


@numba.njit
def with_tiles(c, a, b):
    for _ in range(500):
        product(c, a, b)


@numba.njit
def with_blas(c, a, b):
    for _ in range(500):
        np.dot(a, b, c)


def dense(rows, inner, columns):
    shapes = (rows, columns), (rows, inner), (inner, columns)
    arrays = [np.ones(shape, np.float32) for shape in shapes]
    return ratio(lambda: with_blas(*arrays), lambda: with_tiles(*arrays))


def thin(n_labels):
    X = sparse.random_array((2000, 30_000), density=0.01, format="csr", dtype=np.float32, rng=0)
    padded = -(-n_labels // SPARSE_LANES) * SPARSE_LANES
    by_row, by_column = (np.zeros((size, n_labels), np.float32) for size in X.shape)
    buffers = [np.zeros((size, padded), np.float32) for size in X.shape]

    def ours():
        for transposed in (False, True):
            add_sparse_product(X.data, X.indices, X.indptr, *buffers, transposed)

    return ratio(lambda: (X @ by_column, X.T @ by_row), ours)


if __name__ == "__main__":
    with threadpool_limits(1):
        for shape in [(64, 24, 64), (64, 243, 64), (6, 64, 64), (64, 6, 64), (256, 256, 128)]:
            print(f"rows, inner, columns {shape}: BLAS takes {dense(*shape):.1f} times as long")
        for n_labels in (3, 5, 10, 18):
            print(f"sparse, {n_labels} labels: SciPy takes {thin(n_labels):.1f} times as long")
