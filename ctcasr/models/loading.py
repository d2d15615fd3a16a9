"""From what a user calls a model to the model. torch is imported only for one that needs it.

Each kind of model has a module, with ``load(source, device)`` for recognition and
``load_pretrained(source, settings, freeze)`` for fine-tuning.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctcasr.errors import InputError, needs_extra
from ctcasr.files import storage
from ctcasr.models import folder as files
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.protocol import AcousticModel
from ctcasr.text import Normalizer, unit_kind

if TYPE_CHECKING:
    from ctcasr.models.network import Pretrained
    from ctcasr.text.pieces import Pieces

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load_model(
    name: str | os.PathLike[str], device: str = "auto", language: str | None = None
) -> AcousticModel:
    """Load a model folder, a run folder's model, or a Hugging Face CTC model by folder or name.

    ``language`` is a BCP 47 code, which chooses among the adapters of a model such as MMS.
    """
    kind, source = _find(name, language)
    return kind.load(source, device)


def load_pretrained(
    name: str | os.PathLike[str],
    settings: Mapping[str, Any],
    language: str | None = None,
    freeze: float = 0,
) -> Pretrained:
    """The same, to fine-tune, with those of the ``encoder`` settings that were given.

    ``freeze`` is ``train.freeze``, which says what a Hugging Face model is to cache.
    """
    kind, source = _find(name, language)
    return kind.load_pretrained(source, settings, freeze)


def load_normalizer(name: str | os.PathLike[str]) -> Normalizer:
    """A model's, without loading the model."""
    if not (folder := _folder_with(files.DESCRIPTION, name)):
        return load_model(name, "cpu").normalizer
    description = files.read_description(folder)
    with files.understanding(folder):
        return files.normalizer_of(description)


def load_unit_kind(name: str | os.PathLike[str]) -> str:
    """A model's ``unit_kind``, without loading the model."""
    if not (folder := _folder_with(files.DESCRIPTION, name)):
        model = load_model(name, "cpu")
        return unit_kind(model.units, model.vocabulary.tokens)
    description = files.read_description(folder)
    return unit_kind(description["units"], description["tokens"])


def load_pieces(name: str | os.PathLike[str]) -> Pieces:
    """The word pieces of a model folder or a run folder."""
    from ctcasr.text.pieces import Pieces

    if not (folder := _folder_with(files.PIECES, name)):
        raise InputError(f"{name} has no {files.PIECES}. Give a model with text.units=pieces.")
    try:
        return Pieces((folder / files.PIECES).read_bytes())
    except RuntimeError as error:
        raise storage.damaged(folder / files.PIECES, error) from None


def _folder_with(file: str, name: str | os.PathLike[str]) -> Path | None:
    path = Path(name).expanduser()
    return next((x for x in (path, path / files.MODEL_IN_RUN) if (x / file).is_file()), None)


def _find(name: str | os.PathLike[str], language: str | None) -> tuple[Any, Path | HubName]:
    path, named = Path(name).expanduser(), HubName.parse(str(name), language)
    folder = _folder_with(files.DESCRIPTION, path)
    if folder and (folder / files.GRAPH).exists():
        from ctcasr.models.onnx import exported

        return exported, folder
    # "runs/typo" is a mistyped folder, and must not be looked up on the network.
    on_hub = _HUB_NAME.fullmatch(named.name) and not (
        Path(named.name).parent.exists() or path.parts[0] == "runs"
    )
    if not (folder or on_hub or (not named.revision and Path(named.name, "config.json").is_file())):
        fault = f"has no {files.DESCRIPTION}" if path.is_dir() else "is not a folder"
        raise InputError(
            f"The model {name} {fault}. Give a folder that train wrote (it holds a model after the "
            "first epoch), or the name of a Hugging Face CTC model."
        )
    with needs_extra(f"The model {name}", "torch", "Or use what `ctcasr export` makes of it."):
        from ctcasr.models import trained
    if folder:
        return trained, folder
    from ctcasr.models.pretrained import loading

    return loading, named
