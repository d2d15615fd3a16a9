import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
import soxr
from commands import ctcasr

from ctcasr import Recognizer


@pytest.fixture(scope="session")
def exported(streaming_run):
    pytest.importorskip("onnxruntime")
    out = streaming_run.with_name("served")
    assert ctcasr("export", f"model={streaming_run}", f"out={out}").status == 0
    return out


@pytest.fixture(scope="session")
def serving(exported):
    """Starts ``ctcasr serve`` on a free port of the loopback address, and gives its process."""
    pytest.importorskip("uvicorn")

    @contextmanager
    def start(*settings, key="", model=exported):
        command = [sys.executable, "-m", "ctcasr", "serve", f"model={model}", "port=0", *settings]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | {"CTCASR_API_KEY": key}, **pipes) as server:
            try:
                line = server.stdout.readline()
                assert line.startswith("Listening on http://127.0.0.1:"), server.stderr.read()
                server.url = line.split()[-1]
                server.ws = server.url.replace("http", "ws")
                server.port = int(server.url.rpartition(":")[2])
                if "wyoming_port=0" in settings:
                    server.wyoming = server.stdout.readline().split()[-1]
                yield server
            finally:
                server.terminate()
                server.log = server.communicate(timeout=60)[1]
        assert "Traceback" not in server.log, server.log

    return start


@pytest.fixture(scope="session")
def server(serving):
    with serving("wyoming_port=0") as running:
        yield running


@pytest.fixture(scope="session")
def proxied(serving):
    origins = "allowed_origins=[https://Front.example:443/,http://site.example:8080]"
    with serving("allowed_hosts=[ASR.example]", origins) as running:
        yield running


@pytest.fixture(scope="session")
def recognizer(exported):
    """What the server's results are compared with."""
    with pytest.warns(UserWarning, match="demo model"):
        return Recognizer.load(exported)


@pytest.fixture(scope="session")
def recording(dictation, tmp_path_factory):
    soundfile.write(
        path := tmp_path_factory.mktemp("dictation") / "dictation.wav", dictation[0], 16000
    )
    return path


@pytest.fixture(scope="session")
def long_recording(dictation, recording):
    """Long enough to be recognised in several batches."""
    repeats = 1 + 45 * 16000 // len(dictation[0])
    soundfile.write(path := recording.with_name("long.wav"), np.tile(dictation[0], repeats), 16000)
    return path


@pytest.fixture(scope="session")
def hours(dictation, recording):
    """A small file that is long work. It begins with speech."""
    with soundfile.SoundFile(path := recording.with_name("hours.flac"), "w", 8000, 1) as file:
        file.write(soxr.resample(dictation[0], 16000, 8000))
        for _ in range(12):
            file.write(np.zeros(600 * 8000, "i2"))
    return path
