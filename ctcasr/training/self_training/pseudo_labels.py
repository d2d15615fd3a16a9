"""Self-training: the averaged model transcribes unlabelled speech for the model to learn from.

Each round takes the next share of that speech, so its labels are as good as the model is by then.
A model that has just learnt from its own labels leaves sounds out and is too sure of its mistakes.
So transcripts alone are learnt from in the epoch before each round, and in the run's last epochs.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from ctcasr.corpora import Utterance
from ctcasr.evaluation import Results, Scoring
from ctcasr.evaluation.weight_search import search_weights
from ctcasr.lattice import forward_backward
from ctcasr.models.network import Network
from ctcasr.ngram import NgramModel
from ctcasr.progress import Progress
from ctcasr.recognition import Decoder
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.data.examples import Example, frames_needed
from ctcasr.training.run.curves import Record
from ctcasr.training.self_training.teacher import USELESS, can_teach, hear, unit_errors
from ctcasr.training.settings import PseudoSettings

Label = tuple[str, float, float, str]  # a file, a start, an end, and what was heard there

INFERENCE = 0.45  # of the time that learning from the same audio takes
_BEAM = 128
_TUNED_ON = 5 * 60  # seconds of dev speech, about
_COLLAPSE = 1.15, 1.0  # a dev error rate of this times the best, and these points more
_SLOWEST = 0.5  # of the pace of slow transcribed speech; a collapsing model leaves words out
_log = logging.getLogger(__name__)


@dataclass
class PseudoLabeller:
    pool: list[Utterance]
    settings: PseudoSettings
    dataset: TrainingDataset
    scoring: Scoring
    lm: NgramModel | None
    seed: int

    def __post_init__(self) -> None:
        train, frame_seconds = self.dataset.examples.train, self.dataset.front.frame_seconds
        self.seconds = sum((each.end or 0) - each.start for each in self.pool)
        self.share = min(self.settings.ratio * self.dataset.seconds / self.seconds, 1)
        paces = train.labels / (train.frames * frame_seconds)
        self._slowest = _SLOWEST * float(np.quantile(paces, 0.05))

    @property
    def extra_work(self) -> float:
        """What labelling, and learning from the labels, adds to an epoch that costs 1."""
        heard = self.share * self.seconds / self.dataset.seconds
        return heard * (self.settings.keep + INFERENCE)

    def work(self, done: float, epochs: int) -> float:
        """What ``done`` of the ``epochs`` cost, in epochs without pseudo-labels."""
        rounds = sum(min(max(done - epoch, 0), 1) for epoch in self.rounds(epochs))
        return done + self.extra_work * rounds

    def rounds(self, epochs: int) -> range:
        """The epochs that have pseudo-labels, counted from 0."""
        first = max(math.ceil(self.settings.start * epochs), 1)
        return range(first, max(int(self.settings.end * epochs), first + 1), 2)

    def label(
        self, teacher: Network, history: Sequence[Record], epochs: int, progress: Progress
    ) -> list[Label]:
        """For the epoch that follows ``history``."""
        if len(history) not in (rounds := self.rounds(epochs)) or not _is_trusted(history):
            return []
        count = math.ceil(self.share * len(self.pool))
        order = np.random.default_rng([self.seed, 3]).permutation(len(self.pool))
        places = order.take(rounds.index(len(history)) * count + np.arange(count), mode="wrap")
        chosen = [self.pool[place] for place in sorted(places.tolist())]
        listen = partial(self._listen, teacher, self._decoder(teacher), progress)
        usable = []
        for each, (text, sure) in zip(
            chosen, self.dataset.group.sharded(listen, chosen), strict=True
        ):
            if self._example(label := (each.audio, each.start, each.end or 0, text), teacher):
                usable.append((sure, label))
        usable.sort(key=lambda pair: -pair[0])
        kept = [label for _, label in usable[: math.ceil(self.settings.keep * len(usable))]]
        minutes = sum(end - start for _, start, end, _ in kept) / 60
        _log.info(
            "Pseudo-labels: kept %d of %d segments (%.1f minutes).", len(kept), count, minutes
        )
        return kept

    def examples(self, labels: Sequence[Label], network: Network) -> list[Example]:
        return [example for label in labels if (example := self._example(label, network))]

    def _example(self, label: Label, network: Network) -> Example | None:
        """None if the text is too little for so much audio, or cannot be learnt."""
        audio, start, end, text = label
        utterance = Utterance(f"{audio} at {start:.2f} s", audio, text, start=start, end=end)
        units = self.dataset.examples.tokenizer(utterance)
        frames = int((end - start) / network.front.frame_seconds) + 1
        fits = frames_needed(units, network.stride) <= frames
        known = self.dataset.unit_of.keys() >= {*units}
        is_enough = len(units) >= self._slowest * (end - start)
        return Example(utterance, frames, len(units)) if fits and known and is_enough else None

    def _listen(
        self, teacher: Network, decoder: Decoder, progress: Progress, mine: Sequence[Utterance]
    ) -> list[tuple[str, float]]:
        """Each one's text, and its log-probability for each unit."""
        heard: list[tuple[str, float]] = []
        for outputs in hear(teacher, self.dataset, mine):
            labellings = iter(decoder.decode([each for each in outputs if each is not None]))
            for log_probs in outputs:
                text, sure = "", -math.inf
                if log_probs is not None and (units := (found := next(labellings)).units):
                    lattice = forward_backward(log_probs, units, blank=teacher.vocabulary.blank)
                    text, sure = decoder.text(found.words), lattice.log_likelihood / len(units)
                heard.append((text, sure))
            progress("Labelling", len(heard), len(mine))
        return heard

    def _decoder(self, teacher: Network) -> Decoder:
        """A language model's best weights change as the model learns, so they are found afresh."""
        if self.lm is None:
            return Decoder(teacher.vocabulary)
        decoder = Decoder(teacher.vocabulary, {"lm": self.lm, "beam_size": _BEAM})
        return decoder.reweighted(self.dataset.group.on_main(partial(self._tune, teacher, decoder)))

    def _tune(self, teacher: Network, decoder: Decoder) -> dict[str, float]:
        dev = self.dataset.examples.dev
        usual = self.dataset.seconds / len(self.dataset.examples.train)
        dev = dev[:: math.ceil(len(dev) * usual / _TUNED_ON)]
        both = zip(dev, chain.from_iterable(hear(teacher, self.dataset, dev)), strict=True)
        outputs = {each: log_probs for each, log_probs in both if log_probs is not None}

        def errors(weights: dict[str, float]) -> float:
            found = decoder.reweighted(weights).decode([*outputs.values()])
            texts = [decoder.text(each.words) for each in found]
            rates = Results([*outputs], texts, self.scoring).rates()
            return rates["cer" if "cer" in rates else "per"]

        return search_weights(errors, {}, step_sizes=[1])


def _is_trusted(history: Sequence[Record]) -> bool:
    if not can_teach(history):
        _log.info("No pseudo-labels, as over %d%% of the units are wrong on dev.", USELESS)
        return False
    *earlier, latest = map(unit_errors, history)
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
