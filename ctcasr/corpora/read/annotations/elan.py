"""ELAN's annotation format, EAF.

An alignable annotation lies between two time slots, and a slot need not have a time. A reference
annotation has no slots, and lies where its parent does. Annotations that no known time separates
are read as one, with their texts joined, since ELAN's even spacing of them is only for display.
"""

from __future__ import annotations

import math
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import zip_longest
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, parse

from ctcasr.corpora.read.annotations.document import Annotation, Document, Tier
from ctcasr.errors import InputError, some
from ctcasr.files.text_files import open_bytes

Span = tuple[float, float]  # seconds
_FIRST, _LAST = "TIME_SLOT_REF1", "TIME_SLOT_REF2"
_MILLISECONDS = re.compile(r"\s*[-+]?\d{1,15}(\.\d*)?\s*")


class _Place(NamedTuple):
    span: Span
    ranks: tuple[int, ...]  # among those that share the span, in each tier on the way down


class _Run(NamedTuple):
    """Annotations that follow each other through slots with no time."""

    annotations: list[Element]
    start: float | None
    end: float | None


class _Slots:
    """The document's time order. A slot whose time is not a number counts as missing."""

    def __init__(self, root: Element) -> None:
        self.times: dict[str | None, float | None] = {}
        self.latest: dict[str | None, float] = {}  # the last time that is known at each slot
        latest = 0.0
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT"):
            name, value = slot.get("TIME_SLOT_ID"), slot.get("TIME_VALUE")
            if not value:
                self.times[name] = None
            elif _MILLISECONDS.fullmatch(value):
                self.times[name] = latest = max(float(value), 0) / 1000
            self.latest[name] = latest


def read_eaf(path: Path) -> Document:
    root = _root(path)
    tiers, slots = root.findall("TIER"), _Slots(root)
    places: dict[Element, dict[Element, _Place]] = {}  # by tier, then by annotation
    anywhere: dict[str | None, _Place | None] = {}
    for tier, parent in _parents_first(path, tiers):
        above = places[parent] if parent is not None else {}
        places[tier] = dict(_place_alignable(tier, slots, above))
        places[tier].update(_place_references(tier, _by_id(above), anywhere))
        anywhere |= _by_id(places[tier])
    return Document([_tier(tier, places[tier]) for tier in tiers], _media(path, root))


def _root(path: Path) -> Element:
    with open_bytes(path) as stream:
        try:
            root = parse(stream).getroot()
        except (ParseError, LookupError, ValueError) as error:  # the last two for its encoding
            raise InputError(
                f"{path} cannot be read as XML ({error}). Mend it there, or use ELAN's backup."
            ) from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path} is not an ELAN document. Give it another suffix, or remove it.")
    return root


def _parents_first(path: Path, tiers: Sequence[Element]) -> list[tuple[Element, Element | None]]:
    named = {tier.get("TIER_ID", ""): tier for tier in tiers}
    parents = {tier: named.get(tier.get("PARENT_REF", "\0")) for tier in tiers}
    graph = {tier: [] if parent is None else [parent] for tier, parent in parents.items()}
    try:
        return [(tier, parents[tier]) for tier in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        name = error.args[1][0].get("TIER_ID")
        raise InputError(f"{path}: tier {name!r} depends on itself. Mend its PARENT_REF.") from None


def _by_id(places: Mapping[Element, _Place]) -> dict[str | None, _Place | None]:
    """An id that two annotations have leads to neither."""
    found: dict[str | None, _Place | None] = {}
    for annotation, place in places.items():
        name = annotation.get("ANNOTATION_ID")
        found[name] = None if name in found else place
    return found


def _place_alignable(
    tier: Element, slots: _Slots, above: Mapping[Element, _Place]
) -> Iterator[tuple[Element, _Place]]:
    """An end that has no time takes that of its neighbour, or else of its parent."""
    for parent, runs in _by_parent(list(_runs(tier, slots)), slots, above).items():
        for run in runs if parent is None else _closed(runs, parent):
            if run.start is not None and run.end is not None:
                for rank, annotation in enumerate(run.annotations):
                    yield annotation, _Place((run.start, run.end), (rank,))


def _runs(tier: Element, slots: _Slots) -> Iterator[_Run]:
    times = slots.times
    usable = [
        each
        for each in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
        if each.get(_FIRST) in times and each.get(_LAST) in times
    ]
    joints = {each.get(_LAST) for each in usable if times[each.get(_LAST)] is None}
    following = {each.get(_FIRST): each for each in usable if each.get(_FIRST) in joints}
    for first in (each for each in usable if each.get(_FIRST) not in joints):
        run = [first]
        while run[-1].get(_LAST) in following:
            run.append(following.pop(run[-1].get(_LAST)))
        yield _Run(run, times[first.get(_FIRST)], times[run[-1].get(_LAST)])


def _by_parent(
    runs: Sequence[_Run], slots: _Slots, above: Mapping[Element, _Place]
) -> dict[Span | None, list[_Run]]:
    """A run's parent begins or ends at the same slot, or else is the one that lies around it."""
    starting = {each.get(_FIRST): place.span for each, place in above.items()}
    ending = {each.get(_LAST): place.span for each, place in above.items()}
    spans = sorted({place.span for place in above.values()})

    def around(run: _Run) -> Span | None:
        if run.start is None and run.end is not None:
            time = math.nextafter(run.end, 0)
        else:
            time = slots.latest[run.annotations[0].get(_FIRST)]
        before = bisect_right(spans, time, key=itemgetter(0))
        return spans[before - 1] if before and time < spans[before - 1][1] else None

    families = defaultdict(list)
    for run in runs:
        first, last = run.annotations[0].get(_FIRST), run.annotations[-1].get(_LAST)
        families[starting.get(first) or ending.get(last) or around(run)].append(run)
    return families


def _closed(runs: Sequence[_Run], parent: Span) -> Iterator[_Run]:
    """A parent's runs with a time at each end. Those with no time between them are joined."""
    start, waiting = parent[0], list[Element]()
    for run, following in zip_longest(runs, runs[1:]):
        waiting += run.annotations
        start = start if run.start is None else run.start
        end = run.end
        if end is None:
            end = parent[1] if following is None else following.start
        if end is not None:
            if start < end or None not in (run.start, run.end):
                yield _Run(waiting, start, end)
            start, waiting = end, []


def _place_references(
    tier: Element,
    in_parent: Mapping[str | None, _Place | None],
    anywhere: Mapping[str | None, _Place | None],
) -> Iterator[tuple[Element, _Place]]:
    """Scripts may number each tier's annotations afresh, so the parent tier is asked first."""
    families = defaultdict(list)
    for annotation in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
        families[annotation.get("ANNOTATION_REF")].append(annotation)
    for name, children in families.items():
        if parent := in_parent.get(name, anywhere.get(name)):
            for rank, child in enumerate(_in_order(children)):
                yield child, _Place(parent.span, (*parent.ranks, rank))


def _in_order(siblings: Sequence[Element]) -> list[Element]:
    """Each after its PREVIOUS_ANNOTATION, which scripts also point at another parent's child.

    None of them, if those links fork or loop.
    """
    names = {each.get("ANNOTATION_ID", "") for each in siblings}
    following, ordered = {each.get("PREVIOUS_ANNOTATION", ""): each for each in siblings}, []
    for first in (each for each in siblings if each.get("PREVIOUS_ANNOTATION") not in names):
        ordered.append(first)
        while (name := ordered[-1].get("ANNOTATION_ID")) and name in following:
            ordered.append(following.pop(name))
    return ordered if len(ordered) == len(siblings) else []


def _tier(tier: Element, places: Mapping[Element, _Place]) -> Tier:
    texts = {
        each: text
        for each in tier.iterfind("ANNOTATION/*")
        if (text := each.findtext("ANNOTATION_VALUE", "").strip())
    }
    words = defaultdict(list)
    for each in sorted((each for each in texts if each in places), key=places.__getitem__):
        words[places[each].span].append(texts[each])
    fault = None
    if lost := [each for each in texts if each not in places]:
        examples = some([f"{each.get('ANNOTATION_ID')} {texts[each][:30]!r}" for each in lost])
        fault = (
            "some annotations are not aligned, or refer to an annotation or time slot that is "
            f"missing ({examples}). Align them in ELAN, or mend the references."
        )
    return Tier(
        tier.get("TIER_ID", ""),
        [Annotation(*span, " ".join(each)) for span, each in words.items()],
        tier.get("PARTICIPANT", "").strip() or None,
        tier.get("LINGUISTIC_TYPE_REF", ""),
        fault,
    )


def _media(path: Path, root: Element) -> list[tuple[list[Path], float]]:
    """Sound comes before video."""
    linked, found = root.findall("HEADER/MEDIA_DESCRIPTOR"), []
    for media in sorted(linked, key=lambda x: not x.get("MIME_TYPE", "").startswith("audio")):
        if not _MILLISECONDS.fullmatch(origin := media.get("TIME_ORIGIN") or "0"):
            raise InputError(f"{path}: TIME_ORIGIN is {origin[:30]!r}. Give it in milliseconds.")
        if places := _places(path.parent, media):
            found.append((places, float(origin) / 1000))
    return found


def _places(folder: Path, media: Element) -> list[Path]:
    """Where ELAN looks: by the relative link, by the absolute one, and beside the document."""
    links = filter(None, (media.get("RELATIVE_MEDIA_URL"), media.get("MEDIA_URL")))
    paths = [_local(link.replace("\\", "/")) for link in links]
    # ELAN escapes nothing in them, and other programs do.
    paths = [each for path in paths for each in (path, unquote(path, errors="surrogateescape"))]
    paths += [Path(each).name for each in paths]
    # To ELAN, ".." drops the last name of a path, even if that is a symbolic link.
    return [*dict.fromkeys(Path(os.path.normpath(folder / each)) for each in paths)]


def _local(link: str) -> str:
    path = re.sub(r"^file:(/*(?=\.\.?/)|/*(?=/))", "", link)
    if os.name != "nt":
        return path
    return link[5:] if re.match("file://[^/.]", link) else re.sub("^/(?=[A-Za-z]:)", "", path)
