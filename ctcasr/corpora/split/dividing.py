"""From what sources hold to a corpus, in which nothing that is scored is learnt from.

Test comes before dev, and dev before training: speech that two of them share stays in the first.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.identify.provenance import ROLES, UNTRAINED, Provenance
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.roots import as_root
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split.combining import combined
from ctcasr.corpora.split.division import Division
from ctcasr.corpora.split.history import History
from ctcasr.corpora.split.holding_out import hold_out
from ctcasr.corpora.split.roles import give_roles, take_speakers
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError


def divide(
    sources: Sequence[Contents],
    defaults: Sequence[str],
    settings: DataSettings,
    past: Provenance = UNTRAINED,
    progress: Progress = silent,
    *,
    only_tests: bool = False,
) -> Corpus:
    """``defaults`` names each source's unnamed split. ``past`` is the model's, if there is one.

    If the caller ``only_tests``, a test split is not looked for in the others, which takes time.
    """
    root = Path(as_root(each.root for each in sources))
    division = combined(sources, defaults, settings.listed_splits(), progress)
    if not division.names:
        raise InputError(" ".join([f"{root} has no utterances.", *division.notes[:3]]))
    give_roles(division, settings, root, {name for each in sources for name in each.spare})
    take_speakers(division, settings, root)
    history = History(division, past)
    for role, lower in [("test", ["dev", "train"]), ("dev", ["train"])]:
        history.set_aside(role)
        for name in () if only_tests and division.named("test") else division.named(role):
            division.protect(name, lower)
    _complete(division, history, "test", settings)
    _complete(division, history, "dev", settings)

    places = {name: own for name in division.names if len(own := division.places(name))}
    kept = np.sort(np.concatenate([*places.values()]))
    train, dev, test = map(division.named, ROLES)
    return Corpus(
        sources[0].kind if len(sources) == 1 else "combined",
        root,
        {name: division.utterances(own) for name, own in places.items()},
        division.notes,
        timit_phones=all(each.timit_phones for each in sources),
        synthetic=all(each.synthetic for each in sources),
        lost_share=sum(each.lost_share for each in sources) / len(sources),
        train_names=train,
        dev_names=dev,
        test_names=test,
        chosen=frozenset(division.chosen),
        unusable=[file for each in sources for file in each.unusable],
        leaks=division.leaks,
        past=past,
        learnt={name: int(history.is_learnt[own].sum()) for name, own in places.items()},
        unheard=division.utterances(kept[history.is_unheard[kept]]) if past else None,
    )


def _complete(division: Division, history: History, role: str, settings: DataSettings) -> None:
    """Give it a "dev" or "test" split if it lacks one: the model's old one, or else a new one."""
    if not _lacks(division, role, settings):
        return
    fraction = getattr(settings, f"{role}_fraction")
    is_declined = role == "test" and settings.test == []
    name, is_whole = (None, False) if is_declined else history.hold_out_again(role)
    wanted = fraction * len(division.of("train"))
    is_enough = name and (is_whole or len(division.places(name)) >= wanted / 4)
    if fraction and not is_enough:
        hold_out(division, role, fraction, history.may_be(role), name)


def _lacks(division: Division, role: str, settings: DataSettings) -> bool:
    """A later source's split does not count if that also trains, so adding one changes nothing."""
    training, scoring = ({*np.unique(division.source[division.of(x)])} for x in ("train", role))
    if not training:
        return False
    is_set = getattr(settings, role) or getattr(settings, f"{role}_speakers")
    return not scoring or (not is_set and scoring <= training - {min(training)})
