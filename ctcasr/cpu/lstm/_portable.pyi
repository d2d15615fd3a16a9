from numpy import ndarray

def forward(
    shape: tuple[int, int, int],
    lengths: ndarray,
    weights: ndarray,
    gates: ndarray,
    cells: ndarray,
    outputs: ndarray,
    threads: int = 1,
) -> None: ...
def backward(
    shape: tuple[int, int, int],
    lengths: ndarray,
    weights: ndarray,
    gates: ndarray,
    cells: ndarray,
    by_outputs: ndarray,
    by_gates: ndarray,
    threads: int = 1,
) -> None: ...
