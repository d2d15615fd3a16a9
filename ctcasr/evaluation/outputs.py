"""A model's output for each utterance of a split, by the same path as ``transcribe`` takes."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from ctcasr.audio import Waveform
from ctcasr.corpora.audit.faults import FaultLog
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError
from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder
from ctcasr.recognition.chunks import Chunk
from ctcasr.recognition.inference import Segment, chunks_of, infer

_DECODED_AT_ONCE = 64  # utterances, which the beam search shares between threads


def model_outputs(
    model: AcousticModel,
    utterances: Sequence[Utterance],
    progress: Progress = silent,
    read: Callable[[Utterance, int], Waveform | None] | None = None,
) -> Iterator[list[Segment]]:
    """Each utterance's segments, in order. One whose audio cannot be used has none."""
    readable: deque[int] = deque()
    faults = FaultLog(logging.ERROR)

    def from_file(utterance: Utterance, sample_rate: int) -> Waveform | None:
        try:
            return utterance.read(sample_rate)
        except InputError as error:
            faults.add(utterance.id, str(error))
            return None

    def chunks() -> Iterator[Chunk]:
        for place, utterance in enumerate(utterances):
            progress("Recognising", place, len(utterances))
            if (waveform := (read or from_file)(utterance, model.sample_rate)) is not None:
                readable.append(place)
                for chunk in chunks_of(model, [waveform]):
                    if not chunk.whole:
                        into = f"and {chunk.start * model.frame_seconds:.0f} s of {utterance.id}"
                        progress("Recognising", place, len(utterances), into)
                    yield chunk
        progress("Recognising", len(utterances), len(utterances))
        faults.sum_up()

    done, segments = 0, list[Segment]()
    for segment in infer(model, chunks()):
        if segment.first == 0:
            for _ in range(done, place := readable.popleft()):
                yield segments
                segments = []
            done = place
        segments.append(segment)
    for _ in range(done, len(utterances)):
        yield segments
        segments = []


def decode_outputs(outputs: Iterable[list[Segment]], decoder: Decoder) -> list[str | None]:
    """The text of each of ``model_outputs``, or None for one with no segments."""
    texts: list[str | None] = []
    waiting = iter(outputs)
    while batch := list(islice(waiting, _DECODED_AT_ONCE)):
        found = iter(decoder.decode([each.search_input() for output in batch for each in output]))
        for output in batch:
            words = [word for labelling in islice(found, len(output)) for word in labelling.words]
            texts.append(decoder.text(words) if output else None)
    return texts
