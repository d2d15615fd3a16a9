"""The manual's links, its reference pages, and the examples."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import ctcasr
from ctcasr.models import encoders

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not file.startswith("../"), f"the site has no {file}"
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    for path in re.findall(r"(?<![\w/])(?:ctcasr|examples|scripts|tests)/[\w/]+(?:\.\w+)?", text):
        assert (ROOT / path).exists(), path
    for name in re.findall(r"`(\w+\.py)\b", text) if page.name == "figures.md" else ():
        assert (ROOT / "scripts" / "benchmarks" / name).exists(), name


def test_the_settings_page_is_up_to_date(tmp_path):
    script = ROOT / "scripts" / "write_settings_page.py"
    subprocess.run([sys.executable, script, tmp_path / "page"], check=True)
    assert (tmp_path / "page").read_bytes() == (ROOT / "docs" / "settings.md").read_bytes()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_settings_and_recipes_that_exist(page):
    settings = (ROOT / "docs" / "settings.md").read_text("utf-8")
    known = {*re.findall(r"^\| `([\w.]+)`", settings, re.MULTILINE), "+recipe", "decoder"}
    text = page.read_text("utf-8").replace("\\\n", "")
    for command in re.findall(r"^ctcasr \w+ .*=.*", text, re.MULTILINE):
        words = [x for x in shlex.split(command, comments=True) if not x.startswith("hydra")]
        given = dict(word.split("=", 1) for word in words if "=" in word)
        assert given.keys() <= known, command
        assert (ROOT / "recipes" / f"{given.get('+recipe', 'demo')}.yaml").exists(), command


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ctcasr.__all__ if not re.search(rf"`@?{name}\b", reference)] == []


def test_the_plain_pytorch_example_learns(capsys):
    runpy.run_path(str(ROOT / "examples" / "plain_pytorch.py"))
    said, heard = zip(*(x.split(" -> ") for x in capsys.readouterr().out.splitlines()), strict=True)
    assert ctcasr.error_rate(said, heard).wer < 5


@pytest.mark.slow
def test_the_trainer_example_learns_and_stops_early(demo_corpus, tmp_path, monkeypatch):
    for each in demo_corpus.train[::2]:
        soundfile.write(tmp_path / f"{each.id}.wav", each.read(16000), 16000)
        (tmp_path / f"{each.id}.txt").write_text(each.text)
    example = ROOT / "examples" / "train_from_python.py"
    monkeypatch.setattr(sys, "argv", [example, str(tmp_path), str(tmp_path / "run")])
    monkeypatch.setattr(encoders, "_registered", {})
    run = runpy.run_path(str(example))["run"]
    assert len(run.history) < 30
    assert run.results["dev"]["cer"] < 30
    assert len(example.read_text().splitlines()) < 60
