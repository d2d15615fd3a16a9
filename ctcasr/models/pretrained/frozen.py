"""The weights of a pretrained encoder that never change.

They are kept out of the network's modules, so the moving average, the checkpoints and
``DistributedDataParallel`` hold no copies of them. A model folder has them in a file of their own.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from ctcasr import storage

if TYPE_CHECKING:
    from ctcasr.models.pretrained.backbones import Backbone

FROZEN_WEIGHTS = "frozen.safetensors"


class FrozenEncoder:
    """A ``FrontEnd`` whose energies are the output of a backbone's first ``cached`` layers.

    ``settings`` is all that decides that output, apart from the weights. With ``standardize``, it
    is scaled to suit an encoder that starts from random weights.
    """

    def __init__(self, backbone: Backbone, cached: int, settings: Any, standardize: bool) -> None:
        self.backbone = backbone.eval().requires_grad_(False)
        self.cached, self._settings, self._standardize = cached, settings, standardize
        self.sample_rate, self.bands = backbone.sample_rate, backbone.width
        self.frame_seconds, self.frame_offset = backbone.frame_seconds, backbone.frame_offset

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenEncoder:
        return self

    @cached_property
    def identity(self) -> str:
        digest = hashlib.sha256(ascii((self.cached, self._settings)).encode())
        for weight in self.backbone.state_dict().values():
            digest.update(weight.contiguous().numpy(force=True).data)
        return digest.hexdigest()

    def energies(self, waveform: Tensor) -> Tensor:
        frames = self.backbone.embed(waveform.to(next(self.backbone.parameters()).device))
        length = torch.ones_like(frames[:, :, 0], dtype=torch.int64, device="cpu").sum(dim=1)
        return self.run(self.backbone.layers[: self.cached], frames, length)[0]

    def normalize(self, energies: Tensor) -> Tensor:
        """Frame by frame. CMVN over the utterance, as for log-mels, makes more errors here."""
        return functional.layer_norm(energies, (self.bands,)) if self._standardize else energies

    def run(
        self,
        layers: Iterable[nn.Module],
        frames: Tensor,
        lengths: Tensor,
        adapters: Iterable[nn.Module] = (),
    ) -> Tensor:
        """A batch through layers of this backbone's kind, each followed by any adapter."""
        arguments = self.backbone.layer_arguments(frames, lengths)
        for layer, adapter in zip(layers, list(adapters) or repeat(None), strict=False):
            output = layer(frames, **arguments)
            frames = output[0] if isinstance(output, tuple) else output
            if adapter is not None:
                frames = frames + adapter(frames)
        return frames

    def save(self, folder: Path) -> None:
        """A run saves its model after many epochs, and this is written only the first time."""
        path, about = folder / FROZEN_WEIGHTS, {"identity": self.identity}
        with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "pt") as f:
            if f.metadata() == about:
                return
        state = {name: x.cpu().contiguous() for name, x in self.backbone.state_dict().items()}
        storage.write_bytes(path, safetensors.torch.save(state, about))

    def load(self, folder: Path) -> None:
        try:
            self.backbone.load_state_dict(safetensors.torch.load_file(folder / FROZEN_WEIGHTS))
        except (OSError, RuntimeError, safetensors.SafetensorError) as error:
            raise storage.damaged(folder / FROZEN_WEIGHTS, error) from None
