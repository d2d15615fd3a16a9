import json
import re
import warnings
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from commands import TINY, ctcasr

from ctcasr import InputError, Recognizer

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


@pytest.fixture(scope="module")
def recognizer(demo_run):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Recognizer.load(demo_run)


def share_inside(words, sentences, spans):
    """How many words lie in their own sentence's audio. A sentence with no span is passed over."""
    homes = [span for text, span in zip(sentences, spans, strict=True) for _ in text.split()]
    pairs = [(word, home) for word, home in zip(words, homes, strict=True) if home]
    return np.mean([a - 0.05 <= word.start and word.end <= b + 0.05 for word, (a, b) in pairs])


def test_text_as_people_write_it(recognizer, talk):
    sentences = [f'"{text.capitalize()}!"' for text in talk.texts]
    sentences[3] = sentences[3].replace("e", "é")
    for place, stand_in in {5: "1984", 9: "Москва", 14: "&"}.items():
        words = sentences[place].split()
        sentences[place] = " ".join([*words[:2], stand_in, *words[3:]])
    text = "\r\n\r\n".join(" ".join(sentences[i : i + 4]) for i in range(0, 70, 4))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        aligned = recognizer.align(talk.path, text)
    assert [word.word for word in aligned.words] == text.split()
    assert share_inside(aligned.words, sentences, talk.spans) == 1
    assert all(a.start < a.end <= b.start for a, b in pairwise(aligned.words))
    unsure = [word.word for word in aligned.words if word.confidence == 0]
    assert unsure == ["1984", "Москва", "&"]


def test_speech_that_the_text_leaves_out(recognizer, talk):
    kept = [*range(4, 30), *range(33, 68)]
    sentences = [talk.texts[i] for i in kept]
    with pytest.warns(UserWarning, match="is not in the text") as caught:
        aligned = recognizer.align(talk.path, "\n".join(sentences))
    assert share_inside(aligned.words, sentences, [talk.spans[i] for i in kept]) > 0.99
    assert [(each.kind, each.line) for each in aligned.mismatches] == [
        ("speech", line) for line in (1, 27, 61)
    ]
    middle = aligned.mismatches[1]
    assert (middle.start, middle.end) == pytest.approx(
        (talk.spans[30][0], talk.spans[32][1]), abs=1
    )
    assert re.search(r"at \d:\d\d\.\d to .* line 27", str(caught[1].message))


@pytest.mark.parametrize(("replaced", "times"), [(0, 1), (0, 200), (2, 1)])
def test_text_that_is_not_spoken(recognizer, talk, replaced, times):
    foreign = "Quantum chromodynamics describes strong interactions between subatomic objects. "
    sentences = [*talk.texts[:20], foreign * times, *talk.texts[20 + replaced :]]
    spans = [*talk.spans[:20], None, *talk.spans[20 + replaced :]]
    with pytest.warns(UserWarning, match=r"Line 2[01], .* does not match the audio at \d:\d\d"):
        aligned = recognizer.align(talk.path, "\n".join(sentences))
    assert share_inside(aligned.words, sentences, spans) > 0.98
    assert all(talk.spans[19][0] < each.start < talk.spans[22][1] for each in aligned.mismatches)


def test_a_text_that_repeats_itself_has_no_anchors(recognizer, demo_corpus):
    utterance = demo_corpus.train[0]
    once = utterance.read(16000)
    words = recognizer.align(np.tile(once, 30), f"{utterance.text}\n" * 30, 16000).words
    spans = list(pairwise(np.arange(31) * len(once) / 16000))
    assert share_inside(words, [utterance.text] * 30, spans) == 1


def test_punctuation_alone_and_scripts_without_spaces(recognizer):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        aligned = recognizer.align([0.0, 0.1], "— « Cat , dog » …\n***\n「你好。」ok -", 16000)
    words = [word.word for word in aligned.words]
    assert words == ["— « Cat ,", "dog » …", "*** 「你", "好。」", "ok -"]
    for text, says in {" ...\n": "no words", "только это": "can spell none"}.items():
        with pytest.raises(InputError, match=says):
            recognizer.align([0.0, 0.1], text, 16000)


def test_a_long_recording_becomes_training_data(demo_run, recognizer, talk, tmp_path):
    sentences = [f"{text.capitalize()}." for text in talk.texts[2:]]
    sentences[7] = "42 " + sentences[7].partition(" ")[2]
    (tmp_path / "t.txt").write_bytes("\r\n".join(sentences).encode("utf-8-sig"))
    finished = ctcasr(
        "align", f"model={demo_run}", talk.path, tmp_path / "t.txt", "format=manifest"
    )
    assert (finished.status, "is not in the text" in finished.stderr) == (0, True)
    rows = list(map(json.loads, finished.stdout.splitlines()))
    assert 0.93 < sum(len(row["text"]) for row in rows) / len(" ".join(sentences)) < 1
    assert not any("42" in row["text"] for row in rows)
    assert rows[0]["start"] > talk.spans[1][1] - 0.2
    assert all(a["end"] <= b["start"] < b["end"] < b["start"] + 16 for a, b in pairwise(rows))

    (tmp_path / "m.jsonl").write_text(finished.stdout)
    data = f"data.root={tmp_path}/m.jsonl"
    figures = ctcasr("evaluate", f"model={demo_run}", data, "format=json").json()
    assert figures["wer"] < 8
    assert figures["cer"] < 2.5
    trained = ctcasr("train", data, f"out={tmp_path}/run", *TINY)
    assert (trained.status, "Skipping" in trained.stderr) == (0, False)


@pytest.mark.parametrize("content", [b"caf\xe9", b"cat\0", b"{\\rtf1 cat}", b""])
def test_a_text_file_that_is_unusable_is_named(demo_run, tmp_path, content):
    soundfile.write(tmp_path / "a.wav", np.zeros(99), 16000)
    (tmp_path / "a.txt").write_bytes(content)
    finished = ctcasr("align", f"model={demo_run}", tmp_path / "a.wav", tmp_path / "a.txt")
    assert (finished.status, "a.txt" in finished.stderr) == (2, True)
