"""The LSTM's kernel for CPUs. It computes what torch's own would, more quickly.

Nothing outside knows how it works. ``docs/figures.md`` gives what it gains, and a part that gains
under a tenth of a step is not worth keeping here.
"""

from ctcasr.cpu.lstm import fused_bilstm

__all__ = ["fused_bilstm"]
