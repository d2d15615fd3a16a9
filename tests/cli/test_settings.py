import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from commands import TINY, ctcasr, run_config

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import settings_of
from ctcasr.cli.corpus_settings import CorpusSettings


def settings(**overrides):
    return run_config({key.replace("__", "."): x for key, x in overrides.items()}).settings


def test_a_recipe_overrides_the_defaults_and_the_user_overrides_both():
    timit = settings(recipe="timit", data__root="x", encoder__layers="5")
    assert (timit.text.units, timit.encoder["cells"], timit.encoder["layers"]) == ("phones", 256, 5)
    assert settings(data__root="x").text.units == "chars"


def test_without_a_root_timit_is_the_demo_recipe_on_phones():
    assert asdict(settings(recipe="timit")) == asdict(settings(recipe="demo", text__units="phones"))


def test_a_users_own_recipe(tmp_path):
    recipe = tmp_path / "my recipe é.yaml"
    recipe.write_bytes(b"\xef\xbb\xbfseed: 7\r\ndata:\r\n  root: /x\r\ntrain:\r\n  epochs: 3\r\n")
    mine = settings(recipe=str(recipe))
    assert (mine.seed, mine.train.epochs, mine.data.root) == (7, 3, str(Path("/x").absolute()))
    for text, says in {
        "train:\n  epoch: 3": "train.epochs?",
        "seed: many": "seed is wrong",
        "a: [": "Cannot read",
        "- seed": "must hold settings",
    }.items():
        recipe.write_text(text)
        assert says in ctcasr("train", f"+recipe={recipe}").stderr


@pytest.mark.parametrize(
    "path", ["/a b/é=1#2", "/a\\", "/a\\'\"", "/007", "/a,b[c]", "/it's", "/1e3"]
)
def test_paths_stay_as_they_are_typed(path, tmp_path):
    path = str(Path(path).absolute())
    request = run_config({"data.root": path, "out": path})
    assert request.settings.data.root == request.settings.out == path
    request.save(tmp_path / "config.yaml")
    assert request.resuming(tmp_path / "config.yaml").settings == request.settings


def test_lists_and_mappings():
    data = settings(
        data__dev_speakers="[007, Zoë]",
        data__train="train-100",
        data__columns__text="a b",
        data__root="x",
    ).data
    assert (data.dev_speakers, data.train) == (["007", "Zoë"], ["train-100"])
    assert data.columns == {"text": "a b"}
    assert settings(data__columns="{text:a,audio:b}").data.columns == {"text": "a", "audio": "b"}


def test_each_command_has_its_own_default_folder():
    commands = [{}, {"seed": "1"}, {"data.root": "a"}, {"data.root": "b"}, {"recipe": "timit"}]
    folders = [run_config(command).out for command in commands]
    assert len(set(folders)) == len(commands)
    assert folders[-1].as_posix().startswith("runs/timit-")
    assert run_config({"data.root": "./a/", "device": "cpu"}).out == folders[2]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("train train.epoch=3", "no setting 'train.epoch'. Did you mean train.epochs?"),
        ("train +epochs=3", "Did you mean train.epochs?"),
        ("train train.epochs=many", "train.epochs must be a whole number, not 'many'"),
        ("train train.epochs=0", "train.epochs must be above 0"),
        ("train train.learning_rate=nan", "train.learning_rate must be"),
        ("train text.units=words", "text.units must be one of chars, ipa, phones, pieces"),
        ("train +recipe=timmit", "no recipe 'timmit'. Choose from adapters, aligner"),
        ("train encoder=lstm", "no encoder 'lstm'"),
        ("train +recipe=timit data.root=nowhere", "nowhere does not exist"),
        ("train +recipe=timit data.root=.", "is not a corpus"),
        ("train +recipe=timit data.root=", "data.root is not set"),
        ("train +recipe=an4", "data.root is not set"),
        ("train timit", "'timit' is not a setting"),
        ("train --epochs", "no option --epochs"),
        ("evaluate", "model must be given"),
        ("evaluate model=nowhere", "nowhere is not a folder"),
        ("evaluate model=x format=xml", "format must be one of text, json"),
        ("train encoder.cell=3", "no setting 'encoder.cell'. Those of bilstm are: channels"),
        ("train encoder.cells=big", "encoder.cells must be a whole number, not 'big'"),
        ("train init=x features.mels=80", "features.mels must be left out with init="),
        ("transcribe model=x a.wav channel=left", "channel must be mix, each, or"),
        ("transcribe model=x a.wav b.wav format=srt", "Give out=DIR"),
        ("transcribe model=x a/1.wav b/1.mp3 out=o", f"would both be written to {Path('o/1.txt')}"),
        ("align model=x a.wav", "Name a recording and its text"),
        ("align model=x a.txt a.wav", "Name the recording first"),
        ("export model=x", "out must be given"),
        ("export model=x out=y", "x is not a folder"),
        ("transcribe model=x", "at least one audio file"),
        ("transcribe model=x decoder=viterbi a.wav", "one of auto, greedy, beam"),
        ("tune model=x", "decoder.lm must be given"),
        ("lm out=lm.arpa", "Name a text file"),
        ("fly", "no command 'fly'"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(arguments, says, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finished = ctcasr(*arguments.split())
    assert (finished.status, finished.stdout) == (2, "")
    assert says in finished.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("train", "cells: 128"),
        ("evaluate", "split: null"),
        ("transcribe", "lm_weight: null"),
        ("lm", "order: 3"),
        ("tune", "out: null"),
        ("align", "format: json"),
        ("export", "int8: false"),
    ],
)
def test_help_shows_settings_and_an_example(command, setting):
    shown = ctcasr(command, "--help").stdout
    assert f"Example:  ctcasr {command}" in shown
    assert setting in shown


@pytest.mark.slow
def test_python_m_in_a_folder_with_an_awkward_name(small_manifest, tmp_path):
    out = tmp_path / "my é=1 #run"
    command = [sys.executable, "-m", "ctcasr.train", f"data.root={small_manifest}", f"out={out}"]
    finished = subprocess.run([*command, *TINY], capture_output=True, text=True, check=True)
    assert finished.stdout.splitlines()[1].startswith("test: WER")
    assert "Epoch 2/2" in finished.stderr
    assert "\x1b" not in finished.stderr
    assert (out / "model" / "model.json").exists()


def test_a_long_list_is_read_as_a_short_one_is():
    items = ["o'brien", "a b:5", '"x, y"', "é#=", "back\\slash"]
    for count in (1, 300):
        arguments = Arguments.parse([f"decoder.hotwords=[{','.join(items * count)}]", "device=cpu"])
        settings = settings_of(CorpusSettings, arguments)
        assert settings.decoder.hotwords == [each.strip('"') for each in items] * count
        assert settings.device == "cpu"
    assert (
        settings_of(CorpusSettings, Arguments.parse(["model=" + "'\\" * 900])).model == "'\\" * 900
    )
