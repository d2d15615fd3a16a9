"""The frame around every command: ``--help``, ``--cfg``, errors and the exit status."""

from __future__ import annotations

import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn, cast

from ctcasr import system
from ctcasr.cli.arguments import Arguments
from ctcasr.config.values import Schema, is_hydras, needs_composing, types_of, with_overrides
from ctcasr.display.console import Console, reporting
from ctcasr.errors import InputError

DONE, SOME_FAILED, UNUSABLE, INTERRUPTED = 0, 1, 2, 130

Command = Callable[[Arguments, Console], int]
_log = logging.getLogger(__name__)


def run(usage: str | None, schema: type, command: Command) -> NoReturn:
    """Run ``command`` on the process's arguments, and exit with its status."""
    if {"-h", "--help"} & set(sys.argv[1:]):
        from ctcasr.config.describing import describe

        print(f"{usage}\nSettings and their defaults:\n\n{describe(schema)}")
        sys.exit(DONE)
    try:
        sys.exit(reported(partial(_run, schema, command)))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def reported(work: Callable[[Console], int]) -> int:
    """Do a command's work in a process that is the command's own, and give its exit status."""
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):  # the same bytes on every system
            stream.reconfigure(encoding="utf-8", errors=errors, newline="\n")
    limit_kernel_caches()
    with reporting(command=True) as console:
        try:
            return work(console)
        except BrokenPipeError:  # as in `ctcasr transcribe ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return DONE
        except (InputError, OSError) as error:
            _log.error("%s", error)
            return UNUSABLE


def settings_of(schema: type[Schema], arguments: Arguments) -> Schema:
    """For the commands that have no run folder, and so no sweeps or launchers."""
    if arguments.multirun or any(map(is_hydras, arguments.overrides.keys() - {"hydra.searchpath"})):
        raise InputError("Only train takes --multirun and Hydra's own settings.")
    if arguments.config_dir or needs_composing(arguments.overrides):
        from ctcasr.cli.composing import composed

        return composed(schema, arguments)
    # `decoder=beam` chooses from Hydra's group, whose options hold only their names.
    keys = types_of(cast("type", schema))  # mypy does not know that it is hashable
    names = {"decoder": "decoder.name"} if "decoder.name" in keys else {}
    return with_overrides(schema, {names.get(k, k): x for k, x in arguments.overrides.items()})


@contextmanager
def until_signalled() -> Iterator[Callable[[], bool]]:
    """Tells whether Ctrl-C or SIGTERM has asked for an orderly end. A second one acts as usual."""
    asked = threading.Event()

    def note(*_: object) -> None:
        asked.set()
        handling.close()

    with _handling([signal.SIGINT, system.TERMINATE], note) as handling:
        yield asked.is_set


def unwinding_on_termination() -> ExitStack:
    """SIGTERM, or a terminal that closes, ends the work as Ctrl-C does, so that it can be saved."""
    # One that is ignored, as under nohup, stays so.
    ending = system.TERMINATE, *system.HANG_UP
    numbers = [x for x in ending if signal.getsignal(x) == signal.SIG_DFL]
    return _handling(numbers, lambda number, _: sys.exit(128 + number))


def _handling(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> ExitStack:
    """Closing the result puts back the handlers that the signals had."""
    undo = ExitStack()
    for number in numbers:
        undo.callback(signal.signal, number, signal.signal(number, handler))
    return undo


def limit_kernel_caches() -> None:
    """Keep only a step's worth of the kernels that torch compiles on the CPU for each shape.

    Speech seldom has the same length twice, so more would only fragment the heap. torch reads
    these when it first computes. The library leaves them to the program that it runs in.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")  # ideep's, a layer above oneDNN


def _run(schema: type, command: Command, console: Console) -> int:
    arguments = Arguments.parse(system.expanded(sys.argv[1:]))
    if not arguments.cfg:
        return command(arguments, console)
    from ctcasr.cli.composing import as_yaml

    console.result(as_yaml(schema, arguments))
    return DONE
