"""Small and sparse matrix products: the only code that is written in LLVM's own instructions.

An intrinsic stays only while `benchmarks/products.py` shows it ahead of the library call.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from softlabel._compiled import kernel
from softlabel._types import Array

DENSE_LANES, SPARSE_LANES = 16, 4


def _in_every_lane(builder: Any, value: Any, vector: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(vector(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, vector.count)(None))


def _tile_product(height: int) -> Any:
    """The tile of c = a @ b that starts at (i, j), `height` x DENSE_LANES, summed in registers.

    A batch's products are so small that BLAS spends much of its time repacking the operands: on a
    default network's it takes 1.3 to 6 times as long. numba's own loops keep no tile in registers.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        c, a, b = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        i, j = arguments[3:]
        vector = ir.VectorType(ir.FloatType(), DENSE_LANES)
        shape, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{DENSE_LANES}f32"
        fuse = cgutils.get_or_insert_function(builder.module, shape, name)

        def address(array: Any, row: Any, column: Any, kind: Any) -> Any:
            down, across = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(row, down), builder.mul(column, across))
            first = builder.bitcast(array.data, ir.IntType(8).as_pointer())
            return builder.bitcast(builder.gep(first, [offset]), kind.as_pointer())

        rows = [builder.add(i, i.type(row)) for row in range(height)]
        sums = [cgutils.alloca_once_value(builder, vector([0.0] * DENSE_LANES)) for _ in rows]
        with cgutils.for_range(builder, cgutils.unpack_tuple(builder, a.shape)[1]) as loop:
            right = builder.load(address(b, loop.index, j, vector), align=4)
            for row, total in zip(rows, sums, strict=True):
                left = builder.load(address(a, row, loop.index, ir.FloatType()))
                spread = _in_every_lane(builder, left, vector)
                builder.store(builder.call(fuse, [spread, right, builder.load(total)]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(c, row, j, vector), align=4)

    def tile(_: Any, c: Any, a: Any, b: Any, i: Any, j: Any) -> Any:
        return types.void(c, a, b, types.intp, types.intp), build

    return intrinsic(tile)


_six_rows, _two_rows, _one_row = _tile_product(6), _tile_product(2), _tile_product(1)


@kernel
def product(c: Array, a: Array, b: Array) -> None:
    """c = a @ b, where b and c are C-contiguous and a multiple of DENSE_LANES wide."""
    n_rows = c.shape[0]
    for j in range(0, c.shape[1], DENSE_LANES):
        for i in range(0, n_rows - 5, 6):
            _six_rows(c, a, b, i, j)
        if n_rows > 6 and n_rows % 6 > 2:  # redoing some rows beats narrow tiles
            _six_rows(c, a, b, n_rows - 6, j)
            continue
        for i in range(n_rows - n_rows % 6, n_rows - 1, 2):
            _two_rows(c, a, b, i, j)
        if n_rows % 2:
            _one_row(c, a, b, n_rows - 1, j)


@intrinsic  # type: ignore[untyped-decorator]
def _add_multiple(_: Any, target: Any, at: Any, source: Any, start: Any, factor: Any) -> Any:
    """Add `factor` times SPARSE_LANES values of `source` to `target`, at these flat positions.

    Rows of a few labels are too short for numba to vectorise. SciPy's products take about 1.4
    times as long, and so does plain numba from ten labels up.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(arguments[4].type, SPARSE_LANES)

        def address(kind: Any, value: Any, offset: Any) -> Any:
            data = context.make_array(kind)(context, builder, value).data
            return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())

        to, origin = address(target, *arguments[:2]), address(source, *arguments[2:4])
        spread = _in_every_lane(builder, arguments[4], vector)
        step = builder.fmul(spread, builder.load(origin, align=4))
        builder.store(builder.fadd(builder.load(to, align=4), step), to, align=4)

    return types.void(target, types.intp, source, types.intp, target.dtype), build


@kernel
def add_sparse_product(
    values: Array, columns: Array, starts: Array, by_row: Array, by_column: Array, transposed: bool
) -> None:
    """by_row += X @ by_column, or if `transposed`, by_column += X' @ by_row.

    Both are C-contiguous, of the values' type, and a multiple of SPARSE_LANES wide.
    """
    width = by_row.shape[1]
    for i in range(len(by_row)):
        for k in range(starts[i], starts[i + 1]):
            value, row, column = values[k], i * width, columns[k] * width
            for j in range(0, width, SPARSE_LANES):
                if transposed:
                    _add_multiple(by_column, column + j, by_row, row + j, value)
                else:
                    _add_multiple(by_row, row + j, by_column, column + j, value)
