"""Opening images as a viewer shows them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from softlabel.errors import InputError

MOST_PIXELS = 80_000_000
# Models look at a few hundred pixels a side, and a batch of whole photographs would fill memory.
_LONGEST_SIDE = 1024
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM, 5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE, 8: Image.Transpose.ROTATE_90,
}  # fmt: skip
_DEPTHS = (8, 10, 12, 14, 16)  # in bits


def check_image(path: str) -> None:
    """Refuse a file that is broken or too large, at little cost."""
    with _opened(path) as image:
        image.draft(None, (1, 1))
        image.load()


def open_image(path: str) -> Any:
    """The image upright, in 8-bit colour, on white where it is transparent."""
    with _opened(path) as stored:
        stored.load()  # which turns a TIFF file
        # ImageOps.exif_transpose would also write the tags again, and fail on a mistyped one.
        turn = _TURNS.get(stored.getexif().get(ExifTags.Base.Orientation))
        image = stored.copy() if turn is None else stored.transpose(turn)
        if image.mode.startswith(("I", "F")):
            image = _to_8_bits(image)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return image


def _to_8_bits(image: Any) -> Any:
    """Pillow's own conversion would clip every grey above 255 to white.

    A file seldom says how many of its bits are in use, so the fewest that hold its values are.
    """
    values = np.nan_to_num(np.asarray(image, np.float32))
    whites = [1] if image.mode == "F" else [2**bits - 1 for bits in _DEPTHS]
    white = next((white for white in whites if white >= values.max()), values.max())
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
