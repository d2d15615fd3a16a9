from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcasr.decoding.grammar.graph import Graph

NO_WORD: int
FILLER_ANYWHERE: int
FILLER_AFTER_WORD: int
FRAME: np.dtype[Any]

class Viterbi:
    def __init__(self, graph: Graph, count: int) -> None: ...
    def feed(self, log_probs: NDArray[np.float64], frames: NDArray[Any]) -> None: ...
    def sentences(self) -> list[tuple[float, float, list[tuple[int, int, int]]]]: ...
    def leader(self) -> list[tuple[float, float, list[tuple[int, int, int]]]]: ...
