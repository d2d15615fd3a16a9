"""From a corpus's utterances to the examples that a model can learn from.

No audio is decoded here, so that a large corpus starts training at once.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.audit.faults import FaultLog
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify import PROVENANCE
from ctcasr.corpora.listing import column, joined, taken
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.models.folder import LEXICON, PIECES
from ctcasr.models.network import Network
from ctcasr.pronunciation.dictionary import Variant, as_lines, without_stress
from ctcasr.pronunciation.phonetizer import SPOKEN_NOISE
from ctcasr.text import frames_to_spell
from ctcasr.training.data.durations import can_trust_durations, measure
from ctcasr.training.data.tokenizer import Tokenizer
from ctcasr.training.distributed import ProcessGroup

_FILES_TO_A_GROUP = 100  # where a corpus has both shards and files
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Example:
    utterance: Utterance
    frames: int  # of features, before the encoder's stride
    labels: int


@dataclass(frozen=True)
class ExampleList:
    """Examples, kept as columns."""

    utterances: Sequence[Utterance]
    frames: NDArray[np.int32]
    labels: NDArray[np.int32]
    # If any is in a shard, a number for each, which is the same for those that are read together.
    row_groups: NDArray[np.int32] | None = None

    def __len__(self) -> int:
        return len(self.utterances)

    def __getitem__(self, index: int) -> Example:
        return Example(self.utterances[index], int(self.frames[index]), int(self.labels[index]))


class Skipped(dict[str, str]):
    """Why each utterance, by id, was left out."""

    def __init__(self) -> None:
        super().__init__()
        self.log = FaultLog(logging.WARNING)

    def add(self, id_: str, reason: object) -> None:
        if id_ not in self:
            self.log.add(f"Skipping {id_}", str(reason))
            self[id_] = str(reason)


@dataclass(frozen=True)
class Examples:
    corpus: Corpus
    train: ExampleList
    dev: Sequence[Utterance]
    tokenizer: Tokenizer
    labels: list[str]  # the units that occur in training, sorted
    skipped: Skipped  # more are added as their audio turns out to be corrupt
    fingerprint: str  # of the lengths and transcripts and not the paths, so a corpus may move
    trusts_durations: bool = False  # that the manifest states
    lost_share: float = 0.0  # of the corpus, which could not be read

    def save_units(self, folder: Path) -> None:
        """The provenance, and the word pieces or a lexicon of each way that each word was said."""
        self.corpus.provenance.save(folder / PROVENANCE)
        if self.tokenizer.pieces:
            storage.write_bytes(folder / PIECES, self.tokenizer.pieces.model)
        if dictionary := self.tokenizer.dictionary:
            learnt = dictionary.only(lambda phone: without_stress(phone) in self.labels)
            storage.write_text(folder / LEXICON, as_lines(learnt))
        elif self.tokenizer.units == "phones":
            lists = column(self.train.utterances, "pronunciations")
            said = {pair for each in lists for pair in each if pair[1]}
            known = set(self.labels)
            if lines := [
                " ".join([word, *phones]) + "\n" for word, phones in said if known >= {*phones}
            ]:
                storage.write_text(folder / LEXICON, "".join(sorted(lines)))

    def list_missing_words(self, path: Path) -> None:
        """Those that the dictionary lacks, with their guesses, as lines that can be added to it."""
        if not ((dictionary := self.tokenizer.dictionary) and dictionary.missing):
            return
        missing, noise = sorted(dictionary.missing.items()), [Variant((SPOKEN_NOISE,))]
        guesses = ((word, each) for word, variants in missing for each in variants or noise)
        storage.write_text(path, as_lines(guesses))
        message = "The dictionary lacks %d words. %s has the pronunciations guessed for them."
        _log.warning(message, len(missing), path)


def require_splits(corpus: Corpus) -> None:
    if not corpus.train and corpus.leaks:
        raise InputError(
            f"All the training speech of {corpus.root} is in its dev or test split too, so nothing "
            "is left to learn from. Give each recording to one split."
        )
    if not corpus.train:
        raise InputError(
            f"{corpus.root} has no training split. Name one of {', '.join(corpus.splits)}, as in "
            "data.train=[NAME]."
        )
    if not corpus.dev and any(corpus.learnt.values()):
        raise InputError(
            f"The initial model was trained on all the speech of {corpus.root} that could be dev. "
            "Add new recordings, or the corpus with that model's dev split, as in data.root=[a,b]."
        )
    if not corpus.dev:
        raise InputError(
            f"{corpus.root} has no dev split to choose the weights, and none was held out. Add "
            "utterances, raise data.dev_fraction, or name one with data.dev=[NAME]."
        )


def frames_needed(units: Sequence[object], stride: int) -> int:
    """The fewest feature frames from which an encoder makes enough to spell ``units``."""
    return max((frames_to_spell(units) - 1) * stride + 1, 1)


def gather_examples(
    corpus: Corpus,
    tokenizer: Tokenizer,
    network: Network,
    longest: float,
    group: ProcessGroup,
    progress: Progress,
    trusts_durations: bool | None = None,
    most_unused: float = 1.0,
) -> Examples:
    """Name what cannot be learnt from, and keep the rest, unless that leaves too much unused."""
    training, skipped = corpus.train, Skipped()
    utterances = joined([training, corpus.dev])
    if trusts_durations is None:
        trusts_durations = group.on_main(lambda: can_trust_durations(utterances))
    seconds, unreadable = measure(utterances, trusts_durations, group, progress)
    frame_seconds, stride, learnt = network.front.frame_seconds, network.stride, len(training)
    lengths = (seconds / frame_seconds).astype(np.int32) + 1
    counts, labels, digest = np.zeros_like(lengths), set(), hashlib.sha256()
    is_kept = np.ones(len(utterances), bool)
    for place, (units, frames) in enumerate(
        zip(tokenizer.each(utterances), lengths.data, strict=True)
    ):
        if place % 1000 == 0 or place + 1 == len(utterances):
            progress("Reading transcripts", place + 1, len(utterances))
        fault = unreadable.get(place)
        if (
            not fault
            and place < learnt
            and _fault("", units, frames, frame_seconds, stride, longest)
        ):
            try:  # No manifest's word is taken for leaving speech out.
                utterance = utterances[place]
                frames = lengths[place] = int(utterance.seconds() / frame_seconds) + 1
                fault = _fault(utterance.audio, units, frames, frame_seconds, stride, longest)
            except InputError as error:
                fault, units = str(error), []
            counts[place] = len(units)
        if fault:
            skipped.add(utterances[place].id, fault)
            is_kept[place] = False
            continue
        if place < learnt:
            counts[place] = len(units)
            labels.update(units)
        digest.update(f"{frames} {' '.join(units)}\n".encode(errors="replace"))
    places = np.flatnonzero(is_kept[:learnt])
    train = ExampleList(
        taken(training, places), lengths[places], counts[places], _row_groups(training, places)
    )
    dev = taken(corpus.dev, np.flatnonzero(is_kept[learnt:]))
    skipped.log.sum_up()
    unused, used = (int(lengths[x].sum()) for x in (~is_kept & (counts > 0), places))
    if unused > most_unused * (unused + used):
        _refuse_unused(unused, used, frame_seconds)
    if not train or not dev:
        raise InputError(
            f"Every {'dev' if train else 'training'} utterance of {corpus.root} was skipped. "
            "Mend the faults above, and run the command again."
        )
    lost = corpus.lost_share + (1 - corpus.lost_share) * len(unreadable) / len(utterances)
    sizes = f"{len(train)} training and {len(dev)} dev utterances"
    fingerprint = f"{sizes} (digest {digest.hexdigest()[:12]})"
    return Examples(
        corpus, train, dev, tokenizer, sorted(labels), skipped, fingerprint, trusts_durations, lost
    )


def _row_groups(
    utterances: Sequence[Utterance], places: NDArray[np.intp]
) -> NDArray[np.int32] | None:
    kept = taken(utterances, places)
    if not any(column(kept, "cell")):
        return None
    numbers: dict[object, int] = {}
    rows = zip(places.tolist(), column(kept, "audio"), column(kept, "cell"), strict=True)
    keys = ((audio, cell[1]) if cell else place // _FILES_TO_A_GROUP for place, audio, cell in rows)
    return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.int32)


def _refuse_unused(unused: int, used: int, frame_seconds: float) -> None:
    lost, every = (frames * frame_seconds / 60 for frames in (unused, unused + used))
    raise InputError(
        f"{lost:.1f} of the {every:.1f} minutes of training speech would go unused, for the "
        "reasons above. To cut a long recording into sentences, use `ctcasr align model=MODEL "
        "AUDIO TEXT format=manifest`. To go on without them, raise train.max_unused."
    )


def _fault(
    audio: str, units: list[str], frames: int, frame_seconds: float, stride: int, longest: float
) -> str | None:
    seconds = (frames - 1) * frame_seconds
    if not units:
        return f"the transcript of {audio} is empty. Write it in."
    is_tight = 2 * len(units) * stride > frames  # even if every unit were repeated
    if is_tight and (needed := frames_needed(units, stride)) > frames:
        return (
            f"its transcript is too long for its audio. {len(units)} units need "
            f"{needed * frame_seconds:.2f} s, and {audio} gives {seconds:.2f} s. Check "
            "that they belong together, or lower encoder.stride."
        )
    if seconds > longest:
        return (
            f"it lasts {seconds:.0f} s. Cut {audio} into sentences, or raise "
            f"train.max_seconds from {longest:g}."
        )
    return None
