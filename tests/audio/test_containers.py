"""The formats that need PyAV."""

import sys
from functools import partial

import numpy as np
import pytest
import soundfile

from ctcasr import InputError
from ctcasr.audio import Recording, audio_seconds, read_audio

av = pytest.importorskip("av")


def sweep(rate, start=0.0, end=3.0):
    """A rising tone, so that any shift in time shows."""
    times = np.arange(round(start * rate), round(end * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (200 * times + 50 * times**2))).astype(np.float32)


def write(path, codec, *, video=0, delay=0.0, **options):
    with av.open(str(path), "w", options=options) as container:
        picture = container.add_stream("mpeg4", 5, width=32, height=32) if video else None
        sound = container.add_stream(codec, 48000, layout="stereo") if codec else None
        if codec == "wmav2":
            sound.bit_rate = 128_000
        for _ in range(15 * video):
            container.mux(picture.encode(av.VideoFrame(32, 32, "yuv420p")))
        if sound:
            samples = np.stack([sweep(48000), np.zeros(144000, np.float32)])
            frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
            frame.sample_rate, frame.pts = 48000, round(delay * 48000)
            container.mux(sound.encode(frame) + sound.encode())
    return path


def assert_alike(waveform, expected):
    inner = slice(1000, len(expected) - 1000)
    assert np.corrcoef(waveform[inner], expected[inner])[0, 1] > 0.95


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.m4a", "aac", {}),
        ("a.m4a", "alac", {}),
        ("a.mp4", "aac", {"video": True}),
        ("a.webm", "libopus", {}),
        ("a.webm", "libopus", {"live": "1"}),  # as a browser records it, with no length
    ],
)
def test_whole_files_segments_and_channels(tmp_path, name, codec, options):
    path = write(tmp_path / name, codec, **options)
    assert audio_seconds(path) == pytest.approx(3, abs=0.05)
    assert_alike(read_audio(path, 16000), sweep(16000))
    segment = read_audio(path, 16000, start=2, end=2.5, channel=1)
    assert len(segment) == 8000
    lags = range(-32, 33)  # WebM's timestamps are in whole milliseconds
    assert max(segment @ sweep(16000, 2 + lag / 16000, 2.5 + lag / 16000) for lag in lags) > 600
    assert np.abs(read_audio(path, 16000, channel=2)).max() < 0.02


def test_sound_that_starts_late_in_a_video_keeps_its_time(tmp_path):
    waveform = read_audio(write(tmp_path / "a.mkv", "flac", video=True, delay=1), 16000)
    assert np.abs(waveform[:15000]).max() < 1e-3
    assert_alike(waveform[16000:], sweep(16000))


def test_flac_from_a_pipe_has_no_length(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", sweep(16000), 16000)
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)  # STREAMINFO's count of samples
    path.write_bytes(content)
    np.testing.assert_allclose(read_audio(path, 16000), sweep(16000), atol=1e-4)


def test_what_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"mute\.mp4 .*no sound track"):
        read_audio(write(tmp_path / "mute.mp4", None, video=True), 16000)
    memo = write(tmp_path / "memo.m4a", "aac")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile memo.m4a\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio(tmp_path / "list.m4a", 16000)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match="pip install av"):
        read_audio(memo, 16000)


@pytest.mark.parametrize("options", [{}, {"live": "1"}])
@pytest.mark.parametrize("tagged", [True, False])
def test_sound_that_ends_before_its_picture_is_whole(tmp_path, options, tagged):
    path = write(tmp_path / "a.mkv", "flac", video=4, **options)
    if not tagged:
        path.write_bytes(path.read_bytes().replace(b"DURATION", b"DURATIOM"))
    assert audio_seconds(path) == pytest.approx(3, abs=0.1)
    assert_alike(read_audio(path, 16000), sweep(16000))


@pytest.mark.parametrize("tagged", [True, False])
def test_a_video_that_was_cut_short_is_named(tmp_path, tagged):
    content = write(path := tmp_path / "a.mkv", "flac", video=1).read_bytes()
    path.write_bytes(
        content.replace(b"DURATION", b"DURATION" if tagged else b"DURATIOM")[: len(content) // 2]
    )
    with pytest.raises(InputError, match="cut short"):
        read_audio(path, 16000)


@pytest.mark.parametrize("stated", [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_joined_mp3s_that_do_not_all_state_their_length(tmp_path, stated, rate):
    parts = []
    for states, own in zip(stated, (16000, rate), strict=True):
        soundfile.write(path := tmp_path / "a.mp3", sweep(own), own)
        content = path.read_bytes() if states else path.read_bytes().replace(b"Xing", bytes(4), 1)
        parts.append(b"ID3\3\0\0\0\0\0\x20" + bytes(32) + content + b"TAG" + bytes(125))
    path.write_bytes(b"".join(parts))
    waveform = read_audio(path, 16000)
    assert len(waveform) / 16000 == pytest.approx(6, abs=0.4)
    assert audio_seconds(path) == pytest.approx(len(waveform) / 16000, abs=0.1)
    matches = np.correlate(waveform, sweep(16000, 2, 2.5))
    assert min(matches[:48000].max(), matches[48000:].max()) > 550


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "flac"), ("a.m4a", "aac"), ("a.ogg", "libopus")]
)
def test_several_sound_tracks_are_read_only_by_channel(tmp_path, name, codec):
    with av.open(str(path := tmp_path / name), "w") as container:
        tracks = [container.add_stream(codec, 48000, layout="mono") for _ in range(2)]
        for start, track in enumerate(tracks):
            frame = av.AudioFrame.from_ndarray(sweep(48000, start)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            container.mux(track.encode(frame) + track.encode())
    for read in (partial(read_audio, sample_rate=16000), audio_seconds):
        with pytest.raises(InputError, match=r"2 sound tracks.*channel from 1 to 2.*amix"):
            read(path)
    with Recording.open(path) as recording:
        assert recording.channels == 2
        for start in (0, 1):
            waveform = np.concatenate([*recording.blocks(16000, start + 1)])
            assert_alike(waveform, sweep(16000, start))
            assert audio_seconds(path, channel=start + 1) == pytest.approx(3 - start, abs=0.05)


@pytest.mark.parametrize("stale", [b"00:00:01.0", b"00:00:09.0"])
def test_a_stale_tag_does_not_set_the_length(tmp_path, stale):
    content = write(path := tmp_path / "a.mka", "flac").read_bytes()
    path.write_bytes(content.replace(b"00:00:03.0", stale))
    assert audio_seconds(path) == pytest.approx(3, abs=0.01)
    assert len(read_audio(path, 16000)) == 48000


CONTAINERS = [
    ("a.m4a", "aac", {}),
    ("a.m4a", "aac", {"movflags": "faststart"}),
    ("a.mp4", "aac", {"movflags": "empty_moov", "frag_duration": "500000"}),
    ("a.webm", "libopus", {}),
    ("a.webm", "libopus", {"live": "1"}),
    ("a.mkv", "flac", {"video": True}),
    ("a.avi", "mp3", {"video": True}),
    ("a.wma", "wmav2", {}),
    ("a.flv", "aac", {}),
    ("a.oga", "flac", {}),
    ("a.aac", "aac", {}),
    ("a.mp2", "mp2", {}),
    ("a.mpeg", "mp2", {}),
    ("a.ts", "aac", {}),
]


@pytest.mark.parametrize(("name", "codec", "options"), CONTAINERS, ids=str)
def test_containers_joined_byte_for_byte(tmp_path, name, codec, options):
    content = write(path := tmp_path / name, codec, **options).read_bytes()
    once = audio_seconds(path)
    assert once == pytest.approx(3, abs=0.15)
    path.write_bytes(5 * content)
    waveform = read_audio(path, 16000)
    assert len(waveform) / 16000 == pytest.approx(5 * once, abs=0.1)
    assert len(waveform) / 16000 == pytest.approx(audio_seconds(path), abs=0.1)
    segment = read_audio(path, 16000, start=13, end=13.5)
    assert np.correlate(waveform[207_900:216_100], segment).max() > 0.9 * segment @ segment > 100


def test_a_browsers_recording_joined_to_another_format(tmp_path):
    first = write(path := tmp_path / "a.webm", "libopus", live="1").read_bytes()
    path.write_bytes(first + write(tmp_path / "b.m4a", "aac").read_bytes())
    assert len(read_audio(path, 16000)) / 16000 == pytest.approx(6, abs=0.05)


@pytest.mark.parametrize(
    ("name", "codec", "options"), [CONTAINERS[x] for x in (1, 2, 3, 6, 8, 9)], ids=str
)
def test_containers_that_were_cut_short_are_refused(tmp_path, name, codec, options):
    content = write(path := tmp_path / name, codec, **options).read_bytes()
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="cut short"):
        audio_seconds(path)
