"""The routes as one application, and the server's life from its socket to an orderly end."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import socket
from functools import partial

from ctcasr.errors import InputError, needs_extra

with needs_extra("serve", "python-multipart starlette uvicorn websockets"):
    import python_multipart  # noqa: F401 (Starlette and uvicorn would miss these two only later)
    import uvicorn
    import websockets  # noqa: F401
    from starlette.applications import Starlette

from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

from ctcasr.serving import openai, page, vosk, wyoming
from ctcasr.serving.service import RefusedError, Service

_LAST_WORDS = 30  # seconds that the streams get, when the server stops
_log = logging.getLogger(__name__)


def application(service: Service) -> Starlette:
    async def health(request: Request) -> Response:
        counts = {"streams": service.streams, "uploads": service.uploads}
        return JSONResponse({"status": "ok", "needs_key": service.key is not None, **counts})

    routes = [
        *page.routes(service),
        Route("/health", health),
        Route("/v1/models", partial(openai.models, service)),
        Route("/v1/models/{id:path}", partial(openai.models, service)),
        Route("/v1/audio/transcriptions", openai.Transcriptions(service), methods=["POST"]),
        WebSocketRoute("/{path:path}", partial(vosk.stream, service)),
    ]
    origins = service.settings.allowed_origins
    sharing = Middleware(CORSMiddleware, origins, ["GET", "POST"], allow_headers=["*"])
    handlers = dict.fromkeys((RefusedError, HTTPException, Exception), openai.failed)
    return Starlette(routes=routes, middleware=[sharing], exception_handlers=handlers)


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
        self._service, settings = service, service.settings
        self._socket = _listen(settings.host, settings.port, "port")
        self.url = _url("http", self._socket)
        is_public = not ipaddress.ip_address(self._socket.getsockname()[0]).is_loopback
        if is_public and service.key is None:
            _log.warning("Anyone who can reach %s may use it. Set CTCASR_API_KEY.", self.url)
        self._others: list[asyncio.Server] = []  # whose clients uvicorn is not to wait for
        self.wyoming_url: str | None = None
        if settings.wyoming_port is not None:
            self._wyoming_socket = _listen(settings.host, settings.wyoming_port, "wyoming_port")
            self.wyoming_url = _url("tcp", self._wyoming_socket)
            self._wyoming = wyoming.Wyoming(service)
            if is_public or service.key is not None:
                message = "Wyoming has no keys, so anyone who can reach %s may use it."
                _log.warning(message, self.wyoming_url)

    def run_until_stopped(self) -> None:
        self.run([self._socket])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.wyoming_url:
            self._others.append(await self._wyoming.start(self._wyoming_socket))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for uploads, but would cut the streams off before their last words."""
        for each in (*self.servers, *self._others):
            each.close()
        self._service.closing.set()
        for _ in range(_LAST_WORDS * 20):
            if not self._service.streams or self.force_exit:
                break
            await asyncio.sleep(1 / 20)
        await super().shutdown(sockets)


def _url(scheme: str, listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _listen(host: str, port: int, key: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another host= or {key}=."
        ) from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # which connections inherit
    return listening
