"""The splits that the names of Parquet's and Lhotse's files give."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ctcasr.corpora.split_names import UNNAMED, role_in, role_of

_NO_NAME = re.compile("|all|data|dataset|corpus|shards?|parts?|chunks?|batch|parquet")
_NUMBER = "0123456789-_. "
_COMMON_VOICE = "validated", "invalidated", "other"


def splits_named(names: Mapping[Path, str]) -> dict[Path, str]:
    """``names`` are what is left of the files' own without their numbers.

    Each stays as it is, unless it says nothing: a word that all share is the corpus's name.
    """
    splits = {path: _split_named(name) for path, name in names.items()}
    first, *others = {split.rstrip(_NUMBER) for split in splits.values()}
    if others or role_of(first) or first in _COMMON_VOICE:
        return splits
    return dict.fromkeys(splits, UNNAMED)


def _split_named(name: str) -> str:
    if not role_of(name) and role_in(name):  # as in cv-test
        return role_in(name)
    return UNNAMED if _NO_NAME.fullmatch(name.lower().rstrip(_NUMBER)) else name.lower()
