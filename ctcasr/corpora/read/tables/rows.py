"""From a table's rows, each a mapping from our columns' names to text, to a corpus."""

from __future__ import annotations

import os
import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ctcasr.corpora.listing import Packer, column, fields_of, taken
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.tables.files import RowError
from ctcasr.corpora.read.tables.times import Times
from ctcasr.corpora.utterance import Pronunciations, Utterance
from ctcasr.errors import InputError
from ctcasr.text import Normalizer, are_timit_phones
from ctcasr.text_files import read_text

# Text that a spreadsheet would compute, unless an apostrophe is put before it.
FORMULA = re.compile(r"'*[=+@-]")
_UNVALIDATED, _UNTRANSCRIBED = "other", "(untranscribed)"


class _Split:
    def __init__(self) -> None:
        self.rows = Packer()
        # For each row: its place among all rows, its line, and its id's hash.
        self.numbers = array("q")


class Rows:
    """The utterances read so far, of the manifest or folder at ``path``."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = f"{path if path.is_dir() else path.parent}/"
        clips = (f"{self._folder}{name}/" for name in ("clips", "audios"))
        self._clips = next(filter(os.path.isdir, clips), self._folder)
        self._bases: dict[str, str] = {}  # what each relative folder starts from
        self._default_split = split_named(path.stem)
        self._splits: dict[str, _Split] = defaultdict(_Split)
        self._must_be_unique = bytearray()  # for each row, whether its id must be
        self._phones: set[str] = set()
        self._speakers: dict[str, str] = {}  # the first spelling of each, whatever its case
        self._times = Times()

    def add(
        self,
        line: int,
        row: dict[str, str],
        names: tuple[str, ...] = (),
        *,
        has_unique_id: bool = True,
    ) -> None:
        """``names`` are the table's own for its columns."""
        written = row["audio"].replace("\\", "/")
        if not written:
            raise RowError("the audio cell is empty. Give the file's path, or delete the row.")
        common_voice = "client_id" in names and "/" not in written
        audio = self._clips + written if common_voice else self._resolved(written)
        if common_voice and "prompt_id" in names and not row.get("split"):  # Spontaneous Speech
            row["split"] = _UNVALIDATED if row.get("text") else _UNTRANSCRIBED
        self._add(line, row, written, audio, None, has_unique_id)

    def add_from_shard(
        self, shard: Path, line: int, row: dict[str, str], cell: tuple[str, int, int] | None
    ) -> None:
        """Published shards may give many rows one id, such as their sentence's."""
        if cell is None:
            self.add(line, row, has_unique_id=False)
        else:
            written = row.get("audio", "").rpartition("/")[2] or f"{shard.stem}-{line}.audio"
            self._add(line, row, written, str(shard), cell, has_unique_id=False)

    def _add(
        self,
        line: int,
        row: dict[str, str],
        written: str,
        audio: str,
        cell: tuple[str, int, int] | None,
        has_unique_id: bool,
    ) -> None:
        start, end = self._times.span(line, row)
        channel = _channel(row["channel"]) if "channel" in row else None
        text = row.get("text", "")
        if text.startswith("'") and FORMULA.match(text) and self._path.suffix.lower() == ".csv":
            text = text[1:]
        if not text and row.get("text_filepath"):
            text = " ".join(read_text(self._resolved(row["text_filepath"])).split())
        phones, pronunciations = _phones(row["phones"], text) if "phones" in row else (None, ())
        self._phones.update(phones or ())
        speaker = row.get("speaker") or None
        speaker = speaker and self._speakers.setdefault(speaker.lower(), speaker)
        name = row.get("id") or _default_id(written, start, end, channel)
        said = text, speaker, start, end, channel, phones, pronunciations
        split = self._splits[row.get("split", "").lower() or self._default_split]
        split.rows.add((name, audio, *said, cell, None if end else _stated_seconds(row)))
        split.numbers.extend((len(self._must_be_unique), line, hash(name)))
        self._must_be_unique.append(has_unique_id and bool(row.get("id")))

    def _resolved(self, written: str) -> str:
        """Relative to the manifest or, as in NeMo, to the working folder if it is only there."""
        if (written := os.path.expanduser(written)).startswith("/"):  # noqa: PTH111
            return written
        if (folder := written.rpartition("/")[0]) not in self._bases:
            for found in filter(
                os.path.exists, (self._folder + written, f"{Path.cwd()}/{written}")
            ):
                self._bases.setdefault(folder, found.removesuffix(written))
        return self._bases.get(folder, self._folder) + written

    def corpus(self, kind: str) -> Contents:
        splits = {name: split.rows.split() for name, split in self._splits.items()}
        for name, new_ids in self._second_ids(splits).items():
            renamed = (replace(x, id=new_ids.get(at, x.id)) for at, x in enumerate(splits[name]))
            splits[name] = Packer(map(fields_of, renamed)).split()
        if doubt := self._times.doubt():
            raise InputError(f"{self._path}, {doubt}")
        notes = []
        if untranscribed := splits.pop(_UNTRANSCRIBED, None):
            notes.append(
                f"{len(untranscribed)} recordings have no transcription yet, and are left out."
            )
        return Contents(
            kind, self._path, splits, notes, timit_phones=are_timit_phones(self._phones)
        )

    def _second_ids(self, splits: Mapping[str, Sequence[Utterance]]) -> dict[str, dict[int, str]]:
        """By split and place, a new id for each row whose own an earlier one has."""
        numbers = {name: np.reshape(x.numbers, (-1, 3)) for name, x in self._splits.items()}
        hashes = np.sort(np.concatenate([np.empty(0, int), *(x[:, 2] for x in numbers.values())]))
        repeated, suspects = hashes[1:][hashes[1:] == hashes[:-1]], list[Any]()
        for name, own in numbers.items():
            places = np.flatnonzero(np.isin(own[:, 2], repeated))
            for place, id_ in zip(
                places.tolist(), column(taken(splits[name], places), "id"), strict=True
            ):
                suspects.append((*own[place, :2].tolist(), name, place, id_))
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


def _stated_seconds(row: dict[str, str]) -> float | None:
    if "duration" in row and not (row.get("start") or row.get("offset")):
        with suppress(ValueError):
            return float(row["duration"])
    return None


def split_named(name: str) -> str:
    """The split of rows that name none: ``test.tsv`` must not be trained on by mistake."""
    words = set(re.findall("[a-z]+", name.lower()))
    dev, test = bool(words & {"dev", "val", "valid", "validation"}), "test" in words
    return "train" if "train" in words or not (dev or test) else "test" if test else "dev"


def _default_id(audio: str, start: float, end: float | None, channel: int | None) -> str:
    stem, dot, suffix = audio.rpartition(".")
    name = stem if dot and "/" not in suffix else audio
    if channel:
        name += f"-{channel}"
    return f"{name}-{round(start * 1000):08d}" if start or end else name


def _channel(cell: str) -> int | None:
    if cell.lower() in ("", "mix"):
        return None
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
