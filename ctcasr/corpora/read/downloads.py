"""Fetching LibriSpeech and AN4: resumed where it stopped, verified, and unpacked safely."""

from __future__ import annotations

import shutil
import tarfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

from ctcasr import system
from ctcasr.corpora.read.files import subfolders
from ctcasr.corpora.read.formats.an4 import read_an4
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError

_OPENSLR = "https://www.openslr.org/resources"
_AN4 = "https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz"
_AN4_COUNTS = {"train": 948, "test": 130}
_MAX_GROWTH = 20  # audio hardly compresses, so an archive that unpacks to more is no corpus

# SHA-256 for LibriSpeech (resource 12), and MD5 for Mini LibriSpeech (resource 31).
_CHECKSUMS = {
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
    "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
    "train-clean-5": "5df7d4e78065366204ca6845bb08f490",
    "dev-clean-2": "6d7ab67ac6a1d2c993d050e16d61080d",
}


class _Archive(NamedTuple):
    name: str
    url: str
    algorithm: str | None  # None for AN4: GitHub does not promise the same bytes every time
    folder: str  # where it goes, below the root


def download(
    root: Path, names: Sequence[str], mirror: str | None, progress: Progress = silent
) -> None:
    """Put each named archive's contents below ``root``, unless they are there already."""
    if not names:
        raise InputError("data.download needs +recipe=an4 or librispeech, or data.archives=[NAME].")
    for archive in [_archive(name, mirror) for name in names]:
        if _present(root, archive):
            continue
        root.mkdir(parents=True, exist_ok=True)
        partial = root / f".{archive.name}.tar.gz.partial"
        with open(partial, "ab", opener=system.open_movable) as stream:
            with suppress(OSError):  # Some cluster file systems have no locks.
                system.lock(stream, wait=True)  # another job may be fetching the same corpus
            if not _present(root, archive):
                _fetch(archive.url, stream, progress)
                _install(archive, partial, root, progress)
            partial.unlink(missing_ok=True)


def _archive(name: str, mirror: str | None) -> _Archive:
    if name == "an4":
        url, algorithm, folder = _AN4, None, "an4"
    elif name in _CHECKSUMS:
        resource, algorithm = (12, "sha256") if len(_CHECKSUMS[name]) == 64 else (31, "md5")
        url, folder = f"{_OPENSLR}/{resource}/{name}.tar.gz", f"LibriSpeech/{name}"
    else:
        raise InputError(f"data.archives: {name!r} is not one of an4, {', '.join(_CHECKSUMS)}.")
    return _Archive(
        name, f"{mirror.rstrip('/')}/{name}.tar.gz" if mirror else url, algorithm, folder
    )


def _present(root: Path, archive: _Archive) -> bool:
    """The root may also be the corpus's own folder, from an earlier download by hand."""
    inner = "etc" if archive.name == "an4" else archive.name
    return any(subfolders(root / archive.folder)) or (root / inner).is_dir()


def _fetch(url: str, stream: BinaryIO, progress: Progress) -> None:
    """Add the rest of the archive to ``stream``, which ``pooch.retrieve`` would start afresh."""
    from pooch import HTTPDownloader

    def begin(response: Any, **_: object) -> None:
        if response.ok and not response.is_redirect:  # A server may ignore the range.
            bar.start = stream.truncate(stream.seek(start if response.status_code == 206 else 0))

    def update(_: int) -> None:
        total = (bar.start + bar.total) >> 20 if bar.total else None
        progress(f"Fetching {url}", stream.tell() >> 20, total, "MB")

    start = max(stream.seek(0, 2) - 1, 0)  # A range with nothing in it would be refused.
    bar = SimpleNamespace(update=update, reset=stream.flush, close=stream.flush)  # as tqdm's
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
    try:
        HTTPDownloader(bar, 1 << 18, headers=headers, hooks={"response": begin})(url, stream, None)
    except OSError as error:  # as those of requests are
        raise InputError(
            f"Fetching {url} failed ({error}). Run the same command to go on from "
            f"{stream.tell() >> 20} MB, or name another source with data.mirror=URL."
        ) from None


def _install(archive: _Archive, partial: Path, root: Path, progress: Progress) -> None:
    from pooch import file_hash

    staging = root / f".{archive.name}.unpacking"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        if archive.algorithm and file_hash(partial, archive.algorithm) != _CHECKSUMS[archive.name]:
            raise ValueError("its checksum is wrong")
        _unpack(partial, staging, progress)
        contents = staging / archive.name if archive.algorithm else _whole_an4(staging)
        (root / archive.folder).parent.mkdir(exist_ok=True)
        for notice in staging.glob("*.TXT"):
            notice.replace((root / archive.folder).with_name(notice.name))
        system.replace(contents, root / archive.folder)
    except (ValueError, EOFError, tarfile.TarError, zlib.error) as error:
        partial.unlink()
        raise InputError(
            f"{archive.url} was not what it should be ({error}), and is deleted. Try again, or "
            "name another source with data.mirror=URL."
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _unpack(path: Path, staging: Path, progress: Progress) -> None:
    """Copy out plain files alone, without the top folder. pooch's Untar would make links too."""
    room = _MAX_GROWTH * path.stat().st_size + (1 << 20)
    with tarfile.open(path, "r|gz") as archive:
        for count, member in enumerate(archive):
            name = PurePosixPath(member.name)
            room -= member.size
            if name.is_absolute() or ".." in name.parts or room < 0:
                raise ValueError(f"{member.name} is unsafe to unpack")
            if member.isfile() and name.parts[1:] and (source := archive.extractfile(member)):
                target = staging.joinpath(*name.parts[1:])
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as stream:
                    shutil.copyfileobj(source, stream)
            progress("Unpacking", count, None, "files")


def _whole_an4(folder: Path) -> Path:
    splits = read_an4(folder).splits
    found = {name: sum(Path(u.audio).is_file() for u in split) for name, split in splits.items()}
    if found != _AN4_COUNTS:
        raise ValueError(f"it has the utterances {found}, and AN4 has {_AN4_COUNTS}")
    return folder
