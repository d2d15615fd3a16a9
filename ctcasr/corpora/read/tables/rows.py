"""From a table's columns, by our names, to the utterances of each split."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ctcasr.corpora.listing import Packer, column, fields_of, taken
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.tables.cells import FORMULA, Column, RowError, by_row
from ctcasr.corpora.read.tables.times import Times, stated_seconds
from ctcasr.corpora.split_names import UNNAMED
from ctcasr.corpora.utterance import Pronunciations, Utterance
from ctcasr.errors import InputError
from ctcasr.files.paths import native
from ctcasr.files.text_files import read_text
from ctcasr.text import Normalizer, are_timit_phones

_SIDES = {"": None, "mix": None, "left": 1, "l": 1, "right": 2, "r": 2}

Embedded = Sequence[tuple[str, int, int]]  # each row's ``Utterance.cell``


class _Split:
    def __init__(self) -> None:
        self.rows = Packer()
        # For each row: its place among all rows, its line, and its id's hash.
        self.numbers = array("q"), array("q"), array("q")

    def extend(self, fields: Sequence[Sequence[Any]], numbers: Sequence[Sequence[int]]) -> None:
        self.rows.extend(fields)
        for held, new in zip(self.numbers, numbers, strict=True):
            held.fromlist(list(new))


class Rows:
    """The utterances read so far, of the manifest or folder at ``path``.

    Published shards may give many rows one id, such as their sentence's. Without ``unique_ids``,
    the later ones are renamed.
    """

    def __init__(self, path: Path, *, unique_ids: bool) -> None:
        self._path, self._unique_ids = path, unique_ids
        self._folder = f"{path if path.is_dir() else path.parent}{os.sep}"
        self._bases: dict[str, str] = {}  # what each relative folder starts from
        self._splits: dict[str, _Split] = defaultdict(_Split)
        self._must_be_unique = bytearray()  # for each row, whether its id must be
        self._phones: set[str] = set()
        self._speakers: dict[str, str] = {}  # the first spelling of each
        self._times = Times()

    def add(
        self,
        lines: Sequence[int],
        cells: Mapping[str, Column],
        units: Mapping[str, str],
        *,
        split: str = UNNAMED,
        files: Column | None = None,
        embedded: Embedded | None = None,
    ) -> None:
        """``units`` are those of the times, and ``split`` is that of the rows that name none.

        ``files`` are the audio's absolute paths, if the cells do not give them.
        """
        blank, nothing = [""] * len(lines), [None] * len(lines)
        if "\\" in "".join(written := cells["audio"]):
            written = [path.replace("\\", "/") for path in written]
        if "" in written:
            fault = "the audio cell is empty. Give the file's path, or delete the row."
            raise RowError(fault, written.index(""))
        files = files or [x if x[0] == os.sep else self._resolved(x) for x in map(native, written)]
        starts, ends = self._times.spans(lines, cells, units)
        channels = by_row(_channel, cells["channel"]) if "channel" in cells else nothing
        if "start" in cells and cells.keys().isdisjoint({"end", "duration"}):
            _require_ends(list(zip(files, channels, strict=True)), starts)
        ids = given = cells.get("id", blank)
        if "" in given:
            made = map(_default_id, written, starts, ends, channels)
            ids = [own or default for own, default in zip(given, made, strict=True)]
        texts, stated = self._texts(cells), _stated(cells, units, ends) or nothing
        said = texts, self._speakers_of(cells.get("speaker", blank)), starts, ends, channels
        fields = ids, files, *said, *self._phones_of(cells, texts), embedded or nothing, stated

        before = len(self._must_be_unique)
        numbers = range(before, before + len(lines)), lines, list(map(hash, ids))
        self._must_be_unique.extend(map(bool, given if self._unique_ids else blank))
        if "split" not in cells:
            self._splits[split].extend(fields, numbers)
            return
        names = [name.lower() or split for name in cells["split"]]
        for name in dict.fromkeys(names):
            own = [each == name for each in names]
            self._splits[name].extend(
                [list(compress(x, own)) for x in fields], [list(compress(x, own)) for x in numbers]
            )

    def _texts(self, cells: Mapping[str, Column]) -> Column:
        texts = cells.get("text") or [""] * len(cells["audio"])
        if self._path.suffix.lower() == ".csv":
            texts = [x[1:] if x[:1] == "'" and FORMULA.match(x) else x for x in texts]
        if "text_filepath" in cells:
            texts = [
                text or (file and " ".join(read_text(self._resolved(native(file))).split()))
                for text, file in zip(texts, cells["text_filepath"], strict=True)
            ]
        return texts

    def _speakers_of(self, names: Column) -> list[str | None]:
        first = {x: self._speakers.setdefault(_folded(x), x) or None for x in dict.fromkeys(names)}
        return list(map(first.__getitem__, names))

    def _phones_of(self, cells: Mapping[str, Column], texts: Column) -> list[Sequence[Any]]:
        if "phones" not in cells:
            return [[None] * len(texts), [()] * len(texts)]
        phones, pronunciations = zip(*by_row(_phones, cells["phones"], texts), strict=True)
        self._phones.update(*phones)
        return [phones, pronunciations]

    def _resolved(self, written: str) -> str:
        """Relative to the manifest or, as in NeMo, to the working folder if it is only there."""
        if os.path.isabs(written := os.path.expanduser(written)):  # noqa: PTH111, PTH117
            return written
        if (folder := written.rpartition(os.sep)[0]) not in self._bases:
            for found in filter(
                os.path.exists, (self._folder + written, f"{Path.cwd()}{os.sep}{written}")
            ):
                self._bases.setdefault(folder, found.removesuffix(written))
        return self._bases.get(folder, self._folder) + written

    def contents(self, kind: str) -> Contents:
        splits = {name: split.rows.split() for name, split in self._splits.items()}
        for name, new_ids in self._second_ids(splits).items():
            renamed = (replace(x, id=new_ids.get(at, x.id)) for at, x in enumerate(splits[name]))
            splits[name] = Packer(map(fields_of, renamed)).split()
        if doubt := self._times.doubt():
            raise InputError(f"{self._path}, {doubt}")
        return Contents(kind, self._path, splits, timit_phones=are_timit_phones(self._phones))

    def _second_ids(self, splits: Mapping[str, Sequence[Utterance]]) -> dict[str, dict[int, str]]:
        """By split and place, a new id for each row whose own an earlier one has."""
        hashes = np.concatenate([np.empty(0, int), *(x.numbers[2] for x in self._splits.values())])
        hashes.sort()
        repeated, suspects = {*hashes[1:][hashes[1:] == hashes[:-1]].tolist()}, list[Any]()
        for name, split in self._splits.items() if repeated else ():
            orders, own_lines, own_hashes = split.numbers
            places = [place for place, each in enumerate(own_hashes) if each in repeated]
            ids = column(taken(splits[name], np.array(places, int)), "id")
            for place, id_ in zip(places, ids, strict=True):
                suspects.append((orders[place], own_lines[place], name, place, id_))
        lines: dict[str, int] = {}
        new_ids: dict[str, dict[int, str]] = defaultdict(dict)
        for order, line, name, place, id_ in sorted(suspects):
            if id_ in lines and self._must_be_unique[order]:
                fault = f"line {lines[id_]} has the id {id_!r} too. Change one."
                raise InputError(f"{self._path}, line {line}: {fault}")
            new = id_
            while new in lines:
                new = new_ids[name][place] = f"{new}-line{line}"
            lines[new] = line
        return new_ids


def _folded(speaker: str) -> str:
    """One voice under two spellings could be both trained and tested on."""
    name = " ".join(unicodedata.normalize("NFKC", speaker).lower().split())
    return name.rstrip(".") or name


def _stated(
    cells: Mapping[str, Column], units: Mapping[str, str], ends: Sequence[float | None]
) -> list[float | None]:
    """The lengths of whole files. A row with a start and a duration has an end."""
    lengths = stated_seconds(cells.get("duration", ()), units.get("duration", ""))
    if not any(ends):
        return lengths
    return [None if end else length for length, end in zip(lengths, ends, strict=False)]


def _require_ends(sounds: Sequence[object], starts: Sequence[float]) -> None:
    for row, (first, second) in enumerate(pairwise(zip(sounds, starts, strict=True))):
        if first[0] == second[0] and first[1] != second[1]:
            raise RowError(
                "it has a start but no end, so it would take in the next row's speech. Add a "
                "column 'end', or name yours with data.columns.end=NAME.",
                row,
            )


def _default_id(audio: str, start: float, end: float | None, channel: int | None) -> str:
    stem, dot, suffix = audio.rpartition(".")
    name = stem if dot and "/" not in suffix else audio
    if channel:
        name += f"-{channel}"
    return f"{name}-{round(start * 1000):08d}" if start or end else name


def _channel(cell: str) -> int | None:
    if cell.lower() in _SIDES:
        return _SIDES[cell.lower()]
    if not (match := re.fullmatch(r"0*([1-9]\d{0,3})(?:[.,]0*)?", cell)):
        raise RowError(f"channel {cell!r} must be a number from 1, or empty to mix all channels.")
    return int(match[1])


def _phones(cell: str, text: str) -> tuple[tuple[str, ...], Pronunciations]:
    """All the phones, and each word's if ``|`` separates them."""
    groups = [tuple(map(sys.intern, group.split())) for group in cell.split("|")]
    phones = tuple(phone for group in groups for phone in group)
    if len(groups) == 1 or not text:
        return phones, ()
    spoken = [group for group in groups if not {"h#", "pau", "sil"}.issuperset(group)]
    words = Normalizer()(text).split()
    if len(spoken) != len(words):
        raise RowError(
            f"'|' divides the phones into {len(spoken)} words, but the text has {len(words)} "
            f"({' '.join(words)[:200]}). Make them agree, or leave out every '|'."
        )
    return phones, tuple(zip(words, spoken, strict=True))
