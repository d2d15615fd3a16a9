"""Overrides as users type them, read as their settings' types. Nothing here imports Hydra."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

from ctcasr.errors import InputError
from ctcasr.files.migrations import RETIRED_SETTINGS
from ctcasr.settings import declared, default_of

# Each key and its value as typed. A key to delete keeps its "~", and only Hydra's own keep a "+".
Overrides = dict[str, str]
Schema = TypeVar("Schema")

_KINDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list[int]: "whole numbers, as [0,1]",
    list[float]: "numbers, as [0,2.5]",
}
_TRUTHS = dict.fromkeys(["true", "yes", "y", "on"], True)
_TRUTHS |= dict.fromkeys(["false", "no", "n", "off"], False)
_ITEM = re.compile(r"""\s*('[^']*'(?=\s*(?:,|$))|"[^"]*"(?=\s*(?:,|$))|(?:\$\{[^}]*\}|[^,])+)""")
_INFINITY = re.compile(r"^([+-]?)\.inf$", re.IGNORECASE)  # as YAML spells it
_READERS: dict[Any, Callable[[str], Any]] = {
    int: int,
    float: lambda text: float(_INFINITY.sub(r"\1inf", text)),
    bool: lambda text: _TRUTHS[text.lower()] if text.lower() in _TRUTHS else int(text) != 0,
}


def is_hydras(key: str) -> bool:
    return key.lstrip("~+").startswith(("hydra.", "hydra/"))


@cache
def types_of(schema: type) -> dict[str, Any]:
    return {key: hint for key, hint, _ in declared(schema)}


def needs_composing(overrides: Mapping[str, str]) -> bool:
    """Whether any is an interpolation, a deletion, a missing value or Hydra's own."""
    return any(
        key.startswith("~") or is_hydras(key) or _is_deferred(x) for key, x in overrides.items()
    )


def with_overrides(schema: type[Schema], overrides: Mapping[str, str]) -> Schema:
    """The defaults, with overrides that need no composing."""
    return _built(schema, "", {key: read_value(key, x, schema) for key, x in overrides.items()})


def read_value(key: str, text: str, schema: type) -> Any:
    """What only composing can resolve stays as text."""
    types = types_of(schema)
    if key not in types and types.get(key.rpartition(".")[0]) != dict[str, str]:
        raise unknown(key, schema)
    hint = types.get(key, str)
    options = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    try:
        if text != "null":
            return _read(text, options[0])
        if NoneType in options:
            return None
    except ValueError:
        pass
    raise InputError(f"{key} must be {_KINDS.get(options[0], 'given a value')}, not {text!r}.")


def unknown(key: str, schema: type, where: str = "") -> InputError:
    if advice := RETIRED_SETTINGS.get(key):
        return InputError(f"{key}{where} is no longer a setting. {advice}")
    keys = types_of(schema)
    related = [name for name in keys if key in name.split(".")]
    close = related or difflib.get_close_matches(key, keys, 1)
    hint = f"Did you mean {' or '.join(close)}?" if close else "--help lists them all."
    return InputError(f"There is no setting {key!r}{where}. {hint}")


def _read(text: str, hint: Any) -> Any:
    if get_origin(hint) is list and not text.startswith("${"):
        return [_scalar(item, *get_args(hint)) for item in _items(text, "[]")]
    if get_origin(hint) is dict and not text.startswith("${"):
        pairs = (item.partition(":") for item in _items(text, "{}"))
        return {name.strip(): _unquoted(item.strip()) for name, _, item in pairs}
    return _scalar(_unquoted(text), hint)


def _scalar(text: str, hint: Any) -> Any:
    return text if _is_deferred(text) else _READERS.get(hint, str)(text)


def _is_deferred(text: str) -> bool:
    return "${" in text or _unquoted(text) == "???"


def _items(text: str, brackets: str) -> list[str]:
    inside = text[1:-1] if text[:1] + text[-1:] == brackets else text
    return [_unquoted(item.strip()) for item in _ITEM.findall(inside) if item.strip()]


def _unquoted(text: str) -> str:
    """Hydra's users quote awkward values a second time, inside the shell's quotes."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _built(schema: Any, prefix: str, values: Mapping[str, Any]) -> Any:
    given = {}
    for each in fields(schema):
        key = prefix + each.name
        inner = {x.removeprefix(f"{key}."): values[x] for x in values if x.startswith(f"{key}.")}
        if is_dataclass(each.default_factory):
            given[each.name] = _built(each.default_factory, f"{key}.", values)
        elif inner:  # single entries of a mapping
            given[each.name] = values.get(key, default_of(each)) | inner
        elif key in values:
            given[each.name] = values[key]
    return schema(**given)
