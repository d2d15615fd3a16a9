"""Which of a table's columns are read. One that looks as if it mattered is used or asked about."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise

from ctcasr import system
from ctcasr.corpora.read.tables.cells import Cells, Column, RowError
from ctcasr.corpora.read.tables.column_names import (
    NONE,
    TIMES,
    accepted_names,
    meaning_of,
    plain_name,
)
from ctcasr.corpora.split_names import role_in

_TIME = r"\d{1,9}(:\d+){0,3}([.,]\d*)?\s*m?s?"
_TIME_OR_SPAN = re.compile(rf"[(\[]?{_TIME}([-\u2013>,\s]+{_TIME})?[)\]]?")
_CHANNEL = re.compile("[0-8lrab]|left|right", re.IGNORECASE)
_YES_OR_NO = re.compile("[01xyn]|true|false|yes|no", re.IGNORECASE)


class Header:
    """Where each of our columns is, going by a table's names and its first rows.

    ``settings`` is ``data.columns``, which maps our names to the table's own.
    """

    def __init__(self, first: Cells, settings: Mapping[str, str]) -> None:
        self.names = first.names
        self.places = _named_places(first.names, settings)
        self.notes: list[str] = []
        self._settled = {*settings}
        self._meanings = list(map(meaning_of, first.names))
        for ours in ("start", "end", "offset", "duration", "speaker", "split"):
            self._adopt(ours, first)
        if self._has_onset_and_offset():
            self.places["end"] = self.places.pop("offset")
        self.units = {x: self._meanings[self.places[x]].unit for x in TIMES if x in self.places}
        for ours, unit in self.units.items():
            if unit == "other":
                name = self.names[self.places[ours]]
                raise RowError(
                    f"the column {name!r} is not in seconds or milliseconds. Convert it."
                )

    def read(self, cells: Cells) -> dict[str, Column]:
        """Its columns by our names."""
        return {ours: [*map(str.strip, cells.columns[at])] for ours, at in self.places.items()}

    def require_no_doubt(self, cells: Cells) -> None:
        """Ask about a column that is not read, if its name or its cells say that it should be."""
        pairs = None
        for place in self._unread():
            name, column, ours = self.names[place], cells.columns[place], self._meanings[place].ours
            if self._lacks(ours) and _could_be(ours, column):
                raise RowError(_question(name, ours, self._meanings[place].unit))
            if self._lacks("split") and _could_be("split", column):
                raise RowError(_question(name, "split"))
            if self._lacks("split") and role_in(name) and _all(_YES_OR_NO, column):
                raise RowError(
                    f"the column {name!r} seems to mark a split. Give a column 'split' with train, "
                    f"dev or test in each row, or ignore it with data.columns.split={NONE}."
                )
            if self._lacks("start") and "end" not in self.places and _could_be("start", column):
                pairs = self._repeats(cells) if pairs is None else pairs
                if _tells_apart(column, pairs):
                    raise RowError(
                        "several rows name one recording, and each would get the whole of it. "
                        f"If {name!r} holds times, name the columns, as in "
                        f"{_setting('start', name)} data.columns.end=NAME. If not, add "
                        f"data.columns.start={NONE}."
                    )

    def _unread(self) -> list[int]:
        return [place for place in range(len(self.names)) if place not in self.places.values()]

    def _lacks(self, ours: str) -> bool:
        """Whether to look for it. A duration matters only after a start, and without an end."""
        known = self.places.keys() | self._settled
        if not ours or ours in known:
            return False
        if ours == "duration":
            return not self.places.keys().isdisjoint({"start", "offset"}) and "end" not in known
        if ours == "offset":
            return "start" not in known or self._starts_at_onset()
        if ours == "start" and "offset" in self.places:
            return any("onset" in each.stem for each in self._meanings)
        return ours != "end" or "start" not in self._settled or "start" in self.places

    def _adopt(self, ours: str, first: Cells) -> None:
        """Of several, the first if they differ only in their units, as ELAN's do."""
        meanings = {x: self._meanings[x] for x in self._unread()}
        found = [x for x, each in meanings.items() if each.ours == ours and each.is_sure]
        if ours == "split":
            found = [x for x in found if any(map(role_in, {*first.columns[x]}))]
        if not (found and self._lacks(ours)):
            return
        name = self.names[found[0]]
        if other := next((x for x in found if meanings[x].stem != meanings[found[0]].stem), None):
            raise RowError(
                f"both {name!r} and {self.names[other]!r} could be the {ours}. Name one, as in "
                f"{_setting(ours, name)}."
            )
        self.places[ours] = found[0]
        self.notes.append(
            f"The column {name!r} is read as the {ours}. To ignore it, add "
            f"data.columns.{ours}={NONE}."
        )

    def _starts_at_onset(self) -> bool:
        return "start" in self.places and "onset" in self._meanings[self.places["start"]].stem

    def _has_onset_and_offset(self) -> bool:
        """A phonetician's offset is an end, and NeMo's is a start."""
        is_free = "offset" in self.places and "offset" not in self._settled
        return is_free and "end" not in self.places and self._starts_at_onset()

    def _repeats(self, cells: Cells) -> list[tuple[int, int]]:
        """Pairs of rows that name the same sound."""
        places = [self.places[x] for x in ("audio", "channel") if x in self.places]
        sounds = list(zip(*(cells.columns[x] for x in places), strict=True))
        last = {sound: row for row, sound in enumerate(sounds)}
        return [(row, last[sound]) for row, sound in enumerate(sounds) if last[sound] != row]


def _named_places(names: tuple[str, ...], settings: Mapping[str, str]) -> dict[str, int]:
    plain, places = list(map(plain_name, names)), {}
    accepted = accepted_names(settings)
    for ours, spellings in accepted.items():
        if name := next((spelling for spelling in spellings if spelling in plain), None):
            if plain.count(name) > 1:
                raise RowError(f"two columns are called {name!r}. Rename one.")
            places[ours] = plain.index(name)
    text = next((name for name in ("phones", "text_filepath") if name in places), "text")
    for ours in ("audio", *(x for x in settings if accepted[x] != (NONE,)), text):
        if ours not in places:
            raise RowError(
                f"no column is called {settings.get(ours, ours)!r}. The columns are: "
                f"{', '.join(names)[:200]}. Rename one, or name it with data.columns.{ours}=NAME."
            )
    return places


def _could_be(ours: str, column: Column) -> bool:
    if ours in TIMES:
        return _all(_TIME_OR_SPAN, column)
    if ours == "split":
        if not any(column) or not all(map(_names_a_split, filter(None, map(str.strip, column)))):
            return False
        names = {*map(str.strip, column)} - {""}  # which may yet be ids, such as train_0017
        return all(map(str.isalpha, names)) or len(names) <= len(column) / 10
    return _all(_CHANNEL, column) if ours == "channel" else any(column)


def _names_a_split(cell: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+", cell) and role_in(cell))


def _all(pattern: re.Pattern[str], column: Column) -> bool:
    return any(column) and all(map(pattern.fullmatch, filter(None, map(str.strip, column))))


def _tells_apart(column: Column, pairs: list[tuple[int, int]]) -> bool:
    """Whether it differs between the two rows of most pairs, and is not just the rows' number."""
    if all(map(str.isdecimal, column)) and all(int(a) + 1 == int(b) for a, b in pairwise(column)):
        return False
    return sum(column[a] != column[b] for a, b in pairs) > len(pairs) / 2


def _question(name: str, ours: str, unit: str = "") -> str:
    use = (
        "convert it to seconds and rename it" if unit == "other" else f"add {_setting(ours, name)}"
    )
    return (
        f"the column {name!r} may be the {ours}. If it is, {use}. If not, add "
        f"data.columns.{ours}={NONE}."
    )


def _setting(ours: str, name: str) -> str:
    """As the shell and Hydra take it."""
    is_plain = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)
    return system.quoted(
        f"data.columns.{ours}={name}" if is_plain else f'data.columns.{ours}="{name}"'
    )
