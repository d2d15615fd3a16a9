"""Joined files, wrong headers and channels that cancel: all is heard, or a message says so."""

import io
import os
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile

from ctcasr import InputError
from ctcasr.audio import Recording, audio_seconds, prepare_waveform, read_audio
from ctcasr.audio.io import headers
from ctcasr.audio.io.live import from_pipe

pytestmark = pytest.mark.filterwarnings("error")
TAGS = b"ID3\3\0\0\0\0\x10\0" + bytes(2048), b"TAG" + bytes(125)
OTHER_PCM = "AIFF", "CAF", "AU", "RF64", "W64", "NIST"
KINDS = {
    "mp3": ("MP3", None),
    "ogg": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
    **{kind.lower(): (kind, None) for kind in ("WAV", "FLAC", *OTHER_PCM)},
}


def tone(hertz, rate=16000, seconds=2):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)


def noise(seconds, rate=16000):
    return np.random.default_rng(0).uniform(-0.3, 0.3, rate * seconds)


def encoded(samples, rate=16000, kind="WAV", subtype=None):
    channels = np.shape(samples)[1] if np.ndim(samples) == 2 else 1
    with soundfile.SoundFile(
        stream := io.BytesIO(), "w", rate, channels, subtype, format=kind
    ) as out:
        for start in range(0, len(samples), rate):  # Vorbis puts a block on Windows's small stack.
            out.write(samples[start : start + rate])
    return stream.getvalue()


def pitches(waveform):
    """The strongest frequency in each second."""
    return np.abs(np.fft.rfft(waveform.reshape(-1, 16000))).argmax(axis=1).tolist()


@pytest.fixture(autouse=True)
def without_pyav(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (48000, 2), (8000, 1)])
def test_files_joined_byte_for_byte(tmp_path, suffix, rate, channels):
    middle = np.outer(tone(500, rate), [1] * channels)
    sounds = (tone(300), 16000), (middle, rate), (tone(700), 16000)
    before, after = TAGS if suffix == "mp3" else (b"", b"")
    path = tmp_path / f"all.{suffix}"
    path.write_bytes(b"".join(before + encoded(*each, *KINDS[suffix]) + after for each in sounds))
    assert audio_seconds(path) == 6
    assert pitches(read_audio(path, 16000)) == [300, 300, 500, 500, 700, 700]
    assert pitches(read_audio(path, 16000, start=3, end=5, channel=channels)) == [500, 700]
    with Recording.open(path) as recording:
        assert sum(map(len, recording.blocks(16000))) == 96000


@pytest.mark.parametrize("suffix", KINDS)
def test_a_file_joined_to_itself(tmp_path, suffix):
    """Both halves have the same length and, in Ogg, the same serial number."""
    (path := tmp_path / "a").write_bytes(2 * encoded(tone(300), 16000, *KINDS[suffix]))
    assert audio_seconds(path) == 4
    assert pitches(read_audio(path, 16000)) == [300] * 4


@pytest.mark.parametrize("first", KINDS)
def test_files_of_different_formats_joined(tmp_path, first):
    path, before = tmp_path / "a", encoded(tone(300), 16000, *KINDS[first])
    for second in ("wav", "flac", "opus", "mp3"):
        path.write_bytes(before + encoded(tone(500), 16000, *KINDS[second]) + before)
        assert pitches(read_audio(path, 16000)) == [300, 300, 500, 500, 300, 300], second


@pytest.mark.parametrize("suffix", KINDS)
def test_joined_files_of_which_the_first_is_cut_short_are_refused(tmp_path, suffix):
    content = encoded(noise(6), 16000, *KINDS[suffix])
    (path := tmp_path / "a").write_bytes(content[: len(content) * 2 // 3] + content)
    with pytest.raises(InputError, match="one is cut"):
        audio_seconds(path, start=0, end=1)


@pytest.mark.parametrize("suffix", ["flac", "ogg"])
@pytest.mark.parametrize("seconds", [(60,), (30, 30), (20, 20, 20), (2, 58), (58, 2)], ids=str)
def test_long_files_are_divided_without_reading_all_of_them(tmp_path, monkeypatch, suffix, seconds):
    monkeypatch.setattr(headers, "_ALWAYS_SEARCHED", 40_000)
    monkeypatch.setattr(headers, "_LONGEST_UNIT", 10_000)
    by_length = {each: encoded(noise(each), 16000, *KINDS[suffix]) for each in set(seconds)}
    (path := tmp_path / "a").write_bytes(b"".join(by_length[each] for each in seconds))
    assert audio_seconds(path) == 60


def test_wavs_written_to_a_pipe_and_joined(tmp_path):
    parts = encoded(tone(300)), encoded(tone(500, 8000), 8000)
    (path := tmp_path / "a").write_bytes(b"".join(x[:40] + b"\xff" * 4 + x[44:] for x in parts))
    assert pitches(read_audio(path, 16000)) == [300, 300, 500, 500]


def test_a_header_quoted_in_a_tag_is_not_another_file(tmp_path):
    quoted, content = encoded(tone(500)), encoded(tone(300), kind="FLAC")
    block = b"\2" + len(quoted).to_bytes(3, "big") + quoted  # after STREAMINFO's 42 bytes
    (path := tmp_path / "a").write_bytes(content[:42] + block + content[42:])
    assert pitches(read_audio(path, 16000)) == [300, 300]


@pytest.mark.parametrize(("suffix", "end"), [("opus", 3), ("ogg", 3), ("flac", 3), ("mp3", 2)])
def test_an_unfinished_download_with_zeros_for_what_is_missing(tmp_path, suffix, end):
    content = bytearray(encoded(noise(9), 16000, *KINDS[suffix]).replace(b"Xing", bytes(4), 1))
    np.frombuffer(content, np.uint8)[len(content) // 3 : len(content) * end // 3] = 0
    (path := tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        audio_seconds(path)


def test_an_ogg_whose_last_page_is_not_marked_is_whole(tmp_path):
    content = encoded(noise(6), 16000, *KINDS["opus"])
    (path := tmp_path / "a").write_bytes(content[: content.rindex(b"OggS")])
    assert len(read_audio(path, 16000)) == round(audio_seconds(path) * 16000) > 64000


@pytest.mark.parametrize(
    ("kind", "endian"),
    [*((kind, "FILE") for kind in OTHER_PCM), ("WAV", "BIG"), ("NIST", "BIG"), ("AIFF", "LITTLE")],
)
def test_samples_written_after_the_header_was_last_updated(tmp_path, kind, endian):
    soundfile.write(path := tmp_path / "a", tone(300), 16000, "PCM_16", endian, kind)
    expected = np.tile(read_audio(path, 16000), 2)
    path.write_bytes((content := path.read_bytes()) + content[-64000:])
    assert audio_seconds(path) == 4
    np.testing.assert_array_equal(read_audio(path, 16000), expected)


def test_compressed_samples_after_the_stated_end_are_refused(tmp_path):
    content = encoded(noise(2), subtype="IMA_ADPCM")
    (path := tmp_path / "a").write_bytes(content + content[-10240:])
    with pytest.raises(InputError, match=r"more sound than its header states.*sox"):
        audio_seconds(path)


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
@pytest.mark.parametrize("channels", [1, 2])
def test_an_mp3_of_varying_bit_rate_and_no_stated_length(tmp_path, rate, channels):
    samples = np.concatenate([noise(1, rate), np.zeros(4 * rate), tone(500, rate)])
    content = encoded(np.outer(samples, [1] * channels), rate, "MP3")
    (path := tmp_path / "a.mp3").write_bytes(content.replace(b"Xing", bytes(4), 1))
    waveform = read_audio(path, 16000)
    assert len(waveform) / 16000 == pytest.approx(audio_seconds(path), abs=1e-3)
    assert len(waveform) / 16000 == pytest.approx(7.15, abs=0.15)  # with the encoder's padding
    assert pitches(read_audio(path, 16000, start=6, end=7)) == [500]


@pytest.mark.parametrize("suffix", KINDS)
def test_a_damaged_header_gives_sound_or_a_message(tmp_path, suffix):
    random, content = np.random.default_rng(0), 2 * encoded(noise(1, 8000), 8000, *KINDS[suffix])
    for _ in range(20):
        damaged = np.frombuffer(content, np.uint8)[: random.choice([60, 200, 10**6])].copy()
        damaged[random.integers(4, 60, 2)] = random.choice([0, 1, 127, 255], 2)
        (path := tmp_path / "a").write_bytes(damaged)
        try:
            assert audio_seconds(path) > 0
        except InputError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize("between", [bytes(4), bytes(5000), TAGS[1]], ids=len)
def test_padding_between_joined_files(tmp_path, suffix, between):
    parts = (
        encoded(tone(300), 16000, *KINDS[suffix]),
        encoded(tone(500, 48000), 48000, *KINDS[suffix]),
    )
    (path := tmp_path / f"all.{suffix}").write_bytes(between.join(parts))
    assert pitches(read_audio(path, 16000)) == [300, 300, 500, 500]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW"])
@pytest.mark.parametrize("stated", [0, 6000])
@pytest.mark.parametrize("riff_too", [False, True])
def test_a_wav_whose_header_was_left_short(tmp_path, subtype, stated, riff_too):
    content = bytearray(encoded(np.outer(tone(300), [1, 0.5]), subtype=subtype))
    expected = soundfile.read(io.BytesIO(content))[0].mean(axis=1)
    size = content.index(b"data") + 4
    content[size : size + 4] = stated.to_bytes(4, "little")
    if riff_too:
        content[4:8] = (size - 4 + stated).to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav", 16000), expected, atol=1e-6)


@pytest.mark.parametrize(
    "extra",
    [b"LIST" + (2001).to_bytes(4, "little") + b"\x7f" * 2001 + bytes(1), *TAGS, b"".join(TAGS)],
    ids=["chunk", "ID3v2", "ID3v1", "both"],
)
@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_tags_after_the_sound_are_not_heard(tmp_path, extra, suffix):
    (path := tmp_path / f"a.{suffix}").write_bytes(
        encoded(tone(300), 16000, *KINDS[suffix]) + extra
    )
    assert len(read_audio(path, 16000)) == 32000


@pytest.mark.parametrize("kind", ["WAV", "MP3"])
def test_a_long_file_that_lacks_a_little_is_named(tmp_path, kind):
    content = encoded(np.random.default_rng(0).uniform(-0.3, 0.3, 8000 * 200), 8000, kind)
    (tmp_path / "a").write_bytes(content[: len(content) * 995 // 1000])
    with pytest.raises(InputError, match="cut short"):
        read_audio(tmp_path / "a", 8000)


@pytest.mark.parametrize("gains", [(1, -1), (0.8, -1), (1, -1, 1, -1)])
def test_channels_of_opposite_polarity_do_not_cancel(tmp_path, gains):
    samples = np.outer(tone(300), gains)
    soundfile.write(tmp_path / "a.wav", samples, 16000)
    with pytest.warns(UserWarning, match="channels that cancel out"):
        mixes = read_audio(tmp_path / "a.wav", 16000), prepare_waveform(samples, 16000, 16000)
    for mix in mixes:
        np.testing.assert_allclose(np.abs(mix), np.abs(samples).mean(axis=1), atol=1e-4)


def test_channels_that_are_unrelated_or_silent_are_simply_averaged():
    noise = np.random.default_rng(0).normal(0, 0.1, (16000, 3))
    for samples in (noise, noise * [1, 0, 0], noise * 0, noise[:, :2] / 99 + [0.5, -0.5]):
        np.testing.assert_allclose(
            prepare_waveform(samples, 16000, 16000), samples.mean(1), atol=1e-6
        )


def test_shorten_sphere_asks_for_pyav(tmp_path):
    fields = (
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nsample_rate -i 16000\nchannel_count -i 1"
    )
    header = f"NIST_1A\n   1024\n{fields}\nsample_n_bytes -i 2\nend_head\n".encode()
    (tmp_path / "a.sph").write_bytes(header.ljust(1024) + b"ajkg" + bytes(999))
    with pytest.raises(InputError, match=r"a\.sph cannot be read yet.*pip install av"):
        read_audio(tmp_path / "a.sph", 16000)


def test_a_joined_file_is_read_live_to_its_end(tmp_path):
    (path := tmp_path / "a").write_bytes(2 * encoded(tone(300), kind="FLAC"))
    with from_pipe(str(path), None, None) as (rate, blocks):
        assert (rate, pitches(np.concatenate([*blocks]))) == (16000, [300] * 4)


@pytest.mark.posix
def test_a_pipe_that_goes_on_past_its_header_ends_in_an_error():
    reading, writing = os.pipe()
    os.write(writing, 2 * encoded(tone(300, 8000, 1), 8000))
    with ExitStack() as held:
        held.callback(os.close, reading)
        held.callback(os.close, writing)
        _, blocks = held.enter_context(from_pipe(f"/dev/fd/{reading}", None, None))
        assert sum(map(len, blocks)) == 8000
        with pytest.raises(InputError, match="goes on past the end"):
            held.close()
