"""The Cython build, and the mapping of ``configs/`` and ``recipes/`` into the package."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_namespace_packages, setup

# No -ffast-math (it breaks -inf, and changes how the whole process treats subnormals) and no
# -march=native (the wheel would crash on other machines).
FLAGS = ["-O3", "-g0"]

# The loss, the aligner and the LSTM are built for each of these, and one is chosen at run time.
X86_KERNELS = {"_avx512": ["-mavx512f", "-mavx512dq", "-mfma"], "_avx2": ["-mavx2", "-mfma"]}
OTHER_KERNELS = {"_float64": ["-DKERNEL_FLOAT64"]}
VECTORS = Path("ctcasr/lattice/kernel/vectors.h")


def own_flags(module: str) -> list[str] | None:
    """The flags that only this module needs, or None if it is not for this platform."""
    if module not in X86_KERNELS:
        return OTHER_KERNELS.get(module, [])
    if sys.platform == "darwin":
        # One command may compile for Intel, Arm or both, and these flags are for Intel alone.
        return [part for flag in X86_KERNELS[module] for part in ("-Xarch_x86_64", flag)]
    is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return X86_KERNELS[module] if is_x86 else None


def extensions() -> list[Extension]:
    """One extension for each ``.pyx`` file."""
    sources = {
        ".".join(source.with_suffix("").parts): source
        for source in sorted(Path("ctcasr").rglob("*.pyx"))
    }
    return [
        Extension(
            module,
            [str(source)],
            include_dirs=[str(source.parent), str(VECTORS.parent)],
            depends=sorted(map(str, {VECTORS, *source.parent.glob("*.h")})),
            extra_compile_args=FLAGS + flags,
        )
        for module, source in sources.items()
        if (flags := own_flags(source.stem)) is not None
    ]


def build(modules: list[Extension]) -> None:
    mapped = ["configs", "recipes"]
    packages = find_namespace_packages(include=["ctcasr", "ctcasr.*"], exclude=["*__pycache__"])
    setup(
        packages=packages + [f"ctcasr.{folder}" for folder in mapped],
        package_dir={"ctcasr": "ctcasr"} | {f"ctcasr.{folder}": folder for folder in mapped},
        package_data={
            "": ["*.pyi", "py.typed", "**/*.yaml", "*.opus", "*.tsv", "*.md", "*.html"],
            "ctcasr.serving.page": ["*.css", "*.js"],
        },
        include_package_data=False,
        options={"build_ext": {"parallel": min(os.cpu_count() or 1, 8)}},
        ext_modules=cythonize(modules, build_dir="build/cython", language_level=3),
    )


if __name__ == "__main__":
    build(extensions())
