"""All that is done only to be quicker on a CPU. Each part computes what torch's own would.

Nothing here knows of speech, and nothing outside knows how these work. ``docs/figures.md`` gives
what each gains, and a part that gains under a tenth of a step or of memory is not worth keeping.
"""

from ctcasr.cpu.dropout import seed_dropout
from ctcasr.cpu.lstm import fused_bilstm
from ctcasr.cpu.threading import Map, lanes, lanes_for

__all__ = ["Map", "fused_bilstm", "lanes", "lanes_for", "seed_dropout"]
