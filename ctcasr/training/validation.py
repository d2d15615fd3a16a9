"""Greedy decoding of the dev split, which chooses the weights that are kept."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import torch

from ctcasr.audio import Waveform
from ctcasr.corpora.utterance import Utterance
from ctcasr.decoding import greedy_decode
from ctcasr.errors import InputError
from ctcasr.evaluation import Results, Scoring, decode_outputs, model_outputs
from ctcasr.loss import ctc_loss
from ctcasr.recognition import Decoder
from ctcasr.recognition.inference import Segment, joined
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.state import Record

INFERENCE = 0.45  # of the time that learning from the same audio takes


class Validation(Hook):
    """Scores ``loop.average`` after each epoch, and ``every`` so many steps if that is given."""

    results: Results  # the latest
    impossible: list[str]  # ids with too many units for their frames, which the loss leaves out

    def __init__(self, scoring: Scoring, every: int | None) -> None:
        self._scoring, self._every = scoring, every

    def before_step(self, loop: TrainingLoop) -> None:
        """Not after a step, as a run that has been asked to stop would have to wait for it."""
        state = loop.state
        is_done = any(each["step"] == state.steps for each in state.validations[-1:])
        if self._every and state.steps % self._every == 0 and state.epoch.batches and not is_done:
            epoch = len(state.history) + state.epoch.batches / loop.batches
            state.validations.append({"epoch": round(epoch, 4), "step": state.steps})
            self._validate(loop, state.validations[-1])

    def after_epoch(self, loop: TrainingLoop) -> None:
        self._validate(loop, loop.state.history[-1])

    def _validate(self, loop: TrainingLoop, record: Record) -> None:
        dev = loop.dataset.examples.dev
        rows = loop.group.sharded(partial(_recognise, loop), dev)
        texts, said, nats, labels = zip(*rows, strict=True)
        self.results = Results(dev, texts, self._scoring)
        self.impossible = [each.id for each, x in zip(dev, nats, strict=True) if x == math.inf]
        total = sum(count for x, count in zip(nats, labels, strict=True) if x < math.inf)
        record["dev_loss"] = sum(x for x in nats if x < math.inf) / total if total else None
        record["dev_length"] = sum(said) / sum(labels) if any(labels) else 1.0
        rates = self.results.rates()
        record |= {f"dev_{name}": rates[name] for name in ("wer", "cer", "per") if name in rates}
        if loop.state.best is record:
            weights = loop.average.state_dict().items()
            loop.state.best_weights = {name: each.to("cpu", copy=True) for name, each in weights}


def _recognise(
    loop: TrainingLoop, dev: Sequence[Utterance]
) -> list[tuple[str | None, int, float, int]]:
    """Each one's text, the number of units in that, and its ``transcript_loss``."""
    decoder, rows = Decoder(loop.average.vocabulary), []
    blank = loop.average.vocabulary.blank
    for each, segments in zip(dev, cached_outputs(loop, dev), strict=True):
        [text] = decode_outputs([segments], decoder)
        said = sum(len(greedy_decode(x.log_probs, blank=blank)) for x in segments or ())
        rows.append((text, said, *transcript_loss(loop, each, segments)))
    return rows


def transcript_loss(
    loop: TrainingLoop, utterance: Utterance, segments: Sequence[Segment]
) -> tuple[float, int]:
    """CTC's loss in nats, and the number of labels. Units that the model lacks are left out."""
    if not segments:
        return 0.0, 0
    vocabulary, unit_of = loop.average.vocabulary, loop.dataset.unit_of
    labels = [unit_of[x] for x in loop.dataset.examples.tokenizer(utterance) if x in unit_of]
    log_probs = torch.from_numpy(joined(segments, vocabulary).log_probs)
    target, sizes = torch.tensor(labels, dtype=torch.int64), ([len(log_probs)], [len(labels)])
    return ctc_loss(log_probs, target, *sizes, vocabulary.blank, "sum").item(), len(labels)


def cached_outputs(
    loop: TrainingLoop, utterances: Sequence[Utterance], *, keep_audio: bool = True
) -> Iterator[list[Segment]]:
    """``model_outputs`` of ``loop.average``. With ``keep_audio``, decoded audio is cached too."""
    dataset = loop.dataset

    def read(utterance: Utterance, sample_rate: int) -> Waveform | None:
        try:
            return cache.waveform(utterance) if keep_audio else utterance.read(sample_rate)
        except InputError as error:
            dataset.examples.skipped.add(utterance.id, error)
            return None

    with closing(FeatureCache(dataset.cache_file, dataset.front)) as cache:
        yield from model_outputs(cache.behind(loop.average), utterances, read=read)
