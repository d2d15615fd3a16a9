"""One chunk of one stream, from samples to log-probs, for any encoder that streams."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn

from ctcasr.audio.features import CausalLogMel
from ctcasr.devices import send
from ctcasr.models.encoders.protocol import Streaming
from ctcasr.models.streaming import Array, ChunkSizes


class ChunkGraph(nn.Module):
    """Its state holds the features' running mean, the left context, and the encoder's state."""

    def __init__(
        self, front: CausalLogMel, encoder: Any, streaming: Streaming, output: nn.Linear
    ) -> None:
        super().__init__()
        self.front, self.encoder, self.output = front, encoder, output
        self._own, self._context = streaming.chunk * encoder.stride, streaming.left_context
        history = max(self._context, 1), front.bands  # an empty tensor crashes the ONNX exporter
        self._shapes = [(front.bands + 1,), history, *map(tuple, streaming.state_shapes)]
        self._parts = list(map(math.prod, self._shapes))
        hops = self._own + streaming.right_context - 1
        window = hops * front.hop + max(2 * front.reach, front.hop)
        self.sizes = ChunkSizes(
            window, front.reach, front.hop, encoder.stride, streaming.chunk, sum(self._parts)
        )

    def forward(self, samples: Tensor, remaining: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        sums, history, *carried = map(Tensor.reshape, state.split(self._parts), self._shapes)
        features, sums = self.front.normalize_after(self.front.energies_within(samples), sums)
        inside = send(torch.arange(len(features)) < remaining, features.device)
        features = torch.cat([history, features * inside[:, None]])
        in_context = features[None, len(history) - self._context :]
        frames, carried = self.encoder.forward_chunk(in_context, remaining, carried)
        parts = [sums[self._own - 1], features[self._own : self._own + len(history)], *carried]
        return self.output(frames[0]).log_softmax(1), torch.cat([x.flatten() for x in parts])

    @torch.inference_mode()
    def run(self, samples: Array, remaining: Any, state: Array) -> tuple[Array, Array]:
        device = self.output.weight.device
        log_probs, after = self(
            torch.tensor(samples, device=device),
            torch.from_numpy(remaining),
            torch.tensor(state, device=device),
        )
        return log_probs.numpy(force=True), after.numpy(force=True)
