"""Recordings without transcripts, of any length, as segments that are like utterances."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ctcasr.audio import Recording
from ctcasr.audio.io.listing import require_audio_files
from ctcasr.audio.vad import is_stationary
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.files.storage import identity_of
from ctcasr.recognition.chunks import LONGEST_UNCUT, cut_chunks
from ctcasr.training.data.examples import Skipped
from ctcasr.training.distributed import ProcessGroup

_RATE, _HOP = 8000, 80  # enough to find pauses
_SHORTEST = 0.5  # seconds


def unlabelled_segments(
    root: str,
    corpus: Corpus,
    longest: float,
    skipped: Skipped,
    group: ProcessGroup,
    progress: Progress,
) -> list[Utterance]:
    """What is under ``root``, cut at pauses. Each has an ``end``, and no text.

    What the corpus transcribes in the same files is left out, and so is dev and test speech in any
    file. The rest joins the corpus's provenance.
    """
    taken = defaultdict(list)
    for each in corpus.split("all"):
        taken[identity_of(each.audio)].append((each.start, each.end or math.inf))
    files = {identity_of(path): path for path in require_audio_files(root, "data.unlabelled")}
    paths = [path for identity, path in files.items() if (0, math.inf) not in taken[identity]]

    def cut(mine: Sequence[str]) -> list[list[Utterance] | InputError]:
        found: list[list[Utterance] | InputError] = []
        for path in mine:
            try:
                found.append([*_new_speech(path, longest, taken[identity_of(path)])])
            except InputError as error:
                found.append(error)
            progress("Cutting unlabelled recordings", len(found), len(mine))
        return found

    segments = []
    for path, found in zip(paths, group.sharded(cut, paths), strict=True):
        if isinstance(found, InputError):
            skipped.add(path, found)
        else:
            segments += found
    segments = group.on_main(lambda: corpus.admit(segments, progress))
    if not segments:
        raise InputError(
            f"data.unlabelled: {root} has no readable speech beyond the corpus's own. "
            "Give a folder of recordings that have no transcripts."
        )
    return segments


def _new_speech(
    path: str, longest: float, taken: Sequence[tuple[float, float]]
) -> Iterator[Utterance]:
    for start, end in _spans(path, longest):
        if end - start < _SHORTEST or any(a < end and start < b for a, b in taken):
            continue
        segment = Utterance(f"{path} at {start:.2f} s", path, "", start=start, end=end)
        # Features ignore the level, so a model may hear letters in any steady hum.
        if not is_stationary(segment.read(_RATE), _RATE):
            yield segment


def _spans(path: str, longest: float) -> Iterator[tuple[float, float]]:
    with Recording.open(path) as recording:
        cuts, seconds = [0.0], recording.seconds
        if seconds > LONGEST_UNCUT:
            chunks = cut_chunks(recording.blocks(_RATE), _RATE, _HOP)
            cuts = [chunk.start * _HOP / _RATE for chunk in chunks]
    for start, end in pairwise([*cuts, seconds]):
        parts = max(math.ceil((end - start) / longest), 1)
        yield from pairwise(start + (end - start) * part / parts for part in range(parts + 1))
