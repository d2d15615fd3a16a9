"""TextGrids. Praat wrote the samples, with ../praat/make.praat."""

from itertools import product
from pathlib import Path

import pytest

from ctcasr import InputError
from ctcasr.corpora.read.annotations.tiers import read_document
from ctcasr.corpora.read.annotations.trigraphs import from_trigraphs
from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.writers.formats import FORMATS, Transcribed

SAMPLES = Path(__file__).parents[1] / "praat"
HEAD = '"ooTextFile"\n"TextGrid" 0 6 <exists> 1\n"IntervalTier" "orth" 0 6\n'
EXPECTED = {
    "orth": [(0.00005, 1.5, 'ŋa "ma˥˩" kɔ'), (2.25, 4, "two lines")],
    "gloss": [(0.00005, 1.5, "1SG go")],
}
FREE = r'''"ooTextFile"
"TextGrid" 0 6 ! from 0 to "6"
<exists> 3 tiers
"TextTier" "tone" 0 6   1 point   1 "H"
"IntervalTier" "orth" -1 6 ! tier 2
2 intervals
[1] 5e-05 1.5s "\nga ""ma˥˩"" k\ct"   [2] +2.25 4. "two
lines"
"IntervalTier" "gloss" 0 6 1 0.00005 1.5 "1SG go"'''


@pytest.fixture
def tiers(tmp_path):
    def read(text):
        (tmp_path / "a.TextGrid").write_text(text, "utf-8")
        return read_document(tmp_path / "a.TextGrid").tiers

    return read


@pytest.mark.parametrize("name", ["long-utf8", "long-utf16", "short-utf16", "chronological"])
def test_each_layout_that_praat_saves(name):
    found = read_document(SAMPLES / f"{name}.TextGrid").tiers
    assert {tier.name: tier.annotations for tier in found} == EXPECTED
    assert not any(tier.fault for tier in found)


def test_layouts_of_hands_scripts_and_old_versions(tiers):
    long = (SAMPLES / "long-utf8.TextGrid").read_text("utf-8")
    short = (SAMPLES / "short-utf16.TextGrid").read_text("utf-16")
    old = short.replace('File"\nObject class = ', 'File short"\n')
    stale = long.replace("size = 5", "size = 2").replace("size = 3", "size = 1")
    for text in (FREE, old, stale, long.replace(" = ", "="), long.replace("\n", "\r")):
        assert {tier.name: tier.annotations for tier in tiers(text)} == EXPECTED


def test_a_label_is_never_taken_for_structure(tiers):
    label = 'item [2]: ! 3 xmin = -1 <exists> ""IntervalTier""'
    [tier] = tiers(f'{HEAD}1 -0.5 1 "{label}"')
    assert tier.annotations == [(0, 1, label.replace('""', '"'))]


def test_trigraphs_are_read_as_praat_converts_them(tiers):
    rows = (SAMPLES / "trigraphs.tsv").read_text("utf-8").splitlines()
    typed = ["\\" + a + b for a, b in product(map(chr, range(32, 127)), repeat=2)]
    changed = {each: shown for each in typed if (shown := from_trigraphs(each)) != each}
    assert changed == dict(row.split("\t") for row in rows)
    [tier] = tiers(HEAD + r'1 0 1 "w\vtn fa\icv tu\:f \zz\ae \\ae a\bsae a\% b \a"""')
    assert tier.annotations[0].text == r"wʌn faɪv tuː \zzæ \\ae a\ae a%b ä"


def test_a_backslash_in_a_draft_stays_a_backslash(tiers):
    words = [Word(r'r\ae"', 0, 1, 0.5)]
    draft = Transcribed("a.wav", [Transcript("", words, 1)], tier=r'"x\ct"')
    [tier] = tiers(FORMATS["textgrid"].write(draft))
    assert (tier.name, tier.annotations) == (r'"x\ct"', [(0, 1, r'r\ae"')])


def test_missing_intervals_are_their_tiers_fault(tiers):
    orth, gloss = tiers(FREE.replace("2 intervals", "3 intervals"))
    assert (orth.annotations, gloss.fault) == (EXPECTED["orth"], None)
    assert "only 2 of its 3 intervals" in orth.fault


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (HEAD + '1\n0 1,5 "a"', "line 5: '1,5' should be a number"),
        (HEAD + '1\n0 1e999 "a"', "line 5: .* smaller"),
        (HEAD + '1\n0 1 "say "so" now"', "line 5: .* each quote inside it twice"),
        (HEAD + '1\n0 1 "a', "line 5: .* Close the text"),
        (HEAD + "1\n0 1", "ends before a text"),
        (HEAD.replace("> 1", "> 9999999999") + '1 0 1 "a"', 'ends before "IntervalTier"'),
        ('"ooTextFile"\n"PitchTier" 0 1 0', 'line 2: .* should be "TextGrid"'),
        ('"ooTextFile"\n"TextGrid" 0 1', "ends before a number"),
        ('"Praat chronological TextGrid text file" 0 1 1 "TextTier" "a" 0 1\n0 1 "x"', "1 to 1"),
        ("", 'ends before "ooTextFile"'),
    ],
)
def test_what_cannot_be_read_is_placed(tiers, text, says):
    with pytest.raises(InputError, match=rf"a\.TextGrid.*{says}"):
        tiers(text)
