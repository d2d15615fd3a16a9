"""The settings of our own encoders. Unlike those, they need no torch."""

from __future__ import annotations

from dataclasses import dataclass, fields

from ctcasr.errors import require
from ctcasr.settings import Settings, setting


@dataclass
class _SubsamplingSettings(Settings):
    PREFIX = "encoder."

    channels: int = setting(
        32, "of the two 2-D convolutions in front; 0: one over time alone", at_least=0, at_most=512
    )
    stride: int = setting(
        3, "subsampling: feature frames to an output frame", at_least=1, at_most=8
    )


@dataclass
class BiLSTMSettings(_SubsamplingSettings):
    layers: int = setting(3, "residual BiLSTM layers", at_least=1, at_most=24)
    cells: int = setting(128, "the hidden size of each direction", at_least=1, at_most=2048)
    kernel: int = setting(
        9,
        "frames that the block before each layer convolves; odd, or 0: no blocks",
        at_least=0,
        under=64,
    )
    dropout: float = setting(0.2, "on each layer's output", at_least=0, under=1)
    chunk_ms: float | None = setting(
        None, "to stream, the length of a chunk; null: whole utterances", above=0, at_most=10_000
    )
    lookahead_ms: float | None = setting(
        None, "the most look-ahead past each chunk; null: the least", at_least=0, at_most=10_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        has_chunks = self.lookahead_ms is None or self.chunk_ms is not None
        require(has_chunks, "encoder.lookahead_ms", "given together with encoder.chunk_ms")
        require(not self.kernel or self.kernel % 2 == 1, "encoder.kernel", "odd, or 0")


@dataclass
class ConformerSettings(_SubsamplingSettings):
    layers: int = setting(4, "Conformer blocks", at_least=1, at_most=48)
    width: int = setting(144, "the numbers in each frame", at_least=2, at_most=2048)
    heads: int = setting(4, "of attention, which share those", at_least=1, at_most=64)
    kernel: int = setting(15, "frames that each block convolves; odd", at_least=1, under=128)
    dropout: float = setting(0.1, "on each module's output", at_least=0, under=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.kernel % 2 == 1, "encoder.kernel", "odd")
        require(not self.width % (2 * self.heads), "encoder.width", "an even multiple of the heads")


@dataclass
class GravesSettings(Settings):
    PREFIX = "encoder."

    cepstra: int = setting(0, "MFCCs to make of the bands; 0: the bands and their mean", at_least=0)
    deltas: int = setting(2, "orders of time derivative to add to them", at_least=0, at_most=2)
    noise: float = setting(
        0.0, "the standard deviation of noise on the inputs, in training", at_least=0, at_most=10
    )
    layers: int = setting(3, "BiLSTM layers", at_least=1, at_most=24)
    cells: int = setting(250, "the hidden size of each direction", at_least=1, at_most=2048)


@dataclass
class WindowSettings(Settings):
    PREFIX = "encoder."

    context: int = setting(5, "frames that it sees on each side", at_least=0, at_most=50)
    layers: int = setting(2, "residual layers after the first", at_least=0, at_most=24)
    width: int = setting(256, "the hidden size", at_least=1, at_most=4096)
    dropout: float = setting(0.0, "on each residual layer's output", at_least=0, under=1)


@dataclass
class TransferSettings(Settings):
    """How ``init`` is fine-tuned. All but the dropout are for a Hugging Face model."""

    PREFIX = "encoder."

    method: str | None = setting(
        None,
        "what learns; null: full for the wav2vec2 family, and bilstm for the others",
        choices=("full", "layers", "adapters", "bilstm"),
    )
    cut: int | None = setting(
        None,
        "the layers to keep; null: all, but under a bilstm 2/3, or 3/4 of Whisper's",
        at_least=1,
    )
    int8: bool | None = setting(
        None, "the cached layers have 8-bit weights, for speed; null: under a bilstm"
    )
    silence_frames: int | None = setting(
        None,
        "under a bilstm, they stand for Whisper's padding to 30 s; null: 16",
        at_least=0,
        at_most=1500,
    )
    adapter_size: int | None = setting(
        None, "an adapter's bottleneck; null: 64, or that of MMS's own", at_least=1, at_most=4096
    )
    lstm_inputs: int = setting(
        128,
        "a linear layer narrows the encoder's output to this; 0: none",
        at_least=0,
        at_most=4096,
    )
    lstm_layers: int = setting(2, "of the BiLSTM over the frozen encoder", at_least=1, at_most=24)
    lstm_cells: int = setting(128, "its hidden size in each direction", at_least=1, at_most=2048)
    lstm_stride: int | None = setting(
        None, "the encoder's frames to one of its own; null: 20 ms of them", at_least=1, at_most=8
    )
    dropout: float | None = setting(
        None, "in what learns; null: the model's own, or for bilstm 0.2", at_least=0, under=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for each in fields(self) if self.method else ():
            method = _METHOD_OF.get(each.name.partition("_")[0], self.method)
            unused = method != self.method and getattr(self, each.name) != each.default
            rule = f"left out with encoder.method={self.method}. It is for {method}"
            require(not unused, self.PREFIX + each.name, rule)


_METHOD_OF = {
    "adapter": "adapters",
    "lstm": "bilstm",
    "silence": "bilstm",
}  # by a setting's first word
TRANSFER_KEYS = [each.name for each in fields(TransferSettings)]
LATENCY_KEYS = ["chunk_ms", "lookahead_ms"]  # which a BiLSTM of ours takes with init too
ENCODER_SETTINGS: dict[str, type] = {
    "bilstm": BiLSTMSettings,
    "conformer": ConformerSettings,
    "graves": GravesSettings,
    "window": WindowSettings,
}
