"""All that is known of earlier stored formats. The rest of the package knows only today's.

To change what a kind of file holds, add a function to the end of its ``Format``. That raises the
version which is written. A released migration never changes, and so spells out its own constants.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctcasr import storage

Stored = dict[str, Any]


class Format:
    """A kind of file. The first migration takes version 1 to 2, the next 2 to 3, and so on."""

    def __init__(self, *migrations: Callable[[Stored], Stored]) -> None:
        self._migrations = migrations
        self.version = len(migrations) + 1

    def stamped(self, content: Stored) -> Stored:
        """What to write."""
        return {"format_version": self.version, **content}

    def migrated(self, stored: Any, path: Path) -> Stored:
        """What was read from ``path``, in today's format and without its ``format_version``."""
        storage.check_version(path, stored, self.version)
        content = dict(stored)
        try:
            for migration in self._migrations[max(content.pop("format_version"), 1) - 1 :]:
                content = migration(content)
        except (LookupError, TypeError, AttributeError) as error:
            raise storage.damaged(path, error) from None
        return content

    def read_json(self, path: Path) -> Stored:
        return self.migrated(storage.read_json(path, self.version), path)


# A model folder's model.json


def _model_1_to_2(description: Stored) -> Stored:
    return {"language": None, "letters": ""} | description


MODEL = Format(_model_1_to_2)


# A run folder's config.yaml


def _run_config_1_to_2(config: Stored) -> Stored:
    return {"python": {}} | config


RUN_CONFIG = Format(_run_config_1_to_2)


# A run folder's checkpoints


def _checkpoint_1_to_2(state: Stored) -> Stored:
    """Such a run keeps its normalisation and frozen weights, and its epoch's plan of batches."""
    current = state["current"] | {"bounded": not state["current"]["batches"]}
    normalizer = {"version": "lowercase-v1"}
    return state | {"current": current, "freeze_order": [], "normalizer": normalizer}


CHECKPOINT = Format(_checkpoint_1_to_2)
