"""Choosing a model's decoder on a dev split. A change is kept only on real evidence."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctcasr import system
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify import PROVENANCE
from ctcasr.corpora.identify.provenance import Provenance
from ctcasr.corpora.utterance import Utterance
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError
from ctcasr.evaluation.calibration import calibrate
from ctcasr.evaluation.outputs import decode_outputs, model_outputs
from ctcasr.evaluation.references import Scoring, ScoringSettings
from ctcasr.evaluation.results import Results, summarize
from ctcasr.evaluation.weight_search import (
    DEFAULT_WEIGHTS,
    Weights,
    p_value_of_best,
    search_weights,
)
from ctcasr.files import storage
from ctcasr.models import AcousticModel
from ctcasr.ngram import NgramModel
from ctcasr.recognition.decoders import Decoder
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.tuned import is_tuned, load_given, load_tuned, save_tuned, weights_checksum

Options = dict[str, Any]  # a Decoder's, or none for greedy decoding

_SIGNIFICANCE = 0.05
_WITHOUT_LM = DEFAULT_WEIGHTS | {"lm_weight": 0.0, "word_bonus": 0.0}
# Any of these that is not zero or empty asks for a beam search, whatever dev says.
_ASKS_FOR_A_SEARCH = "lexicon", "hotwords", "lm_weight", "word_bonus", "blank_penalty"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    options: Options
    p_value: float  # of the gain of the best weights that were found

    @property
    def weights(self) -> Weights:
        absent = DEFAULT_WEIGHTS if self.options else _WITHOUT_LM
        return {name: self.options.get(name, value) for name, value in absent.items()}

    def __str__(self) -> str:
        weights = " ".join(f"decoder.{name}={value:g}" for name, value in self.weights.items())
        return weights if self.options else "decoder=greedy"


@dataclass(frozen=True)
class Dev:
    """A dev split, with its ``model_outputs``, on which decoders are tried."""

    vocabulary: Vocabulary
    outputs: Sequence[list[Segment]]
    utterances: Sequence[Utterance]
    scoring: Scoring
    synthetic: bool = False

    def results(self, decoder: Decoder) -> Results:
        texts = decode_outputs(self.outputs, decoder)
        return Results(self.utterances, texts, self.scoring, self.synthetic)

    def results_of(self, options: Options) -> Results:
        return self.results(Decoder(self.vocabulary, options or None))

    def choose(self, given: Options, progress: Progress = silent) -> Choice:
        """The best of the weights that ``given`` leaves open, if they really beat a baseline.

        That is greedy decoding, or else the plainest search that does what ``given`` asks.
        """
        decoder = Decoder(self.vocabulary, given)
        fixed = {name: given[name] for name in DEFAULT_WEIGHTS if name in given}
        plain = (DEFAULT_WEIGHTS if given.get("lm_weight") else _WITHOUT_LM) | fixed
        searches = any(map(given.get, _ASKS_FOR_A_SEARCH))
        baseline = self.results(decoder.reweighted(plain) if searches else Decoder(self.vocabulary))
        weights, saved, p_value = self._search(decoder, fixed, baseline, progress)
        is_real = p_value <= _SIGNIFICANCE
        _log.info(
            "The best weights make %d errors on dev, and %s makes %d. Allowing for the search, "
            "p = %.4f, so %s.",
            sum(baseline.errors) - saved,
            "the search as it was given" if searches else "greedy decoding",
            sum(baseline.errors),
            p_value,
            "the gain is real" if is_real else "the gain could be luck",
        )
        if not (is_real or searches):
            return Choice({}, p_value)
        weights = weights if is_real else plain
        heard = self.outputs, self.utterances, self.scoring
        calibration = calibrate(decoder.reweighted(weights), *heard, progress)
        return Choice({**given, **weights, "calibration": calibration}, p_value)

    def _search(
        self, decoder: Decoder, fixed: Weights, baseline: Results, progress: Progress
    ) -> tuple[Weights, int, float]:
        """The best weights, how many errors they save, and the p-value of that."""
        costs: dict[str, tuple[int, int]] = {}
        gains: dict[str, list[int]] = {}

        def cost(weights: Weights) -> tuple[int, int]:
            """Character errors break the many ties of a small split."""
            if (key := repr(weights)) not in costs:
                results = self.results(decoder.reweighted(weights))
                costs[key] = sum(results.errors), sum(results.letter_errors)
                gains[key] = [a - b for a, b in zip(baseline.errors, results.errors, strict=True)]
                fewest, _ = min(costs.values())
                progress("Trying weights", len(costs), None, f"at best {fewest} errors")
            return costs[key]

        best = repr(weights := search_weights(cost, fixed))
        progress("Trying weights", len(costs), len(costs))
        return weights, sum(gains[best]), p_value_of_best([*gains.values()], [*gains].index(best))


class Destination:
    """The model's own folder, or a new one. Make it as soon as the model is loaded."""

    def __init__(self, model: AcousticModel, out: str | None) -> None:
        folder = model.folder if out is None else Path(out).expanduser()
        if folder is None:
            raise InputError("A Hugging Face model has no folder of yours. Name one with out=DIR.")
        self._model, self.folder = model, storage.writable(folder)
        self._is_own = model.folder is not None and folder.resolve() == model.folder.resolve()
        if not (self._is_own or storage.is_vacant(folder)):
            raise InputError(f"out={folder} is not empty. Name a new folder, or tune it as model=.")
        self._weights = weights_checksum(folder) if self._is_own else None

    def save(self, options: Options, provenance: Provenance) -> None:
        if not self._is_own:
            with storage.filling(self.folder) as folder:
                self._model.save(folder)
                provenance.save(folder / PROVENANCE)
                save_tuned(folder, options)
        elif self._weights == weights_checksum(self.folder):
            # Both are on the disk before either is in force, in case it fills.
            with storage.staging(path := self.folder / PROVENANCE) as staged:
                staged.stream.write(provenance.as_bytes())
                staged.finish()
                save_tuned(self.folder, options, self._weights)
                system.replace(staged.path, path)
        else:
            raise InputError(
                f"The model in {self.folder} changed while it was being tuned. Tune it when "
                "training has ended, or give out=DIR for a copy."
            )


def tune(
    model: AcousticModel,
    options: Mapping[str, Any],
    corpus: Corpus,
    split: str,
    scoring: ScoringSettings,
    progress: Progress = silent,
) -> tuple[Choice, dict[str, Any]]:
    """The decoder to store with a model, and ``evaluate``'s figures for it on the split."""
    utterances = corpus.split(split)
    if not set(utterances).isdisjoint(u for n in corpus.test_names for u in corpus.split(n)):
        raise InputError(
            f"data.split={split} holds test data, which must not choose settings. Use a dev split."
        )
    given = {**load_given(model.folder), **options, "lm": NgramModel.load(options["lm"])}
    has_lexicon = Decoder(model.vocabulary, given).has_lexicon  # which checks them before the work
    counted = Scoring.choose(
        model.units, model.normalizer, corpus, scoring, has_lexicon=has_lexicon
    )
    outputs = list(model_outputs(model, utterances, progress))
    if not any(outputs):
        raise InputError(f"No audio of the split {split} could be read. Mend the faults above.")

    dev = Dev(model.vocabulary, outputs, utterances, counted, corpus.synthetic)
    if model.units != "phones" or not has_lexicon:
        _log.info("Greedily, %s", summarize(split, dev.results_of({}).figures()))
    choice = dev.choose(given, progress)
    if not choice.options and (earlier := _better_than_greedy(model.folder, dev)):
        _log.info("The decoder that was stored before beats greedy decoding on dev, and stays.")
        choice = Choice(earlier, choice.p_value)
    return choice, dev.results_of(choice.options).figures()


def _better_than_greedy(folder: Path | None, dev: Dev) -> Options:
    """The stored decoder, if so. A poor language model or a small dev split must not undo it."""
    with suppress(InputError):  # Tuning again is the remedy for one that is damaged.
        stored = load_tuned(folder) if folder and is_tuned(folder) else {}
        if sum(dev.results_of(stored).errors) < sum(dev.results_of({}).errors):
            return stored
    return {}
