"""Progress and messages on stderr: a live bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import logging
import random
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.console
    import rich.live
    import rich.progress

_SECONDS_BEFORE_BAR, _SECONDS_BETWEEN_LINES = 0.3, 20
_ERROR = "red"
_in_use: ContextVar[Console | None] = ContextVar("console", default=None)


class Console(logging.Handler):
    """A ``Progress``, and the handler of the library's log."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: rich.progress.Progress | None = None
        self._partial: rich.live.Live | None = None
        self._task: str | None = None
        self._began, self._last_line = time.monotonic(), 0.0
        self.muted = False  # all but errors, as in every process of a group but the main one

    @cached_property
    def _screen(self) -> rich.console.Console:
        """Made when there is something to show, as rich is slow to import."""
        state = random.getstate()  # which importing rich draws from
        import rich.console

        random.setstate(state)
        return rich.console.Console(
            stderr=True, markup=False, emoji=False, highlight=False, force_jupyter=False
        )

    def __call__(self, task: str, done: int, total: int | None, detail: str = "") -> None:
        if self.muted:
            return
        now = time.monotonic()
        if task != self._task:
            self._clear()
            self._task, self._last_line = task, now
        if done == total:
            self._clear()
        elif now - self._began < _SECONDS_BEFORE_BAR:
            return
        elif self._screen.is_interactive:
            bar = self._bar or self._start_bar(task)
            bar.update(bar.task_ids[0], completed=done, total=total, detail=detail)
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say(f"{task}: {done}{f'/{total}' if total else ''} {detail}".rstrip())

    def say(self, message: str, style: str | None = None) -> None:
        if not self.muted or style == _ERROR:
            self._screen.print(message, style=style, soft_wrap=True)

    def partial(self, text: str) -> None:
        """On a terminal, show text that may yet change, in place of the last such."""
        if self._screen.is_interactive and not self.muted:
            import rich.live
            import rich.text

            if self._partial is None:
                self._partial = rich.live.Live(
                    console=self._screen, auto_refresh=False, transient=True, redirect_stdout=False
                )
                self._partial.start()
            self._partial.update(rich.text.Text(text, "dim"), refresh=True)

    def result(self, text: str, end: str = "\n") -> None:
        """Write to stdout, clear of the bar."""
        self._clear()
        if not self.muted:
            print(text, end=end, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            self.say(f"Error: {record.getMessage()}", _ERROR)
        elif record.levelno >= logging.WARNING:
            self.say(f"Warning: {record.getMessage()}", "yellow")
        else:
            self.say(record.getMessage())

    def _start_bar(self, task: str) -> rich.progress.Progress:
        import rich.progress

        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(),
            rich.progress.TextColumn("{task.fields[detail]}", markup=False),
            console=self._screen,
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task(task, total=None, detail="")
        self._bar.start()
        return self._bar

    def _clear(self) -> None:
        if self._partial:
            self._partial.stop()
            self._partial = None
        if self._bar:
            self._bar.stop()
            self._bar = None


@contextmanager
def reporting(*, command: bool = False) -> Iterator[Console]:
    """The console that is in use, or else a new one that shows the library's log.

    A command shows warnings there too. In a program that has set up logging, the log is left to
    that, and a level above INFO on the logger "ctcasr" hides the progress.
    """
    if console := _in_use.get():
        yield console
        return
    console, log = Console(), logging.getLogger("ctcasr")
    console.muted = log.level > logging.INFO and not command
    with ExitStack() as undo:
        undo.callback(sys.stderr.flush)
        undo.callback(console._clear)
        undo.callback(_in_use.reset, _in_use.set(console))
        if command or not (log.hasHandlers() or console.muted):
            undo.callback(log.setLevel, log.level)
            undo.callback(log.removeHandler, console)
            log.setLevel(logging.INFO)
            log.addHandler(console)
        if command:
            undo.enter_context(warnings.catch_warnings())
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
        yield console
