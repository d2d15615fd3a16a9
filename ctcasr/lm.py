"""Make an n-gram language model from text files, a sentence a line, and from corpora.

Of a corpus (a folder or a manifest) it reads the training split alone, and reports the perplexity
of the dev split. The name of out chooses the form: .arpa, .arpa.gz, or .bin for quick loading.

Usage:    ctcasr lm TEXT_OR_CORPUS... out=FILE.arpa [order=N] [SETTING=VALUE ...]
Example:  ctcasr lm books.txt corpora/an4 order=3 out=lm.arpa
"""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, run, settings_of
from ctcasr.cli.outputs import OVERWRITE, Outputs
from ctcasr.corpora.audit.leaks import LeakFilter
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.roots import is_same_root, roots_of
from ctcasr.corpora.runs import as_trained, provenance_of, trained_on
from ctcasr.corpora.sentences import Source
from ctcasr.corpora.settings import DataSettings
from ctcasr.display.console import Console
from ctcasr.display.progress import silent
from ctcasr.errors import InputError, require
from ctcasr.files.ledger import Output
from ctcasr.models.folder import model_folder
from ctcasr.models.loading import load_normalizer, load_pieces, load_unit_kind
from ctcasr.ngram import NgramModel, check_file_name, perplexity
from ctcasr.settings import Settings, section, setting
from ctcasr.text.normalization import AS_WRITTEN, Normalizer

_log = logging.getLogger(__name__)


@dataclass
class LmSettings(Settings):
    out: str | None = setting(None, "the file to write: .arpa, .arpa.gz, or .bin to load at once")
    overwrite: bool = setting(False, OVERWRITE)
    order: int = setting(3, "the length of the longest n-grams")
    prune: list[int] = setting(
        [], "leave out n-grams seen this often or less, by order, as [0,0,1]"
    )
    units: str = setting(
        "words",
        "chars and ipa have <space> between words",
        choices=("words", "chars", "ipa", "phones", "pieces"),
    )
    model: str | None = setting(
        None, "the model that it is for, whose normalisation and units it takes"
    )
    language: str | None = setting(None, "a BCP 47 code, for casing and numbers; null: the model's")
    normalize: bool = setting(True, "as transcripts are; false: only split at white space")
    held_out: str | None = setting(None, "text to measure perplexity on; null: the dev splits")
    format: str = setting("text", "of the result", choices=("text", "json"))
    data: DataSettings = section(DataSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.out), "out", "given, as in out=lm.arpa")
        require(
            bool(self.model) or self.units != "pieces", "model and units=pieces", "given together"
        )


def _lm(arguments: Arguments, console: Console) -> int:
    settings = settings_of(LmSettings, arguments)
    check_file_name(str(settings.out))
    inputs = [*arguments.files, *roots_of(settings.data.root or ""), settings.held_out]
    out = Outputs(inputs, overwrite=settings.overwrite).claim(str(settings.out), "language model")
    return _estimate(settings, arguments, out, console)


def _scored_corpora(sources: list[Source], paths: list[str], model: Path | None) -> list[Corpus]:
    """Those whose dev and test sentences are left out: the named ones, and the model's own."""
    corpora, saved = [each.corpus for each in sources if each.corpus], trained_on(model)
    if saved and saved.root and not any(is_same_root(saved.root, path) for path in paths):
        with suppress(InputError):
            corpora.append(read_corpus(saved, silent, provenance_of(model, saved)))
    if model and not corpora:
        _log.info(
            "The model's corpus was not found, so any dev or test sentences in the text are "
            "learnt. Name the corpus too, to have them left out."
        )
    elif not model and any(each.chosen for each in corpora):
        _log.info("If this is for a model that held out other speech, give model= to match it.")
    return corpora


def _estimate(settings: LmSettings, arguments: Arguments, out: Output, console: Console) -> int:
    paths = arguments.files + ([] if settings.data.root is None else [settings.data.root])
    if not paths:
        raise InputError("Name a text file or a corpus, as in: lm text.txt out=lm.arpa")

    pieces = load_pieces(str(settings.model)) if settings.units == "pieces" else None
    normalizer = load_normalizer(settings.model) if settings.model else Normalizer()
    normalizer = normalizer.in_language(settings.language)
    if settings.units == "ipa":
        normalizer = normalizer.for_units("ipa")
    if not (settings.normalize or pieces):
        normalizer = Normalizer(AS_WRITTEN)

    folder, units = model_folder(settings.model), settings.units
    if units == "chars" and settings.model:
        units = kind if (kind := load_unit_kind(settings.model)) in ("parts", "ipa") else units

    def source(path: str) -> Source:
        data = as_trained(replace(settings.data, root=path), folder)
        return Source(path, data, units, pieces, normalizer, folder)

    sources = list(map(source, paths))
    given = [source(settings.held_out)] if settings.held_out else []
    corpora = _scored_corpora(sources + given, paths, folder)
    leaks = LeakFilter(corpora, normalizer, (line for each in given for line in each.text()))
    model = NgramModel.estimate(
        chain.from_iterable(each.training(leaks, console) for each in sources),
        order=settings.order,
        prune=settings.prune,
        progress=lambda done, total: console("Estimating", done, total),
    )
    leaks.report()
    with out.writing() as stream:
        model._write(stream, out.path)

    held_out = given or [each for each in sources if each.corpus]
    sentences = [sentence for each in held_out for sentence in each.held_out()]
    measured = perplexity(model, sentences) if sentences else None
    if settings.format == "json":
        report = {"path": str(out.path), "counts": model.counts, "left_out": leaks.count}
        console.result(json.dumps(report | {"perplexity": measured and asdict(measured)}))
        return DONE
    counts = ", ".join(f"{count:,} {n}-grams" for n, count in enumerate(model.counts, 1))
    console.result(f"Wrote {out.path}: {counts}")
    if measured:
        console.result(
            f"Held-out perplexity: {measured.without_unknown:.2f}, or {measured.with_unknown:.2f} "
            f"with the {measured.unknown_words:,} of {measured.words:,} {settings.units} that are "
            "unknown"
        )
    return DONE


if __name__ == "__main__":
    run(__doc__, LmSettings, _lm)
