"""The normalisations ``unicode-v2`` and ``unicode-v3``, alone and for a language."""

import json
import re
import sys
import unicodedata

import numpy as np
import pytest
import soundfile
from commands import TINY, ctcasr
from hypothesis import given, settings
from hypothesis import strategies as st

from ctcasr import InputError, Recognizer, Utterance
from ctcasr.corpora.audit.spelling import changes
from ctcasr.evaluation.references import Scoring, ScoringSettings
from ctcasr.text import Normalizer, languages

gflanguages = pytest.importorskip("gflanguages")


@pytest.mark.parametrize(
    ("language", "written", "expected"),
    [
        (None, "Les PEL·LÍCULES · bé", "les pel·lícules bé"),
        (None, "Ո՞ւր ես՝ գնում։", "ուր ես գնում"),
        (None, 'צ׳יפס, צה"ל וכו׳', "צ׳יפס צה״ל וכו׳"),
        (None, "ka꞉la ka:la: 10:30", "ka꞉la ka:la 10 30"),
        (None, "ma˥˩ ma˧˥ ˈma ma⁵⁵", "ma˥˩ ma˧˥ ˈma ma⁵⁵"),
        (None, "Mar ma’ ħuh, ta'.", "mar ma' ħuh ta'"),
        (None, "‘Don’t,’ he said. 'Go 'on' now'", "don't he said go on now"),
        (
            None,
            "<unk> (laughs) ((cough)) <s> so[Noise]then </s>",
            "[unk] [laughs] [cough] so [noise] then",
        ),
        (None, "friend(s) (two words) (1984) a < b", "friend s two words 1984 a b"),
        (None, "{ uh / um / @ } well-known 3.5%", "uh well known 3 5"),
        (None, "می\u200cخواهم ශ්\u200dරී co\u00adop\u200f", "می\u200cخواهم ශ්\u200dරී coop"),
        (None, "コーヒー、徐々に。ΟΔΟΣ İ", "コーヒー 徐々に οδος i"),
        ("tr", "IRMAK ÇOK SIĞ, İYİ", "ırmak çok sığ iyi"),
        ("tur", "IRMAK", "ırmak"),
        ("az-Latn-AZ", "QIZ", "qız"),
        ("en", "IRMAK naïve", "irmak naïve"),
        ("ro", "Şi ţara, și țara", "și țara și țara"),
        ("tr", "şu", "şu"),
        ("fa", "علي كتاب", "علی کتاب"),
        ("ar", "علي كتاب", "علي كتاب"),
        ("mt", "'il fuq ta' Malta", "'il fuq ta' malta"),
        ("en", "9, 1,000 or 3.5; 007", "nine one thousand or three point five zero zero seven"),
        ("en", "ma55 mp3 1.2.3 v1.5", "ma55 mp3 one two three v1 5"),
        ("de", "1.021 und 3,5", "eintausendeinundzwanzig und drei komma fünf"),
        ("fr_CH", "70", "septante"),
        ("fa", "۱۲", "دوازده"),
        ("zh", "我有12个", "我有十二个"),
        ("ur", "كيا ہاں", "کیا ہاں"),
        ("ckb", "ثانیە", "ثانیە"),
        ("ar", "پاريس", "پاريس"),
        ("am", "25 ሰላም:ለዓለም", "25 ሰላም ለዓለም"),
        ("pl", "3,7", "3 7"),
        ("en", "10:30 [noise-2] 5 100", "ten thirty [noise-2] five one hundred"),
        ("fr", "10 000", "dix mille"),
        ("tr", "[NOISE] <SIL> I", "[noise] [sil] ı"),
        ("qaa", "A 12", "a 12"),
    ],
)
def test_the_rules(language, written, expected):
    for version in ("unicode-v2", "unicode-v3"):
        assert Normalizer(version, language)(written) == expected


# The language, what is written, and what unicode-v3 and unicode-v2 make of it.
SPELLINGS = [
    ("de", "10 000", "zehntausend", "zehn null null null"),
    ("es", "2 500", "dos mil quinientos", "dos quinientos"),
    ("en", "10 000", "ten thousand", "ten zero zero zero"),
    ("en", "5\u202f100", "five thousand one hundred", "five one hundred"),
    ("de-CH", "10’000", "zehntausend", "zehn'null null null"),
    ("fr", "10.000", "dix mille", "dix"),
    ("hi", "100,000", "एक लाख", "एक सौ शून्य शून्य शून्य"),
    ("en", "3.0", "three point zero", "three"),
    ("de", "1.000,00", "eintausend komma null null", "eintausend"),
    ("th", "๓.๐", "สามจุดศูนย์", "สาม"),
    ("zh", "３．５", "三点五", "三 五"),
    ("bn", "১,০০০", "1000", "১ ০০০"),
    (None, "٣ ３ ३", "3 3 3", "٣ ３ ३"),
    (None, "ｆｕｌｌ ﬁn ｺｰﾋｰ ﻻ كتـاب", "full fin コーヒー لا كتاب", "ｆｕｌｌ ﬁn ｺｰﾋｰ ﻻ كتـاب"),
    (None, "น\u0e4d\u0e32 അവന\u0d4d\u200d", "นำ അവൻ", "น\u0e4d\u0e32 അവന\u0d4d\u200d"),
    (None, "девʼять צ'יפס σ᾽το", "дев'ять צ׳יפס σ'το", "девʼять צ'יפס σ το"),
    ("uk", "9 ‘девʼять’ iPhoneʼом", "дев'ять дев'ять iphone'ом", "девʼять девʼять iphoneʼом"),
    ("en", "donʼt Hawaiʻi", "don't hawai'i", "donʼt hawaiʻi"),
    ("haw", "‘ōlelo Hawai'i", "ʻōlelo hawaiʻi", "'ōlelo hawai'i"),
    ("nv", "'ádin ła'", "ʼádin łaʼ", "ádin ła"),
    ("uz", "'o‘zbek ma’no'", "oʻzbek maʼno", "o'zbek ma'no"),
    ("uk", "кiт Hаш ok", "кіт наш ok", "кiт hаш ok"),
    ("el", "λoγος", "λογος", "λoγος"),
    ("ce", "цIа", "цӏа", "цiа"),
]


@pytest.mark.parametrize(("language", "written", "latest", "released"), SPELLINGS)
def test_a_number_or_letter_has_one_spelling(language, written, latest, released):
    assert Normalizer(language=language)(written) == latest
    assert Normalizer("unicode-v2", language)(written) == released


@pytest.mark.parametrize("version", ["lowercase-v1", "unicode-v2", "unicode-v3", "none"])
def test_no_models_score_counts_a_spelling_as_an_error(version):
    for language, written, latest, _ in SPELLINGS:
        if version != "lowercase-v1" or (language is None and "᾽" not in written):
            scoring = Scoring("word", ScoringSettings(), normalizer=Normalizer(version, language))
            assert scoring.pair(Utterance("a", "", written), latest) == (latest.split(),) * 2


def test_a_model_is_not_scored_on_signs_that_its_version_drops():
    assert Normalizer("lowercase-v1").comparable("dogs' ma˥˩") == "dogs ma"


@pytest.mark.parametrize(
    "how", [{}, {"language": "ka"}, {"language": "en-fonipa"}, {"language": "en", "letters": "ʼ"}]
)
def test_the_mark_of_an_ejective_stays_a_letter(how):
    assert Normalizer(**how)("ʼakʼa tʼ k'a") == "ʼakʼa tʼ k'a"


def test_check_tells_a_rewritten_digit_from_a_spoken_one():
    found = [changes(["۳"], Normalizer(language=x))[0]["change"] for x in (None, "fa")]
    assert found == ["digits are written as 0 to 9", "digits are said in words"]


def test_a_word_may_be_aligned_in_either_versions_spelling():
    assert Normalizer(language="haw").readings("Hawai'i") == ["hawaiʻi", "hawai'i"]
    assert Normalizer("unicode-v2", "en").readings("3.0") == ["three", "three point zero"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text() | st.text("aIİ·'‘’ [](<>)-:1\u0301\u200c\u200d\u00ad˥՞ʼжצ′ﬁـ٣"))
def test_it_is_stable_and_indifferent_to_composition(text):
    once = Normalizer()(text)
    assert Normalizer()(once) == once
    assert Normalizer()(unicodedata.normalize("NFD", text)) == once


def test_real_sentences_of_hundreds_of_languages_keep_every_letter_and_word():
    """The samples are mostly the Universal Declaration of Human Rights."""
    tried = 0
    for code, entry in gflanguages.LoadLanguages().items():
        for word in entry.sample_text.tester.split():
            lowered = unicodedata.normalize("NFC", word.replace("İ", "i").lower())
            if all(unicodedata.category(x)[0] in "LM" for x in lowered) and lowered[0].isalpha():
                kept = re.sub("[\u180b-\u180f\ufe00-\ufe0f]", "", lowered)
                assert Normalizer("unicode-v2")(word) == kept, code
                assert len(Normalizer()(word).split()) == 1, code
        tried += bool(entry.sample_text.tester)
    assert tried > 400


def test_signs_that_are_letters_in_ones_own_spelling():
    normalizer = Normalizer(language="en", letters=":?'7")
    assert normalizer("'Ana ka:, ?a ma:: ta' 7 2!") == "'ana ka: ?a ma:: ta' 7 two"


@pytest.mark.slow
def test_the_whole_table_of_folds():
    codes = {x.language for x in gflanguages.LoadLanguages().values() if x.population > 5e6}
    folds = {chr(a) + b for code in codes for a, b in languages.Language(code).folds.items()}
    assert {"şș", "ţț", "كک", "يی"} <= folds <= {"şș", "ţț", "ĕě", "كک", "کك", "يی", "ىی", "ىي"}


def test_a_number_has_several_readings():
    readings = Normalizer(language="en").readings("1984,")
    assert readings[:3] == [
        "one thousand nine hundred eighty four",
        "nineteen eighty four",
        "one nine eight four",
    ]
    assert {"veintiuno", "veintiuna"} < {*Normalizer(language="es").readings("21")}


def test_a_code_that_is_none_and_a_missing_package_are_named(monkeypatch):
    with pytest.raises(InputError, match="BCP 47 code such as tr or pt-BR, not 'Turkish'"):
        Normalizer(language="Turkish")
    monkeypatch.setitem(sys.modules, "unicode_rbnf", None)
    with pytest.raises(InputError, match="pip install babel gflanguages unicode-rbnf"):
        languages.find_language("sv")


def test_evaluate_and_lm_take_a_language(tmp_path):
    (tmp_path / "ref").write_text("IRMAK ÇOK SIĞ 2\n", "utf-8")
    (tmp_path / "hyp").write_text("ırmak çok sığ iki\n", "utf-8")
    files = f"ref={tmp_path}/ref", f"hyp={tmp_path}/hyp", "format=json", "layout=plain"
    assert [ctcasr("evaluate", *files, *x).json()["wer"] for x in ([], ["language=tr"])] == [75, 0]
    ctcasr("lm", tmp_path / "ref", "language=tr", f"out={tmp_path}/lm.arpa")
    assert "ırmak çok sığ" in (tmp_path / "lm.arpa").read_text("utf-8")


@pytest.fixture
def turkish(tmp_path):
    rows, rng = ["audio\ttext\tsplit"], np.random.default_rng(0)
    for name, split in {"a.wav": "train", "b.wav": "dev"}.items():
        soundfile.write(tmp_path / name, rng.normal(0, 0.1, 32000), 16000)
        rows.append(f"{name}\tIRMAK, 2!\t{split}")
    (tmp_path / "m.tsv").write_text("\n".join(rows), "utf-8")
    return tmp_path / "m.tsv"


@pytest.mark.parametrize(
    ("chosen", "learnt"),
    [
        ((), "irmak 2"),
        (("text.language=tr", "text.letters=,"), "ırmak, iki"),
        (("text.language=tr",), "ırmak iki"),
        (("text.language=tr", "text.normalize=false"), "IRMAK, 2!"),
    ],
)
def test_a_model_learns_and_is_scored_in_its_language(turkish, tmp_path, chosen, learnt):
    ctcasr("train", f"data.root={turkish}", f"out={tmp_path}/run", *TINY, "train.epochs=1", *chosen)
    recognizer = Recognizer.load(tmp_path / "run")
    assert recognizer.tokens == [*sorted(set(learnt)), "<blank>"]
    stored = json.loads((tmp_path / "run/model/model.json").read_bytes())
    assert stored["language"] == ("tr" if chosen else None)
    found = recognizer.evaluate([Utterance("a", tmp_path / "a.wav", "21")])
    assert found.reference_length == (2 if chosen else 1)  # yirmi bir


def test_check_shows_changes_and_doubtful_letters(turkish):
    lines = ["a.wav\tși şi «da»\ttrain", *["a.wav\t" + "și da " * 60 + "\ttrain"] * 20]
    turkish.write_text("\n".join([turkish.read_text("utf-8"), *lines]), "utf-8")
    report = ctcasr("check", f"data.root={turkish}", "format=json").json()
    capitals = {
        "change": "capitals are lowered",
        "count": 10,
        "written": "IRMAK, 2!",
        "normalized": "irmak 2",
    }
    assert report["normalization"][0] == capitals
    alike, rare, digits = report["warnings"]
    assert "U+0219" in alike and "U+015F" in alike and "U+015F" in rare
    assert digits.startswith("2 digits")
    shown = ctcasr("check", f"data.root={turkish}", "language=ro").stdout
    assert "2  digits are said in words: 'IRMAK, 2!' becomes 'irmak doi'" in shown
    assert "look alike" not in shown
