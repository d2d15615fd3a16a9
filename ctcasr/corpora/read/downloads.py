"""Fetching LibriSpeech and AN4: resumed where it stopped, verified, and unpacked safely."""

from __future__ import annotations

import fcntl
import hashlib
import http.client
import shutil
import tarfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ctcasr.corpora.read.files import subfolders
from ctcasr.corpora.read.formats.an4 import read_an4
from ctcasr.errors import InputError
from ctcasr.progress import Progress, silent

_OPENSLR = "https://www.openslr.org/resources"
_AN4 = "https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz"
_AN4_COUNTS = {"train": 948, "test": 130}
_MEGABYTE = 1 << 20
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


@dataclass(frozen=True)
class _Archive:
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
    archives = [_archive(name, mirror) for name in names]
    root.mkdir(parents=True, exist_ok=True)
    for archive in archives:
        if _present(root, archive):
            continue
        partial = root / f".{archive.name}.tar.gz.partial"
        with partial.open("ab") as held:
            with suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(held, fcntl.LOCK_EX)  # another job may be fetching the same corpus
            if not _present(root, archive):
                _fetch(archive.url, partial, progress)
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


def _fetch(url: str, partial: Path, progress: Progress) -> None:
    have = partial.stat().st_size
    try:
        request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
        with urllib.request.urlopen(request, timeout=60) as response:
            have = have if response.status == 206 else 0  # a server may ignore the range
            left = response.headers.get("Content-Length")
            total = have + int(left) if left else None
            with partial.open("ab" if have else "wb") as stream:
                while block := response.read(_MEGABYTE):
                    have += stream.write(block)
                    progress(f"Fetching {url}", have >> 20, total and (total >> 20) + 1, "MB")
            if total and have < total:
                raise OSError("the connection was cut")
    except (OSError, ValueError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 416:
            return  # all of it is here already
        raise InputError(
            f"Fetching {url} failed ({error}). Run the same command to go on from "
            f"{have >> 20} MB, or name another source with data.mirror=URL."
        ) from None


def _install(archive: _Archive, partial: Path, root: Path, progress: Progress) -> None:
    staging = root / f".{archive.name}.unpacking"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        if archive.algorithm and _digest(partial, archive.algorithm) != _CHECKSUMS[archive.name]:
            raise ValueError("its checksum is wrong")
        _unpack(partial, staging, progress)
        contents = staging / archive.name if archive.algorithm else _whole_an4(staging)
        (root / archive.folder).parent.mkdir(exist_ok=True)
        for notice in staging.glob("*.TXT"):
            notice.replace((root / archive.folder).with_name(notice.name))
        contents.rename(root / archive.folder)
    except (ValueError, EOFError, tarfile.TarError, zlib.error) as error:
        partial.unlink()
        raise InputError(
            f"{archive.url} was not what it should be ({error}), and is deleted. Try again, or "
            "name another source with data.mirror=URL."
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _digest(path: Path, algorithm: str) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as stream:
        while block := stream.read(_MEGABYTE):
            digest.update(block)
    return digest.hexdigest()


def _unpack(path: Path, staging: Path, progress: Progress) -> None:
    """Copy out plain files alone, without the archive's top folder. Links are never made."""
    room = _MAX_GROWTH * path.stat().st_size + _MEGABYTE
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
