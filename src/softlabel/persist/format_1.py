"""Reading model files of format 1, by way of format 2."""

from collections.abc import Callable
from typing import Any

from softlabel._types import Array
from softlabel.persist import format_2


def read(content: Any, fetch: Callable[[str], Array]) -> dict[str, Any]:
    """The parts of a file, as today's format has them."""
    if content["data_options"]:
        # These listed the spellings of categories, which the encoder holds anyway.
        content["data_options"]["mapping"].pop("levels", None)
    return format_2.read(content, fetch)
