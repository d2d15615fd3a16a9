import importlib.util
import json
import runpy
import shutil
import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
import torch
from commands import ctcasr
from tiny_models import MMS_TOKENS, TOKENS, save_mms, save_tiny

from ctcasr import InputError, Recognizer
from ctcasr.models import load_model
from ctcasr.models.loading import load_pretrained

transformers = pytest.importorskip("transformers")

WAVEFORM = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)


@pytest.fixture
def folder(published):
    return published()


@pytest.mark.parametrize(
    "kind",
    [
        *("wav2vec2", "mms", "hubert", "wavlm", "unispeech", "unispeech-sat", "data2vec-audio"),
        "wav2vec2-conformer",  # which is not taken apart
    ],
)
def test_log_probs_and_greedy_text_are_transformers_own(published, kind):
    processor = transformers.AutoProcessor.from_pretrained(folder := published(kind))
    inputs = processor(WAVEFORM, sampling_rate=16000, return_tensors="pt")
    logits = transformers.AutoModelForCTC.from_pretrained(folder)(**inputs).logits[0].detach()
    recognizer = Recognizer.load(folder, device="cpu")
    assert (recognizer.tokens, recognizer.blank) == (TOKENS, 0)
    np.testing.assert_allclose(
        recognizer.log_probs(WAVEFORM, 16000), logits.log_softmax(1), atol=1e-4
    )
    words = recognizer.transcribe(WAVEFORM, sample_rate=16000).text.split()
    assert words == processor.decode(logits.argmax(1)).split() != []


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("wav2vec2", "wavlm", "data2vec-audio", "wav2vec2-conformer")),
        ("hubert", {"conv_pos_batch_norm": True}),
    ],
)
def test_the_module_ignores_padding_and_passes_gradients(published, kind, options):
    module = Recognizer.load(published(kind, **options), device="cpu").module
    for name, weight in module.named_parameters():
        if name.endswith("bias"):  # They begin as zeros, which would hide a leak.
            weight.data.normal_(generator=torch.Generator().manual_seed(0))
    waveforms = torch.tensor(WAVEFORM).repeat(2, 1)
    (padded, lengths), (alone, _) = module(waveforms, [16000, 6000]), module(waveforms[1:], [6000])
    torch.testing.assert_close(padded[: lengths[1], 1], alone[:, 0], atol=1e-4, rtol=0)
    padded[:, :, 0].sum().backward()
    assert all(x.grad.any() for n, x in module.named_parameters() if "feature_projection" in n)


def test_stride_short_audio_and_batches(folder):
    model = load_model(folder)
    assert model.frame_seconds == pytest.approx(320 / 16000)
    short, _ = model.log_probs([WAVEFORM[:10], WAVEFORM])
    np.testing.assert_array_equal(short, model.log_probs([WAVEFORM[:10]])[0])


def test_tune_makes_a_folder_that_stands_alone(folder, small_manifest, tmp_path):
    data = f"data.root={small_manifest}"
    ctcasr("lm", small_manifest, f"out={tmp_path}/lm.arpa")
    lm = f"decoder.lm={tmp_path}/lm.arpa", "decoder.beam_size=2"
    tuned = ctcasr("tune", f"model={folder}", data, *lm, f"out={tmp_path}/tuned", "format=json")
    (tmp_path / "lm.arpa").unlink()
    again = ctcasr("evaluate", f"model={tmp_path}/tuned", data, "data.split=dev", "format=json")
    figures = again.json()
    del figures["learnt_from"]  # which evaluate alone gives
    assert figures.items() <= tuned.json().items()


def test_a_model_without_an_output_layer_is_refused(folder, tmp_path):
    transformers.Wav2Vec2Model.from_pretrained(folder).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no trained output layer"):
        load_model(tmp_path)


def test_the_blank_is_the_one_that_the_model_learnt(tmp_path):
    """As in a model converted from fairseq, whose config names the pad token all the same."""
    network = transformers.AutoModelForCTC.from_pretrained(save_tiny(tmp_path))
    network.lm_head.bias.data[TOKENS.index("<s>")] = 10
    network.save_pretrained(tmp_path)
    assert Recognizer.load(tmp_path).blank == TOKENS.index("<s>")


def test_the_tokenizers_delimiter_and_case_are_followed(tmp_path):
    tokens = [*TOKENS[:4], "E", "_", *TOKENS[6:]]
    spelling = {"word_delimiter_token": "_", "do_lower_case": True}
    recognizer = Recognizer.load(save_tiny(tmp_path, tokens=tokens, spelling=spelling))
    waveform = np.tile(WAVEFORM, 3) * np.linspace(0, 1, 48000, dtype="f")
    best = recognizer.log_probs(waveform, 16000).argmax(axis=1)
    spelt = "".join(tokens[unit] for unit, _ in groupby(best) if unit)
    expected = spelt.lower().replace("_", " ").split()
    assert len(expected) > 1
    load_model(tmp_path).save(tmp_path / "copy")  # as tune does
    for each in (recognizer, Recognizer.load(tmp_path / "copy")):
        assert each.transcribe(waveform, 16000).text.split() == expected


@pytest.mark.parametrize("layers", [1, 3])
def test_times_do_not_drift_under_add_adapter(tmp_path, layers):
    model = load_model(save_tiny(tmp_path, add_adapter=True, num_adapter_layers=layers))
    [minute] = model.log_probs([np.tile(WAVEFORM, 60)])
    assert len(minute) * model.frame_seconds == pytest.approx(60, abs=model.frame_seconds)


def test_mms_takes_its_language_by_either_name(published):
    pytest.importorskip("babel")
    source = published("mms")
    theirs = transformers.AutoModelForCTC.from_pretrained(
        source, target_lang="amh", ignore_mismatched_sizes=True
    )
    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    logits = theirs(**extractor(WAVEFORM, sampling_rate=16000, return_tensors="pt")).logits[0]
    for ours in (Recognizer.load(f"{source}:amh"), Recognizer.load(source, language="am")):
        assert ours.tokens == MMS_TOKENS["amh"]
        expected = logits.detach().log_softmax(1)
        np.testing.assert_allclose(ours.log_probs(WAVEFORM, 16000), expected, atol=1e-4)
    with pytest.raises(InputError, match=r"latin.*cyrillic|cyrillic.*latin"):
        Recognizer.load(source, language="sr")
    with pytest.raises(InputError, match="no one adapter for the language xyz"):
        Recognizer.load(f"{source}:xyz")


@pytest.mark.slow
def test_a_revision_is_taken_from_the_hubs_cache(tmp_path, monkeypatch):
    cached = tmp_path / "models--lab--tiny"
    (cached / "refs").mkdir(parents=True)
    (cached / "snapshots").mkdir()
    for name, commit, tokens in [("main", "a" * 40, TOKENS), ("v1", "b" * 40, TOKENS[:9])]:
        (cached / "refs" / name).write_text(commit)
        save_tiny(cached / "snapshots" / commit, tokens=tokens, vocab_size=len(tokens))
    code = "from ctcasr import Recognizer as R; print(len(R.load('lab/tiny@v1').tokens))"
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "9"


def test_a_models_own_language_model_is_mentioned(tmp_path, small_manifest):
    (own := save_tiny(tmp_path) / "language_model").mkdir()
    (own / "attrs.json").write_text('{"alpha": 0.7, "beta": 1.5}')
    ctcasr("lm", small_manifest, f"out={own}/3gram.arpa")
    said = ctcasr("evaluate", f"model={tmp_path}", f"data.root={small_manifest}").stderr
    assert f"decoder.lm={own / '3gram.arpa'} decoder.lm_weight=0.7 decoder.word_bonus=1.5" in said


def test_a_torch_that_transformers_disowns_is_named(monkeypatch):
    monkeypatch.setattr(sys.modules["transformers"], "is_torch_available", lambda: False)
    with pytest.raises(InputError, match="needs a later torch"):
        runpy.run_path(importlib.util.find_spec("ctcasr.models.pretrained.hub").origin)


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_folder_does_not_choose_the_code_of_its_attention(folder, tmp_path, key):
    """transformers takes some such names for a package to fetch and import."""
    config = shutil.copytree(folder, tmp_path / "theirs") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: "unknown"}))
    load_pretrained(config.parent, {}).network.save(tmp_path / "ours")
    stored = json.loads((description := tmp_path / "ours/model.json").read_text())
    stored["encoder"]["config"][key] = "unknown"
    description.write_text(json.dumps(stored))
    for each in (config, description):
        assert len(load_model(each.parent).log_probs([WAVEFORM])[0]) == 49


@pytest.mark.parametrize(
    ("card", "language"),
    [
        ("---\nlanguage: en\n---\nText", "en"),
        ("\ufeff---\r\ntags: [asr]\r\nlanguage:\r\n- no\r\n---\r\n", "no"),
        ("---\nlanguage: [sv-SE]\n---", "sv-SE"),
        ("---\nlanguage: [en, de]\n---", None),
        ("---\nlanguage: multilingual\n---", None),
        ("---\nlanguage: [[en]]\n---", None),
        ("---\n: [\n---", None),
        ("language: en", None),
    ],
)
def test_a_models_card_gives_its_language(tmp_path, card, language):
    pytest.importorskip("unicode_rbnf")
    (save_tiny(tmp_path / "m") / "README.md").write_bytes(card.encode())
    model = load_model(tmp_path / "m")
    assert model.normalizer.language == language
    if language == "no":
        model.save(tmp_path / "copy")
        assert load_model(tmp_path / "copy").normalizer.language == "no"


def test_an_adapter_gives_the_language_and_the_user_has_the_last_word(tmp_path):
    pytest.importorskip("unicode_rbnf")
    path = save_mms(tmp_path / "m")
    assert load_model(f"{path}:srp-script_latin").normalizer.language == "srp-Latn"
    assert load_model(path).normalizer("1, 5") == "one five"
    assert Recognizer.load(f"{path}:eng", language="de")._model.normalizer("1") == "eins"
