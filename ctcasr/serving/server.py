"""The routes as one application, and the server's life from its socket to an orderly end."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import socket
from functools import partial
from importlib.resources import files
from typing import Any

from ctcasr.errors import InputError, needs_extra

with needs_extra("serve", "python-multipart starlette uvicorn websockets"):
    import python_multipart  # noqa: F401 (Starlette and uvicorn would miss these two only later)
    import uvicorn
    import websockets  # noqa: F401
    from starlette.applications import Starlette

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

from ctcasr.serving import openai, vosk
from ctcasr.serving.service import RefusedError, Service

_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; "
    "connect-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'"
)
_LAST_WORDS = 30  # seconds that the streams get, when the server stops
_log = logging.getLogger(__name__)


def application(service: Service) -> Starlette:
    html = files("ctcasr.serving").joinpath("page.html").read_text("utf-8")

    async def page(request: Request) -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _PAGE_POLICY})

    async def health(request: Request) -> Response:
        counts = {"streams": service.streams, "uploads": service.uploads}
        return JSONResponse({"status": "ok", "needs_key": service.key is not None, **counts})

    async def failed(request: Request, fault: Any) -> Response:
        if isinstance(fault, RefusedError):
            return openai.error(fault.status, fault.code, str(fault), fault.param)
        if isinstance(fault, HTTPException):
            return openai.error(fault.status_code, None, fault.detail)
        return openai.error(500, None, "The server failed. Its log says why.")

    transcriptions = partial(openai.transcriptions, service)
    routes = [
        Route("/", page),
        Route("/health", health),
        Route("/v1/models", partial(openai.models, service)),
        Route("/v1/audio/transcriptions", transcriptions, methods=["POST"]),
        WebSocketRoute("/", partial(vosk.stream, service)),
    ]
    handlers = dict.fromkeys((RefusedError, HTTPException, Exception), failed)
    return Starlette(routes=routes, exception_handlers=handlers)


class Server(uvicorn.Server):
    """It is listening once it is made."""

    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            application(service),
            ws_max_size=vosk.MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            log_level="warning",  # Below that, it logs URLs, and a WebSocket's may hold the key.
            access_log=False,
        )
        super().__init__(config)
        self._service, self._socket = service, _listen(service.settings.host, service.settings.port)
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        if service.key is None and not ipaddress.ip_address(host).is_loopback:
            _log.warning("Anyone who can reach %s may use it. Set CTCASR_API_KEY.", self.url)

    def run_until_stopped(self) -> None:
        self.run([self._socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for uploads, but would cut the streams off before their last words."""
        for each in self.servers:
            each.close()
        self._service.closing.set()
        for _ in range(_LAST_WORDS * 20):
            if not self._service.streams or self.force_exit:
                break
            await asyncio.sleep(1 / 20)
        await super().shutdown(sockets)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another host= or port=."
        ) from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # which connections inherit
    return listening
