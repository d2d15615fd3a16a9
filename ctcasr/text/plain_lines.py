"""A quick way through a normalisation, for lines of ordinary Latin or Cyrillic words."""

from __future__ import annotations

import re
from collections.abc import Callable

_BLOCKS = range(0x41, 0x2B0), range(0x400, 0x530), range(0x1E00, 0x1F00)
_NEIGHBOURS = "zж"  # one of each script, which look like nothing in the other
_PUNCTUATION = '.,!?;"-–—…«»“”„¿¡'


class PlainLines:
    """Gives what ``rules`` gives, without running them on a line that is plain.

    A plain line has only letters that the rules just lower, punctuation that just separates
    words, and apostrophes between letters. The rules themselves are asked which those are.
    """

    def __init__(self, rules: Callable[[str], str]) -> None:
        self._rules = rules
        letters = "".join(
            x
            for block in _BLOCKS
            for x in map(chr, block)
            if x.isalpha() and all(rules(y + x + y) == y + x.lower() + y for y in _NEIGHBOURS)
        )
        self._separators = {x for x in _PUNCTUATION if rules(f"a{x}a") == "a a"}
        run, apostrophe = f"[{letters} ]*", rf"(?<=\w)['’](?=[{letters}])"
        if rules("a'a’a") == "a'a'a":
            run += f"(?:{apostrophe}{run})*"
        self._run = re.compile(run)

    def normalize(self, line: str) -> str:
        words, end = line, 0
        while (end := self._run.match(words, end).end()) < len(words):  # type: ignore[union-attr]
            if words[end] not in self._separators:
                return self._rules(line)
            words = words.replace(words[end], " ")
        while "  " in words:
            words = words.replace("  ", " ")
        return words.strip(" ").lower().replace("’", "'")
