"""One system's hypotheses beside their references, and the figures that come of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from ctcasr.corpora.utterance import Utterance
from ctcasr.evaluation.references import Scoring
from ctcasr.scoring import error_rate, word_errors
from ctcasr.scoring.intervals import bootstrap_interval, paired_p_value
from ctcasr.text.ipa import is_segment, is_tone, split_ipa

_IPA_RATES = {"segment_error_rate": is_segment, "tone_error_rate": is_tone}


@dataclass(frozen=True)
class Results:
    """An utterance with no hypothesis, whose text is None, counts as recognised as nothing."""

    utterances: Sequence[Utterance]
    texts: Sequence[str | None]
    scoring: Scoring
    demo: bool = False

    @cached_property
    def _pairs(self) -> list[tuple[list[str], list[str]]]:
        both = zip(self.utterances, self.texts, strict=True)
        return [self.scoring.pair(utterance, text or "") for utterance, text in both]

    @cached_property
    def references(self) -> list[list[str]]:
        return [reference for reference, _ in self._pairs]

    @cached_property
    def hypotheses(self) -> list[list[str]]:
        return [hypothesis for _, hypothesis in self._pairs]

    @cached_property
    def errors(self) -> list[int]:
        return list(map(word_errors, self.references, self.hypotheses))

    @cached_property
    def letter_errors(self) -> list[int]:
        return [word_errors([*" ".join(said)], [*" ".join(heard)]) for said, heard in self._pairs]

    def rates(self, indices: Sequence[int] | None = None) -> dict[str, Any]:
        """``error_rate``'s fields, over some utterances or all, and IPA's rates if it is that."""
        chosen = range(len(self.utterances)) if indices is None else indices
        sides = [[side[i] for i in chosen] for side in (self.references, self.hypotheses)]
        rates = error_rate(*sides, unit=self.scoring.unit).as_dict()
        if self.scoring.is_ipa:
            units = [[split_ipa(" ".join(words)) for words in side] for side in sides]
            for name, counts in _IPA_RATES.items():
                counted = ([list(filter(counts, each)) for each in side] for side in units)
                rates[name] = error_rate(*counted, unit="phone").per
        return rates

    def interval(self) -> list[float]:
        """The main rate's, at 95%."""
        return list(bootstrap_interval(self.errors, list(map(len, self.references))))

    def figures(self, baseline: Results | None = None) -> dict[str, Any]:
        """The JSON of ``evaluate``. A ``baseline`` is another system on the same utterances."""
        lengths = list(map(len, self.references))
        spoken_by = defaultdict(list)
        for index, utterance in enumerate(self.utterances):
            if utterance.speaker:
                spoken_by[utterance.speaker].append(index)
        pairs = zip(self.utterances, self.texts, strict=True)
        figures: dict[str, Any] = self.rates() | {
            "interval": self.interval(),
            "failed": [utterance.id for utterance, text in pairs if text is None],
            "demo": self.demo,
            "speakers": {name: self.rates(spoken_by[name]) for name in sorted(spoken_by)},
        }
        if baseline is not None:
            figures["baseline"] = baseline.rates() | _paired(self.errors, baseline.errors, lengths)
            if "cer" in figures:
                letters = [len(" ".join(each)) for each in self.references]
                paired = _paired(self.letter_errors, baseline.letter_errors, letters)
                figures["baseline"] |= {f"cer_{key}": value for key, value in paired.items()}
        return figures


def _paired(ours: list[int], theirs: list[int], lengths: list[int]) -> dict[str, Any]:
    gaps = [one - other for one, other in zip(ours, theirs, strict=True)]
    return {
        "difference": 100 * sum(gaps) / max(sum(lengths), 1),
        "interval": list(bootstrap_interval(gaps, lengths)),
        "p_value": paired_p_value(gaps),
    }


class Evaluation(SimpleNamespace):
    """``evaluate``'s JSON as attributes, and ``hypotheses``: the text of each utterance in turn."""

    def as_dict(self) -> dict[str, Any]:
        """The JSON alone."""
        return {name: value for name, value in vars(self).items() if name != "hypotheses"}

    def __repr__(self) -> str:
        return summarize("Evaluation", vars(self))


def main_rate(rates: dict[str, Any]) -> str:
    """The name of the rate that the counts belong to."""
    return "wer" if rates["unit"] == "word" else "per"


def _finer_rates(rates: dict[str, Any]) -> str:
    names = {"cer": "CER", "segment_error_rate": "segment errors", "tone_error_rate": "tone errors"}
    return "".join(f", {name} {rates[key]:.2f}%" for key, name in names.items() if key in rates)


def summarize(name: str, figures: dict[str, Any]) -> str:
    """``Results.figures`` in a line, and another for a baseline and for each condition."""
    rate = main_rate(figures)
    text = f"{name} of the synthetic demo corpus: " if figures["demo"] else f"{name}: "
    text += f"{rate.upper()} {figures[rate]:.2f}% "
    text += "(95% interval {:.2f} to {:.2f})".format(*figures["interval"])
    text += _finer_rates(figures)
    text += (
        "; {substitutions} substituted, {deletions} deleted and {insertions} inserted, in "
        "{reference_length} {unit}s of {utterances} utterances"
    ).format(**figures)
    if figures.get("learnt_from"):
        text += f", of which {figures['learnt_from']} were trained on"
    if figures["failed"]:
        text += f", of which {len(figures['failed'])} failed and count as deleted"
    if baseline := figures.get("baseline"):
        for each, prefix in [(rate, ""), *[("cer", "cer_")] * ("cer" in figures)]:
            text += f"\nbaseline: {each.upper()} {baseline[each]:.2f}%; "
            text += f"this system's is {baseline[f'{prefix}difference']:+.2f} points "
            text += "(95% interval {:+.2f} to {:+.2f}), ".format(*baseline[f"{prefix}interval"])
            text += f"p = {baseline[f'{prefix}p_value']:.4f}"
    if greedy := figures.get("greedy"):
        text += f"\n  without the tuned decoder: {rate.upper()} {greedy[rate]:.2f}%"
        text += _finer_rates(greedy)
    for each in figures.get("conditions", ()):
        text += f"\n{each['name']}: {rate.upper()} {each[rate]:.2f}% "
        text += "(95% interval {:.2f} to {:.2f})".format(*each["interval"])
        text += _finer_rates(each)
    if alone := figures.get("noise_alone"):
        text += "\nnoise alone: words in {with_words} of {clips} clips".format(**alone)
    return text
