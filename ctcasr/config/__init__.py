"""From defaults, recipes and overrides to typed settings, by Hydra."""

from ctcasr.config.loader import ConfigLoader
from ctcasr.config.overrides import Overrides, from_hydra, from_python
from ctcasr.config.schema import to_settings

__all__ = ["ConfigLoader", "Overrides", "from_hydra", "from_python", "to_settings"]
