"""What the folders in tests/released do not show of the migrations."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml
from commands import run_config

from ctcasr import InputError
from ctcasr.audio.settings import AugmentSettings
from ctcasr.files import migrations
from ctcasr.models import load_model
from ctcasr.recognition.tuned import is_tuned

RELEASED = Path(__file__).parents[1] / "released/format-2"


def test_a_model_that_is_saved_again_keeps_its_tuned_decoder_until_it_changes(tmp_path):
    """As when a run goes on, and its best epoch is still an earlier one."""
    model = load_model(folder := shutil.copytree(RELEASED / "tuned/model", tmp_path / "model"))
    model.save(folder)
    assert is_tuned(folder)
    model.output.bias.data += 1
    model.save(folder)
    assert not is_tuned(folder)
    assert load_model(folder).output.bias.equal(model.output.bias)


def test_top_layers_become_freeze():
    stored = yaml.safe_load((path := RELEASED / "adapters/config.yaml").read_bytes())
    stored["encoder"]["top_layers"], stored["overrides"]["encoder.top_layers"] = 2, "2"
    stored["train"]["freeze"] = 0.4  # which had no effect
    config = migrations.RUN_CONFIG.migrated(stored, path)
    assert (config["train"]["freeze"], config["overrides"]["train.freeze"]) == (-2, "-2")
    assert "top_layers" not in str(config)
    with pytest.raises(InputError, match=r"train\.freeze=-N"):
        run_config({"init": "lab/tiny", "encoder.method": "layers", "encoder.top_layers": "2"})


def test_a_stored_run_goes_on_with_the_noise_that_it_had():
    stored = yaml.safe_load((path := RELEASED / "stopped/config.yaml").read_bytes())
    augment = AugmentSettings(**migrations.RUN_CONFIG.migrated(stored, path)["augment"])
    assert (augment.noise, augment.reverb, augment.noise_events) == (0, 0, 0)


def test_a_plug_ins_weights_keep_their_names():
    weights = {"encoder.layers.0.ahead.weight_ih_l0": torch.zeros(1)}
    assert migrations.renamed_weights(weights).keys() == weights.keys()
