"""OpenAI's transcription API: an uploaded file in, and its text out."""

from __future__ import annotations

import json
import logging
import math
import zlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.writers.spacing import spaced
from ctcasr.recognition.writers.subtitles import phrases, srt, vtt
from ctcasr.serving.access import admit
from ctcasr.serving.service import RefusedError, Service
from ctcasr.serving.uploads import Part, Results, received, recognising

_SUBTITLES = {"srt": (srt, "text/plain"), "vtt": (vtt, "text/vtt")}
_FORMATS = "json", "text", "verbose_json", *_SUBTITLES
_UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}  # the second is nginx's
_log = logging.getLogger(__name__)


async def models(service: Service, request: Request) -> Response:
    admit(request, service)
    model = {"id": service.name, "object": "model", "created": 0, "owned_by": "ctcasr"}
    if (wanted := request.path_params.get("id")) is None:
        return JSONResponse({"object": "list", "data": [model]})
    if wanted != service.name:
        message = f"This server's only model is {service.name!r}."
        raise RefusedError(404, "model_not_found", message, "model")
    return JSONResponse(model)


@dataclass
class Transcriptions:
    """An ASGI endpoint, so that an upload's file and its place last until the reply is sent."""

    service: Service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service = self.service
        admit(request := Request(scope, receive), service)
        try:
            async with received(service, request) as form:
                file, kind = form.get("file"), str(form.get("response_format") or "json")
                streams = str(form.get("stream")).lower() == "true"
                if not isinstance(file, UploadFile):
                    raise _invalid("file", "Upload the audio itself, as the form's field 'file'.")
                if kind not in _FORMATS:
                    raise _invalid("response_format", f"Choose one of {', '.join(_FORMATS)}.")
                if streams and kind in _SUBTITLES:
                    raise _invalid("stream", f"Leave out 'stream', as {kind} comes only whole.")
                async with recognising(service, file.file, receive, in_parts=streams) as results:
                    # Until the first result, a fault can still have its own status.
                    if isinstance(first := await results(), Transcript):
                        await _response(service, first, kind)(scope, receive, send)
                    else:
                        events = _events(service, first, results, kind == "verbose_json")
                        reply = StreamingResponse(events, 200, _UNBUFFERED, "text/event-stream")
                        await reply.stream_response(send)
        except ClientDisconnect:
            return


async def failed(request: Request, fault: Exception) -> Response:
    status, body = _error(fault)
    return JSONResponse(body, status, {"Retry-After": "1"} if status == 429 else None)


def _error(fault: Exception) -> tuple[int, dict[str, Any]]:
    status, message, param, code = 500, "The server failed. Its log says why.", None, None
    if isinstance(fault, RefusedError):
        status, message, param, code = fault.status, str(fault), fault.param, fault.code
    elif isinstance(fault, HTTPException):
        status, message = fault.status_code, fault.detail
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return status, {"error": {"message": message, "type": kind, "param": param, "code": code}}


def _invalid(param: str, message: str) -> RefusedError:
    return RefusedError(400, "invalid_value", message, param)


async def _events(
    service: Service, result: Part | Transcript, results: Results, verbose: bool
) -> AsyncIterator[str]:
    """Server-sent events, whose deltas add up to the whole text."""
    text, last = service.decoder.text, list[str]()
    try:
        while isinstance(result, Part):
            words = [*last, *(each.word for each in result.words)]
            event: dict[str, Any] = {"type": "transcript.text.delta"}
            event["delta"], last = text(words)[len(text(last)) :], words[-1:]
            if verbose:
                event |= {"words": _words(result.words), "end": result.end}
                event["duration"] = result.duration
            if verbose or result.words:
                yield _sent(event)
            result = await results()
    except ClientDisconnect:
        raise
    except Exception as fault:
        if not isinstance(fault, RefusedError):
            _log.exception("An upload failed.")
        yield _sent(_error(fault)[1])
        return
    details = _details(service, result) if verbose else {}
    yield _sent({"type": "transcript.text.done", "text": result.text, **details})


def _sent(event: dict[str, Any]) -> str:
    return f"data: {json.dumps(event)}\n\n"


def _response(service: Service, transcript: Transcript, kind: str) -> Response:
    if kind == "text":
        return Response(f"{transcript.text}\n", media_type="text/plain")
    if kind in _SUBTITLES:
        write, media_type = _SUBTITLES[kind]
        return Response(write([transcript]), media_type=media_type)
    usage = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    details = _details(service, transcript) if kind == "verbose_json" else {}
    return JSONResponse({"text": transcript.text, "usage": usage, **details})


def _details(service: Service, transcript: Transcript) -> dict[str, Any]:
    segments = [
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
    return {
        "task": "transcribe",
        "language": service.model.normalizer.language or "",
        "duration": transcript.duration,
        "words": _words(transcript.words),
        "segments": segments,
    }


def _words(words: Sequence[Word]) -> list[dict[str, Any]]:
    return [
        {"word": x.word, "start": x.start, "end": x.end, "probability": x.confidence} for x in words
    ]
