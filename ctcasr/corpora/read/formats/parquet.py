"""Parquet files, as Hugging Face's ``datasets`` writes them: manifests with the audio inside."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ctcasr.audio.io.shards import DamagedShardError, open_shard, shard_faults
from ctcasr.corpora.read.contents import Contents, Unusable
from ctcasr.corpora.read.tables.cells import Cells, Column, RowError, as_column
from ctcasr.corpora.read.tables.column_names import NONE, accepted_names, plain_name
from ctcasr.corpora.read.tables.columns import Header
from ctcasr.corpora.read.tables.rows import Embedded, Rows
from ctcasr.corpora.read.tables.shard_names import splits_named
from ctcasr.corpora.split_names import role_of
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError, some

SUFFIX = ".parquet"
_NUMBERING = re.compile(r"[-_.]*(part[-_]\d+|\d{4,})(-of-\d+)?(-[\da-f]{8,})?$|^\d+$")
_DEPTH = 3
# Beside embedded audio, these tell where it was cut from.
_OF_THE_SOURCE = "start", "end", "offset", "channel"
_PLAIN = re.compile("(large_)?string|u?int|float|double|bool|dictionary|decimal")  # Arrow's types


class _RowGroup(NamedTuple):
    numbers: range  # of its rows in the shard, from 1
    header: Header
    cells: dict[str, Column]
    embedded: Embedded | None


def find_shards(root: Path) -> list[Path]:
    """Those that are nearest to the folder."""
    for depth in range(_DEPTH + 1):
        found = root.glob("*/" * depth + f"*{SUFFIX}")
        if shards := sorted(x for x in found if "/." not in f"/{x.relative_to(root).as_posix()}"):
            return shards
    return []


def read_parquet(
    root: Path, shards: list[Path], columns: Mapping[str, str], progress: Progress
) -> Contents:
    """Of several shards, one that is damaged is named and left out."""
    rows, unusable, notes = Rows(root, unique_ids=False), list[Unusable](), list[str]()
    for done, (shard, split) in enumerate(_splits_of(root, shards).items(), 1):
        count = None
        try:
            with shard_faults(shard), open_shard(shard) as opened:
                count = opened.metadata.num_rows
                groups = list(_row_groups(shard, opened, columns))
        except DamagedShardError as error:
            if len(unusable) + 1 == len(shards):
                raise
            groups = []
            unusable.append(Unusable(str(shard), f"It {error.cause}", count))
        for numbers, header, cells, embedded in groups:
            files = [str(shard)] * len(numbers) if embedded else None
            try:
                rows.add(numbers, cells, header.units, split=split, files=files, embedded=embedded)
            except RowError as fault:
                raise InputError(f"{shard}, row {numbers[fault.row]}: {fault}") from None
            notes += (note for note in header.notes if note not in notes)
        progress("Listing shards", done, len(shards))
    contents = rows.contents("parquet")
    contents.notes, contents.unusable = notes, unusable
    contents.lost_share = len(unusable) / len(shards)
    return contents


def _splits_of(root: Path, shards: list[Path]) -> dict[Path, str]:
    """Each is named for its split, as in train-00000-of-00009, or lies in a folder that is."""
    names, homes = {}, dict[Path, Path]()
    for shard in shards:
        name, home = _NUMBERING.sub("", shard.stem), shard.parent
        # A folder such as test_runs/ names no split, unless the root holds it.
        is_named = home.name.isalpha() or root in home.parents
        if not role_of(name) and (not name or (role_of(home.name) and is_named)):
            name, home = home.name, home.parent
        names[shard], homes[shard] = name, home
    splits, found_in = splits_named(names), dict[str, set[Path]]()
    for shard, split in splits.items():
        found_in.setdefault(split, set()).add(homes[shard])
    if len(folders := max(found_in.values(), key=len)) > 1:
        named = some(sorted(map(str, folders)), 6)
        raise InputError(f"data.root: {root} holds several corpora. Name one: {named}.")
    return splits


def _row_groups(path: Path, shard: Any, columns: Mapping[str, str]) -> Iterator[_RowGroup]:
    kinds = {each.name: each.type for each in shard.schema_arrow}
    names, header, done = tuple(kinds), None, 0
    audio = next(
        (x for a in accepted_names(columns)["audio"] for x in names if plain_name(x) == a), ""
    )
    sources = {name: name for name in names}  # what is read for each column
    if is_embedded := bool(audio) and _is_embedded(path, audio, kinds[audio]):
        columns = dict.fromkeys(_OF_THE_SOURCE, NONE) | dict(columns)
        sources[audio] = f"{audio}.path" if "path" in _parts(kinds[audio]) else ""
    for group in range(shard.num_row_groups):
        numbers = range(done + 1, done + 1 + shard.metadata.row_group(group).num_rows)
        done += len(numbers)
        if not numbers:
            continue
        if header is None:  # which needs the cells of the columns that it may ask about
            plain = {x: sources[x] if _PLAIN.match(str(kinds[x])) else "" for x in names}
            first = _cells(shard, group, numbers, plain)
            try:
                header = Header(first, columns)
                header.require_no_doubt(first)
            except RowError as fault:
                raise InputError(f"{path}: {fault}") from None
            read = {names[place] for place in header.places.values()}
            sources = {name: sources[name] if name in read else "" for name in names}
        cells, embedded = header.read(_cells(shard, group, numbers, sources)), None
        if is_embedded:
            embedded = [(audio, group, row) for row in range(len(numbers))]
            cells["audio"] = [
                name.rpartition("/")[2] or f"{path.stem}-{number}.audio"
                for name, number in zip(cells["audio"], numbers, strict=True)
            ]
        yield _RowGroup(numbers, header, cells, embedded)


def _cells(shard: Any, group: int, numbers: range, sources: Mapping[str, str]) -> Cells:
    """A column without a source is not read, and comes blank."""
    wanted, blank = [x for x in sources.values() if x], [""] * len(numbers)
    table = shard.read_row_group(group, wanted, use_threads=False).flatten()
    columns = [as_column(table[x].to_pylist()) if x else blank for x in sources.values()]
    return Cells(numbers, tuple(sources), columns)


def _is_embedded(path: Path, audio: str, kind: Any) -> bool:
    if "bytes" in _parts(kind) or "binary" in str(kind):
        return True
    if "string" not in str(kind) or _parts(kind):
        raise InputError(
            f"{path}: the column {audio!r} holds {kind}, not files' bytes or paths. Save it "
            "again after cast_column(NAME, Audio())."
        )
    return False


def _parts(kind: Any) -> set[str]:
    return {kind.field(place).name for place in range(kind.num_fields)}
