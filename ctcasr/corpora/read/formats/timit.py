"""TIMIT: ``SENTENCE.{WAV,PHN,WRD,TXT}`` in either letter case, and in any folders.

The LDC's are ``{TRAIN,TEST}/DRn/SPEAKER/``, and NLTK's are ``drN-speaker/``.
The splits are Kaldi's. The two SA sentences, which every speaker reads, are in none of them.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, Skips, is_audio, left_out, listings, probe
from ctcasr.corpora.split_names import UNNAMED, role_in
from ctcasr.corpora.utterance import Pronunciations, Utterance
from ctcasr.errors import InputError, some
from ctcasr.files.text_files import read_lines
from ctcasr.text import TIMIT_PHONES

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
_SHARED = "sa1", "sa2"
_STANDARD_SIZES = {"train": 3696, "dev": 400, "test": 192}
_SENTENCE = re.compile(r"(?<![a-z])s[aix]\d+$", re.IGNORECASE)  # the end of a file's stem
_SPEAKER = re.compile(r"(?<![a-z])[fm][a-z]{3}\d(?!\d)")
_OWN_FOLDER = re.compile(
    rf"(.*[-_])?(train|test)|dr[1-8]|(dr[1-8].)?{_SPEAKER.pattern}", re.IGNORECASE
)
_TRANSCRIPTS = ("phn", "wrd", "txt")
_ROW = re.compile(r"(\d{1,12})\s+(\d{1,12})\s+(.+)")
_PHONES = frozenset(TIMIT_PHONES)

_Row = tuple[int, int, str]  # first sample, end sample, label


def find_timit(root: Path, skips: Skips) -> Path | None:
    """The folder of a copy of TIMIT at or below ``root``, if there is one."""
    folder = next((files.folder for files in probe(root, skips) if _is_timit(files)), None)
    return folder and _home(folder, root)


def read_timit(root: Path, skips: Skips) -> Contents:
    contents = Contents("timit", root, {}, timit_phones=True, spare=frozenset({"complete-test"}))
    halves: dict[str, list[Utterance]] = {"train": [], "test": [], UNNAMED: []}
    folders, partial, copies, others = set(), [], [], []
    seen: dict[str, Utterance] = {}
    for files in listings(root, skips, contents.unusable):
        if not _is_timit(files):
            others += [str(files.folder)] if any(map(is_audio, files)) else []
            continue
        folders.add(files.folder)
        for each in _read_folder(files, skips, contents):
            if each.id.rpartition("_")[2] in _SHARED:
                contents.unsplit.append(each)
                continue
            first = seen.setdefault(each.id, each)
            if first is not each and first.text == each.text:
                copies.append(each.audio)
                continue
            halves[_half(files.folder, root)].append(each)
            if not (each.phones and each.text):
                partial.append(str(Path(each.audio).with_suffix("")))
    contents.root = _home(Path(os.path.commonpath(folders or [root])), root)
    for what, paths in {
        "Sentences without phones (.PHN) or words (.TXT or .WRD)": partial,
        "Second copies of sentences are left out": copies,
        "Folders whose audio is not TIMIT's are left out": others,
    }.items():
        if paths:
            contents.notes.append(f"{what}: {some(paths)}.")
    if lost := sum(each.utterances or 0 for each in contents.unusable):
        contents.lost_share = lost / (lost + len(seen))
    _split(contents, halves["train"], halves["test"], halves[UNNAMED])
    return contents


def _split(
    contents: Contents, train: list[Utterance], tested: list[Utterance], unsorted: list[Utterance]
) -> None:
    dev_speakers, core_speakers = set(_DEV_SPEAKERS.split()), set(_CORE_TEST_SPEAKERS.split())
    # TEST is the speakers who read the core speakers' texts, and no text is in both halves.
    listed = dev_speakers | core_speakers
    texts = {x.id.rpartition("_")[2] for x in (*tested, *unsorted) if x.speaker in listed}
    testers = {x.speaker for x in unsorted if x.id.rpartition("_")[2] in texts}
    learnt = [x for x in unsorted if x.speaker not in testers]
    if not (train or tested or (learnt and testers & core_speakers)):
        contents.splits[UNNAMED] = unsorted
        contents.notes.append(
            "This part of TIMIT has none of the standard splits. Its results cannot be compared "
            "with published ones."
        )
        return
    tested = tested + [x for x in unsorted if x.speaker in testers]
    splits = {
        "train": train + learnt,
        "dev": [each for each in tested if each.speaker in dev_speakers],
        "test": [each for each in tested if each.speaker in core_speakers],
        "complete-test": tested,
    }
    if tested and not splits["test"]:
        splits["test"] = [each for each in tested if each.speaker not in dev_speakers]
        contents.notes.append(
            "No core test speaker is here, so test is whatever of TEST is not in dev."
        )
    contents.splits.update(splits)
    odd = [
        f"{name} has {len(splits[name])} utterances, not {size}"
        for name, size in _STANDARD_SIZES.items()
        if len(splits[name]) != size
    ]
    if odd:
        contents.notes.append(
            f"This copy of TIMIT is incomplete or altered: {'; '.join(odd)}. Its results cannot "
            "be compared with published ones."
        )


def _is_timit(files: Files) -> bool:
    """Whether a transcript has its name and its rows. Phones need no such name."""
    for name in files:
        stem, _, suffix = name.lower().rpartition(".")
        is_named = suffix in _TRANSCRIPTS and _SENTENCE.search(stem)
        if is_named or suffix == "phn":
            with suppress(InputError):
                rows = _read_rows(files.find(name), phones=suffix == "phn")
                if rows and (is_named or rows[0][2] == "h#"):
                    return True
    return False


def _home(folder: Path, root: Path) -> Path:
    while folder != root and _OWN_FOLDER.fullmatch(folder.name):
        folder = folder.parent
    return folder


def _half(folder: Path, root: Path) -> str:
    """The root may itself be a half, or lie in one."""
    for each in (folder, *folder.parents):
        is_below = root in each.parents
        if (is_below or _OWN_FOLDER.fullmatch(each.name)) and (role := role_in(each.name)):
            return "train" if role == "train" else "test"
        if not (is_below or _OWN_FOLDER.fullmatch(each.name)):
            break
    return UNNAMED


def _read_folder(files: Files, skips: Skips, contents: Contents) -> Iterator[Utterance]:
    """A sentence of which a file cannot be read is added to the ``contents``' unusable ones."""
    stems = {}
    for name in files:
        stem = name.partition(".")[0] if is_audio(name) else name.rpartition(".")[0]
        if _SENTENCE.search(stem) or name.lower().endswith(".phn"):
            stems[stem.lower()] = stem
    for low, stem in sorted(stems.items()):
        sentence = found[0] if (found := _SENTENCE.search(low)) else low
        paths = {suffix: files.find(f"{stem}.{suffix}") for suffix in _TRANSCRIPTS}
        audio = files.audio(stem)
        if any(map(skips, filter(None, [*paths.values(), audio]))):
            continue
        rows = {}
        try:
            for suffix, path in paths.items():
                rows[suffix] = _read_rows(path, phones=suffix == "phn")
        except InputError as error:
            if sentence not in _SHARED:
                contents.unusable.append(left_out(str(path), error, 1))
            continue
        speaker = _speaker(low, files.folder)
        yield Utterance(
            id=f"{speaker or files.folder.name.lower()}_{sentence}",
            audio=audio,
            text=" ".join(label for _, _, label in rows["txt"] or rows["wrd"]),
            speaker=speaker,
            phones=tuple(label for _, _, label in rows["phn"]),
            pronunciations=_pronunciations(rows["wrd"], rows["phn"]),
        )


def _speaker(stem: str, folder: Path) -> str | None:
    """A name such as fcjf0, in the file's name or its folders'. If there is none, what there is."""
    for name in (stem, folder.name.lower(), folder.parent.name.lower()):
        if found := _SPEAKER.search(name):
            return found[0]
    if not _SENTENCE.search(stem):
        return None
    return _SENTENCE.sub("", stem).strip("-_. ") or folder.name.lower()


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
