"""``align data.root=...``, with a model for which each letter is a level of loudness."""

import csv
import io
import json
import warnings
from types import SimpleNamespace

import numpy as np
import pympi
import pytest
import soundfile
from commands import ctcasr
from praatio import textgrid

from ctcasr import Recognizer, load_corpus
from ctcasr.cli import model_settings
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.recognition import Decoder
from ctcasr.text import Normalizer

LETTERS, RATE, FRAME = " abcdefghijklmnopqrstuvwxyz", 1000, 20
LETTER = 4 * FRAME / RATE  # seconds


def sound(said):
    """Each letter lasts three frames, and a fourth is silent. A space is all silent."""
    levels = [x for letter in said for x in [(20 + LETTERS.index(letter)) / 50] * 3 + [0]]
    levels = np.repeat(np.where(np.array(levels) == 0.4, 0, levels), FRAME)
    return (levels + 1e-3) * (-1) ** np.arange(len(levels))


@pytest.fixture(autouse=True)
def model(monkeypatch):
    def log_probs(waveform):
        frames = np.pad(waveform, (0, -len(waveform) % FRAME)).reshape(-1, FRAME)
        units = (np.abs(frames[:, FRAME // 2]) * 50 - 20).round().astype(int).clip(min=-1)
        found.seconds_heard += len(waveform) / RATE
        return np.log(np.eye(len(LETTERS) + 1, dtype="f")[units] + 1e-5)

    found = SimpleNamespace(
        vocabulary=Vocabulary([*LETTERS, "_"], blank=-1),
        log_probs=lambda waveforms: list(map(log_probs, waveforms)),
        normalizer=Normalizer(),
        seconds_heard=0,
    )
    vars(found).update(units="chars", folder=None, synthetic=False, label_priors=None)
    vars(found).update(sample_rate=RATE, frame_seconds=0.02, frame_offset=0.01)
    monkeypatch.setattr(model_settings, "load_model", lambda *_: found)
    return found


def record(path, said, text=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound(said), RATE)
    if text is not None:
        path.with_suffix(".txt").write_text(text, "utf-8")


@pytest.fixture
def corpus(tmp_path):
    root = tmp_path / "corpus"
    record(root / "ana/one.wav", "  we left early  ", "We left early.")
    record(root / "ana/two.wav", "  so it seems to me  ", "So it looks to me.")
    record(root / "ben/one.wav", "  we left early  ", "We left early.")  # a copy, as a leak is
    record(root / "ben/two.flac", "  are you sure  ", "Are you sure?")
    return root


def align(root, out, *settings):
    return ctcasr("align", "model=m", f"data.root={root}", f"out={out}", *settings)


def tiers(path):
    grid = textgrid.openTextgrid(path, includeEmptyIntervals=False)
    return {tier.name: [(x.label, x.start) for x in tier.entries] for tier in grid.tiers}


def timed(text, said):
    """Its words, each with its start: at its letters, or in a space too short to be a pause."""

    def start(at):
        if said[:at].strip() and said[at - 2] != " ":
            return pytest.approx(at * LETTER - 0.05, abs=0.051)
        return pytest.approx(at * LETTER, abs=0.025)

    places = [at for at, x in enumerate(said) if x != " " and f" {said}"[at] == " "]
    return list(zip(text.split(), map(start, places), strict=True))


def table(out):
    text = (out / "alignments.csv").read_text("utf-8-sig")
    return {row["file"]: row for row in csv.DictReader(io.StringIO(text))}


def test_every_recording_gets_a_textgrid_and_the_doubtful_come_first(corpus, tmp_path, model):
    finished = align(corpus, out := tmp_path / "out")
    assert finished.status == 0
    for who in ("ana", "ben"):
        expected = timed("We left early.", "  we left early")
        assert tiers(out / who / "one.TextGrid") == {"words": expected}
    first, *others = table(out).values()
    assert (first["file"], "looks" in first["words"]) == ("ana/two.TextGrid", True)
    assert [float(row["doubt"]) for row in others] == [0, 0, 0]
    assert "ana/two.TextGrid" in finished.stdout.splitlines()[1]

    align(corpus, out, "format=json")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        recognizer = Recognizer(model, Decoder(model.vocabulary))
        alone = recognizer.align(corpus / "ana/two.wav", "So it looks to me.")
    words = json.loads((out / "ana/two.json").read_text())["words"]
    assert [(x["start"], x["end"]) for x in words] == [(x.start, x.end) for x in alone.words]


@pytest.mark.parametrize("form", ["textgrid", "eaf"])
def test_it_resumes_and_keeps_corrections(corpus, model, form):
    out, settings = corpus / "aligned", [f"format={form}"]
    align(corpus, out, *settings)
    before = table(out)
    edited, changed, _, lost = (out / name for name in sorted(before))
    model.seconds_heard = 0
    again = align(corpus, out, *settings)
    assert (again.status, model.seconds_heard, table(out)) == (0, 0, before)

    edited.write_text(correction := edited.read_text().replace("early", "late"))
    lost.unlink()
    (corpus / "ana/two.txt").write_text("So it seems to me.")
    with (out / ".ctcasr-aligned").open("a") as journal:
        journal.write('\n{"source": "torn')
    assert align(corpus, out, *settings).status == 0
    assert model.seconds_heard == pytest.approx(37 * LETTER)
    assert (edited.read_text(), "seems" in changed.read_text()) == (correction, True)
    assert [row["status"] for row in table(out).values()] == ["aligned"] * 3 + ["corrected"]

    align(corpus, out, *settings, "overwrite=true")
    assert "early" in edited.read_text()


def test_other_settings_make_the_files_again(corpus, tmp_path):
    align(corpus, tmp_path / "out")
    align(corpus, tmp_path / "out", "tier=ord")
    assert list(tiers(tmp_path / "out/ben/two.TextGrid")) == ["ord"]


@pytest.fixture
def talk(tmp_path):
    """Ana has one channel, with margins that overlap, and Ben interrupts on the other."""
    left, right = "   we left  so it seems      ", "        are you sure         "
    soundfile.write(tmp_path / "talk.wav", np.stack([sound(left), sound(right)], axis=1), RATE)
    rows = ["0.88,2,ana,1,So it seems", "0.16,0.96,ana,1,We left", "0.56,1.7,ben,2,Are you sure"]
    rows.append("2,2.3,ana,1,[laughter]")
    lines = ["audio,start,end,speaker,channel,text", *(f"talk.wav,{row}" for row in rows)]
    (tmp_path / "talk.csv").write_text("\n".join(lines))
    return tmp_path / "talk.csv", timed("We left So it seems", left), timed("Are you sure", right)


def test_each_speaker_has_a_tier(talk, tmp_path):
    manifest, ana, ben = talk
    assert align(manifest, tmp_path / "out").status == 0
    assert tiers(path := tmp_path / "out/talk.TextGrid") == {
        "ana - words 1": ana,
        "ben - words 2": ben,
    }
    assert textgrid.openTextgrid(path, False).maxTimestamp == pytest.approx(29 * LETTER)


def test_elan_files_are_a_corpus_again(talk, tmp_path):
    manifest, _, ben = talk
    align(manifest, tmp_path / "out", "format=eaf")
    document = pympi.Eaf(str(tmp_path / "out/talk.eaf"), suppress_version_warning=True)
    words = document.get_annotation_data_for_tier("words@ben@channel2")
    assert [(text, start / 1000) for start, _, text in words] == ben
    again = load_corpus(tmp_path / "out", dev_fraction=0).split("all")
    assert [(x.speaker, x.channel, x.text) for x in again] == [
        ("ana", 1, "We left"),
        ("ben", 2, "Are you sure"),
        ("ana", 1, "So it seems"),
        ("ana", 1, "[laughter]"),
    ]


def test_utterances_of_one_voice_that_overlap_lose_no_word(tmp_path):
    record(tmp_path / "a.wav", said := "  we left early so it seems  ")
    rows = [
        "audio,start,end,text",
        "a.wav,0,1.5,we left early so",
        "a.wav,0.38,2.3,left early so it seems",
    ]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    align(tmp_path / "m.csv", tmp_path / "out")
    words = timed(said, said)
    assert tiers(tmp_path / "out/a.TextGrid") == {"words": words[:4], "words (2)": words[1:]}


def test_a_script_beside_its_recording(tmp_path):
    record(
        tmp_path / "in/a.wav", said := " we left  are you ", "ANNA: We left.\nBEN: (hm) Are you?"
    )
    assert "'ANNA:', 'BEN:', '(hm)'" in align(tmp_path / "in", tmp_path / "out").stderr
    words = timed("We left. Are you?", said)
    expected = {"ANNA - words": words[:2], "BEN - words": words[2:]}
    assert tiers(tmp_path / "out/a.TextGrid") == expected


def test_timits_shared_sentences_are_aligned_too(tmp_path):
    for name in ("SA1", "SX2"):
        record(tmp_path / f"in/DR1/FABC0/{name}.WAV", " we left ", "0 720 We left.")
    align(tmp_path / "in", tmp_path / "out")
    assert sorted(table(tmp_path / "out")) == [f"DR1/FABC0/{x}.TextGrid" for x in ("SA1", "SX2")]


def test_what_fails_is_listed_and_the_rest_goes_on(tmp_path):
    for name in ("a.wav", "a.flac", "=b.wav"):
        record(tmp_path / name, " we left ")
    (tmp_path / "c.wav").write_text("no sound")
    rows = ["a.wav,we left,dev", "c.wav,we,train", "=b.wav,только это,train", "a.flac,we left,test"]
    (tmp_path / "m.csv").write_text("\n".join(["audio,text,split", *rows]), "utf-8")
    finished = align(tmp_path / "m.csv", tmp_path / "out")
    assert (finished.status, "can spell none" in finished.stderr) == (1, True)
    assert [(name, row["status"]) for name, row in table(tmp_path / "out").items()] == [
        ("c.TextGrid", "failed"),
        ("'=b.TextGrid", "failed"),
        ("a.wav.TextGrid", "aligned"),
        ("a.flac.TextGrid", "aligned"),
    ]
    assert align(tmp_path / "m.csv", tmp_path / "dev", "data.split=dev").status == 0
    assert list(table(tmp_path / "dev")) == ["a.wav.TextGrid"]
    assert align(tmp_path / "m.csv", tmp_path / "train", "data.split=train").status == 2


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ([], "out must be given"),
        (["out={}"], "is a folder of the corpus"),
        (["out={}/ana"], "is a folder of the corpus"),
        (["out={}/ana/one.txt"], "out must be a folder"),
        (["out={}/new", "format=srt"], "format must be"),
        (["out={}/new", "data.split=dev"], "no split called 'dev'"),
        (["{}/ana/one.wav", "{}/ana/one.txt"], "or else a corpus"),
    ],
)
def test_what_is_refused(corpus, settings, says):
    given = (each.format(corpus) for each in settings)
    finished = ctcasr("align", "model=m", f"data.root={corpus}", *given)
    assert (finished.status, says in finished.stderr) == (2, True)
