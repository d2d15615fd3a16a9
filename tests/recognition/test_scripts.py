"""Transcripts as people write them, aligned to a model that hears whatever is planted."""

import json
from itertools import accumulate

import pympi
import pytest
import srt
from planted import manifest, planted, starts, written
from praatio import textgrid

from ctcasr import InputError
from ctcasr.recognition import word_breaks

pytestmark = pytest.mark.filterwarnings("error")

SAID = "we left early so it seems to me are you sure"
TURNS = ["We left early.", "So it seems to me.", "Are you sure?"]
SCRIPT = "ANNA: We left early. [laughter]\nBEN: (coughs) So it seems to me.\nANNA: Are you sure?"


def aligned(text, said=SAID, **options):
    recognizer, audio = planted(said, **options)
    return recognizer.align(audio, text, 1000)


def cues(transcript):
    return [cue.content for cue in srt.parse(written("srt", transcript))]


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("{}: {}\n", "ANNA|BEN"),
        ("{}: {} ", "ANNA|BEN"),
        ("{}: {} ", "Anna|Dr. de Vries"),
        ("{}:\t{}\r\n", "Speaker 1|Speaker 2"),
        ("{}: {}\n", "SPEAKER_00|SPEAKER_01"),
        ("{}: {}\n", "Q|A"),
        ("{}：{}\n", "张三|李四"),
        ("*{}:\t{}\n", "MOT|CHI"),
        ("**{}:** {}\n\n", "Anna|Ben"),
        ("[{}]: {}\n", "Anna|Ben"),
        (">> {}: {}\n", "ANNA|BEN"),
        ("- {}: {}\n", "Anna|Ben"),
        ("{} (laughing): {}\n", "Anna|Ben"),
        ("{} (00:12): {}\n", "Anna|Ben"),
        ("[00:01:02] {}: {}\n", "Anna|Ben"),
        ("00:01:02 {}: {}\n", "Anna|Ben"),
        ("{}:\n{}\n\n", "Anna|Ben"),
        ("{}  0:03\n{}\n\n", "Anna Lee|Ben Roy"),
        ("    {}\n  (quietly)\n{}\n\n", "ANNA|BEN"),
        ("{}. {}\n", "OPHELIA|HAMLET"),
        ("{}\t{}\n", "Anna|Ben"),
    ],
)
def test_labels_name_the_speakers_and_are_no_speech(form, names):
    names = (names.split("|") * 2)[:3]
    transcript = aligned("".join(map(form.format, names, TURNS)))
    rows = manifest(transcript)
    assert [(x["speaker"], x["text"]) for x in rows] == list(zip(names, TURNS, strict=True))
    assert [x.start for x in transcript.words][3:5] == starts(SAID, "so", "it")


@pytest.mark.parametrize(
    "aside",
    [
        "(coughs)",
        "(door slams,\nfar off)",
        "((laughs))",
        "[laughter]",
        "[MUSIC PLAYING]",
        "[inaudible 00:12]",
        "[12]",
        "<noise>",
        "{breath}",
        "*sighs*",
        "（笑）",
        "(0.5)",
        "#00:01:02-3#",
        "(Смех)",
        "(coughs) [sic]",
    ],
)
@pytest.mark.parametrize("language", [None, "en"])
def test_asides_are_no_speech(aside, language):
    text = f"{aside} So it {aside} seems to me {aside}"
    [row] = manifest(aligned(text, "so it seems to me", language=language))
    assert row["text"] == "So it seems to me"


def test_line_numbers_and_timestamps_are_no_speech():
    for text in ("1 {}\n2. {}\n3) {}", "0:00\n{}\n0:03\n{}\n0:07 {}"):
        assert cues(aligned(text.format(*TURNS), language="en")) == cues(aligned(" ".join(TURNS)))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Note: we left (very early) today", "Note: we left very early today"),
        ("NOTE: we left [very] *early* today", "NOTE: we left very *early* today"),
        ("[N]ote: we left very (early), today", "Note: we left very early, today"),
    ],
)
def test_what_looks_like_an_aside_but_is_spoken_stays(text, row):
    transcript = aligned(text, "note we left very early today")
    assert [each.word for each in transcript.words] == text.split()
    assert [(x["text"], x.get("speaker")) for x in manifest(transcript)] == [(row, None)]


def test_a_text_that_is_all_in_brackets():
    assert [each.word for each in aligned("(we left)", "we left").words] == ["(we", "left)"]
    with pytest.raises(InputError, match="only labels and asides"):
        aligned("[laughter]", "hm")


def test_a_tag_that_the_model_has_learnt_is_timed():
    tokens = [*" ab", "[noise]"]
    words = aligned("a [noise] b [cough]", ["a", " ", "[noise]", " ", "b"], tokens=tokens).words
    assert [each.word for each in words] == ["a", "[noise]", "b"]


def test_each_format_has_the_speakers(tmp_path):
    transcript = aligned(SCRIPT)
    assert cues(transcript) == SCRIPT.splitlines()
    words = json.loads(written("json", transcript))["words"]
    assert {k: words[3][k] for k in ("word", "speaker", "before")} == {
        "word": "So",
        "speaker": "BEN",
        "before": "BEN: (coughs) ",
    }
    for name in ("textgrid", "eaf"):
        (tmp_path / name).write_text(written(name, transcript), "utf-8")
    grid = textgrid.openTextgrid(tmp_path / "textgrid", includeEmptyIntervals=False)
    assert {tier.name: " ".join(x.label for x in tier.entries) for tier in grid.tiers} == {
        "ANNA - words": f"{TURNS[0]} {TURNS[2]}",
        "BEN - words": TURNS[1],
    }
    document = pympi.Eaf(str(tmp_path / "eaf"), suppress_version_warning=True)
    assert [x[2] for x in document.get_annotation_data_for_tier("transcription@BEN")] == [TURNS[1]]
    assert document.get_parameters_for_tier("words@ANNA")["PARTICIPANT"] == "ANNA"


def test_a_long_stage_direction_does_not_swamp_its_cue():
    direction = "(" + "crossing slowly from the window " * 4 + ")"
    assert cues(aligned(f"BEN: {direction} So it seems.", "so it seems")) == ["BEN: So it seems."]


@pytest.mark.parametrize(
    "text",
    [
        "one |hour—|so |what",
        "one |hour--|so |what",
        "one |hour–|so…|what",
        "one...|hour,|so;|what",
        "one/|hour.|So?|What",
        "one\u200b|hour፡|so |what",
        'one—|"hour |so"—|what',
        '"one |hour—" |so—|(what)',
        "“one |hour—”|so—|‘what’",
        'one |" hour |so " |what',
        "one |„ hour |so “ |what",
        "one |»hour« |so |« what »",
        "one — |hour . |— so |¿ what ?",
        "one |hour (...) |so |what",
    ],
)
def test_punctuation_stays_with_its_word(text):
    said = "one hour so what"
    transcript = aligned(text.replace("|", ""), said)
    assert [each.word for each in transcript.words] == [x.strip() for x in text.split("|")]
    assert [each.start for each in transcript.words] == starts(said, *said.split())
    assert cues(transcript) == [text.replace("|", "")]


def test_what_is_one_word_stays_one():
    text = "well-known don’t U.S.A. friend(s) 'tis"
    words = aligned(text, "well known dont u s a friend s tis").words
    assert [each.word for each in words] == text.split()


def test_a_line_may_begin_with_what_closes_the_last():
    assert [x.word for x in aligned("« one\n» hour «\nso »", "one hour so").words] == [
        "« one »",
        "hour",
        "« so »",
    ]


def test_chinese_quotes_and_asides():
    transcript = aligned(
        '他说："你好"（笑）他「走」了。', "他说你好他走了", tokens="他说你好走了笑"
    )
    assert [x.word for x in transcript.words] == [
        "他",
        "说：",
        '"你',
        '好"',
        "他",
        "「走」",
        "了。",
    ]
    assert cues(transcript) == ['他说："你好"（笑）他「走」了。']


# Words that any dictionary of the language has.
UNSPACED = {
    "th": "โรงเรียน อากาศ ประเทศ หนังสือ เวลา กรุงเทพ อาหาร",
    "lo": "ປະເທດ ອາຫານ ເວລາ ຄອບຄົວ ພາສາ",
    "km": "ប្រទេស អាហារ គ្រួសារ សៀវភៅ ខ្ញុំ",
    "my": "မြန်မာ ကျွန်တော် မိသားစု စာအုပ် ကျောင်း",
}


@pytest.mark.parametrize("language", UNSPACED)
@pytest.mark.parametrize("source", ["text", "letters", "phrases"])
def test_subtitles_of_unspaced_scripts_break_between_words(language, source):
    pytest.importorskip("icu4py")
    words = UNSPACED[language].split() * 8
    text = "".join(words)
    tokens = "".join(sorted({*text})) + " " * (source == "phrases")
    recognizer, audio = planted(text, tokens=tokens)
    if source == "text":
        transcript = recognizer.align(audio, text, 1000)
    else:
        transcript = recognizer.transcribe(audio, 1000)
    lines = [line for cue in cues(transcript) for line in cue.splitlines()]
    assert "".join(lines) == text
    assert len(lines) > 4
    assert {*accumulate(map(len, lines))} <= {*accumulate(map(len, words))}


def test_thai_keeps_its_own_spaces_and_without_icu_its_phrases(monkeypatch):
    text = "อากาศดี เวลาอาหาร"
    options = {"said": text.replace(" ", ""), "tokens": "".join(sorted({*text} - {" "}))}
    assert cues(aligned(text, **options)) == [text]
    monkeypatch.setattr(word_breaks, "_breaker", lambda: None)
    assert [each.word for each in aligned(text, **options).words] == text.split()


def test_no_japanese_line_begins_with_a_small_kana():
    recognizer, audio = planted(text := "チョーチョーチョ" * 20, tokens="チョー")
    lines = "\n".join(cues(recognizer.transcribe(audio, 1000))).split()
    assert ("".join(lines), {line[0] for line in lines}) == (text, {"チ"})


def test_a_colon_inside_a_sentence_makes_no_label():
    text = "We left the USA: so it seems. He said: are you sure"
    words = aligned(text, "we left the you es ay so it seems he said are you sure").words
    assert [(each.word, each.speaker) for each in words] == [(x, None) for x in text.split()]
