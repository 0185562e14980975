"""The container of a model file: a zip of one JSON manifest and arrays, with checksums."""

import hashlib
import io
import json
import math
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from softlabel._files import replacing
from softlabel._types import Array
from softlabel._version import __version__
from softlabel.errors import InputError

FORMAT = 3
_MANIFEST = "manifest.json"
_LARGEST_CONTENT = 8 * 2**30
# We write without compression, so a file that unpacks to far more than its size is not ours.
_LARGEST_EXPANSION, _ALWAYS_ALLOWED = 20, 2**24


class NewerFormatError(InputError):
    """The file is sound, but was written by a later release."""


def has_manifest(path: str | os.PathLike[str]) -> bool:
    """Whether a file is a zip of our kind, and not a workbook or a packed table."""
    if Path(path).is_file():
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    return False


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Whether a file's manifest says that it is a model of ours. Other zips have manifests too."""
    if not has_manifest(path):
        return False
    with (
        suppress(zipfile.BadZipFile),
        zipfile.ZipFile(path) as zipped,
        zipped.open(_MANIFEST) as own,
    ):
        return b'"softlabel": ' in own.read(100)
    return False


def write(path: str | os.PathLike[str], model: Any, arrays: dict[str, Array]) -> None:
    """Write the archive. The same content always gives the same bytes."""
    checksums, size = {}, 0
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in arrays.items():
            buffer = io.BytesIO()
            npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
            checksums[name] = hashlib.sha256(buffer.getbuffer()).hexdigest()
            size += buffer.tell()
            if size > _LARGEST_CONTENT - 2**28:
                raise InputError("The model is too large for a file (8 GB). Fit a smaller one.")
            archive.writestr(zipfile.ZipInfo(name), buffer.getbuffer())
        manifest = {"format": FORMAT, "softlabel": __version__, "arrays": checksums, "model": model}
        text = json.dumps({**manifest, "sha256": _digest(manifest)}, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)


def read(path: str | os.PathLike[str]) -> tuple[int, Any, dict[str, Array]]:
    """The format, the manifest's model and the arrays, after checking sizes and checksums."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        allowed = max(_ALWAYS_ALLOWED, _LARGEST_EXPANSION * Path(path).stat().st_size)
        if size > min(allowed, _LARGEST_CONTENT):
            raise InputError(f"it is oversized, and would unpack to {size / 2**20:,.0f} MB")
        if _MANIFEST not in archive.namelist():
            raise InputError("it has no manifest")
        manifest = json.loads(_member(archive, _MANIFEST))
        if manifest["format"] > FORMAT:
            raise NewerFormatError(
                f"{path} has format {manifest['format']}, from a newer softlabel. This version "
                f"({__version__}) reads up to format {FORMAT}. Upgrade softlabel to open it."
            )
        if manifest.pop("sha256") != _digest(manifest):
            raise InputError("its manifest was altered, and does not match its checksum")
        if sorted(archive.namelist()) != sorted([_MANIFEST, *manifest["arrays"]]):
            raise InputError("it was altered: its parts are not those that the manifest lists")
        arrays = {}
        for name, checksum in manifest["arrays"].items():
            content = _member(archive, name)
            if hashlib.sha256(content).hexdigest() != checksum:
                raise InputError(f"{name} was altered, and does not match its checksum")
            arrays[name] = _array(content)
    return manifest["format"], manifest["model"], arrays


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member's content, never unpacking more than the size that it declares."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("it uses an unknown compression")
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _digest(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _array(content: bytes) -> Array:
    """Parse an array, checking its header before any memory is set aside for it."""
    buffer = io.BytesIO(content)
    npy.read_magic(buffer)
    shape, _, dtype = npy.read_array_header_1_0(buffer)
    if (
        dtype.kind not in "biuf"
        or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell()
    ):
        raise InputError("one of its arrays is not plain numbers of the size that it declares")
    return np.asarray(npy.read_array(io.BytesIO(content), allow_pickle=False))
