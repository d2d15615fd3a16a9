"""A model's units: which is the blank, where words begin and end, and what text they spell."""

from __future__ import annotations

import operator
import unicodedata
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple

from ctcasr.errors import InputError
from ctcasr.text.ipa import is_accent, join_ipa, split_ipa
from ctcasr.text.letter_parts import are_parts, join_letters, split_letters
from ctcasr.text.states import is_edge_state

PIECE_MARK = "\u2581"  # sentencepiece puts it at the front of a word's first piece
SPACE = "<space>"  # the word boundary's name in files whose fields are split at spaces
# These mark the pieces inside a word: BERT's all but the first, and subword-nmt's all but the last.
_JOINS_PREVIOUS, _JOINS_NEXT = "##", "@@"

# Markers that a model inherits from its tokenizer. They stand for no speech and spell nothing.
_MARKERS = frozenset({"<s>", "</s>", "<pad>", "[pad]", "<sos/eos>", "<blank>", "<blk>"})


def is_unspaced(character: str) -> bool:
    """Whether its script puts no spaces between words."""
    scripts = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
    return unicodedata.name(character, "").removeprefix("HALFWIDTH ").startswith(scripts)


def resolve_blank(blank: int, units: int) -> int:
    """The blank's index from 0, where a negative ``blank`` counts from the last of ``units``."""
    blank = operator.index(blank)
    if not -units <= blank < units:
        raise InputError(
            f"blank={blank} is not one of the {units} units: give its index, or -1 for the last"
        )
    return blank % units


class _Piece(NamedTuple):
    spelling: str
    breaks: bool = False
    ends: bool = False


_BOUNDARY = _Piece("", breaks=True)


class Vocabulary:
    """One token per output unit, the blank's included.

    ``word_boundary`` is the token between words, or the mark that word pieces have: on a word's
    first (▁play ing), on its last (play ing</w>), or on those that join another (play ##ing,
    play@@ ing). Unless given, it is found among the usual ones. With none, as in a phone model,
    every unit is a word of its own.

    Attributes:
        tokens: the tokens as given.
        blank: the blank's index, from 0.
        word_boundary: as given or found.
        boundary_unit: the unit that is the boundary and nothing more, if there is one.
        spellings: what each unit adds to its word: nothing for the blank, the boundary and
            markers such as ``<s>``.
        breaks: whether each unit ends the word before it.
        ends: whether each unit is the last of its word.
        has_pieces: whether some unit both spells and parts words.
        spaced: whether words are parted by ``boundary_unit`` alone.
        in_parts: whether the units are parts of letters, such as consonants and vowels of Ge'ez.
        has_accents: whether some are IPA's tone accents, which go on the segment before them.
    """

    def __init__(
        self, tokens: Iterable[str], *, blank: int, word_boundary: str | EllipsisType | None = ...
    ) -> None:
        if isinstance(tokens, dict):
            raise InputError(
                "tokens is a dict: list the tokens in the order of the model's outputs, "
                "as sorted(tokens, key=tokens.get) does"
            )
        self.tokens = tuple(tokens)
        for unit, token in enumerate(self.tokens):
            if not isinstance(token, str):
                raise InputError(f"tokens[{unit}] is {token!r}: every token must be a string")
        self.blank = resolve_blank(blank, len(self.tokens))

        labels = [
            "" if unit == self.blank or token.lower() in _MARKERS or is_edge_state(token) else token
            for unit, token in enumerate(self.tokens)
        ]
        self.word_boundary = boundary = _find_boundary(labels, word_boundary)
        pieces = _pieces(labels, boundary)
        self.spellings = tuple(piece.spelling for piece in pieces)
        self.breaks = tuple(piece.breaks for piece in pieces)
        self.ends = tuple(piece.ends for piece in pieces)
        self.boundary_unit = pieces.index(_BOUNDARY) if _BOUNDARY in pieces else None
        self.has_pieces = boundary is not None and any(
            piece.spelling and (piece.breaks or piece.ends) for piece in pieces
        )
        self.spaced = self.boundary_unit is not None and not self.has_pieces
        self.in_parts = boundary is not None and are_parts(self.spellings)
        self.has_accents = boundary is not None and any(map(is_accent, self.spellings))
        self._unit_of = {piece: unit for unit, piece in enumerate(pieces)}

    def __len__(self) -> int:
        return len(self.tokens)

    def word_spans(self, units: Sequence[int]) -> list[tuple[int, int]]:
        """Where each of ``words(units)`` lies in ``units``, as half-open spans of positions."""
        spans: list[tuple[int, int]] = []
        inside = False
        for position, unit in enumerate(units):
            inside = inside and not self.breaks[unit]
            if self.spellings[unit]:
                start = spans.pop()[0] if inside else position
                spans.append((start, position + 1))
                inside = not self.ends[unit]
        return spans

    def words(self, units: Sequence[int]) -> list[str]:
        """The words that ``units``, already collapsed, spell. None is empty."""
        return [
            self.written("".join([self.spellings[unit] for unit in units[start:end]]))
            for start, end in self.word_spans(units)
        ]

    def written(self, spelt: str) -> str:
        """A word as people write it, from its units' spellings run together."""
        if self.in_parts:
            return join_letters(spelt)
        return join_ipa(spelt) if self.has_accents else spelt

    def spelt(self, word: str) -> str:
        """The reverse of ``written``."""
        if self.in_parts:
            return "".join(split_letters(word))
        return "".join(split_ipa(word)) if self.has_accents else word

    def text(self, units: Sequence[int]) -> str:
        """``words(units)`` joined by single spaces."""
        return " ".join(self.words(units))

    def cut(self, word: str) -> list[int] | None:
        """The fewest word pieces that spell the whole word, if any do."""
        if not self.has_pieces:
            return None
        marks_end, longest = any(self.ends), max(map(len, self.spellings))
        fewest: dict[int, list[int]] = {0: []}  # by how many letters they spell
        for end in range(1, len(word) + 1):
            ways = []
            for start in fewest.keys() & range(end - longest, end):
                first, last = start == 0, end == len(word)
                piece = _Piece(word[start:end], first and not marks_end, last and marks_end)
                if piece in self._unit_of:
                    ways.append([*fewest[start], self._unit_of[piece]])
            if ways:
                fewest[end] = min(ways, key=len)
        return fewest.get(len(word))


def _pieces(labels: list[str], mark: str | None) -> list[_Piece]:
    if mark is None:
        return [_Piece(x, breaks=bool(x)) for x in labels]
    if mark == _JOINS_PREVIOUS:
        return [_Piece(x.removeprefix(mark), bool(x) and not x.startswith(mark)) for x in labels]
    if mark == _JOINS_NEXT:
        return [_Piece(x.removesuffix(mark), ends=bool(x) and not x.endswith(mark)) for x in labels]
    if sum(x.endswith(mark) for x in labels) <= sum(x.startswith(mark) for x in labels):
        return [_Piece(x.removeprefix(mark), breaks=x.startswith(mark)) for x in labels]
    return [
        _BOUNDARY if x == mark else _Piece(x.removesuffix(mark), ends=x.endswith(mark))
        for x in labels
    ]


def _find_boundary(labels: list[str], given: str | EllipsisType | None) -> str | None:
    def marked(mark: str) -> bool:
        return any(label.startswith(mark) or label.endswith(mark) for label in labels)

    if isinstance(given, EllipsisType):
        # Alone, ## and @@ may be phones. Among word pieces, | is only punctuation.
        words = [label for label in labels if any(map(str.isalpha, label))]
        found = [
            *filter(marked, (" ", PIECE_MARK, "</w>")),
            *(_JOINS_PREVIOUS for word in words if word.startswith(_JOINS_PREVIOUS)),
            *(_JOINS_NEXT for word in words if word.endswith(_JOINS_NEXT)),
            *(token for token in ("|", SPACE) if token in labels),
        ]
        return found[0] if found else None
    if given is not None and not (given and marked(given)):
        raise InputError(
            f"word_boundary={given!r} is not a token and marks none: give the token that "
            "separates words, the word pieces' mark, or None if the model has neither"
        )
    return given
