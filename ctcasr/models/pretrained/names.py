"""How a Hugging Face model is named: ``NAME[@REVISION][:ADAPTER]``."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

_PARTS = re.compile(r"(?P<name>.+?)(@(?P<revision>[\w./-]+))?(:(?P<adapter>[\w-]+))?", re.DOTALL)


class HubName(NamedTuple):
    name: str  # on the hub, or a folder
    revision: str | None = None  # a branch, tag or commit
    adapter: str | None = None  # one of MMS's languages, as it names them
    language: str | None = None  # a BCP 47 code, which chooses the adapter if none is named

    @classmethod
    def parse(cls, text: str, language: str | None = None) -> HubName:
        """A folder's own name may have @ or : in it."""
        stem = re.sub(r":[\w-]+$", "", text)
        for folder in (text, stem):
            if (path := Path(folder).expanduser()).exists():
                return cls(str(path), None, text[len(folder) + 1 :] or None, language)
        parts = _PARTS.fullmatch(text)
        return cls(**parts.groupdict(), language=language) if parts else cls(text)
