"""Each format is read back by somebody else's parser."""

import html
import io
import json
from itertools import pairwise

import numpy as np
import pympi
import pytest
import srt
import webvtt
from praatio import textgrid

from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.transcript import Phone
from ctcasr.recognition.writers.formats import FORMATS, Transcribed

AWKWARD = ["<i>", "a&amp;b", "-->", r"{\an8}", 'say"so"', "</b>"]


def spoken(words, gaps, start=0.5):
    timed = []
    for word, gap in zip(words, gaps, strict=True):
        timed.append(Word(word, round(start, 3), round(start + 0.25, 3), 0.5))
        start += 0.25 + gap
    return Transcript(" ".join(words), timed, start + 1)


def written(name, *channels):
    return FORMATS[name].write(Transcribed("my talk.wav", channels))


@pytest.fixture(scope="module")
def speech():
    rng = np.random.default_rng(0)
    words = ["x" * length for length in rng.integers(1, 12, 3000)]
    return spoken(words, rng.choice([0, 0.05, 0.3, 1.5], 3000, p=[0.7, 0.2, 0.07, 0.03]), 3000)


def test_cues_are_readable_and_break_at_pauses(speech):
    cues = list(srt.parse(written("srt", speech)))
    assert " ".join(cue.content for cue in cues).split() == speech.text.split()
    assert all(a.start < a.end <= b.start for a, b in pairwise(cues))
    words = iter(speech.words)
    for cue in cues:
        lines, own = cue.content.split("\n"), [next(words) for _ in cue.content.split()]
        assert len(lines) <= 2
        assert max(map(len, lines)) <= 42
        assert cue.start.total_seconds() == own[0].start
        assert own[-1].end <= cue.end.total_seconds() <= own[0].start + 7
        assert all(b.start - a.end < 0.7 for a, b in pairwise(own))
    assert np.mean([len(cue.content) for cue in cues]) > 45

    captions = webvtt.from_buffer(io.StringIO(written("vtt", speech)))
    times = [srt.timedelta_to_srt_timestamp(cue.end).replace(",", ".") for cue in cues]
    assert [(each.end, each.text) for each in captions] == [
        (time, cue.content) for time, cue in zip(times, cues, strict=True)
    ]


def test_text_stays_text_in_subtitles(tmp_path):
    awkward = spoken(AWKWARD, [0] * 6)
    [caption] = webvtt.from_buffer(io.StringIO(written("vtt", awkward)))
    assert html.unescape(caption.text).split() == AWKWARD

    av = pytest.importorskip("av")
    (tmp_path / "a.srt").write_text(written("srt", awkward), encoding="utf-8")
    with av.open(tmp_path / "a.srt") as container:  # FFmpeg turns the tags that it knows into ASS's
        [subtitle] = [x for packet in container.demux() for x in packet.decode()]
    shown = getattr(subtitle, "rects", [subtitle])[0].ass.decode()  # PyAV 14 gives a set of one
    assert all(word in shown.replace("\u2060", "") for word in ("<i>", "</b>", "-->", "an8"))


def test_two_channels_take_turns_and_wide_characters_count_double():
    one, two = spoken(["a", "c"], [2, 0]), spoken(["b"], [0], 1.5)
    cues = srt.parse(written("srt", one, Transcript("b", two.words, 9, 2)))
    assert [cue.content for cue in cues] == ["[1] a", "[2] b", "[1] c"]
    [cue] = srt.parse(written("srt", spoken(["好"] * 26, [0] * 26)))
    assert cue.content.split("\n") == ["好" * 13] * 2


def test_no_words():
    nothing = Transcript("", [], 2.0)
    assert [written(name, nothing) for name in ("srt", "vtt", "ctm")] == ["", "WEBVTT\n\n", ""]
    assert json.loads(written("manifest", nothing))["text"] == ""


def test_ctm_has_six_fields():
    lines = written("ctm", spoken(["one", "two —"], [0.1, 0])).splitlines()
    assert lines == ["my_talk 1 0.500 0.250 one 0.5000", "my_talk 1 0.850 0.250 two_— 0.5000"]


def test_textgrid_tiles_the_recording_and_loses_no_word(tmp_path):
    words = spoken(AWKWARD, [0, 0.1, 0, 0, 2, 0]).words
    for place in (6, 2, 1):
        words.insert(place, Word("unspoken", words[place - 1].end, words[place - 1].end, 0))
    (tmp_path / "a").write_text(written("textgrid", Transcript("", words, 9.0)), encoding="utf-8")
    grid = textgrid.openTextgrid(tmp_path / "a", includeEmptyIntervals=True)
    entries = grid.getTier("words").entries
    labels = " ".join(entry.label for entry in entries).replace(r"\bs", "\\")  # as Praat shows it
    assert labels.split() == [word.word for word in words]
    assert (entries[0].start, entries[1][:2], entries[-1].end) == (0, (0.5, 0.75), 9)
    assert all(a.end == b.start for a, b in pairwise(entries))


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ([*"コーヒー"], "コーヒー"),
        ([*"徐々に"], "徐々に"),
        (["ｺ", "ｰ", "ト・", "「あ」", "OK", "go"], "ｺｰト・「あ」 OK go"),
        ([*"สวัสดี"], "สวัสดี"),
        (["สวัสดี", "ครับ"], "สวัสดี ครับ"),
        (["한", "국어"], "한 국어"),
    ],
)
def test_scripts_without_spaces_stay_without(words, shown):
    [cue] = srt.parse(written("srt", spoken(words, [0] * len(words))))
    assert cue.content == shown


def test_phones_lie_under_their_speakers_words(tmp_path):
    def word(text, start, speaker):
        phones = tuple(Phone(x, start + at / 4, start + at / 4 + 0.25) for at, x in enumerate(text))
        return Word(text, start, phones[-1].end, 1, phones, speaker=speaker)

    transcript = Transcript(
        "", [word("ʃi", 0.5, "ana"), word("no", 1, "ben"), word("a", 2, "ana")], 3
    )
    for name in ("textgrid", "eaf", "json"):
        recording = Transcribed("a.wav", [transcript], aligned=True)
        (tmp_path / name).write_text(FORMATS[name].write(recording), "utf-8")
    expected = [(0.5, 0.75, "ʃ"), (0.75, 1, "i"), (2, 2.25, "a")]

    grid = textgrid.openTextgrid(tmp_path / "textgrid", includeEmptyIntervals=False)
    assert grid.tierNames == ("ana - words", "ana - phones", "ben - words", "ben - phones")
    assert list(map(tuple, grid.getTier("ana - phones").entries)) == expected
    document = pympi.Eaf(str(tmp_path / "eaf"), suppress_version_warning=True)
    found = document.get_annotation_data_for_tier("phones@ana")
    assert [(a / 1000, b / 1000, text) for a, b, text in found] == expected
    assert document.get_parameters_for_tier("phones@ben")["PARENT_REF"] == "words@ben"
    first = json.loads((tmp_path / "json").read_text("utf-8"))["words"][0]
    assert [(x["start"], x["end"], x["phone"]) for x in first["phones"]] == expected[:2]
