"""A latency-controlled BiLSTM (Zhang and others, 2016), which has the BiLSTM's own weights.

Each chunk goes through all the layers in a *window*, together with its look-ahead, so the delay
does not grow with the depth. The backward LSTM starts afresh at the window's end, and convolutions
see zeros past it. The forward LSTM carries its state from chunk to chunk, and gives zeros for the
look-ahead (Xue and Yan, 2017). So it runs once over a whole batch in training.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ctcasr.audio.features import CausalLogMel
from ctcasr.devices import send
from ctcasr.errors import require
from ctcasr.models.encoders.bidirectional import backwards, in_float32
from ctcasr.models.encoders.bilstm import BiLSTM
from ctcasr.models.steps import Array, Steps, StepSizes

if TYPE_CHECKING:
    from ctcasr.models.network import Network

_HISTORY = 2  # output frames of earlier features, which the subsampling's convolutions reach


class _Carried(NamedTuple):
    """What a layer keeps of the earlier chunks."""

    inputs: Tensor  # the last of its block's: (kernel // 2, N, width)
    hidden: Tensor  # the forward LSTM's: (1, N, cells)
    cell: Tensor


class LatencyControlledBiLSTM(BiLSTM):
    def __init__(self, front_end: CausalLogMel, **settings: Any) -> None:
        super().__init__(front_end.bands, **settings)
        size, self.front_end = self.size, front_end
        self._reach = max(size.kernel // 2, 1)  # as an empty tensor crashes the ONNX exporter
        frame_ms = 1000 * front_end.frame_seconds * self.stride
        # The subsampling and the last frame's own window use up some of the look-ahead.
        least = frame_ms + 1000 * front_end.reach / front_end.sample_rate
        self.chunk = int((size.chunk_ms or 0) / frame_ms + 1e-6)
        require(self.chunk > 0, "encoder.chunk_ms", f"at least one output frame, {frame_ms:g} ms")
        ahead_ms = least if size.lookahead_ms is None else size.lookahead_ms
        require(ahead_ms >= least, "encoder.lookahead_ms", f"at least {least:g} with this stride")
        self.ahead = int((ahead_ms - least) / frame_ms + 1e-6)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        history = _HISTORY * self.stride
        frames, lengths = self.subsampled(functional.pad(features, (0, 0, history, 0)), lengths)
        chunks, count = -(-len(frames) // self.chunk), frames.shape[1]
        missing = chunks * self.chunk + self.ahead - len(frames)
        padded = functional.pad(frames, (0, 0, 0, 0, 0, missing))
        outputs, _ = self.in_windows(padded, lengths, chunks, self.nothing_carried(count))
        return outputs[: len(frames)].transpose(0, 1), lengths

    def subsampled(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The features begin with their history, which the lengths do not count."""
        frames, lengths = self.front(features, lengths + _HISTORY * self.stride)
        return frames[_HISTORY:], lengths - _HISTORY

    def nothing_carried(self, count: int) -> list[_Carried]:
        zeros, size = self.norm.weight.new_zeros, self.size
        state = zeros(1, count, size.cells)
        return [_Carried(zeros(self._reach, count, self.width), state, state)] * size.layers

    def in_windows(
        self, frames: Tensor, lengths: Tensor, chunks: int, carried: list[_Carried]
    ) -> tuple[Tensor, list[_Carried]]:
        """``(chunks * chunk + ahead, N, width)`` to the chunks' outputs, and what is carried on."""
        chunk, size, width = self.chunk, self.chunk + self.ahead, self.width
        starts, reach = torch.arange(chunks) * chunk, self._reach

        def windows(sequence: Tensor, span: int) -> Tensor:
            """``(span, chunks * N, ...)``: so many frames from each chunk's start."""
            rows = send((torch.arange(span)[:, None] + starts).flatten(), sequence.device)
            return sequence.index_select(0, rows).view(span, -1, sequence.shape[2])

        def in_order(batch: Tensor) -> Tensor:
            """The chunks of such windows, one after another."""
            return batch[:chunk].view(chunk, chunks, -1, width).transpose(0, 1).flatten(0, 1)

        sizes = (lengths - starts[:, None]).flatten().clamp(0, size)
        kept = send(torch.arange(size)[:, None] < sizes, frames.device)[:, :, None]
        frames, to_carry = windows(frames, size), []
        for place, (inputs, hidden, cell) in enumerate(carried):
            layer: Any = self.layers[place]
            if self.blocks:
                block: Any = self.blocks[place]
                normed = block.norm(frames) * kept
                earlier = torch.cat([inputs, in_order(normed)])
                before, inputs = windows(earlier, reach), earlier[-reach:]
                around = block.convolved(torch.cat([before, normed]))[reach:]
                frames = frames + block.mixed(normed + around)
            with in_float32(frames):
                normed = layer.norm(frames).float()
                onward, (hidden, cell) = layer.forward_lstm(in_order(normed), (hidden, cell))
                onward = functional.pad(windows(onward, chunk), (0, 0, 0, 0, 0, self.ahead))
                both = torch.cat([onward, backwards(layer.backward_lstm, normed, sizes)], dim=2)
            frames = frames + layer.dropout(both)
            to_carry.append(_Carried(inputs, hidden, cell))
        return self.norm(in_order(frames)), to_carry


class Step(nn.Module):
    """One chunk of one stream, from samples to log-probs, as ``Steps.run`` takes and gives them."""

    def __init__(self, network: Network, encoder: LatencyControlledBiLSTM) -> None:
        super().__init__()
        self.encoder, self.output = encoder, network.output
        front, stride = encoder.front_end, encoder.stride
        self._shapes = [(front.bands + 1,), (_HISTORY * stride, front.bands)]
        self._shapes += [x.shape for layer in encoder.nothing_carried(1) for x in layer]
        self._parts = [int(np.prod(shape)) for shape in self._shapes]
        window = (encoder.chunk + encoder.ahead + 1) * stride * front.hop + 2 * front.reach
        self.sizes = StepSizes(
            window, front.reach, front.hop, stride, encoder.chunk, sum(self._parts)
        )

    def forward(self, samples: Tensor, left: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        encoder, front = self.encoder, self.encoder.front_end
        sums, history, *rest = map(Tensor.reshape, state.split(self._parts), self._shapes)
        carried = [_Carried(*rest[first : first + 3]) for first in range(0, len(rest), 3)]
        features, sums = front.normalize_after(front.energies_within(samples), sums)
        features, own = torch.cat([history, features]), encoder.chunk * encoder.stride
        frames, lengths = encoder.subsampled(features[None], left)
        outputs, carried = encoder.in_windows(frames, lengths, 1, carried)
        history = features[own : own + _HISTORY * encoder.stride]
        parts = [sums[own - 1], history, *(each for layer in carried for each in layer)]
        return self.output(outputs[:, 0]).log_softmax(1), torch.cat([x.flatten() for x in parts])

    def as_steps(self) -> Steps:
        @torch.inference_mode()
        def run(samples: Array, left: NDArray[np.int64], state: Array) -> tuple[Array, Array]:
            device = self.output.weight.device
            log_probs, after = self(
                torch.tensor(samples, device=device),
                torch.from_numpy(left),
                torch.tensor(state, device=device),
            )
            return log_probs.numpy(force=True), after.numpy(force=True)

        return Steps(self.sizes, run)
