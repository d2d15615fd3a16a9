"""OpenAI's transcription API: an uploaded file in, and its text out."""

from __future__ import annotations

import asyncio
import math
import shutil
import tempfile
import threading
import zlib
from concurrent.futures import CancelledError
from statistics import fmean
from typing import Any, BinaryIO

from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive

from ctcasr.audio import Recording
from ctcasr.errors import InputError
from ctcasr.recognition import Transcript
from ctcasr.recognition.writers.spacing import spaced
from ctcasr.recognition.writers.subtitles import phrases, srt, vtt
from ctcasr.recognizer import Recognizer
from ctcasr.serving.access import admit
from ctcasr.serving.service import RefusedError, Service

_FORMATS = "json", "text", "verbose_json", "srt", "vtt"
_MOST_FIELDS = 32


async def models(service: Service, request: Request) -> Response:
    admit(request, service)
    model = {"id": service.name, "object": "model", "created": 0, "owned_by": "ctcasr"}
    return JSONResponse({"object": "list", "data": [model]})


async def transcriptions(service: Service, request: Request) -> Response:
    admit(request, service)
    _check_size(service, int(request.headers.get("content-length", 0)))
    if service.uploads >= service.settings.max_uploads:
        message = f"{service.uploads} uploads are under way already. Try again shortly."
        raise RefusedError(429, "rate_limit_exceeded", message)
    service.uploads += 1
    try:
        limited = Request(request.scope, _limited(service, request.receive))
        async with limited.form(max_files=1, max_fields=_MOST_FIELDS) as form:
            file, kind = form.get("file"), form.get("response_format") or "json"
            if not isinstance(file, UploadFile):
                raise _invalid("file", "Upload the audio itself, as the multipart field 'file'.")
            if kind not in _FORMATS:
                raise _invalid("response_format", f"Choose one of {', '.join(_FORMATS)}.")
            if str(form.get("stream")).lower() == "true":
                raise _invalid("stream", "Leave out 'stream'. Live audio goes to the WebSocket.")
            transcript = await _while_connected(service, request, file.file)
    except ClientDisconnect:
        return Response(status_code=400)  # which nobody will read
    finally:
        service.uploads -= 1
    return _response(transcript, str(kind), service.model.normalizer.language)


def error(status: int, code: str | None, message: str, param: str | None = None) -> Response:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    body = {"error": {"message": message, "type": kind, "param": param, "code": code}}
    return JSONResponse(body, status, {"Retry-After": "1"} if status == 429 else None)


def _invalid(param: str, message: str) -> RefusedError:
    return RefusedError(400, "invalid_value", message, param)


def _check_size(service: Service, size: int) -> None:
    if size > (most := service.settings.max_upload_mb) * 1e6:
        message = f"The upload is over {most:g} MB. Compress it or split it."
        raise RefusedError(413, "file_too_large", message, "file")


def _limited(service: Service, receive: Receive) -> Receive:
    """A body need not state its size, and need never end."""
    size = 0

    async def limited() -> Message:
        nonlocal size
        try:
            message = await asyncio.wait_for(receive(), idle := service.settings.idle_seconds)
        except asyncio.TimeoutError:
            raise RefusedError(408, "timeout", f"Nothing arrived for {idle:g} s.") from None
        size += len(message.get("body", b""))
        _check_size(service, size)
        return message

    return limited


async def _while_connected(service: Service, request: Request, file: BinaryIO) -> Transcript:
    """If the client leaves, the work is dropped from the queue, or stops at its next block."""
    has_left = threading.Event()
    job = service.for_uploads.submit(_transcribe, service, file, has_left)

    async def watch() -> None:
        await request.receive()  # after the body, there is only the disconnection
        has_left.set()
        job.cancel()

    watching = asyncio.create_task(watch())
    try:
        await asyncio.wait([result := asyncio.wrap_future(job)])
    finally:
        watching.cancel()
    if result.cancelled() or (result.exception() and has_left.is_set()):
        raise ClientDisconnect
    return result.result()


def _transcribe(service: Service, file: BinaryIO, has_left: threading.Event) -> Transcript:
    most = service.settings.max_minutes

    def check(task: str, done: int, total: int | None, detail: str = "") -> None:
        """Both are in seconds. A header may state fewer than there are."""
        if has_left.is_set():
            raise CancelledError
        if max(done, (total or 0) - 1) > 60 * most:
            message = f"The audio lasts more than {most:g} minutes. Split it."
            raise RefusedError(413, "audio_too_long", message, "file")

    with tempfile.NamedTemporaryFile() as copy:  # The client's name for it is never used.
        shutil.copyfileobj(file, copy)
        copy.flush()
        try:
            recording = Recording.of("The file", copy.name)
            return Recognizer(service.model, service.decoder, check).transcribe(recording)
        except InputError as fault:
            raise RefusedError(400, "invalid_audio", str(fault), "file") from None


def _response(transcript: Transcript, kind: str, language: str | None) -> Response:
    if kind == "text":
        return Response(f"{transcript.text}\n", media_type="text/plain")
    if kind in ("srt", "vtt"):
        write, media_type = (srt, "text/plain") if kind == "srt" else (vtt, "text/vtt")
        return Response(write([transcript]), media_type=media_type)
    body: dict[str, Any] = {"text": transcript.text}
    body["usage"] = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    if kind == "verbose_json":
        body |= {"task": "transcribe", "language": language or "", "duration": transcript.duration}
        body["words"] = [
            {"word": x.word, "start": x.start, "end": x.end, "probability": x.confidence}
            for x in transcript.words
        ]
        body["segments"] = [
            {
                "id": place,
                "seek": 0,
                "start": words[0].start,
                "end": words[-1].end,
                "text": (text := spaced(words)),
                "tokens": [],
                "temperature": 0.0,
                "avg_logprob": fmean(math.log(max(x.confidence, 1e-9)) for x in words),
                "compression_ratio": len(text.encode()) / len(zlib.compress(text.encode())),
                "no_speech_prob": 0.0,
            }
            for place, words in enumerate(phrases(transcript.words))
        ]
    return JSONResponse(body)
