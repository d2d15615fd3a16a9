"""The files of a model folder other than its weights."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ctcasr.corpora.identify import PROVENANCE
from ctcasr.decoding.vocabulary import PIECE_MARK, Vocabulary
from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.files.migrations import MODEL
from ctcasr.models.protocol import AcousticModel
from ctcasr.text.normalization import Normalizer

DESCRIPTION = "model.json"
CARD = "README.md"
GRAPH = "model.onnx"
PIECES = "pieces.model"
LEXICON = "lexicon.txt"
MODEL_IN_RUN = "model"

_MISREADINGS = LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError


def model_folder(name: str | os.PathLike[str] | None) -> Path | None:
    """The folder itself or, if it is a run's, the model's in it. None if it is neither."""
    path = Path(name or "").expanduser()
    folders = (path, path / MODEL_IN_RUN) if name else ()
    return next((folder for folder in folders if (folder / DESCRIPTION).is_file()), None)


def own_lexicon(folder: Path | None) -> Path | None:
    """The one that a phone model keeps in its folder."""
    return folder / LEXICON if folder and (folder / LEXICON).is_file() else None


def own_vocabulary(units: str, tokens: Sequence[str]) -> Vocabulary:
    """That of a model trained here, in which a phone such as "|" is no word boundary."""
    mark = {"chars": " ", "ipa": " ", "pieces": PIECE_MARK}.get(units)
    boundary = mark if mark and any(token.startswith(mark) for token in tokens) else None
    return Vocabulary(tokens, blank=-1, word_boundary=boundary)


def describe(folder: Path, model: AcousticModel, particulars: Mapping[str, Any]) -> None:
    """Write ``model.json``, and copy the files that say how its units spell and what it learnt."""
    for name in (LEXICON, PIECES, CARD, PROVENANCE):
        if model.folder and (model.folder / name).exists():
            storage.write_bytes(folder / name, (model.folder / name).read_bytes())
    description = {
        **particulars,
        "units": model.units,
        "tokens": model.vocabulary.tokens,
        "blank": model.vocabulary.blank,
        "synthetic": model.synthetic,
        "normalization": model.normalizer.version,
        "language": model.normalizer.language,
        "letters": model.normalizer.letters,
        "frame_seconds": model.frame_seconds,
        "frame_offset": model.frame_offset,
    }
    storage.write_json(folder / DESCRIPTION, MODEL.stamped(description))


def read_description(folder: Path) -> dict[str, Any]:
    stored = MODEL.read_json(folder / DESCRIPTION)
    tokens = stored.get("tokens")
    if not (isinstance(tokens, list) and tokens and all(isinstance(x, str) for x in tokens)):
        raise storage.damaged(folder / DESCRIPTION, "its tokens are not a list of strings")
    if stored.get("units") not in ("chars", "ipa", "phones", "pieces"):
        raise storage.damaged(
            folder / DESCRIPTION, "its units are not chars, ipa, phones or pieces"
        )
    return stored


def normalizer_of(description: Mapping[str, Any]) -> Normalizer:
    return Normalizer(description["normalization"], description["language"], description["letters"])


@contextmanager
def understanding(folder: Path) -> Iterator[None]:
    """Blame the description for what goes wrong while a model is made of it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{folder / DESCRIPTION}: {error}") from None
    except _MISREADINGS as error:
        raise storage.damaged(folder / DESCRIPTION, error) from None
