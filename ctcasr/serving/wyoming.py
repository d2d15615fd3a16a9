"""Wyoming, Home Assistant's protocol: one spoken command in, and its text out.

An event is a line of JSON, then ``data_length`` bytes of more JSON, then ``payload_length`` bytes.
The client decides where a command ends, so a pause inside one does not split it.
"""

from __future__ import annotations

import asyncio
import json
import logging
import socket
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.io.reading import LiveAudio
from ctcasr.decoding.grammar.automaton import UNKNOWN
from ctcasr.errors import InputError, require
from ctcasr.recognizer import Recognizer
from ctcasr.serving.pcm import INTEGERS, PcmFormat, PcmReader
from ctcasr.serving.service import Service

_MOST_BYTES = 1 << 20  # in each of an event's three parts
_MOST_SECONDS = 300
# The client leaves or is idle, or the server has waited long enough to stop.
_ENDINGS = OSError, asyncio.IncompleteReadError, asyncio.TimeoutError, asyncio.CancelledError
_log = logging.getLogger(__name__)


class Event(NamedTuple):
    type: str
    data: dict[str, Any]
    payload: bytes = b""


class Command:
    """The audio from ``audio-start`` to ``audio-stop``."""

    def __init__(self, service: Service) -> None:
        self._service, self._rate = service, service.model.sample_rate
        self._pcm: PcmReader | None = None
        self._blocks: list[Waveform] = []
        self._seconds = 0.0

    def add(self, chunk: Event) -> None:
        form = _format_of(chunk.data)
        if self._pcm is None:
            self._pcm, self._resampler = PcmReader(form), LiveAudio(form.rate, self._rate)
        require(form == self._pcm.format, "An audio-chunk's format", "the same until audio-stop")
        samples = self._pcm.read(chunk.payload)
        self._seconds += len(samples) / form.rate
        if self._seconds > _MOST_SECONDS:
            raise InputError(f"The audio lasts more than {_MOST_SECONDS} s. Upload it instead.")
        if len(block := self._resampler.convert(samples)):
            self._blocks.append(block)

    def text(self) -> str:
        """Empty for speech that a grammar rejects: Home Assistant then says it heard nothing."""
        if not self._seconds:
            return ""
        waveform = np.concatenate([*self._blocks, self._resampler.convert(np.empty(0), last=True)])
        if not len(waveform):
            return ""
        decoder = self._service.decoder
        words = Recognizer(self._service.model, decoder).transcribe(waveform, self._rate).words
        return decoder.text([each.word for each in words if each.word != UNKNOWN])


class Wyoming:
    def __init__(self, service: Service) -> None:
        self._service = service
        if not (language := service.model.normalizer.language):
            _log.warning(
                "The model names no language, so Home Assistant is told English. "
                "For another, give its code, as in language=de."
            )
        self._language = language or "en"

    async def start(self, listening: socket.socket) -> asyncio.Server:
        return await asyncio.start_server(self._serve, sock=listening, limit=_MOST_BYTES)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service.streams += 1
        try:
            with suppress(*_ENDINGS):
                try:
                    await self._converse(reader, writer)
                except InputError as error:
                    _log.warning("A Wyoming client was refused: %s", error)
                    await self._send(writer, Event("error", {"text": str(error)}))
        finally:
            self._service.streams -= 1
            writer.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        service, command = self._service, None
        if service.streams > (most := service.settings.max_streams):
            raise InputError(f"{most} streams are open already. Try again shortly.")
        while True:
            if command:  # It is finished even if the server is stopping, as half could be another.
                event = await asyncio.wait_for(_read(reader), service.settings.idle_seconds)
            elif (arrived := await service.arrival(partial(_read, reader))) is None:
                return
            else:
                event = arrived
            if event.type == "describe":
                await self._send(writer, self._info())
            elif event.type == "ping":
                await self._send(writer, Event("pong", {"text": event.data.get("text")}))
            elif event.type == "audio-start":
                command = Command(service)
            elif event.type == "audio-chunk":
                await service.work((command := command or Command(service)).add, event)
            elif event.type == "audio-stop":
                text, command = await service.work(command.text) if command else "", None
                await self._send(writer, Event("transcript", {"text": text}))
            # The protocol has a server drop any other event. "transcribe" has nothing to choose.

    def _info(self) -> Event:
        def described(name: str, description: str) -> dict[str, Any]:
            credit = {"name": "ctcasr", "url": ""}
            about = {"attribution": credit, "installed": True, "version": None}
            return {"name": name, "description": description, **about}

        name = self._service.name
        model = described(name, name) | {"languages": [self._language]}
        program = described("ctcasr", "CTC speech recognition") | {"models": [model]}
        return Event("info", {"asr": [program]})

    async def _send(self, writer: asyncio.StreamWriter, event: Event) -> None:
        data = json.dumps(event.data).encode()
        head = json.dumps({"type": event.type, "data_length": len(data)}).encode()
        writer.write(head + b"\n" + data)
        await asyncio.wait_for(writer.drain(), self._service.settings.idle_seconds)


async def _read(reader: asyncio.StreamReader) -> Event:
    try:
        head = _object(await reader.readuntil(b"\n"))
    except asyncio.LimitOverrunError:
        raise InputError("An event's line must be under 1 MiB.") from None
    sizes = [head.get(key) or 0 for key in ("data_length", "payload_length")]
    fits = all(isinstance(size, int) and 0 <= size <= _MOST_BYTES for size in sizes)
    require(fits, "An event's data_length and payload_length", "from 0 to 1 MiB")
    data = head.get("data") or {}
    require(isinstance(data, dict), "An event's data", "an object")
    if sizes[0]:
        data |= _object(await reader.readexactly(sizes[0]))
    return Event(str(head.get("type")), data, await reader.readexactly(sizes[1]))


def _object(text: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    raise InputError("This port speaks Wyoming, whose events are objects in JSON.")


def _format_of(data: dict[str, Any]) -> PcmFormat:
    for key in ("rate", "width", "channels"):
        require(isinstance(data.get(key), int), f"An audio-chunk's {key}", "a whole number")
    require(data["width"] in INTEGERS, "An audio-chunk's width", "from 1 to 4 bytes")
    return PcmFormat(data["rate"], data["channels"], INTEGERS[data["width"]])
