"""Writes the files beside it, with Hugging Face's datasets and with Lhotse. Run it in this folder.

Each recording is a tone, whose pitch tells which it is. talk.flac has two channels.
"""

import contextlib
from pathlib import Path

import datasets
import lhotse
import numpy as np
import soundfile


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(round(8000 * seconds)) / 8000) / 2


def shard(name, pitches):
    for hertz in pitches:
        soundfile.write(f"{hertz}.flac", tone(hertz, 0.25), 8000)
    audio = [{"bytes": Path(f"{x}.flac").read_bytes(), "path": f"{x}.flac"} for x in pitches]
    columns = {"id": [7] * len(audio), "audio": audio, "start": [99.0] * len(audio)}
    columns |= {"transcription": [f"tone {x}" for x in pitches], "speaker_id": pitches}
    table = datasets.Dataset.from_dict(columns).cast_column("audio", datasets.Audio(decode=False))
    table.to_parquet(f"hub/data/{name}.parquet", batch_size=2)
    for hertz in pitches:
        Path(f"{hertz}.flac").unlink()


shard("train-00000-of-00002", [400, 800, 1000])
shard("train-00001-of-00002", [1200])
shard("validation-00000-of-00001", [2000])

channels = [np.r_[tone(400, 0.5), tone(800, 0.5)], np.r_[tone(1000, 0.5), tone(2000, 0.5)]]
soundfile.write("lhotse/talk.flac", np.stack(channels, axis=1), 8000)
with contextlib.chdir("lhotse"):
    recordings = lhotse.RecordingSet([lhotse.Recording.from_file("talk.flac")])
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(f"s{x}", "talk", start, 0.5, channel, f"tone {x}", speaker="ana")
        for x, start, channel in [(400, 0, 0), (800, 0.5, 0), (2000, 0.5, 1)]
    )
    recordings.to_file("tones_recordings_test.jsonl.gz")
    supervisions.to_file("tones_supervisions_test.jsonl.gz")
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    cuts.cut_into_windows(0.7).to_file("windows.jsonl")
    trimmed = cuts.trim_to_supervisions(keep_overlapping=False).to_eager()
    (trimmed + trimmed.perturb_speed(1.1)).to_file("tones_cuts_train-clean.jsonl.gz")
    trimmed.pad(duration=2).to_file("padded.jsonl")
    low, middle, high = sorted(trimmed, key=lambda cut: int(cut.supervisions[0].id[1:]))
    copies = [middle.perturb_volume(2), middle.perturb_speed(0.9), middle.perturb_tempo(1.1)]
    copies += [middle.normalize_loudness(-20), middle.resample(16000)]
    copies += [low.perturb_volume(2).perturb_speed(1.1), low.perturb_volume(0.5)]
    copies += [high.normalize_loudness(-20).dereverb_wpe()]
    lhotse.CutSet(copies).to_file("transformed.jsonl")
