"""The set-up scripts, and the distribution without torch."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_set_up_without_a_python_that_serves_says_what_to_install(tmp_path):
    lacking = {"PYTHON": "no-such-python", "CTCASR_VENV": str(tmp_path / "venv")}
    command = [sys.executable, "-E", ROOT / "scripts" / "demo"]
    finished = subprocess.run(command, env=os.environ | lacking, capture_output=True, text=True)
    assert finished.returncode == 2
    assert "needs Python 3.10 or later" in finished.stderr
    assert not list(tmp_path.iterdir())


def test_the_newest_cpu_build_of_torch_is_chosen():
    newest = runpy.run_path(str(ROOT / "scripts" / "environment.py"))["newest_cpu_build"]
    listing = "torch (2.16.0)\nAvailable versions: 2.16.0, 2.14.1+cu130, 2.13.0+cpu, 2.9.1+cpu\n"
    assert newest(listing) == "2.13.0+cpu"
    assert newest("torch (2.16.0)\nAvailable versions: 2.16.0\n") is None


def test_the_slim_distribution_asks_for_nothing_that_the_whole_one_does_not():
    tomllib = pytest.importorskip("tomllib")
    whole, slim = (
        tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))
        for folder in (ROOT, ROOT / "slim")
    )
    assert slim["build-system"] == whole["build-system"]
    whole, slim = whole["project"], slim["project"]
    assert all(slim[key] == whole[key] for key in ("requires-python", "scripts", "license"))
    assert {*slim["dependencies"]} < {*whole["dependencies"]}
    for extra, packages in slim["optional-dependencies"].items():
        assert {*packages} <= {*whole["optional-dependencies"][extra]}
