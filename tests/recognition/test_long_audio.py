from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from commands import ctcasr
from hypothesis import given, settings
from hypothesis import strategies as st

from ctcasr import Recognizer, error_rate
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.recognition import Decoder
from ctcasr.recognition.chunks import cut_chunks, with_lead_ins

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(1, 30_000), min_size=1, max_size=14), st.integers(500, 99_999))
def test_chunks_cover_the_audio_whatever_its_blocks(lengths, block):
    """Stretches of sound and of silence take turns, at 1000 samples a second."""
    loud = np.concatenate([np.full(n, place % 2) for place, n in enumerate(lengths)])
    waveform = (loud * np.random.default_rng(0).normal(size=len(loud))).astype(np.float32)
    chunks = list(cut_chunks(np.split(waveform, range(block, len(loud), block)), 1000, 30))
    assert [each[1:] for each in chunks] == [each[1:] for each in cut_chunks([waveform], 1000, 30)]
    assert (chunks[0].start, chunks[-1].end) == (0, -(-len(waveform) // 30))
    assert all(one.end == other.start for one, other in pairwise(chunks))
    for chunk in chunks:
        assert chunk.first <= chunk.start < chunk.end
        assert len(chunk.waveform) <= (40_000 if len(chunks) == 1 else 24_200)
        np.testing.assert_array_equal(
            chunk.waveform, waveform[chunk.first * 30 :][: len(chunk.waveform)]
        )


@pytest.mark.parametrize("pauses", [True, False])
def test_an_hour_of_planted_words_neither_drifts_nor_repeats(pauses):
    """The model hears "a" in a frame with a peak of 1, and a space in one with a peak of 2."""

    def log_probs(waveforms):
        peaks = [each[: len(each) // 40 * 40].reshape(-1, 40).max(axis=1) for each in waveforms]
        return [np.log(np.eye(3, dtype="f")[each.round().astype(int)] + 1e-6) for each in peaks]

    vocabulary = Vocabulary(["-", "a", " "], blank=0)
    timing = {"sample_rate": 1000, "frame_seconds": 0.04, "frame_offset": 0.02}
    model = SimpleNamespace(vocabulary=vocabulary, log_probs=log_probs, **timing)
    waveform = np.random.default_rng(0).uniform(-0.02, 0.02, 3_600_000)
    places = np.arange(20, len(waveform) - 200, 160)
    places = places[places % 9000 < 8000] if pauses else places
    waveform[places], waveform[places + 80] = 1, 2
    waveform[places + 40] = waveform[places + 120] = -1
    words = Recognizer(model, Decoder(vocabulary)).transcribe(waveform, 1000).words
    assert [word.word for word in words] == ["a"] * len(places)
    assert all(w.start <= time <= w.end for w, time in zip(words, places / 1000, strict=True))


@pytest.mark.parametrize("decoder", ["greedy", "beam"])
def test_a_long_talk_is_heard_as_its_sentences_are(demo_run, talk, decoder):
    recognizer, waveform = Recognizer.load(demo_run, decoder=decoder), soundfile.read(talk.path)[0]
    sentences = [waveform[round(a * 16000) : round(b * 16000)] for a, b in talk.spans]
    singly = error_rate(talk.texts, [recognizer.transcribe(x, 16000).text for x in sentences])
    heard = recognizer.transcribe(talk.path)
    assert error_rate([" ".join(talk.texts)], [heard.text]).wer < singly.wer + 3
    pauses = [(a + b) / 2 for (_, a), (b, _) in pairwise(talk.spans) if b - a > 0.3]
    assert not any(word.start < pause < word.end for word in heard.words for pause in pauses)
    assert all(any(a < (w.start + w.end) / 2 < b for a, b in talk.spans) for w in heard.words)
    assert all(one.end <= other.start for one, other in pairwise(heard.words))


def test_evaluate_cuts_a_long_utterance_up_too(demo_run, talk, tmp_path):
    (tmp_path / "m.tsv").write_text(f"audio\ttext\n{talk.path}\t{' '.join(talk.texts)}\n")
    figures = ctcasr("evaluate", f"model={demo_run}", f"data.root={tmp_path}/m.tsv", "format=json")
    heard = Recognizer.load(demo_run).transcribe(talk.path).text
    assert figures.json()["wer"] == pytest.approx(
        error_rate([" ".join(talk.texts)], [heard]).wer, abs=0.5
    )


def test_a_few_words_in_minutes_of_hiss(demo_run, clear):
    waveform = np.pad(clear[0].read(16000), (16000 * 61, 16000 * 45))
    waveform += np.random.default_rng(0).normal(0, 3e-4, len(waveform)).astype(np.float32)
    words = Recognizer.load(demo_run).transcribe(waveform, 16000).words
    assert len(words) == len(clear[0].text.split())
    assert 61 <= words[0].start < words[-1].end <= len(waveform) / 16000 - 45


@pytest.mark.parametrize("seconds", [1.8, 4])
def test_pauses_of_uneven_room_tone_give_no_words(demo_run, clear, seconds):
    """It varies too much to be judged stationary. Only the longer pause is a chunk of its own."""
    speech, rng = clear[0].read(16000), np.random.default_rng(0)
    waveform = np.tile(np.pad(speech, (round(16000 * seconds), 0)), 14)
    swell = 1 + 0.4 * np.sin(np.arange(len(waveform)) / 1500)
    waveform += (rng.normal(0, 3e-4, len(waveform)) * swell).astype(np.float32)
    words = Recognizer.load(demo_run).transcribe(waveform, 16000).words
    assert len(words) >= 13 * len(clear[0].text.split())
    assert all(word.end % (seconds + len(speech) / 16000) > seconds for word in words[:-1])


def test_a_faint_voice_is_not_taken_for_a_pause(demo_corpus):
    """It is 35 dB below the voice before it, and 10 dB above the noise."""
    led = []
    for utterance in demo_corpus.train[:30]:
        loud = np.resize(utterance.read(16000), 16000 * 10)
        waveform = np.concatenate([loud, loud / 56, 0 * loud, loud, loud])
        waveform += np.random.default_rng(0).normal(0, loud.std() / 177, len(waveform))
        chunks = with_lead_ins(cut_chunks([waveform[:-999]], 16000, 640), 16000, 640)
        led += [(x.start / 25, x.end / 25) for x in chunks if x.lead_in is not None]
    assert led
    assert [(start, end) for start, end in led if not 19.5 < start < end < 30.5] == []


@pytest.mark.parametrize("seconds", [3, 100])
@pytest.mark.parametrize("kind", ["zeros", "hiss", "rumble", "hum"])
def test_silence_gives_no_words(demo_run, seconds, kind):
    hiss = np.random.default_rng(0).normal(0, 0.003, 16000 * seconds)
    hum = 0.05 * np.sin(np.arange(len(hiss)) * 2 * np.pi * 50 / 16000) + hiss / 10
    sounds = {"zeros": 0 * hiss, "hiss": hiss, "rumble": hiss.cumsum() / 10, "hum": hum}
    assert Recognizer.load(demo_run).transcribe(sounds[kind], 16000).words == []
