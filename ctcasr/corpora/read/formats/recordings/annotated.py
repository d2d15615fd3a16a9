"""An ELAN, Praat or subtitle file in a folder: its recording, and the utterances of its tiers."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from ctcasr.corpora.read.annotations.tiers import SUBTITLES, Document, Tier, read_document
from ctcasr.corpora.read.contents import Unusable
from ctcasr.corpora.read.files import Files
from ctcasr.corpora.utterance import Utterance

_CHANNEL = re.compile(r"@channel([1-9]\d?)$")


@dataclass(eq=False)
class Annotated:
    path: Path
    tiers: list[Tier]  # all of them, until some are chosen
    audio: str  # its recording's path, or where that was expected
    origin: float = 0.0  # the recording's time at the file's 0
    doubt: str = ""  # about which recording is meant, as the heading of a note

    def utterances(self, name: str = "") -> Iterator[Utterance]:
        """In order of time. An id is ``name``, the start, and a number if others start then too."""
        seen: Counter[str] = Counter()
        for (start, end, text), tier in sorted(
            ((x, t) for t in self.tiers for x in t.annotations), key=itemgetter(0)
        ):
            is_a_voice = len(self.tiers) > 1 and tier.name != SUBTITLES
            who = _speaker(tier) or (tier.name if is_a_voice else None)
            channel = int(found[1]) if (found := _CHANNEL.search(tier.name)) else None
            seen[id_ := f"{name}-{round(start * 1000):08d}"] += 1
            id_ += f"-{seen[id_]}" * (seen[id_] > 1)
            span = start + self.origin, max(end, start) + self.origin
            yield Utterance(id_, self.audio, text, who, *span, channel)

    def left_out(self, cause: str) -> Unusable:
        """With what it would have added."""
        lengths = [x.end - x.start for tier in self.tiers for x in tier.annotations]
        return Unusable(str(self.path), cause, len(lengths) or None, sum(lengths))


def read_annotated(path: Path, files: Files) -> Annotated:
    """``files`` are those beside it. Subtitles called talk.fr.srt are the tier "fr"."""
    document, stem = read_document(path), _stem(path, files)
    for tier in document.tiers:
        if tier.name == SUBTITLES and stem != path.stem:
            tier.name = path.stem.rpartition(".")[2]
    return Annotated(path, document.tiers, *_recording(path, document, files))


def namesake(path: Path, files: Files) -> str | None:
    """The recording beside the file that has its name."""
    return files.find_audio(_stem(path, files))


def _stem(path: Path, files: Files) -> str:
    shorter = path.stem.rpartition(".")[0]
    tagged = path.suffix.lower() in (".srt", ".vtt") and shorter and not files.find_audio(path.stem)
    return shorter if tagged and files.find_audio(shorter) else path.stem


def _recording(path: Path, document: Document, files: Files) -> tuple[str, float, str]:
    beside, linked = namesake(path, files), []
    for places, origin in document.media:
        found = next(filter(os.path.isfile, places), None)
        if audio := found or files.find_audio(places[0].stem):  # It may have been converted since.
            linked.append((os.path.normpath(audio), origin))
    if linked:
        stems = [Path(audio).stem for audio, _ in linked]
        doubt = "Files that link to several recordings use the first" if len(set(stems)) > 1 else ""
        if beside and Path(beside).stem not in stems:
            doubt = "Files that lie beside one recording but link to another use the link"
        return *linked[0], doubt
    places, origin = document.media[0] if document.media else ([path.with_suffix(".wav")], 0.0)
    doubt = "Files whose linked media are missing use their offset on the recording beside them"
    return beside or os.path.normpath(places[0]), origin, doubt if beside and origin else ""


def _speaker(tier: Tier) -> str | None:
    """ELAN's participant, or what follows @ in a name such as tx@ana."""
    return tier.speaker or _CHANNEL.sub("", tier.name).partition("@")[2] or None
