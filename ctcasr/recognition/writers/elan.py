"""Transcripts as an ELAN document (EAF 3.0), to be corrected there and trained on."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ctcasr.corpora.read.annotations.document import WORD_TIMES, Annotation
from ctcasr.recognition.writers.tiers import Voice

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_UTTERANCES, _INSIDE = "transcription", "Included_In"
# ELAN chooses its player by its own few types, and calls any other sound "audio/*".
_MIME_TYPES = {".wav": "audio/x-wav", ".mp4": "video/mp4", ".mov": "video/quicktime"}
_MIME_TYPES |= dict.fromkeys((".mpg", ".mpeg"), "video/mpeg")
_MIME_TYPES |= dict.fromkeys((".3gp", ".avi", ".flv", ".m4v", ".mkv", ".webm", ".wmv"), "video/*")


def eaf(
    audio: str,
    voices: Sequence[Voice],
    *,
    picked: bool,
    with_words: bool,
    tier_name: str | None = None,
    tier_type: str = _UTTERANCES,
    folder: Path | None = None,
) -> str:
    """A tier of utterances for each voice and, ``with_words``, their words and phones below it.

    ``folder`` is where the document will lie, if that is known.
    """
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    document = Element(
        "ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="ctcasr", DATE=now, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if Path(audio).is_file():
        SubElement(header, "MEDIA_DESCRIPTOR", _media_descriptor(Path(audio), folder))
    order, times = SubElement(document, "TIME_ORDER"), list[int]()

    def annotate(tier: Element, start: float, end: float, text: str) -> None:
        times.extend([round(start * 1000), round(end * 1000)])
        slots = {f"TIME_SLOT_REF{side}": f"ts{len(times) - 2 + side}" for side in (1, 2)}
        inner = SubElement(
            SubElement(tier, "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            slots,
            ANNOTATION_ID=f"a{len(times) // 2}",
        )
        SubElement(inner, "ANNOTATION_VALUE").text = _NOT_XML.sub("\ufffd", text)

    for voice in voices:
        who = {"PARTICIPANT": _NOT_XML.sub("\ufffd", voice.speaker)} if voice.speaker else {}
        name, *below = (_NOT_XML.sub("\ufffd", x) for x in _names(tier_name, voice, picked))
        tier = SubElement(document, "TIER", who, LINGUISTIC_TYPE_REF=tier_type, TIER_ID=name)
        for passage in voice.passages:
            annotate(tier, passage.start, passage.end, passage.text)
        words, phones = [Annotation(x.start, x.end, x.word) for x in voice.words], voice.phones
        layers = [words, phones][: with_words * (1 + bool(phones))]
        for own, parent, layer in zip(below, [name, *below], layers, strict=False):
            kind = {"LINGUISTIC_TYPE_REF": WORD_TIMES, "PARENT_REF": parent, "TIER_ID": own}
            tier = SubElement(document, "TIER", who | kind)
            for start, end, text in layer:
                if end > start:
                    annotate(tier, start, end, text)
    for number, time in sorted(enumerate(times, 1), key=lambda slot: slot[1]):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(times) // 2)

    SubElement(document, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=tier_type, TIME_ALIGNABLE="true")
    if with_words:
        SubElement(
            document,
            "LINGUISTIC_TYPE",
            CONSTRAINTS=_INSIDE,
            LINGUISTIC_TYPE_ID=WORD_TIMES,
            TIME_ALIGNABLE="true",
        )
        SubElement(
            document, "CONSTRAINT", DESCRIPTION="Within the parent, with gaps", STEREOTYPE=_INSIDE
        )
    indent(document, "    ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(document, "unicode")}\n'


def _names(tier_name: str | None, voice: Voice, picked: bool) -> list[str]:
    """Below tx@ana lie words@ana and phones@ana, as ELAN's users name a speaker's tiers."""
    kind, _, speaker = (tier_name or _UTTERANCES).partition("@")
    speaker = voice.speaker or speaker
    suffix = f" ({voice.lane})" * (voice.lane > 1)
    suffix = f"@{speaker}" * bool(speaker) + suffix + f"@channel{voice.channel}" * picked
    below = (f"{x}-times" if kind.casefold() == f"{x}s" else f"{x}s" for x in ("word", "phone"))
    return [each + suffix for each in (kind, *below)]


def _media_descriptor(audio: Path, folder: Path | None) -> dict[str, str]:
    """ELAN's links are paths with forward slashes. It would take "%20" for part of a name."""
    audio = audio.parent.resolve() / audio.name
    absolute = _link(audio)
    descriptor = {
        "MEDIA_URL": f"file:{absolute}"
        if absolute[:2] == "//"
        else f"file:///{absolute.lstrip('/')}",
        "MIME_TYPE": _MIME_TYPES.get(audio.suffix.lower(), "audio/*"),
    }
    if folder is not None and (folder := folder.resolve()).anchor == audio.anchor:
        relative = _link(Path(os.path.relpath(audio, folder)))
        descriptor["RELATIVE_MEDIA_URL"] = relative if relative[:3] == "../" else f"./{relative}"
    return descriptor


def _link(path: Path) -> str:
    """A name that such a link cannot hold is escaped, so that at least training finds it."""
    link = path.as_posix()
    return quote(os.fsencode(link), "/:") if "\\" in link or _NOT_XML.search(link) else link
