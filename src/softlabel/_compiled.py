"""How compiled loops are declared and cached."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, and keep the result on disk where a writable folder exists.

    Kernels allocate nothing: callers own every buffer, which spares reference counting in the
    hot loops. They live in files named `*kernels.py`.
    """
    return _declared(function) if "numba" in sys.modules else cast(_Function, _Waiting(function))


class _Waiting:
    """A kernel that imports numba only when it is called, which some fits never do."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @cached_property
    def declared(self) -> Callable[..., Any]:
        return _declared(self.function)

    def __call__(self, *arguments: Any) -> Any:
        names = self.function.__globals__  # where numba looks for the kernels that this one calls
        if names.get(self.function.__name__) is self:
            names |= {k: one.declared for k, one in names.items() if isinstance(one, _Waiting)}
        return self.declared(*arguments)


def _declared(function: _Function) -> _Function:
    import numba

    # numba's cache misses edits to a callee in another file, so the name carries them all.
    function.__qualname__ = f"{function.__name__}_{_kernel_sources_digest()}"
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
