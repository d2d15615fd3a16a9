"""The server, through OpenAI's own client and through a client like Vosk's."""

import http.client
import io
import json
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
import soundfile
from commands import ctcasr

from ctcasr import Recognizer

openai = pytest.importorskip("openai")
websockets = pytest.importorskip("websockets")
sockets = pytest.importorskip("websockets.sync.client")
pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")

KEY = "the-only-key"
EOF = '{"eof" : 1}'
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


def client(server, key="none", **options):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, **options)


def transcribe(server, file, key="none", **options):
    return client(server, key).audio.transcriptions.create(model="whisper-1", file=file, **options)


def refusal(*arguments, **options):
    with pytest.raises(openai.APIStatusError) as refused:
        transcribe(*arguments, **options)
    assert refused.value.body.keys() == {"message", "type", "param", "code"}
    return refused.value.status_code, refused.value.body["message"]


def health(server):
    with urllib.request.urlopen(f"{server.url}/health") as response:
        return json.load(response)


def wait_until(server, **counts):
    for _ in range(1200):
        if counts.items() <= health(server).items():
            return
        time.sleep(0.05)
    pytest.fail(f"The server never had {counts}.")


def upload(server, headers):
    """One that has sent only its headers."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.putrequest("POST", "/v1/audio/transcriptions")
    for name, value in (FORM | headers).items():
        connection.putheader(name, value)
    connection.endheaders()
    return closing(connection)


def converse(server, data, size=8000, **config):
    with sockets.connect(server.ws) as connection:
        connection.send(json.dumps({"config": {"sample_rate": 16000.0, **config}}))
        replies = []
        for message in [*(data[i : i + size] for i in range(0, len(data), size)), EOF]:
            connection.send(message)
            replies.append(json.loads(connection.recv()))
        assert closed(connection).code == 1000
    return replies


def closed(connection):
    with pytest.raises(websockets.ConnectionClosed) as ended:
        list(iter(connection.recv, None))
    return ended.value.rcvd


def texts(replies):
    return [each["text"] for each in replies if each.get("text")]


@pytest.fixture
def pcm(recording):
    return recording.read_bytes()[44:]


def test_every_format_is_what_the_command_gives(server, exported, recording):
    def command(form):
        return ctcasr("transcribe", f"model={exported}", recording, f"format={form}").stdout

    expected = json.loads(command("json"))
    assert transcribe(server, recording, language="en", prompt="x").text == expected["text"] != ""
    for form in ("text", "srt", "vtt"):
        assert transcribe(server, recording, response_format=form) == command(form)
    both = ["word", "segment"]
    full = transcribe(
        server, recording, response_format="verbose_json", timestamp_granularities=both
    )
    openai.types.audio.TranscriptionVerbose.model_validate(full.to_dict())
    assert [(x.word, x.start, x.end, x.probability) for x in full.words] == [
        tuple(x.values()) for x in expected["words"]
    ]
    assert " ".join(x.text for x in full.segments) == full.text
    assert [x.id for x in client(server).models.list()] == ["served"]


def test_a_torch_model_that_does_not_stream_is_served_too(serving, demo_run, recording, pcm):
    recognizer = Recognizer.load(demo_run)
    ended = recognizer.stream().feed(np.frombuffer(pcm, "<i2"))
    with serving(model=demo_run) as server:
        assert transcribe(server, recording).text == recognizer.transcribe(recording).text
        assert texts(converse(server, pcm)) == [each.text for each in ended]


def test_bad_requests_get_their_cause(server, recording):
    playlist = f"ffconcat version 1.0\nfile '{recording}'\n".encode()
    for content, cause in [(b"", "is empty"), (b"words", "not audio"), (playlist, "not audio")]:
        status, message = refusal(server, (str(recording), content))
        assert (status, cause in message, "/" in message) == (400, True, False)
    assert refusal(server, recording, response_format="docx")[0] == 400
    assert refusal(server, recording, stream=True)[0] == 400
    with pytest.raises(openai.BadRequestError, match="Upload the audio itself"):
        client(server).post("/audio/transcriptions", cast_to=str, body={"file": str(recording)})
    with pytest.raises(openai.NotFoundError):
        client(server).get("/files", cast_to=str)


def test_an_upload_is_read_whole_or_refused(server, dictation):
    soundfile.write(file := io.BytesIO(), dictation[0], 16000, format="FLAC")
    joined = transcribe(server, 2 * file.getvalue(), response_format="verbose_json")
    assert joined.duration == pytest.approx(2 * len(dictation[0]) / 16000, abs=0.01)
    status, message = refusal(server, file.getvalue()[: file.tell() // 2])
    assert (status, "cut short" in message) == (400, True)


def test_each_stream_gets_what_it_would_alone(server, exported, pcm):
    ended = Recognizer.load(exported).stream().feed(np.frombuffer(pcm, "<i2"))
    with ThreadPoolExecutor(4) as pool:
        talks = list(pool.map(lambda size: converse(server, pcm, size), [999, 3200, 8001, 1 << 20]))
    for replies in talks:
        words = [word for reply in replies for word in reply.get("result", [])]
        assert [(x["word"], x["start"], x["end"], x["conf"]) for x in words] == [
            (x.word, x.start, x.end, x.confidence) for each in ended for x in each.words
        ]
    assert texts(talks[0]) == [each.text for each in ended]
    assert any(reply.get("partial") for reply in talks[0])
    assert talks[0][-1] == {"text": ""}


def test_config_and_reset(server, dictation, pcm):
    word = max(dictation[1][0].split(), key=len)
    assert {*" ".join(texts(converse(server, pcm, phrase_list=[word.upper()]))).split()} == {word}
    either = " ".join(texts(converse(server, pcm, phrase_list=[word, "[unk]"])))
    assert {*either.split()} == {word, "[unk]"}
    [reply, _] = converse(server, pcm, len(pcm), words=0, max_alternatives=3)
    assert reply["alternatives"][0].keys() == {"confidence", "text"}

    first = pcm[: 2 * round(16000 * dictation[2][0][1])]
    with sockets.connect(server.ws) as connection:
        for message in ['{"config": {"sample_rate": 16000}}', *[first, '{"reset" : 1}'] * 2]:
            connection.send(message)
        _, one, _, two = (json.loads(connection.recv()) for _ in range(4))
    assert one["text"] == two["text"] != ""
    shift = two["result"][0]["start"] - one["result"][0]["start"]
    assert shift == pytest.approx(dictation[2][0][1], abs=0.002)


@pytest.mark.parametrize(
    ("message", "code", "cause"),
    [
        ("hello", 1007, "JSON"),
        ("[" * 100_000, 1007, "JSON"),
        ('{"config": 3}', 1007, "object"),
        ('{"config": {"sample_rate": "fast"}}', 1007, "number"),
        ('{"config": {"sample_rate": 1}}', 1007, "1000"),
        ('{"config": {"model": "runs/other"}}', 1007, "only one"),
        ('{"config": {"phrase_list": [1]}}', 1007, "strings"),
        ('{"config": {"phrase_list": ["ሰላም"]}}', 1007, "cannot spell 'ሰላም'"),
        (bytes(1 + (1 << 20)), 1009, ""),
    ],
    ids=range(9),
)
def test_a_bad_message_closes_its_stream_with_the_cause(server, message, code, cause):
    with sockets.connect(server.ws) as connection:
        with pytest.raises(websockets.ConnectionClosed) as ended:
            connection.send(message)
            connection.recv()
        assert (ended.value.rcvd.code, cause in ended.value.rcvd.reason) == (code, True)


def test_other_pages_are_refused(server, recording):
    rebound = {"Origin": "http://other.example:1", "Host": "other.example:1"}
    for headers in ({"Origin": "http://other.example"}, {"Origin": "null"}, rebound):
        assert refusal(server, recording, extra_headers=headers)[0] == 403
    assert transcribe(server, recording, extra_headers={"Origin": server.url}).text
    with pytest.raises(websockets.InvalidStatus, match="403"):
        sockets.connect(server.ws, origin="http://other.example")


def test_the_key_is_needed_and_never_logged(serving, recording):
    with serving(key=KEY) as server:
        assert refusal(server, recording, KEY[:-1])[0] == 401
        assert transcribe(server, recording, KEY).text
        with pytest.raises(openai.AuthenticationError):
            client(server).models.list()
        with pytest.raises(websockets.InvalidStatus, match="403"):
            sockets.connect(f"{server.ws}/?key={KEY}%C3%A9")
        for query, headers in [(f"/?key={KEY}", {}), ("", {"Authorization": f"Bearer {KEY}"})]:
            with sockets.connect(server.ws + query, additional_headers=headers) as connection:
                connection.send(EOF)
                assert json.loads(connection.recv()) == {"text": ""}
    assert KEY not in server.log


def test_past_a_limit_one_client_is_refused_and_the_others_go_on(serving, recording):
    limits = "max_upload_mb=1", "max_minutes=1", "max_uploads=1", "max_streams=1"
    with serving(*limits) as server, sockets.connect(server.ws) as first:
        with sockets.connect(server.ws) as second:
            assert closed(second).code == 1013
        with upload(server, {"Content-Length": "2000000"}) as large:
            assert large.getresponse().status == 413
        with upload(server, {"Transfer-Encoding": "chunked"}) as endless:
            for part in [FILE_PART, *[bytes(100_000)] * 10]:
                endless.send(b"%x\r\n%b\r\n" % (len(part), part))
            assert endless.getresponse().status == 413
        soundfile.write(long := io.BytesIO(), np.zeros(8000 * 70), 8000, format="FLAC")
        assert refusal(server, long.getvalue())[0] == 413
        with upload(server, {"Content-Length": "999"}):
            wait_until(server, uploads=1)
            assert refusal(server, b"x")[0] == 429
        wait_until(server, uploads=0)
        assert transcribe(server, recording).text
        first.send(bytes(100))
        assert json.loads(first.recv()) == {"partial": ""}


def test_idle_clients_are_cut_off(serving):
    with serving("idle_seconds=0.3") as server:
        with sockets.connect(server.ws) as connection:
            assert closed(connection).code == 1008
        with upload(server, {"Content-Length": "999"}) as stalled:
            assert stalled.getresponse().status == 408


def test_a_long_upload_stalls_nothing_and_stops_when_its_client_leaves(server, dictation, pcm):
    soundfile.write(hours := io.BytesIO(), np.zeros(3 * 3600 * 1000, "i2"), 1000, format="FLAC")
    body = FILE_PART + hours.getvalue() + b"\r\n--b--\r\n"
    with upload(server, {"Content-Length": str(len(body))}) as long:
        long.send(body)
        wait_until(server, uploads=1)
        assert len(texts(converse(server, pcm))) == len(dictation[1])
        assert health(server)["uploads"] == 1
    with sockets.connect(server.ws) as rude:
        rude.send(pcm)
        rude.socket.shutdown(socket.SHUT_RDWR)
    wait_until(server, uploads=0, streams=0)


def test_sigterm_finishes_what_is_under_way(serving, dictation, recording, pcm):
    body = FILE_PART + recording.read_bytes() + b"\r\n--b--\r\n"
    with (
        serving("rate=16000") as server,
        sockets.connect(server.ws) as connection,
        upload(server, {"Content-Length": str(len(body))}) as half_sent,
    ):
        half_sent.send(body[:1000])
        connection.send(pcm[: 2 * round(16000 * dictation[2][0][1])])
        assert "partial" in json.loads(connection.recv())
        wait_until(server, uploads=1)
        server.terminate()
        assert json.loads(connection.recv())["text"]
        assert closed(connection).code == 1012
        half_sent.send(body[1000:])
        assert json.load(half_sent.getresponse())["text"]
        assert server.wait() == 0


def test_a_port_in_use_is_named(server, exported):
    finished = ctcasr("serve", f"model={exported}", f"port={server.url.rpartition(':')[2]}")
    assert (finished.status, "Choose another host= or port=" in finished.stderr) == (2, True)


def test_listening_elsewhere_without_a_key_gives_a_warning(monkeypatch, caplog):
    from ctcasr.serving import server as module
    from ctcasr.serving.service import Service
    from ctcasr.serving.settings import ServerSettings

    elsewhere = mock.Mock(getsockname=lambda: ("0.0.0.0", 8000))
    monkeypatch.setattr(module, "_listen", lambda *_: elsewhere)
    for key, warnings in [(KEY, 0), (None, 1)]:
        module.Server(Service(None, None, "model", ServerSettings(), key))
        assert caplog.text.count("Set CTCASR_API_KEY") == warnings
