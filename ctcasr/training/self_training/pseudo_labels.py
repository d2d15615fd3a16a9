"""Self-training: the averaged model transcribes unlabelled speech for the model to learn from.

Each round takes the next share of that speech, so its labels are as good as the model is by then.
A model that has just learnt from its own labels leaves sounds out and is too sure of its mistakes.
So transcripts alone are learnt from in the epoch before each round, and in the run's last epochs.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.evaluation import Scoring, decode_outputs
from ctcasr.evaluation.tuning import Dev
from ctcasr.evaluation.weight_search import search_weights
from ctcasr.ngram import NgramModel
from ctcasr.recognition import Decoder
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.examples import Example, frames_needed
from ctcasr.training.loop import Hook, TrainingLoop
from ctcasr.training.settings import PseudoSettings
from ctcasr.training.state import PseudoLabel, Record, unit_errors
from ctcasr.training.validation import INFERENCE, cached_outputs, transcript_loss

_BEAM = 128
_AT_ONCE = 64  # utterances, which the beam search shares between threads
_TUNED_ON = 5 * 60  # seconds of dev speech, about
USELESS = 60.0  # % of dev units wrong, above which a teacher's labels would teach nothing
_COLLAPSE = 1.15, 1.0  # a dev error rate of this times the best, and these points more
_SLOWEST = 0.5  # of the pace of slow transcribed speech; a collapsing model leaves words out
_log = logging.getLogger(__name__)


def rounds(settings: PseudoSettings, epochs: int) -> range:
    """The epochs that have pseudo-labels, counted from 0."""
    first = max(math.ceil(settings.start * epochs), 1)
    return range(first, max(int(settings.end * epochs), first + 1), 2)


@dataclass
class PseudoLabelling(Hook):
    pool: list[Utterance]
    settings: PseudoSettings
    dataset: TrainingDataset
    scoring: Scoring
    lm: NgramModel | None
    seed: int
    progress: Progress

    def __post_init__(self) -> None:
        train, frame_seconds = self.dataset.examples.train, self.dataset.front.frame_seconds
        self.seconds = sum((each.end or 0) - each.start for each in self.pool)
        self._share = min(self.settings.ratio * self.dataset.seconds / self.seconds, 1)
        paces = train.labels / (train.frames * frame_seconds)
        self._slowest = _SLOWEST * float(np.quantile(paces, 0.05))

    def costs(self, epochs: int) -> list[float]:
        """The work in each epoch, where that of one without pseudo-labels is 1."""
        extra = self._share * self.seconds / self.dataset.seconds * (self.settings.keep + INFERENCE)
        return [1 + extra * (epoch in rounds(self.settings, epochs)) for epoch in range(epochs)]

    def before_epoch(self, loop: TrainingLoop) -> None:
        epoch, history = loop.state.epoch, loop.state.history
        due = rounds(self.settings, loop.epochs)
        if not epoch.batches and len(history) in due and _can_teach(history):
            epoch.pseudo_labels = self._label(loop, due.index(len(history)))
        loop.added = [x for label in epoch.pseudo_labels if (x := self._example(label))]

    def after_epoch(self, loop: TrainingLoop) -> None:
        loop.state.history[-1]["pseudo_labels"] = len(loop.added)

    def _label(self, loop: TrainingLoop, round_: int) -> list[PseudoLabel]:
        count = math.ceil(self._share * len(self.pool))
        order = np.random.default_rng([self.seed, 3]).permutation(len(self.pool))
        places = order.take(round_ * count + np.arange(count), mode="wrap")
        chosen = [self.pool[place] for place in sorted(places.tolist())]
        scored = loop.group.sharded(partial(self._transcribe, loop, self._decoder(loop)), chosen)
        usable = [label for _, label in sorted(scored) if self._example(label)]
        kept = usable[: math.ceil(self.settings.keep * len(usable))]
        minutes = sum(end - start for _, start, end, _ in kept) / 60
        message = "Pseudo-labels: kept %d of %d segments (%.1f minutes)."
        _log.info(message, len(kept), count, minutes)
        return kept

    def _example(self, label: PseudoLabel) -> Example | None:
        """None if the text is too little for so much audio, or cannot be learnt."""
        (audio, start, end, text), dataset = label, self.dataset
        utterance = Utterance(f"{audio} at {start:.2f} s", audio, text, start=start, end=end)
        units = dataset.examples.tokenizer(utterance)
        frames = int((end - start) / dataset.front.frame_seconds) + 1
        fits = frames_needed(units, dataset.augmenter.stride) <= frames
        known = dataset.unit_of.keys() >= {*units}
        is_enough = len(units) >= self._slowest * (end - start)
        return Example(utterance, frames, len(units)) if fits and known and is_enough else None

    def _transcribe(
        self, loop: TrainingLoop, decoder: Decoder, mine: Sequence[Utterance]
    ) -> list[tuple[float, PseudoLabel]]:
        """Each one's label, after the teacher's own loss on it for each unit."""
        scored: list[tuple[float, PseudoLabel]] = []
        waiting = cached_outputs(loop, mine, keep_audio=False)
        while outputs := list(islice(waiting, _AT_ONCE)):
            for segments, text in zip(outputs, decode_outputs(outputs, decoder), strict=True):
                each = replace(mine[len(scored)], text=text or "")
                nats, labels = transcript_loss(loop, each, segments)
                label = each.audio, each.start, each.end or 0, each.text
                scored.append((nats / max(labels, 1), label))
            self.progress("Labelling", len(scored), len(mine))
        return scored

    def _decoder(self, loop: TrainingLoop) -> Decoder:
        """A language model's best weights change as the model learns, so they are found afresh."""
        vocabulary, examples = loop.average.vocabulary, self.dataset.examples
        if self.lm is None:
            return Decoder(vocabulary)
        dev_seconds = len(examples.dev) * self.dataset.seconds / len(examples.train)
        some = examples.dev[:: math.ceil(dev_seconds / _TUNED_ON)]
        outputs = loop.group.sharded(lambda mine: [*cached_outputs(loop, mine)], some)
        dev = Dev(vocabulary, outputs, some, self.scoring)
        decoder = Decoder(vocabulary, {"lm": self.lm, "beam_size": _BEAM})

        def errors(weights: dict[str, float]) -> float:
            rates = dev.results(decoder.reweighted(weights)).rates()
            return rates["cer" if "cer" in rates else "per"]

        return decoder.reweighted(search_weights(errors, {}, step_sizes=[1]))


def _can_teach(history: Sequence[Record]) -> bool:
    *earlier, latest = map(unit_errors, history)
    if latest > USELESS:
        _log.info("No pseudo-labels, as over %d%% of the units are wrong on dev.", USELESS)
        return False
    factor, points = _COLLAPSE
    if latest > factor * min(earlier, default=math.inf) + points:
        _log.warning(
            "Dev errors have risen from %.1f%% to %.1f%%, so there are no pseudo-labels until they "
            "fall again. If this goes on, check the unlabelled audio, or lower pseudo.ratio.",
            min(earlier),
            latest,
        )
        return False
    return True
