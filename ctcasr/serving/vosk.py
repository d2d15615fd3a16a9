"""Vosk's WebSocket protocol: 16-bit samples in, and one reply to each message of them."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from statistics import fmean
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from ctcasr.errors import InputError, require
from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.transcript import Alternative
from ctcasr.recognizer import Recognizer
from ctcasr.serving.access import admit
from ctcasr.serving.pcm import PcmFormat, PcmReader, WavHeader
from ctcasr.serving.phrase_list import decoder_for
from ctcasr.serving.service import RefusedError, Service

Reply = dict[str, Any]

MAX_MESSAGE_BYTES = 1 << 20
_MOST_ALTERNATIVES = 10
_NORMAL, _INVALID, _POLICY, _RESTART, _TRY_LATER = 1000, 1007, 1008, 1012, 1013
_REASON_BYTES = 123  # all that a close frame holds


class Session:
    """One client's stream. Its words' times run on through every reset and config."""

    def __init__(self, service: Service) -> None:
        self._service, self._config = service, dict[str, Any]()
        self._decoder = service.decoder
        self._header, self._pcm = WavHeader(), PcmReader(PcmFormat(service.settings.rate))
        # The next reply's alternatives, best first: each one's score and words.
        self._ended: list[tuple[float, list[Reply]]] = []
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
        if _nbest(self._config) != _nbest(before):
            self._end()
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
        return {"partial": self._stream.partial}

    def finish(self) -> Reply:
        """End the utterance. What follows may be the same audio, or another WAV file."""
        self._end()
        self._begin()
        self._header, self._pcm = WavHeader(), PcmReader(self._pcm.format)
        return self._result()

    def _choose_decoder(self, phrases: Any) -> None:
        self._decoder = self._service.decoder
        if phrases:
            is_text = isinstance(phrases, list) and all(isinstance(x, str) for x in phrases)
            require(is_text, "phrase_list", "a list of strings")
            self._decoder = decoder_for(phrases, self._service.model, self._decoder)

    def _reformat(self, form: PcmFormat) -> None:
        self._end()
        self._pcm = PcmReader(form)
        self._begin()

    def _begin(self) -> None:
        recognizer = Recognizer(self._service.model, self._decoder)
        rate, pause = self._pcm.format.rate, self._service.settings.pause
        self._stream = recognizer.stream(rate, pause=pause, nbest=_nbest(self._config))
        self._offset = self._seconds

    def _end(self) -> None:
        if self._seconds > self._offset:
            self._keep(self._stream.finish())

    def _keep(self, utterances: list[Transcript]) -> None:
        """Utterances that end within one message share its reply."""
        for utterance in utterances:
            longer = [
                (so_far + each.score, [*earlier, *map(self._shown, each.words)])
                for so_far, earlier in self._ended or [(0.0, [])]
                for each in utterance.alternatives or [Alternative("", utterance.words, 0.0)]
            ]
            self._ended = sorted(longer, key=lambda each: -each[0])[: _nbest(self._config) or 1]

    def _result(self) -> Reply:
        ended, self._ended = self._ended or [(0.0, [])], []
        results: dict[str, Reply] = {}
        for score, words in ended:
            text = self._decoder.text([each["word"] for each in words])
            timed = {"result": words} if words and self._config.get("words", True) else {}
            if not _nbest(self._config):
                return timed | {"text": text}
            sureness = fmean([each["conf"] for each in ended[0][1]] or [1])
            confidence = sureness * math.exp(score - ended[0][0])
            results.setdefault(text, {"confidence": confidence, **timed, "text": text})
        return {"alternatives": list(results.values())}

    def _shown(self, word: Word) -> Reply:
        start, end = (round(self._offset + each, 3) for each in (word.start, word.end))
        return {"conf": word.confidence, "start": start, "end": end, "word": word.word}


def _nbest(config: dict[str, Any]) -> int | None:
    count = config.get("max_alternatives") or 0
    require(isinstance(count, int | float) and count >= 0, "max_alternatives", "0 or more")
    return int(min(count, _MOST_ALTERNATIVES)) or None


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
