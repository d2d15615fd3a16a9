"""Scoring a model on utterances that a program lists."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from ctcasr.corpora.identify.provenance import count_learnt
from ctcasr.corpora.listed import checked, corpus_of
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.console import reporting
from ctcasr.errors import InputError
from ctcasr.evaluation.outputs import decode_outputs, model_outputs
from ctcasr.evaluation.references import Scoring, ScoringSettings
from ctcasr.evaluation.results import Evaluation, Results
from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder

_log = logging.getLogger(__name__)


def evaluate_listed(
    model: AcousticModel,
    decoder: Decoder,
    utterances: Iterable[Utterance],
    scoring: Mapping[str, Any],
) -> Evaluation:
    if not (listed := checked(utterances, "utterances")):
        raise InputError("There are no utterances to evaluate.")
    corpus, settings = corpus_of({"test": listed}), ScoringSettings(**scoring)
    counted = Scoring.of(model, corpus, settings, has_lexicon=decoder.has_lexicon)
    with reporting() as progress:
        texts = decode_outputs(model_outputs(model, listed, progress), decoder)
    figures = Results(listed, texts, counted, corpus.synthetic).figures()
    if learnt := figures.setdefault("learnt_from", count_learnt(model.folder, listed)):
        _log.warning("The model was trained on %d of these utterances.", learnt)
    return Evaluation(**figures, hypotheses=[text or "" for text in texts])
