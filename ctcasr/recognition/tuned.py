"""The decoder that is stored with a model, and the weights that it was tuned for.

``decoder.json`` has the options of a beam search, or none if greedy decoding was chosen. Writing it
is the one step that changes decoders. The files that go with it are first written under names of
their own, which it gives, and are renamed to their usual names afterwards.
"""

from __future__ import annotations

import logging
import secrets
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctcasr import system
from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.files.migrations import DECODER
from ctcasr.models.folder import GRAPH
from ctcasr.ngram import NgramModel

TUNED = "decoder.json"
STORED_FILES = {"lm": "decoder-lm.bin", "lexicon": "decoder-lexicon.txt"}
# What is fitted to the model's outputs.
_FITTED = {"lm_weight", "word_bonus", "unknown_penalty", "blank_penalty", "calibration"}
_NUMBERS = {"beam_size", "beam_threshold", "token_threshold", *_FITTED} - {"calibration"}
_TUNED_FOR = "tuned_for"
_log = logging.getLogger(__name__)


def save_tuned(folder: Path, options: Mapping[str, Any], tuned_for: str | None = None) -> None:
    """Store a search's options in a model folder, with copies of the files that they name.

    ``tuned_for`` is a ``weights_checksum``, by default of the folder as it is now. However this
    ends, the folder has either the old decoder or the new one.
    """
    stored = {**options, _TUNED_FOR: tuned_for or weights_checksum(folder)}
    usual = {key: name for key, name in STORED_FILES.items() if key in options}
    new = {key: f"new-{secrets.token_hex(4)}-{name}" for key, name in usual.items()}
    with system.locked(folder):
        try:
            for key, name in new.items():
                if isinstance(source := options[key], NgramModel):
                    source.save(folder / name)
                else:
                    storage.write_bytes(folder / name, Path(source).read_bytes())
            _write(folder, stored | new)
        finally:
            with suppress(InputError, OSError):
                _tidy(folder)


def copy_tuned(source: Path | None, folder: Path) -> None:
    """To another form of the same model."""
    if options := load_tuned(source):
        save_tuned(folder, options)


def tie_tuned(folder: Path) -> None:
    """Call this before a folder's weights change, as a decoder may not name the present ones."""
    if (stored := _read(folder)) and _TUNED_FOR not in stored:
        _write(folder, stored | {_TUNED_FOR: weights_checksum(folder)})


def is_tuned(folder: Path) -> bool:
    """Whether a decoder was chosen for the weights that the folder has now."""
    return bool(stored := _read(folder)) and not _is_stale(folder, stored)


def warn_if_stale(folder: Path) -> bool:
    if stale := _is_stale(folder, _read(folder)):
        _log.warning(
            "The model in %s has changed since its decoder was tuned, so that decoder is not "
            "used. Run `ctcasr tune` again.",
            folder,
        )
    return stale


def load_tuned(folder: Path | None) -> dict[str, Any]:
    """The options that are in force: none, if they were tuned for other weights."""
    return {} if folder is None or warn_if_stale(folder) else _options(folder)


def load_given(folder: Path | None) -> dict[str, Any]:
    """The stored options that the user chose, which hold for any weights."""
    options = _options(folder) if folder else {}
    return {key: value for key, value in options.items() if key not in _FITTED}


def weights_checksum(folder: Path) -> str:
    """Of the weights that can change."""
    checksum = 0
    for path in sorted([*folder.glob("model*.safetensors"), *folder.glob(GRAPH)]):
        with path.open("rb") as stream:
            while block := stream.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    return f"crc32:{checksum:08x}"


def _is_stale(folder: Path, stored: Mapping[str, Any]) -> bool:
    return _TUNED_FOR in stored and stored[_TUNED_FOR] != weights_checksum(folder)


def _options(folder: Path) -> dict[str, Any]:
    options = {key: value for key, value in _read(folder).items() if key != _TUNED_FOR}
    for key in options.keys() & STORED_FILES:
        named = (path for path in _new_files(folder, key) if path.name == options[key])
        options[key] = next(named, folder / STORED_FILES[key])
    return options


def _new_files(folder: Path, key: str) -> list[Path]:
    return list(folder.glob(f"new-{'[0-9a-f]' * 8}-{STORED_FILES[key]}"))


def _tidy(folder: Path) -> None:
    """Give the stored decoder's files their usual names, and delete those of unfinished saves."""
    stored = _read(folder)
    for key, name in STORED_FILES.items():
        for path in _new_files(folder, key):
            if path.name == stored.get(key):
                system.replace(path, folder / name)
            else:
                path.unlink()
    if stored != (renamed := {key: STORED_FILES.get(key, x) for key, x in stored.items()}):
        _write(folder, renamed)


def _write(folder: Path, stored: Mapping[str, Any]) -> None:
    storage.write_json(folder / TUNED, DECODER.stamped(dict(stored)))


def _read(folder: Path) -> dict[str, Any]:
    if not (path := folder / TUNED).exists():
        return {}
    stored = DECODER.read_json(path)
    for key, value in stored.items():
        if key in _NUMBERS:
            fits = isinstance(value, int | float)
        elif key in ("calibration", "hotwords"):
            weights = value.values() if isinstance(value, dict) else [] if value == [] else [None]
            fits = all(isinstance(x, int | float) and abs(x) < 1e9 for x in weights)
        elif key in (*STORED_FILES, _TUNED_FOR):
            fits = isinstance(value, str)
        else:
            raise storage.damaged(path, f"there is no setting {key}")
        if not fits:
            raise storage.damaged(path, f"its {key} has the wrong form")
    return stored
