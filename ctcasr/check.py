"""Report a corpus's hours, speakers, durations and alphabet, and list its faults.

Usage:    ctcasr check data.root=PATH [model=DIR] [SETTING=VALUE ...]
Example:  ctcasr check data.root=recordings/manifest.csv
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, SOME_FAILED, run, settings_of
from ctcasr.corpora.audit.faults import EXAMPLES, cause_of
from ctcasr.corpora.audit.health import Target, examine
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.settings import DataSettings
from ctcasr.decoding.vocabulary import SPACE
from ctcasr.display.console import Console
from ctcasr.evaluation.suspects import rank_transcripts
from ctcasr.models import load_model
from ctcasr.settings import Settings, section, setting
from ctcasr.text import Normalizer, unit_kind

_COLUMNS = ("utterances", "speakers", "hours", "shortest", "median", "longest")
_DIFFERENCES = 5  # shown for each suspect
_FILES = 50  # that are named, of those that cannot be used


@dataclass
class CheckSettings(Settings):
    model: str | None = setting(None, "a trained model, which then sets the two below")
    units: str = setting("chars", "what a model would learn", choices=("chars", "ipa", "phones"))
    frame_ms: float = setting(
        30.0, "between its output frames: features.hop_ms times encoder.stride", at_least=1
    )
    language: str | None = setting(None, "a BCP 47 code, for casing and numbers; null: the model's")
    letters: str | None = setting(None, "signs that are letters in your spelling, such as :?'")
    suspects: int = setting(
        20, "doubtful transcripts to show, given a model; 0: it does not listen", at_least=0
    )
    format: str = setting("text", "of the result", choices=("text", "json"))
    data: DataSettings = section(DataSettings)


def _check(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    settings = settings_of(CheckSettings, arguments)
    corpus = read_corpus(settings.data, console)
    faults = set(map(str, corpus.unusable))
    for note in (note for note in corpus.notes if note not in faults):
        console.say(note)
    target = Target(
        settings.units,
        settings.frame_ms / 1000,
        Normalizer().for_units(settings.units).in_language(settings.language, settings.letters),
    )
    if settings.model is not None:
        model = load_model(settings.model, "cpu")
        spellings = model.vocabulary.spellings
        tokens = {" ", *spellings, *("" if model.units == "ipa" else "".join(spellings).lower())}
        # Characters overstate the frames that word pieces need, so those are not counted.
        frame_seconds = 0.001 if model.units == "pieces" else model.frame_seconds
        normalizer = model.normalizer.in_language(settings.language, settings.letters)
        units = "chars" if model.units == "pieces" else unit_kind(model.units, spellings)
        target = Target(units, frame_seconds, normalizer, tokens)
    if target.units == "phones":
        corpus.require_phones()
    report = examine(corpus, target, console)
    if settings.model is not None and settings.suspects:
        unreadable = {x["subject"] for x in report["faults"] if x["kind"] == "unreadable"}
        readable = [each for each in corpus.split("all") if each.id not in unreadable]
        report["suspects"] = rank_transcripts(model, readable, normalizer, console)
    if settings.format == "json":
        console.result(json.dumps(report, ensure_ascii=False))
    else:
        suspects = report.get("suspects", [])[: settings.suspects]
        console.result("\n".join([*_lines(report), *_suspect_lines(suspects)]))
    return SOME_FAILED if report["faults"] else DONE


def _lines(report: dict[str, Any]) -> Iterator[str]:
    width = max(map(len, ["split", *report["splits"]]))
    yield "split".ljust(width) + "".join(f"{name:>12}" for name in _COLUMNS)
    for split, figures in report["splits"].items():
        counts = "{utterances:>12}{speakers:>12}{hours:>12.2f}".format(**figures)
        yield split.ljust(width) + counts + "".join(f"{figures[k]:>10.2f} s" for k in _COLUMNS[3:])
    counted = [f"{unit.strip() or SPACE} {count}" for unit, count in report["alphabet"].items()]
    yield f"\nAlphabet of {len(counted)}, commonest first: {', '.join(counted)}"
    if report["normalization"]:
        yield "\nWhat normalising changes:"
    for each in report["normalization"]:
        yield "{count:>8}  {change}: {written!r:.60} becomes {normalized!r:.60}".format(**each)
    yield from (f"\nWarning: {warning}" for warning in report["warnings"])
    yield f"\nFaults: {len(report['faults'])}"
    alike = defaultdict(list)
    for fault in sorted(report["faults"], key=lambda fault: fault["kind"]):
        cause = cause_of(fault["message"]) if fault["kind"] == "unreadable" else ""
        alike[fault["kind"], cause].append(fault)
    for (kind, _), faults in alike.items():
        shown = _FILES if kind == "unusable_file" else EXAMPLES
        yield from ("{kind}: {subject}: {message}".format(**each) for each in faults[:shown])
        if len(faults) > shown:
            yield f"{kind}: {len(faults):,} like these in all. format=json lists them."


def _suspect_lines(suspects: list[dict[str, Any]]) -> Iterator[str]:
    if suspects:
        yield "\nThe transcripts likeliest to be wrong, and their doubt. format=json has them all."
    for each in suspects:
        yield "{doubt:>8.1f}  {id}: {text:.200}".format(**each)
        for pair in each["differences"][:_DIFFERENCES]:
            yield "          written {written!r:.80}, heard {heard!r:.80}".format(**pair)


if __name__ == "__main__":
    run(__doc__, CheckSettings, _check)
