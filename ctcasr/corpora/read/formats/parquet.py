"""Parquet files, as Hugging Face's ``datasets`` writes them: manifests with the audio inside."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ctcasr.audio.io.shards import DamagedShardError, open_shard, shard_faults
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.tables.columns import column_places
from ctcasr.corpora.read.tables.files import RowError, as_cell
from ctcasr.corpora.read.tables.rows import Rows, split_named
from ctcasr.corpora.split_names import role_of
from ctcasr.errors import InputError, some
from ctcasr.progress import Progress

SUFFIX = ".parquet"
_NUMBERING = re.compile(r"[-_.]*(part[-_]\d+|\d{4,})(-of-\d+)?(-[\da-f]{8,})?$|^\d+$")
_DEPTH = 3
# Beside embedded audio, these tell where it was cut from.
_OF_THE_SOURCE = "start", "end", "offset", "channel"


def find_shards(root: Path) -> list[Path]:
    """Those that are nearest to the folder."""
    for depth in range(_DEPTH + 1):
        found = root.glob("*/" * depth + f"*{SUFFIX}")
        if shards := sorted(x for x in found if "/." not in f"/{x.relative_to(root)}"):
            return shards
    return []


def read_parquet(
    root: Path, shards: list[Path], columns: Mapping[str, str], progress: Progress
) -> Contents:
    """Of several shards, one that is damaged is named and left out."""
    rows, lost = Rows(root), 0
    for done, (shard, split) in enumerate(_splits_of(root, shards).items(), 1):
        try:
            with shard_faults(shard):
                found = list(_rows_of(shard, columns))
            for number, (row, cell) in enumerate(found, 1):
                try:
                    rows.add_from_shard(
                        shard, number, {**row, "split": row.get("split") or split}, cell
                    )
                except RowError as fault:
                    raise InputError(f"{shard}, row {number}: {fault}") from None
        except DamagedShardError as error:
            if (lost := lost + 1) == len(shards):
                raise
            warnings.warn(f"Skipping a shard: {error}", stacklevel=1)
        progress("Listing shards", done, len(shards))
    corpus = rows.corpus("parquet")
    corpus.lost_share = lost / len(shards)
    return corpus


def _splits_of(root: Path, shards: list[Path]) -> dict[Path, str]:
    """Each is named for its split, as in train-00000-of-00009, or lies in a folder that is."""
    splits, homes = {}, dict[str, set[Path]]()
    for shard in shards:
        name, home = _NUMBERING.sub("", shard.stem), shard.parent
        # A folder such as test_runs/ names no split, unless the root holds it.
        is_named = name != shard.stem or home.name.isalpha() or root in home.parents
        if not role_of(name) and (not name or (role_of(home.name) and is_named)):
            name, home = home.name, home.parent
        splits[shard] = name.lower() if role_of(name) else split_named(name)
        homes.setdefault(splits[shard], set()).add(home)
    if len(folders := max(homes.values(), key=len)) > 1:
        named = some(sorted(map(str, folders)), 6)
        raise InputError(f"data.root: {root} holds several corpora. Name one: {named}.")
    return splits


def _rows_of(
    path: Path, columns: Mapping[str, str]
) -> Iterator[tuple[dict[str, str], tuple[str, int, int] | None]]:
    """Each one's cells by our names, and where its audio is if that is embedded."""
    with open_shard(path) as shard:
        names = tuple(shard.schema_arrow.names)
        try:
            theirs = {ours: names[at] for ours, at in column_places(names, columns).items()}
        except RowError as fault:
            raise InputError(f"{path}: {fault}") from None
        audio = theirs["audio"]
        kind = shard.schema_arrow.field(audio).type
        parts = {kind.field(place).name for place in range(kind.num_fields)}
        if is_embedded := "bytes" in parts or "binary" in str(kind):
            theirs = {k: x for k, x in theirs.items() if k in columns or k not in _OF_THE_SOURCE}
            del theirs["audio"]
            theirs |= {"audio": f"{audio}.path"} if "path" in parts else {}
        elif "string" not in str(kind) or parts:
            raise InputError(
                f"{path}: the column {audio!r} holds {kind}, not files' bytes or paths. Save it "
                "again after cast_column(NAME, Audio())."
            )
        for group in range(shard.num_row_groups):
            table: Any = shard.read_row_group(group, [*{*theirs.values()}], use_threads=False)
            table = table.flatten()
            cells = (map(as_cell, table[name].to_pylist()) for name in theirs.values())
            for place, row in enumerate(zip(*cells, strict=True)):
                named = dict(zip(theirs, map(str.strip, row), strict=True))
                yield named, (audio, group, place) if is_embedded else None
