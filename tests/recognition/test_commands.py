"""Grammars and n-best lists, from a model's outputs to the command's."""

import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from commands import ctcasr
from ctc_enumeration import labellings, random_log_probs, spoken

from ctcasr import InputError, Recognizer
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.models.folder import LEXICON
from ctcasr.recognition import Decoder, load_decoder
from ctcasr.recognition.alternatives import NBest
from ctcasr.recognition.inference import Segment
from ctcasr.serving.phrase_list import decoder_for
from ctcasr.text import Normalizer

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")
LETTERS = [*"abcdefghijklmnopqrstuvwxyz' ", "_"]


def model_of(tokens, units="chars", folder=None, language=None):
    """All of a model but its network."""
    return SimpleNamespace(
        vocabulary=Vocabulary(tokens, blank=-1),
        normalizer=Normalizer(language=language),
        units=units,
        folder=folder,
        frame_seconds=0.04,
        frame_offset=0.0,
    )


def heard(decoder, names, tokens=LETTERS):
    return decoder.text(decoder.decode([spoken(tokens, names)])[0].words)


def test_words_are_said_as_the_model_learnt_them_and_come_out_as_written():
    phrases = ["Don’t stop!", "Set it to 21 - quickly", "5% done"]
    decoder = load_decoder(model_of(LETTERS, language="en"), "auto", {"grammar": phrases})
    said = "don't stop", "set it to twenty one quickly", "five percent done"
    assert [heard(decoder, x) for x in said] == ["Don’t stop!", "Set it to 21 quickly", "5% done"]
    for phrase, word in ("up 21", "21"), ("salt & pepper", "&"):
        with pytest.raises(InputError, match=f"phrase 1: the model cannot spell '{word}'"):
            load_decoder(model_of(LETTERS), "auto", {"grammar": [phrase]})
    with pytest.raises(InputError, match=r"no use for decoder\.beam_size"):
        load_decoder(model_of(LETTERS), "auto", {"grammar": ["go"], "beam_size": 3})


def test_another_sentence_may_follow_a_pause_of_a_second():
    decoder = load_decoder(model_of(LETTERS), "auto", {"grammar": ["stop", "go on"]})
    assert heard(decoder, ("_" * 13).join(["stop", "hello", "go on"])) == "stop [unk] go on"
    assert heard(decoder, ("_" * 10).join(["stop ", "go on"])) == "[unk]"
    assert heard(decoder, ("_" * 13).join(["go ", "on"])) == "go on"


def test_a_phone_model_uses_its_own_lexicon(tmp_path):
    tokens = ["g", "n", "ow", "h#", "_"]
    (tmp_path / LEXICON).write_text("go g ow\nno n ow\n")
    model = model_of(tokens, "phones", tmp_path)
    decoder = load_decoder(model, "auto", {"grammar": ["Go"]})
    assert [heard(decoder, ["h#", x, "ow", "h#"], tokens) for x in "gn"] == ["Go", "[unk]"]
    with pytest.raises(InputError, match=r"cannot spell 'gn'\. Give a lexicon"):
        load_decoder(model, "auto", {"grammar": ["gn"]})


@pytest.mark.parametrize(("rest", "other"), [([], "go"), (["[unk]"], "[unk]")])
def test_a_phone_models_phrase_list_is_spelt_by_its_own_lexicon(tmp_path, caplog, rest, other):
    tokens = ["g", "n", "ow", "h#", "_"]
    model = model_of(tokens, "phones", tmp_path)
    with pytest.raises(InputError, match="a phone model needs lexicon=FILE"):
        decoder_for(["go", *rest], model, Decoder(model.vocabulary))
    (tmp_path / LEXICON).write_text("go g ow\nno n ow\n")
    decoder = decoder_for(["go", "n", *rest], model, Decoder(model.vocabulary))
    assert "cannot spell 'n'" in caplog.text  # which is a phone, but no word
    assert [heard(decoder, ["h#", x, "ow", "h#"], tokens) for x in "gn"] == ["go", other]


def test_a_phrase_list_has_its_words_in_any_order_and_skips_unknown_ones(caplog):
    model = model_of(LETTERS)
    usual = Decoder(model.vocabulary)
    decoder = decoder_for(["One two ሰላም three", "[unk]"], model, usual)
    assert "cannot spell 'ሰላም'" in caplog.text
    said = "three one", "give me two please", "someone else"
    assert [heard(decoder, x) for x in said] == ["three one", "[unk] two [unk]", "[unk]"]
    assert heard(decoder_for(["ሰላም", "[unk]"], model, usual), "one") == "[unk]"
    assert heard(decoder_for(["ሰላም on"], model, usual), "one") == "on"


def test_the_alternatives_of_several_segments_are_the_best_combinations():
    model = model_of(["a", "b", "_"])
    model.vocabulary = Vocabulary(["▁a", "▁b", "_"], blank=-1)
    outputs = [random_log_probs(seed, 3, 3).astype("f") for seed in range(3)]
    best = NBest(model, Decoder(model.vocabulary), 6)
    for at, log_probs in enumerate(outputs):
        best.add(Segment(3 * at, log_probs, np.zeros(3), np.full(3, -1)))
    ranked = sorted(
        (-sum(score for _, score in parts), model.vocabulary.text(sum((x for x, _ in parts), ())))
        for parts in itertools.product(*(labellings(each, 2).items() for each in outputs))
    )
    expected = {}
    for cost, text in ranked:
        expected.setdefault(text, -cost)
    found = best.transcript(1.0).alternatives
    assert [x.text for x in found] == [*expected][:6]
    assert [x.score for x in found] == pytest.approx([*expected.values()][:6], abs=1e-3)


def test_a_grammar_from_the_command_and_live(demo_run, dictation, tmp_path):
    samples, texts, spans = dictation
    soundfile.write(audio := tmp_path / "talk.wav", samples, 16000)
    (grammar := tmp_path / "commands.txt").write_text("\n".join(texts[::2]))
    expected = [texts[0], "[unk]", texts[2], "[unk]", texts[4]]
    command = "transcribe", f"model={demo_run}", audio, "format=json"
    whole = ctcasr(*command, f"decoder.grammar={grammar}").json()
    assert whole["text"] == " ".join(expected)
    unknown = next(each for each in whole["words"] if each["word"] == "[unk]")
    assert (unknown["start"], unknown["end"]) == pytest.approx(spans[1], abs=0.4)

    listed = f"decoder.grammar=[{','.join(texts[::2])}]"
    lines = ctcasr(*command, listed, "live=true", "nbest=2").stdout.splitlines()
    assert [x["text"] for x in map(json.loads, lines)] == expected
    assert [x["text"] for x in json.loads(lines[0])["alternatives"]] == [texts[0], "[unk]"]

    grammar.write_text("#JSGF V1.0;\npublic <a> = <b>;")
    refused = ctcasr(*command, f"decoder.grammar={grammar}")
    assert (refused.status, "commands.txt, line 2" in refused.stderr) == (2, True)


def test_nbest_without_a_grammar(demo_run, clear):
    recognizer, samples = Recognizer.load(demo_run), clear[0].read(16000)
    found = recognizer.transcribe(samples, 16000, nbest=5)
    assert found.text == found.alternatives[0].text == clear[0].text
    assert len({each.text for each in found.alternatives}) == 5
    assert sorted(found.alternatives, key=lambda each: -each.score) == found.alternatives
    assert all(x.text.split() == [w.word for w in x.words] for x in found.alternatives)
    assert recognizer.transcribe(samples, 16000).alternatives == []
    with pytest.raises(InputError, match="nbest must be a whole number from 1"):
        recognizer.stream(nbest=0)
    assert "format must be json" in ctcasr("transcribe", "model=x", "a.wav", "nbest=2").stderr
