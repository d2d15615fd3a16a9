"""Lhotse's manifests in JSON Lines: cuts, or recordings with their supervisions."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.files import Files
from ctcasr.corpora.read.tables.files import RowError
from ctcasr.corpora.read.tables.rows import Rows, split_named
from ctcasr.corpora.split_names import role_of
from ctcasr.errors import InputError
from ctcasr.progress import Progress
from ctcasr.text_files import lines_of

Item = dict[str, Any]

SUFFIXES = ".jsonl", ".jsonl.gz"
_NAME = re.compile(r".*?(cuts|supervisions|recordings)[-_.]?(.*?)(\.?\d{5,})?\.jsonl(\.gz)?", re.I)
_HARMLESS = {"Resample", "Volume"}  # transforms, which leave the words at their times
_REASONS = {
    "copies": "are of perturbed copies. ctcasr augments as it trains",
    "textless": "have no text",
}


def find_manifests(root: Path) -> list[Path]:
    """The cuts of a folder or, if it has none, its supervisions; or the one file that is named."""
    if root.is_file():
        if _kind(root) == "recordings":
            root = _beside(root, "recordings", "supervisions")
        return [root] if _kind(root) else []
    named = [root / name for name in Files(root).names.values() if _NAME.fullmatch(name)]
    kinds = {path: _kind(path) for path in named}
    wanted = "cuts" if "cuts" in kinds.values() else "supervisions"
    return [path for path in named if kinds[path] == wanted]


def read_lhotse(root: Path, manifests: list[Path], progress: Progress) -> Contents:
    """Each supervision is an utterance."""
    rows, left_out = Rows(root), Counter[str]()
    for path in manifests:
        name = match[2] if (match := _NAME.fullmatch(path.name)) and match[2] else path.name
        split = name.lower() if role_of(name) and ".jsonl" not in name else split_named(name)
        recordings, before = None, list[Item]()
        if _kind(path) == "supervisions":
            listed = _beside(path, "supervisions", "recordings")
            recordings = {each.get("id"): each for _, each in _items(listed)}
        for line, item in _items(path):
            if line % 1000 == 0:
                progress(f"Listing {path.name}", line, None)
            with _understanding(path, line):
                recording, offset, supervisions = _parts(item, recordings)
                changes = {each["name"] for each in recording.get("transforms") or ()}
                found = [_row(each, recording, offset) | {"split": split} for each in supervisions]
                for row in found:
                    if changes - _HARMLESS or not row["text"]:
                        left_out["copies" if changes - _HARMLESS else "textless"] += 1
                    elif row not in before:  # One that spans two cuts is in both.
                        rows.add(line, row, has_unique_id=False)
                before = found
    corpus = rows.corpus("lhotse")
    corpus.notes += [
        f"{n} supervisions are left out, as they {_REASONS[x]}." for x, n in left_out.items()
    ]
    return corpus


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


def _row(supervision: Item, recording: Item, offset: float) -> dict[str, str]:
    channel = supervision.get("channel", 0)
    channels = channel if isinstance(channel, list) else [channel]
    source = [each for each in recording["sources"] if channels[0] in each["channels"]][0]  # noqa: RUF015
    if source["type"] != "file":
        raise RowError(
            f"its audio is a {source['type']!r}, and only files are read. No command is ever run. "
            "Write the audio out first, as with CutSet.save_audios."
        )
    start = max(offset + supervision["start"], 0)
    is_one = len(channels) == 1 < len(source["channels"])
    return {
        "id": str(supervision["id"]),
        "audio": source["source"],
        "text": (supervision.get("text") or "").strip(),
        "speaker": str(supervision.get("speaker") or ""),
        "start": f"{start:.6f}",
        "end": f"{start + supervision['duration']:.6f}",
        "channel": str(source["channels"].index(channels[0]) + 1) if is_one else "",
    }
