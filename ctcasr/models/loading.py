"""From what a user calls a model to the model. torch is imported only for one that needs it.

Each kind of model has a module, with ``load(source, device)`` for recognition and
``load_pretrained(source, settings)`` for fine-tuning.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ctcasr import storage
from ctcasr.errors import InputError
from ctcasr.models.folder import (
    DESCRIPTION,
    GRAPH,
    MODEL_IN_RUN,
    PIECES,
    normalizer_of,
    read_description,
    understanding,
)
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.protocol import AcousticModel
from ctcasr.text import Normalizer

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
    name: str | os.PathLike[str], settings: Mapping[str, Any], language: str | None = None
) -> Pretrained:
    """The same, to fine-tune, with those of ``TransferSettings`` that were given."""
    kind, source = _find(name, language)
    return kind.load_pretrained(source, settings)


def load_normalizer(name: str | os.PathLike[str]) -> Normalizer:
    """A model's, without loading the model."""
    path = Path(name).expanduser()
    for folder in (path, path / MODEL_IN_RUN):
        if (folder / DESCRIPTION).is_file():
            description = read_description(folder)
            with understanding(folder):
                return normalizer_of(description)
    return load_model(name, "cpu").normalizer


def _find(name: str | os.PathLike[str], language: str | None) -> tuple[ModuleType, Path | HubName]:
    path, named = Path(name).expanduser(), HubName.parse(str(name), language)
    own = [folder for folder in (path, path / MODEL_IN_RUN) if (folder / DESCRIPTION).is_file()]
    # "runs/typo" is a mistyped folder, and must not be looked up on the network.
    on_hub = _HUB_NAME.fullmatch(named.name) and not (
        Path(named.name).parent.exists() or path.parts[0] == "runs"
    )
    source: Path | HubName
    if own:
        kind, source = "onnx.exported" if (own[0] / GRAPH).exists() else "network", own[0]
    elif on_hub or (not named.revision and Path(named.name, "config.json").is_file()):
        kind, source = "pretrained.huggingface", named
    else:
        fault = f"has no {DESCRIPTION}" if path.is_dir() else "is not a folder"
        raise InputError(
            f"The model {name} {fault}. Give a folder that train wrote (it holds a model after the "
            "first epoch), or the name of a Hugging Face CTC model."
        )
    if kind != "onnx.exported" and find_spec("torch") is None:
        raise InputError(
            f"The model {name} needs torch. Install it, or use what `ctcasr export` makes of it."
        )
    return import_module(f"ctcasr.models.{kind}"), source


def load_pieces(name: str | os.PathLike[str]) -> Pieces:
    """The word pieces of a model folder or a run folder."""
    from ctcasr.text.pieces import Pieces

    path = Path(name).expanduser()
    for file in (path / PIECES, path / MODEL_IN_RUN / PIECES):
        if file.is_file():
            try:
                return Pieces(file.read_bytes())
            except RuntimeError as error:
                raise storage.damaged(file, error) from None
    raise InputError(f"{name} has no {PIECES}. Give a model that learnt text.units=pieces.")
