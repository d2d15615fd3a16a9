"""What a model's past means for the splits of a corpus."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ctcasr.corpora.corpus import LEARNT
from ctcasr.corpora.identify.provenance import ROLES, Provenance
from ctcasr.corpora.identify.speech import Matches
from ctcasr.corpora.split.division import Division
from ctcasr.corpora.split.holding_out import note_shared_speakers


class History:
    """Which utterances have speech that a model was trained, tuned or tested on."""

    def __init__(self, division: Division, past: Provenance) -> None:
        self._division, self._past = division, past
        every = np.arange(len(division.split))
        places, marks = division.speech.find(past.train + past.dev + past.test, every)
        role = np.repeat(ROLES, [len(getattr(past, each)) for each in ROLES])[marks]
        self._matches = {x: Matches(places[role == x], marks[role == x]) for x in ROLES}
        self.is_learnt = np.isin(every, self._matches["train"].places)
        self.is_unheard = ~self.is_learnt & ~np.isin(every, self._matches["dev"].places)

    def may_be(self, role: str) -> NDArray[np.bool_]:
        """Which utterances can honestly be "dev", or "test"."""
        return self.is_unheard if role == "test" else ~self.is_learnt

    def set_aside(self, role: str) -> None:
        """Take what would flatter the model out of the splits with that role."""
        division = self._division
        for name in division.named(role):
            places = division.places(name)
            if len(known := places[~self.may_be(role)[places]]):
                how = "trained or tuned" if role == "test" else "trained"
                division.notes.append(
                    f"The model was {how} on {len(known):,} of the {len(places):,} utterances of "
                    f"{name!r}, so those are moved to the unused split {LEARNT!r}."
                )
                division.move(known, "", LEARNT)

    def hold_out_again(self, role: str) -> tuple[str | None, bool]:
        """The name of a split of what had that role before, and whether most of that is here."""
        division, (places, marks) = self._division, self._matches[role]
        in_training = np.isin(places, division.of("train"))
        places, marks = places[in_training], marks[in_training]
        touching = np.unique(places)
        # Of several sources with the same speech, the first counts. Later ones may be drafts.
        first = np.full(marks.max(initial=0) + 1, division.source.max())
        np.minimum.at(first, marks, division.source[places])
        is_later = np.isin(touching, places[division.source[places] > first[marks]])
        held = touching[~is_later & self.may_be(role)[touching]]
        name = division.move(held, role) if len(held) else None
        if name:
            division.notes.append(
                f"The same {len(held)} utterances as before are held out as {name!r}."
            )
        division.leave_out(np.setdiff1d(touching, held), name or role)
        if name:
            division.protect(name, ["train"])
            note_shared_speakers(division, held, division.of("train"))
        return name, 2 * len(np.unique(marks)) > len(getattr(self._past, role))
