"""Very many utterances, in a tenth of the memory that a list of them would take.

Rows are kept in blocks, and each field of a block is compressed on its own, so that a pass over
one field unpacks no other.
"""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import chain, starmap
from operator import attrgetter
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.utterance import Utterance

Fields = tuple[Any, ...]  # an utterance's, in order
# One field of a block's rows: compressed, or the one value that they all have.
_Packed = bytes | tuple[Any]
_Block = tuple[_Packed, ...]

LARGE = 20_000  # utterances, below which a split is a plain list
FIELDS = tuple(each.name for each in fields(Utterance))
fields_of: Callable[[Utterance], Fields] = attrgetter(*FIELDS)
_BLOCK = 256  # rows
_RAW = -zlib.MAX_WBITS  # no checksum, as the bytes never leave memory
_WINDOW = 1 << 14  # rows that are unpacked together, whatever their order


class Listing(Sequence[Utterance]):
    """Compressed blocks of rows, and which of the rows it has. Forked workers share its pages."""

    def __init__(self, blocks: list[_Block], rows: NDArray[np.int64]) -> None:
        self._blocks, self._rows = blocks, rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Utterance: ...
    @overload
    def __getitem__(self, index: slice) -> Listing: ...
    def __getitem__(self, index: int | slice) -> Utterance | Listing:
        if isinstance(index, slice):
            return Listing(self._blocks, self._rows[index])
        block, row = divmod(int(self._rows[index]), _BLOCK)
        return Utterance(*(_unpacked(each)[row] for each in self._blocks[block]))

    def __iter__(self) -> Iterator[Utterance]:
        return starmap(Utterance, self.fields())

    def __add__(self, other: Sequence[Utterance]) -> Sequence[Utterance]:
        return joined([self, other])

    def __radd__(self, other: Sequence[Utterance]) -> Sequence[Utterance]:
        return joined([other, self])

    def __repr__(self) -> str:
        digest = zlib.crc32(self._rows.tobytes())
        for each in chain.from_iterable(self._blocks):
            digest = zlib.crc32(each if isinstance(each, bytes) else repr(each).encode(), digest)
        return f"<{len(self):,} utterances ({digest:08x})>"

    def fields(self) -> Iterator[Fields]:
        return zip(*map(self.column, FIELDS), strict=True)

    def column(self, name: str) -> Iterator[Any]:
        field, firsts = FIELDS.index(name), range(0, len(self), _WINDOW)
        return chain.from_iterable(self._values(field, self._rows[x : x + _WINDOW]) for x in firsts)

    def _values(self, field: int, rows: NDArray[np.int64]) -> Iterable[Any]:
        order = np.argsort(rows, kind="stable")
        blocks, places = np.divmod(rows[order], _BLOCK)
        numbers, firsts = np.unique(blocks, return_index=True)
        found: list[Any] = []
        for number, own in zip(numbers.tolist(), np.split(places, firsts[1:]), strict=True):
            found += map(_unpacked(self._blocks[number][field]).__getitem__, own.tolist())
        if np.all(rows[:-1] <= rows[1:]):
            return found
        return map(found.__getitem__, np.argsort(order).tolist())


class Packer:
    """Gathers a split's rows."""

    def __init__(self, rows: Iterable[Fields] = ()) -> None:
        self._blocks: list[_Block] = []
        self._open: list[list[Any]] = [[] for _ in FIELDS]
        for row in rows:
            self.add(row)

    def __len__(self) -> int:
        return _BLOCK * len(self._blocks) + len(self._open[0])

    def add(self, row: Fields) -> None:
        for held, value in zip(self._open, row, strict=True):
            held.append(value)
        self._close_blocks()

    def extend(self, columns: Sequence[Iterable[Any]]) -> None:
        """Add many rows, given as a column for each of ``FIELDS``."""
        for held, values in zip(self._open, columns, strict=True):
            held.extend(values)
        self._close_blocks()

    def listing(self) -> Listing:
        last = [tuple(map(_packed, FIELDS, self._open))] if self._open[0] else []
        return Listing(self._blocks + last, np.arange(len(self)))

    def split(self) -> Sequence[Utterance]:
        return _simplest(self.listing())

    def _close_blocks(self) -> None:
        while len(self._open[0]) >= _BLOCK:
            self._blocks.append(tuple(map(_packed, FIELDS, (x[:_BLOCK] for x in self._open))))
            for held in self._open:
                del held[:_BLOCK]


def _packed(name: str, values: list[Any]) -> _Packed:
    if values[0] == values[-1] and values.count(values[0]) == len(values):
        return (values[0],)
    # Looking for repeats takes half the time, and in a block of sentences gains only a tenth.
    strategy = zlib.Z_HUFFMAN_ONLY if name == "text" else zlib.Z_DEFAULT_STRATEGY
    compressor = zlib.compressobj(1, wbits=_RAW, strategy=strategy)
    return compressor.compress(pickle.dumps(values)) + compressor.flush()


def _unpacked(packed: _Packed) -> Sequence[Any]:
    if isinstance(packed, tuple):
        return packed * _BLOCK
    return pickle.loads(zlib.decompress(packed, _RAW))  # which a Packer pickled


def joined(splits: Sequence[Sequence[Utterance]]) -> Sequence[Utterance]:
    if not any(isinstance(split, Listing) for split in splits):
        return [each for split in splits for each in split]
    blocks: list[_Block] = []
    rows = []
    for split in splits:
        listing = split if isinstance(split, Listing) else Packer(map(fields_of, split)).listing()
        rows.append(listing._rows + _BLOCK * len(blocks))
        blocks += listing._blocks
    return Listing(blocks, np.concatenate(rows))


def taken(split: Sequence[Utterance], places: NDArray[Any]) -> Sequence[Utterance]:
    if isinstance(split, Listing):
        return _simplest(Listing(split._blocks, split._rows[places]))
    return [split[place] for place in places.tolist()]


def changed(
    split: Sequence[Utterance], change: Callable[[Utterance], Utterance]
) -> Sequence[Utterance]:
    return Packer(fields_of(change(each)) for each in split).split()


def column(split: Sequence[Utterance], name: str) -> Iterator[Any]:
    """One field of each, which is far quicker than making the utterances."""
    return split.column(name) if isinstance(split, Listing) else map(attrgetter(name), split)


def _simplest(listing: Listing) -> Sequence[Utterance]:
    return listing if len(listing) >= LARGE else list(listing)
