"""Hydra's config loader, which a run, a sweep's jobs, ``--cfg`` and ``Trainer`` all go through.

Hydra composes the config groups, the recipes and its own settings. The result is laid over the
declared defaults, and then the overrides are read, each as its setting's type.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from ctcasr.config.overrides import Overrides, as_typed, is_hydras, parse, to_hydra
from ctcasr.config.recipes import Recipe, built_in, read_recipe, shipped
from ctcasr.config.schema import assign, explained, reset, to_settings, types_of
from ctcasr.corpora.roots import as_root
from ctcasr.errors import InputError, require
from ctcasr.models.encoders import DEFAULT_ENCODER, encoder_defaults, encoder_names
from ctcasr.models.settings import LATENCY_KEYS, TRANSFER_KEYS
from ctcasr.recognition.decoders import DECODERS

PRIMARY = "config"
_STORE_LOCK = threading.Lock()


class ConfigLoader(ConfigLoaderImpl):
    """For the settings of ``schema``. It leaves alone any Hydra application that it runs in.

    With ``demo``, a run that names no corpus takes the demo recipe's values.
    """

    def __init__(self, schema: type, config_dir: str | None = None, *, demo: bool = True) -> None:
        self.schema, self._demo = schema, demo
        self.config_dir = Path(config_dir).expanduser().absolute() if config_dir else None
        search_path = create_config_search_path(str(shipped("configs")))
        if self.config_dir:
            require(self.config_dir.is_dir(), f"--config-dir {config_dir}", "a folder")
            before_store = SearchPathQuery(provider="schema")
            search_path.prepend("command-line", f"file://{self.config_dir}", before_store)
        super().__init__(search_path)

    def compose(self, overrides: Mapping[str, str]) -> DictConfig:
        return self.load_configuration(PRIMARY, to_hydra(overrides), RunMode.RUN)

    def settings(self, overrides: Mapping[str, str]) -> Any:
        return to_settings(self.schema, self.compose(overrides))

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        setup_globals()  # ${now:...} and the like
        hydras = [line for line in overrides if is_hydras(line)]
        task = [parse(line) for line in overrides if line not in hydras]
        # A sweep's own config has only what its jobs share.
        given = dict(as_typed(each) for each in task if not each.is_sweep_override())
        config = self._compose(given, hydras, run_mode, demo=False)
        if self._demo and "demo" in config and self._is_demo(config):
            config = self._compose(given, hydras, run_mode, demo=True)

        config.hydra.overrides.task = [each.input_line for each in task]
        if "recipe" in given:
            with open_dict(config):
                config.hydra.runtime.choices.recipe = Path(given["recipe"]).stem
        naming = config.hydra.job.config.override_dirname
        config.hydra.job.override_dirname = get_overrides_dirname(
            task, naming.exclude_keys, naming.item_sep, naming.kv_sep
        )
        return config

    def _is_demo(self, config: DictConfig) -> bool:
        if OmegaConf.is_interpolation(config.data, "root"):
            return False  # it may have a value only where the job runs
        with explained("the settings", self.schema):
            return config.demo and config.data.root is None and not config.data.download

    def _compose(
        self, given: Overrides, hydras: list[str], run_mode: RunMode, *, demo: bool
    ) -> DictConfig:
        values, types = dict(given), types_of(self.schema)
        trains = "encoder" in types
        name = values.pop("recipe", None) if trains else None
        recipes = [read_recipe(each, self.config_dir) for each in [name, demo and "demo"] if each]
        source = f"recipe {name}" if name else "the settings"
        with _own_store() as store, explained(source, self.schema):
            # In a launcher's process, this loader was unpickled with a copy of the store.
            self.repository.get_schema_source().store = store  # type: ignore[attr-defined]
            choices = self._choose_groups(store, values, recipes) + hydras
            config = super().load_configuration(PRIMARY, choices, run_mode)
            composed: Any = OmegaConf.to_container(config)
            del composed["hydra"]
            if isinstance(roots := (composed.get("data") or {}).get("root"), list):
                composed["data"]["root"] = as_root(map(str, roots))
            typed: Any = OmegaConf.merge(OmegaConf.structured(self.schema), composed)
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

    def _choose_groups(
        self, store: ConfigStore, values: Overrides, recipes: list[Recipe]
    ) -> list[str]:
        """Hydra's overrides for the groups and recipes. It takes the groups out of ``values``."""
        types, choices = types_of(self.schema), []
        if "decoder.name" in types:
            choices.append(self._choose(store, "decoder", values.pop("decoder", "auto"), DECODERS))
        if "encoder" in types:
            encoder = values.pop("encoder", recipes and recipes[0].encoder) or DEFAULT_ENCODER
            choices.append(self._choose(store, "encoder", encoder, encoder_names()))
            numbers = count()

            def add(recipe: Recipe, name: str | None = None) -> str:
                lines = [add(x) if isinstance(x, Recipe) else x for x in recipe.defaults]
                name = name or f"layer{next(numbers)}"
                store.store(
                    name, {"defaults": lines} | recipe.for_encoder(encoder), "recipe", "_global_"
                )
                return name

            if recipes:
                choices.append(f"+recipe=[{','.join(map(add, recipes))}]")
            for each in built_in() if self.config_dir else ():  # for a user's groups to inherit
                add(read_recipe(each, None), each)
        for key in [key for key in values if key not in types and self.config_dir]:
            if self.repository.group_exists(key):
                choices.append(f"+{to_hydra({key: values.pop(key)})[0]}")
        return choices

    def _choose(self, store: ConfigStore, group: str, option: str, ours: Any) -> str:
        theirs = self.get_group_options(group) if self.config_dir else []
        for name in [each for each in ours if each not in theirs]:
            store.store(name, {"name": name}, group)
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
def _own_store() -> Iterator[ConfigStore]:
    """Hydra's one store of configs, with none of a surrounding application's, and for a moment."""
    store = ConfigStore.instance()
    with _STORE_LOCK:
        theirs = store.repo
        store.repo = {key: x for key, x in theirs.items() if key.startswith(("hydra", "_dummy"))}
        try:
            yield store
        finally:
            store.repo = theirs
