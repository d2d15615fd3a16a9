"""``train.teacher``: a trained model's one pass over a run's speech.

What it makes of the speech is kept in the run's folder, so the run resumes without the teacher.
"""

from __future__ import annotations

import io
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import joined as joined_utterances
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError, require
from ctcasr.evaluation import Results, Scoring, decode_outputs, model_outputs
from ctcasr.files import storage
from ctcasr.models import AcousticModel, load_model
from ctcasr.models.network import BLANK, Network
from ctcasr.recognition.decoders import load_decoder
from ctcasr.recognition.inference import Segment, joined
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.self_training.pseudo_labels import USELESS
from ctcasr.training.settings import RunSettings
from ctcasr.training.state import PseudoLabel

TAUGHT = "labelled by the teacher"  # the name of a training split
_KEPT = 3  # of each frame's units, the likeliest
_SHARED = 0.8  # of a student's units, which a teacher of the same kind has too
_AT_ONCE = 64  # utterances, which the beam search shares between threads
_log = logging.getLogger(__name__)


class Posteriors(NamedTuple):
    """Each frame's likeliest units and their probabilities, both ``(frames, kept)``."""

    units: NDArray[np.int32]
    probabilities: NDArray[np.float16]


@dataclass(frozen=True)
class Lessons:
    labels: list[PseudoLabel]  # of the speech that had no transcripts
    posteriors: list[Posteriors]  # for the transcribed training utterances, and then for those
    tokens: list[str]  # the teacher's, as a student would name them
    frame_seconds: float
    frame_offset: float

    def added_to(self, corpus: Corpus) -> Corpus:
        """The corpus with the labelled speech as its last training split."""
        taught = [
            Utterance(f"{audio} at {start:.2f} s", audio, text, start=start, end=end)
            for audio, start, end, text in self.labels
        ]
        splits, names = corpus.splits | {TAUGHT: taught}, [*corpus.train_names, TAUGHT]
        return replace(corpus, splits=splits, train_names=names, unlabelled=[])

    def suit(self, student: Network) -> bool:
        """Whether its frames can be held to the teacher's. Each model has its own word pieces."""
        ours = {*student.vocabulary.tokens}
        shared = len(ours & {*self.tokens}) / len(ours)
        return shared == 1 if student.units == "pieces" else shared > _SHARED

    def save(self, path: Path) -> None:
        units, probabilities = (np.concatenate(x) for x in zip(*self.posteriors, strict=True))
        arrays = {"units": torch.tensor(units), "probabilities": torch.tensor(probabilities)}
        lengths = [len(each.units) for each in self.posteriors]
        torch.save(vars(self) | {"posteriors": lengths, **arrays}, stream := io.BytesIO())
        storage.write_bytes(path, stream.getvalue())

    @classmethod
    def load(cls, path: Path) -> Lessons:
        try:
            stored = torch.load(path, weights_only=True)
            ends = np.cumsum(stored["posteriors"])[:-1]
            columns = (np.split(stored.pop(name).numpy(), ends) for name in Posteriors._fields)
            return cls(**stored | {"posteriors": list(map(Posteriors, *columns))})
        except Exception as error:  # which torch.load does not narrow
            raise storage.damaged(path, error) from None


class Teacher:
    """It decodes as ``transcribe`` would, with its own language model if it was tuned."""

    def __init__(
        self, name: str, cache_file: Path | None, group: ProcessGroup, progress: Progress
    ) -> None:
        self._name, self._cache_file = name, cache_file
        self._group, self._progress = group, progress
        self._model = load_model(name, str(group.device))
        self._decoder = load_decoder(self._model, "auto", {})

    def settle(self, settings: RunSettings, gives_units: bool) -> None:
        """The student takes the teacher's language, and its units if those are not spelling."""
        text, model = settings.text, self._model
        text.language = text.language or model.normalizer.language
        text.letters = text.letters or model.normalizer.letters or None
        if model.units in ("ipa", "phones") and not gives_units:
            text.units = model.units
        if {model.units, text.units} & {"ipa", "phones"}:
            require(text.units == model.units, "text.units", f"the teacher's, {model.units}")

    def examine(self, corpus: Corpus, settings: RunSettings) -> None:
        """Refuse a teacher that does not know the language, before it is given all the speech."""
        model = self._model
        scoring = Scoring.choose(model.units, model.normalizer, corpus, settings.scoring)
        texts = [text for text, _ in self._group.sharded(self._recognise, corpus.dev)]
        rates = Results(corpus.dev, texts, scoring).rates()
        errors = rates["cer" if "cer" in rates else "per"]
        if errors > USELESS:
            raise InputError(
                f"The teacher {self._name} gets {errors:.0f}% of dev's units wrong, so it has "
                "nothing to teach. Give a model of this language, such as +recipe=frozen makes."
            )
        _log.info("The teacher gets %.1f%% of dev's units wrong.", errors)

    def teach(self, transcribed: Sequence[Utterance], pool: Sequence[Utterance]) -> Lessons:
        """Segments of the ``pool`` in which it finds no words are left out."""
        recognise = partial(self._recognise, rounded=True)
        found = self._group.sharded(recognise, joined_utterances([transcribed, pool]))
        labels, posteriors = [], [each for _, each in found[: len(transcribed)]]
        for segment, (text, each) in zip(pool, found[len(transcribed) :], strict=True):
            if text:
                labels.append((segment.audio, segment.start, segment.end or 0, text))
                posteriors.append(each)
        if pool:
            minutes = sum(end - start for _, start, end, _ in labels) / 60
            message = "The teacher found words in %d of %d segments (%.1f minutes)."
            _log.info(message, len(labels), len(pool), minutes)
        model = self._model
        return Lessons(labels, posteriors, _tokens(model), model.frame_seconds, model.frame_offset)

    def _recognise(
        self, utterances: Sequence[Utterance], rounded: bool = False
    ) -> list[tuple[str | None, Posteriors]]:
        model: Any = self._model
        if not isinstance(model, Network):
            return self._recognise_with(model, utterances)
        with closing(FeatureCache(self._cache_file, model.front)) as cache:
            return self._recognise_with(cache.behind(model, rounded=rounded), utterances)

    def _recognise_with(
        self, model: AcousticModel, utterances: Sequence[Utterance]
    ) -> list[tuple[str | None, Posteriors]]:
        found: list[tuple[str | None, Posteriors]] = []
        outputs = model_outputs(model, utterances, self._progress)
        while batch := list(islice(outputs, _AT_ONCE)):
            texts = decode_outputs(batch, self._decoder)
            found += zip(texts, map(self._likeliest, batch), strict=True)
        return found

    def _likeliest(self, segments: Sequence[Segment]) -> Posteriors:
        vocabulary = self._model.vocabulary
        unreadable = np.empty((0, len(vocabulary)), np.float32)
        log_probs = joined(segments, vocabulary).log_probs if segments else unreadable
        values, units = torch.tensor(log_probs).topk(min(_KEPT, len(vocabulary)))
        return Posteriors(units.int().numpy(), values.exp().half().numpy())


def _tokens(model: AcousticModel) -> list[str]:
    """Hugging Face's models may spell in capitals, and name the space and the blank otherwise."""
    vocabulary = model.vocabulary
    tokens = list(vocabulary.tokens)
    if model.units == "chars":
        tokens = [x if x in model.normalizer(f"a{x}a") else x.lower() for x in tokens]
    if vocabulary.boundary_unit is not None and not vocabulary.has_pieces:
        tokens[vocabulary.boundary_unit] = " "
    tokens[vocabulary.blank] = BLANK
    return tokens
