"""JSGF's rules as an automaton. Each use of a rule gets a copy, and right recursion is a loop."""

from __future__ import annotations

import difflib
import math
from collections import defaultdict
from pathlib import Path

from ctcasr.decoding.grammar import jsgf_syntax as syntax
from ctcasr.decoding.grammar.automaton import FINAL, START, Grammar
from ctcasr.errors import InputError
from ctcasr.files.text_files import read_text

SUFFIXES = ".gram", ".jsgf"
_MAX_DEPTH = 4 * syntax.MAX_DEPTH  # of expansions inside one another, through all the rules

_Name = tuple[str, str]  # of a file's grammar, which is "" for the first file's, and of its rule
_SPECIAL: dict[str, _Name] = {"NULL": ("", "NULL"), "VOID": ("", "VOID")}


def read_jsgf(text: str, source: str, folder: Path | None) -> Grammar:
    """Any public rule is a sentence. Imported grammars are looked for in ``folder``."""
    document = syntax.parse(text, source)
    public = {name: rule for name, rule in document.rules.items() if rule.is_public}
    if not public:
        place = next((rule.place for rule in document.rules.values()), source)
        raise InputError(f"{place}: no rule is public. Write one as public <command> = stop | go;")
    compiler = _Compiler(Grammar(source), _Library(document, folder))
    for name, rule in public.items():
        compiler.add(syntax.Reference(name, rule.place), START, FINAL, "", 0)
    if not compiler.grammar.has_sentences():
        raise InputError(
            f"{next(iter(public.values())).place}: no public rule can be spoken to its end. Give a "
            "recursive rule an alternative that ends it, and look for <VOID>."
        )
    return compiler.grammar


class _Library:
    """A file and those that it imports, with what each of their references means."""

    def __init__(self, first: syntax.Document, folder: Path | None) -> None:
        self._folder = folder
        self.documents = {"": first}
        self.meanings: dict[_Name, _Name] = {}
        self._unresolved = [""]
        while self._unresolved:
            self._resolve(self._unresolved.pop())

    def _resolve(self, home: str) -> None:
        document = self.documents[home]
        visible: dict[str, set[_Name]] = defaultdict(set)
        for name, place in dict(document.imports).items():
            grammar, _, wanted = name.rpartition(".")
            for rule in self._public(grammar, wanted, place):
                for written in (rule, f"{grammar.rpartition('.')[2]}.{rule}"):
                    visible[written].add((grammar, rule))
        own = "", f"{document.name}.", f"{document.name.rpartition('.')[2]}."
        visible |= {prefix + rule: {(home, rule)} for rule in document.rules for prefix in own}
        visible |= {name: {meaning} for name, meaning in _SPECIAL.items()}
        for name, place in document.references:
            grammar, _, rule = name.rpartition(".")
            if name not in visible and grammar and rule != "*":  # a full name needs no import
                visible[name] = {(grammar, each) for each in self._public(grammar, rule, place)}
            if name not in visible:
                close = difflib.get_close_matches(name, visible, 1)
                hint = f"Did you mean <{close[0]}>?" if close else "Define it, or import it."
                raise InputError(f"{place}: there is no rule <{name}>. {hint}")
            if len(visible[name]) > 1:
                full = " or ".join(sorted(f"<{'.'.join(each)}>" for each in visible[name]))
                raise InputError(f"{place}: <{name}> is imported twice. Write {full}.")
            [self.meanings[home, name]] = visible[name]
        self.meanings |= {(home, rule): (home, rule) for rule in document.rules}

    def _public(self, grammar: str, wanted: str, place: str) -> list[str]:
        """The grammar's public rules that ``wanted``, a name or a star, asks for."""
        if not all(each.replace("-", "_").isidentifier() for each in grammar.split(".")):
            raise InputError(f"{place}: name the grammar and then the rule, as in <colours.*>.")
        if grammar not in self.documents:
            path = self._file_of(grammar, place)
            self.documents[grammar] = syntax.parse(read_text(path), str(path))
            self._unresolved.append(grammar)
        rules = self.documents[grammar].rules
        names = rules if wanted == "*" else [wanted] if wanted in rules else []
        if not (found := [name for name in names if rules[name].is_public]):
            raise InputError(f"{place}: the grammar {grammar} has no public rule <{wanted}>.")
        return found

    def _file_of(self, grammar: str, place: str) -> Path:
        if self._folder is None:
            raise InputError(f"{place}: only a grammar in a file can import another.")
        stems = grammar.replace(".", "/"), grammar, grammar.rpartition(".")[2]
        for path in (self._folder / (stem + suffix) for stem in stems for suffix in SUFFIXES):
            if path.is_file():
                return path
        raise InputError(f"{place}: there is no {stems[0]}{SUFFIXES[0]} in {self._folder}.")


class _Compiler:
    def __init__(self, grammar: Grammar, library: _Library) -> None:
        self.grammar, self._library = grammar, library
        self._open: dict[_Name, tuple[int, int]] = {}  # the ends of the rules being expanded
        self._void = grammar.add_state()  # which leads nowhere

    def add(self, node: syntax.Expansion, source: int, target: int, home: str, depth: int) -> None:
        """No new arc enters ``source`` or leaves ``target``, so other paths may share them."""
        grammar, place, depth = self.grammar, node.place, depth + 1
        if depth > _MAX_DEPTH:
            raise InputError(f"{place}: rules and brackets are nested too deeply. Flatten them.")
        match node:
            case syntax.Word():
                grammar.add_word(source, target, node.text, place)
            case syntax.Series(items=[]):
                grammar.add_epsilon(source, target, place)
            case syntax.Series():
                for item in node.items[:-1]:
                    self.add(item, source, source := grammar.add_state(), home, depth)
                self.add(node.items[-1], source, target, home, depth)
            case syntax.Choice():
                most = max(weight for weight, _ in node.options)
                for weight, item in node.options:
                    if weight == 0:
                        grammar.add_epsilon(source, self._void, place)
                    elif weight == most:
                        self.add(item, source, target, home, depth)
                    else:
                        entry = grammar.add_state()
                        grammar.add_epsilon(source, entry, place, math.log(weight) - math.log(most))
                        self.add(item, entry, target, home, depth)
            case syntax.Repeat():
                if node.is_optional:
                    grammar.add_epsilon(source, target, place)
                if node.loops:
                    first, last = grammar.add_state(), grammar.add_state()
                    grammar.add_epsilon(source, first, place)
                    self.add(node.item, first, last, home, depth)
                    grammar.add_epsilon(last, first, place)
                    grammar.add_epsilon(last, target, place)
                else:
                    self.add(node.item, source, target, home, depth)
            case syntax.Reference():
                self._add_rule(node, source, target, self._library.meanings[home, node.name], depth)

    def _add_rule(
        self, reference: syntax.Reference, source: int, target: int, name: _Name, depth: int
    ) -> None:
        grammar, place = self.grammar, reference.place
        if name in _SPECIAL.values():
            grammar.add_epsilon(source, target if name[1] == "NULL" else self._void, place)
        elif name in self._open:
            entry, end = self._open[name]
            if end != target:
                raise InputError(
                    f"{place}: <{reference.name}> may refer to itself only as its last item. "
                    "To repeat something, put + or * after it."
                )
            grammar.add_epsilon(source, entry, place)
        else:
            grammar.add_epsilon(source, entry := grammar.add_state(), place)
            self._open[name] = entry, target
            home, rule = name
            self.add(
                self._library.documents[home].rules[rule].expansion, entry, target, home, depth
            )
            del self._open[name]
