"""Pretrained features kept on disk, so that a text or image is embedded only once."""

import hashlib
import os
import sqlite3
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")  # the last is an altered table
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
    with closing(_Store(model if _on_disk.get() else None)) as store:
        rows = store.read(keys.values())
        # Texts of like length share a batch, so that little of it is padding.
        new = sorted({key: one for one, key in keys.items() if key not in rows}.values(), key=len)
        size = BATCH_SIZES[kind]
        with track(f"Embedding {kind}s", len(new)) as advance:
            for start in range(0, len(new), size):
                batch = new[start : start + size]
                made = dict(zip(map(keys.__getitem__, batch), embed(batch), strict=True))
                rows |= made
                store.keep(made)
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


class _Store:
    """One model's rows, each with a checksum. What is damaged is dropped, and so made again."""

    def __init__(self, model: str | None) -> None:
        self.path = None if model is None else _path_for(model)
        self.connection: sqlite3.Connection | None = None

    def read(self, keys: Iterable[bytes]) -> dict[bytes, Array]:
        rows, wanted = {}, list(keys)

        def look_up(connection: sqlite3.Connection) -> None:
            for key in wanted:
                query = "SELECT CAST(features AS BLOB) FROM rows WHERE key = ?"
                (stored,) = connection.execute(query, (key,)).fetchone() or (None,)
                if stored and stored == _sealed(key, stored[4:]):
                    rows[key] = np.frombuffer(stored, "<f4", offset=4)

        self._try(look_up)
        return rows

    def keep(self, rows: dict[bytes, Array]) -> None:
        pairs = [(key, _sealed(key, row.astype("<f4").tobytes())) for key, row in rows.items()]
        self._try(lambda one: one.executemany("REPLACE INTO rows VALUES (?, ?)", pairs))

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()
        self.connection = None

    def _try(self, work: Callable[[sqlite3.Connection], object], anew: bool = False) -> None:
        if self.path is None:
            return
        try:
            if anew:
                self.path.unlink(missing_ok=True)
            if self.connection is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.connection = sqlite3.connect(self.path, _LONGEST_WAIT_SECONDS)
                self.connection.execute(
                    "CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, features BLOB)"
                )
            with self.connection:
                work(self.connection)
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            self.close()
            # A message that is no text quotes damaged bytes.
            is_garbled = isinstance(error, UnicodeDecodeError)
            if not anew and (
                is_garbled or getattr(error, "sqlite_errorname", "").startswith(_DAMAGE)
            ):
                self._try(work, anew=True)
            else:
                _warn(f"{self.path}: {error}")
                self.path = None


def _path_for(model: str) -> Path:
    import pooch

    folder = Path(os.environ.get("SOFTLABEL_CACHE") or pooch.os_cache("softlabel")) / "features"
    return folder / f"{hashlib.sha256(f'sealed {model}'.encode()).hexdigest()[:32]}.sqlite"


def _sealed(key: bytes, features: bytes) -> bytes:
    return zlib.crc32(key + features).to_bytes(4) + features


def _warn(cause: str) -> None:
    warnings.warn(
        f"Pretrained features cannot be cached ({cause}), so they are computed each time. "
        "Set SOFTLABEL_CACHE to a folder with room.",
        stacklevel=2,
    )
