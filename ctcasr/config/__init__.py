"""From defaults, recipes and overrides to typed settings. Hydra composes them."""
