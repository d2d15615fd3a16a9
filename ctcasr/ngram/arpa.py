r"""ARPA files: any preamble, ``\data\``, a count for each order, a section for each, ``\end\``."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from ctcasr.errors import InputError
from ctcasr.ngram._arpa_reader import LineError, Reader
from ctcasr.ngram._arpa_writer import format_lines
from ctcasr.ngram._layout import Unpacker
from ctcasr.ngram.levels import ENTRY, MARKERS, MAX_ORDER, Level, in_id_order, sort_levels, word_ids
from ctcasr.ngram.packed import Packed

_BLOCK = 1 << 20  # characters read at once, and the most that one line may have
_MAX_PREAMBLE = 100_000  # lines before the first n-gram
_LINES_WRITTEN_AT_ONCE = 10_000
_COUNT = re.compile(r"ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,18})")

# The log10 probability of a marker that the file lacks. KenLM gives <unk> the same.
_STAND_INS = {"<unk>": -100.0, "<s>": -99.0, "</s>": 0.0}

# The first line of IRSTLM's own formats. Two look like ARPA, with numbers that mean something else.
_IRSTLM_HEADER = re.compile(r"(iarpa|qarpa|q?blmti?)[\s0-9]*")


def read_arpa(text: TextIO, name: str) -> Packed:
    """Read a model from text that was decoded with ``errors="surrogateescape"``."""
    reader = Reader(line=0)
    try:
        counts = _read_counts(text, reader, name)
        headings = _read_up_to_headings(text, reader)
        _read_section(reader, headings, counts)
        words, unigrams, missing = _number_words(reader)
        while reader.order < len(counts):
            _read_section(reader, headings, counts)
        while text.read(_BLOCK):  # gzip checks its data only at the end
            pass
    except LineError as error:
        raise InputError(f"{name}, line {reader.line}: {error}") from None
    except UnicodeDecodeError:  # Only UTF-8's faults can be escaped.
        raise InputError(f"{name} is damaged, or is not UTF-8 text. Save it as UTF-8.") from None

    if reader.positives:
        warnings.warn(
            f"{name}, line {reader.first_positive}: a log10 probability is above 0, and is read as"
            f" 0 ({reader.positives:,} in all)",
            stacklevel=4,
        )
    if boundaries := [marker for marker in missing if marker != "<unk>"]:
        warnings.warn(
            f"{name} has no {' or '.join(boundaries)}, so it cannot tell how sentences start or"
            " end; estimate it from text with one sentence on each line",
            stacklevel=4,
        )
    levels = [unigrams, *reader.take_levels()]
    del reader, headings  # a hundred bytes or more for each word, not needed while packing
    sort_levels(levels)
    return Packed.from_levels(words, levels, has_unknown="<unk>" not in missing)


def write_arpa(packed: Packed) -> Iterator[bytes]:
    """The file in parts, sorted, and with numbers that read back exactly."""
    # A stand-in for <unk>, which is the first word, is left out again.
    unpacker = Unpacker(packed.tables)
    yield b"\\data\\\n"
    for order, count in enumerate(packed.counts, 1):
        yield b"ngram %d=%d\n" % (order, count - (order == 1 and not packed.has_unknown))
    below: list[Level] = []
    for order, count in enumerate(packed.counts, 1):
        yield b"\n\\%d-grams:\n" % order
        level = unpacker.next_level(count) if below else unpacker.unigrams()
        first = 0 if below or packed.has_unknown else 1
        for start in range(first, count, _LINES_WRITTEN_AT_ONCE):
            entries = level[start : start + _LINES_WRITTEN_AT_ONCE]
            yield format_lines(packed.tables, entries, word_ids(entries, below))
        below.append(level)
    yield b"\n\\end\\\n"


def _read_counts(text: TextIO, reader: Reader, name: str) -> list[int]:
    """Read up to the first section's heading, and that too."""
    lines = _header_lines(text, reader)
    for line in lines:
        if line == "\\data\\":
            break
        if _IRSTLM_HEADER.fullmatch(line):
            raise InputError(
                f"{name} is in one of IRSTLM's own formats; convert it to ARPA with"
                " `compile-lm --text=yes`"
            )
    else:
        raise InputError(
            f"{name} is not a language model: it has no \\data\\ line. Give an ARPA file in UTF-8,"
            " plain or gzipped, or make one from text with `ctcasr lm`"
        )
    counts: list[int] = []
    for line in lines:
        if counts and line == "\\1-grams:":
            return counts
        match = _COUNT.fullmatch(line)
        if not match or int(match[1]) != len(counts) + 1:
            heading = " or \\1-grams:" if counts else ""
            raise LineError(
                f"expected 'ngram {len(counts) + 1}=COUNT'{heading}, but found {line[:80]!r}"
            )
        if len(counts) == MAX_ORDER:
            raise LineError(f"the highest order that can be read is {MAX_ORDER}")
        counts.append(int(match[2]))
    raise LineError("the file ends before its 1-grams; it was cut short, so copy it again")


def _header_lines(text: TextIO, reader: Reader) -> Iterator[str]:
    """Lines in lower case, without comments or empty ones."""
    while reader.line < _MAX_PREAMBLE and (line := text.readline(_BLOCK)):
        reader.line += 1
        if len(line) == _BLOCK:
            return
        if line := line.partition("#")[0].strip():
            yield line.lower()


def _read_up_to_headings(text: TextIO, reader: Reader) -> Iterator[str]:
    """Feed n-grams to the reader, pausing at each line that starts with a backslash."""
    while block := text.read(_BLOCK):
        rest = text.readline(_BLOCK)
        if len(rest) == _BLOCK:
            reader.line += block.count("\n") + 1
            raise LineError("the line has more than a million characters; the file is damaged")
        data = (block + rest).encode("utf-8", "surrogateescape")
        heading, offset = reader.feed(data, 0)
        while heading is not None:
            yield heading
            heading, offset = reader.feed(data, offset)


def _read_section(reader: Reader, headings: Iterator[str], counts: list[int]) -> None:
    """Read the next order's n-grams, and the heading after them."""
    declared = counts[reader.order]
    reader.begin_section(declared)
    heading = next(headings, None)
    if heading is None:
        raise LineError(
            f"the file ends after {reader.found:,} of its {declared:,} {reader.order}-grams, with"
            " no \\end\\; it was cut short, so copy it again"
        )
    if reader.found != declared:
        raise LineError(
            f"the section that ends here has {reader.found:,} {reader.order}-grams, but the header"
            f" says {declared:,}; if you edited the file, write"
            f" 'ngram {reader.order}={reader.found}' there"
        )
    expected = "\\end\\" if reader.order == len(counts) else f"\\{reader.order + 1}-grams:"
    if heading.lower() != expected:
        raise LineError(f"expected {expected} by the header's counts, but found {heading[:80]}")


def _number_words(reader: Reader) -> tuple[list[str], Level, list[str]]:
    """Give the reader its ids. Returns the words, the first level and the markers not found."""
    rows, scores = reader.unigrams, reader.unigram_scores
    missing = []
    ids = {}
    for index, marker in enumerate(MARKERS):
        # Where a file has both <unk> and <UNK>, the second is a word like any other.
        if marker not in rows:
            ids[marker.upper().encode()] = index
            if marker.upper() in rows:
                rows[marker] = rows.pop(marker.upper())
            else:
                missing.append(marker)
                rows[marker] = len(rows)
                scores.extend((_STAND_INS[marker], 0.0))
    words = in_id_order(rows)
    ids.update((word.encode(), index) for index, word in enumerate(words))
    reader.set_ids(ids)
    level = np.zeros(len(words), ENTRY)
    level["word"] = np.arange(len(words))
    pairs = np.reshape(scores, (-1, 2))[[rows[word] for word in words]]
    level["log10_prob"], level["backoff"] = pairs.T
    return words, level, missing
