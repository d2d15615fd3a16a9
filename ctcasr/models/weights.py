"""A model folder's weights, as safetensors files."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from ctcasr.errors import InputError
from ctcasr.files import migrations, storage

LEARNT, FROZEN = "model.safetensors", "frozen.safetensors"


def save(module: nn.Module, path: Path, identity: str | None = None) -> None:
    """A file that has these weights is left alone, as a tuned decoder is tied to its bytes.

    Frozen weights may be huge, so they have an ``identity`` to be known by, and are not copied.
    """
    about = {"identity": identity} if identity else None
    # safetensors refuses weights that share memory, as learnt ones may.
    state = {n: x.to("cpu", copy=not about).contiguous() for n, x in module.state_dict().items()}
    with suppress(InputError, OSError, safetensors.SafetensorError):
        if _has_metadata(path, about) if about else _has_weights(path, state):
            return
    storage.write_bytes(path, safetensors.torch.save(state, about))


def _has_metadata(path: Path, about: dict[str, str]) -> bool:
    with safetensors.safe_open(path, "pt") as file:
        return file.metadata() == about


def _has_weights(path: Path, state: dict[str, Tensor]) -> bool:
    stored = read(path)
    return stored.keys() == state.keys() and all(stored[n].equal(x) for n, x in state.items())


def read(path: Path) -> dict[str, Tensor]:
    try:
        return migrations.renamed_weights(safetensors.torch.load_file(path))
    except (OSError, safetensors.SafetensorError) as error:
        raise storage.damaged(path, error) from None
