"""The lines of a pronunciation dictionary, as CMUdict, Kaldi and MFA write them.

Each is a word and its phones. Kaldi may put the pronunciation's probability between them, and MFA
three more numbers after that, which are about pauses and are not used here.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # CMUdict's READ(2)
_NUMBER = re.compile(r"\d+[.,]\d+([eE][-+]?\d+)?|\d[eE][-+]\d+")


class Entry(NamedTuple):
    line: int  # from 1
    word: str
    phones: list[str]
    probability: float  # NaN if its column holds something else


def read_entries(lines: Iterable[str]) -> Iterator[Entry]:
    """Comments and empty lines give none."""
    for number, line in enumerate(lines, 1):
        fields = (line := line.partition(" # ")[0]).split()
        if not fields or fields[0] == "#" or fields[0].startswith(";;;"):
            continue
        word, *phones = fields
        *columns, last = [x for x in line.strip().split("\t")[1:] if x.strip()] or [""]
        count = 0
        if phones and phones[0][0].isdigit():
            # A spreadsheet saves 1.0 as 1, which is a phone in X-SAMPA unless it has a column.
            while count < min(len(phones) - 1, 4) and (
                _NUMBER.fullmatch(phones[count])
                or (phones[count].isdecimal() and len(columns) in (1, 4) and count < len(columns))
            ):
                count += 1
        if count:
            probability = float(phones[0].replace(",", "."))
        else:
            probability = math.nan if columns and " " in last else 1.0
        word = _VARIANT.sub("", word) if word[-1] == ")" else word
        yield Entry(number, word, phones[count:], probability)
