"""TIMIT: ``{TRAIN,TEST}/DRn/SPEAKER/SENTENCE.{WAV,PHN,WRD,TXT}``, in either letter case.

The splits are Kaldi's. The two SA sentences, which every speaker reads, are in none of them.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, subfolders
from ctcasr.corpora.utterance import Pronunciations, Utterance
from ctcasr.errors import InputError
from ctcasr.text import TIMIT_PHONES
from ctcasr.text_files import read_lines

_CORE_TEST_SPEAKERS = """
fdhc0 felc0 fjlm0 fmgd0 fmld0 fnlp0 fpas0 fpkt0 mbpm0 mcmj0 mdab0 mgrt0
mjdh0 mjln0 mjmp0 mklt0 mlll0 mlnt0 mnjm0 mpam0 mtas1 mtls0 mwbt0 mwew0
"""
_DEV_SPEAKERS = """
fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0
fjmg0 fjsj0 fkms0 fmah0 fmml0 fnmr0 frew0 fsem0 majc0 mbdg0
mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0
mjar0 mjfc0 mjsw0 mmdb1 mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0
mrjm4 mrjr0 mroa0 mrtk0 mrws1 mtaa0 mtdt0 mteb0 mthc0 mwjg0
"""
_STANDARD_SIZES = {"train": 3696, "dev": 400, "test": 192}
_SENTENCE = re.compile(r"s[ix]\d+(?=\.)", re.IGNORECASE)
_ROW = re.compile(r"(\d{1,12})\s+(\d{1,12})\s+(.+)")
_PHONES = frozenset(TIMIT_PHONES)

_Row = tuple[int, int, str]  # first sample, end sample, label


def is_timit(folder: Path) -> bool:
    return bool(_halves(folder))


def read_timit(root: Path) -> Contents:
    notes: list[str] = []
    halves = {name: list(_read_half(folder, notes)) for name, folder in _halves(root).items()}
    tested = halves.get("test", [])
    dev_speakers, core_speakers = set(_DEV_SPEAKERS.split()), set(_CORE_TEST_SPEAKERS.split())
    splits = {
        "train": halves.get("train", []),
        "dev": [each for each in tested if each.speaker in dev_speakers],
        "test": [each for each in tested if each.speaker in core_speakers],
        "complete-test": tested,
    }
    if tested and not splits["test"]:
        splits["test"] = [each for each in tested if each.speaker not in dev_speakers]
        notes.append("No core test speaker is here, so test is whatever of TEST is not in dev.")
    odd = [
        f"{name} has {len(splits[name])} utterances, not {size}"
        for name, size in _STANDARD_SIZES.items()
        if len(splits[name]) != size
    ]
    if odd:
        notes.append(
            f"This copy of TIMIT is incomplete or altered: {'; '.join(odd)}. Its results cannot "
            "be compared with published ones."
        )
    return Contents("timit", root, {**splits}, notes, timit_phones=True)


def _dialects(half: Path) -> list[Path]:
    return [folder for folder in subfolders(half) if re.fullmatch("dr[1-8]", folder.name.lower())]


def _halves(folder: Path) -> dict[str, Path]:
    """TRAIN and TEST, of which ``folder`` may itself be one."""
    return {
        half.name.lower(): half
        for half in (folder, *subfolders(folder))
        if half.name.lower() in ("train", "test") and _dialects(half)
    }


def _read_half(half: Path, notes: list[str]) -> Iterator[Utterance]:
    faults = []
    for dialect in _dialects(half):
        for folder in subfolders(dialect):
            files = Files(folder)
            matches = filter(None, map(_SENTENCE.match, files.names.values()))
            for _, stem in sorted({match[0].lower(): match[0] for match in matches}.items()):
                utterance = _read_sentence(files, stem, folder.name.lower())
                if not (utterance.phones and utterance.text):
                    faults.append(folder / stem)
                yield utterance
    if faults:
        notes.append(
            f"Sentences of {half.name} without phones (.PHN) or words (.TXT or .WRD): "
            f"{len(faults)}, starting with {faults[0]}."
        )


def _read_sentence(files: Files, stem: str, speaker: str) -> Utterance:
    phones = _read_rows(files.find(f"{stem}.phn"), phones=True)
    words = _read_rows(files.find(f"{stem}.wrd"))
    sentence = _read_rows(files.find(f"{stem}.txt"))
    return Utterance(
        id=f"{speaker}_{stem.lower()}",
        audio=files.audio(stem),
        text=" ".join(label for _, _, label in sentence or words),
        speaker=speaker,
        phones=tuple(label for _, _, label in phones),
        pronunciations=_pronunciations(words, phones),
    )


def _read_rows(path: str | None, *, phones: bool = False) -> list[_Row]:
    rows = []
    for number, line in read_lines(path) if path else []:
        if not (match := _ROW.fullmatch(line)):
            raise InputError(f"{path}, line {number}: expected two sample numbers, then a label.")
        label = sys.intern(match[3].lower()) if phones else match[3]
        if phones and label not in _PHONES:
            raise InputError(
                f"{path}, line {number}: {label!r} is not one of TIMIT's 61 phones. For another "
                "phone set, use a manifest with a phones column."
            )
        rows.append((int(match[1]), int(match[2]), label))
    return rows


def _pronunciations(words: list[_Row], phones: list[_Row]) -> Pronunciations:
    """A word has the phones whose middles it spans, so two words that overlap share one."""
    middles = [((start + end) / 2, phone) for start, end, phone in phones]
    spanned = (
        (word, tuple(phone for middle, phone in middles if start <= middle < end))
        for start, end, word in words
    )
    return tuple((word, sounds) for word, sounds in spanned if sounds)
