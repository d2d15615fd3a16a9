"""Any system's transcripts: plain, or as Kaldi, sclite, icefall, NeMo or a CTM file has them."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import eq
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.evaluation.gathered import GATHERED, detect_gathered
from ctcasr.files.text_files import read_text
from ctcasr.text import without_sentence_marks

_LAYOUTS = {
    "trn": re.compile(r"(?P<text>.*?)\s*\((?P<id>[^()]+?)(?:\s+-[\d.]+)?\)"),
    "kaldi": re.compile(r"(?P<id>[^\t]+(?=\t)|\S+)\s*(?P<text>.*)"),
}
LAYOUTS = ("auto", "plain", *_LAYOUTS, *GATHERED)
# Sphinx writes (id score). With no minus sign, only the references tell that from (take 2).
_UNSIGNED_SCORE = re.compile(r"\s+[\d.]+$")
_LIKE_AN_ID = re.compile(r"(?=\S*[\d_])\S+")
_HEADER = re.compile(
    r"(id|utt\w*|path|audio|file\w*)\t(text|sentence|transcript\w*)", re.IGNORECASE
)
_OTHER_TABLE = re.compile(r'"?[\w./-]*[A-Za-z][\w./-]*\d[\w./-]*"?[,;|]')
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TranscriptFile:
    path: Path
    texts: dict[str, str]  # by id or, in a plain file, by line number
    plain: bool

    @classmethod
    def read(
        cls, path: Path, layout: str, *, reference: bool = False, ipa: bool = False
    ) -> TranscriptFile:
        lines = [line.strip() for line in read_text(path).removesuffix("\n").split("\n")]
        if layout == "auto":
            layout = detect_gathered(lines) or _detect(path, list(filter(None, lines)))
            if ipa and layout == "kaldi" and _begin_with_tones(list(filter(None, lines))):
                layout = "plain"
            _log.info("Reading %s as %s. If it is not, give layout=.", path, layout)
        if layout in GATHERED:
            found = GATHERED[layout](path, lines, reference)
            return cls(
                path, {_written(x): without_sentence_marks(y) for x, y in found.items()}, False
            )
        texts: dict[str, str] = {}
        for number, line in enumerate(lines, 1):
            if layout == "plain":
                texts[str(number)] = without_sentence_marks(line)
            elif line and not (number == 1 and _HEADER.fullmatch(line)):
                if not (match := _LAYOUTS[layout].fullmatch(line)):
                    raise InputError(f"{path}, line {number}: expected words and then (an id).")
                if (name := _written(match["id"])) in texts:
                    raise InputError(f"{path}, line {number}: {name} is repeated.")
                texts[name] = without_sentence_marks(match["text"])
        return cls(path, texts, layout == "plain")

    def as_references(self) -> list[Utterance]:
        if not any(self.texts.values()):
            raise InputError(f"{self.path} has no words to score against.")
        return [Utterance(name, "", text) for name, text in self._trimmed(0).items()]

    def for_utterances(self, utterances: Sequence[Utterance]) -> list[str | None]:
        """Each utterance's text: by id, or in a plain file by order. None where there is none."""
        if self.plain:
            lines = list(self._trimmed(len(utterances)).values())
            if len(lines) != len(utterances):
                raise InputError(
                    f"{self.path} has {len(lines)} lines for {len(utterances)} utterances. Give "
                    "each a line, an empty one where nothing was recognised, or give them ids."
                )
            return [*lines]
        names = [_written(utterance.id) for utterance in utterances]
        texts = self._renamed(names, utterances)
        if extra := texts.keys() - set(names):
            raise InputError(
                f"{self.path} has {len(extra)} ids that the references lack, such as {min(extra)}. "
                "Both need the same utterances. If its lines have no ids, give layout=plain."
            )
        for name in names:
            if name not in texts:
                _log.error("%s has no line for %s, which counts as deleted.", self.path, name)
        return list(map(texts.get, names))

    def _renamed(self, names: list[str], utterances: Sequence[Utterance]) -> dict[str, str]:
        """Tools change an id's case, add the speaker or a score, or give the audio's path."""
        known, owners = set(names), defaultdict(list)
        for name, each in zip(names, utterances, strict=True):
            speakers = [f"{each.speaker}-{name}"] if each.speaker else []
            for parts in map(_path_parts, filter(None, [name, each.audio, *speakers])):
                owners[parts[-1]].append((parts, name))

        def fitting(name: str) -> set[str]:
            ours = _path_parts(name)
            # One path must end with the other.
            fits = {x for parts, x in owners[ours[-1]] if all(map(eq, parts[::-1], ours[::-1]))}
            # If the references name no speakers, any may stand in front.
            bare = name.casefold().partition("-")[2]
            return fits or {x for _, x in owners[bare] if x.casefold() == bare}

        renamed = dict(self.texts)
        for name in [name for name in self.texts if name not in known]:
            unscored = _UNSIGNED_SCORE.sub("", name)
            fits = fitting(name) or {unscored} & known or fitting(unscored)
            if len(fits) == 1 and (owner := fits.pop()) not in renamed:
                renamed[owner] = renamed.pop(name)
        return renamed

    def _trimmed(self, least: int) -> dict[str, str]:
        """Without the blank lines that editors leave at the end of a plain file."""
        texts = dict(self.texts)
        while self.plain and len(texts) > least and not texts[str(len(texts))]:
            texts.popitem()
        return texts


def _path_parts(name: str) -> list[str]:
    """In lower case, and with no audio file's suffix."""
    bare = name.casefold().replace("\\", "/")
    stem, _, suffix = bare.rpartition(".")
    return (stem if suffix in SUFFIXES else bare).removeprefix("./").split("/")


def _detect(path: Path, lines: list[str]) -> str:
    """Ids are told from words by a tab after them, or by a digit or an underscore."""

    def most(found: Iterable[object]) -> bool:
        return sum(map(bool, found)) > len(lines) / 2

    if most(map(_OTHER_TABLE.match, lines)):
        raise InputError(
            f"{path} seems to be CSV. Write each line as an id, a space and the words, or "
            "give layout=plain if it has only words."
        )
    for layout, pattern in _LAYOUTS.items():
        ids = [match["id"].replace(" ", "_") for match in map(pattern.fullmatch, lines) if match]
        ids_first = most(_LIKE_AN_ID.match(line) for line in lines)  # "u1 a cat (laughs)"
        distinct = layout == "trn" and len(set(ids)) == len(lines) > 0 and not ids_first
        if most(map(_LIKE_AN_ID.fullmatch, ids)) or distinct:
            return layout
    return "kaldi" if most(line.count("\t") == 1 for line in lines) else "plain"


def _begin_with_tones(lines: list[str]) -> bool:
    """Whether what looks like ids is IPA with tone digits: it stands alone, or is not ASCII."""
    if any("\t" in line for line in lines):
        return False
    words = [line.split() for line in lines]
    return 2 * sum(len(x) == 1 or not x[0].isascii() for x in words) > len(lines)


def _written(name: str) -> str:
    return name.replace("(", "[").replace(")", "]")


def as_trn(utterances: Sequence[Utterance], texts: Sequence[str | None]) -> bytes:
    pairs = zip(utterances, texts, strict=True)
    lines = (f"{text or ''} ({_written(u.id)})\n" for u, text in pairs)
    return "".join(lines).encode(errors="surrogateescape")
