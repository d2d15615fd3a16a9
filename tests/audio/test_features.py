from dataclasses import replace

import numpy as np
import pytest
import soxr
import torch

from ctcasr.audio.augment.augmentation import Augmenter
from ctcasr.audio.features import LogMel
from ctcasr.audio.features.log_mel import mel_filters
from ctcasr.audio.settings import AugmentSettings, FeatureSettings

LOG_MEL = LogMel(FeatureSettings(16000, 40, 25, 10))
NONE = AugmentSettings(
    tempo=0, warp=0, silence=0, band_limit=0, frequency_masks=0, time_masks_per_second=0
)
NOISE = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)


def energies_of(waveform):
    return LOG_MEL.energies(torch.from_numpy(waveform)).numpy()


def standardize(energies):
    return LOG_MEL.normalize(torch.from_numpy(energies)).numpy()


def mel(hertz):
    return 2595 * np.log10(1 + hertz / 700)


@pytest.mark.parametrize("hertz", [300, 1000, 5000])
def test_a_tone_peaks_in_the_band_that_the_mel_formula_gives(hertz):
    energies = energies_of(np.sin(2 * np.pi * hertz * np.arange(16000) / 16000).astype(np.float32))
    centres = np.linspace(mel(20), mel(8000), 42)[1:-1]
    assert energies.shape == (101, 40)
    assert energies[50].argmax() == np.abs(centres - mel(hertz)).argmin()


def test_frame_t_is_centred_on_sample_t_times_hop():
    click = np.zeros(16000, np.float32)
    click[37 * 160] = 1
    assert energies_of(click).sum(axis=1).argmax() == 37


def test_loudness_and_offset_do_not_matter():
    np.testing.assert_allclose(energies_of(NOISE * 1e-3 + 1e-3), energies_of(NOISE), atol=1e-3)


@pytest.mark.parametrize("samples", [1, 100, 16000])
def test_silence_gives_zeros(samples):
    assert np.abs(standardize(energies_of(np.zeros(samples, np.float32)))).max() < 1e-4


def test_empty_bands_are_not_blown_up():
    telephone = soxr.resample(soxr.resample(NOISE, 16000, 8000), 8000, 16000)
    assert standardize(energies_of(telephone))[3:-3, -5:].std() < 0.2


def augmented(frames=101, silence=0, other=None, **changes):
    augment = Augmenter(replace(NONE, **changes), LOG_MEL, 1)
    rng = np.random.default_rng(2)
    return augment.distort(
        augment.time_warp(energies_of(NOISE), frames, silence, rng).energies, rng, lambda: other
    )


def unstandardized(energies, other=None, **changes):
    """What distorting adds to each energy, in decibels."""
    front = LogMel(FeatureSettings(16000, 40, 25, 10))
    front.normalize = lambda energies: energies
    augment = Augmenter(replace(NONE, **changes), front, 1)
    distorted = augment.distort(energies, np.random.default_rng(2), lambda: other)
    assert distorted.dtype == np.float32
    return 10 * np.log10(np.exp(distorted - energies))


@pytest.mark.parametrize(
    "settings", [(16000, 40, 25, 10), (22050, 26, 10.03, 5), (8000, 20, 32, 16)]
)
@pytest.mark.parametrize("samples", [1, 799, 800, 16000])
def test_the_spectrum_is_torchaudios_whether_traced_or_not(settings, samples, monkeypatch):
    rate, mels, window_ms, _ = settings
    log_mel, window = LogMel(settings := FeatureSettings(*settings)), round(rate * window_ms / 1000)
    waveform = torch.tensor(NOISE * np.where(np.arange(16000) % 9000 < 2000, 1, 1e-2).astype("f"))
    waveform = waveform[:samples] - waveform[:samples].mean()
    size = 2 ** int(np.ceil(np.log2(window)))
    theirs = pytest.importorskip("torchaudio").transforms.MelSpectrogram(
        rate, size, window, settings.hop, 20, n_mels=mels, pad_mode="constant"
    )
    power = theirs(waveform).T
    ours = log_mel.energies(waveform)
    scaled = (ours.exp() - 1e-6) * power.mean() / ours.exp().mean()
    torch.testing.assert_close(scaled, power, rtol=1e-3, atol=1e-8)
    monkeypatch.setattr(torch.jit, "is_tracing", lambda: True)
    torch.testing.assert_close(log_mel.energies(waveform), ours, atol=2e-3, rtol=0)


def test_no_augmentation_is_what_inference_sees():
    np.testing.assert_allclose(augmented(), standardize(energies_of(NOISE)), atol=1e-5)


def test_stretching_keeps_the_pattern():
    assert np.corrcoef(augmented(201)[::2].ravel(), augmented().ravel())[0, 1] > 0.99


@pytest.mark.parametrize("frames", [1, 2, 3000])
def test_swaying_keeps_the_order_and_both_ends(frames):
    ramp = np.arange(3000, dtype="f")[:, None]
    augment = Augmenter(replace(NONE, sway=0.4), LOG_MEL, 1)
    times = augment.time_warp(ramp, frames, 0, np.random.default_rng(0)).energies[:, 0]
    assert (len(times), times[0], times[-1]) == (frames, 0, pytest.approx(2999 * (frames > 1)))
    if frames > 2:
        paces = np.log(np.diff(times))
        assert 0.6 < np.ptp(paces) < 0.8
        assert np.abs(np.diff(paces)).max() < 0.04


def test_colour_is_smooth_and_of_its_size():
    gains = unstandardized(np.zeros((20_000, 40), "f"), colour_db=3)
    # A straight line between two independent draws has two thirds of their variance.
    assert gains[:, 0].std() == pytest.approx(3 * (2 / 3) ** 0.5, rel=0.1)
    assert np.diff(gains, axis=0).std() < 0.15
    assert np.diff(gains, axis=1).std() < 0.6


def test_babble_is_another_utterance_backwards_and_quieter():
    other = np.log(np.arange(1, 8, dtype="f"))[:, None].repeat(40, axis=1)
    added = 10 ** (unstandardized(np.zeros((20, 40), "f"), other, babble=1)[:, 0] / 10) - 1
    assert 0.001 < added.min() < 0.1
    assert {*np.diff(added / added.min()).round()} == {-1, 6}
    np.testing.assert_array_equal(augmented(babble=1), augmented())  # its file was unreadable


def test_band_limiting_empties_only_high_bands():
    limited = augmented(band_limit=1)
    np.testing.assert_allclose(limited[:, :25], augmented()[:, :25], atol=1e-4)
    assert np.abs(limited[:, -1]).max() < 1e-4


def test_masks_zero_whole_frames_and_bands():
    masked = augmented(
        frequency_masks=2, frequency_mask_share=0.2, time_masks_per_second=2, time_mask_ms=100
    )
    frames, bands = (masked == 0).all(axis=1), (masked == 0).all(axis=0)
    assert 0 < frames.sum() <= 30
    assert 0 < bands.sum() <= 16
    np.testing.assert_array_equal(masked[~frames][:, ~bands], augmented()[~frames][:, ~bands])


def test_silence_around_speech_does_not_change_its_features():
    clip = np.pad(NOISE - NOISE.mean(), 4000)
    longer = standardize(energies_of(np.pad(clip, 32000)))
    np.testing.assert_allclose(longer[200:-200], standardize(energies_of(clip)), atol=0.02)
    assert augmented(silence=50).shape == (151, 40)


@pytest.mark.filterwarnings("ignore:At least one mel filterbank")
@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100])
@pytest.mark.parametrize(("bins", "bands"), [(129, 40), (257, 64), (257, 80), (1025, 128)])
def test_the_filters_are_bit_for_bit_those_that_released_models_learnt_from(rate, bins, bands):
    theirs = pytest.importorskip("torchaudio").functional.melscale_fbanks
    assert mel_filters(bins, bands, rate).equal(theirs(bins, 20.0, rate // 2, bands, rate))
