"""Choosing a torch device, and sending tensors to it."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor

from ctcasr.errors import InputError

_log = logging.getLogger(__name__)


def choose_device(name: str, *, gpu: int | None = None, may_be_mps: bool = True) -> torch.device:
    """The device called ``name``, where "auto" is CUDA, or else Apple's MPS, or else the CPU.

    ``gpu`` is the CUDA device to take, whichever is named. No other is touched.
    """
    if gpu is not None and name.startswith("cuda"):
        name = f"cuda:{gpu}"
    if name != "auto":
        if reason := _fault_of(name):
            raise InputError(f"device={name} is not available ({reason}). Use device=cpu.")
        return torch.empty(0, device=name).device
    if torch.cuda.is_available():
        name = "cuda" if gpu is None else f"cuda:{gpu}"
    elif may_be_mps and torch.backends.mps.is_available():
        name = "mps"
    else:
        return torch.device("cpu")
    if not (reason := _fault_of(name)):
        _log.info("Using %s, on which ctcasr has never been tested. device=cpu has been.", name)
        return torch.device(name)
    if gpu is not None:  # The other processes would not follow.
        raise InputError(f"{name} is not available ({reason}). Start fewer, or use device=cpu.")
    _log.warning(
        "Using the CPU, as torch %s cannot compute on %s (%s). Install a build that supports it.",
        torch.__version__,
        name,
        reason,
    )
    return torch.device("cpu")


def _fault_of(name: str) -> str | None:
    """torch calls a GPU available even if it has no kernels for it, so one is run."""
    try:
        torch.ones(1, device=name).sum().item()
    except (AssertionError, ImportError, RuntimeError) as error:
        return str(error).partition("\n")[0][:100]
    return None


@contextmanager
def without_tf32() -> Iterator[None]:
    """Unless it is told not to, cuDNN rounds float32's mantissas to 10 bits.

    torch 2.9 added ``fp32_precision`` beside ``allow_tf32``, and raises an error when the old flag
    is read while the two disagree. So both are set, unless the program has made them disagree.
    """
    cudnn = torch.backends.cudnn
    operators = [getattr(cudnn, name) for name in ("conv", "rnn") if hasattr(cudnn, name)]
    with ExitStack() as undo:
        for each in operators:
            undo.callback(setattr, each, "fp32_precision", each.fp32_precision)
        with suppress(RuntimeError):
            undo.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            cudnn.allow_tf32 = False
        for each in operators:
            each.fp32_precision = "ieee"
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def seed_generators(seed: int, device: torch.device) -> None:
    """The CPU's random generator and the device's. ``torch.manual_seed`` would seed every GPU's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type != "cpu":
        torch.manual_seed(seed)


def is_being_exported() -> bool:
    """Whether either of torch's ONNX exporters is following the operations."""
    return torch.jit.is_tracing() or getattr(torch.compiler, "is_exporting", bool)()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A CPU tensor on ``device``. From pinned memory, CUDA copies it without making us wait."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@functools.cache
def computes_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for it. Without them it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # not in older ones
    return device.type == "cpu" and has_instructions is not None and has_instructions()


def computes_int8(device: torch.device) -> bool:
    """Whether ``torch._int_mm`` is fast. On a CPU it takes oneDNN and AVX-512's VNNI."""
    has_instructions = getattr(torch.cpu, "_is_vnni_supported", bool)  # not in older ones
    has_kernel = bool(torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled)
    return device.type == "cpu" and has_kernel and torch.__version__ >= "2.6" and has_instructions()


@contextmanager
def without_int8() -> Iterator[None]:
    """Compute as a device does that has no such instructions."""
    mkldnn: Any = torch.backends.mkldnn
    enabled, mkldnn.enabled = mkldnn.enabled, False
    try:
        yield
    finally:
        mkldnn.enabled = enabled
