"""A column that looks as if it mattered is used or asked about."""

import shlex

import pytest
from commands import ctcasr

from ctcasr.corpora.read.formats.manifest import read_manifest
from ctcasr.corpora.split_names import UNNAMED
from ctcasr.errors import InputError


@pytest.fixture
def read(tmp_path):
    """The splits of two rows of one recording, with more columns."""

    def splits(names, first, second, **columns):
        path = tmp_path / "sheet.csv"
        path.write_text(f"audio,text,{names}\na.wav,one,{first}\na.wav,two,{second}\n", "utf-8")
        return read_manifest(path, columns).splits

    return splits


def spans(splits):
    return [(each.start, each.end) for each in splits[UNNAMED]]


@pytest.mark.parametrize(
    ("names", "first", "second"),
    [
        ("begin,end", "0.5,2", "2,61"),
        ("start_time,end_time", "0.5,2", "2,61"),
        ("Start (s),End (s)", "0.5,2", "2,61"),
        ("startTime,stopTime", "0:00.5,0:02", "0:02,1:01"),
        ("tmin,tmax", "0.5 s,2 s", "2000 ms,61s"),
        ("onset,offset", "0.5,2", "2,61"),
        ("onset_s,offset_s", "0.5,2", "2,61"),
        ("start_ms,end_ms", "500,2000", "2000,61000"),
        ("start_ms,end_ms", '500,"2,000.0"', '"2.000,0",61 000'),
        ("start,Duration [ms]", "0.5,1500", "2,59000"),
        ("offset_sec,dur", "0.5,1.5", "2,59"),
        ("start (mm:ss),end (mm:ss)", "00:00:00.5,00:02:00", "00:02:00,01:01:00"),
        (
            "Begin Time - PAL,Begin Time - msec,Begin Time - ss.msec,End Time - hh:mm:ss.ms",
            "00:00:00:12,500,0.5,00:00:02.000",
            "00:00:02:00,2000,2.0,00:01:01.000",
        ),
    ],
)
def test_times_by_other_names(read, names, first, second):
    assert spans(read(names, first, second)) == [(0.5, 2), (2, 61)]


@pytest.mark.parametrize(
    ("names", "first", "second", "question"),
    [
        ("from,to", "0,2", "2,5", "'from' may be the start.*data.columns.start=from"),
        ("start,length", "0,2", "2,3", "'length' may be the duration"),
        ("orig_start,orig_end", "0,2", "2,5", "'orig_start' may be the start"),
        ("start_sample,end_sample", "0,8000", "8000,9000", "convert it to seconds"),
        ("onset,begin,end", "0,0,2", "2,2,5", "both 'onset' and 'begin'"),
        ("inicio,fin", "0,2", "2,5", "several rows name one recording.*start=inicio"),
        ("time", "0:00-0:02", "0:02-0:05", "several rows name one recording"),
        ("start", "0", "2", "line 2: it has a start but no end"),
        ("start,end", "00:00:00,00:05:00", ",", "line 2: its end could be at 300 s or at 5 s"),
        ("start,end", "0,3.5", "3.5,0:05:00", "line 3: its end could be at 300 s or at 5 s"),
        ("start,end", "0:05:00,0:00:07.5", ",", "line 2: its start could be at 300 s or at 5 s"),
        ("start,duration", "0:05:00,2", "0:09:00,2", "its start could be at 300 s or at 5 s"),
        ("usage", "train", "Test", "'usage' may be the split"),
        ("is_test", "False", "True", "'is_test' seems to mark a split"),
        ("user_id", "ana", "ben", "'user_id' may be the speaker"),
        ("chan", "A", "B", "'chan' may be the channel"),
    ],
)
def test_what_is_unclear_is_asked(read, names, first, second, question):
    with pytest.raises(InputError, match=question):
        read(names, first, second)


def test_either_answer_is_taken(read):
    table = "from,to", "0,2", "2,5"
    assert spans(read(*table, start="from", end="to")) == [(0, 2), (2, 5)]
    assert spans(read(*table, start="none")) == [(0, None), (0, None)]
    assert spans(read("begin,stop", "0,2", "2,5", start="none")) == [(0, None), (0, None)]


def test_the_suggested_setting_can_be_pasted(tmp_path):
    (path := tmp_path / "a.csv").write_text("audio,text,Who (name)\na.wav,one,ana\n")
    asked = " ".join(ctcasr("check", f"data.root={path}").stderr.split())
    (setting,) = shlex.split(asked.partition("If it is, add ")[2].partition(". If not")[0])
    answered = ctcasr("check", f"data.root={path}", setting)
    assert "a.wav does not exist" in answered.stdout + answered.stderr


def test_whole_minutes_stand_where_nothing_else_fits(read):
    assert spans(read("start,end", "0:04:57,0:05:00", "0:05:00,0:05:03")) == [
        (297, 300),
        (300, 303),
    ]
    assert spans(read("start,end (hh:mm:ss)", "0,0:05:00", ",")) == [(0, 300), (0, None)]


def test_speakers_splits_and_sides_by_other_names(read):
    found = read("Participant,subset,channel", "ana,Train,left", "ben,test,R")
    assert {name: (x.speaker, x.channel) for name, (x,) in found.items()} == {
        "train": ("ana", 1),
        "test": ("ben", 2),
    }


@pytest.mark.parametrize(
    ("names", "first", "second"),
    [
        ("from,to,start_date", "en,de,2024-05-01", "en,fr,2024-05-02"),
        ("speaker_age,num_speakers,channels,channel_id", "31,1,2,UCx", "31,1,2,UCy"),
        ("utt,source", "train_01,x/train/a.wav", "train_02,x/train/a.wav"),
        ("n,subset,set,duration_ms", "1,clean,a,900", "2,other,b,900"),
    ],
)
def test_other_columns_are_ignored(read, names, first, second):
    found = read(names, first, second)[UNNAMED]
    assert [(x.start, x.end, x.speaker, x.channel) for x in found] == [(0, None, None, None)] * 2
