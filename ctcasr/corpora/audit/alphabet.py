"""Alphabets that cannot be right for their kind of unit, as transcripts were misread."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import some

LEADING_ID = re.compile(r"\S*\d[-_]\S*\d\S*\s|[A-Za-z]+[-_]?\d+\S*\s")
_LEADING_TIMES = re.compile(r"\s*\d[\d.:,]*\s+\d[\d.:,]{2,}\s+[^\W\d]")
# Languages have up to about 150 phones, or twice that with tones, and use each again and again.
_MANY_PHONES, _SAID_ONCE = 80, 1 / 3


def misreading(alphabet: Counter[str], units: str, utterances: Sequence[Utterance]) -> str | None:
    """What the ``alphabet`` of "chars" or "phones" shows to be wrong, if anything."""
    once = [unit for unit, count in alphabet.items() if count == 1]
    if (
        units == "phones"
        and len(alphabet) > _MANY_PHONES
        and len(once) > _SAID_ONCE * len(alphabet)
    ):
        return (
            f"It has {len(alphabet):,} phones, of which {len(once):,} occur only once, such as "
            f"{some(once)}. These look like words. Give transcripts of phones with spaces between "
            "them, or learn characters."
        )
    texts = [each.text for each in utterances if units != "phones" or each.phones is None]
    for start, what in [
        (_LEADING_TIMES, "times"),
        *([(LEADING_ID, "ids")] if units != "phones" else []),
    ]:
        found = [text for text in texts if start.match(text)]
        if (
            len(found) > 0.9 * len(texts)
            and len({start.findall(x)[0] for x in found}) > len(found) / 2 > 2
        ):
            return (
                f"Its transcripts seem to start with {what}, which would be learnt as speech, as "
                f"in {found[0][:60]!r}. Remove them, or give them a column of their own."
            )
    return None
