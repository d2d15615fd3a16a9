"""torch's ``DataLoader``, set up so that it neither disturbs a run nor outlives it."""

from __future__ import annotations

import multiprocessing
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.data import DataLoader

from ctcasr import system
from ctcasr.errors import InputError
from ctcasr.threads import cores_of_each_process
from ctcasr.training.data.dataset import TrainingDataset, UnpaddedBatch
from ctcasr.training.data.sampler import BucketingSampler

# Forked workers need no pickling, so a notebook's own transform reaches them.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_MOST_FORKED, _MOST_SPAWNED = 8, 2  # Each one that is spawned holds a torch of its own.


@contextmanager
def data_loader(
    dataset: TrainingDataset, sampler: BucketingSampler, workers: int | None
) -> Iterator[DataLoader[UnpaddedBatch]]:
    on_cpu = dataset.group.device.type == "cpu"
    if dataset.front.is_pretrained:
        workers = 0  # it needs the accelerator or all the threads, which no worker has
    elif workers is None:
        cores = cores_of_each_process()
        # Threads that share each operation all wait when a worker takes the core of one.
        spare = cores - torch.get_num_threads() if on_cpu else cores // 2
        workers = min(max(spare, 0), _most_workers())
    if workers and _START_METHOD == "spawn":
        _require_picklable(dataset.transform)
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=sampler,
        num_workers=workers,
        worker_init_fn=_ignore_signals,
        multiprocessing_context=_START_METHOD if workers else None,
        persistent_workers=workers > 0,
    )
    try:
        yield loader
    except InputError as error:
        if "DataLoader worker" not in str(error):
            raise
        # torch has put the worker's traceback in front of the message.
        raise InputError(str(error).rpartition("InputError: ")[2].strip()) from None
    finally:
        running: Any = loader._iterator
        if running is not None:  # torch would leave them until the loader is garbage
            running._shutdown_workers()
            for worker in running._workers:
                worker.kill()  # if it is stuck, as it ignores torch's SIGTERM


def _require_picklable(transform: object) -> None:
    try:
        pickle.dumps(transform)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"transform cannot be sent to the worker processes ({error}). Define it at the top "
            "level of a module, or give train.workers=0."
        ) from None


def _most_workers() -> int:
    if multiprocessing.current_process().daemon:
        return 0
    if _START_METHOD == "fork":
        return _MOST_FORKED
    # A spawned worker runs the main module again, which a user's script may not allow for.
    main = getattr(sys.modules["__main__"].__spec__, "name", None)
    return _MOST_SPAWNED if main == "ctcasr.train" else 0


def _ignore_signals(worker: int) -> None:
    """Ctrl-C and Slurm signal every process, and the main one has a step to finish and save."""
    for number in (signal.SIGINT, system.TERMINATE):
        signal.signal(number, signal.SIG_IGN)
