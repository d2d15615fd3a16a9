import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from ctcasr import InputError
from ctcasr.audio.settings import FeatureSettings
from ctcasr.cpu import lstm
from ctcasr.devices import choose_device
from ctcasr.models import load_model
from ctcasr.models.network import ModelConfig, Network

GRAVES = {"name": "graves", "cepstra": 5, "deltas": 2, "noise": 0.6, "layers": 2, "cells": 8}


def make(channels=4, stride=3, mels=13, kernel=5, encoder=None, cells=16):
    torch.manual_seed(0)
    sizes = {"channels": channels, "stride": stride, "layers": 2, "cells": cells, "kernel": kernel}
    encoder = encoder | {"cells": cells} if encoder else {"name": "bilstm", **sizes, "dropout": 0.1}
    features = FeatureSettings(16000, mels, 25, 10)
    return Network(ModelConfig(encoder, features, "chars", [" ", "é", "<blank>"], False)).eval()


@pytest.fixture(params=[8, 16])
def cells(request, monkeypatch):
    """A hidden size that goes to torch's LSTM, and one that goes to our kernel on any machine."""
    calls, run = [], lstm.run
    monkeypatch.setattr(lstm, "_MOST_THREADS", 1000)
    monkeypatch.setattr(lstm, "run", lambda *arguments: calls.append(1) or run(*arguments))
    yield request.param
    assert bool(calls) == (request.param == 16)


@pytest.mark.parametrize(
    "options",
    [{"channels": channels, "stride": stride} for channels in (0, 4) for stride in (1, 2, 3, 4)]
    + [{"encoder": GRAVES, "stride": 1}],
)
def test_output_does_not_depend_on_the_batch_or_its_padding(options, cells):
    network, stride = make(**options, cells=cells), options["stride"]
    lengths = torch.tensor([17, 1, 30, 12, 29, 2])
    features = torch.randn(6, 35, 13) * 5  # the padding is noise too
    together, frames, _ = network(features, lengths)
    assert frames.tolist() == [-(-length // stride) for length in lengths.tolist()]
    for n, length in enumerate(lengths):
        alone = network(features[n : n + 1, :length], length[None]).log_probs
        torch.testing.assert_close(together[: frames[n], n], alone[:, 0], atol=1e-5, rtol=0)
    torch.testing.assert_close(together.exp().sum(dim=2), torch.ones(together.shape[:2]))


def test_layers_equal_torchs_packed_bidirectional_lstm(cells):
    encoder = make(kernel=0, cells=cells).encoder
    features, lengths = torch.randn(3, 20, 13), torch.tensor([11, 20, 4])
    frames, short = encoder.front(features, lengths)
    for layer in encoder.layers:
        packed = nn.LSTM(2 * cells, cells, bidirectional=True)
        backward = {f"{name}_reverse": x for name, x in layer.backward_lstm.state_dict().items()}
        packed.load_state_dict(layer.forward_lstm.state_dict() | backward)
        rows = nn.utils.rnn.pack_padded_sequence(layer.norm(frames), short, enforce_sorted=False)
        frames = frames + nn.utils.rnn.pad_packed_sequence(packed(rows)[0])[0]
    spoken = torch.arange(len(frames))[:, None] < short
    ours = encoder(features, lengths)[0].transpose(0, 1)
    torch.testing.assert_close(ours[spoken], encoder.norm(frames)[spoken])


def test_the_2006_network_has_the_papers_size():
    """114,662 weights. It has 600 peepholes, and torch has 800 second biases."""
    encoder = GRAVES | {"cepstra": 13, "deltas": 1, "layers": 1, "cells": 100}
    features = FeatureSettings(16000, 26, 10, 5)
    network = Network(ModelConfig(encoder, features, "phones", list(map(str, range(62))), False))
    assert sum(weight.numel() for weight in network.parameters()) == 114_662 - 600 + 800


def test_cepstra_and_deltas_are_torchaudios():
    torchaudio = pytest.importorskip("torchaudio")
    encoder, seen = make(encoder=GRAVES | {"deltas": 1}, cells=8).encoder, []
    encoder.lstms[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 0]))
    features = torch.randn(20, 13)
    encoder(features[None], torch.tensor([20]))
    cepstra = features @ torchaudio.functional.create_dct(5, 13, "ortho")
    both = torch.cat([cepstra, torchaudio.functional.compute_deltas(cepstra.T).T], dim=1)
    expected = (both - both.mean(0)) / both.std(0, correction=0)
    torch.testing.assert_close(seen[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_auto_picks_an_accelerator(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))  # its trial kernel
    assert choose_device("auto").type == chosen


def test_a_folder_gives_back_the_same_model(tmp_path):
    network = make()
    network.save(tmp_path)
    waveforms = [np.random.default_rng(n).normal(size=n).astype(np.float32) for n in (8000, 900)]
    loaded = load_model(tmp_path, "cpu")
    for got, wanted in zip(loaded.log_probs(waveforms), network.log_probs(waveforms), strict=True):
        np.testing.assert_array_equal(got, wanted)
    assert [len(output) for output in loaded.log_probs(waveforms)] == [17, 2]
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "model.safetensors"}
    assert (
        load_file(tmp_path / "model.safetensors").keys() == dict(network.named_parameters()).keys()
    )
    stored = json.loads((tmp_path / "model.json").read_bytes())
    assert (stored["format_version"], stored["blank"], stored["frame_seconds"]) == (3, 2, 0.03)


@pytest.mark.parametrize(
    ("name", "change", "says"),
    [
        ("model.json", lambda x: x[:40], r"model\.json is damaged"),
        ("model.json", lambda x: x.replace(b'"tokens"', b'"t"'), "its tokens are not"),
        ("model.json", lambda x: x.replace(b'version": 3', b'version": 9'), "Upgrade ctcasr"),
        ("model.json", lambda x: x.replace(b'cells": 16', b'cells": 17'), "safetensors does not"),
        ("model.safetensors", lambda x: x[:-9], r"model\.safetensors is damaged"),
    ],
)
def test_a_damaged_folder_names_the_file(tmp_path, name, change, says):
    make().save(tmp_path)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=says):
        load_model(tmp_path)


def test_what_is_no_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with pytest.raises(InputError, match="runs/typo is not a folder"):
        load_model("runs/typo")
    with pytest.raises(InputError, match=r"has no model\.json"):
        load_model("runs")
    with pytest.raises(InputError, match="device=gpu is not available"):
        choose_device("gpu")
