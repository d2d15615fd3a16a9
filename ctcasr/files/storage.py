"""Files that outlive a run: written whole or not at all, and read with their version checked."""

from __future__ import annotations

import errno
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from ctcasr import system
from ctcasr.errors import InputError

_SCRATCH = ".partial-"


class Staged(NamedTuple):
    """A hidden file that is being written, and is then renamed."""

    path: Path
    stream: IO[bytes]

    def finish(self) -> None:
        self.stream.flush()
        os.fsync(self.stream.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream that takes the place of ``path`` once all of it is on the disk."""
    with staging(path) as staged:
        yield staged.stream
        staged.finish()
        system.replace(staged.path, path)


@contextmanager
def staging(path: Path) -> Iterator[Staged]:
    """A file beside ``path`` that no other writer has. It is deleted unless it is renamed."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = _stage(path)
        with staged.stream:
            try:
                yield staged
            finally:
                if _is_in_place(staged):
                    staged.path.unlink()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _stage(path: Path) -> Staged:
    """The first of a series of names that nobody holds, so a killed writer's file is reused."""
    for number in count():
        name = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}-{number}.partial")
        is_left_over = os.path.lexists(name)
        flags = os.O_WRONLY | (0 if is_left_over else os.O_CREAT | os.O_EXCL)
        try:
            staged = Staged(name, os.fdopen(system.open_movable(name, flags), "wb"))
        except OSError as error:
            if is_left_over or error.errno == errno.EEXIST:
                continue
            raise
        if _try_lock(staged.stream, without_locks=not is_left_over) and _is_in_place(staged):
            break
        staged.stream.close()
    staged.stream.truncate(0)
    with suppress(OSError):  # A private file stays private.
        name.chmod(path.stat().st_mode & 0o777)
    return staged


def _try_lock(stream: IO[bytes], *, without_locks: bool) -> bool:
    """``without_locks`` is the answer on the cluster file systems that have none."""
    try:
        return system.lock(stream, wait=False)
    except OSError:
        return without_locks


def _is_in_place(staged: Staged) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(staged.stream.fileno()), staged.path.stat())
    return False


@contextmanager
def temporary_copy(source: IO[bytes]) -> Iterator[str]:
    """The path of a file with a stream's bytes. It is closed, or Windows could not open it."""
    descriptor, path = tempfile.mkstemp()
    try:
        with os.fdopen(descriptor, "wb") as copy:
            shutil.copyfileobj(source, copy)
        yield path
    finally:
        Path(path).unlink(missing_ok=True)


def is_vacant(folder: Path) -> bool:
    """Whether it is absent, or has nothing but what a killed ``filling`` left."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(each.name.startswith(_SCRATCH) for each in folder.iterdir())


@contextmanager
def filling(path: Path, replaced: Sequence[str] = ()) -> Iterator[Path]:
    """A folder whose files appear in ``path`` once all are written, in place of ``replaced``."""
    existed = path.is_dir()  # It may be a mount point or the working folder, so it must stay.
    try:
        (parent := path if existed else path.absolute().parent).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as scratch:
            (folder := Path(scratch, "new")).mkdir()
            yield folder
            if not existed:
                system.replace(folder, path)
                return
            with system.locked(path):
                if not (replaced or is_vacant(path)):
                    raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
                for name in replaced:
                    (path / name).unlink(missing_ok=True)
                for file in sorted(folder.iterdir()):
                    system.replace(file, path / file.name)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def writable(name: str | os.PathLike[str]) -> Path:
    """The path of a file or folder to be written, checked before the work so that none is lost."""
    path = Path(name).expanduser()
    folder = next(each for each in (path, *path.absolute().parents) if each.exists())
    if not os.access(folder, os.W_OK) or not (folder is path or folder.is_dir()):
        raise InputError(f"{path} cannot be written. Choose another place.")
    return path


def user_cache() -> Path:
    """Where this user's results are kept that can be computed again."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(home), "ctcasr")  # noqa: PTH111


def identity_of(path: str | os.PathLike[str]) -> object:
    """The same for every name and link that a file has."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path takes longer to make than this to answer)
    except (OSError, ValueError):
        return os.fspath(path)
    return status.st_dev, status.st_ino


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="surrogateescape"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """An object that ctcasr stored with a ``format_version``."""
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from None
    check_version(path, stored, version)
    return stored


def check_version(path: Path, stored: Any, version: int) -> None:
    found = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(found, int):
        raise damaged(path, "it has no format_version")
    if found > version:
        raise InputError(
            f"{path} has format version {found}, and this ctcasr reads up to {version}. "
            "Upgrade ctcasr."
        )


def damaged(path: Path, cause: object) -> InputError:
    reason = f"it has no {cause}" if isinstance(cause, KeyError) else " ".join(str(cause).split())
    return InputError(f"{path} is damaged ({reason[:200]}). Restore it from a copy.")
