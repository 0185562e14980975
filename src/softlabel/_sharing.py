"""Doing once what several methods would each do to the same rows, such as encoding them.

Results are found again by the content of their arguments, so sharing never changes a model.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class _Store(threading.local):
    def __init__(self) -> None:
        self.is_open = False
        self.topic: object = None
        self.results: dict[tuple[Any, ...], Any] = {}


_store = _Store()


@contextmanager
def sharing(topic: object) -> Iterator[None]:
    """Share results inside the block, and with this thread's next blocks on the same `topic`."""
    if topic != _store.topic:
        forget()
    _store.is_open, _store.topic = True, topic
    try:
        yield
    finally:
        _store.is_open = False


def forget() -> None:
    """Free this thread's results."""
    _store.results.clear()


def shared(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """`function(*arguments)`, which must depend on nothing else. Never change its result."""
    if not _store.is_open:
        return function(*arguments)
    import joblib

    # An earlier result is kept alive here, so its id stands for it, which spares reading it.
    kept = {id(result) for result in _store.results.values() if result is not None}
    key = function, *(id(each) if id(each) in kept else joblib.hash(each) for each in arguments)
    if key not in _store.results:
        _store.results[key] = function(*arguments)
    result: _Result = _store.results[key]
    return result
