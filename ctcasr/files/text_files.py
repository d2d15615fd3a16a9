"""Users' text files: UTF-8, or UTF-16 as Praat and Excel save it, and plain or gzipped.

Older encodings such as Windows-1252 are refused. They cannot be told apart, and a wrong guess
would change the user's letters.
"""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctcasr.errors import InputError

Bytes = io.BufferedReader | gzip.GzipFile

_GZIP = b"\x1f\x8b"
_BLOCK = 1 << 16  # characters: few enough that what is made of them stays in the processor's cache
# No text has a NUL in it, so one can mark the line that could not be decoded.
_AS_NUL = "ctcasr.as_nul"
codecs.register_error(_AS_NUL, lambda error: ("\0", error.end))


def read_text(path: str | Path) -> str:
    """The whole text, each line ending in a line feed alone."""
    return "".join(text for _, text in text_blocks(path))


def lines_of(path: str | Path) -> Iterator[str]:
    """Each line without its end. The file is never held whole."""
    return (line for _, text in text_blocks(path) for line in text.removesuffix("\n").split("\n"))


def read_lines(path: str | Path) -> list[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    lines = enumerate(map(str.strip, lines_of(path)), 1)
    return [(number, line) for number, line in lines if line]


def text_blocks(path: str | Path) -> Iterator[tuple[int, str]]:
    """Some hundreds of whole lines at a time, after the number of the first."""
    with open_bytes(path) as stream, as_text(stream, _AS_NUL) as file:
        first = 1
        while text := file.read(_BLOCK) + file.readline():
            if "\0" in text:
                number = first + text.count("\n", 0, text.index("\0"))
                raise InputError(
                    f"{path}, line {number}: this is not UTF-8 text. Save it as UTF-8 (in a "
                    'spreadsheet, as "CSV UTF-8").'
                )
            yield first, text
            first += text.count("\n")


@contextmanager
def open_bytes(path: str | os.PathLike[str]) -> Iterator[Bytes]:
    """The file's bytes, unpacked if they are gzipped, whatever its name."""
    try:
        with Path(path).open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def as_text(stream: Bytes, errors: str) -> io.TextIOWrapper:
    """The standard library tells UTF-8 from UTF-16 by the first bytes, as it does for JSON."""
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors)
