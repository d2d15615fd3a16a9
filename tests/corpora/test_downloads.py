import hashlib
import io
import random
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ctcasr import InputError
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.read import downloads
from ctcasr.corpora.settings import DataSettings

AUDIO = random.Random(0).randbytes(3 << 20)
CHAPTER = {
    "LibriSpeech/LICENSE.TXT": b"CC BY 4.0",
    "LibriSpeech/dev-clean/1/2/1-2.trans.txt": b"1-2-0000 YES",
    "LibriSpeech/dev-clean/1/2/1-2-0000.flac": AUDIO,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if not self.path.startswith("/moved"):  # as GitHub's archives are
            self.send_response(302)
            self.send_header("Location", f"/moved{self.path}")
            return self.end_headers()
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.ranges
        server.starts.append(first)
        body = server.body[first:]
        self.send_response(200 if not first else 206 if body else 416)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts, server.cut, server.ranges = [], None, True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path, monkeypatch):
    def serve(files, name="dev-clean"):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for path, content in files.items():
                member = tarfile.TarInfo(path)
                if isinstance(content, str):
                    member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        server.body = packed.getvalue()
        digest = hashlib.sha256(server.body).hexdigest()
        monkeypatch.setitem(downloads._CHECKSUMS, "dev-clean", digest)
        mirror = f"http://127.0.0.1:{server.server_port}"
        settings = DataSettings(str(tmp_path / "c"), download=True, archives=[name], mirror=mirror)
        return lambda *progress: read_corpus(settings, *progress)

    return serve


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_resumes_and_is_fetched_once(fetch, server, tmp_path, ranges):
    load = fetch(CHAPTER)
    server.cut, server.ranges = 2 << 20, ranges
    with pytest.raises(InputError, match="Run the same command"):
        load()
    server.cut = None
    assert [each.text for each in load().dev] == [each.text for each in load().dev] == ["YES"]
    assert server.starts == [0, ((2 << 20) - 1) * ranges]
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert {
        path.relative_to(tmp_path / "c").as_posix(): path.read_bytes() for path in files
    } == CHAPTER


def test_progress_counts_on_from_what_is_there(fetch, server, tmp_path):
    load, shown = fetch(CHAPTER), []
    (tmp_path / "c").mkdir()
    (tmp_path / "c" / ".dev-clean.tar.gz.partial").write_bytes(server.body[: 2 << 20])
    load(lambda *step: shown.append(step))
    assert {step[1:] for step in shown if "Fetching" in step[0]} == {(2, 3, "MB"), (3, 3, "MB")}


def test_a_whole_archive_that_was_not_unpacked(fetch, server, tmp_path):
    load = fetch(CHAPTER)
    (tmp_path / "c").mkdir()
    (tmp_path / "c" / ".dev-clean.tar.gz.partial").write_bytes(server.body)
    assert len(load().dev) == 1


def test_other_bytes_are_refused_and_deleted(fetch, server, tmp_path):
    load = fetch(CHAPTER)
    server.body += b"!"
    with pytest.raises(InputError, match="checksum is wrong"):
        load()
    assert not list((tmp_path / "c").iterdir())


@pytest.mark.parametrize("extra", [{"x/../../../out": b"a"}, {"x/zeros": bytes(99 << 20)}])
def test_unsafe_archives(fetch, tmp_path, extra):
    with pytest.raises(InputError, match="unsafe to unpack"):
        fetch(CHAPTER | extra)()
    assert [path.name for path in tmp_path.rglob("*")] == ["c"]


def test_links_are_not_made(fetch, tmp_path):
    link = "LibriSpeech/dev-clean/link"
    fetch(CHAPTER | {link: str(tmp_path), f"{link}/out": b"a"})()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("missing", [0, 1])
def test_an4_is_verified_by_its_contents(fetch, missing):
    files = {}
    for split, count in {"train": 948, "test": 130}.items():
        names = [f"{split}{n}" for n in range(count)]
        files[f"top/etc/an4_{split}.fileids"] = "\n".join(f"s/{n}" for n in names).encode()
        files[f"top/etc/an4_{split}.transcription"] = "\n".join(f"A ({n})" for n in names).encode()
        files |= {f"top/wav/s/{name}.wav": b"" for name in names[missing:]}
    load = fetch(files, "an4")
    if missing:
        with pytest.raises(InputError, match="947"):
            load()
    else:
        assert len(load().split("test")) == 130
