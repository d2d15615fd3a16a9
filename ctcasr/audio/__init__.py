"""Reading and resampling audio. ``features`` and ``augment`` need torch; this does not."""

from ctcasr.audio.io.reading import (
    Recording,
    Waveform,
    audio_seconds,
    is_silent,
    prepare_waveform,
    read_audio,
)

__all__ = ["Recording", "Waveform", "audio_seconds", "is_silent", "prepare_waveform", "read_audio"]
