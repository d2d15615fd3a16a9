"""The tiers of an ELAN, Praat or subtitle file: stretches of a recording, each with its text."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ctcasr.errors import InputError, needs_extra
from ctcasr.text_files import read_text

SUBTITLES = "subtitles"  # the name of such a file's one tier
WORD_TIMES = "ctcasr-words"  # the linguistic type of the tier that ``align`` adds to its ELAN files
_BETWEEN_CUES = re.compile(r"\n\n+|\n[ \t]+\n(?=(?:.*\n)?.*-->)")
_TIME = re.compile(r"(?m)^(\s*x(?:min|max) = )(-[\d.e-]+|[\d.]+e-\d+)")
_NOT_A_HEADING = re.compile(r"(?m)^(?![ \t]*(?:item|intervals|points) ?\[\d*\]).*\[.*")
_VOICE = re.compile(r"<v(?:\.[^ >]*)? +([^>]*)>")
_MARKUP = re.compile(
    r"</?(?:[biusc]|font|lang|ruby|v)(?:[ .][^>]*)?>|<rt>.*?</rt>|<[\d:.]+>|\{\\[^}]*\}", re.I
)


class Annotation(NamedTuple):
    start: float  # seconds
    end: float
    text: str


@dataclass
class Tier:
    name: str
    annotations: list[Annotation]
    speaker: str | None = None  # if the file says
    kind: str = ""  # ELAN's linguistic type
    # Why some of its text could not be placed, and the remedy, without the file's name. Then
    # ``annotations`` holds the rest, and only then may it be empty.
    fault: str | None = None


@dataclass
class Document:
    tiers: list[Tier]
    # Each linked recording: the paths that it may have, and its time at the document's 0.
    media: list[tuple[list[Path], float]] = field(default_factory=list)


def read_document(path: Path) -> Document:
    try:
        with needs_extra(f"Reading {path}", "pympi-ling praatio pysubs2"):
            document = READERS[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # these libraries raise errors of every kind, and the plain one
        raise InputError(
            f"{path} cannot be read ({type(error).__name__}: {str(error)[:100]}). Open it in the "
            "program that made it, and save it again as text."
        ) from error
    for tier in document.tiers:
        tidied = (each._replace(text=" ".join(each.text.split())) for each in tier.annotations)
        tier.annotations = sorted(each for each in tidied if each.text)
    document.tiers = [tier for tier in document.tiers if tier.annotations or tier.fault]
    return document


def _elan(path: Path) -> Document:
    from pympi import Eaf

    eaf = Eaf(path, suppress_version_warning=True)
    spans = {id_: span for timed, *_ in eaf.tiers.values() for id_, span in _spans(eaf, timed)}
    references = {id_: each for _, tier, *_ in eaf.tiers.values() for id_, each in tier.items()}

    def place(id_: str) -> tuple[Any, ...]:
        """Its utterance's times, then its place in each subdivision on the way down."""
        if id_ in spans:
            return spans[id_]
        parent, _, previous, _ = references[id_]
        for earlier in range(len(references)):
            if previous is None:
                return (*place(parent), earlier)
            previous = references[previous][2]
        raise ValueError(f"annotation {id_} comes after itself")

    tiers = []
    for name, (timed, referring, about, _) in eaf.tiers.items():
        texts = {id_: each[2] for id_, each in timed.items()}
        texts |= {id_: each[1] for id_, each in referring.items()}
        words = defaultdict(list)
        for (start, end, *_), text in sorted((place(id_), x) for id_, x in texts.items() if x):
            words[start, end].append(text)
        found = [Annotation(a / 1000, b / 1000, " ".join(each)) for (a, b), each in words.items()]
        speaker = about.get("PARTICIPANT", "").strip() or None
        tiers.append(Tier(name, found, speaker, about.get("LINGUISTIC_TYPE_REF", "")))
    linked = sorted(
        eaf.media_descriptors, key=lambda x: not x.get("MIME_TYPE", "").startswith("audio")
    )
    return Document(
        tiers, [(_places(path, x), int(x.get("TIME_ORIGIN", 0)) / 1000) for x in linked]
    )


def _spans(eaf: Any, timed: dict[str, Any]) -> Iterator[tuple[str, tuple[int, int, int]]]:
    """Milliseconds, and a place among those that share them, as some of their times are unset."""
    following = {start: id_ for id_, (start, *_) in timed.items()}
    for id_, (start, end, *_) in timed.items():
        if eaf.timeslots[start] is not None:
            chain = [id_]
            while eaf.timeslots[end] is None and len(chain) <= len(timed):
                chain.append(following[end])
                end = timed[chain[-1]][1]
            for number, each in enumerate(chain):
                yield each, (eaf.timeslots[start], eaf.timeslots[end], number)


def _places(document: Path, media: dict[str, str]) -> list[Path]:
    """Where ELAN looks: by the relative link, by the absolute one, and beside the document."""
    links = [
        media[key].replace("\\", "/") for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL") if key in media
    ]
    paths = [re.sub(r"^file:(/*(?=\.\.?/)|/*(?=/))", "", link) for link in links]
    # ELAN escapes nothing in them, and other programs do.
    paths = [each for path in paths for each in (path, unquote(path))]
    return [document.parent / x for x in dict.fromkeys([*paths, *(Path(x).name for x in paths)])]


def _praat(path: Path) -> Document:
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio misreads a time with a sign or an exponent, a label with "item [" in it, and a last
    # line with no end.
    text = _TIME.sub(lambda time: f"{time[1]}{max(float(time[2]), 0):.9f}", read_text(path) + "\n")
    text = _NOT_A_HEADING.sub(lambda line: line[0].replace("[", "\0"), text)
    return Document(
        [
            Tier(
                tier["name"].replace("\0", "["),
                [
                    Annotation(max(float(a), 0), float(b), x.replace("\0", "["))
                    for a, b, x in tier["entries"]
                ],
            )
            for tier in parseTextgridStr(text, False)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
    )


def _subtitles(path: Path) -> Document:
    import pysubs2

    text, kind = read_text(path), path.suffix[1:].lower()
    # pysubs2 takes WebVTT's notes and cue names for text, and a last line of digits for a number.
    blocks = _BETWEEN_CUES.split(text) if kind == "vtt" else [text.rstrip()]
    cues = "".join(
        f"{x[x.rfind(chr(10), 0, x.index('-->')) + 1 :]}\n\n0\n" for x in blocks if "-->" in x
    )
    events = pysubs2.SSAFile.from_string(cues, kind, keep_html_tags=True) if cues else []
    if len(events) < len(re.findall(r"^\s*\d.*-->", text, re.MULTILINE)):
        raise ValueError("the times of a cue are not in the form 00:01:02,500 or 00:01:02.500")
    by_voice = defaultdict(list)
    for event in events:
        voices = set(_VOICE.findall(event.text))
        said = _MARKUP.sub("", event.text.replace("\\N", " ")).replace("\u2060", "")
        said = html.unescape(said) if kind == "vtt" else said
        voice = voices.pop().strip() if len(voices) == 1 else None
        by_voice[voice].append(Annotation(event.start / 1000, event.end / 1000, said))
    return Document([Tier(SUBTITLES, found, voice) for voice, found in by_voice.items()])


# Where a recording has several, the first of these is used.
READERS: dict[str, Callable[[Path], Document]] = {
    ".eaf": _elan,
    ".textgrid": _praat,
    ".vtt": _subtitles,
    ".srt": _subtitles,
}
