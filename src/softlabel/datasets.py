"""The 18 data sets of the LDL-HR and LDL-LDML papers.

They are research data with no licence to redistribute, so they are downloaded and not shipped.
The Yeast sets (Eisen et al. 1998), Natural_Scene, Human_Gene, Movie, SJAFFE (Lyons et al. 1998)
and SBU_3DFE (Yin et al. 2006) were prepared by Xin Geng's group (Geng 2016). M2B is from Nguyen
et al. 2012, SCUT_FBP from Xie et al. 2015, and fbp5500 from Liang et al. 2018.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from softlabel.data import Data, DataOptions, read
from softlabel.data.reading.whole import read_with
from softlabel.errors import InputError

__all__ = ["load", "names"]

_ADDRESS = (
    "https://raw.githubusercontent.com/SpriteMisaka/PyLDL/"
    "082937638e075b35d349a2e69e36219d52512dc8/datasets"
)
_TIMEOUT_SECONDS = 30.0
_RETRIES = 2


class _Source(NamedTuple):
    rows: int
    features: int
    labels: int
    checksum: str  # SHA-256, or git's hash of the file where no other is published

    def matches(self, content: bytes) -> bool:
        blob = b"blob %d\0" % len(content) + content
        return self.checksum in (
            f"sha256:{hashlib.sha256(content).hexdigest()}",
            f"git:{hashlib.sha1(blob).hexdigest()}",
        )


_SOURCES = {
    "fbp5500": _Source(
        5500, 512, 5, "git:cca204a1a982707913212800e4f7d24f56d65b8a"
    ),
    "Human_Gene": _Source(
        17892, 36, 68, "git:6b280e60ec8c4a18e52f62064daa43ddb65d06ae"
    ),
    "M2B": _Source(
        1240, 250, 5, "sha256:75d4fe5340eb120a9ce29eed9174711c8a5f093d9ae3b410bcbff9865e5868f6"
    ),
    "Movie": _Source(
        7755, 1869, 5, "sha256:5c8629905fdf18640410d43b30f1a84c17473df38e48f279f5a2af11019a1bac"
    ),
    "Natural_Scene": _Source(
        2000, 294, 9, "git:dbcd075e2ca9f6627cfe026a276181646f4d0527"
    ),
    "SBU_3DFE": _Source(
        2500, 243, 6, "sha256:59dec80525aaa859b8400a92e5b94e54b405ce6ed60bfad9ec95e58964e84707"
    ),
    "SCUT_FBP": _Source(
        1500, 300, 5, "sha256:2851c11a0b98ad84483784230b597eca81108583b60ed3cc8674816ab48c03de"
    ),
    "SJAFFE": _Source(
        213, 243, 6, "sha256:bdd53fb033a275b39b8fd873809cd69f3cee13234f5aa472aea0f5ad73b8a04b"
    ),
    "Yeast_alpha": _Source(
        2465, 24, 18, "sha256:8b7f7788371326776299407785a5520cd05b194f57cf3babdeb21fe3d4281167"
    ),
    "Yeast_cdc": _Source(
        2465, 24, 15, "sha256:c59015213b54a93d1142c2dda0cf4907b5672d25d3343abc8b34f1cf8ce7ccc9"
    ),
    "Yeast_cold": _Source(
        2465, 24, 4, "sha256:7b1f599ec4791052f9549c62cc6c8677af3e982a9f4bddb298c2bb2694811f21"
    ),
    "Yeast_diau": _Source(
        2465, 24, 7, "sha256:adb77a20d5d84ea0e28bfa5c99ba094e9ba950b0d0e65bfb24551badfb8ce1ac"
    ),
    "Yeast_dtt": _Source(
        2465, 24, 4, "sha256:26ecc88e892f5964140ff144d372d15c83112f10e781c8ed497458b9286e1f1a"
    ),
    "Yeast_elu": _Source(
        2465, 24, 14, "sha256:d78808326a3e80ada817e1fb77308a4561a23176843a216f458e77e0e2a8937f"
    ),
    "Yeast_heat": _Source(
        2465, 24, 6, "sha256:6d55eccc10c97969542c5acc58194e34fe046557f876fc1ae3cd3f7a46159c94"
    ),
    "Yeast_spo": _Source(
        2465, 24, 6, "sha256:5a0bf3c55f268b24ff8b846a135befe2bc25ed085a46fc1c4b7f4c1f4c8ff16f"
    ),
    "Yeast_spo5": _Source(
        2465, 24, 3, "sha256:24e55ad6a9e68fcf80880e526c617ef44bd496022b99e49e397356e6b5e520ad"
    ),
    "Yeast_spoem": _Source(
        2465, 24, 2, "sha256:925259095ffe88269661e39fdeea39e558954356817b0480d777a98bbc917ca1"
    ),
}  # fmt: skip


def names() -> list[str]:
    """The names that `load` takes."""
    return list(_SOURCES)


def load(name: str, *, download: bool = True) -> Data:
    """Load a data set from the folder `$SOFTLABEL_DATA`, else the cache, else by download.

    A file in `$SOFTLABEL_DATA` is checked by its shape, and any other by its checksum. With
    `download=False`, a data set that is not on this machine raises `InputError`.
    """
    if name not in _SOURCES:
        raise InputError(f"There is no data set {name!r}. Choose one of: {', '.join(_SOURCES)}.")
    path = locate(name, download)
    data = read(path)
    found, expected = (*data.X.shape, len(data.labels)), _SOURCES[name][:3]
    if found != expected:
        raise InputError(
            f"{path} has {found} rows, features and labels, but {name} has {expected}. "
            f"Replace it with {_ADDRESS}/{name}.mat."
        )
    return replace(data, name=name)


def read_or_load(name_or_path: str | os.PathLike[str], options: DataOptions) -> Data:
    """Read a file or folder, or load the known data set of that name."""
    path = Path(name_or_path)
    if path.exists() or path.suffix or len(path.parts) != 1 or "*" in path.name:
        return read_with(path, options)
    if options.to_dict():
        raise InputError(
            f"There is no file {path}. Check the path; the name of a known data set takes no "
            "data options."
        )
    return load(str(name_or_path))


def locate(name: str, download: bool = True) -> Path:
    """The file of a known data set."""
    folder = os.environ.get("SOFTLABEL_DATA")
    if folder and (own := Path(folder).expanduser() / f"{name}.mat").is_file():
        return own
    cached = _cache_folder() / f"{name}.mat"
    if cached.is_file() and _SOURCES[name].matches(cached.read_bytes()):
        return cached
    if not download:
        raise _unavailable(name, "it is not on this machine")
    try:
        _download(name, cached)
    except (OSError, ValueError) as error:  # which includes every error of `requests`
        reason = (error.strerror or type(error).__name__) if isinstance(error, OSError) else error
        raise _unavailable(name, f"the download to {cached.parent} failed ({reason})") from error
    return cached


def _cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("softlabel")) / "datasets"


def _download(name: str, target: Path) -> None:
    import pooch

    def receive(address: str, scratch: str, _: object) -> None:
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)(address, scratch, None)
        if not _SOURCES[name].matches(Path(scratch).read_bytes()):  # pooch knows no git hashes
            raise ValueError("it does not match its checksum")

    target.unlink(missing_ok=True)
    host = pooch.create(
        target.parent, _ADDRESS, registry={target.name: None}, retry_if_failed=_RETRIES
    )
    host.fetch(target.name, downloader=receive)


def _unavailable(name: str, cause: str) -> InputError:
    folder = os.environ.get("SOFTLABEL_DATA")
    place = f"in {folder}" if folder else "in a folder, then set SOFTLABEL_DATA to that folder"
    return InputError(
        f"Cannot load {name}: {cause}. Fetch {_ADDRESS}/{name}.mat and put it {place}."
    )
