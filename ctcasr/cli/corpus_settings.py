"""The settings of the commands that run a model over a split of a corpus."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctcasr.cli.model_settings import ModelSettings
from ctcasr.corpora.corpus import LEARNT, UNHEARD, Corpus
from ctcasr.corpora.loading import read_corpus, read_demo_corpus
from ctcasr.corpora.runs import as_trained, provenance_of
from ctcasr.corpora.settings import DataSettings
from ctcasr.display.progress import Progress
from ctcasr.errors import InputError
from ctcasr.evaluation import ScoringSettings
from ctcasr.models import AcousticModel
from ctcasr.recognition import DecoderSettings
from ctcasr.settings import section, setting

_log = logging.getLogger(__name__)


@dataclass
class SplitSettings(DataSettings):
    split: str | None = setting(
        None, "the split to use, or all; null: test, dev for tune, all for align"
    )


@dataclass
class CorpusSettings(ModelSettings):
    data: SplitSettings = section(SplitSettings)
    decoder: DecoderSettings = section(DecoderSettings)
    scoring: ScoringSettings = section(ScoringSettings)

    def open_split(
        self, role: str, models: Sequence[AcousticModel], progress: Progress
    ) -> tuple[Corpus, str]:
        """The split asked for, or else that of ``role``, "dev" or "test", for all the ``models``.

        With no ``data.root``, a demo model gets the demo corpus.
        """
        data = as_trained(self.data, models[0].folder)
        if data.root is None and models[0].synthetic:
            corpus = read_demo_corpus(data)
        else:
            if role == "test" and data.split in (None, "all", UNHEARD):
                data = replace(data, dev_fraction=0)  # Nothing here is to be trained on.
            pasts = [provenance_of(each.folder, data) for each in models]
            only_tests = role == "test" and data.split is None
            corpus = read_corpus(data, progress, sum(pasts[1:], pasts[0]), only_tests=only_tests)
            own = {*(corpus.test_names if role == "test" else corpus.dev_names)} - corpus.chosen
            if not (own or data.split or all(len(each.train) for each in pasts)):
                _log.warning(
                    "The model does not record what it learnt from, and the corpus has no %s "
                    "split of its own. If it learnt from this speech, the figures flatter it: "
                    "give its run's folder as model=, or other recordings.",
                    role,
                )
        for note in corpus.notes:
            _log.info("%s", note)
        name = data.split or (
            _test_split(corpus, data) if role == "test" else _one_of(corpus, "dev")
        )
        if learnt := corpus.count_learnt(name):
            _log.warning(
                "The model was trained on %s of the utterances of %s.", f"{learnt:,}", name
            )
        return corpus, name


def _test_split(corpus: Corpus, data: DataSettings) -> str:
    is_asked_for = data.test_fraction or data.test_speakers
    if not is_asked_for and _has_scraps_of_old_test(corpus):
        _log.info("That is little of the model's test split, so all that is new to it is scored.")
        return UNHEARD
    if corpus.test_names:
        return _one_of(corpus, "test")
    if corpus.unheard is None or len(corpus.unheard) == len(corpus.split("all")):
        _log.info("%s has no test split, so all of it is scored.", corpus.root)
        return "all"
    if corpus.unheard:
        _log.info("%s has no test split, so all that is new to the model is scored.", corpus.root)
        return UNHEARD
    if corpus.dev_names:
        _log.warning(
            "%s has no test split, so dev is scored. That chose the model's weights, which "
            "flatters it a little. Train with data.test_fraction=0.1 to have a test split.",
            corpus.root,
        )
        return corpus.dev_names[0]
    raise InputError(
        f"The model learnt from all the speech of {corpus.root}, so a score would say nothing "
        "about new speech. Give other recordings or, to score these anyway, data.split=all."
    )


def _has_scraps_of_old_test(corpus: Corpus) -> bool:
    """Whether its test split is only what it happens to share with the model's."""
    size = len(corpus.test)
    is_little = 0 < 2 * size <= min(len(corpus.past.test), len(corpus.unheard or ()))
    return is_little and corpus.chosen.issuperset(corpus.test_names)


def _one_of(corpus: Corpus, role: str) -> str:
    names = corpus.test_names if role == "test" else corpus.dev_names
    if len(names) > 1 and corpus.kind == "combined":
        _log.info("Taking %s. data.split= chooses another: %s.", names[0], ", ".join(names[1:]))
    elif not names and (LEARNT in corpus or corpus.unheard == []):
        raise InputError(
            f"{corpus.root} has no speech to tune on that the model was not trained on. Give "
            "other recordings, or the corpus with its dev split."
        )
    elif len(names) != 1:
        raise InputError(
            f"{corpus.root} has {'several' if names else 'no'} {role} splits. "
            f"Give data.split= one of: {', '.join(names or corpus.splits)}."
        )
    return names[0]
