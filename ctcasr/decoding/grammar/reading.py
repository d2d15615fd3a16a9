"""A grammar as users give it: JSGF or phrases, in a file or from Python."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ctcasr.decoding.grammar.automaton import FINAL, START, Grammar
from ctcasr.decoding.grammar.jsgf import SUFFIXES, read_jsgf
from ctcasr.errors import InputError
from ctcasr.files.text_files import read_text

GrammarSource = str | os.PathLike[str] | Iterable[str] | Grammar

_JSGF = re.compile(r"^[ \t]*(#JSGF\b|(public[ \t]*)?<[^<>\s]+>[ \t]*=)", re.I | re.MULTILINE)
_OPERATOR = re.compile(r"\[unk\]|([|()\[\]<>{}*])", re.I)


def load_grammar(source: GrammarSource) -> Grammar:
    """From a file's path, the text of a JSGF file, or a list of phrases."""
    if isinstance(source, Grammar):
        return source
    if isinstance(source, str) and _JSGF.search(source):
        return read_jsgf(source, "The grammar", None)
    if isinstance(source, str | os.PathLike):
        text = read_text(path := Path(source))
        if path.suffix.lower() in SUFFIXES or _JSGF.search(text):
            return read_jsgf(text, str(path), path.parent)
        lines = ("" if line.lstrip().startswith("#") else line for line in text.split("\n"))
        return _read_phrases(lines, str(path), "line")
    if not isinstance(source, Iterable):
        raise InputError(f"grammar={source!r}: give a file's path, or a list of phrases.")
    return _read_phrases(source, "The grammar", "phrase")


def _read_phrases(phrases: Iterable[str], name: str, noun: str) -> Grammar:
    grammar = Grammar(name)
    for number, phrase in enumerate(phrases, 1):
        place = f"{name}, {noun} {number}"
        if not isinstance(phrase, str):
            raise InputError(f"{place}: {phrase!r} is not text.")
        if sign := next(filter(None, _OPERATOR.findall(phrase)), None):
            raise InputError(
                f"{place}: a phrase may not have {sign!r}. List each way to say it, or use JSGF, "
                "as in public <command> = lights (on | off);"
            )
        if words := phrase.split():
            grammar.add_phrase(START, FINAL, words, place)
    if not grammar.arcs:
        raise InputError(f"{name} has no phrases.")
    return grammar
