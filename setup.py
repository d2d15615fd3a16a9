"""The Cython build, and the mapping of ``configs/`` and ``recipes/`` into the package."""

from __future__ import annotations

import os
import platform
import runpy
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

ROOT = Path(os.path.relpath(Path(__file__).parent))  # slim/setup.py runs this from its own folder

# No -ffast-math (it breaks -inf, and changes how the whole process treats subnormals) and no
# -march=native (the wheel would crash on other machines).
FLAGS = ["-O3", "-g0", "-D_USE_MATH_DEFINES"]

# The loss, the aligner and the LSTM are built for each of these, and one is chosen at run time.
X86_KERNELS = {"_avx512": ["-mavx512f", "-mavx512dq", "-mfma"], "_avx2": ["-mavx2", "-mfma"]}
OTHER_KERNELS = {"_float64": ["-DKERNEL_FLOAT64"]}
VECTORS = Path("ctcasr/lattice/kernel/vectors.h")
ZIG = "ziglang>=0.16,<0.17"


def has_compilers() -> bool:
    """On Windows there are none that serve.

    MSVC lacks the vector extensions that the kernels are written in, and MinGW's gcc does not
    align AVX registers on the stack (its bug 54412).
    """
    if sys.platform == "win32":
        return False
    commands = (os.environ.get(x) or sysconfig.get_config_var(x) for x in ("CC", "CXX"))
    try:
        for command in commands:  # macOS has a cc that only offers to install one.
            subprocess.run([*shlex.split(command), "--version"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


class BuildWithZig(build_ext):
    """Zig's package on PyPI is a whole clang with its libraries, so pip can fetch the compiler."""

    def build_extension(self, extension: Extension) -> None:
        module = Path(self.get_ext_fullpath(extension.name))
        if not newer_group([*extension.sources, *extension.depends], module, "newer"):
            return
        built = Path(self.build_temp, extension.name, module.name)  # away from its by-products
        for folder in (module.parent, built.parent):
            folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "ziglang", "c++" if extension.language == "c++" else "cc"]
        command += ["-shared", "-s", "-fwrapv", "-DNDEBUG", "-mcpu=baseline", "-o", str(built)]
        command += [f"-I{folder}" for folder in extension.include_dirs + self.include_dirs]
        command += extension.extra_compile_args + extension.sources
        if sys.platform == "win32":
            library = f"python{sysconfig.get_config_var('py_version_nodot')}.lib"
            command += ["-DMS_WIN64", str(Path(sys.base_prefix, "libs", library))]
        elif sys.platform == "darwin":
            command += ["-undefined", "dynamic_lookup"]
        subprocess.run(command, check=True)
        self.copy_file(str(built), str(module))


def own_flags(module: str) -> list[str] | None:
    """The flags that only this module needs, or None if it is not for this platform."""
    if module not in X86_KERNELS:
        return OTHER_KERNELS.get(module, [])
    if sys.platform == "darwin" and has_compilers():
        # One command may compile for Intel, Arm or both, and these flags are for Intel alone.
        return [part for flag in X86_KERNELS[module] for part in ("-Xarch_x86_64", flag)]
    return X86_KERNELS[module] if platform.machine().lower() in ("x86_64", "amd64") else None


def extensions() -> list[Extension]:
    """One extension for each ``.pyx`` file."""
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            include_dirs=[str(source.parent), str(VECTORS.parent)],
            depends=sorted(map(str, {VECTORS, *source.parent.glob("*.h")})),
            extra_compile_args=FLAGS + flags,
        )
        for source in sorted(Path("ctcasr").rglob("*.pyx"))
        if (flags := own_flags(source.stem)) is not None
    ]


def cythonized() -> list[Extension]:
    """Translated in the clone's own folder, so that both distributions share one build."""
    here = Path.cwd()
    os.chdir(ROOT)
    modules = cythonize(extensions(), build_dir="build/cython", language_level=3)
    os.chdir(here)
    for module in modules:
        for paths in (module.sources, module.include_dirs, module.depends):
            paths[:] = [(ROOT / path).as_posix() for path in paths]
    return modules


def build() -> None:
    folders = {"ctcasr": "ctcasr", "ctcasr.configs": "configs", "ctcasr.recipes": "recipes"}
    packages = find_namespace_packages(ROOT, ["*__pycache__"], ["ctcasr", "ctcasr.*"])
    zig = {"setup_requires": [ZIG], "cmdclass": {"build_ext": BuildWithZig}}
    setup(
        version=runpy.run_path(str(ROOT / "ctcasr/files/version.py"))["__version__"],
        packages=sorted({*packages, *folders}),
        package_dir={package: (ROOT / folder).as_posix() for package, folder in folders.items()},
        package_data={
            "": ["*.pyi", "py.typed", "**/*.yaml", "*.opus", "*.tsv", "*.md", "*.html"],
            "ctcasr.serving.page": ["*.css", "*.js"],
        },
        include_package_data=False,
        options={
            "build": {"build_base": str(ROOT / "build")},
            "build_ext": {"parallel": min(os.cpu_count() or 1, 8)},
        },
        ext_modules=cythonized(),
        **({} if has_compilers() else zig),
    )


if __name__ == "__main__":
    build()
