"""Recipes, built in or a user's own, read together with those that they inherit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from ctcasr.config.schema import explained
from ctcasr.errors import InputError
from ctcasr.models.encoders import DEFAULT_ENCODER


class Recipe(NamedTuple):
    path: Path
    values: dict[str, Any]
    defaults: list[Any]  # Hydra's defaults list, with a Recipe for each that this one inherits
    encoder: str | None  # the one that it chooses, or else inherits

    def store(self, name: str, encoder: str) -> str:
        """Give it to Hydra as ``name``. Its sizes are left out, unless they are for ``encoder``."""
        own = (self.encoder or DEFAULT_ENCODER) == encoder
        values = {key: value for key, value in self.values.items() if own or key != "encoder"}
        values["defaults"] = [
            each.store(f"{name}-{at}", encoder) if isinstance(each, Recipe) else each
            for at, each in enumerate(self.defaults)
        ]
        ConfigStore.instance().store(name, values, "recipe", "_global_")
        return name


def shipped(name: str) -> Path:
    """``configs`` or ``recipes``. A wheel holds it, and a checkout has it beside the package."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def built_in() -> list[str]:
    return sorted(path.stem for path in shipped("recipes").glob("*.yaml"))


def find_recipe(name: str, config_dir: Path | None, heir: Path | None = None) -> Path:
    """A name or a path. One that ``heir`` inherits is looked for beside that file first."""
    path, file = Path(name).expanduser(), f"{name}.yaml"
    places = [heir.parent / path, heir.parent / file] if heir else []
    ours = name.removesuffix(".yaml") if heir else name
    places += [shipped("recipes") / f"{ours}.yaml"] if ours in built_in() else []
    places += [path] + ([config_dir / "recipe" / file, config_dir / file] if config_dir else [])
    for place in places:
        if place.is_file() and not (heir and place.samefile(heir)):
            return place
    raise InputError(
        f"There is no recipe {name!r}{f', which {heir} inherits' if heir else ''}. Choose from "
        f"{', '.join(built_in())}, or give the path of a YAML file."
    )


def read_recipe(name: str, config_dir: Path | None, heirs: Sequence[Path] = ()) -> Recipe:
    path = find_recipe(name, config_dir, heirs[-1] if heirs else None)
    if any(map(path.samefile, heirs)):
        raise InputError(f"The recipe {path} inherits from itself, through {heirs[-1]}.")
    with explained(f"recipe {name}", object), path.open("rb") as stream:
        node = OmegaConf.load(stream)
    if not isinstance(node, DictConfig):
        raise InputError(f"The recipe {path} must hold settings, in lines such as 'seed: 1'.")
    values: Any = OmegaConf.to_container(node)
    lines = values.pop("defaults", None) or []
    if not isinstance(lines, list):
        raise InputError(f"In the recipe {path}, defaults must be a list, as in [an4].")

    defaults, chosen, inherited = [], None, None
    for line in lines:
        group, option = _choice(line)
        if group == "encoder":
            chosen = str(option)
        elif group == "recipe":
            for each in option if isinstance(option, list) else filter(None, [option]):
                defaults.append(parent := read_recipe(str(each), config_dir, [*heirs, path]))
                inherited = parent.encoder or inherited
        elif group or (option and isinstance(option, str)):
            defaults.append(line)
        else:
            raise InputError(f"In the recipe {path}, defaults has {line!r}. Name a recipe there.")
    return Recipe(path, values, defaults, chosen or inherited)


def _choice(line: Any) -> tuple[str, Any]:
    """The config group that a line of ``defaults`` chooses from, if any, and its choice."""
    if isinstance(line, dict) and [*map(type, line)] == [str]:
        [(key, option)] = line.items()
        return re.sub(r"^(override |optional )*/?", "", key), option
    if isinstance(line, str) and line != "_self_" and re.match("/recipe/|[^/]", line):
        return "recipe", line.removeprefix("/recipe/")
    return "", line
