"""What follows the last epoch: a tuned decoder, if the run is to have one, and the scores."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import islice
from typing import Any

from ctcasr.corpora import Corpus, Utterance
from ctcasr.evaluation import Results, Scoring, decode_outputs, model_outputs
from ctcasr.evaluation.tuning import Dev
from ctcasr.models.network import Network
from ctcasr.ngram import NgramModel
from ctcasr.progress import Progress
from ctcasr.recognition import Decoder
from ctcasr.recognition.tuned import is_tuned, save_tuned
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.run.folder import RunFolder

_AT_ONCE = 64  # utterances, whose outputs both decoders take
_log = logging.getLogger(__name__)


def tune_run(
    model: Network,
    lm: NgramModel,
    dev: Sequence[Utterance],
    scoring: Scoring,
    folder: RunFolder,
    progress: Progress,
) -> None:
    """If the weights and the text are as before, the decoder stays, as it may be the user's own."""
    before = folder.lm.read_bytes() if folder.lm.exists() else None
    if is_tuned(folder.model) and before == b"".join(lm._packed.to_binary()):
        return
    outputs = list(model_outputs(model, dev, progress))
    choice = Dev(model.vocabulary, outputs, dev, scoring).choose({"lm": lm}, progress)
    save_tuned(folder.model, choice.options)
    lm.save(folder.lm)
    _log.info("Tuned as %s", choice)


def score(
    model: Network,
    tuned: dict[str, Any] | None,
    corpus: Corpus,
    scoring: Scoring,
    group: ProcessGroup,
    progress: Progress,
) -> dict[str, dict[str, Any]]:
    """Each dev and test split's figures. Those of a ``tuned`` decoder hold the greedy rates too."""
    decoders = [Decoder(model.vocabulary)] + ([Decoder(model.vocabulary, tuned)] if tuned else [])

    def recognise(utterances: Sequence[Utterance]) -> list[tuple[str | None, ...]]:
        texts: list[tuple[str | None, ...]] = []
        outputs = model_outputs(model, utterances, progress)
        while batch := list(islice(outputs, _AT_ONCE)):
            texts += zip(*(decode_outputs(batch, each) for each in decoders), strict=True)
        return texts

    figures = {}
    for name in (*corpus.dev_names, *corpus.test_names):
        columns = zip(*group.sharded(recognise, corpus[name]), strict=True)
        results = [Results(corpus[name], texts, scoring, corpus.synthetic) for texts in columns]
        greedy = {} if tuned is None else {"greedy": results[0].rates()}
        figures[name] = results[-1].figures() | greedy
    return figures
