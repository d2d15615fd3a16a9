"""Find the decoder weights that do best on a dev split, and save them with the model.

The language model is saved too, and evaluate and transcribe then use both. If the gain on dev
could be luck, decoding stays greedy. A weight that you give is kept as it is. Word confidences
are calibrated on the same split.

Usage:    ctcasr tune model=DIR data.root=PATH decoder.lm=FILE [out=DIR] [SETTING=VALUE ...]
Example:  ctcasr tune model=runs/an4 data.root=corpora/an4 decoder.lm=lm.arpa
"""

from __future__ import annotations

import json
from dataclasses import dataclass

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, SOME_FAILED, run, settings_of
from ctcasr.cli.corpus_settings import CorpusSettings
from ctcasr.corpora.identify.speech import Speech
from ctcasr.display.console import Console
from ctcasr.errors import require
from ctcasr.evaluation import summarize
from ctcasr.evaluation.tuning import Destination, tune
from ctcasr.settings import setting


@dataclass
class TuneSettings(CorpusSettings):
    out: str | None = setting(None, "a new folder for the model and decoder; null: the model's own")


def _tune(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    settings = settings_of(TuneSettings, arguments)
    require(bool(settings.decoder.lm), "decoder.lm", "given: a file such as `ctcasr lm` writes")
    require(settings.decoder.name != "greedy", "decoder", "beam, as greedy decoding has no weights")
    for key in ("grammar", "grammar_threshold"):
        require(getattr(settings.decoder, key) is None, f"decoder.{key}", "left out of tune")
    model = settings.load_model()
    destination = Destination(model, settings.out)
    corpus, split = settings.open_split("dev", [model], console)
    options = settings.decoder.options()
    choice, figures = tune(model, options, corpus, split, settings.scoring, console)
    destination.save(choice.options, corpus.past.including("dev", Speech(corpus.split(split))))
    if settings.format == "json":
        name = "beam" if choice.options else "greedy"
        chosen = {"decoder": name, **choice.weights, "p_value": choice.p_value}
        console.result(json.dumps(chosen | figures, ensure_ascii=False))
    else:
        console.result(str(choice))
        console.result(summarize(split, figures))
    console.say(f"Saved. evaluate and transcribe use this decoder with model={destination.folder}")
    if not choice.options:
        console.say("To store the language model all the same, give decoder.lm_weight.")
    return SOME_FAILED if figures["failed"] else DONE


if __name__ == "__main__":
    run(__doc__, TuneSettings, _tune)
