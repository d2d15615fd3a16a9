"""What tells an audio file from others, under any name and in any place."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from ctcasr.files.storage import identity_of

_PLACES, _BYTES = 8, 512  # that are read of each file
_HEADER = 1024  # bytes
_FEWEST_VALUES = 16  # of the bytes after that; with fewer, it is digital silence


def size_of(path: str) -> int:
    """In bytes, or -1. Only files of the same size need their ``digest_of`` compared."""
    try:
        return os.stat(path).st_size  # noqa: PTH116
    except (OSError, ValueError):
        return -1


def digest_of(path: str) -> int:
    """Of bytes from all over the file. One that holds no sound is the same only as its links."""
    try:
        with Path(path).open("rb", buffering=0) as stream:
            last = max(stream.seek(0, os.SEEK_END) - _BYTES, 0)
            parts = {}
            for place in range(_PLACES):
                offset = stream.seek(last * place // (_PLACES - 1))
                parts[offset] = stream.read(_BYTES)
    except (OSError, ValueError):
        return digest(os.path.normpath(path))
    body = b"".join(part for offset, part in parts.items() if offset >= min(_HEADER, last))
    has_sound = len(set(body)) >= _FEWEST_VALUES
    return digest(b"".join(parts.values()) if has_sound else identity_of(path))


def digest(value: object) -> int:
    content = value if isinstance(value, bytes) else ascii(value).encode()
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little", signed=True)
