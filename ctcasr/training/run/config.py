"""What a run was asked to be: its folder's name, its ``config.yaml``, and what may resume it."""

from __future__ import annotations

import hashlib
import inspect
import logging
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig

from ctcasr.config.overrides import from_hydra
from ctcasr.config.recipes import Recipe, built_in, read_recipe
from ctcasr.config.schema import to_settings
from ctcasr.config.values import Overrides, unknown
from ctcasr.corpora.roots import absolute_root
from ctcasr.errors import InputError, require
from ctcasr.files import storage
from ctcasr.files.migrations import RETIRED_SETTINGS, RUN_CONFIG
from ctcasr.models.encoders import with_defaults
from ctcasr.models.settings import LATENCY_KEYS, TRANSFER_KEYS, BiLSTMSettings, TransferSettings
from ctcasr.settings import declared
from ctcasr.training.settings import RunSettings, TrainSettings

# The data may move, as the checkpoint has its fingerprint.
_KEYS = [key for key, _, _ in declared(RunSettings)]
_RESUMABLE = [key for key, _, each in declared(RunSettings) if each.metadata["resumable"]]
_WITH_INIT = {f"{mark}encoder.{key}" for key in TRANSFER_KEYS + LATENCY_KEYS for mark in ("", "~")}
_log = logging.getLogger(__name__)


@dataclass
class RunConfig:
    recipe: str | None
    overrides: Overrides
    settings: RunSettings
    python: dict[str, str] = field(default_factory=dict)  # what Trainer's arguments are known by
    config_dir: Path | None = None

    @classmethod
    def of(
        cls, composed: DictConfig, overrides: list[str], config_dir: Path | None = None
    ) -> RunConfig:
        """From Hydra's config, and its overrides."""
        given, settings = from_hydra(overrides), to_settings(RunSettings, composed)
        settings.data.root = settings.data.root and absolute_root(settings.data.root)
        for key in ("audio_root", "unlabelled"):
            if path := getattr(settings.data, key):
                setattr(settings.data, key, str(Path(path).expanduser().absolute()))
        if lexicon := settings.text.lexicon:
            rule = "phones, or left out, with text.lexicon"
            require(settings.text.units in (None, "phones"), "text.units", rule)
            settings.text.units = "phones"
            settings.text.lexicon = str(Path(lexicon).expanduser().absolute())
        if settings.init is None:
            settings.encoder = with_defaults(settings.encoder)
            settings.text.units = settings.text.units or "chars"
        else:
            latency = {key: settings.encoder.pop(key, None) for key in LATENCY_KEYS}
            typed = asdict(to_settings(TransferSettings, settings.encoder, "the encoder settings"))
            chosen = {key: typed[key] for key in settings.encoder} | latency
            settings.encoder = {key: x for key, x in chosen.items() if x is not None}
            to_settings(BiLSTMSettings, latency, "the encoder settings")
        for key in given.keys() - _WITH_INIT if settings.init else ():
            if key in RETIRED_SETTINGS:
                raise unknown(key, RunSettings)
            fixed = key.partition(".")[0] in ("encoder", "features")
            require(not fixed, key, "left out with init=, whose model has its own")
        _choose_length(settings.train, given)
        return cls(given.pop("recipe", None), given, settings, {}, config_dir)

    @property
    def out(self) -> Path:
        return Path(self.settings.out or Path("runs", self.name())).expanduser()

    def name(self, swept: Collection[str] = ()) -> str:
        """No two runs that train differently have the same one, and no two jobs of a sweep."""
        ignored = {*_RESUMABLE} - ({*swept} - {"out", "data.root"})
        chosen = sorted(
            (key, str(self._value(key)) if "${" in text else text)
            for key, text in (self.overrides | self.python).items()
            if key not in ignored
        )
        recipe: Any = self.recipe
        indirect = self.config_dir is not None  # other files, or the environment, give values
        if recipe and recipe not in built_in():
            own = read_recipe(recipe, self.config_dir)
            recipe = own.path.read_bytes()
            indirect |= b"${" in recipe or any(isinstance(x, Recipe) for x in own.defaults)
        if indirect:
            chosen += [(key, str(self._value(key))) for key in _KEYS if key not in ignored]
        digest = hashlib.sha256(ascii((recipe, self.settings.data.root, chosen)).encode())
        return f"{Path(self.recipe or 'default').stem}-{digest.hexdigest()[:8]}"

    def save(self, path: Path) -> None:
        origin = {"recipe": self.recipe, "overrides": self.overrides, "python": self.python}
        saved = RUN_CONFIG.stamped(origin | asdict(self.settings))
        if self.settings.init:
            del saved["features"]  # the model has its own
        storage.write_text(path, yaml.safe_dump(saved, allow_unicode=True, sort_keys=False))

    def resuming(self, path: Path) -> RunConfig:
        """The config saved at ``path``, if this one differs from it only in resumable settings."""
        try:
            saved = RUN_CONFIG.migrated(yaml.safe_load(path.read_bytes()), path)
            recipe, overrides, python = map(saved.pop, ("recipe", "overrides", "python"))
        except (FileNotFoundError, KeyError, yaml.YAMLError) as error:
            raise storage.damaged(path, error) from None
        before = RunConfig(recipe, overrides, to_settings(RunSettings, saved, str(path)))

        changes = [f"recipe was {recipe}, and is now {self.recipe}"] * (recipe != self.recipe)
        for key in ("criterion", "transform", "objectives"):
            old, new = python.get(key), self.python.get(key)
            if bool(old) != bool(new):
                changes.append(f"Trainer's {key} was {old}, and is now {new}")
            elif new and not new.startswith(old):  # It may only have been tidied.
                _log.warning("The run began with the %s %s, and goes on with %s.", key, old, new)
        keys = {".".join(key.lstrip("~").split(".")[:2]) for key in (*overrides, *self.overrides)}
        for key in sorted({"encoder.name" if x == "encoder" else x for x in keys} - {*_RESUMABLE}):
            old, new = before._value(key), self._value(key)
            if key in ("train.epochs", "train.steps") and (new or 0) > (old or math.inf):
                setattr(before.settings.train, key.removeprefix("train."), new)
            elif new != old:
                changes.append(f"{key} was {old}, and is now {new}")
        if changes:
            raise InputError(
                f"{path.parent} holds a run with other settings: {'; '.join(changes)}. Give the "
                "same ones to resume it, or another out= to start a new run."
            )
        for key in _RESUMABLE:
            section, _, name = key.rpartition(".")
            setattr(before._value(section) if section else before.settings, name, self._value(key))
        return replace(self, settings=before.settings)

    def _value(self, key: str) -> Any:
        """A setting's, or the option chosen in a config group of the user's own."""
        value: Any = self.settings
        for name in key.split("."):
            value = (
                value.get(name)
                if isinstance(value, dict)
                else getattr(value, name, self.overrides.get(key))
            )
        return value


def _choose_length(train: TrainSettings, given: Overrides) -> None:
    """A run has one length. That which is given replaces the recipe's, whatever their units."""
    units = [x for x in ("epochs", "minutes", "steps") if getattr(train, x)]
    unit, *unused = [x for x in units if f"train.{x}" in given] or [
        "minutes" if train.minutes else units[0]
    ]
    for each in unused:
        _log.warning("train.%s sets the run's length, so train.%s is unused.", unit, each)
    if unit != "epochs":
        train.epochs = None
        given.pop("train.epochs", None)
    if unit == "steps":
        train.minutes = None


def identify(function: Any) -> str:
    """A user's function or object by its name, and a digest of its source and of its numbers."""
    inner, held = function, [*getattr(function, "__dict__", {}).items()]
    if isinstance(function, partial):
        inner, held = function.func, [*enumerate(function.args), *function.keywords.items()]
    if inspect.isfunction(inner):
        found = inspect.getclosurevars(inner)
        held += [*found.nonlocals.items(), *found.globals.items()]
        held += enumerate([*inner.__code__.co_consts, *(inner.__defaults__ or ())])
    defined = inner if inspect.isroutine(inner) else type(inner)
    with suppress(OSError, TypeError):  # What was typed at Python's prompt has no source.
        held.append(("source", inspect.getsource(defined)))
    plain = [(key, value) for key, value in held if isinstance(value, int | float | str)]
    return f"{defined.__qualname__} ({hashlib.sha256(ascii(plain).encode()).hexdigest()[:8]})"
