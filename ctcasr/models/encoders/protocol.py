"""What an encoder is, and how it says what else it can do. Nothing asks for its class.

An encoder is a torch module, made as ``Encoder(bands, **settings)``, with a ``stride`` and a
``width``. It takes features ``(N, T, bands)`` and their lengths, which stay on the CPU, and gives
frames ``(N, ceil(T / stride), width)`` and theirs. Frame t is centred on feature t * stride.
One that needs to know its features' timing has ``from_features(feature_settings, **settings)``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from ctcasr.errors import require

if TYPE_CHECKING:
    from torch import nn

    from ctcasr.audio.features import FrontEnd


@dataclass(frozen=True)
class Streaming:
    """An encoder's ``streaming``, which says how to call its ``forward_chunk``.

    ``forward_chunk(features, remaining, state)`` gives ``(1, chunk, width)`` of the frames that
    ``forward`` would, and the next state. ``features`` are the chunk's with their context,
    ``(1, left_context + chunk * stride + right_context, bands)``, and zeros beyond the stream's
    ends. ``remaining`` is ``(1,)``: the feature frames from the chunk's start to the stream's end,
    or any larger number until that is known. ``state`` is a list of tensors, which begin as zeros.
    """

    chunk: int  # output frames
    left_context: int = 0  # feature frames before the chunk's own
    right_context: int = 0  # and after them, which the output has to wait for
    state_shapes: Sequence[Sequence[int]] = ()

    def __post_init__(self) -> None:
        counts = self.chunk - 1, self.left_context, self.right_context
        valid = all(isinstance(count, int) and count >= 0 for count in counts)
        require(valid, "Streaming's sizes", "whole numbers, with a chunk of at least 1")


@dataclass(frozen=True)
class Abilities:
    """An encoder's optional attributes, each with the value that stands if it lacks one."""

    streaming: Streaming | None = None
    # Like forward, but with the frames of one or more inner layers after the two usual results.
    forward_intermediate: Callable[..., Any] | None = None
    exportable: bool = True  # it and its front end use only operations that ONNX has
    # In place of log-mels: its own first stage, which never learns, and so can be cached.
    front_end: FrontEnd | None = None
    # Weights that never learn and are not among its modules, so that no checkpoint holds them.
    frozen_weights: nn.Module | None = None
    freezes_itself: bool = False  # it was made with only what is to learn among its modules

    @classmethod
    def of(cls, encoder: nn.Module) -> Abilities:
        """Only its own attributes count, and not a submodule that happens to have such a name."""
        own = {x.name for x in fields(cls)} & {*vars(encoder), *dir(type(encoder))}
        found = {name: getattr(encoder, name) for name in own}
        if not isinstance(found.get("streaming"), Streaming):
            found["streaming"] = None
        return cls(**found)
