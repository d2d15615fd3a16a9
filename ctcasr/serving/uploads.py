"""An upload: received within the limits, and then recognised for as long as its client stays.

It takes one of the ``max_uploads`` places only once it has arrived, so that slow clients keep
nobody out. Until then it is held to the bytes that so many uploads could have in all.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import BinaryIO, NamedTuple

from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive

from ctcasr.audio import Recording
from ctcasr.errors import InputError
from ctcasr.files import storage
from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.timing import within
from ctcasr.recognizer import Recognizer
from ctcasr.serving.service import RefusedError, Service

_MOST_FIELDS = 32


class Part(NamedTuple):
    """The next words of a recording, if any, and how many of its seconds are now done."""

    words: list[Word]
    end: float
    duration: float


Results = Callable[[], Awaitable[Part | Transcript]]  # Each call gives the next, or raises.


class LimitedBody:
    """An ASGI ``receive``. A body need not state its size, and need never end."""

    def __init__(self, service: Service, request: Request, most_mb: float) -> None:
        self._service, self._receive, self._most_mb = service, request.receive, most_mb
        self._size = 0
        self._check(int(request.headers.get("content-length", 0)))

    def __enter__(self) -> LimitedBody:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.upload_bytes -= self._size

    async def __call__(self) -> Message:
        service, settings = self._service, self._service.settings
        try:
            message = await asyncio.wait_for(self._receive(), idle := settings.idle_seconds)
        except asyncio.TimeoutError:
            raise RefusedError(408, "timeout", f"Nothing arrived for {idle:g} s.") from None
        self._size += (size := len(message.get("body", b"")))
        service.upload_bytes += size
        self._check(self._size)
        if service.upload_bytes > settings.max_uploads * settings.max_upload_mb * 1e6:
            raise _busy("The uploads under way fill the space that there is for them.")
        return message

    def _check(self, size: int) -> None:
        if size > self._most_mb * 1e6:
            message = f"The upload is over {self._most_mb:g} MB. Compress it or split it."
            raise RefusedError(413, "file_too_large", message, "file")


@asynccontextmanager
async def received(service: Service, request: Request) -> AsyncIterator[FormData]:
    body = LimitedBody(service, request, service.settings.max_upload_mb)
    _check_queue(service)  # which spares a client the sending
    service.uploads += 1
    try:
        with body:
            limited = Request(request.scope, body)
            async with limited.form(max_files=1, max_fields=_MOST_FIELDS) as form:
                yield form
    finally:
        service.uploads -= 1


@asynccontextmanager
async def recognising(
    service: Service, file: BinaryIO, receive: Receive, *, in_parts: bool
) -> AsyncIterator[Results]:
    """The last result is the transcript. ``in_parts`` puts at least one ``Part`` before it.

    If the client leaves, the work is dropped from the queue, or stops at its next block.
    """
    _check_queue(service)
    loop, has_left = asyncio.get_running_loop(), threading.Event()
    results: asyncio.Queue[Part | Transcript | Exception] = asyncio.Queue()

    def report(result: Part | Transcript | Exception) -> None:
        loop.call_soon_threadsafe(results.put_nowait, result)

    def work() -> None:
        try:
            report(_transcribe(service, file, has_left, report if in_parts else None))
        except Exception as fault:
            report(fault)

    async def watch() -> None:
        await receive()  # after the body, there is only the disconnection
        has_left.set()
        if job.cancel():
            results.put_nowait(ClientDisconnect())

    async def next_result() -> Part | Transcript:
        if isinstance(result := await results.get(), Exception):
            raise result
        return result

    job, watching = service.for_uploads.submit(work), asyncio.create_task(watch())
    service.queued += 1
    try:
        yield next_result
    finally:
        service.queued -= 1
        has_left.set()
        watching.cancel()


def _check_queue(service: Service) -> None:
    if service.queued >= service.settings.max_uploads:
        raise _busy(f"{service.queued} uploads are being recognised already.")


def _busy(cause: str) -> RefusedError:
    return RefusedError(429, "rate_limit_exceeded", f"{cause} Try again shortly.")


def _transcribe(
    service: Service,
    file: BinaryIO,
    has_left: threading.Event,
    report: Callable[[Part], None] | None,
) -> Transcript:
    most = service.settings.max_minutes

    def check(task: str, done: int, total: int | None, detail: str = "") -> None:
        """Both are in seconds. A header may state fewer than there are."""
        if has_left.is_set():
            raise ClientDisconnect
        if max(done, (total or 0) - 1) > 60 * most:
            message = f"The audio lasts more than {most:g} minutes. Split it."
            raise RefusedError(413, "audio_too_long", message, "file")

    def follow(words: list[Word], end: float) -> None:
        assert report
        check("Recognising", int(end) - 1, int(seconds) + 1)
        report(Part(within(words, seconds), min(round(end, 3), seconds), seconds))

    with storage.temporary_copy(file) as copy:  # The client's name for it is never used.
        try:
            recording = Recording.of("The file", copy)
            seconds = recording.seconds
            if report:
                follow([], 0)
            recognizer = Recognizer(service.model, service.decoder, check, report and follow)
            return recognizer.transcribe(recording)
        except InputError as fault:
            raise RefusedError(400, "invalid_audio", str(fault), "file") from None
