"""The names that people give to splits, in a table's cell, a file's name or a folder's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ctcasr.files.paths import shared_parts

UNNAMED = ""  # the split of utterances whose files do not say which they are in

_ROLE_NAMES = {
    "train": re.compile("train", re.IGNORECASE),
    "dev": re.compile("dev|val(id(ation)?)?(?![a-z])", re.IGNORECASE),
    "test": re.compile("test|eval", re.IGNORECASE),
}
_ROLE_WORDS = {
    "train": {"train", "training", "trainset"},
    "test": {"test", "testing", "testset", "eval", "evaluation", "evalset", "heldout", "holdout"},
    "dev": {"dev", "devel", "development", "devset", "val", "valid", "validation"},
}


def role_of(split: str) -> str:
    """The role that a split's name gives it: "train", "dev", "test", or "" for none."""
    return next((role for role, start in _ROLE_NAMES.items() if start.match(split)), "")


def role_in(name: str) -> str:
    """The role that a word in a file's or folder's name suggests, as in ``cv-test``, or "".

    Only whole words count, as a speaker may be called Devon.
    """
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = set(re.findall("[a-z]+", re.sub(r"\b(h[eo]ld)[-_ ]out", r"\1out", spaced)))
    return next((role for role, known in _ROLE_WORDS.items() if words & known), "")


def roles_in_paths(paths: Sequence[Path]) -> list[str]:
    """For each source, the role in its own name, or else in that of a folder that sets it apart.

    ``test/manifest.csv`` has one beside ``train/manifest.csv``. A lone folder has none, as it may
    be a project called "test run".
    """
    if len(paths) == 1:
        return [role_in(paths[0].name) if paths[0].is_file() else ""]
    paths = [Path(os.path.abspath(each)) for each in paths]  # noqa: PTH100
    shared = len(shared_parts(paths))
    names = ([each.name, *each.parts[shared:-1][-1:]] for each in paths)
    return [next(filter(None, map(role_in, own)), "") for own in names]
