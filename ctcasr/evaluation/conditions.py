"""One split in other conditions: in noise at several SNRs, and in rooms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.augment.noise import RecordedNoise, add_noise, open_noise
from ctcasr.audio.augment.rooms import Rooms
from ctcasr.audio.settings import MOST_SNR_DB
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError, require
from ctcasr.evaluation.outputs import decode_outputs, model_outputs
from ctcasr.evaluation.results import Results
from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder
from ctcasr.recognition.inference import chunks_of, infer
from ctcasr.settings import Settings, setting

_USUAL_SNRS = [20.0, 10.0, 5.0, 0.0]
_CLIPS_ALONE = 200


@dataclass
class ConditionSettings(Settings):
    PREFIX = "conditions."

    noise_root: str | None = setting(None, "recordings of noise to test in; null: generate it")
    snr_db: list[float] | None = setting(
        None, "signal-to-noise ratios to test at; null: [20,10,5,0] with a noise_root, or else none"
    )
    rooms_root: str | None = setting(None, "impulse responses to test in: a folder or one file")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            all(abs(each) <= MOST_SNR_DB for each in self.snrs),
            "conditions.snr_db",
            f"decibels from -{MOST_SNR_DB} to {MOST_SNR_DB}, such as [20,10,0]",
        )

    @property
    def snrs(self) -> list[float]:
        usual = _USUAL_SNRS if self.noise_root else []
        return sorted({*(usual if self.snr_db is None else self.snr_db)}, reverse=True)

    @property
    def asked(self) -> bool:
        return bool(self.snrs or self.noise_root or self.rooms_root)


class Conditions:
    """An utterance gets the same stretch of noise at every SNR, and from every model."""

    def __init__(self, settings: ConditionSettings, model: AcousticModel, decoder: Decoder) -> None:
        self._model, self._decoder, self._snrs = model, decoder, settings.snrs
        self._noise = open_noise(settings.noise_root, model.sample_rate, "conditions.noise_root")
        self._rooms = None
        if settings.rooms_root:
            self._rooms = Rooms(settings.rooms_root, model.sample_rate, "conditions.rooms_root")

    def sweep(self, clean: Results, progress: Progress) -> dict[str, Any]:
        """What ``evaluate``'s JSON gains."""
        rows = [
            self._row(f"{snr:g} dB", partial(self._in_noise, snr), clean, progress)
            | {"snr_db": snr}
            for snr in self._snrs
        ]
        if rooms := self._rooms:

            def in_room(speech: Waveform, place: int) -> Waveform:
                return rooms.reverberate(speech, place % len(rooms))

            rows.append(self._row("rooms", in_room, clean, progress) | {"snr_db": None})
        if not isinstance(self._noise, RecordedNoise):
            return {"conditions": rows}
        heard = [self._has_words(clip) for clip in self._noise.clips(_CLIPS_ALONE)]
        return {"conditions": rows, "noise_alone": {"clips": len(heard), "with_words": sum(heard)}}

    def _in_noise(self, snr_db: float, speech: Waveform, place: int) -> Waveform:
        noise = self._noise.draw(len(speech), np.random.default_rng(place))
        return add_noise(speech, noise, snr_db)

    def _row(
        self,
        name: str,
        change: Callable[[Waveform, int], Waveform],
        clean: Results,
        progress: Progress,
    ) -> dict[str, Any]:
        places = {utterance: place for place, utterance in enumerate(clean.utterances)}

        def read(utterance: Utterance, sample_rate: int) -> Waveform | None:
            progress(f"Recognising ({name})", places[utterance] + 1, len(clean.utterances))
            try:
                speech = utterance.read(sample_rate)
            except InputError:
                return None  # the clean pass has named it
            return change(speech, places[utterance])

        outputs = model_outputs(self._model, clean.utterances, read=read)
        results = replace(clean, texts=decode_outputs(outputs, self._decoder))
        return {"name": name, **results.rates(), "interval": results.interval()}

    def _has_words(self, clip: Waveform) -> bool:
        segments = list(infer(self._model, chunks_of(self._model, [clip])))
        return bool(decode_outputs([segments], self._decoder)[0])
