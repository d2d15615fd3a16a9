"""How long work tells its caller how far it has come."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, done: int, total: int | None, detail: str = "") -> None:
        """``done`` of ``task``'s ``total`` steps are finished. The total may be unknown."""


def silent(task: str, done: int, total: int | None, detail: str = "") -> None:
    """The ``Progress`` that shows nothing."""
