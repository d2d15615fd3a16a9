"""The text of a file in the JSpeech Grammar Format (W3C Note, 5 June 2000), as trees."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from ctcasr.errors import InputError

MAX_DEPTH = 100

_LEXEME = re.compile(
    r"""
      (?P<skip>\s+|//[^\n]*|/\*.*?\*/|\#(?i:JSGF)\b[^;\n]*;?)
    | (?P<tag>\{(?:[^}\\]|\\.)*\})
    | (?P<quoted>"(?:[^"\\\n]|\\.)*")
    | (?P<rule><[^<>\s]+>)
    | (?P<weight>/[^/*\n]+/)
    | (?P<word>\[(?i:unk)\]|[^\s;=|*+<>()\[\]{}/"]+)
    | (?P<sign>[;=|*+()\[\]])
    | (?P<stray>/\*|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_STRAYS = {
    "/*": "this comment has no */",
    "{": "this tag has no }",
    '"': "this quotation is not closed",
    "<": "a rule's name is written as <name>, with no spaces",
    "/": 'a weight is written as /5/, and a word that has a slash goes in "quotes"',
}
_CLOSERS = {"(": ")", "[": "]"}


class Word(NamedTuple):
    text: str
    place: str


class Reference(NamedTuple):
    name: str
    place: str


class Series(NamedTuple):
    items: list[Expansion]
    place: str


class Choice(NamedTuple):
    options: list[tuple[float, Expansion]]  # each with its weight, as it is written
    place: str


class Repeat(NamedTuple):
    item: Expansion
    place: str
    is_optional: bool
    loops: bool


Expansion = Word | Reference | Series | Choice | Repeat


class Rule(NamedTuple):
    expansion: Expansion
    is_public: bool
    place: str


@dataclass
class Document:
    name: str = ""  # as the file declares it
    imports: list[Reference] = field(default_factory=list)
    rules: dict[str, Rule] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)  # all that its rules make


class _Lexeme(NamedTuple):
    kind: str  # a group of _LEXEME, the sign itself, or "end"
    text: str
    place: str


def parse(text: str, source: str) -> Document:
    return _Parser(text, source).document()


def _lexemes(text: str, source: str) -> Iterator[_Lexeme]:
    line, place = 1, f"{source}, line 1"
    for match in _LEXEME.finditer(text):
        kind, found = str(match.lastgroup), match[0]
        if kind != "skip":
            place = f"{source}, line {line}"
            if kind == "stray":
                raise InputError(f"{place}: {_STRAYS.get(found, f'{found} closes nothing')}.")
            yield _Lexeme(found if kind == "sign" else kind, found, place)
        line += found.count("\n")
    yield _Lexeme("end", "the end of the file", place)


class _Parser:
    """By recursive descent. ``*``, ``+`` and tags bind tightest, then series, and then ``|``."""

    def __init__(self, text: str, source: str) -> None:
        self._lexemes = _lexemes(text, source)
        self._next = self._last = next(self._lexemes)
        self._document = Document()

    def document(self) -> Document:
        while self._next.kind != "end":
            if self._skips("grammar"):
                self._document.name = self._expect("word", "the grammar's name").text
            elif self._skips("import"):
                name = self._expect("rule", "what to import, as in <colours.*>")
                self._document.imports.append(Reference(name.text[1:-1], name.place))
            else:
                self._rule()
            if self._next.kind != ";":
                self._fail("; to end the statement", self._last.place)
            self._take()
        return self._document

    def _rule(self) -> None:
        is_public = self._skips("public")
        _, text, place = self._expect("rule", "a rule, as in public <command> = stop | go;")
        if earlier := self._document.rules.get(name := text[1:-1]):
            raise InputError(f"{place}: {text} is also at {earlier.place}. Join them with |.")
        if name in ("NULL", "VOID") or "." in name:
            raise InputError(f"{place}: a rule may not be called {text}. Rename it.")
        self._expect("=", f"= after {text}")
        self._document.rules[name] = Rule(self._choice(0), is_public, place)
        if self._next.kind == "=":
            raise InputError(f"{self._next.place}: the rule before this one has no ; at its end.")

    def _choice(self, depth: int) -> Expansion:
        place = self._next.place
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: brackets may be nested only {MAX_DEPTH} deep.")
        options = [(self._weight(), self._series(depth))]
        while self._skips("|"):
            options.append((self._weight(), self._series(depth)))
        return options[0][1] if len(options) == 1 and options[0][0] else Choice(options, place)

    def _weight(self) -> float:
        if self._next.kind != "weight":
            return 1.0
        _, text, place = self._take()
        try:
            weight = float(text.strip("/ \t").rstrip("fF"))  # as Java writes a float
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise InputError(f"{place}: the weight {text} must be a number, at least 0.")
        return weight

    def _series(self, depth: int) -> Expansion:
        items = [self._repeated(depth)]
        while self._next.kind in ("word", "quoted", "rule", *_CLOSERS):
            items.append(self._repeated(depth))
        return items[0] if len(items) == 1 else Series(items, items[0].place)

    def _repeated(self, depth: int) -> Expansion:
        item, signs = self._item(depth), set()
        while self._next.kind in ("*", "+", "tag"):
            signs.add(self._take().kind)
        return Repeat(item, item.place, "*" in signs, loops=True) if signs - {"tag"} else item

    def _item(self, depth: int) -> Expansion:
        kind, text, place = self._next
        if kind not in ("word", "quoted", "rule", *_CLOSERS):
            self._fail("a word, a <rule> or a group in brackets", place)
        self._take()
        if kind == "word":
            return Word(text, place)
        if kind == "quoted":
            words = re.sub(r"\\(.)", r"\1", text[1:-1]).split()
            return Series([Word(each, place) for each in words], place)
        if kind == "rule":
            self._document.references.append(reference := Reference(text[1:-1], place))
            return reference
        inner = self._choice(depth + 1)
        if not self._skips(_CLOSERS[kind]):
            self._fail(f"{_CLOSERS[kind]} to close this {kind}", place)
        return inner if kind == "(" else Repeat(inner, place, is_optional=True, loops=False)

    def _take(self) -> _Lexeme:
        self._last, self._next = self._next, next(self._lexemes)
        return self._last

    def _skips(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _expect(self, kind: str, wanted: str) -> _Lexeme:
        if self._next.kind != kind:
            self._fail(wanted, self._next.place)
        return self._take()

    def _fail(self, wanted: str, place: str) -> NoReturn:
        found = self._next.text if self._next.kind == "end" else repr(self._next.text[:30])
        raise InputError(f"{place}: expected {wanted}, but found {found}.")
