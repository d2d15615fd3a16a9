"""Hooks through which tests watch or disturb a run."""

import signal
from dataclasses import dataclass
from typing import Any

from ctcasr import Hook


def on(**events):
    """A hook from a function of the loop for each event, as in ``on(after_step=print)``."""
    hook = Hook()
    assert all(hasattr(hook, event) for event in events)
    vars(hook).update(events)
    return hook


@dataclass
class AtStep(Hook):
    """Calls ``action(loop)`` before the step with this number, counting from 1."""

    number: int
    action: Any

    def before_step(self, loop):
        if loop.state.steps + 1 == self.number:
            self.action(loop)


def interrupt(step, number=signal.SIGINT):
    """The signal comes during that step."""
    return AtStep(step, lambda loop: signal.raise_signal(number))


def forgetful(waveform, sample_rate, rng):
    """A transform that returns nothing, here so that a spawned worker can import it."""
