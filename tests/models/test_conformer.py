import numpy as np
import pytest
import torch
from commands import ctcasr, run_config

from ctcasr import Recognizer, Trainer
from ctcasr.models.encoders.conformer import Conformer, _Attention

SMALL = {"channels": 4, "layers": 2, "width": 16, "heads": 2, "kernel": 5}


@pytest.mark.parametrize("changes", [{}, {"channels": 0, "stride": 4}])
def test_padding_changes_nothing(changes):
    torch.manual_seed(0)
    encoder, features = Conformer(12, **SMALL | changes).eval(), torch.randn(3, 50, 12)
    frames, counts = encoder(features, lengths := torch.tensor([50, 1, 23]))
    for row, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        alone, _ = encoder(features[row : row + 1, :length], length[None])
        torch.testing.assert_close(frames[row, :count], alone[0], atol=1e-5, rtol=0)


def test_a_narrow_one_runs_in_bfloat16():
    """With time as an image's width, oneDNN's convolution never returned at these sizes."""
    torch.manual_seed(0)
    encoder = Conformer(12, **SMALL | {"kernel": 15}).eval()
    inputs = torch.randn(2, 270, 12), torch.tensor([270, 200])
    with torch.autocast("cpu", torch.bfloat16):
        halved, _ = encoder(*inputs)
    torch.testing.assert_close(halved.float(), encoder(*inputs)[0], atol=0.1, rtol=0)


def test_attention_knows_only_how_far_apart_frames_are():
    torch.manual_seed(0)
    attention, frames, kept = _Attention(16, 2), torch.randn(1, 9, 16), torch.ones(1, 9, dtype=bool)

    def at(times):
        angles = times[:, None] * torch.tensor([1, 0.3, 0.1, 0.01])
        return attention(frames, kept, (angles.cos(), angles.sin()))

    torch.testing.assert_close(at(torch.arange(9.0) + 40), at(torch.arange(9.0)), atol=1e-5, rtol=0)
    assert not torch.allclose(at(2 * torch.arange(9.0)), at(torch.arange(9.0)), atol=1e-3)


def test_the_published_recipe_has_the_published_size():
    settings = dict(run_config({"recipe": "librispeech_conformer"}).settings.encoder)
    assert settings.pop("name") == "conformer"
    with torch.device("meta"):
        weights = sum(x.numel() for x in Conformer(80, **settings).parameters())
    assert 26e6 < weights < 31e6


def test_intermediate_ctc_trains_the_lower_half_through_the_output_layer(small_manifest, tmp_path):
    settings = {f"encoder.{key}": x for key, x in SMALL.items()} | {"encoder": "conformer"}
    settings |= {"data.root": small_manifest, "train.epochs": 1, "train.weight_decay": 0}
    runs = [
        Trainer(settings=settings | {"out": tmp_path / name} | changes).fit().recognizer.module
        for name, changes in [
            ("still", {"train.learning_rate": 1e-20}),
            ("middle", {"train.intermediate_ctc": 1}),
        ]
    ]
    for (name, before), after in zip(runs[0].named_parameters(), runs[1].parameters(), strict=True):
        if name.endswith("weight"):
            assert torch.allclose(before, after, atol=1e-7, rtol=0) == (".layers.1." in name), name
    refused = ctcasr(
        "train", f"data.root={small_manifest}", f"out={tmp_path}/x", "train.intermediate_ctc=0.3"
    )
    assert (refused.status, "such as the Conformer" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_it_learns_exports_and_takes_long_audio(small_manifest, tmp_path):
    pytest.importorskip("onnxruntime")
    sizes = [f"encoder.{key}={x}" for key, x in (SMALL | {"width": 48, "layers": 1}).items()]
    data, out = f"data.root={small_manifest}", f"out={tmp_path}/run"
    settings = ["train.epochs=12", "train.batch_seconds=4", "train.learning_rate=0.01"]
    settings += [f"augment.{key}=0" for key in ("tempo", "warp", "frequency_masks", "time_mask_ms")]
    assert ctcasr("train", "encoder=conformer", *sizes, data, out, *settings).status == 0
    learnt = ctcasr("evaluate", f"model={tmp_path}/run", data, "data.split=train", "format=json")
    assert learnt.json()["cer"] < 60
    exported = ctcasr("export", f"model={tmp_path}/run", f"out={tmp_path}/onnx")
    assert exported.status == 0, exported.stderr
    noise = np.random.default_rng(0).normal(0, 0.1, 16000 * 70)
    ours, theirs = (Recognizer.load(tmp_path / name) for name in ("run", "onnx"))
    expected = ours.log_probs(noise, 16000)
    assert len(expected) == pytest.approx(70 / 0.03, abs=1)
    np.testing.assert_allclose(theirs.log_probs(noise, 16000), expected, atol=1e-3)
