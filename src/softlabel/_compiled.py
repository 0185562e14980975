"""How compiled loops are declared and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, and keep the result on disk where a writable folder exists.

    Kernels allocate nothing: callers own every buffer, which spares reference counting in the
    hot loops. They live in files named `*kernels.py`.
    """
    import numba

    # numba's cache misses edits to a callee in another file, so the name carries them all.
    function.__qualname__ += f"_{_kernel_sources_digest()}"
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "nsz"},
        "_nrt": False,
        "no_cfunc_wrapper": True,
    }
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a read-only install with no user cache either
        return cast(_Function, numba.njit(**options)(function))


@cache
def _kernel_sources_digest() -> str:
    package = Path(__file__).parent
    sources = [*sorted(package.glob("*/*kernels.py")), package / "losses" / "codes.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
