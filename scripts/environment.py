"""Make an environment and build ctcasr in it, unless that is done already.

PYTHON names its interpreter, and CTCASR_VENV its folder (default: .venv).
CTCASR_TORCH=gpu takes PyPI's torch even where no GPU is seen, as on a cluster's login node.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
VENV = Path(os.environ.get("CTCASR_VENV") or ROOT / ".venv").absolute()
PROGRAMS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
PYTHON = str(PROGRAMS / "python")

_PIP = PYTHON, "-m", "pip", "--disable-pip-version-check"
_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_NEEDS = {
    "Python 3.10 or later": "import sys; sys.exit(sys.version_info < (3, 10))",
    "Python's venv module": "import ensurepip, venv",
    "Python's header files": "import sysconfig as s; open(s.get_path('include') + '/Python.h')",
}
_LACKING = """ctcasr needs {}. Install it, then run this again.
  Debian, Ubuntu:  sudo apt install python3-dev python3-venv
  Fedora:          sudo dnf install python3-devel
  macOS, Windows:  the installer from python.org"""


def set_up(extras: list[str]) -> None:
    """The stamp is the built sources' checksum, then each extra that is installed."""
    stamp, wanted = VENV / "ctcasr-stamp", [_checksum(), *extras]
    is_built = any(ROOT.glob("ctcasr/*/*.pyd" if sys.platform == "win32" else "ctcasr/*/*.so"))
    if is_built and stamp.exists() and {*wanted} <= {*stamp.read_text("utf-8").split()}:
        return
    if not shutil.which("pip", path=PROGRAMS):
        _create()
    _say(f"Installing into {VENV}. The first time takes a few minutes.")
    if _wants_cpu_torch():
        _install_cpu_torch()
    named = f"[{','.join(extras)}]" if extras else ""
    run(*_PIP, "install", "--editable", f".{named}", stdout=sys.stderr)
    stamp.write_text("\n".join(wanted), "utf-8")


def run(*command: str | Path, **options: object) -> None:
    """In the clone, and as if the environment were activated. A failure ends this program too."""
    path = {"PATH": os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | path, **options) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:  # which the command has had too, and may be saving its work
                continue
    if process.returncode:
        sys.exit(process.returncode)


def newest_cpu_build(listing: str) -> str | None:
    """In what ``pip index versions`` printed, which has the newest first."""
    found = re.search(r"\b[\d.]+\+cpu\b", listing)
    return found and found[0]


def _create() -> None:
    python = os.environ.get("PYTHON") or sys.executable
    for need, code in _NEEDS.items():
        if not (shutil.which(python) and _succeeds(python, "-c", code)):
            _say(_LACKING.format(need))
            sys.exit(2)
    run(python, "-m", "venv", VENV)


def _wants_cpu_torch() -> bool:
    """Only on Linux is PyPI's torch built for CUDA, whose libraries take 4 GB."""
    has_gpu = shutil.which("nvidia-smi") and _succeeds("nvidia-smi", "--list-gpus")
    is_chosen = os.environ.get("CTCASR_TORCH") == "gpu" or any(VENV.glob("lib/*/*/torch"))
    return sys.platform == "linux" and not (has_gpu or is_chosen)


def _install_cpu_torch() -> None:
    """From PyTorch's index or from one of pip's own, such as a mirror, if any has one."""
    indexes = "--extra-index-url", _CPU_INDEX, "--retries", "1"
    listing = subprocess.run(
        [*_PIP, "index", "versions", "torch", *indexes], capture_output=True, text=True
    )
    if version := newest_cpu_build(listing.stdout):
        _say(f"There is no GPU, so this takes torch {version}.")
        if not _succeeds(*_PIP, "install", "--quiet", "--no-deps", f"torch=={version}", *indexes):
            _say("That could not be installed, so PyPI's build is taken.")


def _checksum() -> str:
    patterns = "pyproject.toml", "setup.py", "ctcasr/**/*.p[xy][dix]", "ctcasr/**/*.h"
    files = sorted(x for each in patterns for x in ROOT.glob(each))
    sources = (x.read_bytes() for x in files if x.suffix not in (".pyd", ".pyi"))
    return hashlib.sha256(b"".join([bytes(ROOT), *sources])).hexdigest()


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
