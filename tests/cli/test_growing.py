"""The weekly loop: draft, correct, add, train on, compare and share."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from commands import TINY, ctcasr, write_manifest

from ctcasr import InputError, Recognizer, load_corpus
from ctcasr.recognition import Transcript, Word
from ctcasr.recognition.writers.formats import Transcribed
from ctcasr.recognition.writers.sheets import sheet, sheet_rows

pytestmark = pytest.mark.filterwarnings("ignore:This is a demo model")


def done(*arguments):
    finished = ctcasr(*arguments)
    assert finished.status == 0, finished.stderr
    return finished


def refused(*arguments):
    finished = ctcasr(*arguments)
    assert finished.status == 2, finished.stderr
    return finished.stderr


def tokens(run):
    return set(json.loads(Path(run, "model/model.json").read_bytes())["tokens"])


@pytest.fixture
def corpus(small_manifest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_manifest.parent, "d")
    return Path("d/manifest.csv")


def test_twice_round_the_loop(demo_run, demo_corpus, tmp_path, monkeypatch):
    openpyxl = pytest.importorskip("openpyxl")
    monkeypatch.chdir(tmp_path)
    write_manifest(Path("old"), {"train": demo_corpus.train[:30], "test": demo_corpus["test"][:6]})
    gentle = "train.epochs=1", "train.learning_rate=0.0001"
    done("train", "data.root=old", f"init={demo_run}", "out=week0", *gentle)
    roots, dev = ["old"], {each.id for each in load_corpus("old").dev}
    for week, kind in [(1, "csv"), (2, "xlsx")]:
        new, before, draft = (
            demo_corpus.train[40 * week :][:4],
            f"week{week - 1}",
            Path(f"{week}.{kind}"),
        )
        write_manifest(Path(f"new{week}"), {"train": new})
        drafting = "transcribe", f"model={before}", f"new{week}", f"format={kind}", f"out={draft}"
        done(*drafting, "order=confidence")
        said = {str(tmp_path / f"new{week}/{x.id}.wav"): f"{x.text} {'éñ'[week - 1]}" for x in new}
        if kind == "csv":
            rows = list(csv.reader(draft.read_text("utf-8-sig").splitlines()))
            assert [row[4] for row in rows[1:]] == sorted((row[4] for row in rows[1:]), key=float)
            rows[1:] = [[*row[:3], said[row[0]], row[4]] for row in rows[1:]]
            draft.write_text("\r\n".join(map(";".join, rows)), "utf-8")
        else:
            for row in (book := openpyxl.load_workbook(draft)).active.iter_rows(min_row=2):
                row[3].value = said[row[0].value]
            book.save(draft)
        corrected = draft.read_bytes()
        assert "has been edited" in refused(*drafting)
        assert draft.read_bytes() == corrected

        roots.append(str(draft))
        data = f"data.root=[{','.join(roots)}]"
        assert f"init={before} and a new out=" in refused(
            "train", data, f"init={demo_run if week == 1 else 'week0'}", f"out={before}", *gentle
        )
        trained = done("train", data, f"init={before}", f"out=week{week}", *gentle)
        assert f"on {30 - len(dev) + 4 * week} utterances" in trained.stderr
        assert tokens(f"week{week}") == tokens(before) | {"éñ"[week - 1]}
        assert {each.id for each in load_corpus(roots).dev} == dev

        done("lm", data, f"model=week{week}", "out=lm.arpa")
        done("tune", f"model=week{week}", data, "decoder.lm=lm.arpa", "decoder.beam_size=4")
        scoring = "evaluate", "data.root=old", "format=json"
        ours = done(*scoring, f"model=week{week}", f"baseline={before}", "report=r.html").json()
        theirs = done(*scoring, f"model={before}").json()
        for rate, key in [("wer", "difference"), ("cer", "cer_difference")]:
            assert ours["baseline"][key] == pytest.approx(ours[rate] - theirs[rate])
        assert "errors in letters" in Path("r.html").read_text("utf-8")


def test_only_drafts_that_are_as_we_left_them_are_replaced(tiny_run, corpus):
    first, second = sorted(Path("d").glob("*.wav"))[:2]
    command = "transcribe", f"model={tiny_run}", first, second, "format=eaf", "out=drafts"
    done(*command)
    edited, untouched = (Path("drafts", x.with_suffix(".eaf").name) for x in (first, second))
    edited.write_text("corrected")
    soundfile.write(second, np.ones(99), 16000)
    os.utime(untouched, (0, 0))
    assert f"{edited} has been edited" in done(*command).stderr
    assert (edited.read_text(), untouched.stat().st_mtime > 0) == ("corrected", True)


@pytest.mark.parametrize("setting", ["save", "report"])
@pytest.mark.posix
def test_no_output_replaces_an_input_however_it_is_named(tiny_run, corpus, setting):
    shutil.copytree(tiny_run, "run")
    Path("hard").hardlink_to(corpus)
    Path("soft").symlink_to("d")
    recording = load_corpus("d").train[0].audio
    for name in (
        corpus,
        "hard",
        "soft/../d/manifest.csv",
        recording,
        *Path("run/model").glob("model.*"),
    ):
        before = Path(name).read_bytes()
        assert "Name a new file" in refused(
            "evaluate", "model=run", "data.root=soft", f"{setting}={name}"
        )
        assert Path(name).read_bytes() == before
    for _ in range(2):
        done("evaluate", "model=run", "data.root=d", f"{setting}=d/result")


def test_nor_a_transcript_beside_its_audio_or_a_language_models_text(tiny_run, corpus):
    Path("pairs").mkdir()
    shutil.copy(next(Path("d").glob("*.wav")), "pairs/a.wav")
    for name in ("pairs/a.txt", "words.arpa"):
        Path(name).write_text("the words")
    refused("evaluate", f"model={tiny_run}", "data.root=pairs", "save=pairs/a.txt")
    refused("lm", "./words.arpa", "out=words.arpa")
    assert Path("pairs/a.txt").read_text() == Path("words.arpa").read_text() == "the words"


@pytest.mark.parametrize(("form", "header"), [("manifest", 0), ("csv", 1)])
def test_every_recording_gets_a_row(tiny_run, tmp_path, form, header):
    for name in "abc":
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(8000), 16000)
    rows = done("transcribe", f"model={tiny_run}", tmp_path, f"format={form}").stdout.splitlines()
    assert len(rows) == 3 + header


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_text_stays_text_and_comes_back_as_it_was(tmp_path, kind):
    openpyxl = pytest.importorskip("openpyxl")
    texts = ["=1+1", "-ing", "@home", "'=x", "'tis", "007", 'a,"b"', "http://a.example", "ሰላም"]
    words = [Word(text, place, place + 0.25, 0.5) for place, text in enumerate(texts)]
    rows = sheet_rows(Transcribed("a.wav", [Transcript("", words, 99)]))
    (path := tmp_path / f"drafts.{kind}").write_bytes(sheet(kind, rows, doubtful_first=False))
    if kind == "csv":
        cells = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
        assert not any(row["text"][0] in "=+-@" for row in cells)
    else:
        column = openpyxl.load_workbook(path).active["D"][1:]
        assert {(cell.data_type, cell.number_format) for cell in column} == {("s", "@")}
    assert [each.text for each in load_corpus(path, dev_fraction=0).train] == texts


def test_dev_keeps_its_members_when_a_manifest_itself_grows(corpus):
    rows = [line.rpartition(",")[0] for line in corpus.read_text().splitlines()]
    settings = "data.root=d/mine.csv", "data.dev_fraction=0.3", "train.epochs=1"
    Path("d/mine.csv").write_text("\n".join(rows[:12]))
    done("train", *TINY, *settings, "out=first")
    before = {each.id for each in load_corpus("d/mine.csv", dev_fraction=0.3).dev}
    Path("d/mine.csv").write_text("\n".join(rows))
    assert before != {each.id for each in load_corpus("d/mine.csv", dev_fraction=0.3).dev}
    done("train", *settings, "init=first", "out=second")
    done("evaluate", "model=second", "data.root=d/mine.csv", "data.split=dev", "save=dev.trn")
    assert {x.rpartition("(")[2][:-1] for x in Path("dev.trn").read_text().splitlines()} == before


def test_a_later_corpus_changes_neither_dev_nor_test(corpus):
    old = load_corpus("d")
    rows = [
        f"{x.audio},again,{split}" for x, split in [(old.dev[0], "train"), (old.train[0], "train")]
    ]
    Path("a,b.csv").write_text("\n".join(["audio,text,split", *rows, "x.wav,more,test"]))
    both = load_corpus(["d", "a,b.csv"])
    assert (both["dev"], both["test"], len(both["test-2"])) == (old["dev"], old["test"], 1)
    assert [each.audio for each in both.train[len(old.train) :]] == [old.train[0].audio]


def test_an_added_dev_split_leaves_the_old_one_held_out(corpus):
    rows = [line.rpartition(",")[0] for line in corpus.read_text().splitlines()]
    Path("d/old.csv").write_text("\n".join(rows))
    Path("new.csv").write_text("audio,text,split\nx.wav,more,dev\ny.wav,most,train")
    old, both = load_corpus("d/old.csv"), load_corpus(["d/old.csv", "new.csv"])
    assert [both[name] for name in both.dev_names] == [old.dev, load_corpus("new.csv").dev]


def test_nothing_that_is_scored_is_trained_on_whichever_corpus_repeats_it(corpus):
    rows = [line.rpartition(",")[0] for line in corpus.read_text().splitlines()]
    for name, lines in [("old", rows), ("grown", rows), ("test", rows[:4])]:
        Path(f"d/{name}.csv").write_text("\n".join(lines))
    both = load_corpus(["d/old.csv", "d/grown.csv", "d/test.csv"])
    scored = {each.audio for each in both.dev + both["test"]}
    assert len(scored) > 3
    assert {x.audio for x in both.train} == {
        x.audio for x in load_corpus("d").split("all")
    } - scored


def test_speakers_that_a_run_held_out_stay_out_of_the_next_run_and_of_its_lm(corpus):
    said = load_corpus("d").split("all")
    rows = [f"{x.audio},{x.text},s{at % 5}" for at, x in enumerate(said)]
    Path("old.csv").write_text("\n".join(["audio,text,speaker", *rows]))
    speakers = "data.dev_speakers=[s1,s3]", "data.test_speakers=[s2]"
    done("train", *TINY, "data.root=old.csv", *speakers, "train.epochs=1", "out=first")
    done("train", "data.root=old.csv", "init=first", "train.epochs=1", "out=second")
    results = [json.loads(Path(run, "results.json").read_bytes()) for run in ("first", "second")]
    sizes = [[each[split]["utterances"] for split in ("dev", "test")] for each in results]
    assert sizes == [[len(said[1::5]) + len(said[3::5]), len(said[2::5])]] * 2
    Path("first/model/provenance.npz").unlink()  # as in a run of the first release
    done("lm", "old.csv", *speakers, "out=expected.arpa")
    for run in ("first", "second"):
        done("lm", "old.csv", f"model={run}", "out=lm.arpa")
        assert Path("lm.arpa").read_bytes() == Path("expected.arpa").read_bytes()


def test_a_finished_run_without_its_checkpoints_is_not_trained_over(tiny_run, corpus):
    shutil.copytree(tiny_run, "run", ignore=shutil.ignore_patterns("checkpoints"))
    assert "would overwrite" in refused("train", *TINY, "data.root=d", "out=run")
    Path("run/results.json").unlink()
    assert "would overwrite" in refused("train", "data.root=d", "init=run", "out=run")


def test_no_output_replaces_a_shard_of_one_of_several_corpora(tiny_run, corpus):
    pyarrow, parquet = (pytest.importorskip(name) for name in ("pyarrow", "pyarrow.parquet"))
    Path("shards").mkdir()
    table = pyarrow.table({"audio": [load_corpus("d").train[0].audio], "text": ["again"]})
    parquet.write_table(table, shard := "shards/train.parquet")
    for name in ("shards", shard):
        settings = f"model={tiny_run}", f"data.root=[d,{name}]", f"save={shard}"
        assert "Name a new file" in refused("evaluate", *settings)


@pytest.mark.parametrize("name", ["part-0", "data", "0000"])
def test_a_shard_in_a_test_folder_is_never_trained_on(tmp_path, name):
    pyarrow, parquet = (pytest.importorskip(name) for name in ("pyarrow", "pyarrow.parquet"))
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        table = pyarrow.table({"audio": [f"{split}.wav"], "text": [split]})
        parquet.write_table(table, tmp_path / split / f"{name}.parquet")
    for root in (tmp_path, [tmp_path / "train", tmp_path / "test"]):
        found = load_corpus(root)
        assert [[x.text for x in found[split]] for split in ("train", "test")] == [
            ["train"],
            ["test"],
        ]


def test_word_pieces_are_kept_and_another_script_starts_afresh(corpus):
    done("train", "data.root=d", *TINY, "text.units=pieces", "out=first")
    lines = corpus.read_text().splitlines()
    Path("d/few.csv").write_text("\n".join([*lines[:3], *lines[-8:]]))
    for epochs in (1, 2):
        done("train", "data.root=d/few.csv", "init=first", "out=second", f"train.epochs={epochs}")
    assert tokens("second") == tokens("first")
    cells = (line.split(",") for line in lines[1:])
    Path("d/am.csv").write_text(
        "\n".join([lines[0], *(f"{a},ሰላም,{c}" for a, _, c in cells)]), "utf-8"
    )
    done("train", "data.root=d/am.csv", "init=first", "out=third", "train.epochs=1")
    assert tokens("third") & tokens("first") <= {"<blank>", "▁"}


@pytest.fixture(scope="module")
def tuned(tiny_run, small_manifest, tmp_path_factory):
    """A run with a stored decoder, and the settings that tuned it."""
    folder = tmp_path_factory.mktemp("tuned")
    run = shutil.copytree(tiny_run, folder / "run")
    done("lm", small_manifest, f"out={folder}/lm.arpa")
    settings = f"data.root={small_manifest}", f"decoder.lm={folder}/lm.arpa", "decoder.beam_size=2"
    done("tune", f"model={run}", *settings, "decoder.word_bonus=19")
    return run, settings


@pytest.mark.parametrize("version", [1, 2])
def test_a_decoder_that_was_tuned_for_other_weights_says_so(tuned, corpus, version):
    shutil.copytree(tuned[0], "run")
    tuning = "tune", "model=run", *tuned[1]
    stored = json.loads((path := Path("run/model/decoder.json")).read_text())
    if version == 1:
        del stored["tuned_for"], stored["calibration"]
        path.write_text(json.dumps(stored | {"format_version": 1}))
    scoring = "evaluate", "model=run", "data.root=d"
    assert "tune` again" not in done(*scoring).stderr
    assert "tune` again" in done("train", "data.root=d", *TINY, "train.epochs=5", "out=run").stderr
    stale = done(*scoring)
    assert "tune` again" in stale.stderr
    assert stale.stdout == done(*scoring, "decoder=greedy").stdout
    done(*tuning)
    assert "tune` again" not in done(*scoring).stderr


def test_a_language_model_never_learns_the_dev_or_test_sentences(tiny_run, corpus):
    spoken = load_corpus("d")
    with corpus.open("a") as stream:
        stream.write(f"a.wav,yes please,dev\nb.wav,{spoken.train[0].text},test\n")
    honest = ["before", "after", "yes please", spoken.train[0].text]
    leaked = [f"Before {spoken.dev[0].text.upper()}! After", *honest[2:]]
    leaked += [each.text for each in spoken.dev[1:] + spoken["test"]]
    for name, lines in [("honest", honest), ("leaked", leaked)]:
        Path(f"{name}.txt").write_text("\n".join(lines))
        found = done("lm", f"{name}.txt", "d", f"out={name}.arpa", "format=json").json()
        assert found["left_out"] == 8 * (name == "leaked")
    assert Path("leaked.arpa").read_bytes() == Path("honest.arpa").read_bytes()
    assert "Left out 8" in done("lm", "leaked.txt", f"model={tiny_run}", "out=run.arpa").stderr


def test_check_names_letters_that_training_lacks(corpus):
    corpus.write_text(corpus.read_text().replace(",test", " ß ø,test"), "utf-8")
    [warning] = [
        x for x in done("check", "data.root=d", "format=json").json()["warnings"] if "Only" in x
    ]
    assert "ø (4)" in warning


def test_a_separate_test_set_is_scored_without_false_alarms(tiny_run, corpus):
    rows = [line.rpartition(",")[0] for line in corpus.read_text().splitlines()]
    Path("d/held_out.csv").write_text("\n".join([rows[0], *rows[-4:]]))
    finished = done("evaluate", f"model={tiny_run}", "data.root=d/held_out.csv", "format=json")
    assert finished.json()["utterances"] == 4
    assert not {"held", "trained", "Warning:"} & {*finished.stderr.split()}


def test_the_card_says_what_the_model_is_and_nothing_private(corpus, tmp_path):
    lines = corpus.read_text().splitlines()
    named = [f"{line},{['Zsuzsa', 'Quirino'][n % 2]}" for n, line in enumerate(lines[1:])]
    corpus.write_text("\n".join([f"{lines[0]},speaker", *named]))
    private = f"augment.noise_root={tmp_path}/d", f"train.cache={tmp_path}/cache"
    command = "train", "data.root=d", *TINY, *private, "text.language=en-GB", "out=secret"
    done(*command, "data.dev_speakers=[Zsuzsa]")
    card = (path := Path("secret/model/README.md")).read_text()
    about, results = (
        yaml.safe_load(card.split("---")[1]),
        json.loads(Path("secret/results.json").read_text()),
    )
    assert (about["language"], about["pipeline_tag"]) == ("en", "automatic-speech-recognition")
    cer = about["model-index"][0]["results"][-1]["metrics"][-1]
    assert cer == {"type": "cer", "value": round(results["test"]["cer"], 2)}
    assert "12 utterances by 1 speakers" in card
    for file in path.parent.iterdir():
        for word in ("Zsuzsa", "Quirino", "secret", tmp_path.name):
            assert word.encode() not in file.read_bytes()
    path.write_text("Mine")
    assert "is kept" in done(*command, "data.dev_speakers=[Zsuzsa]").stderr
    assert path.read_text() == "Mine"


def damaged_copies(value):
    """With each part in turn replaced by something of another kind."""
    yield from (None, "x", -1, 1e400, [], [[{}]], {"a": [None]})
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: each} for each in damaged_copies(part))
    elif isinstance(value, list):
        yield from ([each, *value[1:]] for each in damaged_copies(value[0]))


@pytest.mark.parametrize("kind", ["model", "exported"])
@pytest.mark.parametrize("name", ["model.json", "decoder.json"])
def test_damage_at_any_depth_is_named_or_harmless(tmp_path, kind, name):
    pytest.importorskip("onnxruntime")
    folder = shutil.copytree(Path(__file__).parents[1] / "released/format-1" / kind, tmp_path / "m")
    stored = json.loads((folder / name).read_text())
    if name == "decoder.json":
        stored |= {"hotwords": {"cat": 5}, "calibration": {"bias": 1}, "beam_threshold": 9}
    noise, refusals = np.random.default_rng(0).normal(size=4000), []
    for text in ["[" * 100_000, '{"a":' * 100_000, *map(json.dumps, damaged_copies(stored))]:
        (folder / name).write_text(text)
        try:
            Recognizer.load(folder).transcribe(noise, 16000)
        except InputError as error:
            refusals.append((str(error), text[:900]))
    assert len(refusals) > 40
    assert [each for each in refusals if name not in each[0]] == []
