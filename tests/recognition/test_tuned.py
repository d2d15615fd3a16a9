"""A stored decoder belongs to its weights, and is replaced whole or not at all."""

import errno
import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest
import yaml
from commands import ctcasr
from safetensors.numpy import load_file, save_file

from ctcasr import InputError, NgramModel
from ctcasr.corpora.identify.provenance import Provenance
from ctcasr.evaluation.tuning import Destination
from ctcasr.models import load_model
from ctcasr.recognition import load_decoder
from ctcasr.recognition.tuned import copy_tuned, load_given, load_tuned, save_tuned

pytestmark = pytest.mark.filterwarnings("ignore:.*discount")

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "format-1/model", tmp_path / "model")


def train_on(folder):
    weights = load_file(path := folder / "model.safetensors")
    save_file({name: 2 * each for name, each in weights.items()}, path)


def decoder(number, place):
    (lexicon := place / f"{number}.txt").write_text(f"cat c a t\n{number} a\n")
    lm = NgramModel.estimate([f"the cat {number}"])
    return {"lm": lm, "lexicon": lexicon, "lm_weight": number}


def stored(folder):
    options = load_tuned(folder)
    return options | {key: options[key].read_bytes() for key in ("lm", "lexicon")}


def test_no_part_of_a_decoder_outlives_its_weights(folder, tmp_path, caplog):
    save_tuned(folder, decoder(1, tmp_path) | {"hotwords": {"cat": 5}})
    assert load_decoder(load_model(folder), "auto", {}).lm is not None
    train_on(folder)
    assert load_decoder(load_model(folder), "auto", {}).beam is None
    assert "tune` again" in caplog.text
    assert load_decoder(load_model(folder), "auto", {"beam_size": 2}).lm is None
    assert load_given(folder).keys() == {"lm", "lexicon", "hotwords"}  # for tuning again
    (exported := tmp_path / "exported").mkdir()
    copy_tuned(folder, exported)
    assert not list(exported.iterdir())


def test_the_decoders_that_releases_stored_are_in_force():
    versions = set()
    for path in RELEASED.rglob("decoder.json"):
        released = json.loads(path.read_bytes())
        assert load_tuned(path.parent)["lm_weight"] == released["lm_weight"]
        versions.add(released["format_version"])
    assert versions == {1, 2}


def test_a_released_decoder_stays_when_its_finished_run_is_run_again(tmp_path):
    run = RELEASED / "format-1"
    given = yaml.safe_load((run / "config.yaml").read_bytes())["overrides"]
    given |= {"out": (copy := shutil.copytree(run, tmp_path / "run"))}
    assert ctcasr("train", *(f"{key}={value}" for key, value in given.items())).status == 0
    released = json.loads((run / "model/decoder.json").read_bytes())
    assert load_tuned(copy / "model")["lm_weight"] == released["lm_weight"]


def test_weights_that_change_during_tuning_do_not_get_its_decoder(folder, tmp_path):
    model = load_model(folder)
    own, copy = Destination(model, None), Destination(model, str(tmp_path / "copy"))
    train_on(folder)
    with pytest.raises(InputError, match="changed while it was being tuned"):
        own.save({"blank_penalty": 2}, Provenance())
    copy.save({"blank_penalty": 2}, Provenance())
    assert load_tuned(tmp_path / "copy") == {"blank_penalty": 2}


def test_a_kill_at_any_step_leaves_the_old_decoder_or_the_new(folder, tmp_path, monkeypatch):
    """What a kill would leave is a copy of the folder from just before or after a rename."""
    save_tuned(folder, decoder(1, tmp_path))
    old, left, replace = stored(folder), [], Path.replace

    def watched(path, target):
        left.append(shutil.copytree(folder, tmp_path / f"killed{len(left)}"))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", watched)
        save_tuned(folder, decoder(2, tmp_path))
    new, names = stored(folder), {path.name for path in folder.iterdir()}
    assert all(old[key] != new[key] for key in old)
    assert [stored(each) for each in left] == [old] * 3 + [new] * 3
    for each in left:
        save_tuned(each, decoder(2, tmp_path))
        assert {path.name for path in each.glob("[!.]*")} == names


@pytest.mark.parametrize("out", [None, "new", "empty"])
def test_a_disk_that_fills_at_any_write_leaves_things_as_they_were(
    folder, tmp_path, monkeypatch, out
):
    save_tuned(folder, decoder(1, tmp_path))
    (tmp_path / "empty").mkdir()
    model, options = load_model(folder), decoder(2, tmp_path)

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def fsync(_):
        if next(writes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    before, messages = files(), []
    monkeypatch.setattr(os, "fsync", fsync)
    for room in count():  # noqa: B007
        writes, destination = count(), Destination(model, out and str(tmp_path / out))
        try:
            destination.save(options, Provenance())
            break
        except InputError as error:
            messages.append(str(error))
        assert files() == before
    assert len(messages) >= 3
    assert all("No space left" in each for each in messages)
    assert stored(destination.folder)["lm_weight"] == 2
