"""Grammars: reading them, spelling them in a model's units, and an exact search through them."""
