"""torch's ``DataLoader``, set up so that it neither disturbs a run nor outlives it."""

from __future__ import annotations

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.data import DataLoader

from ctcasr.errors import InputError
from ctcasr.threads import cores_of_each_process
from ctcasr.training.data.dataset import TrainingDataset, UnpaddedBatch
from ctcasr.training.data.sampler import BucketingSampler

_MOST_WORKERS = 8


@contextmanager
def data_loader(
    dataset: TrainingDataset, sampler: BucketingSampler, workers: int | None
) -> Iterator[DataLoader[UnpaddedBatch]]:
    # Forked workers need no pickling, so a notebook's own transform reaches them.
    forks, on_cpu = sys.platform == "linux", dataset.group.device.type == "cpu"
    if dataset.front.is_pretrained:
        workers = 0  # it needs the accelerator or all the threads, which no worker has
    elif workers is None:
        cores = cores_of_each_process()
        # Threads that share each operation all wait when a worker takes the core of one.
        spare = cores - torch.get_num_threads() if on_cpu else cores // 2
        can = forks and not multiprocessing.current_process().daemon
        workers = min(max(spare, 0), _MOST_WORKERS) if can else 0
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=sampler,
        num_workers=workers,
        worker_init_fn=_ignore_signals,
        multiprocessing_context="fork" if workers and forks else None,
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


def _ignore_signals(worker: int) -> None:
    """Ctrl-C and Slurm signal every process, and the main one has a step to finish and save."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
