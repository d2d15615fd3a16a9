"""Fitting word confidences to how often the words of a dev split are right."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from ctcasr.corpora.utterance import Utterance
from ctcasr.display.progress import Progress, silent
from ctcasr.evaluation.references import Scoring
from ctcasr.recognition import Decoder
from ctcasr.recognition.confidence import (
    DEFAULT_CALIBRATION,
    Values,
    are_kept,
    as_weights,
    evidence,
    sigmoid,
)
from ctcasr.recognition.inference import Segment
from ctcasr.recognition.timing import word_frames

_PRIOR = 2.0  # the precision of a Gaussian prior on each weight, about its default
_STEPS = 200
_SURE = 0.9
_log = logging.getLogger(__name__)


def calibrate(
    decoder: Decoder,
    outputs: Sequence[list[Segment]],
    utterances: Sequence[Utterance],
    scoring: Scoring,
    progress: Progress = silent,
) -> dict[str, float]:
    """For ``model_outputs`` of the utterances. A few words move the default weights little."""
    rows, right = judged_words(decoder, outputs, utterances, scoring, progress)
    weights = fit_logistic(rows, right, as_weights(DEFAULT_CALIBRATION))
    if (sure := sigmoid(rows @ weights) >= _SURE).any():
        message = "Calibrated confidence on %d words. Of the %d at %g or more, %.1f%% are right."
        _log.info(message, len(right), sure.sum(), _SURE, 100 * right[sure].mean())
    return dict(zip(DEFAULT_CALIBRATION, weights.round(4).tolist(), strict=True))


def judged_words(
    decoder: Decoder,
    outputs: Sequence[list[Segment]],
    utterances: Sequence[Utterance],
    scoring: Scoring,
    progress: Progress = silent,
) -> tuple[Values, Values]:
    """The evidence for each recognised word, and whether it is right."""
    rows, right = [np.empty((0, len(DEFAULT_CALIBRATION)))], []
    for place, (segments, utterance) in enumerate(zip(outputs, utterances, strict=True)):
        progress("Calibrating", place + 1, len(utterances))
        inputs, words = [each.search_input() for each in segments], []
        for log_probs, labelling in zip(inputs, decoder.decode(inputs), strict=True):
            if labelling.words:
                spans = word_frames(decoder, log_probs, labelling)
                rows.append(evidence(decoder, log_probs, labelling, spans))
                words += labelling.words
        # Scoring may split a word, which is then right if all its parts are.
        parts = [scoring.tokens(word) for word in words]
        said = scoring.pair(utterance, decoder.text(words))[0]
        if scoring.unit == "word" and not decoder.finds_words:  # It is judged letter by letter.
            said, parts = [*"".join(said)], [[*"".join(each)] for each in parts]
        kept = iter(are_kept([part for each in parts for part in each], said))
        right += [sum(next(kept) for _ in each) == len(each) for each in parts]
    return np.concatenate(rows), np.array(right, np.float64)


def fit_logistic(rows: Values, right: Values, prior: Values) -> Values:
    """The most probable weights, by Newton's method, with steps that are kept short."""
    weights = prior
    for _ in range(_STEPS):
        p = sigmoid(rows @ weights)
        gradient = rows.T @ (p - right) + _PRIOR * (weights - prior)
        curvature = (rows.T * (p * (1 - p))) @ rows + _PRIOR * np.eye(len(prior))
        step = np.linalg.solve(curvature, gradient)
        change = np.abs(rows @ step).max(initial=0)
        weights = weights - step / max(change, 1)
        if change < 1e-8:
            break
    return weights
