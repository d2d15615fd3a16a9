"""The error that a user can mend, and the words for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """A file or setting that cannot be used.

    The message names the file, line or key and says what to do. Commands print it without a
    traceback and exit with status 2.
    """


def require(holds: bool, key: str, rule: str) -> None:
    """Refuse a setting's value: "``key`` must be ``rule``"."""
    if not holds:
        raise InputError(f"{key} must be {rule}.")


@contextmanager
def needs_extra(purpose: str, packages: str, otherwise: str = "") -> Iterator[None]:
    """Around imports that only some users need: a failure says which ``packages`` to install.

    They are named, and not ctcasr's extra, as installing that would bring torch with it.
    """
    try:
        yield
    except ImportError as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"{purpose} needs a package that is missing ({cause}): pip install {packages}"
            + (f". {otherwise}" if otherwise else "")
        ) from None


def some(examples: Sequence[str], most: int = 3) -> str:
    """A list short enough for a message."""
    more = f" and {len(examples) - most:,} more" if len(examples) > most else ""
    return ", ".join(examples[:most]) + more
