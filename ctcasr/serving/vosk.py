"""Vosk's WebSocket protocol: 16-bit samples in, and one reply to each message of them."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from ctcasr.audio.io.reading import check_rate
from ctcasr.errors import InputError, require
from ctcasr.recognition import Transcript
from ctcasr.recognizer import Recognizer
from ctcasr.serving.access import admit
from ctcasr.serving.phrase_list import UNKNOWN, decoder_for
from ctcasr.serving.service import RefusedError, Service

Reply = dict[str, Any]

MAX_MESSAGE_BYTES = 1 << 20
_NORMAL, _INVALID, _POLICY, _RESTART, _TRY_LATER = 1000, 1007, 1008, 1012, 1013
_REASON_BYTES = 123  # all that a close frame holds


class Session:
    """One client's stream, with the ``config`` that it sent."""

    def __init__(self, service: Service, config: dict[str, Any], offset: float = 0.0) -> None:
        rate, phrases = config.get("sample_rate", service.settings.rate), config.get("phrase_list")
        try:
            self.rate = int(float(rate))
        except (TypeError, ValueError, OverflowError):
            raise InputError("sample_rate must be a number.") from None
        check_rate("The stream", self.rate)
        require("model" not in config, "model", "left out, as this server has only one")
        self._decoder = service.decoder
        self._listed: Collection[str] | None = None
        if phrases:
            is_text = isinstance(phrases, list) and all(isinstance(x, str) for x in phrases)
            require(is_text, "phrase_list", "a list of strings")
            self._decoder, self._listed = decoder_for(phrases, service.model, service.decoder)
        recognizer = Recognizer(service.model, self._decoder)
        self._stream = recognizer.stream(self.rate, pause=service.settings.pause)
        self._config, self._offset, self.seconds = config, offset, offset
        self._odd_byte, self._ended = b"", list[Transcript]()

    def feed(self, data: bytes) -> None:
        data = self._odd_byte + data
        samples = np.frombuffer(data, "<i2", len(data) // 2)
        self._odd_byte = data[samples.nbytes :]
        self.seconds += len(samples) / self.rate
        self._ended += self._stream.feed(samples)

    def reply(self, data: bytes) -> Reply:
        """After the last of a message's data."""
        self.feed(data)
        if self._ended:
            return self._result()
        partial = self._stream.partial
        return {"partial": " ".join(map(self._shown, partial.split()))}

    def finish(self) -> Reply:
        self._ended += self._stream.finish()
        return self._result()

    def _result(self) -> Reply:
        """Utterances that end within one message share its reply."""
        heard, self._ended = [word for each in self._ended for word in each.words], []
        words: list[Reply] = [
            {
                "conf": each.confidence,
                "start": round(self._offset + each.start, 3),
                "end": round(self._offset + each.end, 3),
                "word": self._shown(each.word),
            }
            for each in heard
        ]
        result: Reply = {"result": words} if words and self._config.get("words", True) else {}
        result["text"] = self._decoder.text([each["word"] for each in words])
        if not self._config.get("max_alternatives"):
            return result
        confidence = fmean([each.confidence for each in heard] or [1])
        return {"alternatives": [{"confidence": confidence, **result}]}

    def _shown(self, word: str) -> str:
        return word if self._listed is None or word.lower() in self._listed else UNKNOWN


async def stream(service: Service, socket: WebSocket) -> None:
    try:
        admit(socket, service)
    except RefusedError:
        await socket.close(_POLICY)  # which, before the handshake, is HTTP's 403
        return
    await socket.accept()
    service.streams += 1
    try:
        with suppress(WebSocketDisconnect):
            try:
                code, reason = await _converse(service, socket)
            except InputError as error:
                code, reason = _INVALID, str(error)
            await socket.close(code, _fitted(reason))
    finally:
        service.streams -= 1


async def _converse(service: Service, socket: WebSocket) -> tuple[int, str]:
    """Until there is cause to close, which is returned."""
    if service.streams > (most := service.settings.max_streams):
        return _TRY_LATER, f"{most} streams are open already. Try again shortly."

    def work(function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(service.for_streams, function, *arguments)

    config: dict[str, Any] = {}
    session = await work(Session, service, config)
    while (message := await _next(service, socket)) is not None:
        if isinstance(message, bytes):
            # A second at a time, so that other streams have their turns.
            size = 2 * session.rate
            *parts, last = (message[i : i + size] for i in range(0, len(message) or 1, size))
            for part in parts:
                await work(session.feed, part)
            await socket.send_json(await work(session.reply, last))
        elif "config" in message:
            require(not session.seconds, "config", "sent before any audio")
            require(isinstance(message["config"], dict), "config", "an object")
            session = await work(Session, service, config := config | message["config"])
        else:
            await socket.send_json(await work(session.finish))
            if "eof" in message:
                return _NORMAL, ""
            session = await work(Session, service, config, session.seconds)
    await socket.send_json(await work(session.finish))
    if service.closing.is_set():
        return _RESTART, "The server is stopping."
    return _POLICY, f"Nothing arrived for {service.settings.idle_seconds:g} s."


async def _next(service: Service, socket: WebSocket) -> bytes | dict[str, Any] | None:
    """Audio or a command, or None if the client is idle or the server is stopping."""
    if service.closing.is_set():
        return None
    arrival, closing = map(asyncio.ensure_future, (socket.receive(), service.closing.wait()))
    idle = service.settings.idle_seconds
    done, waiting = await asyncio.wait(
        (arrival, closing), timeout=idle, return_when=asyncio.FIRST_COMPLETED
    )
    for each in waiting:
        each.cancel()
    if arrival not in done:
        return None
    message: Any = arrival.result()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if message.get("bytes") is not None:
        return message["bytes"]
    with suppress(ValueError, RecursionError):
        command = json.loads(message["text"])
        if isinstance(command, dict) and command.keys() & {"config", "eof", "reset"}:
            return command
    raise InputError('Text must be JSON with "config", "eof" or "reset". Send audio as binary.')


def _fitted(reason: str) -> str:
    return reason.encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")
