"""How compiled loops are declared, cached and given threads."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (the controller only sees libraries already loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """The BLAS thread limit is process-wide, so concurrent fits must share one change to it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None


_serial = _SerialBlas()


def available_threads() -> int:
    """The threads that work may use: as many as BLAS has now, so that outer limits hold."""
    from joblib import cpu_count

    limits = [library.num_threads for library in _blas().lib_controllers]
    return int(min(limits)) if limits else int(cpu_count())


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that the caller may use itself instead.

    Splitting rows over threads beats threaded BLAS on thin products, and makes the result
    independent of the number of threads.
    """
    with _serial.lock:
        threads = 1 if _serial.users else available_threads()
        if threads > 1:
            _serial.limiter = _blas().limit(limits=1)
        _serial.users += 1
    try:
        yield threads
    finally:
        with _serial.lock:
            _serial.users -= 1
            if not _serial.users and _serial.limiter is not None:
                _serial.limiter.restore_original_limits()
                _serial.limiter = None
