"""Encoders by name: ours, those registered in this process, and those of installed packages."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from ctcasr.audio.settings import FeatureSettings
from ctcasr.errors import InputError, require
from ctcasr.models.settings import ENCODER_SETTINGS, TRANSFER_KEYS

Encoder = TypeVar("Encoder")

DEFAULT_ENCODER, WAV2VEC2, TRANSFER = "bilstm", "wav2vec2", "pretrained-transfer"
_GROUP = "ctcasr.encoders"
_OURS = {
    "bilstm": "ctcasr.models.encoders.bilstm:BiLSTM",
    "conformer": "ctcasr.models.encoders.conformer:Conformer",
    "graves": "ctcasr.models.encoders.graves:GravesLSTM",
    "window": "ctcasr.models.encoders.window:Window",
    WAV2VEC2: "ctcasr.models.pretrained.wav2vec2:Wav2Vec2",
    TRANSFER: "ctcasr.models.pretrained.transfer:Transfer",
}
_KINDS = {"int": "a whole number", "float": "a number", "bool": "true or false"}
_registered: dict[str, Any] = {}


def register_encoder(name: str) -> Callable[[Encoder], Encoder]:
    """A class decorator that makes ``encoder=name`` and its models work in this process.

    The manual says what the class must be. A name may be registered again, as when a notebook's
    cell runs twice.
    """
    valid = isinstance(name, str) and re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII)
    require(bool(valid), "An encoder's name", 'a word, as in @register_encoder("mine")')
    require(name not in _OURS, "An encoder's name", f"none of ctcasr's own: {', '.join(_OURS)}")

    def register(encoder: Encoder) -> Encoder:
        _registered[name] = encoder
        return encoder

    return register


def encoder_names() -> list[str]:
    """Those that can be trained from scratch."""
    names = [*ENCODER_SETTINGS, *_registered, *entry_points(group=_GROUP).names]
    return [name for name in dict.fromkeys(names) if name not in (WAV2VEC2, TRANSFER)]


def find_encoder(name: str) -> Any:
    """The class. A model folder holds only this name, so it can never choose what is imported."""
    if name in _registered:
        return _registered[name]
    points = (
        [EntryPoint(name, _OURS[name], _GROUP)]
        if name in _OURS
        else entry_points(group=_GROUP, name=name)
    )
    try:
        for point in points:
            return point.load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The encoder {name!r} does not load ({error}). Mend or reinstall its package."
        ) from error
    raise InputError(
        f"The encoder {name!r} is not installed. Install the package that offers it or, in Python, "
        "first run the code that registers it."
    )


def make_encoder(settings: Mapping[str, Any], features: FeatureSettings | None) -> Any:
    """From its ``name`` and settings. Without ``features``, it brings its own front end."""
    kind, own = find_encoder(settings["name"]), {k: x for k, x in settings.items() if k != "name"}
    if hasattr(kind, "from_features"):
        return kind.from_features(features, **own)
    return kind(features and features.mels, **own)


def _parameters(name: str) -> list[inspect.Parameter]:
    if name in ENCODER_SETTINGS:
        return list(inspect.signature(ENCODER_SETTINGS[name]).parameters.values())
    return list(inspect.signature(find_encoder(name)).parameters.values())[1:]


def encoder_defaults(name: str) -> dict[str, Any]:
    defaults = {x.name: x.default for x in _parameters(name) if x.default is not x.empty}
    try:
        return json.loads(json.dumps(defaults))
    except TypeError as error:
        raise InputError(
            f"The encoder {name}'s arguments are settings, so their defaults must be numbers, text "
            f"or lists ({error})."
        ) from None


def with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An encoder's ``name`` and settings, checked against its declaration and completed by it."""
    given = dict(settings)
    complete = {"name": (name := given.pop("name"))}
    for parameter in (parameters := _parameters(name)):
        if parameter.kind is parameter.VAR_KEYWORD:
            return complete | given
        key = f"encoder.{parameter.name}"
        value = complete[parameter.name] = given.pop(parameter.name, parameter.default)
        require(value is not parameter.empty, key, "given")
        kind = getattr(parameter.annotation, "__name__", parameter.annotation)
        if isinstance(kind, str) and kind in _KINDS:
            fits = type(value).__name__ == kind or (kind == "float" and type(value) is int)
            require(fits, key, f"{_KINDS[kind]}, not {value!r}")
    if given:
        key = next(iter(given))
        for_init = key in TRANSFER_KEYS and key != "dropout"
        require(not for_init, f"encoder.{key}", "given with init=, a model to start from")
        known = ", ".join(each.name for each in parameters) or "none"
        raise InputError(f"There is no setting 'encoder.{key}'. Those of {name} are: {known}.")
    return complete
