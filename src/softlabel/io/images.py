"""Opening images as a viewer shows them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from softlabel.errors import InputError

MOST_PIXELS = 80_000_000
# Models look at a few hundred pixels a side, and a batch of whole photographs would fill memory.
_LONGEST_SIDE = 1024
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM")


def check_image(path: str) -> None:
    """Refuse a file that is broken or too large, at little cost."""
    with _opened(path) as image:
        image.draft(None, (1, 1))
        image.load()


def open_image(path: str) -> Any:
    """The image upright, in 8-bit colour, on white where it is transparent."""
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):
            image = _to_8_bits(image)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return image


def _to_8_bits(image: Any) -> Any:
    """Pillow's own conversion would clip every grey above 255 to white."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    white = max(values.max(), 1 if image.mode == "F" else 65535)
    return Image.fromarray(np.clip(values / white * 255, 0, 255).round().astype(np.uint8))


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    too_large = f"The image {path} has over {MOST_PIXELS:,} pixels, which is the limit. Shrink it."
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if image.width * image.height > MOST_PIXELS:
                raise InputError(too_large)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"Cannot read the image {path} ({error}). Save it again as JPEG or PNG, "
            "or leave its row out."
        ) from error
