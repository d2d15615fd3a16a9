"""A model and a decoder together. What transcribing does not need is imported when it is used."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ctcasr.audio import Recording, Waveform, prepare_waveform
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError
from ctcasr.models import AcousticModel, LogProbs, load_model
from ctcasr.models.folder import own_lexicon
from ctcasr.recognition.alternatives import NBest
from ctcasr.recognition.decoders import Decoder, load_decoder
from ctcasr.recognition.inference import SECONDS_AT_ONCE, Segment, chunks_of, infer, joined
from ctcasr.recognition.search.keywords import Alphabet, checked_keywords
from ctcasr.recognition.search.posteriorgram import Posteriorgram
from ctcasr.recognition.search.searcher import THRESHOLD, Hit, Searcher, check_threshold
from ctcasr.recognition.search.store import Cache, Store, model_key
from ctcasr.recognition.streaming.endpoints import MAX_SECONDS, PAUSE, Endpointing
from ctcasr.recognition.streaming.stream import Stream
from ctcasr.recognition.timing import within
from ctcasr.recognition.transcript import Transcript, Word

if TYPE_CHECKING:
    import torch

    from ctcasr.corpora.utterance import Utterance
    from ctcasr.evaluation import Evaluation
    from ctcasr.recognition.alignment.texts import TextAligner

_FOLLOWED_SECONDS = 20  # of audio in a batch, when someone is waiting for each segment
_log = logging.getLogger(__name__)


class Recognizer:
    """Turns speech into text. Get one with :meth:`load`.

    Audio is a file's path, or an array or tensor of samples together with its ``sample_rate``.
    It may be of any length and rate. Channels are mixed, unless ``channel`` (from 1) picks one.
    """

    def __init__(
        self,
        model: AcousticModel,
        decoder: Decoder,
        progress: Progress = silent,
        on_segment: Callable[[list[Word], float], None] | None = None,
    ) -> None:
        """``transcribe`` calls ``on_segment`` with each segment's words and its end in seconds."""
        self._model = model
        self._decoder = decoder
        self._progress = progress
        self._on_segment = on_segment
        self._key: str | None = None  # of the weights, under which a search stores their outputs
        self._searcher: tuple[list[str], Searcher] | None = None  # the last, and its keywords

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        *,
        device: str = "auto",
        decoder: str = "auto",
        language: str | None = None,
        **options: Any,
    ) -> Recognizer:
        """Load a model folder, a run folder, an exported folder or a Hugging Face CTC model.

        ``decoder`` is "greedy", "beam" or "auto". The last is a beam search if the model was tuned
        or any of ``BeamDecoder``'s ``options`` is given, such as ``lm="lm.arpa"``.
        ``language`` is a BCP 47 code for ``align`` and ``evaluate``, if the model has none.
        It also chooses the adapter of a model such as MMS.
        """
        key = model_key(model)
        loaded = load_model(model, device, language)
        warn_if_synthetic(loaded)
        loaded.normalizer = loaded.normalizer.in_language(language)
        recognizer = cls(loaded, load_decoder(loaded, decoder, options))
        recognizer._key = key
        return recognizer

    @property
    def tokens(self) -> list[str]:
        """One string for each of the model's units, the blank's included."""
        return list(self._model.vocabulary.tokens)

    @property
    def blank(self) -> int:
        """The blank's index."""
        return self._model.vocabulary.blank

    @cached_property
    def module(self) -> torch.nn.Module:
        """The model as a torch module, in eval mode, which shares this recognizer's weights.

        ``module(waveforms, lengths)`` takes ``(N, samples)`` at ``sample_rate`` and ``(N,)``.
        It gives log-probs ``(frames, N, units)`` and their lengths, as ``ctc_loss`` takes them.
        """
        self._key = None  # Its user may change the weights.
        return self._model.module()

    @property
    def sample_rate(self) -> int:
        """The rate that the model hears at, in Hz."""
        return self._model.sample_rate

    def log_probs(
        self, audio: Any, sample_rate: int | None = None, *, channel: int | None = None
    ) -> LogProbs:
        """The model's own output: natural log-probabilities of shape ``(frames, units)``."""
        with self._opened(audio, sample_rate, channel) as source:
            if chunked := self._model.chunked:  # which takes any length without a cut
                return chunked.log_probs(source)
            return joined(self._infer(source), self._model.vocabulary).log_probs

    def transcribe(
        self,
        audio: Any,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        nbest: int | None = None,
    ) -> Transcript:
        """The words that are spoken, with their times, and up to ``nbest`` ``alternatives``."""
        best, passed_over = NBest(self._model, self._decoder, nbest), 0
        with self._opened(audio, sample_rate, channel) as source:
            for segment in self._infer(source):
                found = best.add(segment)
                if self._on_segment:
                    self._on_segment(found, segment.end * self._model.frame_seconds)
                passed_over += segment.frames_of(self.blank)
        if passed_over:
            seconds = passed_over * self._model.frame_seconds
            _log.info("%s: %.1f s of silence, hiss or hum give no words.", source.name, seconds)
        return best.transcript(source.samples / source.sample_rate, channel or 1)

    def stream(
        self,
        sample_rate: int = 16000,
        *,
        pause: float = PAUSE,
        max_seconds: float = MAX_SECONDS,
        nbest: int | None = None,
    ) -> Stream:
        """Recognise speech as it arrives. Streams are independent, and each may have a thread.

        An utterance ends after a ``pause`` in seconds, or when it has lasted ``max_seconds``.
        """
        endpointing = Endpointing(pause, max_seconds)
        return Stream(self._model, self._decoder, sample_rate, endpointing, nbest)

    def align(
        self, audio: Any, text: str, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Transcript:
        """The words of ``text``, as it spells them, with their times.

        Each place where the text and the audio differ gives a warning, and is in ``mismatches``.
        """
        from ctcasr.recognition.alignment.aligner import MAX_HOURS, warn_of
        from ctcasr.recognition.alignment.pronouncing import tell_of_guesses
        from ctcasr.recognition.alignment.texts import tell_of

        told = len(self._aligner.guesses)
        if not (script := self._aligner.read(text)).tokens:
            raise InputError("The text has no words to align.")
        tell_of_guesses([*self._aligner.guesses.items()][told:])
        with self._opened(audio, sample_rate, channel) as source:
            if source.expected_seconds > MAX_HOURS * 3600:
                raise InputError(f"{source.name} lasts more than {MAX_HOURS} hours. Split it.")
            whole = joined(self._infer(source), self._model.vocabulary)
        words, mismatches, _, asides = self._aligner.align(script, whole, self._progress)
        if not words:
            raise InputError("The text has no words to align, but only labels and asides.")
        tell_of(asides)
        warn_of(mismatches, words)
        return replace(source.transcript(" ".join(text.split()), words), mismatches=mismatches)

    def search(
        self,
        audio: Any,
        keywords: str | Iterable[str],
        sample_rate: int | None = None,
        *,
        threshold: float = THRESHOLD,
        channel: int | None = None,
        cache: Cache = True,
    ) -> list[Hit]:
        """Where each word, phrase or stem (``harvest*``) is said, in order of time.

        A hit's ``score`` is the chance that it is right, and is at least ``threshold``. A file's
        outputs are stored for later searches: in the folder ``cache``, or in the user's own.
        """
        check_threshold(threshold)
        texts, model, last = checked_keywords(keywords), self._model, self._searcher
        if last is None or last[0] != texts:
            lexicon = self._decoder.lexicon or own_lexicon(model.folder)
            self._searcher = last = texts, Searcher(texts, Alphabet.of(model), lexicon)
        compute = partial(self._posteriorgram, audio, sample_rate, channel)
        if isinstance(audio, str | os.PathLike):
            store = Store(self._key, cache)
            outputs = store.fetch(os.fspath(audio), channel, model.vocabulary, compute)
        else:
            outputs = compute()
        return last[1].hits([last[1].spot(outputs)], threshold)[0]

    def evaluate(self, utterances: Iterable[Utterance], **scoring: Any) -> Evaluation:
        """The ``evaluate`` command's JSON as attributes, such as ``wer``, and ``hypotheses``.

        ``scoring`` takes the command's ``scoring.*`` settings, as in ``normalize=False``.
        """
        from ctcasr.evaluation.listed import evaluate_listed

        return evaluate_listed(self._model, self._decoder, utterances, scoring)

    def _posteriorgram(self, audio: Any, rate: int | None, channel: int | None) -> Posteriorgram:
        with self._opened(audio, rate, channel) as source:
            outputs = Posteriorgram.of(self._model, self._infer(source))
        return outputs.lasting(source.samples / source.sample_rate)

    def _infer(self, source: _Source) -> Iterator[Segment]:
        seconds = _FOLLOWED_SECONDS if self._on_segment else SECONDS_AT_ONCE
        return infer(self._model, chunks_of(self._model, source), seconds)

    @cached_property
    def _aligner(self) -> TextAligner:
        from ctcasr.recognition.alignment.texts import TextAligner

        return TextAligner(self._model, self._decoder.lexicon)

    @contextmanager
    def _opened(self, audio: Any, rate: int | None, channel: int | None) -> Iterator[_Source]:
        ours = self._model.sample_rate
        if isinstance(audio, str | os.PathLike):
            with (
                Recording.open(audio) as recording,
                self._opened(recording, rate, channel) as source,
            ):
                yield source
        elif isinstance(audio, Recording):
            blocks = audio.blocks(ours, channel)
            yield _Source(audio.name, audio.seconds, blocks, ours, channel, self._progress)
        elif rate is None:
            raise InputError("A waveform needs its rate, as in sample_rate=16000.")
        else:
            waveform = prepare_waveform(audio, rate, ours, channel)
            yield _Source("The waveform", len(waveform) / ours, [waveform], ours, channel, silent)


@dataclass
class _Source:
    """Blocks of audio, counted as they are taken."""

    name: str
    expected_seconds: float
    blocks: Iterable[Waveform]
    sample_rate: int
    channel: int | None
    progress: Progress
    samples: int = 0

    def __iter__(self) -> Iterator[Waveform]:
        for block in self.blocks:
            seconds = self.samples // self.sample_rate
            self.progress(
                "Recognising", seconds, int(self.expected_seconds) + 1, f"s of {self.name}"
            )
            self.samples += len(block)
            yield block

    def transcript(self, text: str, words: list[Word]) -> Transcript:
        duration = self.samples / self.sample_rate
        return Transcript(text, within(words, duration), duration, self.channel or 1)


def warn_if_synthetic(model: AcousticModel) -> None:
    if model.synthetic:
        warnings.warn(
            "This is a demo model. It has heard only synthetic speech, and will do badly on "
            "real voices. Train one with data.root set to your own corpus.",
            stacklevel=3,
        )
