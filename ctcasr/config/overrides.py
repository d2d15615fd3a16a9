"""Overrides in Hydra's grammar.

That grammar rejects accents, ``=`` and ``#`` outside quotes, and reads the speaker 007 as the
number 7. So a value that would not come through unchanged goes to Hydra as quoted text, and gets
its type from the setting's declaration afterwards.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from ctcasr.config.schema import literal
from ctcasr.config.values import Overrides, is_hydras
from ctcasr.errors import InputError

_QUOTES = "'", '"'
_LONGEST_PARSED = 1000  # characters. Hydra's parser takes a second for every 10,000 or so


def to_hydra(overrides: Mapping[str, str], *, sweeping: bool = False) -> list[str]:
    return [_in_grammar(key, text, sweeping) for key, text in overrides.items()]


def from_hydra(lines: Iterable[str]) -> Overrides:
    """What ``to_hydra`` was given, or a sweeper has made of it for one job. Sweeps are left out."""
    return dict(_as_typed(each) for each in map(parse, lines) if not each.is_sweep_override())


def parse(line: str) -> Override:
    return OverridesParser.create().parse_override(line)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _as_typed(override: Override) -> tuple[str, str]:
    if override.is_delete():
        return f"~{override.key_or_group}", ""
    text = str(override.input_line).partition("=")[2]
    return override.key_or_group, str(override.value()) if text.startswith(_QUOTES) else text


def from_python(settings: Mapping[str, Any], prefix: str = "") -> Overrides:
    """Values as a command would give them. Keys may be dotted, and mappings nested."""
    overrides: Overrides = {}
    for name, value in settings.items():
        key = prefix + str(name).lstrip("+")
        if prefix == "encoder." and name == "name":
            overrides["encoder"] = str(value)
        elif key.startswith("encoder.") and not isinstance(value, str):
            overrides[key] = json.dumps(value, default=_plain)
        elif isinstance(value, Mapping):
            overrides |= from_python(value, f"{key}.")
        else:
            overrides[key] = _text(value)
    return overrides


def _text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, os.PathLike):
        return literal(os.fspath(value))
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = (f'"{x}"' if "," in x or x != x.strip() else x for x in map(_text, value))
        return f"[{','.join(items)}]"
    return str(value)


def _plain(value: Any) -> Any:
    """For what JSON does not know, such as NumPy's numbers."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _in_grammar(key: str, text: str, sweeping: bool) -> str:
    line = key if key.startswith("~") else f"{key}={text}"
    if len(text) > _LONGEST_PARSED and not (sweeping or is_hydras(key)):
        _in_grammar(key, "null", sweeping)  # which checks the key
        return f"{key}={quoted(text)}"
    try:
        parsed = parse(line)
    except HydraException:
        # Paths with accents can be swept too. Any other text that the grammar rejects is one value.
        paths = text.split(",")
        values = paths if sweeping and all(map(os.path.exists, paths)) else [text]
    else:
        if parsed.is_sweep_override():
            as_it_is = sweeping and not is_hydras(key)
        else:
            unchanged = parsed.is_delete() or parsed.get_value_element_as_str() == text
            as_it_is = is_hydras(key) or (unchanged and not text.startswith(_QUOTES))
        if as_it_is:
            return line
        values = [text]
    line = f"{key}={','.join(map(quoted, values))}"
    try:
        parse(line)
    except HydraException:
        raise InputError(f"There is no setting {key!r}. --help lists them all.") from None
    return line
