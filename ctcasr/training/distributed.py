"""The processes that ``torchrun`` started, or one alone, behind the same few calls."""

from __future__ import annotations

import atexit
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from ctcasr.devices import choose_device
from ctcasr.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _control_group() -> Any:
    """For all but gradients, on the CPU.

    So a checkpoint takes no GPU memory, asking whether to stop waits for no GPU, and a process may
    wait for another's download far longer than NCCL's ten minutes.
    """
    return distributed.new_group(backend="gloo", timeout=timedelta(hours=24))


@dataclass(frozen=True)
class ProcessGroup:
    """Every process must make the same calls in the same order. Only the main one writes files."""

    device: torch.device
    rank: int = 0
    size: int = 1
    node: int = 0

    @classmethod
    def join(cls, device_name: str) -> ProcessGroup:
        """torch's default group is started once, and serves every run of the process."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(choose_device(device_name))
        gpu = int(os.environ.get("LOCAL_RANK", 0))
        device = choose_device(device_name, gpu=gpu, may_be_mps=False)  # which gloo cannot serve
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        _control_group()
        node = int(os.environ.get("GROUP_RANK", 0))
        return cls(device, distributed.get_rank(), distributed.get_world_size(), node)

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def on_main(self, work: Callable[[], Result]) -> Result:
        """Run ``work`` in the main process, and broadcast its result or its ``InputError``."""
        try:
            box: list[Any] = [work() if self.is_main else None]
        except InputError as error:
            box = [error]
        if self.size > 1:
            distributed.broadcast_object_list(box, group=_control_group())
        if isinstance(box[0], InputError):
            raise box[0]
        return box[0]

    def all_gather(self, mine: Item) -> list[Item]:
        everyones = [mine] * self.size
        if self.size > 1:
            distributed.all_gather_object(everyones, mine, _control_group())
        return everyones

    def sharded(
        self, work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """``work(items)``, a result for each item, with each item done by just one process."""
        parts = self.all_gather(work(items[self.rank :: self.size]))
        return [parts[index % self.size][index // self.size] for index in range(len(items))]

    def all_reduce(self, mine: Tensor) -> Tensor:
        """Sum a tensor on the device over the processes, in place."""
        if self.size > 1:
            distributed.all_reduce(mine)
        return mine

    def sum(self, mine: Mapping[str, float]) -> dict[str, float]:
        """Over the processes, by name. A process need not have every name."""
        everyones = self.all_gather(mine)
        return {name: sum(x.get(name, 0) for x in everyones) for own in everyones for name in own}

    def any(self, mine: bool) -> bool:
        return any(self.all_gather(mine))

    def replicate(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the processes."""
        if self.size == 1:
            return network
        # It says this of a depthwise convolution, whose strides differ only on axes of length 1.
        warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
        name = "forward_sync_buffers" if torch.__version__ >= "2.13" else "broadcast_buffers"
        options: dict[str, Any] = {name: False}
        return nn.parallel.DistributedDataParallel(network, **options)

    def syncing(self, replica: Any, *, last: bool) -> AbstractContextManager[Any]:
        """Gradients add up in each process until a step's ``last`` pass, and are averaged then."""
        return nullcontext() if last or self.size == 1 else replica.no_sync()
