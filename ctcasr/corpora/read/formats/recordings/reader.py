"""Every transcript in the folder is used, or else named with the reason."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ctcasr.corpora.read.annotations.tiers import READERS
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files, Skips, is_audio, left_out, listings, probe
from ctcasr.corpora.read.formats.recordings.annotated import Annotated, namesake, read_annotated
from ctcasr.corpora.read.formats.recordings.folder_names import file_by_folder
from ctcasr.corpora.read.formats.recordings.rivals import doubles, prefers_text
from ctcasr.corpora.read.formats.recordings.tier_choice import check_choice, chosen
from ctcasr.corpora.read.relocation import Relocation, absent_recordings
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError, some
from ctcasr.files.paths import portable
from ctcasr.files.text_files import read_text

_OVERLAP = 0.2  # seconds; less is only a generous margin
_TEXT_IS_USED = (
    "Files whose recording has its transcript in a .txt are left out, unless data.tiers names "
    "their tiers"
)
_TEXT_IS_NOT_USED = "Text files are left out where another file annotates their recording"


def has_transcripts(root: Path, skips: Skips) -> bool:
    return any(
        (_is_document(name) or (_is_text(name) and files.find_audio(name[:-4])))
        and not skips(files.folder / name)
        for files in probe(root, skips)
        for name in files
    )


def read_recordings(
    root: Path,
    tiers: Sequence[str] | None,
    skips: Skips,
    relocation: Relocation | None,
    progress: Progress,
) -> Contents:
    """Without ``tiers``, the annotation files must leave no doubt about which hold the speech."""
    folder = _Folder(root, skips)
    folder.read_documents(progress)
    folder.choose(tiers, relocation)
    folder.read_texts(progress)
    return folder.finish()


class _Folder:
    """The files that are still in use, as each step leaves some out."""

    def __init__(self, root: Path, skips: Skips) -> None:
        self.root, self.skips = root, skips
        self.contents = Contents("folder", root, {})
        self.recordings: list[str] = []
        self.texts: dict[str, str] = {}  # each recording's text file
        self.documents: dict[Path, Files] = {}  # annotation files, each with those beside it
        self.annotated: list[Annotated] = []
        self.utterances: dict[Path, list[Utterance]] = defaultdict(list)  # by folder
        self.noted: dict[str, list[str]] = defaultdict(list)  # the files that each note is about
        self.claimed: set[str] = set()  # recordings that some file is about
        self.lost: set[str] = set()  # recordings of which a file cannot be read
        for files in listings(root, skips, self.contents.unusable):
            self._list(files)

    def _list(self, files: Files) -> None:
        def paths(names: Iterable[str]) -> list[str]:
            return [path for x in names if not self.skips(path := f"{files.folder}{os.sep}{x}")]

        self.recordings += paths(filter(is_audio, files))
        for suffix in READERS:
            names = (name for name in files if name.lower().endswith(suffix))
            self.documents |= dict.fromkeys(map(Path, paths(names)), files)
        # The file with just the recording's name comes first, as A.txt may lie beside a.txt.
        texts = {x: files.find_audio(Path(x).name[:-4]) for x in paths(filter(_is_text, files))}
        for text in sorted(texts, key=lambda x: (not (texts[x] or "").startswith(x[:-3]), len(x))):
            if not (audio := texts[text]):
                self._note("Text files with no audio beside them are left out", text)
            elif not self.skips(audio) and self.texts.setdefault(audio, text) != text:
                self._note("Text files are left out where their recording has another", text)
        self.claimed.update(filter(None, texts.values()))

    def read_documents(self, progress: Progress) -> None:
        for done, (path, files) in enumerate(self.documents.items(), 1):
            try:
                each = read_annotated(path, files)
            except InputError as error:
                if not (audio := namesake(path, files)) or not self.skips(audio):
                    self.contents.unusable.append(left_out(path, error))
                    self.lost.update([audio] if audio else [])
            else:
                self.claimed.add(each.audio)
                if not self.skips(each.audio):
                    self.annotated.append(each)
            progress("Reading annotations", done, len(self.documents))

    def choose(self, wanted: Sequence[str] | None, relocation: Relocation | None) -> None:
        """Settle which tiers, and which of each recording's files, are used."""
        if not wanted:
            self._prefer_texts()
        recordings = {*self.texts, *(each.audio for each in self.annotated)}
        absent = absent_recordings(recordings, relocation, self.contents)
        if self.annotated:
            asked = [x.tiers for x in self.annotated if wanted or x.audio not in absent]
            check_choice(self.root, asked, wanted)
        if wanted or self.annotated:  # Then a text beside a broken file is likely a note too.
            for audio in sorted(self.texts.keys() & (self.lost | self._by_recording().keys())):
                self._note(_TEXT_IS_NOT_USED, self.texts.pop(audio))
        for each in self.annotated:
            each.tiers = chosen(each.tiers, wanted)
        self.annotated = [x for x in self.annotated if self._is_usable(x, absent.get(x.audio))]
        doubled = {
            x: y for files in self._by_recording().values() for x, y in doubles(files).items()
        }
        for each, kept in doubled.items():
            cause = (
                f"{self._name(kept.path)} annotates the same stretch of {Path(each.audio).name}, "
                "and is used. If this file is the right one, name the other in data.exclude."
            )
            self.contents.unusable.append(each.left_out(cause))
        self.annotated = [each for each in self.annotated if each not in doubled]

    def _prefer_texts(self) -> None:
        passed = set()
        for audio, rivals in self._by_recording().items():
            said = self._said(audio) if audio in self.texts else None
            if said is not None and prefers_text(self.texts[audio], said, rivals):
                passed.add(audio)
                for each in rivals:
                    self._note(_TEXT_IS_USED, each.path)
        self.annotated = [each for each in self.annotated if each.audio not in passed]

    def _is_usable(self, each: Annotated, absence: str | None) -> bool:
        faults = [f"In the tier {tier.name!r}: {tier.fault}" for tier in each.tiers if tier.fault]
        if absence:
            self.contents.unusable.append(each.left_out(absence))
        elif any(tier.annotations for tier in each.tiers):
            self.contents.notes += (f"Part of {each.path} is left out. {x}" for x in faults)
            return True
        elif faults:
            self.contents.unusable.append(each.left_out(" ".join(faults)))
            self.lost.add(each.audio)
        else:
            self._note("Files with no text in the tiers that are used are left out", each.path)
        return False

    def read_texts(self, progress: Progress) -> None:
        audios = [audio for audio in self.recordings if audio in self.texts]
        stems = Counter(audio.rpartition(".")[0] for audio in audios)
        for done, audio in enumerate(audios, 1):
            if (said := self._said(audio)) is not None:
                stem = audio.rpartition(".")[0]
                name = self._name(stem if stems[stem] == 1 else audio)
                self.utterances[Path(audio).parent].append(Utterance(name, audio, said))
                if self.annotated:
                    self._note("These text files each transcribe a recording", self.texts[audio])
            progress("Reading transcripts", done, len(audios))

    def _said(self, audio: str) -> str | None:
        try:
            return " ".join(read_text(self.texts[audio]).split())
        except InputError as error:
            self.contents.unusable.append(left_out(self.texts.pop(audio), error, 1))
            self.lost.add(audio)
            return None

    def finish(self) -> Contents:
        contents, timed, tiers = self.contents, [], Counter[str]()
        for each in self.annotated:
            for tier in each.tiers:
                tiers[tier.name] += len(tier.annotations)
            if each.doubt:
                self._note(each.doubt, each.path)
            for x in each.utterances(self._name(each.path).rpartition(".")[0]):
                if x.end == x.start:
                    self._note("Annotations that take no time are left out", x.id)
                else:
                    self.utterances[each.path.parent].append(x)
                    timed.append(x)
        if tiers:
            contents.kind = "annotated"
            counts = [f"{name} ({count})" for name, count in tiers.items()]
            contents.notes.insert(0, f"The tiers used: {some(counts, 12)}.")
        self._note_untranscribed()
        for id_ in _overlaps(timed):
            self._note("Utterances that overlap another are kept, though they teach less", id_)
        contents.notes += (f"{what}: {some(names)}." for what, names in self.noted.items())
        file_by_folder(contents, self.utterances)
        used = {*self.texts, *(each.audio for each in self.annotated)}
        if lost := self.lost - used:
            contents.lost_share += (1 - contents.lost_share) * len(lost) / len(lost | used)
        return contents

    def _note_untranscribed(self) -> None:
        """A recording may be there in several formats, of which one has the transcript."""
        stems = {audio.rpartition(".")[0] for audio in self.claimed | self.lost}
        for audio in self.recordings:
            if audio.rpartition(".")[0] not in stems:
                self._note("Recordings that no file transcribes are left out", audio)

    def _by_recording(self) -> dict[str, list[Annotated]]:
        groups = defaultdict(list)
        for each in self.annotated:
            groups[each.audio].append(each)
        return groups

    def _name(self, path: str | Path) -> str:
        return portable(str(path).removeprefix(f"{self.root}{os.sep}"))

    def _note(self, what: str, path: str | Path) -> None:
        self.noted[what].append(self._name(path))


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt")


def _is_document(name: str) -> bool:
    return name.lower().endswith(tuple(READERS))


def _overlaps(utterances: Sequence[Utterance]) -> Iterator[str]:
    latest: dict[tuple[str, int | None], float] = {}
    for each in sorted(utterances, key=lambda each: each.start):
        until, end = latest.get((each.audio, each.channel), 0.0), each.end or 0.0
        if min(until, end) - each.start > _OVERLAP:
            yield each.id
        latest[each.audio, each.channel] = max(until, end)
