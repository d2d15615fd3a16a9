"""OmegaConf's configs checked against a dataclass of settings, with errors that name the key."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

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

from ctcasr.config.values import Schema, read_value, types_of, unknown
from ctcasr.errors import InputError

_ESCAPING = r"For the text ${ itself, write \${"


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
    owner = types_of(schema).get(key.rpartition(".")[0])
    if owner == dict[str, Any]:  # the encoder says what its settings are, once it is found
        with explained(key, schema):
            value = OmegaConf.to_container(OmegaConf.from_dotlist([f"x={text}"]))["x"]  # type: ignore[index, call-overload]
    else:
        value = read_value(key, text, schema)
    with explained(key, schema):
        try:
            OmegaConf.update(config, key, value, merge=False, force_add=owner is not None)
        except GrammarParseError:
            raise InputError(f"{key}={text} has a broken interpolation. {_ESCAPING}") from None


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


def literal(value: Any) -> Any:
    """Escape ``${``, so that OmegaConf takes the text as it is."""
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    if isinstance(value, list):
        return [literal(item) for item in value]
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    return value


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
