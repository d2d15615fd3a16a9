"""Which file is used, where several transcribe one recording."""

from __future__ import annotations

import re
from bisect import bisect
from collections import Counter
from collections.abc import Sequence, Set
from functools import partial
from pathlib import Path

from ctcasr.corpora.read.annotations.tiers import READERS
from ctcasr.corpora.read.formats.recordings.annotated import Annotated
from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError


def prefers_text(path: str, text: str, rivals: Sequence[Annotated]) -> bool:
    """Whether the text file is the recording's transcript, and not a note or an export.

    Annotations with other words may be a machine's draft, so they never replace it unasked.
    """
    words = _words(text)
    tiers = [tier.annotations for each in rivals for tier in each.tiers]
    tiers += (sorted(x for tier in each.tiers for x in tier.annotations) for each in rivals)
    versions = [(_words(" ".join(x.text for x in tier)), len(tier)) for tier in tiers]
    if any(theirs == words and 1 < parts <= len(words) / 2 for theirs, parts in versions):
        return False  # They are the same words, cut into phrases.
    if any(_likeness(words, theirs) >= 0.5 for theirs, _ in versions):
        return True
    longest = max(len("".join(theirs)) for theirs, _ in versions)
    if len("".join(words)) < longest / 2:
        return False
    if not longest:
        return True
    rival = rivals[0].path
    raise InputError(
        f"{path} and {rival.name} give different words for one recording. To use the text files, "
        f"add 'data.exclude=[*{rival.suffix}]'. To use the others, add 'data.exclude=[*.txt]' or "
        "name their tiers in data.tiers."
    )


def doubles(files: Sequence[Annotated]) -> dict[Annotated, Annotated]:
    """Of one recording's files, those that annotate another's speech again, each with that one.

    The best kind of file is kept, then the fullest, then the one with the recording's name.
    """
    if len(files) == 1:
        return {}
    speech = {each: list(each.utterances()) for each in files}

    def rank(each: Annotated) -> tuple[int, int, bool]:
        kind = list(READERS).index(each.path.suffix.lower())
        return kind, -len(speech[each]), each.path.stem != Path(each.audio).stem

    def repeats(one: Annotated, other: Annotated) -> bool:
        ours, theirs = speech[one], speech[other]
        if _differ({x.channel for x in ours}, {x.channel for x in theirs}):
            return False
        if max(_share_within(ours, theirs), _share_within(theirs, ours)) <= 0.5:
            return False
        # Two voices that speak at once may each have a file.
        names = ({(x.name, x.speaker) for x in each.tiers} for each in (one, other))
        words = (_words(" ".join(x.text for x in each)) for each in (ours, theirs))
        return rank(one)[0] != rank(other)[0] or not _differ(*names) or _likeness(*words) >= 0.5

    kept: list[Annotated] = []
    found = {}
    for each in sorted(files, key=rank):
        if other := next(filter(partial(repeats, each), kept), None):
            found[each] = other
        else:
            kept.append(each)
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _likeness(one: list[str], other: list[str]) -> float:
    """Dice's coefficient: 1 for the same words in any order, and 0 for none in common."""
    return 2 * (Counter(one) & Counter(other)).total() / max(len(one) + len(other), 1)


def _differ(one: Set[object], other: Set[object]) -> bool:
    """Whether both are known, and have nothing in common."""
    return one.isdisjoint(other) and None not in one | other


def _share_within(some: list[Utterance], others: list[Utterance]) -> float:
    """Of the time that ``some`` take. ``others`` are in order of time."""
    starts = [x.start for x in others]
    total = within = 0.0
    for each in some:
        end = each.end or 0.0
        total += end - each.start
        for other in others[max(bisect(starts, each.start) - 1, 0) : bisect(starts, end)]:
            within += max(min(end, other.end or 0.0) - max(each.start, other.start), 0)
    return within / total if total else 0.0
