"""Measure the error rates of a model on a split of a corpus, or of any system's transcripts.

Usage:    ctcasr evaluate model=DIR data.root=PATH [data.split=NAME] [SETTING=VALUE ...]
          ctcasr evaluate ref=FILE hyp=FILE [SETTING=VALUE ...]
Example:  ctcasr evaluate model=runs/an4 data.root=corpora/an4 report=errors.html
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, SOME_FAILED, run, settings_of
from ctcasr.cli.corpus_settings import CorpusSettings
from ctcasr.cli.outputs import OVERWRITE, Outputs
from ctcasr.corpora.roots import roots_of
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require
from ctcasr.evaluation import Results, Scoring, decode_outputs, model_outputs, summarize
from ctcasr.evaluation.conditions import Conditions, ConditionSettings
from ctcasr.evaluation.report import report_page
from ctcasr.evaluation.transcript_files import LAYOUTS, TranscriptFile, as_trn
from ctcasr.files.ledger import Output
from ctcasr.models import AcousticModel, load_model
from ctcasr.recognition import load_decoder
from ctcasr.settings import section, setting
from ctcasr.text import Normalizer, are_timit_phones


@dataclass
class EvaluateSettings(CorpusSettings):
    report: str | None = setting(None, "an HTML page to write: errors, and audio of the worst")
    save: str | None = setting(None, "a .trn file to write the hypotheses to")
    overwrite: bool = setting(False, OVERWRITE)
    ref: str | None = setting(None, "in place of a model and a corpus: reference transcripts")
    hyp: str | None = setting(None, "and any system's")
    baseline: str | None = setting(
        None, "a model or run folder, or a system's transcripts, for a paired test"
    )
    layout: str = setting("auto", "of those files; kaldi: id first; trn: id last", choices=LAYOUTS)
    unit: str = setting("word", "what ref and hyp hold", choices=("word", "phone"))
    conditions: ConditionSettings = section(ConditionSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.ref) == bool(self.hyp), "ref and hyp", "given together")
        require(not (self.ref and self.model), "model", "left out when ref and hyp are given")
        require(
            not (self.ref and self.conditions.asked),
            "conditions.*",
            "left out when ref and hyp are given, as they need a model and audio",
        )

    def inputs(self) -> list[str | None]:
        files = [self.ref, self.hyp, self.baseline, *self.decoder.files()]
        return [*files, *roots_of(self.data.root or "")]

    def read(self, path: str, *, reference: bool = False) -> TranscriptFile:
        file, ipa = Path(path).expanduser(), bool(self.scoring.ipa)
        return TranscriptFile.read(file, self.layout, reference=reference, ipa=ipa)


def _evaluate(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    settings = settings_of(EvaluateSettings, arguments)
    outputs = Outputs(settings.inputs(), overwrite=settings.overwrite)
    save = outputs.claim(settings.save, "list of hypotheses") if settings.save else None
    report = outputs.claim(settings.report, "report") if settings.report else None
    return _score(settings, save, report, console)


def _texts_of(
    model: AcousticModel,
    settings: EvaluateSettings,
    utterances: Sequence[Utterance],
    console: Console,
) -> list[str | None]:
    """From a baseline that is a model, with its own tuned decoder if it has one."""
    decoder = load_decoder(model, "greedy" if settings.decoder.name == "greedy" else "auto", {})
    return decode_outputs(model_outputs(model, utterances, console), decoder)


def _score(
    settings: EvaluateSettings, save: Output | None, report: Output | None, console: Console
) -> int:
    baseline, other = settings.baseline, None
    is_model = baseline is not None and Path(baseline).expanduser().is_dir()
    require(not (is_model and settings.ref), "baseline", "a file when ref and hyp are given")
    if baseline and not is_model:
        other = settings.read(baseline)

    about: dict[str, Any] = {}
    if settings.ref and settings.hyp:
        title = name = settings.hyp
        ref, hyp = settings.read(settings.ref, reference=True), settings.read(settings.hyp)
        if ref.plain != hyp.plain and any(hyp.texts.values()):
            raise InputError(
                f"Only {(hyp if ref.plain else ref).path} seems to have ids. Give both files ids "
                "or neither, or give layout=plain if those are words."
            )
        utterances: Sequence[Utterance] = ref.as_references()
        timit = are_timit_phones({phone for each in utterances for phone in each.text.split()})
        texts = hyp.for_utterances(utterances)
        results = Results(
            utterances,
            texts,
            Scoring(settings.unit, settings.scoring, timit, Normalizer(language=settings.language)),
        )
        others = other.for_utterances(utterances) if other else None
    else:
        model = settings.load_model()
        rival = load_model(str(baseline), settings.device, settings.language) if is_model else None
        corpus, name = settings.open_split("test", [model, rival] if rival else [model], console)
        about = {"learnt_from": corpus.count_learnt(name)}
        if name not in (settings.data.split, *corpus.test_names):
            about["split"] = name
        title = f"{settings.model} on {name} of {corpus.root}"
        utterances = corpus.split(name)
        others = other.for_utterances(utterances) if other else None
        decoder = load_decoder(model, settings.decoder.name, settings.decoder.options())
        scoring = Scoring.of(model, corpus, settings.scoring, has_lexicon=decoder.has_lexicon)
        conditions = Conditions(settings.conditions, model, decoder)
        if rival:
            others = _texts_of(rival, settings, utterances, console)
        texts = decode_outputs(model_outputs(model, utterances, console), decoder)
        results = Results(utterances, texts, scoring, corpus.synthetic)
        if settings.conditions.asked:
            about |= conditions.sweep(results, console)

    figures = results.figures(replace(results, texts=others) if others else None) | about
    as_json = settings.format == "json"
    console.result(json.dumps(figures, ensure_ascii=False) if as_json else summarize(name, figures))
    if save:
        save.write(as_trn(utterances, texts))
    if report:
        report.write(report_page(title, results, figures))
    return SOME_FAILED if figures["failed"] else DONE


if __name__ == "__main__":
    run(__doc__, EvaluateSettings, _evaluate)
