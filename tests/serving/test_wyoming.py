"""Wyoming, through its own client, which is sent what Home Assistant sends."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr

pytest.importorskip("wyoming")
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.error import Error
from wyoming.event import Event, read_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


def spoken(samples, rate=16000):
    """``samples`` are integers, of shape (frames,) or (frames, channels)."""
    data, form = samples.tobytes(), (rate, samples.itemsize, samples[:1].size or 1)
    chunks = [AudioChunk(*form, data[i : i + 2046]) for i in range(0, len(data), 2046)]
    return [x.event() for x in (Transcribe(language="en"), AudioStart(*form), *chunks, AudioStop())]


def replies(server, *requests):
    """One for each list of events, all on one connection."""

    async def ask():
        async with AsyncClient.from_uri(server.wyoming) as client:
            found = []
            for events in requests:
                for event in events:
                    await client.write_event(event)
                found.append(await client.read_event())
            return found

    with ThreadPoolExecutor(1) as pool:  # Playwright may have an event loop in this thread.
        return pool.submit(asyncio.run, ask()).result()


def texts(server, *requests):
    return [Transcript.from_event(each).text for each in replies(server, *requests)]


def connected(server):
    return socket.create_connection(("127.0.0.1", int(server.wyoming.rpartition(":")[2])))


def integers(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2")


def test_the_model_is_described_and_other_events_are_dropped(server):
    info, pong = replies(server, [Event("unheard-of"), Describe().event()], [Ping("a").event()])
    [program] = Info.from_event(info).asr
    [model] = program.models
    assert (program.installed, model.installed, model.name) == (True, True, "served")
    assert (model.languages, Pong.from_event(pong).text) == (["en"], "a")


def test_each_command_gets_one_transcript_whatever_its_pauses(server, recognizer, dictation):
    two = dictation[0][: round(16000 * dictation[2][1][1])]
    stereo = integers(np.stack([soxr.resample(two, 16000, 44100)] * 2, 1))
    expected = [recognizer.transcribe(*x).text for x in [(integers(two), 16000), (stereo, 44100)]]
    assert all(expected)
    nothing = [spoken(np.zeros(size, "<i2")) for size in (0, 1, 16000)]
    found = texts(server, spoken(integers(two)), *nothing, spoken(stereo, 44100))
    assert found == [expected[0], "", "", "", expected[1]]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"POST / HTTP/1.1\r\n", "speaks Wyoming"),
        (b'{"type": "audio-chunk", "payload_length": 2000000}\n', "1 MiB"),
        (b'{"type": "audio-chunk", "data": [1]}\n', "an object"),
        (b'{"type": "audio-chunk"}\n', "rate must be"),
        (b'{"type": "audio-chunk", "data": {"rate": 1, "width": 2, "channels": 1}}\n', "1000"),
        (b'{"type": "audio-chunk", "data": {"rate": 8000, "width": 5, "channels": 1}}\n', "width"),
        (b'{"type": "audio-chunk", "data": {"rate": 8000, "width": 2, "channels": 0}}\n', "to 64"),
    ],
    ids=range(7),
)
def test_a_bad_event_gets_its_cause_and_ends_the_connection(server, sent, cause):
    with connected(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(sent)
        assert cause in Error.from_event(read_event(stream)).text
        assert stream.read() == b""


def test_audio_that_never_stops_is_refused(server):
    [reply] = replies(server, [AudioChunk(1000, 2, 1, bytes(2 * 301_000)).event()])
    assert "more than 300 s" in Error.from_event(reply).text


def test_a_grammar_gives_its_command_or_no_text_even_after_sigterm(serving, dictation, tmp_path):
    samples, (command, *_), spans = dictation
    first, other = (integers(samples[round(16000 * a) : round(16000 * b)]) for a, b in spans[:2])
    noise = integers(np.random.default_rng(0).normal(0, 0.1, 16000))
    (grammar := tmp_path / "commands.txt").write_text(f"{command.title()}\nturn the light on\n")
    *most, last, stop = spoken(first)

    def ending():
        server.terminate()
        assert idle.recv(1) == b""
        yield from (last, stop)

    with serving("wyoming_port=0", f"decoder.grammar={grammar}", key="a key") as server:
        after_talk = np.concatenate([other, np.zeros(24000, "<i2"), first])
        found = texts(server, *map(spoken, (first, other, noise, after_talk)))
        assert found == [command.title(), "", "", command.title()]
        with connected(server) as idle:
            _, reply = replies(server, [*most, Ping().event()], ending())
        assert Transcript.from_event(reply).text == command.title()
        assert server.wait() == 0
    assert "Wyoming has no keys" in server.log
