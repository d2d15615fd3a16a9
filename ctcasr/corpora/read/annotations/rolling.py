"""Captions that show the same words in several cues, brought back to what was said.

Equal text alone proves nothing, since people repeat themselves. So a line is taken for a repeat
only in a file whose cues plainly roll or grow.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ctcasr.corpora.read.annotations.cues import Cue

_INSTANT = 0.05  # seconds, in which nothing can be said
_MOST_ROWS = 8  # that a cue keeps on the screen; broadcast captions keep three
_FEWEST_GROWING = 5  # cues; fewer may be someone who starts a sentence again


def said_once(cues: Sequence[Cue]) -> list[Cue]:
    """Each line in the cue during which it is said."""
    distinct = {(cue.start, cue.end, cue.text, cue.voice): cue for cue in cues}
    cues = sorted(distinct.values(), key=lambda cue: cue.start)
    if _is_karaoke(cues):
        cues = list(_without_highlights(cues))
    if _grows(cues):
        cues = list(_fully_grown(cues))
    if _rolls(cues):
        cues = [cues[0], *(_new_part(before, cue) for before, cue in pairwise(cues))]
    return [cue for cue in cues if cue.lines]


def _is_karaoke(cues: Sequence[Cue]) -> bool:
    """Whether a text is shown once for each of its words, with that word highlighted."""
    marked = [(cue.text, cue.highlight) for cue in cues if cue.highlight is not None]
    moves = sum(one[0] == two[0] and one[1] < two[1] for one, two in pairwise(marked))
    return moves > len(marked) / 4


def _without_highlights(cues: Sequence[Cue]) -> Iterator[Cue]:
    """A highlight that goes back begins the text anew. Between words there may be none."""
    held = cues[0]
    for cue in cues[1:]:
        is_same = cue.text == held.text and cue.start - held.end <= _INSTANT
        if is_same and held.highlight is not None and cue.highlight is None:
            held = held._replace(end=cue.end)
        elif is_same and (held.highlight or 0) < (cue.highlight or 0):
            held = cue._replace(start=held.start)
        else:
            yield held
            held = cue
    yield held


def _extends(before: Cue, cue: Cue) -> bool:
    """Whether the cue is the one before, with more at the end of its last line."""
    return (
        len(cue.lines) == len(before.lines)
        and cue.start - before.end <= _INSTANT
        and cue.text != before.text
        and cue.text.startswith(before.text)
    )


def _grows(cues: Sequence[Cue]) -> bool:
    """Whether the captions are painted on, a word or a few letters at a time."""
    growing = sum(_extends(*pair) for pair in pairwise(cues))
    return growing >= _FEWEST_GROWING and growing > len(cues) / 2


def _fully_grown(cues: Sequence[Cue]) -> Iterator[Cue]:
    start = cues[0].start
    for cue, following in pairwise(cues):
        if not _extends(cue, following):
            yield cue._replace(start=start)
            start = following.start
    yield cues[-1]._replace(start=start)


def _carried(before: Cue, cue: Cue, most: int) -> int:
    """How many of the cue's first lines, up to ``most``, were the last of the cue before."""
    for count in range(min(most, len(before.lines), _MOST_ROWS), 0, -1):
        pairs = zip(before.lines[-count:], cue.lines, strict=False)
        if all(old.text == new.text and not new.is_timed for old, new in pairs):
            return count
    return 0


def _rolls(cues: Sequence[Cue]) -> bool:
    """Whether most cues of several lines begin with old ones. One sign alone may be chance."""
    several = [(before, cue) for before, cue in pairwise(cues) if len(cue.lines) > 1]
    rolled = sum(_carried(before, cue, len(cue.lines) - 1) > 0 for before, cue in several)
    signs = (
        rolled > 0,
        rolled > 1,
        any(line.is_timed for cue in cues for line in cue.lines),
        any(_is_held(cue) and _carried(old, cue, len(cue.lines)) for old, cue in pairwise(cues)),
    )
    return sum(signs) > 1 and (rolled > len(several) / 2 or not several)


def _is_held(cue: Cue) -> bool:
    """Whether it may only keep old lines on the screen. Any other cue has a new line."""
    return cue.end - cue.start <= _INSTANT or cue.ends_blank


def _new_part(before: Cue, cue: Cue) -> Cue:
    most = len(cue.lines) if _is_held(cue) else len(cue.lines) - 1
    return cue._replace(lines=cue.lines[_carried(before, cue, most) :])
