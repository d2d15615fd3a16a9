"""Keyword search in a model's outputs."""
