import gzip

import pytest

from ctcasr.errors import InputError
from ctcasr.files.text_files import lines_of, read_lines, read_text

TEXT = "ñuka 𐐷\n\n a\u2028b \n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_however_it_is_saved(tmp_path, mark, encoding, end, pack):
    (path := tmp_path / "a").write_bytes(pack((mark + TEXT.replace("\n", end)).encode(encoding)))
    assert read_text(path) == TEXT
    assert list(lines_of(path)) == ["ñuka 𐐷", "", " a\u2028b "]
    assert read_lines(path) == [(1, "ñuka 𐐷"), (3, "a\u2028b")]


@pytest.mark.parametrize("text", ["", "a", "é", "\ufeff"])
def test_the_shortest_files(tmp_path, text):
    (path := tmp_path / "a").write_text(text, "utf-8")
    assert read_text(path) == text.lstrip("\ufeff")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"line\n" * 100_000 + b"caf\xe9\n", ", line 100001: this is not UTF-8"),
        (gzip.compress(b"one\ncaf\xe9"), ", line 2: this is not UTF-8"),
        ("\ufffd\né".encode()[:-1], ", line 2: this is not UTF-8"),
        ("a\nb\nc".encode("utf-16")[:-1], ", line 3: this is not UTF-8"),
        (b"RIFF\0\0\0\0WAVE", ", line 1: this is not UTF-8"),
        (gzip.compress(b"one\ntwo\n")[:-4], " is a damaged gzip file"),
        (None, " cannot be read: No such file"),
    ],
    ids=["far down", "gzipped", "cut UTF-8", "cut UTF-16", "binary", "cut gzip", "missing"],
)
def test_faults_name_the_file_and_line(tmp_path, content, message):
    if content:
        (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.txt{message}"):
        read_text(tmp_path / "a.txt")
