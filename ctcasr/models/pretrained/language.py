"""The language that a Hugging Face model's files say it is of."""

from __future__ import annotations

import logging
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from ctcasr.models.folder import CARD
from ctcasr.models.pretrained import hub
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.pretrained.tokens import adapters_of

_FRONT_MATTER = re.compile(r"\s*---[^\S\n]*\n(.*?)\n---", re.DOTALL)
_CODE = re.compile(r"[a-z]{2,3}([-_][a-z\d]{2,8}){0,2}", re.IGNORECASE)
_NO_LANGUAGE = "mul", "und", "mis", "zxx"
_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl", "arabic": "Arab", "devanagari": "Deva"}
_RULES = "babel", "gflanguages", "unicode_rbnf"
_log = logging.getLogger(__name__)


def language_of(source: HubName, tokenizer: Any) -> str | None:
    """A BCP 47 code: that of its adapter, or else the one language that its card lists."""
    if adapters_of(tokenizer):  # as in srp-script_latin
        name, _, script = tokenizer.target_lang.partition("-script_")
        codes = ["-".join(filter(None, [name.partition("-")[0], _SCRIPTS.get(script)]))]
    else:
        codes = _listed(source)
    if len(codes) != 1 or not _CODE.fullmatch(codes[0]) or codes[0] in _NO_LANGUAGE:
        return None
    if not all(map(find_spec, _RULES)):
        message = "To read numbers in the model's language, %s: pip install %s"
        _log.info(message, codes[0], " ".join(_RULES).replace("_", "-"))
        return None
    return codes[0]


def write_card(folder: Path, language: str) -> None:
    """All that ``language_of`` needs, if the folder has no card."""
    if not (folder / CARD).exists():
        (folder / CARD).write_text(f"---\n{yaml.safe_dump({'language': language})}---\n", "utf-8")


def _listed(source: HubName) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError, yaml.YAMLError):
        file = hub.transformers.utils.cached_file(source.name, CARD, revision=source.revision)
        if front := _FRONT_MATTER.match(Path(file).read_text("utf-8-sig", "replace")):
            # Every value stays text. To YAML, Norwegian's "no" would be false.
            stated = yaml.load(front[1], yaml.BaseLoader)["language"]
            return list(map(str.strip, [stated] if isinstance(stated, str) else stated))
    return []
