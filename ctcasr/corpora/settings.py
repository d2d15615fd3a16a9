"""The ``data.*`` settings."""

from __future__ import annotations

from dataclasses import dataclass

from ctcasr.settings import Settings, setting

SPLIT_SETTINGS = (
    "train",
    "dev",
    "test",
    "dev_speakers",
    "test_speakers",
    "dev_fraction",
    "test_fraction",
)


@dataclass
class DataSettings(Settings):
    PREFIX = "data."

    root: str | None = setting(
        None, "a corpus folder or a manifest, or several as [a,b]", resumable=True
    )
    train: list[str] | None = setting(None, "the splits to learn from, as [a,b]; null: train*")
    dev: list[str] | None = setting(None, "the splits that choose the weights; null: dev*")
    test: list[str] | None = setting(None, "the splits that are only reported; null: test*")
    dev_speakers: list[str] | None = setting(None, "speakers to hold out as dev, as [a,b]")
    test_speakers: list[str] | None = setting(None, "speakers to hold out as test, as [a,b]")
    dev_fraction: float = setting(
        0.08, "the share held out of training when there is no dev split", at_least=0, at_most=0.5
    )
    test_fraction: float = setting(
        0.0, "the same for test, when there is no test split", at_least=0, at_most=0.5
    )
    exclude: list[str] | None = setting(
        None, "files and folders to leave out, as [GLOB,GLOB]", resumable=True
    )
    columns: dict[str, str] = setting({}, "a manifest's own names, as data.columns.text=sentence")
    tiers: list[str] | None = setting(
        None, "of ELAN or Praat files, those with the speech, as [a,b]"
    )
    audio_root: str | None = setting(
        None, "where the audio is now, if it has moved", resumable=True
    )
    download: bool = setting(
        False, "fetch the archives into root, unless they are there", resumable=True
    )
    archives: list[str] | None = setting(
        None, "an4, or LibriSpeech's subsets, as [train-clean-100,dev-clean]"
    )
    mirror: str | None = setting(
        None, "a URL under which each is NAME.tar.gz; null: their publishers'", resumable=True
    )

    def listed_splits(self) -> list[str]:
        """Those that ``train``, ``dev`` and ``test`` name."""
        return [str(name) for names in (self.train, self.dev, self.test) for name in names or ()]
