"""Posteriorgrams kept on disk, so that a recording goes through a model only once.

It is a cache: whatever is missing, damaged or of another version is computed again.
"""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache
from pathlib import Path

from ctcasr.corpora.identify.files import digest_of
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.models.folder import model_folder
from ctcasr.models.pretrained.names import HubName
from ctcasr.recognition.search.keywords import Alphabet
from ctcasr.recognition.search.posteriorgram import Posteriorgram
from ctcasr.text import Normalizer

Cache = bool | str | os.PathLike[str]

_VERSION = 1  # a change to what a posteriorgram holds needs a new one
_OF_A_MODEL = "*.safetensors", "*.onnx", "model.json", "*config.json", "vocab.json", "*model*.bin"
_log = logging.getLogger(__name__)


def model_key(name: str | os.PathLike[str]) -> str:
    """It changes with a folder's weights. A model on the hub is known by its name alone."""
    named = HubName.parse(os.fspath(name))
    if not (folder := model_folder(name) or Path(named.name)).is_dir():
        return _key(named)
    files = sorted({path for pattern in _OF_A_MODEL for path in folder.glob(pattern)})
    return _key(named.adapter, [(path.name, _stamp(str(path))) for path in files])


class Store:
    """One model's, by its ``model_key``. ``cache`` is a folder, or whether to use the usual one.

    With no key or no cache, it keeps nothing.
    """

    def __init__(self, model: str | None, cache: Cache) -> None:
        folder = storage.user_cache() if isinstance(cache, bool) else os.path.expanduser(cache)  # noqa: PTH111
        self._folder = Path(folder, "search", model) if model and cache else None
        self._has_failed = False

    def alphabet(self, language: str | None) -> Alphabet | None:
        """The model's, if it has been loaded in that language before."""
        with suppress(OSError, ValueError, TypeError):
            stored = json.loads(self._read(f"{_key(language)}.json"))
            tokens, blank, boundary, units, normalizer = stored
            vocabulary = Vocabulary(tokens, blank=blank, word_boundary=boundary)
            return Alphabet(vocabulary, units, Normalizer(*normalizer))
        return None

    def keep_alphabet(self, language: str | None, alphabet: Alphabet) -> None:
        own = alphabet.vocabulary
        stored = own.tokens, own.blank, own.word_boundary, alphabet.units
        content = json.dumps([*stored, astuple(alphabet.normalizer)])
        self._write(f"{_key(language)}.json", content.encode())

    def fetch(
        self,
        audio: str,
        channel: int | None,
        vocabulary: Vocabulary,
        compute: Callable[[], Posteriorgram],
    ) -> Posteriorgram:
        """That of the file as it is now. The ``vocabulary`` tells a model's adapters apart."""
        if (stamp := _stamp(audio)) is None:
            return compute()
        name = f"{_key(stamp, channel, _key_of(vocabulary))}.posteriorgram"
        with suppress(OSError, ValueError):
            return Posteriorgram.from_bytes(self._read(name))
        computed = compute()
        self._write(name, computed.to_bytes())
        return computed

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes() if self._folder else b""

    def _write(self, name: str, content: bytes) -> None:
        try:
            if self._folder:
                storage.write_bytes(self._folder / name, content)
        except InputError as error:
            if not self._has_failed:
                _log.warning("%s Give cache= a folder, or the next search will be slow too.", error)
            self._has_failed = True


def _stamp(path: str) -> tuple[int, int, int] | None:
    """It stays as it is when a file is moved or renamed. A pipe has none."""
    if path == "-" or not os.path.isfile(path):  # noqa: PTH113
        return None
    status = os.stat(path)  # noqa: PTH116
    return status.st_size, status.st_mtime_ns, digest_of(path)


@lru_cache(maxsize=1)
def _key_of(vocabulary: Vocabulary) -> str:
    return _key(vocabulary.tokens, vocabulary.blank)


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii((_VERSION, *parts)).encode()).hexdigest()[:32]
