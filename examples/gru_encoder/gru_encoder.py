"""An encoder of one's own: stacked frames into a GRU, which streams if it is given a chunk.

pip install ./examples/gru_encoder
ctcasr train encoder=gru encoder.cells=64 encoder.chunk=8
"""

from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ctcasr import Streaming


class GRUEncoder(nn.Module):
    def __init__(
        self, bands: int, cells: int = 128, layers: int = 2, stride: int = 3, chunk: int = 0
    ) -> None:
        """Every argument after ``bands`` is a setting, such as ``encoder.cells``."""
        super().__init__()
        self.stride = stride  # feature frames to each output frame
        self.width = cells if chunk else 2 * cells  # numbers in each output frame
        self.stack = nn.Conv1d(bands, cells, 2 * stride + 1, stride, padding=stride)
        self.gru = nn.GRU(cells, cells, layers, batch_first=True, bidirectional=not chunk)
        if chunk:  # The convolution reaches `stride` features before a chunk, and one past it.
            self.streaming = Streaming(chunk, stride, 1, state_shapes=[(layers, 1, cells)])

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """``(N, T, bands)``, padded with zeros, to ``(N, ceil(T / stride), width)``."""
        frames = self.stack(features.transpose(1, 2)).transpose(1, 2).relu()
        lengths = (lengths + self.stride - 1) // self.stride  # they stay on the CPU
        packed = pack_padded_sequence(frames, lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0], lengths

    def forward_chunk(self, features: Tensor, remaining: Tensor, state: list[Tensor]) -> tuple:
        """One chunk's features, with their context, to its frames and the next state."""
        frames = self.stack(features.transpose(1, 2)).transpose(1, 2).relu()
        frames, hidden = self.gru(frames[:, 1:-1], state[0])  # without the context's own frames
        return frames, [hidden]
