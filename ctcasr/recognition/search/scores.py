"""How likely a keyword is to have been said at a place where it was spotted.

Its posterior there does not tell. A weak model gives a long word a tiny one even when it is right,
and gives a larger one to any sequence of letters that it is used to. So a logistic regression
weighs the posterior against the keyword's length, the model's doubt, and how often the rest of
the speech resembles the keyword. The last is known as keyword-specific normalisation.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcasr.recognition.confidence import Values, sigmoid
from ctcasr.recognition.search.posteriorgram import RANGE, STEP, Posteriorgram

WEIGHTS = np.exp(-STEP * np.arange(256))  # of each deficit
FLOOR = float(np.exp(-RANGE))  # the probability of a unit that a frame does not list
_BEAM, _BEAM_PER_SYMBOL = 4.0, 2.0  # nats
_AROUND = 5.0  # seconds on each side, over which the model's doubt and the pace are judged
_LONGEST = 24  # letters; more earn nothing
_HALF_KNOWN = 240.0  # seconds of speech, from which the keyword's look-alikes count half

# From `measure_search.py --fit`, on the dev splits that docs/figures.md names.
CALIBRATION = {
    "bias": -2.891,
    "surprise": -1.795,
    "surprise, doubt": -1.653,
    "cost": 0.178,
    "cost per letter": -1.335,
    "length": 0.637,
    "length, doubt": 1.55,
    "doubt": -0.99,
    "unsure, length": 2.362,
    "entropy": 2.663,
    "fast": 0.477,
    "slow": -0.1,
    "phrase": 0.653,
    "stem": -0.078,
    "known": 4.029,
    "known, doubt": 2.573,
    "known, length": -4.072,
    "known, cost": 0.125,
    "alike": -1.07,
    "rivals": -0.019,
    "rivals, doubt": -0.387,
}


class Clues(NamedTuple):
    """What a recording says of each place."""

    posterior: Values
    frames: Values  # its length
    entropy: Values  # of its frames, in nats
    doubt: Values  # the entropy around it, for each letter of the transcript
    pace: Values  # the frames that a letter of the transcript's words takes around it


class Traits(NamedTuple):
    """What each place's keyword is like."""

    letters: Values
    words: Values
    open_start: Values
    open_end: Values


def least_posteriors(symbols: NDArray[np.int32] | Values) -> Values:
    """Below which the search gives up a keyword, when it has spelt so many symbols."""
    return np.exp(-_BEAM - _BEAM_PER_SYMBOL * symbols)


def clues_of(
    outputs: Posteriorgram, entropy: Values, spans: NDArray[np.int64], posteriors: Values
) -> Clues:
    """``entropy`` is each frame's, and ``spans`` are half-open."""
    total = np.concatenate([[0], entropy.cumsum()])
    reach = round(_AROUND * len(entropy) / max(outputs.duration, 1e-3))
    around = np.minimum(np.maximum(spans + np.array([-reach, reach]), 0), len(entropy))
    letters, frames = (x[:, 1] - x[:, 0] for x in outputs.spelt_by(around))
    return Clues(
        posteriors,
        (spans[:, 1] - spans[:, 0]).astype(np.float64),
        total[spans[:, 1]] - total[spans[:, 0]],
        (total[around[:, 1]] - total[around[:, 0]]) / (letters + 1),
        (frames + 1) / (letters + 1),
    )


def evidence(
    clues: Clues, traits: Traits, keywords: NDArray[np.int64], seconds: float
) -> dict[str, Values]:
    """The regression's inputs, for all the places in so many ``seconds`` of speech."""
    posterior = clues.posterior.clip(1e-300, 1)
    cost, unsure = -np.log(posterior), 1 - np.sqrt(posterior)
    letters, doubt = np.minimum(traits.letters, _LONGEST), np.sqrt(clues.doubt.clip(0, 4))
    length, surprise = np.log(letters), np.log(cost + 0.1)
    pace = np.log(clues.frames / traits.letters / clues.pace).clip(-1, 1)
    inputs = {
        "bias": np.ones_like(cost),
        "surprise": surprise,
        "surprise, doubt": surprise * doubt,
        "cost": cost / np.sqrt(letters),
        "cost per letter": cost / letters,
        "length": length,
        "length, doubt": length * doubt,
        "doubt": doubt,
        "unsure, length": unsure * length,
        "entropy": unsure * np.sqrt(np.minimum(clues.entropy / traits.letters, 4).clip(0)),
        "fast": unsure * pace.clip(max=0),
        "slow": unsure * pace.clip(min=0),
        "phrase": unsure * (traits.words > 1),
        "stem": unsure * (traits.open_start + traits.open_end),
    }
    known = unsure * seconds / (seconds + _HALF_KNOWN)
    shares = np.sqrt(posterior) * unsure  # A place that is sure is no look-alike.
    others = (np.bincount(keywords, shares)[keywords] - shares).clip(0)
    fewest = np.sqrt(least_posteriors(traits.letters))
    alike = np.log(others * 3600 / (seconds + _HALF_KNOWN) + fewest)
    rivals = np.logaddexp(alike + cost / 2, 0)  # how far they outweigh this place
    return inputs | {
        "known": known,
        "known, doubt": known * doubt,
        "known, length": known * length,
        "known, cost": known * cost / np.sqrt(letters),
        "alike": known * alike / np.sqrt(letters),
        "rivals": known * rivals,
        "rivals, doubt": known * rivals * doubt,
    }


def chances(inputs: dict[str, Values]) -> Values:
    return sigmoid(np.sum([weight * inputs[name] for name, weight in CALIBRATION.items()], axis=0))
