"""Endpointing: when the utterance under way in a stream has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcasr.audio import Waveform
from ctcasr.audio.vad import loudness_of, runs, voice_activity
from ctcasr.errors import require

PAUSE, MAX_SECONDS = 0.5, 20.0
PAUSES: dict[str, Any] = {"at_least": 0.2, "at_most": 5}

_BLANK_SHARE = 0.6  # of a quiet pause. The model's output lags, so it need not cover it all
_LONG = 2.0  # pauses
_TAIL = 0.4  # seconds after its last unit, which an utterance keeps
_FRAME, _ACTIVE_SHARE = 0.02, 0.25
_CLICKS = 0.1  # the share of a pause's frames that may be loud


@dataclass(frozen=True)
class Endpointing:
    pause: float = PAUSE
    max_seconds: float = MAX_SECONDS

    def __post_init__(self) -> None:
        least, most = PAUSES.values()
        require(least <= self.pause <= most, "pause", f"from {least} to {most} seconds")
        require(4 <= self.max_seconds <= 120, "max_seconds", "from 4 to 120")

    def end(
        self, spoken: NDArray[np.bool_], rate: float, waveform: Waveform, sample_rate: int
    ) -> int:
        """The frames that the utterance has, or 0 if it goes on. ``rate`` is the frames a second.

        A short pause needs both blanks and quiet, as a long word may be a single unit among
        blanks. A long one needs either, as noise may hide the quiet or be taken for speech.
        """
        gaps, pause = [(a, b) for a, b in runs(~spoken) if a], self.pause * rate
        for start, end in gaps:
            is_last = end == len(spoken)
            if end - start >= _LONG * pause or (
                is_last
                and end - start >= _BLANK_SHARE * pause
                and self.ends_quietly(waveform, sample_rate)
            ):
                return min(start + round(_TAIL * rate), end if is_last else (start + end) // 2)
        if len(spoken) > _LONG * pause and self.ends_quietly(waveform, sample_rate, _LONG):
            late = [(a, b) for a, b in gaps if a >= len(spoken) - pause]
            return sum(max(late, key=lambda x: x[1] - x[0], default=[2 * len(spoken)])) // 2
        return 0

    def ends_quietly(self, waveform: Waveform, sample_rate: int, pauses: float = 1) -> bool:
        active = voice_activity(loudness_of(waveform, round(sample_rate * _FRAME)), _ACTIVE_SHARE)
        return bool(active[-round(pauses * self.pause / _FRAME) :].mean() <= _CLICKS)
