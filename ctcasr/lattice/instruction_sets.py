"""Which build of the kernel runs: the widest that this CPU has, unless one is asked for."""

from __future__ import annotations

import os
from importlib import import_module

from ctcasr.errors import InputError
from ctcasr.lattice._batch import supported_instruction_sets, use_kernels

VARIABLE = "CTCASR_INSTRUCTION_SET"
_SUPPORTED = supported_instruction_sets()  # once, as a virtual machine is slow to answer


def chosen_instruction_set(name: str | None = None) -> str:
    """``name``, or else the one in the environment, or else the best."""
    supported = _SUPPORTED
    name = name or os.environ.get(VARIABLE, "").lower() or supported[0]
    if name not in supported:
        raise InputError(f"{VARIABLE}={name}: this CPU runs {', '.join(supported)}")
    return name


def use_instruction_set(name: str | None = None) -> str:
    """Switch the loss to the chosen one, and return that."""
    name = chosen_instruction_set(name)
    # Even importing a build that the CPU lacks could crash.
    builds = (import_module(f"ctcasr.lattice.kernel._{build}") for build in (name, "float64"))
    use_kernels(*(build.ENTRY_POINTS for build in builds))
    return name
