"""Type names shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A dense array or a SciPy CSR matrix, rows by features. SciPy ships no types for the latter.
Matrix: TypeAlias = Any
