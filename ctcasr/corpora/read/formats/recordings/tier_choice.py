"""``data.tiers``: which tiers hold what is said, and not its translation or its glosses."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import combinations, islice
from pathlib import Path

from ctcasr.corpora.read.annotations.tiers import WORD_TIMES, Tier
from ctcasr.errors import InputError


def chosen(tiers: Sequence[Tier], wanted: Sequence[str] | None) -> list[Tier]:
    if wanted:
        return [tier for tier in tiers if any(_matches(tier, str(x)) for x in wanted)]
    return [tier for tier in tiers if tier.kind != WORD_TIMES]


def check_choice(root: Path, files: Sequence[Sequence[Tier]], wanted: Sequence[str] | None) -> None:
    """Each ``wanted`` name must be some tier's. With none, the tiers must leave no doubt."""
    tiers = [tier for each in files for tier in each]
    if absent := [x for x in wanted or () if not any(_matches(tier, str(x)) for tier in tiers)]:
        fault = f"data.tiers names {absent[0]!r}, but no file in {root} has text in such a tier."
    elif not wanted and not _is_plain([chosen(each, None) for each in files]):
        fault = f"The files in {root} have several tiers. Which of them hold what is said?"
    else:
        return
    alike: dict[str, list[Tier]] = {}
    for tier in tiers:
        if tier.annotations:
            alike.setdefault(tier.name.partition("@")[0], []).append(tier)
    lines = [
        f"  {name}: {sum(len(x.annotations) for x in group)} annotations, such as "
        f"{max(group[0].annotations[:5], key=lambda x: len(x.text)).text[:70]!r}"
        for name, group in islice(alike.items(), 40)
    ]
    raise InputError(
        f"{fault} Name them, as in data.tiers=[NAME,NAME]. There are:\n" + "\n".join(lines)
    )


def _matches(tier: Tier, pattern: str) -> bool:
    name, pattern = tier.name.casefold(), pattern.casefold()
    return pattern in (name, name.partition("@")[0]) or fnmatchcase(name, pattern)


def _is_plain(files: Sequence[Sequence[Tier]]) -> bool:
    """Whether all tiers are one kind of text, and differ only in who speaks."""
    for tiers in files:
        for one, other in combinations(tiers, 2):  # A translation has its original's times.
            starts = [{round(x.start, 1) for x in tier.annotations} for tier in (one, other)]
            if len(starts[0] & starts[1]) > min(map(len, starts)) / 2:
                return False
    if len({tier.name.partition("@")[0] for tiers in files for tier in tiers}) <= 1:
        return True
    return len({tier.kind for tiers in files for tier in tiers}) == 1 and all(
        len({tier.speaker for tier in tiers} - {None}) == len(tiers) for tiers in files
    )
