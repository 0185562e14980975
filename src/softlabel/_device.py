"""Which device the user wants pretrained models to run on."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from softlabel.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_asked: list[str] = []  # not a context variable, since a server answers in other threads


@contextmanager
def on_device(device: object) -> Iterator[None]:
    """Run pretrained models on this device inside the block. None changes nothing."""
    names = [] if device is None else [_checked(str(device), "--device")]
    _asked.extend(names)
    try:
        yield
    finally:
        for name in names:
            del _asked[-1 - _asked[::-1].index(name)]


def takes_device(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a function's keyword `device` hold for all that it does."""

    @wraps(function)
    def run(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        with on_device(keywords.get("device")):
            return function(*arguments, **keywords)

    return run


def asked_device() -> str | None:
    """None leaves the choice to the machine."""
    if _asked:
        return _asked[-1]
    name = os.environ.get("SOFTLABEL_DEVICE")
    return _checked(name, "SOFTLABEL_DEVICE") if name else None


def _checked(name: str, option: str) -> str:
    if not re.fullmatch(r"cpu|(cuda|mps|xpu|npu|hpu)(:\d+)?", name.strip().lower()):
        raise InputError(f"{option} takes cpu, cuda, cuda:1, mps or the like, not {name!r}.")
    return name.strip().lower()
