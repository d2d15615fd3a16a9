"""A subtitle cue's lines without their markup, by WebVTT's rules for parsing cue text."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass, field
from typing import NamedTuple

# WebVTT's parser would let a stray "<" swallow the words after it. Here they stay text.
_ANY_TAG = re.compile(r"(<[^<>\s][^<>]*>)")
# SubRip has no escapes, so only what players know is a tag there, and <unk> is a word.
_KNOWN_TAG = re.compile(
    r"(</?(?:[biusc]|font|lang|ruby|rt|v)(?:[ .][^<>]*)?>|<\d+:[\d:.]+>)", re.IGNORECASE
)
_SPANS = {"b", "c", "i", "lang", "ruby", "u", "v"}
_ASS_OVERRIDE = re.compile(r"\{\\[^{}]*\}")  # such as {\an8}, which converters leave in
_WORD_JOINER = "\u2060"  # which our own SubRip files put into text that looks like a tag
_HIGHLIGHTED_WORD = re.compile(r"<(u|b|font)(?: [^<>]*)?>\s*[^<>\s]+</\1>")


@dataclass
class Line:
    text: str = ""
    voices: set[str | None] = field(default_factory=set)  # None for words outside any voice
    is_timed: bool = False  # it has a timestamp inside, so it is being said during its cue


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    lines: list[Line]  # those that have text
    ends_blank: bool = False  # its last line is kept free with a space
    highlight: int | None = None  # how many words come before one that stands out

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def voice(self) -> str | None:
        """Who speaks, if one voice has all the words."""
        voices = set().union(*(line.voices for line in self.lines))
        return voices.pop() if len(voices) == 1 else None


def parse_cue(start: float, end: float, payload: str, *, is_webvtt: bool) -> Cue:
    """Ruby text is left out: it spells how its base is said, and is not said as well."""
    payload = _ASS_OVERRIDE.sub("", payload).replace("\\N", "\n")
    tags = _ANY_TAG if is_webvtt else _KNOWN_TAG
    lines, spans = [Line()], _OpenSpans()
    for place, token in enumerate(tags.split(payload)):
        if place % 2:
            lines[-1].is_timed |= token[1].isdigit()
            spans.follow(token if is_webvtt else _with_lower_name(token))
        elif not spans.in_ruby_text:
            for number, text in enumerate(token.split("\n")):
                if number:
                    lines.append(Line())
                lines[-1].text += _unescaped(text) if is_webvtt else text
                if text.strip():
                    lines[-1].voices.add(spans.voice)
    for line in lines:
        line.text = " ".join(line.text.replace(_WORD_JOINER, "").split())
    cue = Cue(start, end, [line for line in lines if line.text], not lines[-1].text)
    if " " in cue.text and (found := _HIGHLIGHTED_WORD.search(payload)):
        return cue._replace(highlight=len(tags.sub("", payload[: found.start()]).split()))
    return cue


def _unescaped(text: str) -> str:
    """A number beyond Unicode is U+FFFD, and ``html`` would fail on a very long one."""
    return html.unescape(re.sub(r"&#\d{100,};?", "\ufffd", text))


def _with_lower_name(tag: str) -> str:
    name, space, rest = tag.partition(" ")
    return name.lower() + space + rest


class _Span(NamedTuple):
    name: str
    voice: str | None
    in_ruby_text: bool


class _OpenSpans:
    """The spans around a place in a cue. Unknown and misplaced tags change nothing."""

    def __init__(self) -> None:
        self._stack = [_Span("", None, False)]

    @property
    def voice(self) -> str | None:
        return self._stack[-1].voice

    @property
    def in_ruby_text(self) -> bool:
        return self._stack[-1].in_ruby_text

    def follow(self, tag: str) -> None:
        name, _, annotation = " ".join(tag[1:-1].split()).partition(" ")
        name, current = name.partition(".")[0], self._stack[-1]
        if name == "/ruby" and current.name == "rt":
            del self._stack[-2:]
        elif current.name and name == f"/{current.name}":
            self._stack.pop()
        elif name == "rt" and current.name == "ruby":
            self._stack.append(_Span(name, current.voice, True))
        elif name in _SPANS:
            voice = (_unescaped(annotation) or None) if name == "v" else current.voice
            self._stack.append(_Span(name, voice, current.in_ruby_text))
