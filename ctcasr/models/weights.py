"""A model folder's weights, as safetensors files."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from ctcasr import migrations, storage

LEARNT, FROZEN = "model.safetensors", "frozen.safetensors"


def save(module: nn.Module, path: Path, identity: str | None = None) -> None:
    """Weights with an ``identity`` are not written again if the file has them already."""
    about = {"identity": identity} if identity else None
    with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "pt") as file:
        if about and file.metadata() == about:
            return
    # safetensors refuses weights that share memory, as learnt ones may. Frozen ones may be huge.
    state = {n: x.to("cpu", copy=not about).contiguous() for n, x in module.state_dict().items()}
    storage.write_bytes(path, safetensors.torch.save(state, about))


def read(path: Path) -> dict[str, Tensor]:
    try:
        return migrations.renamed_weights(safetensors.torch.load_file(path))
    except (OSError, safetensors.SafetensorError) as error:
        raise storage.damaged(path, error) from None
