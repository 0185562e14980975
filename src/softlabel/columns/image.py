"""Image columns. A value is the path of a file, and a pretrained model gives its features."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from softlabel._progress import track
from softlabel.columns.column import Column, Dialect
from softlabel.io.spellings import as_text
from softlabel.io.table import Table, counted

IMAGE = pl.Struct({"path": pl.String})
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".pgm")


@dataclass(frozen=True)
class Image(Column):
    """Images. A file's column is one only if --image names it."""

    kind = "image"

    @classmethod
    def holds(cls, dtype: pl.DataType) -> bool:
        return dtype == IMAGE

    def parse(self, table: Table, cells: pl.Series, dialect: Dialect) -> pl.Series:
        return cells if cells.dtype == IMAGE else locate_images(table, as_text(cells))

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "contentEncoding": "base64"}


def names_images(cells: pl.Series) -> bool:
    """Whether every cell that is not empty ends like the name of an image file."""
    if cells.dtype != pl.String or not cells.count():
        return False
    if not cells.drop_nulls()[0].lower().endswith(tuple(IMAGE_SUFFIXES)):
        return False  # at little cost, in a table of many columns
    suffixes = cells.drop_nulls().str.to_lowercase().str.extract(r"(\.\w+)$")
    return suffixes.fill_null("").is_in(IMAGE_SUFFIXES).all()


def locate_images(table: Table, cells: pl.Series) -> pl.Series:
    """A column of the kind image, from paths that are relative to the table's file.

    A bare name, with or without its suffix, may also be that of an image in a folder beside it.
    """
    from softlabel.io.images import check_image  # Pillow is slow to import

    base = Path(os.path.expanduser(table.name)).parent.absolute()  # for a frame, where we are
    given = {cell: base / cell.replace("\\", "/") for cell in cells.drop_nulls().unique()}
    paths = {cell: [path] for cell, path in given.items() if os.path.isfile(path)}
    if len(paths) < len(given):
        beside = _images_by_name(base)
        local = _served_images([cell for cell in given if cell not in paths], base, beside)
        paths = {c: paths.get(c) or beside.get(c) or local.get(c, []) for c in given}
    matches = pl.Series([len(paths.get(cell, ())) for cell in cells])
    if (missing := matches == 0).any():
        rows = counted(int(missing.sum()), "such row")
        raise table.refuse(
            cells.fill_null(""),
            missing,
            f"is no file in {base}, nor in a folder there ({rows}). Correct the path, or leave "
            "the row out. Addresses are not downloaded.",
        )
    if (several := matches > 1).any():
        places = " and ".join(map(str, paths[cells.filter(several)[0]][:2]))
        raise table.refuse(cells, several, f"may be {places}. Give its path.")
    with track("Checking images", len(paths)) as advance:
        for (path,) in paths.values():
            check_image(str(path))
            advance()
    found = pl.Series("path", [str(paths[cell][0]) for cell in cells], pl.String)
    return found.to_frame().to_struct(cells.name)


def _served_images(
    cells: list[str], base: Path, beside: dict[str, list[Path]]
) -> dict[str, list[Path]]:
    """The local copies of images that a tool names by their address on its server.

    Label Studio puts a local file's path after `?d=`, and eight digits before an upload's name.
    """
    found = {}
    for cell in filter(re.compile(r"/data/|\w+://").match, cells):
        parts = unquote(cell.rpartition("?d=")[2].partition("?")[0]).split("/")
        tails = (base.joinpath(*parts[start:]) for start in range(len(parts) - 1))
        by_path = [*filter(os.path.isfile, tails)][:1]
        plain = re.sub(r"^[0-9a-f]{8}-", "", parts[-1])
        found[cell] = by_path or beside.get(parts[-1]) or beside.get(plain, [])
    # Two addresses may end alike, and one file cannot be both.
    uses = Counter(path for paths in found.values() for path in paths)
    return {cell: paths for cell, paths in found.items() if all(uses[p] == 1 for p in paths)}


def _images_by_name(base: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in sorted([*base.glob("*"), *base.glob("*/*")]):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            found.setdefault(path.name, []).append(path)
            found.setdefault(path.stem, []).append(path)
    return found
