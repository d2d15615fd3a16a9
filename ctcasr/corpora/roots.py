"""``data.root``, which is one path or a list of them."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path

from ctcasr.files.storage import identity_of


def roots_of(root: str) -> list[str]:
    """The paths that ``data.root`` lists, or the one that it is."""
    if not (root.startswith("[") and root.endswith("]")) or os.path.exists(root):  # noqa: PTH110
        return [root]
    quote = "'" if root[1:].lstrip().startswith("'") else '"'
    paths = next(csv.reader([root[1:-1]], quotechar=quote, skipinitialspace=True), [])
    return [path.strip() for path in paths if path.strip()] or [root]


def as_root(paths: Iterable[str | os.PathLike[str]]) -> str:
    """What ``roots_of`` takes apart."""
    if len(names := [os.fspath(each) for each in paths]) == 1:
        return names[0]
    csv.writer(stream := io.StringIO(), lineterminator="").writerow(names)
    return f"[{stream.getvalue()}]"


def absolute_root(root: str) -> str:
    return as_root(Path(each).expanduser().absolute() for each in roots_of(root))


def is_same_root(root: str | None, other: str | None) -> bool:
    first, second = (
        [identity_of(Path(path).expanduser()) for path in roots_of(each or "") if path]
        for each in (root, other)
    )
    return first == second
