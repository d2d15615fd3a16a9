"""A corpus while its splits are being settled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.corpus import Leak
from ctcasr.corpora.identify.marks import Places
from ctcasr.corpora.identify.speech import Matches, Speech
from ctcasr.corpora.listing import taken
from ctcasr.corpora.utterance import Utterance

_LEFT_OUT = -1


@dataclass
class Division:
    """Utterances are given by their places in ``speech``."""

    speech: Speech
    source: NDArray[np.int16]  # of each utterance: which of data.root's paths it is from
    split: NDArray[np.int32]  # of each utterance: a place in ``names``
    names: list[str]
    roles: dict[str, str] = field(default_factory=dict)  # of the splits that have one, in order
    chosen: set[str] = field(default_factory=set)  # the splits that were made here
    notes: list[str] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)

    def places(self, *names: str) -> Places:
        return np.flatnonzero(np.isin(self.split, [self.names.index(name) for name in names]))

    def utterances(self, places: Places) -> Sequence[Utterance]:
        return taken(self.speech.utterances, places)

    def named(self, role: str) -> list[str]:
        """The splits with that role which have anything in them."""
        return [x for x, own in self.roles.items() if own == role and len(self.places(x))]

    def of(self, *roles: str) -> Places:
        return self.places(*(name for name, role in self.roles.items() if role in roles))

    def move(self, places: Places, role: str, name: str | None = None) -> str:
        """Into a split that comes first in its role. Returns its name, by default a new one."""
        if name is None:
            name = role
            while name in self.names and np.setdiff1d(self.places(name), places).size:
                name += "-held-out"
        self.names += [] if name in self.names else [name]
        self.split[places] = self.names.index(name)
        self.roles = {name: role} | self.roles | {name: role}
        self.chosen.add(name)
        return name

    def once_each(self, places: Places) -> Places:
        """Without repeats, such as TIMIT's complete test set has of its other splits."""
        firsts: dict[Utterance, int] = {}
        for place, utterance in zip(places.tolist(), self.utterances(places), strict=True):
            firsts.setdefault(utterance, place)
        return np.array([*firsts.values()], np.intp)

    def sharing(self, scored: Places, others: Places) -> Matches:
        """Those of the ``others`` that have any of the speech at ``scored``."""
        return self.speech.find(self.speech.marks(scored), others)

    def protect(self, name: str, roles: Sequence[str], matches: Matches | None = None) -> None:
        """Take the speech of the split ``name`` out of the splits with those ``roles``."""
        matches = matches or self.sharing(self.places(name), self.of(*roles))
        self.leave_out(np.unique(matches.places), name)

    def leave_out(self, places: Places, scored: str) -> None:
        for number in np.unique(self.split[places]).tolist():
            own = places[self.split[places] == number]
            self.leaks.append(leak := Leak(self.names[number], scored, self.utterances(own)))
            self.notes.append(str(leak))
        self.split[places] = _LEFT_OUT
