"""Streams, with a model that streams and with one that does not."""

import io
import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from commands import ctcasr

from ctcasr import InputError, NgramModel, Recognizer, error_rate

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@pytest.fixture(params=["streams", "whole"])
def run(request, demo_run, streaming_run):
    return streaming_run if request.param == "streams" else demo_run


def heard(stream, samples, sizes):
    blocks = np.split(samples, np.cumsum(sizes))
    return [each for block in blocks for each in stream.feed(block)] + stream.finish()


def wer(texts, ended):
    return error_rate([" ".join(texts)], [" ".join(each.text for each in ended)]).wer


def test_utterances_end_soon_and_in_their_places(run, dictation):
    (samples, texts, spans), stream = dictation, Recognizer.load(run).stream()
    ended, delays, partials = [], [], set()
    for first in range(0, len(samples), 320):
        for each in stream.feed(samples[first : first + 320]):
            ended.append(each)
            delays.append(first / 16000 - each.words[-1].end)
        partials.add(stream.partial)
    assert (stream.finish(), stream.partial, len(ended)) == ([], "", len(texts))
    assert wer(texts, ended) < 15
    assert max(delays) < 1.2
    for each, (start, end) in zip(ended, spans, strict=True):
        assert start - 0.1 <= each.words[0].start < each.words[-1].end <= end + 0.1
        assert any(x and each.text.startswith(x[:3]) for x in partials)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_the_blocks_sizes_change_nothing(run, dictation, rate):
    recognizer, samples = Recognizer.load(run), soxr.resample(dictation[0][:130000], 16000, rate)
    sizes = np.random.default_rng(0).choice([0, 1, 1, 50, 3000, 20000], 200)
    at_once = heard(recognizer.stream(rate), samples, [])
    assert heard(recognizer.stream(rate), samples, sizes) == at_once != []


def test_the_language_model_and_the_lexicon_apply(run, dictation):
    samples, texts, _ = dictation
    with_lm = Recognizer.load(run, lm=NgramModel.estimate(texts * 3, order=2), lm_weight=1)
    assert wer(texts, heard(with_lm.stream(), samples, [])) < 5

    word = texts[0].split()[0]
    stream, shown = Recognizer.load(run, lexicon={"WORD": [*word]}).stream(), set()
    for block in np.array_split(samples[:80000], 50):
        shown |= {x for each in stream.feed(block) for x in each.text.split()}
        shown |= {*stream.partial.split()[:-1]}
    assert shown == {"WORD"}


def test_speech_with_no_pause_is_cut_between_words(run, demo_corpus):
    spoken = demo_corpus.train[:8]
    samples = np.concatenate([each.read(16000) for each in spoken])
    ended = heard(Recognizer.load(run).stream(pause=5, max_seconds=4), samples, [])
    assert len(ended) >= len(samples) / 16000 / 4.5
    assert wer([each.text for each in spoken], ended) < 30


def test_utterances_end_in_noise(run, dictation):
    samples, texts, _ = dictation
    noise = np.random.default_rng(0).normal(0, samples.std() / 10, len(samples))
    assert len(Recognizer.load(run).stream().feed(samples + noise)) >= len(texts) - 1


@pytest.mark.parametrize("level", [0, 0.01])
def test_silence_and_hiss_give_no_words_and_are_not_kept(run, level):
    stream, rng = Recognizer.load(run).stream(), np.random.default_rng(0)
    tracemalloc.start()
    ended = [x for _ in range(40) for x in stream.feed(rng.normal(0, level, 16000))]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (ended, stream.finish()) == ([], [])
    assert held < 4 * 16000 * 25


def test_bad_blocks_are_refused_and_change_nothing(tiny_run):
    recognizer = Recognizer.load(tiny_run)
    stream = recognizer.stream(8000)
    for block, cause in [([np.nan], "NaN"), (b"ab", "floats"), (np.ones((2, 99)), "shape")]:
        with pytest.raises(InputError, match=cause):
            stream.feed(block)
    assert stream.finish() == stream.finish() == []
    with pytest.raises(InputError, match="finished"):
        stream.feed([0.0])
    for options in ({"sample_rate": 5}, {"pause": 0}, {"max_seconds": 1e9}):
        with pytest.raises(InputError, match=next(iter(options)).replace("_", ".")):
            recognizer.stream(**options)


def live(run, *settings, **options):
    command = [sys.executable, "-m", "ctcasr", "transcribe", f"model={run}", "live=true", "-"]
    return subprocess.Popen(
        [*command, *settings], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    )


@pytest.mark.parametrize("raw", [False, True])
def test_a_pipe_is_answered_while_it_is_open(streaming_run, dictation, raw):
    samples, _, spans = dictation
    soundfile.write(file := io.BytesIO(), samples, 16000, format="WAV")
    header, data = file.getvalue()[:44], file.getvalue()[44:]
    endless = header[:4] + b"\xff" * 4 + header[8:40] + b"\xff" * 4  # as ffmpeg writes to a pipe
    pause, last_word = (2 * round(16000 * x) for x in (spans[1][0], spans[1][1]))
    with live(streaming_run, "format=json", *["rate=16000"] * raw) as process:
        process.stdin.write(endless * (not raw) + data[:pause])
        process.stdin.flush()
        first = json.loads(process.stdout.readline())
        second = json.loads(process.communicate(data[pause:last_word])[0])
    assert process.returncode == 0
    ended = Recognizer.load(streaming_run).stream().feed(np.frombuffer(data, "<i2"))
    assert [first["text"], second["text"]] == [each.text for each in ended[:2]]


@pytest.mark.posix
def test_a_terminal_shows_partial_text_and_ctrl_c_ends_in_order(streaming_run, dictation):
    ours, theirs = os.openpty()
    data = (dictation[0][: round(16000 * dictation[2][0][1])] * 32767).astype("<i2").tobytes()
    environment, shown = os.environ | {"TERM": "xterm"}, b""
    with live(streaming_run, "rate=16000", stderr=theirs, env=environment) as process:
        os.close(theirs)
        process.stdin.write(data)
        process.stdin.flush()
        while b"\x1b[2m" + dictation[1][0][:1].encode() not in shown:  # in dim letters
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(BrokenPipeError):
            assert process.communicate(bytes(3200))[0].strip()
    os.close(ours)
    assert process.returncode == 0


def unread(pipe):
    import fcntl
    import termios

    return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


@pytest.mark.posix
def test_sigterm_ends_a_stalled_pipe_and_keeps_its_last_words(streaming_run, dictation):
    data = (dictation[0][: round(16000 * dictation[2][1][1]) | 1] * 32767).astype("<i2").tobytes()
    with live(streaming_run, "rate=16000") as process:
        process.stdin.write(data)
        process.stdin.flush()
        process.stdout.readline()
        while unread(process.stdin):
            time.sleep(0.05)
        process.terminate()
        assert process.wait(60) == 0
        assert process.stdout.read().strip()


def test_the_microphone_is_heard_until_it_stops(streaming_run, dictation, monkeypatch):
    @contextmanager
    def input_stream(callback, **_):
        for block in np.array_split(soxr.resample(dictation[0], 16000, 48000)[:, None], 99):
            callback(block, len(block), None, SimpleNamespace(input_overflow=False))
        yield SimpleNamespace(samplerate=48000.0)

    fake = SimpleNamespace(InputStream=input_stream, PortAudioError=ZeroDivisionError)
    monkeypatch.setitem(sys.modules, "sounddevice", fake)
    finished = ctcasr("transcribe", f"model={streaming_run}", "live=true")
    assert error_rate(dictation[1], finished.stdout.splitlines()).wer < 15
    assert "unplugged" in finished.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["live=true"], "pip install sounddevice"),
        (["live=true", __file__], "rate=16000"),
        (["live=true", "format=srt", "-"], "text, json or ctm"),
        (["live=true", "a.wav", "b.wav"], "one input"),
        (["rate=8000", "a.raw"], "live=true"),
    ],
)
def test_live_says_what_it_needs(tiny_run, monkeypatch, settings, message):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    finished = ctcasr("transcribe", f"model={tiny_run}", *settings)
    assert (finished.status, message in finished.stderr) == (2, True)
