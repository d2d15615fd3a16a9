"""Folders of recordings: files that cannot be used, rival files, folders' names, data.exclude."""

import os
from pathlib import Path

import pytest
from fake_timit import make_timit

from ctcasr import InputError
from ctcasr.corpora.read.sources import read_sources
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.split_names import UNNAMED

DATA = os.environ.get("CTCASR_DATA")


def srt(*texts, start=0):
    """A cue of two seconds for each."""
    return "".join(
        f"{n + 1}\n00:00:{start + 2 * n:02},000 --> 00:00:{start + 2 * n + 2:02},000\n{text}\n\n"
        for n, text in enumerate(texts)
    )


def eaf(*texts, media="", tier="tx", start=0):
    times = enumerate(range(1000 * start, 1000 * (start + 2 * len(texts)) + 1, 2000))
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{x}"/>' for n, x in times)
    said = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{n}" '
        f'TIME_SLOT_REF2="t{n + 1}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for n, text in enumerate(texts)
    )
    link = media and f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///gone/{media}" MIME_TYPE="audio/x-wav"/>'
    return (
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"><HEADER>{link}</HEADER>'
        f'<TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="{tier}" LINGUISTIC_TYPE_REF="x">{said}'
        "</TIER></ANNOTATION_DOCUMENT>"
    )


def pairs(*stems):
    return {f"{stem}.{suffix}": stem for stem in stems for suffix in ("wav", "txt")}


@pytest.fixture
def read(tmp_path):
    def written(files, root="", **settings):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_sources([str(tmp_path / root)], DataSettings(**settings))[0]

    return written


def texts(found):
    return [each.text for split in found.splits.values() for each in split]


def unusable(found):
    return {Path(each.file).name: (each.utterances, each.seconds) for each in found.unusable}


def test_a_broken_file_costs_only_itself(read):
    files = pairs("a", "b") | {"b.txt": "é".encode("latin-1"), "c.wav": "", "c.eaf": "<ANNO"}
    found = read(files | {"d.wav": "", "d.eaf": eaf("one", "two")})
    assert texts(found) == ["a", "one", "two"]
    assert unusable(found) == {"b.txt": (1, None), "c.eaf": (None, None)}
    assert found.lost_share == 2 / 4
    told = "\n".join([*found.notes, *map(str, found.unusable)])
    assert [told.count(x) for x in ("b.txt", "c.eaf", "b.wav", "c.wav")] == [1, 1, 0, 0]


def test_a_missing_recording_is_one_fault(read, tmp_path):
    found = read(pairs("c/a") | {"c/all.eaf": eaf(*"xyz", media="tape.wav")}, "c")
    assert (texts(found), unusable(found), found.lost_share) == (["c/a"], {"all.eaf": (3, 6)}, 0)
    assert "tape.wav does not exist" in found.unusable[0].cause
    found = read({"tapes/tape.wav": ""}, "c", audio_root=str(tmp_path / "tapes"))
    assert (texts(found), found.unusable) == (["c/a", *"xyz"], [])
    assert found.splits[UNNAMED][1].audio == str(tmp_path / "tapes/tape.wav")


def test_a_corpus_that_has_mostly_moved_counts_as_lost(read):
    found = read({"a.wav": ""} | {f"{name}.eaf": eaf(name) for name in "abcd"})
    assert (texts(found), found.lost_share) == (["a"], 3 / 4)
    assert "data.audio_root" in found.notes[1]


def test_a_missing_recording_of_kaldi_is_one_fault(read):
    segments = "a r1 0 1\nb r2 0 2\nc r2 2 5"
    files = {"wav.scp": "r1 1.wav\nr2 2.wav", "segments": segments, "text": "a A\nb B\nc C"}
    found = read(files | {"1.wav": ""})
    assert (texts(found), unusable(found)) == (["A"], {"2.wav": (2, 5)})


def test_of_doubled_files_the_fullest_is_used(read):
    files = {"a.wav": "", "a.eaf": eaf("one"), "a new.eaf": eaf("won", "two", media="a.wav")}
    found = read(files)
    assert (texts(found), unusable(found)) == (["won", "two"], {"a.eaf": (1, 2)})
    assert "a new.eaf annotates the same stretch" in found.unusable[0].cause
    assert texts(read({}, exclude=["* new.eaf"])) == ["one"]
    found = read({"a.eaf": eaf("one", "two")})
    assert (texts(found), list(unusable(found))) == (["one", "two"], ["a new.eaf"])


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"text": "later", "start": 2}, ["one", "later"]),
        ({"text": "hm", "tier": "tx@ben"}, ["one", "hm"]),
        ({"text": "One.", "tier": "tx@draft"}, ["one"]),
    ],
)
def test_files_for_other_stretches_or_voices_are_not_doubles(read, other, expected):
    second = eaf(other.pop("text"), media="a.wav", **other)
    assert texts(read({"a.wav": "", "a.eaf": eaf("one"), "b.eaf": second})) == expected


@pytest.mark.parametrize("tiers", [None, ["tx"]])
def test_notes_hide_no_annotations_and_annotations_no_texts(read, tiers):
    said = ["the first sentence of the story", "and this is what came after it"]
    files = {f"{name}.eaf": eaf(*said) for name in "ab"} | pairs("a", "b", "c")
    found = read(files | {"a.txt": "Windy day.", "b.txt": "Ask Ana."}, tiers=tiers)
    assert texts(found) == ["c", *said, *said]
    assert any(note.endswith("annotates their recording: a.txt, b.txt.") for note in found.notes)


def test_a_draft_never_replaces_a_transcript_unasked(read):
    found = read({"a.wav": "", "a.txt": "We went home then.", "a.srt": srt("we want home", "then")})
    assert texts(found) == ["We went home then."]
    assert "a.srt" in found.notes[0]
    assert texts(read({}, tiers=["subtitles"])) == ["we want home", "then"]
    with pytest.raises(InputError, match=r"different words.*exclude=\[\*\.srt\]"):
        read({"a.srt": srt("ui uen om den")})
    assert texts(read({}, exclude=["*.srt"])) == ["We went home then."]
    assert texts(read({}, exclude=["*.txt"])) == ["ui uen om den"]


def test_the_same_words_are_taken_in_phrases_but_not_one_by_one(read):
    files = {"a.wav": "", "a.txt": "We went. It rained."}
    assert texts(read(files | {"a.srt": srt("We went.", "It rained.")}))[0] == "We went."
    assert texts(read({"a.srt": srt("we", "went", "it", "rained")})) == [files["a.txt"]]


def test_names_that_nearly_agree(read, tmp_path):
    files = {"e\u0301.wav": "", "é.txt": "accent", "1.wav": "", "1.mp3": ""}
    found = read(files | {"1.wav.txt": "wave", "1.mp3.txt": "mpeg"})
    assert [each.id for each in found.splits[UNNAMED]] == ["1.mp3", "1.wav", "e\u0301"]
    assert texts(found) == ["mpeg", "wave", "accent"]
    found = read(pairs("case/A", "case/a"), "case")
    assert len(texts(found)) == len(list(tmp_path.glob("case/*.wav")))  # 1 where case is folded


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        ("1/1 2/2", [(UNNAMED, None)] * 2),
        ("u1/x u2/x u3/x", [(UNNAMED, None)] * 3),
        ("ana/1/1 ana/2/2 ben/1", [(UNNAMED, "ana"), (UNNAMED, "ana"), (UNNAMED, "ben")]),
        ("Devon/1 test-clean/ana/1", [(UNNAMED, "Devon"), ("test-clean", "ana")]),
        ("1 held_out/1", [(UNNAMED, None), ("test", None)]),
        ("data/test/1 data/train/1", [("test", None), ("train", None)]),
        ("ana/test/1 ben/train/1", [("test", "ana"), ("train", "ben")]),
    ],
)
def test_splits_and_speakers_from_folders(read, stems, expected):
    found = read(pairs(*stems.split())).splits
    places = {x.id: (name, x.speaker) for name, split in found.items() for x in split}
    assert [places[stem] for stem in stems.split()] == expected


def test_a_link_does_not_hide_the_test_folder(read, tmp_path):
    (tmp_path / "extra").symlink_to("test")
    assert [each.id for each in read(pairs("test/1")).splits["test"]] == ["test/1"]


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("old", ["old/a", "ana/old/b"]),
        ("OLD/", ["old/a", "ana/old/b"]),
        ("ana/*.txt", ["ana/a"]),
        ("ana/**/*.wav", ["ana/a", "ana/old/b"]),
        ("?.wav", ["old/a", "ana/a", "ana/old/b"]),
        ("[b-c].*", ["ana/old/b"]),
        ("take [1].wav", ["older/take [1]"]),
        (".\\ana\\old", ["ana/old/b"]),
        ("{root}/old", ["old/a"]),
    ],
)
def test_exclude_patterns(read, tmp_path, pattern, left_out):
    stems = {"old/a", "ana/a", "ana/old/b", "older/take [1]", "kept"}
    found = read(pairs(*stems), exclude=[pattern.format(root=tmp_path)])
    assert stems - set(texts(found)) == set(left_out)
    assert "data.exclude leaves out" in found.notes[-1]


def test_an_idle_pattern_is_refused_and_the_roots_own_path_is_not_matched(read):
    for pattern in ("odl", "corpus"):
        with pytest.raises(InputError, match=f"'{pattern}' matches no file"):
            read(pairs("corpus/old/a", "corpus/b"), "corpus", exclude=[pattern])


def test_what_is_excluded_is_not_opened(read, tmp_path):
    found = read(pairs("a/1") | {"a/2.eaf": "<"}, "a", exclude=["2.eaf"])
    assert (texts(found), found.unusable) == (["a/1"], [])
    found = read({"l/1/2/1-2.trans.txt": "1-2-0 A", "l/3/4/3-4.trans.txt": "?"}, "l", exclude=["3"])
    assert (texts(found), found.unusable) == (["A"], [])
    kaldi = {"k/train/wav.scp": "a a.wav", "k/train/text": "a A", "k/test/wav.scp": "b x |"}
    assert texts(read(kaldi, "k", exclude=["test"])) == ["A"]
    make_timit(tmp_path / "t")
    found = read({"t/TRAIN/DR1/FCJF0/SX37.PHN": "?"}, "t", exclude=["fcjf0/sx37.phn", "dr2"])
    assert ([each.id for each in found.splits["train"]], found.unusable) == (["fcjf0_si1027"], [])


def test_a_manifests_rows_are_excluded_by_their_audio(read):
    found = read({"m.csv": "audio,text\nx/a.wav,a\ny/b.wav,b\n"}, "m.csv", exclude=["x"])
    assert texts(found) == ["b"]
    assert "1 utterances, by their audio" in found.notes[0]


@pytest.mark.skipif(not DATA, reason="CTCASR_DATA is not set")
def test_killkan_as_it_is_published():
    [found] = read_sources([f"{DATA}/kichwa-as-published"], DataSettings(tiers=["default"]))
    assert (len(texts(found)), len(found.unusable), found.lost_share) == (50, 4, 0)
    assert unusable(found)["Chapter4.eaf"][0] == 157
