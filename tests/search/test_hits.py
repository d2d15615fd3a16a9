"""``Recognizer.search``, on speech in which each unit is a tone."""

import os
import shutil
from pathlib import Path

import pytest

from ctcasr import InputError, Recognizer
from ctcasr.recognition import Decoder
from ctcasr.text import Normalizer

RELEASED = Path(__file__).parents[1] / "released" / "format-2"


def found(model, parts, keywords, **options):
    recognizer = Recognizer(model, Decoder(model.vocabulary))
    return recognizer.search(model.say(0.5, *parts, 0.5), keywords, 16000, **options)


def pairs(hits):
    return [(each.keyword, each.text) for each in hits]


def test_it_finds_what_the_transcript_got_wrong(model):
    said = "by the ri", {"b": 0.55, "v": 0.45}, "er and the river rover"
    doubtful, clear = found(model, said, ["River!"])
    assert pairs([doubtful, clear]) == [("River!", "riber"), ("River!", "river")]
    assert 0.5 < doubtful.score < clear.score <= 1
    assert (doubtful.before, doubtful.after) == ("by the", "and the river rover")
    assert found(model, said, "River!", threshold=clear.score) == [clear]


def test_words_are_whole_unless_they_are_stems(model):
    keywords = ["harvest", "harvest*", "*vest", "*arves*", "we harvest*"]
    assert sorted(pairs(found(model, ["we harvested a harvest"], keywords))) == [
        ("*arves*", "harvest"),
        ("*arves*", "harvested"),
        ("*vest", "harvest"),
        ("harvest", "harvest"),
        ("harvest*", "harvest"),
        ("harvest*", "harvested"),
        ("we harvest*", "we harvested"),
    ]


def test_a_word_said_twice_running_is_two_hits(model):
    assert len(found(model, ["never never never"], ["never"])) == 3


def test_times_are_those_of_the_transcript_s_words(model):
    audio = model.say(1.0, "dry ", 0.4, "season", 1.0)
    recognizer = Recognizer.load("m")
    dry, season = recognizer.transcribe(audio, 16000).words
    hits = recognizer.search(audio, ["dry season", "sea*", "dry"], 16000)
    times = [(dry.start, dry.end), (dry.start, season.end), (season.start, season.end)]
    assert [(each.start, each.end) for each in hits] == times
    assert (dry.start, season.end) == pytest.approx((1.0, 1.8), abs=0.05)


def test_a_long_recording_is_searched_across_its_cuts(model):
    hits = found(model, ["first last", 2.5] * 20, ["first", "last first"], threshold=0.05)
    starts = [each.start for each in hits if each.keyword == "first"]
    assert starts == pytest.approx([0.5 + 2.9 * n for n in range(20)], abs=0.05)
    assert len(hits) == 20 + 19


def test_keywords_are_read_as_people_type_them(model):
    model.normalizer = Normalizer(language="en")
    keywords = ["CAFÉ", " don’t ", "twenty-one", "21", "(stay)"]
    hits = found(model, ["don't stay in cafe twenty one"], keywords)
    assert {each.keyword for each in hits} == {*keywords}


def test_word_pieces_may_cut_a_keyword_in_any_way(make_model):
    model = make_model(["▁ri", "▁r", "i", "ver", "vers", "▁river", "_"])
    said = [["▁ri", "ver", "▁river", "▁r", "i", "ver", "▁ri", "vers"]]
    assert len(found(model, said, ["river"])) == 3
    assert len(found(model, said, ["river*"])) == 4


def test_chinese_needs_no_spaces(make_model):
    model = make_model([" ", *"我们在北京大学", "_"])
    assert len(found(model, ["我们在北京大学 在北京 大学"], ["北京大学", "北京 大学"])) == 4


def test_what_the_model_cannot_spell_is_named(model):
    with pytest.warns(UserWarning, match="cannot spell them: 'река', 'c\\+\\+', '1984'"):
        assert len(found(model, ["c river"], ["река", "river", "c++", "1984"])) == 1
    with pytest.raises(InputError, match="cannot spell 'река'"):
        found(model, ["river"], ["река"])


@pytest.mark.parametrize(
    ("keywords", "threshold", "message"),
    [
        ([], 0.5, "no keywords"),
        (None, 0.5, "must be a list"),
        ([7], 0.5, "not text"),
        (["*"], 0.5, "no letters"),
        (["ri*er"], 0.5, "only before"),
        (["a\0"], 0.5, "control character"),
        (["a" * 101], 0.5, "over 100"),
        (map(str, range(10**9)), 0.5, "over 20,000"),
        (["a"], 50, "from 0 to 1"),
        (["a"], float("nan"), "from 0 to 1"),
    ],
)
def test_faults_are_explained(model, keywords, threshold, message):
    with pytest.raises(InputError, match=message):
        found(model, ["a"], keywords, threshold=threshold)


def test_a_file_goes_through_the_model_once_until_it_changes(model, tmp_path):
    path = model.record(tmp_path / "a.wav", "one river")
    first = Recognizer.load("m").search(path, ["river"])
    path = path.rename("b.wav")
    assert Recognizer.load("m").search(path, ["river", "stream"]) == first
    assert (len(first), model.runs) == (1, 1)

    [stored] = tmp_path.rglob("*.posteriorgram")
    stored.write_bytes(stored.read_bytes()[:-1] + b"?")
    assert Recognizer.load("m").search(path, ["river"]) == first
    assert Recognizer.load("m").search(path, ["river"], cache=False) == first
    assert model.runs == 3
    model.record(path, "two rivet")
    assert Recognizer.load("m").search(path, ["river"]) == []


def test_outputs_are_not_taken_from_other_weights(tmp_path):
    folder = shutil.copytree(RELEASED / "tuned" / "model", tmp_path / "model")
    audio, cache = RELEASED / "corpus" / "test-m3-00.opus", tmp_path / "cache"

    def stored_after_searching(recognizer):
        recognizer.search(audio, ["one"], cache=cache)
        return len(list(cache.rglob("*.posteriorgram")))

    assert [stored_after_searching(Recognizer.load(folder)) for _ in range(2)] == [1, 1]
    os.utime(folder / "model.safetensors")
    open_to_change = Recognizer.load(folder)
    assert open_to_change.module is not None
    assert stored_after_searching(open_to_change) == 1
    assert stored_after_searching(Recognizer.load(folder)) == 2
