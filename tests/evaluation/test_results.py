import base64
import io
import re

import jiwer
import pytest
import soundfile
from commands import TINY, ctcasr, write_manifest

from ctcasr.corpora.utterance import Utterance
from ctcasr.evaluation import Scoring, ScoringSettings


def test_figures_are_jiwers_on_transcribes_text(demo_run, demo_corpus, tmp_path):
    spoken = demo_corpus.split("dev")
    manifest = write_manifest(tmp_path, {"test": spoken})
    files = [tmp_path / f"{each.id}.wav" for each in spoken]
    lines = ctcasr("transcribe", f"model={demo_run}", *files).stdout.splitlines()
    pair = [each.text for each in spoken], [line.split("\t")[1] for line in lines]
    figures = ctcasr("evaluate", f"model={demo_run}", f"data.root={manifest}", "format=json").json()
    assert figures["wer"] == pytest.approx(100 * jiwer.wer(*pair))
    assert figures["cer"] == pytest.approx(100 * jiwer.cer(*pair))


def test_unreadable_audio_counts_as_deleted(demo_run, demo_corpus, tmp_path):
    spoken = demo_corpus.train[:3]
    manifest = write_manifest(tmp_path, {"test": spoken})
    (tmp_path / f"{spoken[1].id}.wav").unlink()
    finished = ctcasr("evaluate", f"model={demo_run}", f"data.root={manifest}", "format=json")
    figures = finished.json()
    assert (finished.status, figures["utterances"], figures["failed"]) == (1, 3, [spoken[1].id])
    assert figures["deletions"] == len(spoken[1].text.split())
    assert f"{spoken[1].id}.wav does not exist" in finished.stderr


def test_without_a_test_split_all_is_scored_with_a_warning(tiny_run, demo_corpus, tmp_path):
    manifest = write_manifest(tmp_path, {"test": demo_corpus.test[10:15]})  # new to the model
    manifest.write_text(re.sub(r",\w+$", "", manifest.read_text(), flags=re.MULTILINE))
    finished = ctcasr("evaluate", f"model={tiny_run}", f"data.root={manifest}", "format=json")
    assert finished.json()["utterances"] == 5
    assert "has no test split" in finished.stderr


def test_only_a_demo_model_gets_the_demo_corpus(tiny_run):
    assert "data.root is not set" in ctcasr("evaluate", f"model={tiny_run}").stderr


def test_words_are_normalised_unless_that_is_turned_off():
    utterance = Utterance("a", "a.wav", "She, too!")
    words = Scoring("word", ScoringSettings())
    assert words.pair(utterance, "")[0] == words.tokens("SHE TOO") == ["she", "too"]
    assert Scoring("word", ScoringSettings(normalize=False)).pair(utterance, "")[0] == [
        "She,",
        "too!",
    ]


@pytest.mark.parametrize(
    ("phones", "silence", "counted"),
    [
        (39, "each", "sil sil p ih ih sh sil"),
        (39, "merge", "sil p ih ih sh sil"),
        (39, "drop", "p ih ih sh"),
        (61, "each", "h# pcl p q ix ih zh pau"),
        (61, "drop", "pcl p q ix ih zh"),
    ],
)
def test_timit_scoring(phones, silence, counted):
    utterance = Utterance("a", "a.wav", "", phones=("h#", "pcl", "p", "q", "ix", "ih", "zh", "pau"))
    scoring = Scoring("phone", ScoringSettings(timit_phones=phones, silence=silence), timit=True)
    assert scoring.pair(utterance, "")[0] == counted.split()


def test_speakers_saving_a_baseline_and_the_report(demo_run, tmp_path):
    ours = f"model={demo_run}", "data.split=dev", "format=json"
    figures = ctcasr("evaluate", *ours, f"save={tmp_path}/new/a.trn").json()
    assert figures["interval"][0] < figures["wer"] < figures["interval"][1]
    assert len(figures["speakers"]) == 4
    for count in ("substitutions", "reference_length", "utterances"):
        assert sum(each[count] for each in figures["speakers"].values()) == figures[count]

    more = f"baseline={tmp_path}/new/a.trn", f"report={tmp_path}/r.html"
    same = ctcasr("evaluate", *ours, *more).json()["baseline"]
    assert (same["wer"], same["difference"], same["p_value"]) == (figures["wer"], 0, 1)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    errors = sum(figures[kind] for kind in ("substitutions", "deletions", "insertions"))
    assert page.count("<del>") == errors
    first = re.search(r'base64,([^"]+)', page)[1]
    assert soundfile.info(io.BytesIO(base64.b64decode(first))).duration > 0.5


def test_a_runs_own_split_is_used_on_its_corpus(small_manifest, tmp_path):
    data = f"data.root={small_manifest}"
    ctcasr(
        "train",
        data,
        f"out={tmp_path}",
        "data.train=[dev]",
        "data.dev=[test]",
        "data.test=[train]",
        *TINY,
    )
    assert ctcasr("evaluate", f"model={tmp_path}", data, "format=json").json()["utterances"] == 24
