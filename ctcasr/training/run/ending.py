"""What follows the last epoch: a tuned decoder, if the run is to have one, and the scores."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from ctcasr.corpora.utterance import Utterance
from ctcasr.evaluation import Results, decode_outputs, model_outputs
from ctcasr.evaluation.tuning import Dev
from ctcasr.files import storage
from ctcasr.models.network import Network
from ctcasr.recognition import Decoder
from ctcasr.recognition.tuned import is_tuned, load_tuned, save_tuned, warn_if_stale
from ctcasr.training.assembly import Assembly
from ctcasr.training.data.feature_cache import FeatureCache
from ctcasr.training.loop import TrainingLoop
from ctcasr.training.run.language_model import best_on_dev
from ctcasr.training.run.model_card import write_card
from ctcasr.training.settings import RunSettings

_AT_ONCE = 64  # utterances, whose outputs both decoders take
_log = logging.getLogger(__name__)


def finish(run: Assembly, loop: TrainingLoop, settings: RunSettings) -> dict[str, dict[str, Any]]:
    """Write and return the results of the best model."""
    best, dataset, folder = loop.best_network(), loop.dataset, run.folder
    if skipped := len(dataset.examples.skipped):
        total = len(run.corpus.train) + len(run.corpus.dev) + len(run.pool)
        _log.warning("Skipped %d of %d utterances. %s lists them.", skipped, total, folder.skipped)
    with closing(FeatureCache(dataset.cache_file, dataset.front)) as cache:
        model = cache.behind(best)
        tuned = run.group.on_main(lambda: _tuned(run, model, dataset.examples.dev))
        results = _scores(run, model, tuned)

    def write() -> None:
        warn_if_stale(folder.model)
        storage.write_json(folder.results, results)
        write_card(folder.model, best, settings, run.corpus, dataset, results)

    run.group.on_main(write)
    if dataset.cache_file and not settings.train.cache_folder:
        dataset.cache_file.unlink(missing_ok=True)
    return results


def _tuned(run: Assembly, model: Network, dev: Sequence[Utterance]) -> dict[str, Any] | None:
    """If the weights and the text are as before, the decoder stays, as it may be the user's own."""
    folder, lms = run.folder, run.lms
    if not lms:
        return None
    before = folder.lm.read_bytes() if folder.lm.exists() else None
    is_new = all(before != b"".join(lm._packed.to_binary()) for lm in lms.values())
    if is_new or not is_tuned(folder.model):
        outputs = list(model_outputs(model, dev, run.progress))
        trials = Dev(model.vocabulary, outputs, dev, run.scoring)
        lm = best_on_dev(lms, trials, run.progress)
        choice = trials.choose({"lm": lm}, run.progress)
        save_tuned(folder.model, choice.options)
        lm.save(folder.lm)
        _log.info("Tuned as %s", choice)
    return load_tuned(folder.model)


def _scores(
    run: Assembly, model: Network, tuned: dict[str, Any] | None
) -> dict[str, dict[str, Any]]:
    """Each dev and test split's figures. Those of a ``tuned`` decoder hold the greedy rates too."""
    corpus, scoring = run.corpus, run.scoring
    decoders = [Decoder(model.vocabulary)] + ([Decoder(model.vocabulary, tuned)] if tuned else [])

    def recognise(utterances: Sequence[Utterance]) -> list[tuple[str | None, ...]]:
        texts: list[tuple[str | None, ...]] = []
        outputs = model_outputs(model, utterances, run.progress)
        while batch := list(islice(outputs, _AT_ONCE)):
            texts += zip(*(decode_outputs(batch, each) for each in decoders), strict=True)
        return texts

    figures = {}
    for name in (*corpus.dev_names, *corpus.test_names):
        columns = zip(*run.group.sharded(recognise, corpus[name]), strict=True)
        results = [Results(corpus[name], texts, scoring, corpus.synthetic) for texts in columns]
        greedy = {} if tuned is None else {"greedy": results[0].rates()}
        figures[name] = results[-1].figures() | {"learnt_from": corpus.count_learnt(name)} | greedy
    return figures
