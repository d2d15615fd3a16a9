"""``ctcasr search``, and its formats as other programs read them."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from commands import ctcasr

from ctcasr import InputError

KEYWORDS = "keywords=[river,the riv*,desert]"
HITS = [("a", "the riv*", 0.5, 0.86), ("a", "river", 0.64, 0.86), ("b", "river", 2.0, 2.2)]


@pytest.fixture(autouse=True)
def tapes(model):
    model.record(Path("tapes/a.wav"), 0.5, "the river runs", 1.0)
    model.record(Path("tapes/b.wav"), 2.0, "river", 1.0)


def search(*arguments):
    return ctcasr("search", "model=m", *arguments)


def assert_are_hits(rows, expected=HITS):
    assert [tuple(row[:2]) for row in rows] == [each[:2] for each in expected]
    times = np.array([row[2:] for row in rows], float)
    assert times == pytest.approx(np.array([each[2:] for each in expected]), abs=0.03)


def listed(rows):
    return [(Path(x["path"]).stem, x["keyword"], x["start"], x["end"]) for x in rows]


def test_a_second_search_loads_no_model(monkeypatch):
    first = search(KEYWORDS, "tapes")
    assert "Not found: desert" in first.stderr
    assert first.stdout.splitlines()[1].endswith("\triver\tthe [river] runs")

    def refuse(*_):
        raise InputError("The model was needed.")

    monkeypatch.setattr("ctcasr.cli.model_settings.load_model", refuse)
    second = search(KEYWORDS, "tapes", "format=json")
    assert second.status == 0
    assert_are_hits(listed(map(json.loads, second.stdout.splitlines())))
    uncached = search(KEYWORDS, "tapes", "channel=1")
    assert (uncached.status, uncached.stderr.count("was needed")) == (2, 1)


def test_keywords_come_from_a_file_as_people_save_it():
    Path("words").write_text("river \r\n\r\nthe riv*\r\nriver\r\n", "utf-16")
    assert search("keywords=words", "tapes").stdout == search(KEYWORDS, "tapes").stdout
    assert "Not found: words" in search("keywords=[words]", "tapes").stderr
    Path("words").write_text("river\nri*er\n")
    assert "words, line 2: the keyword may have a *" in search("keywords=words", "tapes").stderr
    assert "wrods.txt cannot be read" in search("keywords=wrods.txt", "tapes").stderr


def test_a_bad_recording_or_keyword_does_not_stop_the_rest():
    assert search("keywords=[river,река]", "tapes").status == 1
    Path("tapes/0.wav").write_text("no audio")
    finished = search(KEYWORDS, "tapes", "cache=tapes/a.wav")
    assert (finished.status, len(finished.stdout.splitlines())) == (1, 3)
    assert "0.wav" in finished.stderr
    assert finished.stderr.count("Give cache=") == 1


def test_each_channel_is_searched_alone(model):
    soundfile.write("call.wav", np.stack([model.say("river"), model.say("ocean")], 1), 16000)
    finished = search("keywords=[ocean,river]", "call.wav", "channel=each", "format=json")
    rows = map(json.loads, finished.stdout.splitlines())
    assert [(x["channel"], x["keyword"]) for x in rows] == [(1, "river"), (2, "ocean")]


def test_a_sheet_holds_no_formula_and_an_edited_one_is_kept():
    Path("tapes/b.wav").rename("=b.wav")
    assert search(KEYWORDS, "tapes", "=b.wav", "out=hits.csv").status == 0
    with Path("hits.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert_are_hits(listed(csv.DictReader(stream)), [*HITS[:2], ("'=b", *HITS[2][1:])])
    assert search(KEYWORDS, "tapes", "out=hits.csv").status == 0
    Path("hits.csv").write_text("my notes")
    assert "has been edited" in search(KEYWORDS, "tapes", "out=hits.csv").stderr


def test_praat_gets_hits_that_overlap_in_separate_tiers():
    textgrid = pytest.importorskip("praatio.textgrid")
    assert "Give out=DIR" in search(KEYWORDS, "tapes", "format=textgrid").stderr
    assert search(KEYWORDS, "tapes", "format=TextGrid", "out=grids").status == 0
    grids = {x: textgrid.openTextgrid(f"grids/{x}.TextGrid", False) for x in "ab"}
    assert [len(each.tiers) for each in grids.values()] == [2, 1]
    entries = [(x, y) for x in grids for tier in grids[x].tiers for y in tier.entries]
    assert_are_hits([(x, y.label.split(" (")[0], y.start, y.end) for x, y in entries])


def test_elan_gets_the_hits_and_their_audio():
    pympi = pytest.importorskip("pympi")
    assert search(KEYWORDS, "tapes/a.wav", "out=a.eaf").status == 0
    document = pympi.Eaf("a.eaf")
    assert document.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "./tapes/a.wav"
    entries = [x for tier in document.tiers for x in document.get_annotation_data_for_tier(tier)]
    assert_are_hits([("a", x.split(" (")[0], a / 1000, b / 1000) for a, b, x in entries], HITS[:2])


@pytest.mark.slow
def test_the_page_plays_each_hit():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    Path("tapes/b.wav").rename("tapes/<i>b.wav")
    assert search("keywords=river", "tapes", "out=hits.html").status == 0
    shutil.rmtree("tapes")
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program, args=flags).new_page()
        page.goto(Path("hits.html").absolute().as_uri())
        for name, seconds in (("<i>b.wav", 2.2), ("a.wav", 1.86)):
            page.locator("li", has_text=name).get_by_role("button", name="Play").press("Enter")
            page.wait_for_function("document.querySelector('audio').currentTime > 0")
            duration = page.evaluate("document.querySelector('audio').duration")
            assert duration == pytest.approx(seconds, abs=0.15)
