"""ELAN documents: where each annotation lies, and the drafts that we write."""

import os
import shutil
from pathlib import Path

import pytest
import soundfile
from commands import ctcasr

from ctcasr import InputError
from ctcasr.corpora.read.annotations.tiers import read_document
from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.writers.formats import FORMATS, Transcribed

SAID = [Transcript("one", [Word("one", 0.5, 1, 0.9)], 2)]


def annotation(name, text, *links):
    """Two links are time slots. One is "parent" or "parent after sibling"."""
    if len(links) == 2:
        kind, where = "ALIGNABLE", 'TIME_SLOT_REF1="{}" TIME_SLOT_REF2="{}"'.format(*links)
    else:
        parent, _, previous = links[0].partition(" after ")
        kind, where = "REF", f'ANNOTATION_REF="{parent}"'
        where += f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return (
        f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="{name}" {where}>'
        f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
    )


@pytest.fixture
def read(tmp_path):
    """A slot named by a number has that time in seconds. "wd<tx" is a tier and its parent."""

    def write_and_read(slots, tiers):
        xml = "<ANNOTATION_DOCUMENT><HEADER/><TIME_ORDER>"
        for slot in slots.split():
            value = f'TIME_VALUE="{slot}000"' if slot.isdigit() else ""
            xml += f'<TIME_SLOT TIME_SLOT_ID="{slot}" {value}/>'
        xml += "</TIME_ORDER>"
        for names, annotations in tiers.items():
            name, _, parent = names.partition("<")
            xml += f'<TIER TIER_ID="{name}"' + (f' PARENT_REF="{parent}">' if parent else ">")
            xml += "".join(annotation(text, text, *links) for text, *links in annotations)
            xml += "</TIER>"
        (tmp_path / "a.eaf").write_text(xml + "</ANNOTATION_DOCUMENT>")
        return {tier.name: tier for tier in read_document(tmp_path / "a.eaf").tiers}

    return write_and_read


def test_a_subdivision_of_an_unaligned_subdivision(read):
    tiers = read(
        "1 p q r 4 5 s 7",
        {
            "ge<mb": [("G2", "m2"), ("G1", "m1"), ("G5", "m5")],
            "mb<wd": [("m1", 1, "p"), ("m2", "p", "q"), ("m5", "s", 7)],
            "wd<tx": [("w1", 1, "q"), ("w2", "q", 4), ("w3", 5, "s"), ("w4", "s", 7)],
            "tx": [("first", 1, 4), ("second", 5, 7)],
        },
    )
    assert tiers["tx"].annotations == [(1, 4, "first"), (5, 7, "second")]
    assert tiers["wd"].annotations == [(1, 4, "w1 w2"), (5, 7, "w3 w4")]
    assert tiers["mb"].annotations == [(1, 4, "m1 m2"), (5, 7, "m5")]
    assert tiers["ge"].annotations == [(1, 4, "G1 G2"), (5, 7, "G5")]
    assert not any(tier.fault for tier in tiers.values())


def test_parts_with_slots_of_their_own_lie_within_their_parent(read):
    parts = [("a", "p", "q"), ("b", "r", "s"), ("c", 3, "t"), ("d", "u", 6), ("e", "v", "w")]
    tiers = read("1 p q r s 3 t 4 u 6 v w 7", {"tx": [("x", 1, 4), ("y", 4, 7)], "wd<tx": parts})
    assert tiers["wd"].annotations == [(1, 3, "a b"), (3, 4, "c"), (4, 6, "d"), (6, 7, "e")]


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("bad", [("lost", 3, "p")]),
        ("bad", [("lost", "p", "p")]),
        ("bad", [("lost", 3, "absent")]),
        ("bad<tx", [("lost", "p", "q")]),
        ("bad<tx", [("lost", "absent")]),
        ("bad<tx", [("lost", "lost")]),
        ("bad<tx", [("lost", "y"), ("b", "y after lost"), ("c", "y after lost")]),
        ("bad<tx", [("lost", "y after too"), ("too", "y after lost")]),
    ],
)
def test_a_fault_is_its_own_tiers_alone(read, name, lost):
    kept = ("kept", "x") if len(lost[0]) == 2 else ("kept", 1, 2)
    tiers = read("1 2 3 4 p q", {"tx": [("x", 1, 2), ("y", 3, 4)], name: [kept, *lost]})
    assert (tiers["tx"].annotations, tiers["tx"].fault) == ([(1, 2, "x"), (3, 4, "y")], None)
    assert tiers["bad"].annotations == [(1, 2, "kept")]
    assert "(lost 'lost'" in tiers["bad"].fault


def test_a_chain_of_words_may_run_on_from_one_parent_to_the_next(read):
    words = [("a", "x"), ("c", "y after b"), ("b", "y after a")]
    tiers = read("1 2 3", {"tx": [("x", 1, 2), ("y", 2, 3)], "wd<tx": words})
    assert (tiers["wd"].annotations, tiers["wd"].fault) == ([(1, 2, "a"), (2, 3, "b c")], None)


def test_an_id_that_two_tiers_use_means_the_one_in_the_parent(read):
    tiers = read("1 2 3 4", {"a": [("x", 1, 2)], "b": [("x", 3, 4)], "c<a": [("y", "x")]})
    assert tiers["c"].annotations == [(1, 2, "y")]


def test_a_tier_that_is_its_own_ancestor_is_named(read):
    with pytest.raises(InputError, match="depends on itself"):
        read("", {"a<b": [], "b<a": []})


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("my é#1 100%.WAV", "audio/x-wav"),
        ("a&b.mp3", "audio/*"),
        ("a.m4a", "audio/*"),
        ("a.flac", "audio/*"),
        ("a.mp4", "video/mp4"),
        ("a.mkv", "video/*"),
    ],
)
def test_a_draft_links_to_its_recording_as_elan_does(tmp_path, name, kind):
    pympi = pytest.importorskip("pympi")
    (tmp_path / name).touch()
    draft = Transcribed(str(tmp_path / name), SAID, folder=tmp_path)
    (tmp_path / "a.eaf").write_text(FORMATS["eaf"].write(draft), "utf-8")
    assert pympi.Eaf(tmp_path / "a.eaf", suppress_version_warning=True).media_descriptors == [
        {
            "MEDIA_URL": f"{tmp_path.as_uri()}/{name}",
            "RELATIVE_MEDIA_URL": f"./{name}",
            "MIME_TYPE": kind,
        }
    ]


@pytest.mark.parametrize(
    "name",
    ["a%20b.wav", *(pytest.param(x, marks=pytest.mark.posix) for x in ("a\\b.wav", "a\x01.wav"))],
)
def test_training_finds_a_recording_with_an_odd_name(tmp_path, name):
    (tmp_path / name).touch()
    draft = FORMATS["eaf"].write(Transcribed(str(tmp_path / name), SAID))
    (tmp_path / "a.eaf").write_text(draft, "utf-8")
    [(places, _)] = read_document(tmp_path / "a.eaf").media
    assert next(filter(os.path.isfile, places)) == tmp_path / name


@pytest.mark.parametrize(
    ("tier", "below"), [(None, "words"), ("tx@ana", "words@ana"), ("words", "word-times")]
)
def test_the_tier_of_words_has_a_name_of_its_own(tmp_path, tier, below):
    draft = FORMATS["eaf"].write(Transcribed("-", SAID, aligned=True, tier=tier))
    (tmp_path / "a.eaf").write_text(draft, "utf-8")
    names = [each.name for each in read_document(tmp_path / "a.eaf").tiers]
    assert names == [tier or "transcription", below]


def test_drafts_take_a_tier_and_move_with_their_recordings(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("field/new/day 1").mkdir(parents=True)
    soundfile.write("field/new/day 1/a.wav", [0.0] * 8000, 16000)
    command = "transcribe", f"model={tiny_run}", "field/new", "tier=tx@ana", "out=field/drafts"
    assert "eaf or textgrid" in ctcasr(*command, "format=srt").stderr
    assert ctcasr(*command, "format=eaf").status == 0
    shutil.move("field", "moved")
    draft = Path("moved/drafts/day 1/a.eaf")
    assert 'TIER_ID="tx@ana"' in draft.read_text("utf-8")
    assert read_document(draft).media[0][0][0] == Path("moved/new/day 1/a.wav")
