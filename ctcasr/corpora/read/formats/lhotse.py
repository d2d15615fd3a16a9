"""Lhotse's manifests in JSON Lines: cuts, or recordings with their supervisions."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ctcasr.corpora.read.contents import Contents, Unusable
from ctcasr.corpora.read.files import Files
from ctcasr.corpora.read.tables.cells import RowError
from ctcasr.corpora.read.tables.rows import Rows
from ctcasr.corpora.read.tables.shard_names import splits_named
from ctcasr.corpora.split_names import role_of
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.files.text_files import lines_of, text_blocks

Item = dict[str, Any]

SUFFIXES = ".jsonl", ".jsonl.gz"
_NAME = re.compile(
    r"(.*?)(?:cuts|supervisions|recordings)[-_.]?(.*?)(\.?\d{5,})?\.jsonl(\.gz)?", re.IGNORECASE
)
# Lhotse's transforms, which it applies as it loads a file. The first two divide times by a factor.
_OF_TIME = {"Speed", "Tempo"}
_OF_SOUND = {
    "Clipping",
    "Compress",
    "DereverbWPE",
    "LoudnessNormalization",
    "Narrowband",
    "ReverbWithImpulseResponse",
    "Volume",
}
_COLUMNS = "id", "audio", "text", "speaker", "start", "end", "channel"
_TEXTLESS = "are left out, as they have no text"
_REPEATED = "are left out, as they repeat others. One that spans two cuts is in both"
_COPIES = "are left out, as they are perturbed copies of others. ctcasr augments as it trains"
_UNKNOWN = "are left out, as {} is not one of Lhotse's transforms, and may move the words"
_NOT_APPLIED = (
    "are read from their files as those are, without {}. To keep that, write the audio out first, "
    "as with CutSet.save_audios"
)


class _Supervision(NamedTuple):
    """With its times in the file as that is, whatever the transforms."""

    cells: tuple[str, ...]  # of ``_COLUMNS``
    line: int
    transforms: frozenset[str]
    speech: tuple[str, ...]  # its file, channel and text
    start: float


class _Choice:
    """Which supervisions are read: each stretch of speech once in a split, however many copies."""

    def __init__(self) -> None:
        self.told = Counter[str]()
        self.has_transformed: set[Path] = set()
        self._seen: set[int] = set()

    def originals(self, path: Path, split: str, progress: Progress) -> Iterator[_Supervision]:
        for each in _supervisions(path, progress):
            if not each.speech[-1]:
                self.told[_TEXTLESS] += 1
            elif each.transforms:
                self.has_transformed.add(path)
            elif self._is_new(each, split):
                yield each
            else:
                self.told[_REPEATED] += 1

    def transformed(self, path: Path, split: str, progress: Progress) -> Iterator[_Supervision]:
        """After all the originals: those that stand for speech which is not listed without them."""
        for each in _supervisions(path, progress) if path in self.has_transformed else ():
            if not (each.transforms and each.speech[-1]):
                continue
            if unknown := each.transforms - _OF_TIME - _OF_SOUND:
                self.told[_UNKNOWN.format(min(unknown))] += 1
            elif self._is_new(each, split):
                self.told[_NOT_APPLIED.format(" and ".join(sorted(each.transforms)))] += 1
                yield each
            else:
                self.told[_COPIES] += 1

    def _is_new(self, each: _Supervision, split: str) -> bool:
        # A copy's times were rounded to its own samples. It may lie in train_sp, beside train.
        tick, speech = round(each.start * 50), (role_of(split) or split, each.speech)
        if any(hash((speech, near)) in self._seen for near in (tick, tick - 1, tick + 1)):
            return False
        self._seen.add(hash((speech, tick)))
        return True


def find_manifests(root: Path) -> list[Path]:
    """The cuts of a folder or, if it has none, its supervisions; or the one file that is named."""
    if root.is_file():
        if _kind(root) == "recordings":
            root = _beside(root, "recordings", "supervisions")
        return [root] if _kind(root) else []
    named = [root / name for name in Files(root).names.values() if _NAME.fullmatch(name)]
    kinds = {path: _kind_or_name(path) for path in named}
    wanted = "cuts" if "cuts" in kinds.values() else "supervisions"
    return [path for path in named if kinds[path] == wanted]


def read_lhotse(root: Path, manifests: list[Path], progress: Progress) -> Contents:
    """Each supervision is an utterance. Of several files, a damaged one is named and left out."""
    rows, choice = Rows(root, unique_ids=False), _Choice()
    splits = splits_named({path: _split_part(path) for path in manifests})
    unusable = [x for x in map(_damage, manifests) if x] if len(manifests) > 1 else []
    if len(unusable) < len(manifests):
        for each in unusable:
            del splits[Path(each.file)]
    for chosen in (choice.originals, choice.transformed):
        for path, split in splits.items():
            supervisions = chosen(path, split, progress)
            while some := list(islice(supervisions, 1024)):
                lines, columns = [x.line for x in some], zip(*(x.cells for x in some), strict=True)
                try:
                    rows.add(lines, dict(zip(_COLUMNS, columns, strict=True)), {}, split=split)
                except RowError as fault:
                    raise InputError(f"{path}, line {lines[fault.row]}: {fault}") from None
    contents = rows.contents("lhotse")
    contents.notes += [f"{count:,} supervisions {told}." for told, count in choice.told.items()]
    contents.unusable, contents.lost_share = unusable, len(unusable) / len(manifests)
    return contents


def _damage(path: Path) -> Unusable | None:
    """A pass of its own, so that no part of such a file is used."""
    try:
        deque(text_blocks(path), maxlen=0)
    except InputError as error:
        return Unusable(str(path), str(error).replace(str(path), "It", 1))
    return None


def _split_part(path: Path) -> str:
    """As in NAME_cuts_SPLIT.jsonl.gz, or SPLIT_cuts.jsonl.gz."""
    match = _NAME.fullmatch(path.name)
    return (match[2] or match[1]).strip("-_.") if match else path.name.partition(".jsonl")[0]


def _supervisions(path: Path, progress: Progress) -> Iterator[_Supervision]:
    recordings = None
    if _kind(path) == "supervisions":
        listed = _beside(path, "supervisions", "recordings")
        recordings = {each.get("id"): each for _, each in _items(listed)}
    for line, item in _items(path):
        if line % 1000 == 0:
            progress(f"Listing {path.name}", line, None)
        with _understanding(path, line):
            recording, offset, supervisions = _parts(item, recordings)
            found = [_supervision(line, each, recording, offset) for each in supervisions]
        yield from found


def _kind_or_name(path: Path) -> str | None:
    try:
        return _kind(path)
    except InputError:
        return next((x for x in ("cuts", "supervisions") if x in path.name.lower()), None)


def _kind(path: Path) -> str | None:
    if path.name.lower().endswith(SUFFIXES):
        with suppress(json.JSONDecodeError, RecursionError, StopIteration):
            first = json.loads(next(filter(str.strip, lines_of(path))))
            keys = first.keys() if isinstance(first, dict) else set()
            if keys >= {"id", "type"} and str(first["type"]).endswith("Cut"):
                return "cuts"
            if keys >= {"id", "sources", "sampling_rate"}:
                return "recordings"
            if keys >= {"id", "recording_id", "start", "duration"} and not any(
                "audio" in key or key == "path" for key in keys
            ):
                return "supervisions"
    return None


def _beside(path: Path, kind: str, other: str) -> Path:
    stem = path.name.replace(kind, other).removesuffix(".gz")
    for found in (path.with_name(stem), path.with_name(f"{stem}.gz")):
        if kind in path.name and found.is_file():
            return found
    raise InputError(
        f"{path} has Lhotse's {kind}. Put its {other} beside it, with {other!r} for {kind!r} in "
        "the file's name, or give cuts."
    )


def _items(path: Path) -> Iterator[tuple[int, Item]]:
    for line, text in enumerate(lines_of(path), 1):
        if text.strip():
            with _understanding(path, line):
                item = dict(json.loads(text))
            yield line, item


@contextmanager
def _understanding(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except (RowError, InputError) as fault:
        raise InputError(f"{path}, line {line}: {fault}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path}, line {line}: Lhotse writes no such line ({error!r:.100}). Write it again."
        ) from None


def _parts(item: Item, recordings: dict[Any, Item] | None) -> tuple[Item, float, list[Item]]:
    """The recording, the time in it from which the supervisions' count, and those."""
    if recordings is not None:
        if item["recording_id"] not in recordings:
            raise RowError(f"there is no recording {item['recording_id']!r}. Run `lhotse fix`.")
        return recordings[item["recording_id"]], 0, [item]
    if "recording" not in item:
        raise RowError(
            f"this {item['type']} has no one recording. Give the cuts as they were before they "
            "were mixed or padded, or the recordings and supervisions."
        )
    return item["recording"], item["start"], item.get("supervisions") or []


def _supervision(line: int, supervision: Item, recording: Item, offset: float) -> _Supervision:
    channel = supervision.get("channel", 0)
    channels = channel if isinstance(channel, list) else [channel]
    source = [each for each in recording["sources"] if channels[0] in each["channels"]][0]  # noqa: RUF015
    if source["type"] != "file":
        raise RowError(
            f"its audio is a {source['type']!r}, and only files are read. No command is ever run. "
            "Write the audio out first, as with CutSet.save_audios."
        )
    transforms = recording.get("transforms") or ()
    stretch = math.prod(x["kwargs"]["factor"] for x in transforms if x["name"] in _OF_TIME)
    start = (offset + supervision["start"]) * stretch
    start, end = max(start, 0), start + supervision["duration"] * stretch
    if not math.isfinite(start + end):
        raise RowError("its times are not numbers.")
    is_one = len(channels) == 1 < len(source["channels"])
    channel = str(source["channels"].index(channels[0]) + 1) if is_one else ""
    audio, text = source["source"].strip(), (supervision.get("text") or "").strip()
    name, speaker = str(supervision["id"]), str(supervision.get("speaker") or "")
    cells = name, audio, text, speaker, f"{start:.6f}", f"{end:.6f}", channel
    changes = frozenset(str(each["name"]) for each in transforms) - {"Resample"}
    return _Supervision(cells, line, changes, (audio, channel, text), start)
