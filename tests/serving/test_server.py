"""The server, through OpenAI's own client and through a client like Vosk's."""

import http.client
import io
import itertools
import json
import re
import select
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile
import soxr
from commands import ctcasr

from ctcasr import Recognizer, error_rate

openai = pytest.importorskip("openai")
websocket = pytest.importorskip("websocket")
websockets = pytest.importorskip("websockets")
sockets = pytest.importorskip("websockets.sync.client")
pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")

KEY = "the-only-key"
EOF = '{"eof" : 1}'
RESET = '{"reset" : 1}'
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


def test_the_model_is_listed_and_can_be_retrieved(server):
    [model] = client(server).models.list()
    assert (model.id, client(server).models.retrieve("served")) == ("served", model)
    with pytest.raises(openai.NotFoundError, match="only model is 'served'"):
        client(server).models.retrieve("someone/other")


def test_a_streamed_reply_adds_up_to_the_whole(server, recognizer, long_recording):
    *deltas, done = transcribe(server, long_recording, stream=True)
    for each in deltas:
        openai.types.audio.TranscriptionTextDeltaEvent.model_validate(each.to_dict())
    openai.types.audio.TranscriptionTextDoneEvent.model_validate(done.to_dict())
    assert len(deltas) > 5
    assert "".join(x.delta for x in deltas) == done.text
    assert done.text == recognizer.transcribe(long_recording).text


def test_a_streamed_reply_begins_at_once_and_stops_when_its_client_leaves(server, hours):
    with transcribe(server, hours, stream=True) as events:
        assert next(events).delta
        assert health(server)["uploads"] == 1
    wait_until(server, uploads=0)


def test_a_fault_after_the_first_words_is_raised_in_the_client(server, long_recording):
    samples = np.tile(soundfile.read(long_recording, dtype="float32")[0], 2)
    samples[-1] = np.nan
    soundfile.write(file := io.BytesIO(), samples, 16000, "FLOAT", format="WAV")
    events = transcribe(server, file.getvalue(), stream=True)
    assert next(events).delta
    with pytest.raises(openai.APIError, match="The file"):
        list(events)


@pytest.mark.parametrize(("container", "codec"), [("webm", "libopus"), ("mp4", "aac")])
def test_what_browsers_and_phones_record_is_read(server, dictation, container, codec):
    av = pytest.importorskip("av")
    samples = dictation[0][None, : round(16000 * dictation[2][1][0])]
    with av.open(file := io.BytesIO(), "w", container) as sound:
        track = sound.add_stream(codec, 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
        frame.sample_rate = 16000
        sound.mux([*track.encode(frame), *track.encode(None)])
    assert error_rate(dictation[1][:1], [transcribe(server, file.getvalue()).text]).cer < 40


def test_the_extra_has_what_reads_those():
    extra = re.search(
        r"^serve = .*", (Path(__file__).parents[2] / "pyproject.toml").read_text(), re.M
    )
    assert '"av>=' in extra[0]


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
    assert refusal(server, recording, stream=True, response_format="srt")[0] == 400
    assert refusal(server, b"words", stream=True)[0] == 400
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
    best, *others = reply["alternatives"]
    assert best.keys() == {"confidence", "text"}
    assert len({each["text"] for each in (best, *others)}) == 3
    assert best["confidence"] > others[0]["confidence"] > others[1]["confidence"]
    skipping = texts(converse(server, pcm, phrase_list=[f"ሰላም {word}"]))
    assert {*" ".join(skipping).split()} == {word}

    first = pcm[: 2 * round(16000 * dictation[2][0][1])]
    with sockets.connect(server.ws) as connection:
        for message in ['{"config": {"sample_rate": 16000}}', *[first, '{"reset" : 1}'] * 2]:
            connection.send(message)
        _, one, _, two = (json.loads(connection.recv()) for _ in range(4))
    assert one["text"] == two["text"] != ""
    shift = two["result"][0]["start"] - one["result"][0]["start"]
    assert shift == pytest.approx(dictation[2][0][1], abs=0.002)


def exchange(connection, *messages):
    """Through websocket-client: the reply to the last message. A config gets none."""
    for message in messages:
        if isinstance(message, dict):
            connection.send(json.dumps({"config": message}))
            continue
        (connection.send if isinstance(message, str) else connection.send_binary)(message)
        reply = json.loads(connection.recv())
    return reply


def called(server, name, path="/", **options):
    """websocket-client's connection to the server by a name, which is never looked up."""
    direct = socket.create_connection(("127.0.0.1", server.port))
    return closing(websocket.create_connection(f"ws://{name}{path}", socket=direct, **options))


def wav(samples, rate, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, **{"format": "WAV"} | options)
    return file.getvalue()


@pytest.fixture
def sentence(dictation):
    """The first, with no pause after it to end it."""
    return dictation[0][: round(16000 * dictation[2][0][1])]


def alone(recognizer, file):
    samples, rate = soundfile.read(io.BytesIO(file), dtype="float32")
    stream = recognizer.stream(rate)
    [utterance] = stream.feed(samples) + stream.finish()
    return utterance


@pytest.mark.parametrize("path", ["", "/asr/en/", "/health?a=b"])
def test_websocket_client_may_use_any_name_and_path(server, path):
    with called(server, "speech.example:2700", path) as connection:
        assert exchange(connection, EOF) == {"text": ""}


def test_a_config_may_follow_a_reset(server, recognizer, sentence):
    wide, narrow = wav(sentence, 16000), wav(soxr.resample(sentence, 16000, 11025), 11025)
    word = max(alone(recognizer, wide).text.split(), key=len)
    with called(server, "localhost") as connection:
        listed = exchange(
            connection, {"sample_rate": 16000, "phrase_list": [word]}, wide[44:], RESET
        )
        assert {*listed["text"].split()} - {"[unk]"} <= {word}
        free = exchange(connection, {"sample_rate": 11025, "phrase_list": []}, narrow[44:], EOF)
    expected = alone(recognizer, narrow)
    assert free["text"] == expected.text != listed["text"]
    start = len(sentence) / 16000 + expected.words[0].start
    assert free["result"][0]["start"] == pytest.approx(start, abs=0.002)


def test_a_config_within_an_utterance_loses_none_of_it(server, recognizer, sentence):
    file = wav(sentence, 16000)
    with called(server, "localhost") as connection:
        same = {"sample_rate": 16000}
        messages = same, file[44:20000], same, file[20000:], {"sample_rate": 8000}, EOF
        assert exchange(connection, *messages)["text"] == alone(recognizer, file).text


def test_a_wav_header_gives_the_rate_and_format_of_what_follows(server, recognizer, sentence):
    stereo = np.stack([faster := soxr.resample(sentence, 16000, 22050), faster / 2], 1)
    files = [wav(sentence, 16000), wav(stereo, 22050, subtype="PCM_24", format="WAVEX")]
    files += [wav(sentence, 16000, subtype=each) for each in ("FLOAT", "ULAW")]
    with called(server, "localhost") as connection:
        for file in files:
            pieces = [file[i : i + 7] for i in range(0, 98, 7)]
            assert exchange(connection, *pieces, file[98:], RESET)["text"] == (
                alone(recognizer, file).text
            )
        piped = files[0][:4] + b"\xff" * 4 + files[0][8:40] + b"\xff" * 4 + files[0][44:]
        reply = exchange(connection, {"sample_rate": 8000}, piped, EOF)
        assert reply["text"] == alone(recognizer, files[0]).text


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
        ('{"config": {"max_alternatives": "all"}}', 1007, "0 or more"),
        ('{"config": {"phrase_list": ["ሰላም"]}}', 1007, "cannot spell 'ሰላም'"),
        (wav(np.zeros(999), 8000, subtype="IMA_ADPCM"), 1007, "Send 16-bit PCM"),
        (b"RIFF\0\0\0\0WAVEdata\0\0\0\0", 1007, "WAV header"),
        (b"RIFF\0\0\0\0WAVEJUNK\0\0\0\1", 1007, "under 1 MiB"),
        (bytes(1 + (1 << 20)), 1009, ""),
    ],
    ids=itertools.count(),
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
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        called(server, "localhost", origin="http://other.example")


def test_listed_hosts_and_origins_are_let_in_and_no_others(proxied):
    def status(origin, host):
        return refusal(proxied, b"", extra_headers={"Origin": origin, "Host": host})[0]

    assert status("https://asr.example", "asr.example") == 400  # for its empty file
    assert status("https://front.example", "127.0.0.1:8000") == 400
    assert status("https://other.example", "other.example") == 403
    for origin in ("http://front.example", "http://site.example", "https://front.example.org"):
        assert status(origin, "asr.example") == 403
    with sockets.connect(proxied.ws, origin="http://site.example:8080") as connection:
        connection.send(EOF)
        assert json.loads(connection.recv()) == {"text": ""}

    for origin, shared in [("http://site.example:8080", True), ("http://other.example", False)]:
        asked = {"Access-Control-Request-Method": "POST", "Origin": origin}
        asked["Access-Control-Request-Headers"] = "authorization"
        with closing(http.client.HTTPConnection("127.0.0.1", proxied.port)) as browser:
            browser.request("OPTIONS", "/v1/audio/transcriptions", headers=asked)
            allowed = browser.getresponse().headers["Access-Control-Allow-Origin"]
        assert allowed == (origin if shared else None)


@pytest.mark.parametrize(
    "setting",
    [
        "allowed_hosts=[https://asr.example]",
        "allowed_origins=[site.example]",
        "allowed_origins=[https://site.example/page]",
        "allowed_origins=['null']",
    ],
)
def test_a_host_or_origin_that_could_never_match_is_refused(setting):
    finished = ctcasr("serve", "model=none", setting)
    assert (finished.status, f"{setting.partition('=')[0]} must be" in finished.stderr) == (2, True)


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
        wait_until(server, uploads=0)
        size = {"Content-Length": "990000"}
        with upload(server, size) as one, upload(server, size) as two:
            for each in (one, two):  # which are too large only together
                each.send(FILE_PART + bytes(600_000))
            [answered, *_], _, _ = select.select([one.sock, two.sock], [], [], 30)
            assert (one if answered is one.sock else two).getresponse().status == 429
        wait_until(server, uploads=0)
        assert transcribe(server, recording).text
        first.send(bytes(100))
        assert json.loads(first.recv()) == {"partial": ""}


def test_slow_uploads_keep_nobody_out(server, recording):
    with ExitStack() as held:
        for _ in range(20):
            held.enter_context(upload(server, {"Content-Length": "99999"})).send(FILE_PART)
        wait_until(server, uploads=20)
        assert transcribe(server, recording).text
    wait_until(server, uploads=0)


def test_only_so_many_uploads_are_recognised_at_once(serving, hours, recording):
    body = FILE_PART + recording.read_bytes() + b"\r\n--b--\r\n"
    with serving("max_uploads=1") as server:
        with upload(server, {"Content-Length": str(len(body))}) as early:
            wait_until(server, uploads=1)
            with transcribe(server, hours, stream=True):
                assert refusal(server, b"x")[0] == 429
                early.send(body)
                assert early.getresponse().status == 429
        wait_until(server, uploads=0)
        assert transcribe(server, recording).text


def test_idle_clients_are_cut_off(serving):
    with serving("idle_seconds=0.3") as server:
        with sockets.connect(server.ws) as connection:
            assert closed(connection).code == 1008
        with upload(server, {"Content-Length": "999"}) as stalled:
            assert stalled.getresponse().status == 408


def test_a_long_upload_stalls_nothing_and_stops_when_its_client_leaves(
    server, dictation, pcm, hours
):
    body = FILE_PART + hours.read_bytes() + b"\r\n--b--\r\n"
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
