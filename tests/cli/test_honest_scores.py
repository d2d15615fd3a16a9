"""Whatever is done with a corpus and a model, what is scored was not learnt from."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from commands import TINY, ctcasr

from ctcasr import Recognizer, Trainer, load_corpus

QUICK = (*TINY, "train.epochs=1")
HELD = "data.dev_fraction=0.2", "data.test_fraction=0.2"


def done(*arguments, status=0):
    finished = ctcasr(*arguments)
    assert finished.status == status, finished.stderr
    return finished


def scored(*arguments):
    """The recordings that evaluate scores."""
    done("evaluate", *arguments, "save=scored.trn", "overwrite=true")
    return {x.rpartition("(")[2][:-1] for x in Path("scored.trn").read_text().splitlines()}


def ids(utterances):
    return {each.id for each in utterances}


@pytest.fixture(scope="module")
def week1(demo_corpus, tmp_path_factory):
    """A folder of 20 recordings with transcripts, and a run that held out dev and test."""
    folder = tmp_path_factory.mktemp("week1")
    (folder / "rec").mkdir()
    for number, each in enumerate(demo_corpus.train[::50][:20]):
        soundfile.write(folder / f"rec/r{number}.wav", each.read(16000), 16000)
        (folder / f"rec/r{number}.txt").write_text(each.text)
    done("train", f"data.root={folder}/rec", *HELD, *QUICK, f"out={folder}/run")
    return folder


@pytest.fixture
def first(week1, tmp_path, monkeypatch):
    """Its splits. Here, the corpus has moved and its model is apart from its run."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(week1 / "rec", "rec")
    shutil.copytree(week1 / "run/model", "model")
    return load_corpus("rec", dev_fraction=0.2, test_fraction=0.2)


def test_a_copied_model_knows_its_splits_under_other_names(first):
    for path in Path("rec").iterdir():
        path.rename(path.with_stem(f"x{path.stem}"))
    both = "model=model", "data.root=rec"
    assert scored(*both) == {f"x{id_}" for id_ in ids(first.test)}
    assert scored(*both, "data.split=dev") == {f"x{id_}" for id_ in ids(first.dev)}
    done("train", "data.root=rec", "init=model", "train.epochs=1", "out=next")
    shutil.rmtree("model")
    done("train", "data.root=rec", "init=model", "train.epochs=2", "out=next")
    for split in ("dev", "test"):
        found = scored("model=next", "data.root=rec", f"data.split={split}")
        assert found == {f"x{id_}" for id_ in ids(first[split])}


def test_the_provenance_has_no_text_or_name(first):
    with np.load("model/provenance.npz") as stored:
        content = b"".join(stored[name].tobytes() for name in stored)
        assert [len(stored[role]) for role in ("train", "dev", "test")] == [13, 3, 4]
        assert not stored["train"]["clue"].any()
    assert not any(each.text[:8].encode() in content for each in first.split("all"))
    assert b".wav" not in content


def test_drafts_of_the_whole_folder_add_nothing_that_is_scored(first):
    done("transcribe", "model=model", "rec", "format=csv", "out=week2.csv")
    for settings in [{"dev_fraction": 0.2, "test_fraction": 0.2}, {}]:
        both = load_corpus(["rec", "week2.csv"], **settings)
        assert not {x.audio for x in both.train} & {x.audio for x in both.dev + both.test}
        assert both.dev == load_corpus("rec", **settings).dev


def test_without_a_test_split_only_new_speech_is_scored(first, demo_corpus):
    for each in first.test:
        Path(each.audio).unlink()
        Path(each.audio).with_suffix(".txt").unlink()
    figures = done("evaluate", "model=model", "data.root=rec", "format=json").json()
    assert (figures["split"], figures["utterances"]) == ("dev", len(first.dev))
    soundfile.write("rec/new.wav", demo_corpus.dev[0].read(16000), 16000)
    Path("rec/new.txt").write_text("new")
    assert scored("model=model", "data.root=rec") == {"new"}


def test_training_speech_is_scored_only_on_request_and_says_so(first, caplog):
    rows = [f"{each.audio},{each.text}" for each in first.train]
    for name in ("old.csv", "eval.csv"):
        Path(name).write_text("\n".join(["audio,text", *rows]))
        both = "model=model", f"data.root={name}"
        assert "learnt from all" in done("evaluate", *both, status=2).stderr
    assert "13 were trained on" in done("evaluate", *both, "data.split=all").stdout
    assert Recognizer.load("model").evaluate(first.train[:2] + first.test).learnt_from == 2
    done("lm", "old.csv", "out=lm.arpa")
    both = "data.root=old.csv", "decoder.lm=lm.arpa"
    assert "not trained on" in done("tune", "model=model", *both, status=2).stderr
    assert "trained on all" in done("train", both[0], "init=model", "out=b", status=2).stderr


def test_speech_that_tuned_a_decoder_is_a_test_no_longer(first):
    rows = [f"{each.audio},{each.text}" for each in first.test[:2]]
    Path("dev.csv").write_text("\n".join(["audio,text", *rows]))
    done("lm", "rec", "model=model", "out=lm.arpa")
    done("tune", "model=model", "data.root=dev.csv", "decoder.lm=lm.arpa", "decoder.beam_size=2")
    assert scored("model=model", "data.root=rec") == ids(first.test[2:])


def test_a_baseline_is_not_scored_on_what_it_learnt_either(first):
    rows = [f"{x.audio},{x.text},train" for x in first.train + first.test[:1]]
    rows += [f"{x.audio},{x.text},dev" for x in first.dev]
    Path("more.csv").write_text("\n".join(["audio,text,split", *rows]))
    done("train", "data.root=more.csv", *QUICK, "out=rival")
    assert scored("model=model", "baseline=rival", "data.root=rec") == ids(first.test[1:])


def test_lists_from_python_are_split_for_the_initial_model(first):
    settings = {"init": "model", "train.epochs": 1, "out": "next"}
    run = Trainer(settings=settings, data={"train": first.split("all")[::-1]}).fit()
    assert [run.results[name]["utterances"] for name in ("dev", "test")] == [3, 4]
    assert scored("model=next", "data.root=rec") == ids(first.test)


def test_a_file_s_name_gives_its_role(first):
    for name, split in [("train", first.train), ("valid", first.dev), ("eval", first.test)]:
        rows = [f"{each.audio},{each.text}" for each in split]
        Path(f"{name}.csv").write_text("\n".join(["audio,text", *rows]))
    found = load_corpus(["train.csv", "valid.csv", "eval.csv"])
    assert [len(x) for x in (found.train, found.dev, found.test)] == [13, 3, 4]


def test_check_blames_only_splits_that_the_corpus_gave(first):
    rows = [f"{each.audio},{each.text},ana" for each in first.split("all")]
    Path("one.csv").write_text("\n".join(["audio,text,speaker", *rows]))
    assert done("check", "data.root=one.csv", *HELD, "format=json").json()["faults"] == []
    rows = [f"{row},train,," for row in rows] + [f"{rows[0]},test,0,1"]
    Path("two.csv").write_text("\n".join(["audio,text,speaker,split,start,end", *rows]))
    faults = done("check", "data.root=two.csv", "format=json", status=1).json()["faults"]
    assert [each["kind"] for each in faults] == ["shared_utterance", "shared_speaker"]


@pytest.mark.parametrize(
    ("text", "units", "cause"),
    [
        ("{text} w{n}a w{n}b w{n}c", "phones", "look like words"),
        ("0 45{n}7 {text}", "chars", "start with times"),
        ("utt_{n}-7 {text}", "chars", "start with ids"),
    ],
)
def test_check_names_an_alphabet_that_cannot_be_right(first, text, units, cause):
    said = enumerate(first.split("all"))
    rows = [f"{each.audio},{text.format(n=n, text=each.text)}" for n, each in said]
    Path("odd.csv").write_text("\n".join(["audio,text", *rows]))
    report = done("check", "data.root=odd.csv", f"units={units}", "format=json", status=1).json()
    [fault] = [each for each in report["faults"] if each["kind"] == "alphabet"]
    assert cause in fault["message"]


def test_a_run_stops_if_much_of_its_speech_is_too_long(first):
    sounds = [each.read(16000) for each in first.train[:3]]
    soundfile.write("rec/long.wav", np.concatenate([*sounds, np.zeros(40 * 16000, "f")]), 16000)
    Path("rec/long.txt").write_text("a long story")
    rows = [f"{x.audio},{x.text},{role}" for role in ("train", "dev") for x in first[role]]
    Path("long.csv").write_text("\n".join(["audio,text,split", *rows, "rec/long.wav,a,train"]))
    command = "train", "data.root=long.csv", *QUICK, "out=long"
    assert "would go unused" in done(*command, status=2).stderr
    done(*command, "train.max_unused=0.9")
    assert json.loads(Path("long/results.json").read_text())["dev"]["utterances"] == 3


def as_released(run):
    """The folder as 40a2920 left it, which knew of no provenance or ``data.test_fraction``."""
    Path(run, "model/provenance.npz").unlink()
    lines = (config := Path(run, "config.yaml")).read_text().splitlines(keepends=True)
    config.write_text("".join(line for line in lines if "test_fraction" not in line))


def test_an_old_run_that_trained_on_its_eval_file_resumes_and_is_not_scored_on_it(first):
    rows = [f"{x.audio},{x.text},{role}" for role in ("train", "dev") for x in first[role]]
    Path("old.csv").write_text("\n".join(["audio,text,split", *rows]))
    rows = [f"{x.audio},{x.text}" for x in first.test]
    Path("more.csv").write_text("\n".join(["audio,text", *rows]))
    done("train", "data.root=[old.csv,more.csv]", *QUICK, "out=old")
    as_released("old")
    Path("more.csv").rename("eval.csv")
    (config := Path("old/config.yaml")).write_text(config.read_text().replace("more.", "eval."))
    root = "data.root=[old.csv,eval.csv]"
    assert scored("model=old", root) == {
        Path(x.audio).with_suffix("").as_posix() for x in first.dev
    }
    for epochs in (2, 3):
        finished = done("train", root, *QUICK, f"train.epochs={epochs}", "out=old")
        assert "on 17 utterances" in finished.stderr


def test_an_old_run_is_not_scored_on_test_speech_of_which_it_learnt_a_copy(first):
    soundfile.write("copy.ogg", first.test[0].read(16000), 16000)
    rows = [f"{x.audio},{x.text},{role}" for role in ("train", "dev") for x in first[role]]
    Path("old.csv").write_text("\n".join(["audio,text,split", *rows, "copy.ogg,a,train"]))
    done("train", "data.root=old.csv", *QUICK, "out=old")
    as_released("old")
    with Path("old.csv").open("a") as stream:
        stream.writelines(f"\n{x.audio},{x.text},test" for x in first.test)
    assert {Path(x).name for x in scored("model=old", "data.root=old.csv")} == ids(first.test[1:])
    done("train", "data.root=old.csv", *QUICK, "train.epochs=2", "out=old")


def test_a_model_that_remembers_nothing_says_so(first):
    both, warning = ("model=model", "data.root=rec"), "does not record what it learnt"
    assert warning not in done("evaluate", *both).stderr
    Path("model/provenance.npz").unlink()
    assert warning in done("evaluate", *both).stderr


def test_a_language_model_learns_neither_its_model_s_test_nor_held_out_text(first, week1):
    rows = [f"{each.audio},{each.text}" for each in first.train]
    Path("other.csv").write_text("\n".join(["audio,text", *rows]))
    Path("book.txt").write_text(f"{max((x.text for x in first.test), key=len)}\nto be or not to be")
    Path("held.txt").write_text("To be, or not to be!")
    command = "lm", "book.txt", "other.csv", "data.dev_fraction=0", "out=lm.arpa", "format=json"
    assert done(*command).json()["left_out"] == 0
    assert done(*command, f"model={week1}/run").json()["left_out"] == 1
    assert done(*command, "held_out=held.txt").json()["perplexity"]["unknown_words"] >= 4


def test_new_speech_is_scored_though_one_old_test_recording_lies_among_it(first, demo_corpus):
    Path("new").mkdir()
    for number, each in enumerate([first.test[0], *demo_corpus.dev[:3]]):
        soundfile.write(f"new/{number}.wav", each.read(16000), 16000)
        Path(f"new/{number}.txt").write_text(each.text)
    assert scored("model=model", "data.root=new") == {"0", "1", "2", "3"}


def test_a_run_goes_on_after_the_file_that_it_excluded_is_deleted(first):
    Path("rec/broken.eaf").touch()
    command = "train", "data.root=rec", *QUICK, "out=run"
    done(*command, "data.exclude=[broken.eaf]")
    Path("rec/broken.eaf").unlink()
    assert "as the model's run read" in done("evaluate", "model=run", command[1], status=2).stderr
    done("evaluate", "model=run", "data.root=rec", "data.exclude=[]")
    assert "Resuming" in done(*command, "data.exclude=[]", "train.epochs=2").stderr
