"""What a search needs of a recording: each frame's likely units, and the greedy transcript."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.models import AcousticModel, LogProbs
from ctcasr.recognition.decoders import Decoder
from ctcasr.recognition.inference import Segment, joined
from ctcasr.recognition.timing import placed, word_frames

STEP = 0.125  # nats, in which deficits are counted
RANGE = 16.0  # nats below a frame's best unit; any further down is not listed
_MOST = 32  # units in a frame
_NONE = np.empty(0, np.uint8)


class Posteriorgram(NamedTuple):
    words: list[str]  # of the greedy transcript
    knots: NDArray[np.float64]  # rows of (frame, seconds): 0, each word's two ends, and the end
    letters: NDArray[np.int32]  # how many each word has, or how many phones
    counts: NDArray[np.uint8]  # how many units each frame lists
    units: NDArray[np.unsignedinteger]  # frame after frame
    deficits: NDArray[np.uint8]  # how far each is below its frame's best

    @classmethod
    def of(cls, model: AcousticModel, segments: Iterable[Segment]) -> Posteriorgram:
        """Its end is that of the last frame, until ``lasting`` gives the audio's own."""
        vocabulary, greedy = model.vocabulary, Decoder(model.vocabulary)
        words, knots, letters, lists, end = [], [(0.0, 0.0)], [], [], 0
        for segment in segments:
            [labelling] = greedy.decode([log_probs := segment.search_input()])
            if labelling.words:
                spans = word_frames(greedy, log_probs, labelling)
                timed = placed(model, segment, labelling.words, spans, [0] * len(spans))
                for (first, last), word in zip(spans, timed, strict=True):
                    knots += [(segment.first + first, word.start), (segment.first + last, word.end)]
                words += labelling.words
                for text, (first, last) in zip(labelling.words, labelling.spans, strict=True):
                    letters.append(len(text) if vocabulary.has_pieces else last - first)
            if segment.first:  # The cut before it ends a word.
                nothing = segment.until(segment.first)
                log_probs = joined([nothing, segment], vocabulary).search_input()
            lists.append(likely_units(log_probs))
            end = segment.end
        knots.append((end, end * model.frame_seconds))
        frames = map(np.concatenate, zip(*lists, strict=True))
        return cls(words, np.array(knots), np.array(letters, np.int32), *frames)

    def lasting(self, seconds: float) -> Posteriorgram:
        knots = self.knots.copy()
        knots[:, 1] = knots[:, 1].clip(max=int(seconds * 1000) / 1000)
        knots[-1, 1] = seconds
        return self._replace(knots=knots)

    @property
    def duration(self) -> float:
        return float(self.knots[-1, 1])

    def seconds_at(self, frames: NDArray[np.int64], *, ends: bool) -> NDArray[np.float64]:
        """A word that the transcript has gets the times that ``transcribe`` gives it."""
        # Where two knots share a frame, a start takes the later one and an end the earlier.
        return np.interp(frames + (-1e-6 if ends else 1e-6), *self.knots.T)

    def words_in(self, spans: NDArray[np.int64]) -> NDArray[np.intp]:
        """For each half-open span of frames, that of the transcript's words that it touches."""
        starts, ends = self.knots[1:-1:2, 0], self.knots[2:-1:2, 0]
        first = ends.searchsorted(spans[:, 0], "right")
        return np.stack([first, starts.searchsorted(spans[:, 1])], axis=1)

    def spelt_by(self, frames: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The letters of the transcript's words that begin before each frame, and their frames."""
        starts, ends = self.knots[1:-1:2, 0], self.knots[2:-1:2, 0]
        begun = starts.searchsorted(frames)
        letters, lengths = (
            np.concatenate([[0], x.cumsum()]) for x in (self.letters, ends - starts)
        )
        return letters[begun], lengths[begun]

    def without_frames(self) -> Posteriorgram:
        return self._replace(counts=_NONE, units=_NONE, deficits=_NONE, letters=self.letters.copy())

    def word_around(self, frames: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """Where the transcript's word at each frame starts and ends, or else the frame itself."""
        edges = self.knots[:, 0].astype(np.int64)
        following = edges.searchsorted(frames, "right")
        in_word = following % 2 == 0
        starts = np.where(in_word, edges[following - 1], frames)
        return starts, np.where(in_word, edges[following], frames + 1)

    def to_bytes(self) -> bytes:
        """A CRC-32, a line of JSON, and the arrays."""
        arrays = self.knots, self.letters, self.counts, self.units, self.deficits
        head = json.dumps([self.words, [(each.dtype.str, each.size) for each in arrays]])
        body = b"".join([head.encode(), b"\n", *(each.tobytes() for each in arrays)])
        return zlib.crc32(body).to_bytes(4, "big") + body

    @classmethod
    def from_bytes(cls, content: bytes) -> Posteriorgram:
        if (
            len(content) <= 4
            or zlib.crc32(memoryview(content)[4:]).to_bytes(4, "big") != content[:4]
        ):
            raise ValueError("its checksum is wrong")
        offset, arrays = content.index(b"\n", 4) + 1, []
        words, layout = json.loads(content[4:offset])
        for dtype, size in layout:
            arrays.append(np.frombuffer(content, dtype, size, offset))
            offset += arrays[-1].nbytes
        return cls(words, arrays[0].reshape(-1, 2).copy(), *arrays[1:])


def likely_units(
    log_probs: LogProbs,
) -> tuple[NDArray[np.uint8], NDArray[np.unsignedinteger], NDArray[np.uint8]]:
    """A posteriorgram's ``counts``, ``units`` and ``deficits``."""
    width = log_probs.shape[1]
    most = min(_MOST, width)
    units = np.argpartition(log_probs, -most, axis=1)[:, -most:]
    values = np.take_along_axis(log_probs, units, axis=1)
    deficits = values.max(axis=1, keepdims=True) - values
    listed = deficits < RANGE
    return (
        listed.sum(axis=1, dtype=np.uint8),
        units[listed].astype(np.min_scalar_type(width - 1)),
        np.rint(deficits[listed] / STEP).astype(np.uint8),
    )
