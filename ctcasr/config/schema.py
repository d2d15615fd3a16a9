"""Values checked against a dataclass of settings, with errors that name the key."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, cast

import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import (
    ConfigKeyError,
    GrammarParseError,
    InterpolationResolutionError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from ctcasr.errors import InputError
from ctcasr.files.migrations import RETIRED_SETTINGS
from ctcasr.settings import declared

Schema = TypeVar("Schema")

_KINDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list[int]: "whole numbers, as [0,1]",
    list[float]: "numbers, as [0,2.5]",
}
_LISTS = [hint for x in (list[int], list[float], list[str]) for hint in (x, x | None)]
_ITEM = re.compile(r"""\s*('[^']*'(?=\s*(?:,|$))|"[^"]*"(?=\s*(?:,|$))|(?:\$\{[^}]*\}|[^,])+)""")
_INFINITY = re.compile(r"^([+-]?)\.inf$", re.IGNORECASE)  # as YAML spells it
_MOST_NODES = 100
_ESCAPING = r"For the text ${ itself, write \${"


@cache
def types_of(schema: type) -> dict[str, Any]:
    return {key: hint for key, hint, _ in declared(schema)}


def to_settings(schema: type[Schema], values: Any, source: str = "the settings") -> Schema:
    """A composed config, or plain values that were saved. What they lack has its default."""
    with explained(source, schema):
        if isinstance(values, DictConfig):
            keys = [str(key) for key in values if key != "hydra"]
            values = {key: _resolved(values[key]) for key in keys}
        typed = OmegaConf.unsafe_merge(OmegaConf.structured(schema), literal(values))
        return cast(Schema, OmegaConf.to_object(typed))


def _resolved(node: Any) -> Any:
    if not OmegaConf.is_config(node):
        return node
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def assign(config: DictConfig, key: str, text: str, schema: type) -> None:
    """Set a value that was typed, reading it as its setting's type."""
    types = types_of(schema)
    owner = types.get(key.rpartition(".")[0])
    in_mapping = owner in (dict[str, str], dict[str, Any])
    if key not in types and not in_mapping:
        raise unknown(key, schema)
    hint = types.get(key, str)
    value: Any = _unquoted(text)
    if text == "null":
        value = None
    elif owner == dict[str, Any]:  # the encoder says what its settings are, once it is found
        with explained(key, schema):
            value = OmegaConf.to_container(OmegaConf.from_dotlist([f"x={text}"]))["x"]  # type: ignore[index, call-overload]
    elif hint in (float, float | None):
        value = _INFINITY.sub(r"\1inf", value)
    elif hint in _LISTS and not text.startswith("${"):
        value = _items(text, "[]")
    elif hint == dict[str, str]:
        pairs = (item.partition(":") for item in _items(text, "{}"))
        value = {name.strip(): _unquoted(item.strip()) for name, _, item in pairs}
    try:
        OmegaConf.update(config, key, value, merge=False, force_add=in_mapping)
    except GrammarParseError:
        raise InputError(f"{key}={text} has a broken interpolation. {_ESCAPING}") from None
    except OmegaConfBaseException:
        kind = next((name for t, name in _KINDS.items() if hint in (t, t | None)), "given a value")
        raise InputError(f"{key} must be {kind}, not {text!r}.") from None


def long_lists(overrides: Mapping[str, str], schema: type) -> dict[str, list[str]]:
    """Those that can go round OmegaConf, which takes 0.3 ms an item: plain lists of text."""
    types, is_plain = types_of(schema), not any("${" in text for text in overrides.values())
    keys = [key for key in overrides if types.get(key) in (list[str], list[str] | None)]
    lists = {key: _items(overrides[key], "[]") for key in keys if is_plain}
    return {key: items for key, items in lists.items() if len(items) > _MOST_NODES}


def with_value(settings: Any, key: str, value: Any) -> Any:
    """A copy of the settings, which is checked again."""
    name, _, rest = key.partition(".")
    inner = with_value(getattr(settings, name), rest, value) if rest else value
    return replace(settings, **{name: inner})


def reset(config: DictConfig, key: str, schema: type) -> None:
    """Hydra's ``~key``: drop what a recipe gave a setting or a section, so its default holds."""
    owner, _, name = key.rpartition(".")
    if types_of(schema).get(owner) in (dict[str, str], dict[str, Any]):
        if OmegaConf.select(config, owner).pop(name, ...) is ... and owner != "encoder":
            raise InputError(f"There is no {key} to delete.")
        return
    default = OmegaConf.select(OmegaConf.structured(schema), key, default=...)
    if default is ...:
        raise unknown(key, schema)
    OmegaConf.update(config, key, default, merge=False)


def _items(text: str, brackets: str) -> list[str]:
    inside = text[1:-1] if text[:1] + text[-1:] == brackets else text
    return [_unquoted(item.strip()) for item in _ITEM.findall(inside) if item.strip()]


def _unquoted(text: str) -> str:
    """Hydra's users quote awkward values a second time, inside the shell's quotes."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def literal(value: Any) -> Any:
    """Escape ``${``, so that OmegaConf takes the text as it is."""
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    if isinstance(value, list):
        return [literal(item) for item in value]
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    return value


def unknown(key: str, schema: type, where: str = "") -> InputError:
    if advice := RETIRED_SETTINGS.get(key):
        return InputError(f"{key}{where} is no longer a setting. {advice}")
    keys = types_of(schema)
    related = [name for name in keys if key in name.split(".")]
    close = related or difflib.get_close_matches(key, keys, 1)
    hint = f"Did you mean {' or '.join(close)}?" if close else "--help lists them all."
    return InputError(f"There is no setting {key!r}{where}. {hint}")


@contextmanager
def explained(source: str, schema: type) -> Iterator[None]:
    """Turn what OmegaConf, Hydra and YAML raise into a message for the user."""
    try:
        yield
    except ConfigKeyError as error:
        raise unknown(str(error.full_key), schema, f" (in {source})") from None
    except MissingMandatoryValue as error:
        raise InputError(f"The recipe needs a value: give {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        reason = str(error).partition("\n")[0]
        advice = f" {_ESCAPING}" * isinstance(error, InterpolationResolutionError)
        raise InputError(
            f"In {source}, {error.full_key or 'a value'} is wrong: {reason}.{advice}"
        ) from None
    except (HydraException, yaml.YAMLError) as error:
        reason = " ".join((str(error) or str(error.__cause__)).partition("\n\n")[0].split())
        raise InputError(f"Cannot read {source}: {reason}") from None
