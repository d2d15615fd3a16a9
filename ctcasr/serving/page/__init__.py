"""The page's files, and the two routes that only it uses.

``main.js`` starts each job, ``card.js`` shows one recording, ``words.js`` plays and corrects its
words, ``microphone.js`` dictates, and ``server.js`` makes the requests and words their failures.
"""

from __future__ import annotations

import asyncio
import json
from functools import partial
from importlib.resources import files

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.writers.formats import FORMATS, Transcribed
from ctcasr.recognition.writers.sheets import sheet, sheet_rows
from ctcasr.serving.access import admit
from ctcasr.serving.service import RefusedError, Service
from ctcasr.serving.uploads import LimitedBody

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # so that the files are never of different releases
}
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_DOWNLOADS = "srt", "vtt", "csv"
_MOST_MB = 8  # of words, which is about a day of speech


def routes(service: Service) -> list[Route]:
    async def access(request: Request) -> Response:
        """Asked before a job, as a browser hides why an upload or a WebSocket was refused."""
        admit(request, service)
        return JSONResponse({"max_upload_mb": service.settings.max_upload_mb})

    found = [
        Route("/page/access", access, methods=["POST"]),
        Route("/page/download", partial(_download, service), methods=["POST"]),
    ]
    for file in files(__name__).iterdir():
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/page/{file.name}"
            found.append(Route(path, partial(_file, file.read_bytes(), media_type)))
    return found


async def _file(content: bytes, media_type: str, request: Request) -> Response:
    return Response(content, headers=_HEADERS, media_type=media_type)


async def _download(service: Service, request: Request) -> Response:
    """The page's words, as corrected, in a format of ``transcribe``'s. No audio is needed."""
    admit(request, service)
    with LimitedBody(service, request, _MOST_MB) as limited:
        try:
            body = await Request(request.scope, limited).body()
        except ClientDisconnect:
            return Response(status_code=400)  # which nobody will read
        return Response(await asyncio.to_thread(_written, body), media_type="text/plain")


def _written(body: bytes) -> bytes:
    try:
        kind, name, transcript = _parsed(body)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        message = f"Send a format ({', '.join(_DOWNLOADS)}), a name, a duration and timed words."
        raise RefusedError(400, "invalid_value", message) from None
    recording = Transcribed("", [transcript])
    if kind != "csv":
        return FORMATS[kind].write(recording).encode()
    # The sheet will lie beside its audio. With "./", no name can be a spreadsheet's formula.
    rows = [row | {"audio": f"./{name}"} for row in sheet_rows(recording)]
    return sheet(kind, rows, doubtful_first=False)


def _parsed(body: bytes) -> tuple[str, str, Transcript]:
    asked = json.loads(body)
    kind, name, duration = asked["format"], str(asked["name"]), float(asked["duration"])
    words = [
        Word(" ".join(str(text).split()), float(start), float(end), float(confidence))
        for text, start, end, confidence in asked["words"]
    ]
    "".join([name, *(each.word for each in words)]).encode()  # which half a surrogate pair fails
    are_timed = all(x.word and 0 <= x.start <= x.end <= duration < 1e7 for x in words)
    if kind not in _DOWNLOADS or not are_timed:
        raise ValueError
    return kind, name, Transcript("", words, duration)
