"""That training learns, on synthetic speech and on real."""

import json

import pytest
from commands import FOR_TONES, ctcasr
from tiny_models import save_encoder

pytestmark = pytest.mark.slow


def test_the_demo_learns_unseen_sentences(demo_run):
    results = json.loads((demo_run / "results.json").read_bytes())
    assert results["test"]["wer"] < 15
    assert results["test"]["demo"]
    assert ctcasr("evaluate", f"model={demo_run}", "format=json").json() == results["test"]


@pytest.mark.parametrize(
    "settings",
    [
        "train.optimizer=adamw train.consistency=0.2 train.prior_scale=0.1 encoder.cells=16",
        "encoder=conformer encoder.width=16 encoder.layers=2 train.intermediate_ctc=0.3",
        "encoder=graves encoder.cells=16 train.optimizer=sgd train.learning_rate=0.3",
    ],
)
def test_each_encoder_and_optimiser_learns_a_list_of_single_words(
    settings, tones_manifest, tmp_path
):
    """No transcript has a space, and yet the letters of a word must come out as one word."""
    small = "train.epochs=12", "encoder.layers=1"
    ctcasr(
        "train",
        f"data.root={tones_manifest}",
        f"out={tmp_path}",
        *FOR_TONES,
        *small,
        *settings.split(),
    )
    assert json.loads((tmp_path / "results.json").read_bytes())["test"]["cer"] < 20


def test_a_bilstm_learns_over_a_frozen_encoder(tones_manifest, tmp_path):
    save_encoder(tmp_path / "whisper", "whisper")
    places = f"init={tmp_path}/whisper", f"data.root={tones_manifest}", f"out={tmp_path}/run"
    ctcasr("train", "+recipe=frozen", *places, *FOR_TONES, "train.steps=120", "train.cache=null")
    assert json.loads((tmp_path / "run" / "results.json").read_bytes())["test"]["cer"] < 20


def test_the_kept_weights_are_the_best_on_dev(demo_run):
    epochs = list(map(json.loads, (demo_run / "metrics.jsonl").read_text().splitlines()))
    dev = json.loads((demo_run / "results.json").read_bytes())["dev"]
    assert dev["wer"] == min(epoch["dev_wer"] for epoch in epochs)


def test_timit_without_a_root_learns_the_demos_phones_and_says_so(tmp_path):
    finished = ctcasr("train", "+recipe=timit", f"out={tmp_path}", "train.epochs=2")
    assert "THIS IS A DEMO" in finished.stderr
    assert "+recipe=timit data.root=" in finished.stderr
    assert "test of the synthetic demo corpus: PER" in finished.stdout
    phones = json.loads((tmp_path / "results.json").read_bytes())["test"]
    assert phones["unit"] == "phone"
    assert phones["per"] < 20

    lexicon = f"decoder.lexicon={tmp_path}/model/lexicon.txt"
    words = ctcasr("evaluate", f"model={tmp_path}", lexicon, "format=json").json()
    assert words["unit"] == "word"
    assert words["wer"] < 30


def test_an4_is_learnt_and_a_language_model_helps(real_data, tmp_path):
    data, model = f"data.root={real_data}/an4", f"model={tmp_path}/run"
    # Characters, as the recipe's pieces are whole words and leave no spelling to correct.
    small = "text.units=chars", "encoder.cells=96", "encoder.channels=16", "train.epochs=8"
    small += "augment.sway=0", "augment.colour_db=0", "augment.babble=0"  # these need many epochs
    assert ctcasr("train", "+recipe=an4", data, f"out={tmp_path}/run", *small).status == 0
    greedy = ctcasr("evaluate", model, data, "format=json").json()
    assert (greedy["utterances"], greedy["reference_length"], greedy["demo"]) == (130, 773, False)
    assert greedy["cer"] < 35

    ctcasr("lm", real_data / "an4", f"out={tmp_path}/lm.arpa")
    ctcasr("tune", model, data, f"decoder.lm={tmp_path}/lm.arpa", "decoder.beam_size=32")
    assert ctcasr("evaluate", model, data, "format=json").json()["wer"] < 0.8 * greedy["wer"]


def test_word_pieces(demo_corpus, tmp_path):
    pieces = "text.units=pieces", "text.pieces=64", "encoder.stride=4", "train.epochs=3"
    ctcasr("train", f"out={tmp_path}", *pieces)
    tokens = json.loads((tmp_path / "model" / "model.json").read_bytes())["tokens"]
    assert {"▁", "a", "an", "▁s"} <= set(tokens)
    assert len(tokens) <= 64
    model = f"model={tmp_path}"
    greedy = ctcasr("evaluate", model, "format=json").json()
    assert greedy["cer"] < 40

    ctcasr("lm", demo_corpus.root, "units=pieces", "order=4", model, f"out={tmp_path}/lm.bin")
    searched = ctcasr("evaluate", model, f"decoder.lm={tmp_path}/lm.bin", "format=json").json()
    assert searched["wer"] < 0.8 * greedy["wer"]
