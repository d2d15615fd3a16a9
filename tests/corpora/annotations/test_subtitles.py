"""WebVTT and SubRip files, and captions that show the same words in several cues."""

import random
import re

import pytest

from ctcasr import InputError
from ctcasr.corpora.read.annotations.tiers import read_document


@pytest.fixture
def tiers(tmp_path):
    def read(text, suffix="vtt"):
        (tmp_path / f"a.{suffix}").write_text(text, "utf-8")
        return read_document(tmp_path / f"a.{suffix}").tiers

    return read


def captions(cues, suffix="vtt"):
    def clock(seconds):
        time = f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"
        return time if suffix == "vtt" else time.replace(".", ",")

    blocks = [f"{clock(start)} --> {clock(end)}\n{text}\n" for start, end, text in cues]
    if suffix == "vtt":
        return "\n".join(["WEBVTT\nKind: captions\n", *blocks])
    return "\n".join(f"{number}\n{block}" for number, block in enumerate(blocks, 1))


def in_turn(*texts):
    return [(number, number + 1, text) for number, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("payload", "text", "voice"),
    [
        ("<b.x><i>a</i></b> <lang en-GB>b</lang><00:00.500><c.y.z> c</c>", "a b c", None),
        ("<ruby>漢<rt.small>かん</rt>字<rt>じ</ruby>だ", "漢字だ", None),
        ("<ruby>字<rt><i>じ</i>\nじ", "字", None),
        ("<rt>not</rt> ruby", "not ruby", None),
        ("<span lang='x'>un</span>known</i>", "unknown", None),
        ("&lt;i&gt; &amp;amp; &eacute;&#233;&#xE9;&nbsp;R&D", "<i> &amp; ééé R&D", None),
        pytest.param(f"a&#{'9' * 5000};", "a\ufffd", None, id="beyond Unicode"),
        ("a < b\nI <3 it", "a < b I <3 it", None),
        ("<v.loud\tAna  &amp; Bo >a\n<i>b</i>", "a b", "Ana & Bo"),
        ("<v Ana>a</v> <v Ana>b</v>", "a b", "Ana"),
        ("<v Ana>a</v>\n<v Bo>b</v>", "a b", None),
        ("<v Ana>a</v> b", "a b", None),
        ("NOTE well\n42", "NOTE well 42", None),
    ],
)
def test_cue_text(tiers, payload, text, voice):
    [tier] = tiers(captions([(0, 1, payload)]))
    assert (tier.annotations, tier.speaker) == ([(0, 1, text)], voice)


def test_only_cues_are_speech(tiers):
    [tier] = tiers(
        "WEBVTT - talk\n\nSTYLE\n::cue { color: red }\n\nREGION\nid:a\n\nNOTE from a --> b\n\n"
        "NOTE 1\n00:01.000 --> 00:02.000 region:a\none\n00:02.000 --> 00:03.000\ntwo\n\n"
        "NOTE\nnot said\n\nWEBVTT\nX-TIMESTAMP-MAP=LOCAL:00:00:00.000,MPEGTS:0\n\n"
        "00:02.000 --> 00:03.000\ntwo\n \n3\n100:00:00.000 --> 100:00:01.000\n\nthree"
    )
    assert tier.annotations == [(1, 2, "one"), (2, 3, "two"), (360000, 360001, "three")]
    assert tier.fault is None


def test_text_that_an_empty_line_cuts_from_its_cue_is_named(tiers):
    [tier] = tiers("WEBVTT\n\n00:01.000 --> 00:02.000\none\n\ntwo\n")
    assert tier.annotations == [(1, 2, "one")]
    assert "no cue (line 6)" in tier.fault


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace("1\n00", "00").replace("2\n00", "00"),
        lambda text: text.replace("-->", "->").replace(",000", ".0"),
        lambda text: text.replace("\n2\n", "\n\ufeff1\n"),
    ],
)
def test_subrip_as_it_is_found(tiers, change):
    cues = in_turn('<FONT color="red">R&amp;D</FONT> <unk>\n1984', "7")
    [tier] = tiers(change(captions(cues, "srt")), "srt")
    assert tier.annotations == in_turn("R&amp;D <unk> 1984", "7")


@pytest.mark.parametrize("suffix", ["vtt", "srt"])
@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("WEBVTT\n\n00:01.000 --> 00:61.000\na", "line 3: the times of a cue"),
        ("1\n00:00:01,000 00:00:02,000\na", "line 2: the times of a cue"),
        ("Only words\n", "no line of times"),
    ],
)
def test_bad_times_are_refused(tiers, suffix, text, says):
    with pytest.raises(InputError, match=says):
        tiers(text, suffix)


def automatic(lines, *, timed):
    """As video sites roll them: the old line above the new, and then the new for an instant."""
    above = " "
    for number, line in enumerate(lines):
        first, *rest = line.split()
        marked = first + "".join(f"<00:00:01.200><c> {word}</c>" for word in rest)
        yield number, number + 0.99, f"{above}\n{marked if timed else line}"
        yield number + 0.99, number + 1, f"{line}\n "
        above = line


@pytest.mark.parametrize("seed", range(12))
def test_rolling_captions_give_each_line_as_often_as_it_was_said(tiers, seed):
    rng = random.Random(seed)
    lines = rng.choices(["no", "no no", "come here"], k=rng.randint(3, 9))
    for suffix in ("vtt", "srt"):
        [tier] = tiers(captions(automatic(lines, timed=suffix == "vtt"), suffix), suffix)
        assert tier.annotations == [(n, round(n + 0.99, 2), x) for n, x in enumerate(lines)]
    for rows in (2, 3):  # as broadcasters roll them
        shown = ["\n".join(lines[: n + 1][-rows:]) for n in range(len(lines))]
        [tier] = tiers(captions(in_turn(*shown)))
        assert tier.annotations == in_turn(*lines)


def test_the_shortest_captions_that_roll(tiers):
    [tier] = tiers(captions(automatic(["one two"], timed=True)))
    assert tier.annotations == [(0, 0.99, "one two")]
    [tier] = tiers(captions(in_turn("one", "one\ntwo<00:01.500><c> three</c>")))
    assert tier.annotations == in_turn("one", "two three")


def test_captions_that_grow_a_word_at_a_time(tiers):
    shown = [
        "a",
        "a b",
        "a b c",
        "a b c\nd",
        "a b c\nd e",
        "a b c\nd e f",
        "d e f\nd",
        "d e f\nd e",
    ]
    [tier] = tiers(captions(in_turn(*shown)))
    assert tier.annotations == [(0, 3, "a b c"), (3, 6, "d e f"), (6, 8, "d e")]


def test_a_highlight_that_moves_through_a_line(tiers):
    shown = ["<u>go</u> on", "go on", "go <u>on</u>", "<u>go</u> on", "go <u>on</u>"]
    [tier] = tiers(captions(in_turn(*shown), "srt"), "srt")
    assert tier.annotations == [(0, 3, "go on"), (3, 5, "go on")]


@pytest.mark.parametrize(
    "texts",
    [
        ["No.", "No.", "No. No.", "No. No. No."],
        ["Row, row,\nrow your boat", "Row, row,\nrow your boat", "Row, row,\nrow your boat"],
        ["Who is it?\nIt's me.", "It's me.\nOpen up."],
        ["a\nb", "b\nc", "d\ne", "e\nf", "g\nh", "i\nj"],
        ["go<00:00.500> on", "go<00:01.500> on"],
        ["<b>Stop</b> it", "<b>Stop</b> it"],
        ["<b>Stop</b> it", "Stop it"],
    ],
)
def test_what_was_said_twice_stays_twice(tiers, texts):
    [tier] = tiers(captions(in_turn(*texts)))
    plain = [re.sub("<.*?>", "", text).replace("\n", " ") for text in texts]
    assert tier.annotations == in_turn(*plain)
