"""A command's settings by way of Hydra, which takes longer to import than a short job takes."""

from __future__ import annotations

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from ctcasr.cli.arguments import Arguments
from ctcasr.config.loader import ConfigLoader
from ctcasr.config.schema import explained, to_settings
from ctcasr.config.values import Schema
from ctcasr.errors import require


def composed(schema: type[Schema], arguments: Arguments) -> Schema:
    config = ConfigLoader(schema, arguments.config_dir).compose(arguments.overrides)
    return to_settings(schema, config)


def as_yaml(schema: type, arguments: Arguments) -> str:
    """What ``--cfg`` shows."""
    config = ConfigLoader(schema, arguments.config_dir).compose(arguments.overrides)
    HydraConfig.instance().set_config(config)  # for ${hydra:...}
    with explained("the settings", schema):
        shown = OmegaConf.select(config, arguments.package or "", default=...)
        require(shown is not ..., "--package", "a setting or a section, such as train")
        if not arguments.package and arguments.cfg != "all":
            keys = [str(key) for key in config if (key == "hydra") == (arguments.cfg == "hydra")]
            shown = OmegaConf.masked_copy(config, keys)
        if OmegaConf.is_config(shown):
            shown = OmegaConf.to_yaml(shown, resolve=arguments.resolve).rstrip()
    return str(shown)
