"""The public names, and the direction of imports."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import ctcasr

PACKAGE = Path(__file__).parents[1] / "ctcasr"
LAYERS = "cli serving training config recognizer evaluation recognition models corpora"
LAYERS += " audio cpu log_probs loss scoring"
LAYERS += " decoding pronunciation ngram lattice text devices files display threads"
LAYERS += " settings system errors"
IMPORT = re.compile(
    r"^ *(?:from ctcasr\.(\w+)|from ctcasr c?import (.+)|c?import ctcasr\.(\w+))", re.M
)
COMMANDS = {"__init__", "__main__", "train", "evaluate", "transcribe", "check", "lm", "tune"}
COMMANDS |= {"align", "export", "search", "serve"}


def loaded_by(code):
    script = f"import sys, ctcasr; {code}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_every_public_name_loads():
    assert [getattr(ctcasr, name).__name__ for name in ctcasr.__all__] == ctcasr.__all__
    assert not hasattr(ctcasr, "no_such_name")


@pytest.mark.slow
def test_only_what_is_used_is_imported():
    assert "numpy" not in loaded_by("pass")
    names = set(ctcasr.__all__) - {"ctc_loss", "wildcard_ctc_loss", "CTCLoss", "Trainer", "Hook"}
    assert "torch" not in loaded_by(f"from ctcasr import {', '.join(names)}")
    assert not {"hydra", "omegaconf", "yaml", "jinja2", "rich"} & set(
        loaded_by("ctcasr.Recognizer")
    )
    assert not {"hydra", "soundfile", "torchaudio", "rich"} & set(loaded_by("ctcasr.ctc_loss"))


def test_imports_go_one_way():
    layers = LAYERS.split()
    sources = [x for x in PACKAGE.rglob("*") if x.suffix in (".py", ".pyx", ".pxd", ".pxi", ".pyi")]
    seen = set()
    for path in sources:
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = layers if home in COMMANDS else layers[layers.index(home) :]
        for name in ", ".join(map("".join, IMPORT.findall(path.read_text("utf-8")))).split(", "):
            if (path.name, name) == ("model_card.py", "Recognizer"):  # in the card's example
                continue
            assert name in ("", *allowed), f"{path} imports {name}"
            seen.add((path.suffix, name))
    assert {(".pyx", "ngram"), (".pxi", "lattice"), (".py", "files")} <= seen


def test_there_is_no_import_circle():
    """Imports inside functions, and those for type checking, count too."""
    names = {x: x.relative_to(PACKAGE.parent).with_suffix("").parts for x in PACKAGE.rglob("*.py")}
    modules = {".".join(parts).removesuffix(".__init__"): path for path, parts in names.items()}
    imports = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imports[name] |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{each.name}" for each in node.names)
                imports[name] |= {each if each in modules else node.module for each in members}
    assert "ctcasr.models.folder" in imports["ctcasr.models.network"]
    TopologicalSorter(imports).prepare()  # whose error names the modules of a circle


def test_nothing_private_of_hydra_or_omegaconf_is_imported():
    private = re.compile(r"^ *(?:from|import) (?:hydra|omegaconf)\b.*\b_[a-z]", re.M)
    assert private.search("from hydra._internal.hydra import Hydra")
    assert [x for x in PACKAGE.rglob("*.py") if private.search(x.read_text("utf-8"))] == []


def test_no_folder_has_over_18_modules():
    sizes = Counter(x.parent for x in PACKAGE.rglob("*") if x.suffix in (".py", ".pyx"))
    assert sizes[PACKAGE] > len(COMMANDS)
    assert {folder: size for folder, size in sizes.items() if size > 18} == {}


@pytest.mark.slow
def test_transcribe_starts_without_hydra_or_the_corpus_readers():
    slow = {"hydra", "omegaconf", "rich", "torch", "ctcasr.corpora.loading", "ctcasr.evaluation"}
    assert not slow & set(loaded_by("import ctcasr.transcribe"))
