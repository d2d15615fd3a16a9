"""Who may use the server: those with its key, and no page but its own or one that is allowed."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from ctcasr.serving.service import RefusedError, Service
from ctcasr.serving.settings import ServerSettings


def admit(connection: HTTPConnection, service: Service) -> None:
    _check_origin(connection, service)
    if service.key is not None:
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        sent = given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if connection.scope["type"] == "websocket":  # to which a browser can add no header
            sent = sent or connection.query_params.get("key", "").encode()
        if not hmac.compare_digest(sent, service.key.encode()):
            raise RefusedError(401, "invalid_api_key", "The API key is missing or wrong.")


def _check_origin(connection: HTTPConnection, service: Service) -> None:
    """Browsers send an ``Origin`` with every POST and WebSocket, and no page can forge it."""
    origin, host = connection.headers.get("origin"), connection.headers.get("host", "")
    if origin is None or {"*", origin.lower()} & {*service.settings.allowed_origins}:
        return
    if origin.lower().partition("://")[2] != host.lower():
        message = f"A page of {origin} may use this server only if allowed_origins lists it."
        raise RefusedError(403, "other_origin", message)
    if service.key is None and _may_be_a_page(connection) and not _is_ours(host, service.settings):
        message = f"With no key, a page may call this server {host} only if allowed_hosts lists "
        raise RefusedError(403, "other_origin", message + "that name.")


def _may_be_a_page(connection: HTTPConnection) -> bool:
    """Libraries such as websocket-client send the server's own name as an ``Origin``.

    A browser's handshake also has these two headers, and a page has no say in a handshake's.
    """
    is_handshake = connection.scope["type"] == "websocket"
    return not is_handshake or any(x in connection.headers for x in ("user-agent", "pragma"))


def _is_ours(host: str, settings: ServerSettings) -> bool:
    """Anyone can point a name of their own at this machine, and so be of the same origin."""
    ours = "localhost", settings.host.lower(), socket.gethostname().lower(), *settings.allowed_hosts
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name in ours or bool(ipaddress.ip_address(name))
    return False
