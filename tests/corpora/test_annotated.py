"""Recordings beside ELAN, Praat and subtitle files."""

import shutil
from pathlib import Path

import pytest

from ctcasr import InputError, load_corpus
from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.writers.formats import FORMATS, Transcribed

TIMES = {1: 1000, 2: 3000, 3: 2500, 4: 5000, 5: None, 6: 2000}


def timed(id_, first, last, text):
    slots = f'TIME_SLOT_REF1="ts{first}" TIME_SLOT_REF2="ts{last}"'
    return f'<ALIGNABLE_ANNOTATION ANNOTATION_ID="a{id_}" {slots}>', text, "</ALIGNABLE_ANNOTATION>"


def referring(id_, parent, text, previous=None):
    links = f'ANNOTATION_REF="a{parent}"' + f' PREVIOUS_ANNOTATION="a{previous}"' * bool(previous)
    return f'<REF_ANNOTATION ANNOTATION_ID="a{id_}" {links}>', text, "</REF_ANNOTATION>"


def tier(name, *annotations, kind="default", who=""):
    inside = "".join(
        f"<ANNOTATION>{start}<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>{end}</ANNOTATION>"
        for start, text, end in annotations
    )
    return (
        f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="{kind}" PARTICIPANT="{who}">{inside}</TIER>'
    )


def write_eaf(path, *tiers, media=""):
    values = {id_: "" if time is None else f'TIME_VALUE="{time}"' for id_, time in TIMES.items()}
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{id_}" {x}/>' for id_, x in values.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"><HEADER>{media}</HEADER>'
        f"<TIME_ORDER>{slots}</TIME_ORDER>{''.join(tiers)}</ANNOTATION_DOCUMENT>",
        encoding="utf-8",
    )


def listed(root, **settings):
    corpus = load_corpus(root, dev_fraction=0, **settings)
    return [(x.start, x.end, x.text, x.speaker) for x in corpus.split("all")]


@pytest.fixture
def interlinear(tmp_path):
    """As field linguists lay it out: only the reference tiers have times."""
    write_eaf(
        tmp_path / "story.eaf",
        tier("ref@Ana", timed(1, 1, 2, "story.001")),
        tier("ref@Ben", timed(2, 3, 4, "story.002")),
        tier("tx@Ana", referring(3, 1, "ŋa  kɔ &amp;\nma")),
        tier("tx@Ben", referring(4, 2, "ee")),
        tier("ft@Ana", referring(5, 3, "I went home")),
        tier("wd@Ana", referring(8, 3, "ma", 7), referring(6, 3, "ŋa"), referring(7, 3, "kɔ", 6)),
        tier("ge@Ana", referring(9, 8, "home"), referring(10, 6, "1SG"), referring(11, 7, "go")),
        tier("syl", timed(12, 5, 6, "b"), timed(13, 1, 5, "a"), timed(14, 6, 2, "c")),
        tier("empty", timed(15, 1, 2, "")),
    )
    (tmp_path / "story.WAV").touch()
    return tmp_path


def test_ambiguous_tiers_are_listed_with_a_sample_of_each(interlinear):
    for settings in ({}, {"tiers": ["tx", "orth"]}):
        with pytest.raises(InputError, match=r"data\.tiers=") as refused:
            listed(interlinear, **settings)
        assert "tx: 2 annotations, such as 'ŋa kɔ & ma'" in str(refused.value)
        assert "ft: 1 annotations, such as 'I went home'" in str(refused.value)
        assert "empty" not in str(refused.value).partition("There are")[2]


@pytest.mark.parametrize("tiers", ["tx", "TX", "tx@*", ["tx@Ana", "tx@Ben"]])
def test_reference_tiers_speakers_and_overlap(interlinear, tiers):
    assert listed(interlinear, tiers=tiers) == [(1, 3, "ŋa kɔ & ma", "Ana"), (2.5, 5, "ee", "Ben")]
    corpus = load_corpus(interlinear, tiers=tiers, dev_fraction=0)
    assert corpus["train"][0].audio == str(interlinear / "story.WAV")
    assert "overlap another" in corpus.notes[-1]
    assert "story-00002500" in corpus.notes[-1]


def test_subdivisions_are_joined_in_their_order(interlinear):
    assert listed(interlinear, tiers="wd") == [(1, 3, "ŋa kɔ ma", "Ana")]
    assert listed(interlinear, tiers="ge") == [(1, 3, "1SG go home", "Ana")]
    assert listed(interlinear, tiers="syl") == [(1, 2, "a b", None), (2, 3, "c", None)]


def test_a_tier_for_each_participant_needs_no_setting(tmp_path):
    write_eaf(
        tmp_path / "test" / "a.eaf",
        tier("A", timed(1, 1, 6, "one"), who="ana"),
        tier("B", timed(2, 3, 4, "two"), who="ben"),
    )
    assert listed(tmp_path) == [(1, 2, "one", "ana"), (2.5, 5, "two", "ben")]
    assert list(load_corpus(tmp_path)) == ["test"]


@pytest.mark.parametrize(
    ("link", "file"),
    [
        (
            'MEDIA_URL="file:///C:/x/é 1%.wav" RELATIVE_MEDIA_URL="../media/é 1%.wav"',
            "media/é 1%.wav",
        ),
        ('MEDIA_URL="file:///C:/x/b.wav" RELATIVE_MEDIA_URL="file:/../media/b.wav"', "media/b.wav"),
        ('MEDIA_URL="file:///Users/x/my%20tape.wav"', "notes/my tape.wav"),
        ('MEDIA_URL="file:///Users/x/tape.wav"', "notes/tape.flac"),
        ('MEDIA_URL="{root}/media/c.mp3"', "media/c.mp3"),
    ],
)
def test_linked_media_and_its_offset(tmp_path, link, file):
    media = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///film.mp4" MIME_TYPE="video/mp4"/>'
    link = link.format(root=tmp_path.as_uri())
    media += f'<MEDIA_DESCRIPTOR {link} MIME_TYPE="audio/x-wav" TIME_ORIGIN="500"/>'
    write_eaf(tmp_path / "notes" / "a.eaf", tier("A", timed(1, 1, 2, "one")), media=media)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    for name in (file, "notes/film.mp4"):
        (tmp_path / name).touch()
    [utterance] = load_corpus(tmp_path / "notes", dev_fraction=0)["train"]
    assert (utterance.audio, utterance.start, utterance.end) == (str(tmp_path / file), 1.5, 3.5)


@pytest.mark.parametrize("name", ["long-utf8", "long-utf16", "short-utf16"])
def test_textgrids_that_praat_wrote(tmp_path, name):
    shutil.copy(Path(__file__).parent / "praat" / f"{name}.TextGrid", tmp_path)
    expected = [(0.00005, 1.5, 'ŋa "ma˥˩" kɔ', None), (2.25, 4, "two lines", None)]
    assert listed(tmp_path, tiers="orth") == expected
    with pytest.raises(InputError, match=r"(?s)orth: 2.*gloss: 1 annotations, such as '1SG go'$"):
        listed(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_subrip(tmp_path, encoding):
    cues = "1\n00:00:01,000 --> 00:00:02,500\n{\\an8}<i>Två</i> <unk>\nrader\n\n"
    cues += "2\n01:00:00,000 --> 01:00:01,000\nin\n1984\n"
    (tmp_path / "a.srt").write_text(cues, encoding, newline="\r\n")
    assert listed(tmp_path) == [(1, 2.5, "Två <unk> rader", None), (3600, 3601, "in 1984", None)]


def test_webvtt_with_notes_names_and_voices(tmp_path):
    cues = "WEBVTT\n\nintro\n00:01.000 --> 00:02.000 align:left\n<v.loud Ana Lee>a &lt; b\n42\n\n"
    cues += "NOTE check this\n\nnext\n00:03.000 --> 00:04.000\n<v Ben><c.x>c</c><00:03.500> d</v>\n"
    (tmp_path / "a.vtt").write_text(cues)
    assert listed(tmp_path) == [(1, 2, "a < b 42", "Ana Lee"), (3, 4, "c d", "Ben")]


def test_several_files_for_one_recording(tmp_path):
    for name in ("a.wav", "a.en.srt", "a.fr.srt"):
        (tmp_path / name).write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{name}\n")
    with pytest.raises(InputError, match=r"(?s)en: 1.*fr: 1"):
        listed(tmp_path)
    assert listed(tmp_path, tiers="fr") == [(1, 2, "a.fr.srt", None)]
    write_eaf(tmp_path / "a.eaf", tier("fr", timed(1, 1, 2, "corrected")))
    assert listed(tmp_path, tiers="fr") == [(1, 3, "corrected", None)]


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.eaf", b"<ANNOTATION_DOC", "cannot be read"),
        ("a.TextGrid", b"ooBinaryFile\x08TextGrid", "save it again as text"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\né".encode("latin-1"), "not UTF-8"),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n0:3 --> 0:4\nb\n", "times of a cue"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content, says):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{says}"):
        listed(tmp_path)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("channel", [None, 2])
def test_a_draft_is_trained_on_as_it_is(tmp_path, aligned, channel):
    spans = {
        "unsaid": (0, 0),
        "<a&b>": (1, 1.4),
        "ኢትዮጵያ": (1.5, 2),
        '"c"\x01': (2.6, 3),
        "d": (9, 9),
    }
    words = [Word(word, *span, 0.5) for word, span in spans.items()]
    (audio := tmp_path / "my é#1.wav").touch()
    channels = [Transcript("", words, 9, channel or 1)]
    (tmp_path / "drafts").mkdir()
    draft = FORMATS["eaf"].write(Transcribed(str(audio), channels, bool(channel), aligned))
    (tmp_path / "drafts" / "a.eaf").write_text(draft, "utf-8")
    found = load_corpus(tmp_path / "drafts", dev_fraction=0)["train"]
    assert [(x.start, x.end, x.text) for x in found] == [
        (0, 2.25, "unsaid <a&b> ኢትዮጵያ"),
        (2.35, 9, '"c"\ufffd d'),
    ]
    assert {(x.audio, x.channel, x.speaker) for x in found} == {(str(audio), channel, None)}
    if aligned:
        assert listed(tmp_path / "drafts", tiers="words")[1] == (1.5, 2, "ኢትዮጵያ", None)


@pytest.mark.parametrize(
    "files",
    [
        [[("ana@tx", ""), ("ana@ft", "")]],
        [[("Amharic", "ana"), ("English", "translator")]],
        [[("tx", "")], [("ft", "")]],
    ],
)
def test_a_translation_is_never_taken_without_asking(tmp_path, files):
    for number, tiers in enumerate(files):
        made = (tier(name, timed(n, 1, 2, "x"), who=who) for n, (name, who) in enumerate(tiers))
        write_eaf(tmp_path / f"{number}.eaf", *made)
    with pytest.raises(InputError, match="Which of them hold what is said"):
        listed(tmp_path)


def test_doubts_about_which_recording_is_meant(tmp_path):
    for name in ("s1.wav", "s2.wav", "s3.wav", "day 2/s1.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    media = f'<MEDIA_DESCRIPTOR MEDIA_URL="{(tmp_path / "day 2/s1.wav").as_uri()}"/>'
    write_eaf(tmp_path / "s2.eaf", tier("A", timed(1, 1, 2, "x")), media=media)
    corpus = load_corpus(tmp_path, dev_fraction=0)
    assert corpus["train"][0].audio == str(tmp_path / "day 2/s1.wav")
    assert corpus.notes[1].endswith("link to another use the link: s2.eaf.")
    assert corpus.notes[2].endswith("no file transcribes are left out: s1.wav, s2.wav, s3.wav.")


def test_what_the_libraries_alone_would_misread(tmp_path):
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:02.000\n \none\n \ntwo\n")
    assert listed(tmp_path) == [(1, 2, "one two", None)]
    (tmp_path / "a.vtt").unlink()
    for name, encoding in {"long-utf8": "utf-8", "short-utf16": "utf-16"}.items():
        grid = (Path(__file__).parent / "praat" / f"{name}.TextGrid").read_text(encoding)
        grid = grid.replace("two", "item [noise]").replace("xmin = 5e-05", "xmin = -0.5")
        (tmp_path / "a.TextGrid").write_text(grid.rstrip(), "utf-8")
        first, second = listed(tmp_path, tiers="orth")
        assert (round(first[0], 3), second[2]) == (0, "item [noise] lines")
