"""Composing settings, for a run, a sweep's jobs, ``--cfg`` and ``Trainer`` alike.

Hydra composes the config groups, the recipes and its own settings. The result is laid over the
declared defaults, and then the overrides are read, each as its setting's type.
"""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict

from ctcasr.config.overrides import from_hydra, to_hydra
from ctcasr.config.recipes import built_in, read_recipe, shipped
from ctcasr.config.schema import assign, explained, reset
from ctcasr.config.values import Overrides, is_hydras, types_of
from ctcasr.corpora.roots import as_root
from ctcasr.errors import InputError, require
from ctcasr.models.encoders import DEFAULT_ENCODER, encoder_defaults, encoder_names
from ctcasr.models.settings import LATENCY_KEYS, TRANSFER_KEYS
from ctcasr.recognition.decoders import DECODERS

_PRIMARY = "_ctcasr_"
_LOCK = threading.Lock()


class ConfigLoader:
    """With ``demo``, a run that names no corpus takes the demo recipe's values."""

    def __init__(self, schema: type, config_dir: str | None = None, *, demo: bool = True) -> None:
        self.schema, self._demo = schema, demo
        self.config_dir = Path(config_dir).expanduser().absolute() if config_dir else None
        if self.config_dir:
            require(self.config_dir.is_dir(), f"--config-dir {config_dir}", "a folder")

    def compose(self, overrides: Mapping[str, str]) -> DictConfig:
        given = {key: text for key, text in overrides.items() if not is_hydras(key)}
        return self._load(to_hydra(overrides), given)

    def load(self, lines: list[str]) -> DictConfig:
        """From overrides in Hydra's grammar. Swept settings keep the values that they had."""
        return self._load(lines, from_hydra(line for line in lines if not is_hydras(line)))

    def _load(self, lines: list[str], given: Overrides) -> DictConfig:
        """``given`` is what the lines that are not Hydra's own say."""
        hydras = [line for line in lines if is_hydras(line)]
        task = [line for line in lines if line not in hydras]
        config = self._compose(given, hydras, demo=False)
        if self._demo and "demo" in config and self._is_demo(config):
            config = self._compose(given, hydras, demo=True)

        config.hydra.overrides.task = task
        if "recipe" in given:
            with open_dict(config):
                config.hydra.runtime.choices.recipe = Path(given["recipe"]).stem
        rule = config.hydra.job.config.override_dirname
        named = sorted(x for x in task if x.lstrip("~+").split("=")[0] not in rule.exclude_keys)
        config.hydra.job.override_dirname = rule.item_sep.join(named).replace("=", rule.kv_sep)
        return config

    def _is_demo(self, config: DictConfig) -> bool:
        if OmegaConf.is_interpolation(config.data, "root"):
            return False  # it may have a value only where the job runs
        with explained("the settings", self.schema):
            return config.demo and config.data.root is None and not config.data.download

    def _compose(self, given: Overrides, hydras: list[str], *, demo: bool) -> DictConfig:
        values, trains = dict(given), "encoder" in types_of(self.schema)
        name = values.pop("recipe", None) if trains else None
        source = f"recipe {name}" if name else "the settings"
        with _own_hydra(self.config_dir or shipped("configs")), explained(source, self.schema):
            choices = self._choose_groups(values, [x for x in (name, demo and "demo") if x])
            config = hydra.compose(_PRIMARY, choices + hydras, return_hydra_config=True)
            composed: Any = OmegaConf.to_container(config)
            del composed["hydra"]
            if isinstance(roots := (composed.get("data") or {}).get("root"), list):
                composed["data"]["root"] = as_root(map(str, roots))
            typed: Any = OmegaConf.unsafe_merge(OmegaConf.structured(self.schema), composed)
            for key in _mandatory(composed):  # A merge keeps the default in place of Hydra's ???.
                OmegaConf.update(typed, key, MISSING)
        for key, text in values.items():
            require(key != "encoder.name", key, "chosen as encoder=NAME")
            if key.startswith("~"):
                reset(typed, key[1:], self.schema)
            else:
                assign(typed, key, text, self.schema)
        complete: Any = OmegaConf.to_container(typed)
        if trains:
            complete["encoder"] = _encoder(complete, composed)
        with open_dict(config):
            for key in composed:
                del config[key]
            config.update(complete)
        return config

    def _choose_groups(self, values: Overrides, names: list[str]) -> list[str]:
        """Hydra's overrides for the recipes named, and for groups, which leave ``values``."""
        types, choices = types_of(self.schema), []
        if "decoder.name" in types:
            choices.append(_choose("decoder", values.pop("decoder", "auto"), DECODERS))
        if "encoder" in types:
            recipes = [read_recipe(name, self.config_dir) for name in names]
            encoder = values.pop("encoder", recipes and recipes[0].encoder) or DEFAULT_ENCODER
            choices.append(_choose("encoder", encoder, encoder_names()))
            if stored := [each.store(f"layer{at}", encoder) for at, each in enumerate(recipes)]:
                choices.append(f"+recipe=[{','.join(stored)}]")
            for name in built_in() if self.config_dir else ():  # for a user's groups to inherit
                read_recipe(name, None).store(name, encoder)
        groups = [key for key in values if key not in types and self.config_dir and _options(key)]
        return choices + to_hydra({f"+{key}": values.pop(key) for key in groups})


def _mandatory(values: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _mandatory(value))
        elif value == MISSING:
            yield key


def _options(group: str) -> list[str]:
    return GlobalHydra.instance().config_loader().get_group_options(group)


def _choose(group: str, option: str, ours: Collection[str]) -> str:
    theirs = _options(group)
    for name in {*ours} - {*theirs}:
        ConfigStore.instance().store(name, {"name": name}, group)
    if option not in (known := [*ours, *theirs]):
        raise InputError(f"There is no {group} {option!r}. Choose from: {', '.join(known)}.")
    return f"{group}={option}"


def _encoder(complete: dict[str, Any], composed: dict[str, Any]) -> dict[str, Any]:
    """With its defaults. A model to fine-tune has its own encoder, and takes few settings."""
    given = complete["encoder"]
    if complete["init"] is not None:
        return {key: value for key, value in given.items() if key in TRANSFER_KEYS + LATENCY_KEYS}
    name = given.get("name", composed["encoder"]["name"])
    return {"name": name} | encoder_defaults(name) | given


@contextmanager
def _own_hydra(config_dir: Path) -> Iterator[None]:
    """Hydra's state is global. That of a surrounding application is put aside, and put back."""
    with _LOCK:
        app, store, job = GlobalHydra.instance(), ConfigStore.instance(), JobRuntime.instance()
        version = VersionBase.instance()
        theirs = app.hydra, store.repo, job.conf, version.version_base
        try:
            app.clear()
            job.conf = OmegaConf.create()
            hydra.initialize_config_dir(str(config_dir), version_base="1.3")
            store.repo = {k: x for k, x in store.repo.items() if k.startswith(("hydra", "_dummy"))}
            store.store(_PRIMARY, OmegaConf.load(shipped("configs") / "config.yaml"))
            yield
        finally:
            app.hydra, store.repo, job.conf, version.version_base = theirs
