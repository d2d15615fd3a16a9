from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def supported_instruction_sets() -> list[str]: ...
def use_kernels(float32: object, float64: object) -> None: ...
def saved_widths(
    C: int, labels: int, smaller: Callable[..., Any] = ..., wildcards: bool = ...
) -> tuple[int, int]: ...
def check(
    shape: tuple[int, ...],
    targets: NDArray[np.int64],
    input_lengths: NDArray[np.int64],
    target_lengths: NDArray[np.int64],
    blank: int,
) -> int: ...
def loss(
    scores: NDArray[Any],
    targets: NDArray[np.int64],
    input_lengths: NDArray[np.int64],
    target_lengths: NDArray[np.int64],
    blank: int,
    reduction: str,
    zero_infinity: bool,
    from_logits: bool,
    with_gradient: bool,
    wildcards: tuple[int | None, float, float] | None,
    threads: int,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int32]]: ...
def gradient(
    scores: NDArray[Any],
    records: NDArray[Any],
    ledger: NDArray[np.int32],
    upstream: float | list[float],
    reduction: str,
    from_logits: bool,
    wildcards: bool,
    result: NDArray[Any],
    threads: int,
) -> None: ...
def log_softmax(
    source: NDArray[Any], upstream: NDArray[Any] | None, threads: int
) -> NDArray[Any]: ...
