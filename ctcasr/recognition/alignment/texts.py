"""From a text as it was written, and a model's output, to the timed words that were spoken."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.decoding.lexicon import Lexicon
from ctcasr.decoding.vocabulary import is_unspaced
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError, some
from ctcasr.models import AcousticModel
from ctcasr.recognition.alignment.aligner import align_words
from ctcasr.recognition.alignment.choices import settle
from ctcasr.recognition.alignment.coarse import CoarseModel
from ctcasr.recognition.alignment.evidence import Evidence, Units
from ctcasr.recognition.alignment.phones import by_ctc, by_hmm
from ctcasr.recognition.alignment.pronouncing import Pronouncer
from ctcasr.recognition.alignment.punctuation import ends_sentence
from ctcasr.recognition.alignment.script import BRACKETS, Script, Token, read_script
from ctcasr.recognition.alignment.writing import WordTokenizer
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.timing import Timing, frames_at, with_priors
from ctcasr.recognition.transcript import Mismatch, Word
from ctcasr.text.states import are_states

_DOUBT_SECONDS = 1.0
_log = logging.getLogger(__name__)


class Alignment(NamedTuple):
    words: list[Word]  # none, if all of the text is labels and asides
    mismatches: list[Mismatch]
    units: list[Units]  # of each word
    asides: list[str]  # the labels and the like, which were not spoken


class Doubt(NamedTuple):
    """The stretch of an alignment in which the text fits the audio worst."""

    doubt: float  # nats, in units that last a frame each
    time: float  # at which its words start
    words: str


class TextAligner:
    def __init__(self, model: AcousticModel, lexicon: Lexicon | None) -> None:
        self._model = model
        self._coarse = CoarseModel.of(model) if are_states(model.vocabulary.tokens) else None
        self._timing: Timing = self._coarse or model  # of the output that places the words
        has_phones = self._coarse or model.units == "phones"
        self._pronouncer = Pronouncer(model, lexicon) if has_phones else None
        self._spell = lru_cache(100_000)(self._pronouncer or WordTokenizer(model, lexicon))

    @property
    def guesses(self) -> dict[str, str]:
        """The phones that were guessed for each word so far that the dictionary lacks."""
        return self._pronouncer.guesses if self._pronouncer else {}

    def read(self, text: str) -> Script:
        """This needs no audio, so a text that cannot be used is refused before the work."""
        if self._pronouncer and (script := self._pronouncer.as_phones(text)):
            return script
        script = read_script(text, self._spell, self._model.normalizer)
        words = [each for each in script.tokens if not (each.aside and each.aside.is_plain)]
        if words and not any(each.units for each in words):
            raise InputError(
                f"The model can spell none of the text, which begins {text.strip()[:30]!r}. Use a "
                "model of its script, write the text in the model's letters or, for numbers, give "
                "language=."
            )
        return script

    def align(self, script: Script, audio: Segment, progress: Progress = silent) -> Alignment:
        model, tokens, output, audio = self._timing, script.tokens, audio, self._view(audio)
        if any(each.aside or len(each.readings) > 1 for each in tokens):
            first, _ = found = self._timed(tokens, audio, progress)
            tokens = settle(tokens, _frames(model, first), self._evidence(audio))
            if _spoken(tokens) != _spoken(script.tokens):
                found = self._timed(tokens, audio, progress)
        else:
            found = self._timed(tokens, audio, progress)
        words, mismatches = found
        if self._pronouncer and words:
            said = [self._pronouncer.said(script.text, x) for x in tokens if not x.aside]
            if self._coarse:
                words = by_hmm(self._model, self._coarse.states, output, words, said, mismatches)
            else:
                words = list(by_ctc(self._model, output, words, said))
        words = list(_as_written(words, script, tokens))
        asides = dict.fromkeys(each.aside for each in tokens if each.aside)
        texts = [" ".join(script.text[each.start : each.end].split()) for each in asides]
        return Alignment(words, mismatches, _spoken(tokens), texts)

    def doubt(self, alignment: Alignment, audio: Segment) -> Doubt:
        evidence, frames = self._evidence(self._view(audio)), _frames(self._timing, alignment.words)
        costs = evidence.frame_costs(alignment.units, frames[:, 0])
        width = min(round(_DOUBT_SECONDS / self._timing.frame_seconds), len(costs))
        totals = np.concatenate([[0], costs.cumsum(dtype=np.float64)])
        sums = (totals[width:] - totals[: len(totals) - width]) / evidence.frames_a_unit
        start = int(sums.argmax())
        start += int((costs[start : start + width] > 0).argmax())
        first = min(int(frames[:, 1].searchsorted(start)), len(frames) - 1)
        end = max(int(frames[:, 0].searchsorted(start + width)), first + 1)
        words = alignment.words[first:end]
        time = min([start * self._timing.frame_seconds, *(each.start for each in words[:1])])
        return Doubt(float(sums.max()), time, " ".join(each.word for each in words))

    def _view(self, audio: Segment) -> Segment:
        return self._coarse.view(audio) if self._coarse else audio

    def _evidence(self, audio: Segment) -> Evidence:
        return Evidence(with_priors(self._timing, audio.search_input()), self._model.vocabulary)

    def _timed(
        self, tokens: Sequence[Token], audio: Segment, progress: Progress
    ) -> tuple[list[Word], list[Mismatch]]:
        written = [each.written() for each in tokens if not each.aside]
        return align_words(self._timing, audio, written, progress) if written else ([], [])


def tell_of(asides: Sequence[str]) -> None:
    if asides:
        examples = some([repr(text[:30]) for text, _ in Counter(asides).most_common()], 5)
        _log.info("Labels and asides that are not spoken take no time: %s.", examples)


def _frames(model: Timing, words: Sequence[Word]) -> NDArray[np.intp]:
    """``(words, 2)``: the frames in which each starts and ends."""
    times = np.array([(each.start, each.end) for each in words]).reshape(-1, 2)
    return frames_at(model, times).clip(min=0).astype(np.intp)


def _spoken(tokens: Sequence[Token]) -> list[Units]:
    return [each.units for each in tokens if not each.aside]


def _as_written(words: Sequence[Word], script: Script, tokens: Sequence[Token]) -> Iterator[Word]:
    """The words, with their speakers and the text that is not spoken around them."""
    text, speaker = script.text, None
    places = [place for place, each in enumerate(tokens) if not each.aside]
    opening = 0  # the first token that no word has taken
    last_end = 0  # of the last word, in the text
    for word, place, following in zip(words, places, [*places[1:], len(tokens)], strict=False):
        token, before = tokens[place], tokens[opening:place]
        opening = place + 1 + _count_closing(token, tokens[place + 1 : following + 1])
        after = tokens[place + 1 : opening]
        for label in (x.aside for x in before if x.aside and x.aside.speaker):
            speaker = label.speaker
        between = text[last_end : token.place.start]
        runs_on = is_unspaced(token.word[0]) and not between[-1:].isspace()  # after an aside
        yield replace(
            word,
            speaker=speaker,
            spoken=_written_out(token, text, was_aside=bool(script.tokens[place].aside)),
            before=_shown(text, before).lstrip(),
            after=_shown(text, after, leading=True).rstrip(),
            attached=last_end > 0 and (runs_on or not between),
        )
        last_end = token.place.end


def _count_closing(word: Token, following: Sequence[Token]) -> int:
    """How many of the asides after a word go with it. The others lead up to the next word."""
    if not following or following[-1].aside:
        return len(following)
    count = 0
    for each in following[:-1]:
        if each.line != word.line or (each.aside and each.aside.kind != "brackets"):
            return count
        count += 1
    return 0 if following[-1].line == word.line and ends_sentence(word.word) else count


def _shown(text: str, asides: Sequence[Token], *, leading: bool = False) -> str:
    """Each with the space that follows it or, if ``leading``, comes before it."""
    parts = []
    for each in asides:
        start, end, _ = each.place
        if each.aside and each.aside.kind != "reference":
            space = " " * (text[start - 1 : start] if leading else text[end : end + 1]).isspace()
            parts.append(space + each.word if leading else each.word + space)
    return "".join(parts)


def _written_out(token: Token, text: str, *, was_aside: bool) -> str | None:
    """Training would take a word in brackets for a tag, so the brackets go too."""
    (start, end, (a, b)), spoken = token.place, token.readings and token.readings[0].spoken
    whole = " ".join((text[start:a] + (spoken or text[a:b]) + text[b:end]).split())
    if was_aside or re.search(r"\]\w", whole):
        whole = whole.translate(BRACKETS).strip()
    return whole if whole != token.word else None
