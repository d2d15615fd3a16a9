import numpy as np
from numpy.typing import NDArray

from ctcasr.recognition.search.graph import Graph

class Frames:
    entropy: NDArray[np.float64]
    speech: NDArray[np.float64]
    def __init__(
        self,
        offsets: NDArray[np.int64],
        units: NDArray[np.uint32],
        deficits: NDArray[np.uint8],
        roles: NDArray[np.uint8],
        weights: NDArray[np.float64],
        floor: float,
    ) -> None: ...

class Spotter:
    def __init__(self, graph: Graph, least: NDArray[np.float64]) -> None: ...
    def spot(self, frames: Frames) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
