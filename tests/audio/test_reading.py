from functools import partial

import numpy as np
import pytest
import soundfile
import torch

from ctcasr import InputError
from ctcasr.audio import audio_seconds, prepare_waveform, read_audio


def tone(rate, seconds=1.0, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 96000])
@pytest.mark.parametrize(
    ("kind", "width"),
    [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "DOUBLE"), ("FLAC", None), ("NIST", "PCM_16")],
)
def test_a_tone_is_the_same_tone_at_any_rate(tmp_path, rate, kind, width):
    soundfile.write(tmp_path / "a.WAV", tone(rate), rate, width, format=kind)
    waveform = read_audio(tmp_path / "a.WAV", 16000)
    assert (waveform.shape, waveform.dtype) == ((16000,), np.float32)
    np.testing.assert_allclose(waveform[400:-400], tone(16000)[400:-400], atol=1e-3)


def test_blocks_join_without_a_seam(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(44100, 14), 44100)
    waveform = read_audio(tmp_path / "a.wav", 16000)
    np.testing.assert_allclose(waveform[400:-400], tone(16000, 14)[400:-400], atol=1e-3)


def test_channels_and_segments(tmp_path):
    left, right = tone(16000), tone(16000, hertz=100)
    path = tmp_path / "a.wav"
    soundfile.write(path, np.stack([left, right], axis=1), 16000, "FLOAT")
    np.testing.assert_allclose(read_audio(path, 16000), (left + right) / 2, atol=1e-6)
    segment = read_audio(path, 16000, start=0.25, end=0.5, channel=2)
    np.testing.assert_allclose(segment, right[4000:8000], atol=1e-6)
    assert len(read_audio(path, 16000, start=0.5, end=1.01)) == 8000
    with pytest.raises(InputError, match=r"a\.wav has no channel 3"):
        read_audio(path, 16000, channel=3)
    for span in ({"start": 1.5}, {"end": 60.0}):
        with pytest.raises(InputError, match=r"a\.wav lasts 1\.00 s"):
            read_audio(path, 16000, **span)


def cut_flac(path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 32000)
    soundfile.write(path, noise, 16000, format="FLAC")
    path.write_bytes(path.read_bytes()[:20000])


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: soundfile.write(path, np.empty(0), 16000), "is empty"),
        (lambda path: path.write_text("not audio at all"), "is corrupt"),
        (cut_flac, "cut short"),
        (lambda path: soundfile.write(path, [0, np.nan], 16000, "FLOAT"), "NaN"),
        (lambda path: soundfile.write(path, np.zeros(10), 2), "sample rate of 2 Hz"),
        (lambda path: soundfile.write(path, np.zeros(15_000_000), 1000, "PCM_U8"), "4 hours"),
    ],
)
def test_a_bad_file_is_named(tmp_path, make, says):
    make(tmp_path / "bad é.wav")
    with pytest.raises(InputError, match=rf"bad é\.wav .*{says}"):
        read_audio(tmp_path / "bad é.wav", 16000)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: np.stack([x, x]),
        lambda x: np.stack([x, x], axis=1),
        lambda x: (x * 32768).astype(np.int16),
        lambda x: torch.tensor(x, requires_grad=True)[None],
    ],
)
def test_arrays_of_every_usual_form(form):
    waveform = prepare_waveform(form(tone(8000)), 8000, 16000)
    np.testing.assert_allclose(waveform[400:-400], tone(16000)[400:-400], atol=1e-3)


@pytest.mark.parametrize("samples", [[], np.zeros((100, 100)), [np.inf], ["a"], np.zeros((2, 0))])
def test_unusable_arrays(samples):
    with pytest.raises(InputError, match="The waveform"):
        prepare_waveform(samples, 16000, 16000)


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "NIST", "OGG", "MP3"])
def test_a_file_that_was_cut_short_is_named(tmp_path, kind):
    path = tmp_path / "cut"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, 160000), 16000, format=kind)
    read_audio(path, 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert len(read_audio(path, 16000, start=1, end=2)) == 16000
    for read in (partial(read_audio, sample_rate=16000), audio_seconds):
        with pytest.raises(InputError, match=r"cut seems to be cut short.*ffmpeg"):
            read(path)
    with pytest.raises(InputError, match="cut short"):
        read_audio(path, 16000, start=1, end=9)


def test_a_wav_written_to_a_pipe_is_whole(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(16000), 16000)
    content = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(content[:40] + b"\xff\xff\xff\x7f" + content[44:])
    assert len(read_audio(tmp_path / "a.wav", 16000)) == 16000
