"""Vosk's WebSocket protocol: 16-bit samples in, and one reply to each message of them."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from statistics import fmean
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from ctcasr.errors import InputError, require
from ctcasr.recognition import Transcript
from ctcasr.recognizer import Recognizer
from ctcasr.serving.access import admit
from ctcasr.serving.pcm import PcmFormat, PcmReader, WavHeader
from ctcasr.serving.phrase_list import UNKNOWN, decoder_for
from ctcasr.serving.service import RefusedError, Service

Reply = dict[str, Any]

MAX_MESSAGE_BYTES = 1 << 20
_NORMAL, _INVALID, _POLICY, _RESTART, _TRY_LATER = 1000, 1007, 1008, 1012, 1013
_REASON_BYTES = 123  # all that a close frame holds


class Session:
    """One client's stream. Its words' times run on through every reset and config."""

    def __init__(self, service: Service) -> None:
        self._service, self._config = service, dict[str, Any]()
        self._decoder = service.decoder
        self._listed: Collection[str] | None = None
        self._header, self._pcm = WavHeader(), PcmReader(PcmFormat(service.settings.rate))
        self._ended: list[Reply] = []  # the words that the next reply will have
        self._seconds = 0.0
        self._begin()

    @property
    def bytes_per_second(self) -> int:
        return self._pcm.format.rate * self._pcm.format.frame_bytes

    def configure(self, config: Any) -> None:
        """Keys that it lacks keep their values. A change ends the utterance under way."""
        require(isinstance(config, dict), "config", "an object")
        require("model" not in config, "model", "left out, as this server has only one")
        before, self._config = self._config, self._config | config
        form = PcmFormat(_rate(config["sample_rate"])) if "sample_rate" in config else None
        if form is not None and form != self._pcm.format:
            self._reformat(form)
        if (phrases := self._config.get("phrase_list")) != before.get("phrase_list"):
            self._end()
            self._choose_decoder(phrases)
            self._begin()

    def feed(self, data: bytes) -> None:
        form, data = self._header.split(data)
        if form is not None:
            self._reformat(form)
        samples = self._pcm.read(data)
        self._seconds += len(samples) / self._pcm.format.rate
        self._keep(self._stream.feed(samples))

    def reply(self, data: bytes) -> Reply:
        """After the last of a message's data."""
        self.feed(data)
        if self._ended:
            return self._result()
        partial = self._stream.partial
        return {"partial": " ".join(map(self._shown, partial.split()))}

    def finish(self) -> Reply:
        """End the utterance. What follows may be the same audio, or another WAV file."""
        self._end()
        self._begin()
        self._header, self._pcm = WavHeader(), PcmReader(self._pcm.format)
        return self._result()

    def _choose_decoder(self, phrases: Any) -> None:
        self._decoder, self._listed = self._service.decoder, None
        if phrases:
            is_text = isinstance(phrases, list) and all(isinstance(x, str) for x in phrases)
            require(is_text, "phrase_list", "a list of strings")
            self._decoder, self._listed = decoder_for(phrases, self._service.model, self._decoder)

    def _reformat(self, form: PcmFormat) -> None:
        self._end()
        self._pcm = PcmReader(form)
        self._begin()

    def _begin(self) -> None:
        recognizer = Recognizer(self._service.model, self._decoder)
        self._stream = recognizer.stream(self._pcm.format.rate, pause=self._service.settings.pause)
        self._offset = self._seconds

    def _end(self) -> None:
        if self._seconds > self._offset:
            self._keep(self._stream.finish())

    def _keep(self, utterances: list[Transcript]) -> None:
        self._ended += [
            {
                "conf": each.confidence,
                "start": round(self._offset + each.start, 3),
                "end": round(self._offset + each.end, 3),
                "word": self._shown(each.word),
            }
            for utterance in utterances
            for each in utterance.words
        ]

    def _result(self) -> Reply:
        """Utterances that end within one message share its reply."""
        words, self._ended = self._ended, []
        result: Reply = {"result": words} if words and self._config.get("words", True) else {}
        result["text"] = self._decoder.text([each["word"] for each in words])
        if not self._config.get("max_alternatives"):
            return result
        confidence = fmean([each["conf"] for each in words] or [1])
        return {"alternatives": [{"confidence": confidence, **result}]}

    def _shown(self, word: str) -> str:
        return word if self._listed is None or word.lower() in self._listed else UNKNOWN


def _rate(given: Any) -> int:
    try:
        return int(float(given))
    except (TypeError, ValueError, OverflowError):
        raise InputError("sample_rate must be a number.") from None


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
    work = service.work
    session = await work(Session, service)
    while (message := await _next(service, socket)) is not None:
        if isinstance(message, bytes):
            # A second at a time, so that other streams have their turns.
            size = session.bytes_per_second
            *parts, last = (message[i : i + size] for i in range(0, len(message) or 1, size))
            for part in parts:
                await work(session.feed, part)
            await socket.send_json(await work(session.reply, last))
        elif "config" in message:
            await work(session.configure, message["config"])
        else:
            await socket.send_json(await work(session.finish))
            if "eof" in message:
                return _NORMAL, ""
    await socket.send_json(await work(session.finish))
    if service.closing.is_set():
        return _RESTART, "The server is stopping."
    return _POLICY, f"Nothing arrived for {service.settings.idle_seconds:g} s."


async def _next(service: Service, socket: WebSocket) -> bytes | dict[str, Any] | None:
    """Audio or a command, or None if the client is idle or the server is stopping."""
    if (message := await service.arrival(socket.receive)) is None:
        return None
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
