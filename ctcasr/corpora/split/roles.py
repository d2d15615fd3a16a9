"""The roles that the names of splits, and the user's settings, give them."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from ctcasr.corpora.listing import column
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split.division import Division
from ctcasr.corpora.split.holding_out import some_speakers
from ctcasr.corpora.split_names import role_in, role_of
from ctcasr.errors import InputError


def give_roles(
    division: Division, settings: DataSettings, root: Path, spare: Collection[str]
) -> None:
    """``spare`` splits are meant to be unused, and so are not remarked on."""
    chosen = {"train": settings.train, "dev": settings.dev, "test": settings.test}
    roles = division.roles
    for role, names in chosen.items():
        for name in map(str, names or ()):
            if name not in division.names:
                raise InputError(
                    f"data.{role} names {name!r}, but the splits of {root} are: "
                    f"{', '.join(division.names)}."
                )
            if roles.setdefault(name, role) != role:
                raise InputError(
                    f"data.{roles[name]} and data.{role} both name {name!r}. A split can serve "
                    "only one role."
                )
    for name in division.names:
        if name in roles or name in spare:
            continue
        if role := role_of(name) or role_in(name):
            if chosen[role] is None:
                roles[name] = role
        elif len(division.names) == 1:
            roles[name] = "train"
            division.notes.append(f"The split {name!r} is the only one, so it is trained on.")
        else:
            division.notes.append(
                f"The split {name!r} is unused. To use it, list it in data.train, data.dev or "
                "data.test."
            )


def take_speakers(division: Division, settings: DataSettings, root: Path) -> None:
    """Those of ``data.test_speakers`` and ``data.dev_speakers`` alone have these roles."""
    # Hydra reads LibriSpeech's speakers as numbers.
    test, dev = ({*map(str, x or ())} for x in (settings.test_speakers, settings.dev_speakers))
    if both := dev & test:
        raise InputError(
            f"data.dev_speakers and data.test_speakers both name {some_speakers(both)}."
        )
    for role, speakers in {"test": test, "dev": dev}.items():
        if not speakers:
            continue
        known = set(filter(None, column(division.speech.utterances, "speaker")))
        if missing := speakers - known:
            near = get_close_matches(min(missing), known) or known
            hint = (
                f"Its speakers include {some_speakers(near)}." if known else "It names no speakers."
            )
            raise InputError(
                f"data.{role}_speakers: {root} has no {some_speakers(missing)}. {hint}"
            )
        said = map(speakers.__contains__, column(division.speech.utterances, "speaker"))
        division.roles = {name: own for name, own in division.roles.items() if own != role}
        name = division.move(division.once_each(np.flatnonzero(np.fromiter(said, bool))), role)
        division.notes.append(f"The split {name!r} is the speakers {some_speakers(speakers)}.")
