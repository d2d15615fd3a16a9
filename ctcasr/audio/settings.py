"""The settings of the features and of augmentation. Unlike those, they need no torch."""

from __future__ import annotations

from dataclasses import dataclass

from ctcasr.audio.io.reading import SAMPLE_RATES
from ctcasr.errors import require
from ctcasr.settings import Settings, setting, share

MOST_SNR_DB = 100


@dataclass
class FeatureSettings(Settings):
    PREFIX = "features."

    sample_rate: int = setting(
        16000,
        "audio is resampled to this, in Hz",
        at_least=SAMPLE_RATES[0],
        at_most=SAMPLE_RATES[-1],
    )
    mels: int = setting(40, "log-mel bands", at_least=8, at_most=256)
    window_ms: float = setting(25.0, "the length of a frame", at_least=5, at_most=200)
    hop_ms: float = setting(10.0, "from one frame to the next", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hop_ms <= self.window_ms, "features.hop_ms", "at most features.window_ms")

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return round(self.sample_rate * self.hop_ms / 1000)


@dataclass
class AugmentSettings(Settings):
    PREFIX = "augment."

    noise_root: str | None = setting(None, "a folder of recordings of noise; null: generate it")
    noise: float | None = setting(
        None,
        "the share of utterances that get noise; null: 0.55, or 0 if pretrained with no copies",
        at_least=0,
        at_most=1,
    )
    noise_snr_db: list[float] = setting([0.0, 20.0], "the range of its signal-to-noise ratio")
    noise_alone: float = setting(
        0.15, "noise-only examples: the share of noisy ones with no speech", at_least=0, at_most=0.5
    )
    noise_events: float = share(
        0.5, "sound events: the share of generated noise that is cries, barks, engines and knocks"
    )
    rooms_root: str | None = setting(None, "a folder of impulse responses; null: simulate rooms")
    reverb: float | None = setting(
        None,
        "the share of utterances that get a room; null: 0.4, or 0 if pretrained with no copies",
        at_least=0,
        at_most=1,
    )
    copies: float = setting(
        0.0,
        "under a pretrained encoder: cached copies of each utterance, at other speeds and with "
        "rooms and noise",
        at_least=0,
        at_most=100,
    )
    tempo: float = setting(
        0.15, "tempo perturbation: durations change by up to this share", at_least=0, at_most=0.5
    )
    sway: float = share(
        0.0, "time warping: the most that the log of the pace varies within an utterance"
    )
    warp: float = setting(
        0.08, "VTLP: the mel axis stretches by up to this share", at_least=0, at_most=0.5
    )
    colour_db: float = setting(
        0.0,
        "random equalisation: the standard deviation of its gain",
        at_least=0,
        at_most=20,
    )
    babble: float = share(
        0.0, "babble: the share of utterances that get another voice, 10 to 30 dB down"
    )
    silence: float = share(0.1, "the share of batches that get up to 2 s of silence around them")
    join: float = share(
        0.0, "concatenation: the share of batches whose utterances are joined in pairs"
    )
    band_limit: float = share(0.2, "the share of utterances that lose all above 3.4 to 7.5 kHz")
    frequency_masks: int = setting(
        2, "SpecAugment's masked runs of bands, in each utterance", at_least=0, at_most=100
    )
    frequency_mask_share: float = share(0.2, "the widest, as a share of the bands")
    time_masks_per_second: float = setting(
        1.0, "SpecAugment's masked runs of frames", at_least=0, at_most=100
    )
    time_mask_ms: float = setting(100.0, "the longest", at_least=0, at_most=10_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        ends = self.noise_snr_db
        require(
            len(ends) == 2 and -MOST_SNR_DB <= ends[0] <= ends[1] <= MOST_SNR_DB,
            "augment.noise_snr_db",
            f"[low,high] in decibels from -{MOST_SNR_DB} to {MOST_SNR_DB}, such as [0,20]",
        )
