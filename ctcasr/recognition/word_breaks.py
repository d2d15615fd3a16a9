"""Where the words of Thai, Lao, Khmer and Burmese end. Only a dictionary can tell: ICU's."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecf\u0edc-\u0edf\u1000-\u103f\u1050-\u108f"
_LETTERS += "\u1780-\u17d3\u17d7\u17dc\u17dd"
PHRASE = re.compile(f"[{_LETTERS}]+")  # letters that may be several words

_log = logging.getLogger(__name__)


def word_breaks(text: str) -> Iterator[int]:
    """The places inside the text's phrases at which a word begins. There are none without ICU."""
    for phrase in PHRASE.finditer(text):
        if breaker := _breaker():
            *lengths, _ = map(len, breaker(phrase[0], "und"))
            yield from (phrase.start() + end for end in accumulate(lengths))


def has_dictionary() -> bool:
    return _breaker() is not None


@cache
def _breaker() -> Any:
    try:
        from icu4py.breakers import WordBreaker
    except ImportError:
        _log.warning(
            "Thai, Lao, Khmer and Burmese are divided only at spaces and pauses. To divide them "
            "into words: pip install icu4py"
        )
        return None
    return WordBreaker
