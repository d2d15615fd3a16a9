"""Pronunciation lexicons: ``word unit unit...`` lines, or a mapping that says the same."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctcasr.decoding.spelling import SymbolTable, UnitNames
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.errors import InputError
from ctcasr.files.text_files import lines_of
from ctcasr.pronunciation import Dictionary, Variant
from ctcasr.pronunciation.entries import read_entries

Pronunciations = str | Sequence[str] | Sequence[Sequence[str]]
Lexicon = str | os.PathLike[str] | Mapping[str, Pronunciations] | Iterable[str]

_SILENCE = ("<sil>", "!sil")  # the second is Kaldi's
_USUAL_PAUSES = ("sil", "sp", "h#", "pau", "epi")
_JOINED = re.compile(r"[^,;]+[,;]([^,;]+)")  # as a spreadsheet saves two columns


class _Line(NamedTuple):
    where: str
    word: str
    units: Sequence[str]
    probability: float = 1.0


def spell_lexicon(
    lexicon: Lexicon, vocabulary: Vocabulary, symbols: SymbolTable
) -> list[tuple[str | None, str]]:
    """Each different (word, spelling), in order. The word of a pause is None."""
    spelt: dict[tuple[str | None, str], None] = {}
    pauses: list[int] = []
    faults: list[str] = []
    for line in _lines(lexicon):
        try:
            units = _units(line, vocabulary, symbols.names)
            if line.word.lower() in _SILENCE:
                pauses += units
            else:
                spelt[line.word, _spelling(line.word, units, vocabulary, symbols)] = None
        except InputError as fault:
            faults.append(f"{line.where}: {fault}")

    if len(faults) > len(spelt):
        raise InputError(
            f"{faults[0]}, and {len(faults)} of the lexicon's {len(faults) + len(spelt)} entries "
            "cannot be used. Each line must be a word and then its units, separated by spaces, "
            f"from the model's: {' '.join(vocabulary.tokens[:70])}"
        )
    if not spelt:
        name = lexicon if isinstance(lexicon, str | os.PathLike) else "the lexicon"
        raise InputError(f"{name} has no words: give `word unit unit...` lines")
    if faults:
        warnings.warn(
            f"{faults[0]}. Left out of the lexicon: {len(faults)} such entries", stacklevel=4
        )
    if not pauses and vocabulary.word_boundary is None:
        pauses = [unit for unit in map(symbols.names.find, _USUAL_PAUSES) if unit is not None]
    return [*spelt, *{(None, symbols.units[unit]): None for unit in pauses if symbols.units[unit]}]


def pronunciations(lexicon: Lexicon, vocabulary: Vocabulary) -> dict[str, list[int]]:
    """The first units that the model has for each word, by the word in lower case."""
    names = UnitNames(vocabulary)
    found: dict[str, list[int]] = {}
    for line in _lines(lexicon):
        with suppress(InputError):
            found.setdefault(line.word.lower(), _units(line, vocabulary, names))
    return found


def dictionary_of(lexicon: Lexicon) -> Dictionary:
    if isinstance(lexicon, str | os.PathLike):
        return Dictionary.read(lexicon)
    lines = (line for line in _lines(lexicon) if line.units)
    return Dictionary((x.word, Variant(tuple(x.units), x.probability)) for x in lines)


def _units(line: _Line, vocabulary: Vocabulary, names: UnitNames) -> list[int]:
    """A model that takes letters apart, or accents off them, may be given them whole."""
    units = []
    for name in line.units:
        is_whole = names.find(name) is None and vocabulary.spelt(name) != name
        units += (is_whole and names.spell(name)) or [_unit(name, names)]
    return units


def _unit(name: str, names: UnitNames) -> int:
    for form in (name, name.rstrip("012")):  # CMUdict's vowels end in their stress
        if (unit := names.find(form)) is not None:
            return unit
    raise InputError(f"the model has no unit {name!r}")


def _spelling(word: str, units: list[int], vocabulary: Vocabulary, symbols: SymbolTable) -> str:
    if (joined := _JOINED.fullmatch(word)) and symbols.names.find(joined[1]) is not None:
        raise InputError(f"{word!r} looks like a word and a unit, with no space between them")
    if not units:
        if spelling := symbols.of_typed_word(word):
            return spelling
        raise InputError(f"{word!r} has no units, and the model cannot spell it")
    if vocabulary.word_boundary is not None and len(vocabulary.word_spans(units)) != 1:
        raise InputError(f"the units of {word!r} do not spell exactly one word")
    return symbols.of_units(units)


def _lines(lexicon: Lexicon) -> Iterator[_Line]:
    if isinstance(lexicon, str | os.PathLike):
        yield from _parse(lines_of(Path(lexicon)), os.fspath(lexicon))
    elif isinstance(lexicon, Mapping):
        for word, given in lexicon.items():
            for units in _pronunciations(given):
                yield _Line(f"lexicon[{word!r}]", str(word), [str(unit) for unit in units])
    else:
        yield from _parse(lexicon, "the lexicon")


def _pronunciations(given: Pronunciations) -> list[Sequence[str]]:
    items = list(given) if isinstance(given, list | tuple | set) else [given]
    names = [item for item in items if isinstance(item, str) and len(item.split()) <= 1]
    if len(names) == len(items):
        return [names]
    return [item if isinstance(item, list | tuple) else str(item).split() for item in items]


def _parse(lines: Iterable[str], source: str) -> Iterator[_Line]:
    for number, word, units, probability in read_entries(lines):
        yield _Line(f"{source}, line {number}", word, units, probability)
