"""Noise and reverberation on waveforms."""

import numpy as np
import pytest
import soundfile

from ctcasr import InputError
from ctcasr.audio.augment.environment import Environment, Scene
from ctcasr.audio.augment.events import sound_events
from ctcasr.audio.augment.noise import GeneratedNoise, RecordedNoise, add_noise, looped
from ctcasr.audio.augment.rooms import Rooms, image_sources, simulate
from ctcasr.audio.settings import AugmentSettings

RATE = 16000


def hiss(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, int(seconds * RATE)).astype(np.float32)


@pytest.mark.parametrize("snr_db", [-5, 0, 12.5])
def test_noise_is_mixed_at_the_ratio_asked_for(snr_db):
    speech = np.sin(np.arange(RATE) / 5, dtype=np.float32)
    added = add_noise(speech, 1e-3 * hiss(1), snr_db) - speech
    assert 10 * np.log10(np.mean(speech**2) / np.mean(added**2)) == pytest.approx(snr_db, abs=0.02)


def test_a_clip_that_is_mostly_digital_silence_still_gives_noise():
    clip = np.pad(hiss(0.2), (4 * RATE, RATE))
    for seed in range(20):
        stretch = looped(clip, RATE // 2, np.random.default_rng(seed))
        assert len(stretch) == RATE // 2
        assert stretch.std() > 1e-3


def test_recorded_noise_is_resampled_and_silent_files_are_passed_over(tmp_path):
    (tmp_path / "Kitchen").mkdir()
    tone = np.sin(2 * np.pi * 1000 * np.arange(25 * 44100) / 44100) / 2
    soundfile.write(tmp_path / "Kitchen" / "HUM.WAV", np.stack([tone, tone], axis=1), 44100)
    soundfile.write(tmp_path / "silent.flac", np.zeros(RATE), RATE)
    (tmp_path / "._HUM.WAV").write_bytes(b"a Mac's")
    noise = RecordedNoise(str(tmp_path), RATE, "key")
    for seed in range(8):
        drawn = noise.draw(RATE, np.random.default_rng(seed))
        assert np.abs(np.fft.rfft(drawn)).argmax() == pytest.approx(1000, abs=2)


@pytest.mark.parametrize(
    ("name", "said"), [("missing", "does not exist"), (".", "no audio files")], ids=str
)
def test_a_wrong_folder_is_refused(tmp_path, name, said):
    for key in ("noise_root", "rooms_root"):
        with pytest.raises(InputError, match=f"augment.{key}.*{said}"):
            Environment(AugmentSettings(**{key: str(tmp_path / name)}), RATE)


def test_generated_noise_differs_in_colour():
    def brightness(seed):
        drawn = GeneratedNoise(RATE).draw(RATE, np.random.default_rng(seed))
        return np.diff(drawn).var() / drawn.var()

    found = sorted(map(brightness, range(12)))
    assert found[-1] > 10 * found[0] > 0


def test_a_room_is_a_convolution_that_leaves_the_words_where_they_were(tmp_path):
    """The response has 50 ms of flight before its direct sound, and an echo after it."""
    response = np.zeros(4000, np.float32)
    response[800], response[2400] = 0.8, -0.4
    soundfile.write(tmp_path / "room.wav", response, RATE, "FLOAT")
    speech = hiss(0.5) - hiss(0.5).mean()
    expected = np.convolve(speech, response[800:])[: len(speech)]
    heard = Rooms(str(tmp_path), RATE, "key").reverberate(speech, 0)
    np.testing.assert_allclose(heard, expected * speech.std() / expected.std(), atol=1e-5)


def test_a_long_recording_is_not_taken_for_a_room(tmp_path):
    soundfile.write(tmp_path / "interview.flac", np.zeros(40 * 8000), 8000)
    with pytest.raises(InputError, match=r"interview\.flac lasts 40 s"):
        Rooms(str(tmp_path), RATE, "key")


def test_simulated_rooms_ring_for_as_long_as_they_were_meant_to():
    experimental = pytest.importorskip("pyroomacoustics.experimental")
    for number in range(8):
        response, rt60 = simulate(number, RATE)
        assert experimental.measure_rt60(response, RATE, 30) == pytest.approx(rt60, rel=0.4)


def test_early_reflections_are_those_of_pyroomacoustics():
    peer = pytest.importorskip("pyroomacoustics")
    sides, speaker, microphone = np.array([[5.1, 3.7, 2.6], [1.2, 2.9, 1.5], [3.8, 0.7, 1.1]])
    room = peer.ShoeBox(sides, RATE, materials=peer.Material(0.25), max_order=8)
    room.add_source(speaker).add_microphone(microphone).compute_rir()
    ours, theirs = image_sources(sides, speaker, microphone, 0.25, RATE)[:1500], room.rir[0][0]
    np.testing.assert_allclose(ours, theirs[:1500], atol=0.02 * theirs.max())


@pytest.mark.parametrize("rate", [8000, 48000])
@pytest.mark.parametrize("samples", [1, 2, 3, 999, 400_000])
def test_sound_events_fill_any_length(samples, rate):
    for seed in range(5):
        sound = sound_events(samples, rate, np.random.default_rng(seed))
        assert (sound.shape, sound.dtype) == ((samples,), np.float32)
        assert 0 < np.abs(sound).max() < np.inf


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 4), (1, 12, 20)])
def test_sound_events_start_and_stop_where_hiss_goes_on(share, least, most):
    settings = AugmentSettings(noise=1, noise_events=share)
    environment, rng = Environment(settings, RATE), np.random.default_rng(0)
    scene, speech = Scene(None, 0.0, 0, True), hiss(4)
    sounds = [environment.apply(scene, speech, rng, lambda: None) for _ in range(20)]
    levels = np.reshape(sounds, (20, -1, 800)).std(axis=2)
    jumps = np.abs(np.diff(20 * np.log10(levels))).max(axis=1)  # in decibels
    assert least <= (jumps > 15).sum() <= most


@pytest.mark.parametrize(
    ("by_default", "given", "noisy", "in_rooms"),
    [
        (True, {}, 0.55, 0.4),
        (True, {"noise": 0}, 0, 0.4),
        (False, {}, 0, 0),
        (False, {"reverb": 0.6}, 0, 0.6),
        (False, {"noise_root": "."}, 0.55, 0),
    ],
)
def test_noise_and_rooms_are_the_default_unless_features_are_costly(
    tmp_path, monkeypatch, by_default, given, noisy, in_rooms
):
    monkeypatch.chdir(tmp_path)
    soundfile.write("noise.wav", hiss(1), RATE)
    environment = Environment(AugmentSettings(noise_alone=0, **given), RATE, by_default)
    rng = np.random.default_rng(0)
    scenes = [environment.draw(rng) for _ in range(2000)]
    assert np.mean([x.snr_db is not None for x in scenes]) == pytest.approx(noisy, abs=0.03)
    assert np.mean([x.room is not None for x in scenes]) == pytest.approx(in_rooms, abs=0.03)


def test_scenes_come_in_the_shares_asked_for(tmp_path):
    soundfile.write(tmp_path / "room.wav", [0.5], RATE)
    settings = AugmentSettings(
        noise=0.4, noise_snr_db=[3, 7], noise_alone=0, rooms_root=str(tmp_path)
    )
    environment, rng = Environment(settings, RATE), np.random.default_rng(0)
    scenes = [environment.draw(rng) for _ in range(3000)]
    ratios = [each.snr_db for each in scenes if each.snr_db is not None]
    assert len(ratios) / 3000 == pytest.approx(0.4, abs=0.03)
    assert 3 <= min(ratios) < 3.1 < 6.9 < max(ratios) <= 7
    assert np.mean([each.room is not None for each in scenes]) == pytest.approx(0.4, abs=0.03)
    assert np.mean([each.voices > 0 for each in scenes]) == pytest.approx(0.04, abs=0.01)
