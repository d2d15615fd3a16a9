"""A back-off n-gram language model, and its files."""

from __future__ import annotations

import ctypes
import gzip
import io
import os
import platform
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ctcasr import system
from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.files.text_files import Bytes, as_text, open_bytes
from ctcasr.ngram import kneser_ney
from ctcasr.ngram.arpa import read_arpa, write_arpa
from ctcasr.ngram.packed import MAGIC, Packed
from ctcasr.ngram.sentences import words_of

_SPHINX = "is a CMU Sphinx binary; convert it to ARPA with `sphinx_lm_convert -ofmt arpa`"
_ARCHIVE = "is compressed with something other than gzip; unpack it first"

# What users bring in place of an ARPA file, by its first bytes.
_OTHER_FORMATS = {
    b"mmap lm http://kheafield.com/code": (
        "is a KenLM binary, which only KenLM reads. Use the ARPA file that it was built from (.arpa"
        " or .arpa.gz); for quick loading, save that with NgramModel.load(arpa).save('lm.bin')"
    ),
    b"SRILM_BINARY_NGRAM": "is an SRILM binary; convert it to ARPA with `ngram -write-lm`",
    b"Trie Language Model": _SPHINX,
    b"\x11\0\0\0Darpa Trigram LM": _SPHINX,
    b"BZh": _ARCHIVE,
    b"\xfd7zXZ": _ARCHIVE,
    b"\x28\xb5\x2f\xfd": _ARCHIVE,
    b"PK\x03\x04": _ARCHIVE,
}


class NgramModel:
    """A back-off n-gram language model over words or units. Get one with :meth:`load` or
    :meth:`estimate`.

    It never changes, so threads and decoders may share it, and it can be pickled.
    """

    def __init__(self, packed: Packed) -> None:
        if not isinstance(packed, Packed):
            raise TypeError("to read a language model, call NgramModel.load(path)")
        self._packed = packed
        self._tables = packed.tables

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> NgramModel:
        """Read an ARPA file, plain or gzipped, or map a binary that :meth:`save` wrote.

        The content tells which it is, whatever the name.
        """
        with open_bytes(path) as stream:
            return cls(_read(stream, os.fspath(path)))

    @classmethod
    def estimate(
        cls,
        sentences: Iterable[str | Sequence[str]],
        order: int = 3,
        *,
        prune: Sequence[int] = (),
        progress: Callable[[int, int], object] | None = None,
    ) -> NgramModel:
        """Interpolated modified Kneser-Ney over ``sentences``, each a list of words or a string.

        Words are taken as they are, and empty sentences are skipped. An n-gram seen
        ``prune[n - 1]`` times or fewer is left out, and the last threshold holds for any higher
        orders. ``progress(done, total)`` is told of each step that follows the reading.
        """
        return cls(kneser_ney.estimate(sentences, order=order, prune=prune, progress=progress))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write ARPA (``.arpa``, ``.arpa.gz``) or the binary form (``.bin``), as the name says.

        Any of them loads as exactly this model. The file appears whole or not at all.
        """
        check_file_name(path)
        with storage.replacing(Path(path)) as stream:
            self._write(stream, Path(path))

    def _write(self, stream: IO[bytes], path: Path) -> None:
        """In the form that ``path`` names."""
        suffix = path.suffix.lower()
        try:
            if suffix == ".gz":
                # No name or time in the header, so that a model always gives the same bytes.
                with gzip.GzipFile("", "wb", 3, stream, 0) as compressed:
                    compressed.writelines(write_arpa(self._packed))
            elif suffix == ".bin":
                stream.writelines(self._packed.to_binary())
            else:
                stream.writelines(write_arpa(self._packed))
        except ValueError as error:
            raise InputError(f"cannot write {path}, as the model is damaged: {error}") from None

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self._packed.counts)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many n-grams there are of each length, from 1 up."""
        return self._packed.counts

    def log10_prob(self, sentence: str | Sequence[str]) -> float:
        """The log10 probability of the words and </s>, after <s>, as ARPA tools report it.

        A string is split at white space. Case matters, and a word that is unknown scores as <unk>.
        """
        known, unknown, _ = self._tables.score_sentence(words_of(sentence))
        return known + unknown

    def __reduce__(self) -> tuple[Callable[[bytes], NgramModel], tuple[bytes]]:
        return _unpickle, (b"".join(self._packed.to_binary()),)

    def __repr__(self) -> str:
        return f"<NgramModel of order {self.order} with {sum(self.counts):,} n-grams>"

    # For decoders: see _tables.pxd.

    @property
    def _words(self) -> list[str]:
        return self._packed.words()

    @property
    def _unigrams(self) -> NDArray[np.float32]:
        return self._packed.unigrams()

    @property
    def _has_unknown(self) -> bool:
        return self._packed.has_unknown


def check_file_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name that :meth:`NgramModel.save` would, before the work of making a model."""
    if not Path(path).name.lower().endswith((".arpa", ".arpa.gz", ".bin")):
        raise InputError(f"{path}: a language model's name must end in .arpa, .arpa.gz or .bin")


def _read(stream: Bytes, name: str) -> Packed:
    start = stream.peek(64)
    if start.startswith(MAGIC):
        if isinstance(stream, io.BufferedReader) and stream.seekable():
            return Packed.from_binary(system.mapped(stream), name)
        return Packed.from_binary(stream.read(), name)
    for magic, remedy in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(f"{name} {remedy}")
    # Toolkits write notes above the model in any encoding, so only its words must be text.
    with as_text(stream, "surrogateescape") as text:
        packed = read_arpa(text, name)
    # glibc would keep the reader's freed memory, a third as much again as the model.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return packed


def _unpickle(data: bytes) -> NgramModel:
    return NgramModel(Packed.from_binary(data, "the pickled language model"))
