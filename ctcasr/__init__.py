"""Speech recognition with a fast, exact CTC loss and decoder.

The names in ``__all__`` are the public Python interface; every submodule is private. Each name
loads on first use, so that importing ctcasr is instant and only the loss and models need torch.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctcasr.files.version import __version__ as __version__

if TYPE_CHECKING:
    from ctcasr.corpora.loading import load_corpus
    from ctcasr.corpora.utterance import Utterance
    from ctcasr.decoding import BeamDecoder, Hypothesis, collapse, greedy_decode
    from ctcasr.errors import InputError
    from ctcasr.lattice import forced_align, forced_align_batch, forward_backward, softmax
    from ctcasr.log_probs import log_softmax
    from ctcasr.loss import CTCLoss, ctc_loss, wildcard_ctc_loss
    from ctcasr.models.encoders import register_encoder
    from ctcasr.models.encoders.protocol import Streaming
    from ctcasr.ngram import NgramModel
    from ctcasr.recognizer import Recognizer
    from ctcasr.scoring import error_rate
    from ctcasr.training.loop import Hook
    from ctcasr.training.trainer import Trainer

__all__ = [
    "BeamDecoder",
    "CTCLoss",
    "Hook",
    "Hypothesis",
    "InputError",
    "NgramModel",
    "Recognizer",
    "Streaming",
    "Trainer",
    "Utterance",
    "collapse",
    "ctc_loss",
    "error_rate",
    "forced_align",
    "forced_align_batch",
    "forward_backward",
    "greedy_decode",
    "load_corpus",
    "log_softmax",
    "register_encoder",
    "softmax",
    "wildcard_ctc_loss",
]

_HOMES = {
    "BeamDecoder": "decoding",
    "CTCLoss": "loss",
    "Hook": "training.loop",
    "Hypothesis": "decoding",
    "InputError": "errors",
    "NgramModel": "ngram",
    "Recognizer": "recognizer",
    "Streaming": "models.encoders.protocol",
    "Trainer": "training.trainer",
    "Utterance": "corpora.utterance",
    "collapse": "decoding",
    "ctc_loss": "loss",
    "error_rate": "scoring",
    "forced_align": "lattice",
    "forced_align_batch": "lattice",
    "forward_backward": "lattice",
    "greedy_decode": "decoding",
    "load_corpus": "corpora.loading",
    "log_softmax": "log_probs",
    "register_encoder": "models.encoders",
    "softmax": "lattice",
    "wildcard_ctc_loss": "loss",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ctcasr' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"ctcasr.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
