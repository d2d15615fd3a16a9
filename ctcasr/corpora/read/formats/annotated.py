"""A folder of long recordings, each with an ELAN, Praat or subtitle file that times its speech."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import combinations, islice, product
from operator import itemgetter
from pathlib import Path

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.corpora.listing import joined
from ctcasr.corpora.read.annotations.tiers import (
    READERS,
    SUBTITLES,
    WORD_TIMES,
    Document,
    Tier,
    read_document,
)
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files
from ctcasr.corpora.read.formats.paired import PROBED_FOLDERS, folders, split_and_speaker
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError, some
from ctcasr.progress import Progress

_CHANNEL = re.compile(r"@channel([1-9]\d?)$")
_OVERLAP = 0.2  # seconds; less is only a generous margin
_files = lru_cache(1)(Files)  # as a folder's documents are read in turn


def is_annotated(root: Path) -> bool:
    return any(any(_documents(folder)) for folder in islice(folders(root), PROBED_FOLDERS))


def read_annotated(root: Path, wanted: Sequence[str] | None, progress: Progress) -> Contents:
    """``wanted`` names the tiers. Without it, each file must leave no doubt about them."""
    corpus, paths = (
        Contents("annotated", root, {}),
        [x for at in folders(root) for x in _documents(at)],
    )
    documents = {}
    _files.cache_clear()
    for path in paths:
        documents[path] = _read(path)
        progress("Reading annotations", len(documents), len(paths))
    _check_choice(root, documents, wanted)

    noted: dict[str, list[str]] = defaultdict(list)
    earlier: dict[str, list[tuple[Path, list[Tier]]]] = defaultdict(list)  # for each recording
    used: Counter[str] = Counter()
    for path, document in documents.items():
        name, tiers = str(path.relative_to(root)), _chosen(document, wanted)
        audio, origin, doubt = _recording(path, document)
        if not tiers:
            noted["Files with no text in the tiers that are used are left out"].append(name)
        elif any(
            x.suffix.lower() != path.suffix.lower() and _stem(x) == _stem(path)
            for x, _ in earlier[audio]
        ):
            noted["Files beside a preferred one for their recording are left out"].append(name)
        else:
            _refuse_copies(path, tiers, audio, earlier[audio])
            earlier[audio].append((path, tiers))
            used.update({tier.name: len(tier.annotations) for tier in tiers})
            split, speaker = split_and_speaker(root, path.parent)
            found = list(_utterances(name.rpartition(".")[0], tiers, audio, origin, speaker))
            spoken = [x for x in found if x.end != x.start]
            corpus.splits[split] = joined([corpus.splits.get(split, []), spoken])
            noted["Annotations that take no time are left out"] += (
                x.id for x in found if x.end == x.start
            )
            noted[doubt] += [name] * bool(doubt)
    stems = {(Path(x).parent, Path(x).stem.lower()) for x in (*earlier, *map(str, documents))}
    noted["Recordings that no file annotates are left out"] += (
        name
        for folder in folders(root)
        for low, name in Files(folder).names.items()
        if low.rpartition(".")[2] in SUFFIXES and (folder, Path(low).stem) not in stems
    )
    noted["Utterances that overlap another are kept, though they teach less"] += _overlaps(
        joined([*corpus.splits.values()])
    )
    corpus.notes.append(f"The tiers used: {some([f'{x} ({n})' for x, n in used.items()], 12)}.")
    corpus.notes += [f"{what}: {some(names)}." for what, names in noted.items() if names]
    return corpus


def _utterances(
    name: str, tiers: Sequence[Tier], audio: str, origin: float, speaker: str | None
) -> Iterator[Utterance]:
    """In order of time, with a number for each that starts when another does."""
    seen: Counter[str] = Counter()
    for (start, end, text), tier in sorted(
        ((x, t) for t in tiers for x in t.annotations), key=itemgetter(0)
    ):
        who = _speaker(tier) or (
            tier.name if len(tiers) > 1 and tier.name != SUBTITLES else speaker
        )
        channel = int(found[1]) if (found := _CHANNEL.search(tier.name)) else None
        seen[id_ := f"{name}-{round(start * 1000):08d}"] += 1
        id_ += f"-{seen[id_]}" * (seen[id_] > 1)
        yield Utterance(id_, audio, text, who, start + origin, max(end, start) + origin, channel)


def _refuse_copies(
    path: Path, tiers: list[Tier], audio: str, earlier: list[tuple[Path, list[Tier]]]
) -> None:
    for other, theirs in earlier:
        for one, two in product(tiers, theirs):
            start = max(one.annotations[0].start, two.annotations[0].start)
            end = min(one.annotations[-1].end, two.annotations[-1].end)
            if one.name == two.name and start < end:
                raise InputError(
                    f"{other} and {path} both annotate the same stretch of {audio}. Remove an old "
                    "copy, or link each to its own recording."
                )


def _documents(folder: Path) -> Iterator[Path]:
    names = Files(folder).names
    for suffix in READERS:
        yield from (folder / name for low, name in names.items() if low.endswith(suffix))


def _read(path: Path) -> Document:
    """Subtitles called talk.fr.srt are the tier "fr"."""
    document = read_document(path)
    for tier in document.tiers:
        if tier.name == SUBTITLES and _stem(path) != path.stem:
            tier.name = path.stem.rpartition(".")[2]
    return document


def _stem(path: Path) -> str:
    """Its recording's, if that lies beside it."""
    shorter = path.stem.rpartition(".")[0]
    tagged = path.suffix.lower() in (".srt", ".vtt") and shorter and not _beside(path, path.stem)
    return shorter if tagged and _beside(path, shorter) else path.stem


def _beside(path: Path, stem: str) -> str | None:
    files = _files(path.parent)
    found = files.find(stem) if stem.rpartition(".")[2].lower() in SUFFIXES else None
    return found or next(filter(None, (files.find(f"{stem}.{x}") for x in SUFFIXES)), None)


def _recording(path: Path, document: Document) -> tuple[str, float, str]:
    """Its path or where it was expected, its time at the document's 0, and any doubt."""
    namesake, linked = _beside(path, _stem(path)), []
    for places, origin in document.media:
        found = next(filter(os.path.isfile, places), None)
        if audio := found or _beside(path, places[0].stem):  # It may have been converted since.
            linked.append((os.path.normpath(audio), origin))
    if linked:
        stems = [Path(audio).stem for audio, _ in linked]
        doubt = "Files that link to several recordings use the first" * (len(set(stems)) > 1)
        if namesake and Path(namesake).stem not in stems:
            doubt = "Files that lie beside one recording but link to another use the link"
        return *linked[0], doubt
    places, origin = document.media[0] if document.media else ([path.with_suffix(".wav")], 0.0)
    doubt = "Files whose linked media are missing use their offset on the recording beside them"
    return namesake or os.path.normpath(places[0]), origin, doubt * bool(namesake and origin)


def _speaker(tier: Tier) -> str | None:
    """ELAN's participant, or what follows @ in a name such as tx@ana."""
    return tier.speaker or _CHANNEL.sub("", tier.name).partition("@")[2] or None


def _matches(tier: Tier, pattern: str) -> bool:
    name, pattern = tier.name.casefold(), pattern.casefold()
    return pattern in (name, name.partition("@")[0]) or fnmatchcase(name, pattern)


def _chosen(document: Document, wanted: Sequence[str] | None) -> list[Tier]:
    if wanted:
        return [tier for tier in document.tiers if any(_matches(tier, str(x)) for x in wanted)]
    return [tier for tier in document.tiers if tier.kind != WORD_TIMES]


def _is_plain(documents: dict[Path, Document]) -> bool:
    """Whether all tiers are one kind of text, and differ only in who speaks."""
    each_file = [_chosen(document, None) for document in documents.values()]
    for tiers in each_file:
        for one, other in combinations(tiers, 2):  # A translation has its original's times.
            starts = [{round(x.start, 1) for x in tier.annotations} for tier in (one, other)]
            if len(starts[0] & starts[1]) > min(map(len, starts)) / 2:
                return False
    if len({tier.name.partition("@")[0] for tiers in each_file for tier in tiers}) <= 1:
        return True
    return len({tier.kind for tiers in each_file for tier in tiers}) == 1 and all(
        len({tier.speaker for tier in tiers} - {None}) == len(tiers) for tiers in each_file
    )


def _check_choice(
    root: Path, documents: dict[Path, Document], wanted: Sequence[str] | None
) -> None:
    tiers = [tier for document in documents.values() for tier in document.tiers]
    if absent := [x for x in wanted or () if not any(_matches(tier, str(x)) for tier in tiers)]:
        fault = f"data.tiers names {absent[0]!r}, but no file in {root} has text in such a tier."
    elif not wanted and not _is_plain(documents):
        fault = f"The files in {root} have several tiers. Which of them hold what is said?"
    else:
        return
    alike: dict[str, list[Tier]] = {}
    for tier in tiers:
        alike.setdefault(tier.name.partition("@")[0], []).append(tier)
    lines = [
        f"  {name}: {sum(len(x.annotations) for x in group)} annotations, such as "
        f"{max(group[0].annotations[:5], key=lambda x: len(x.text)).text[:70]!r}"
        for name, group in islice(alike.items(), 40)
    ]
    raise InputError(
        f"{fault} Name them, as in data.tiers=[NAME,NAME]. There are:\n" + "\n".join(lines)
    )


def _overlaps(utterances: Sequence[Utterance]) -> Iterator[str]:
    latest: dict[tuple[str, int | None], float] = {}
    for each in sorted(utterances, key=lambda each: each.start):
        until, end = latest.get((each.audio, each.channel), 0.0), each.end or 0.0
        if min(until, end) - each.start > _OVERLAP:
            yield each.id
        latest[each.audio, each.channel] = max(until, end)
