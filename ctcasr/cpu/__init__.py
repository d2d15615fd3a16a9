"""An LSTM and dropout for CPUs. They do what torch's own would, more quickly.

Nothing outside knows how they work. ``docs/figures.md`` gives what they gain.
"""

from ctcasr.cpu.dropout import Dropout
from ctcasr.cpu.lstm import fused_bilstm

__all__ = ["Dropout", "fused_bilstm"]
