"""What a model takes in place of a waveform."""

from ctcasr.audio.features.causal import CausalLogMel
from ctcasr.audio.features.log_mel import FLOOR, Features, FrontEnd, LogMel

__all__ = ["FLOOR", "CausalLogMel", "Features", "FrontEnd", "LogMel"]
