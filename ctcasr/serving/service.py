"""What the protocols share: the model, the threads that run it, and the count of their clients."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder
from ctcasr.serving.settings import ServerSettings
from ctcasr.threads import available_cores

T = TypeVar("T")


@dataclass
class Service:
    model: AcousticModel
    decoder: Decoder
    name: str
    settings: ServerSettings
    key: str | None = field(repr=False)
    uploads: int = 0  # from their first byte to their reply
    upload_bytes: int = 0  # that those have sent
    queued: int = 0  # the uploads that have arrived whole
    streams: int = 0
    closing: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        # Each kind has its own threads, so that a stream never waits for an upload.
        workers = max(available_cores() // self.settings.threads, 1)
        self.for_streams = ThreadPoolExecutor(workers, "stream")
        self.for_uploads = ThreadPoolExecutor(max(workers // 2, 2), "upload")

    async def work(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call it on one of the streams' threads."""
        return await asyncio.wrap_future(self.for_streams.submit(function, *arguments))

    async def arrival(self, receive: Callable[[], Awaitable[T]]) -> T | None:
        """What a client sends next, or None if it is idle or the server is stopping."""
        if self.closing.is_set():
            return None
        message = asyncio.ensure_future(receive())
        either: list[asyncio.Future[Any]] = [message, asyncio.ensure_future(self.closing.wait())]
        done, waiting = await asyncio.wait(
            either, timeout=self.settings.idle_seconds, return_when=asyncio.FIRST_COMPLETED
        )
        for each in waiting:
            each.cancel()
        return message.result() if message in done else None


class RefusedError(Exception):
    """A request that gets an HTTP error. ``param`` is the field that is at fault."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
