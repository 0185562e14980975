"""Pretrained features kept on disk, so that a text or image is embedded only once."""

import hashlib
import os
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from softlabel._progress import track
from softlabel._types import Array
from softlabel.errors import InputError

BATCH_SIZES = {"text": 32, "pair": 32, "image": 8}
_LONGEST_WAIT_SECONDS = 60
# A service that answers one row at a time would otherwise fill the disk.
_FEWEST_TO_KEEP = 8
_on_disk = ContextVar("features_on_disk", default=True)
_last: dict[tuple[object, ...], Array] = {}


@contextmanager
def nothing_kept() -> Iterator[None]:
    """Leave the disk alone inside the block, for rows that will not come again."""
    token = _on_disk.set(False)
    try:
        yield
    finally:
        _on_disk.reset(token)


def cached_rows(
    model: str, kind: str, inputs: Sequence[str], embed: Callable[[list[str]], Array]
) -> Array:
    """A float32 row for each input; `embed` gets batches of those that `model` has not yet had.

    `model` must name all that decides the rows. The cache holds a digest of each text or image
    file, never its content.
    """
    keys = {one: _digest(one, kind) for one in dict.fromkeys(inputs)}
    if len(inputs) >= _FEWEST_TO_KEEP and _on_disk.get():
        return _stored_rows(model, kind, inputs, keys, embed)
    # Images are asked for again at once, to see whether they lie outside training.
    asked = model, *map(keys.__getitem__, inputs)
    if (rows := _last.get(asked)) is None:
        is_few = len(inputs) < _FEWEST_TO_KEEP
        rows = embed(list(inputs)) if is_few else _stored_rows(model, kind, inputs, keys, embed)
        _last.clear()
        _last.update({asked: rows} if kind == "image" else {})
    return rows.copy()


def _stored_rows(
    model: str,
    kind: str,
    inputs: Sequence[str],
    keys: dict[str, bytes],
    embed: Callable[[list[str]], Array],
) -> Array:
    with closing(_connect(model) if _on_disk.get() else _opened(":memory:")) as store:
        query = "SELECT features FROM rows WHERE key = ?"
        found = {key: store.execute(query, (key,)).fetchone() for key in keys.values()}
        rows = {key: np.frombuffer(row[0], "<f4") for key, row in found.items() if row}
        # Texts of like length share a batch, so that little of it is padding.
        new = sorted({key: one for one, key in keys.items() if key not in rows}.values(), key=len)
        size = BATCH_SIZES[kind]
        with track(f"Embedding {kind}s", len(new)) as advance:
            for start in range(0, len(new), size):
                batch = new[start : start + size]
                made = dict(zip(map(keys.__getitem__, batch), embed(batch), strict=True))
                rows |= made
                _keep(store, made)
                advance(len(batch))
    return np.stack([rows[keys[one]] for one in inputs])


def _digest(one: str, kind: str) -> bytes:
    if kind != "image":
        return hashlib.sha256(one.encode()).digest()
    try:
        with open(one, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"Cannot read the image {one} ({error.strerror}). Put it back.") from error


def _connect(model: str) -> sqlite3.Connection:
    import pooch

    folder = Path(os.environ.get("SOFTLABEL_CACHE") or pooch.os_cache("softlabel")) / "features"
    path = folder / f"{hashlib.sha256(model.encode()).hexdigest()[:32]}.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _opened(path)
    except (OSError, sqlite3.Error) as error:
        _warn(f"{path}: {error}")
        return _opened(":memory:")


def _opened(path: Path | str) -> sqlite3.Connection:
    store = sqlite3.connect(path, _LONGEST_WAIT_SECONDS)
    store.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, features BLOB)")
    return store


def _keep(store: sqlite3.Connection, rows: dict[bytes, Array]) -> None:
    pairs = [(key, row.astype("<f4").tobytes()) for key, row in rows.items()]
    try:
        with store:
            store.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", pairs)
    except sqlite3.Error as error:
        _warn(str(error))


def _warn(cause: str) -> None:
    warnings.warn(
        f"Pretrained features cannot be cached ({cause}), so they are computed each time. "
        "Set SOFTLABEL_CACHE to a folder with room.",
        stacklevel=2,
    )
