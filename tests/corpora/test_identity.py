"""Speech is known by what it is. Each test knows by construction which utterances share any."""

import csv
import random
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile
import soxr

from ctcasr import InputError, Utterance, load_corpus
from ctcasr.corpora.identify import speech, suspects
from ctcasr.corpora.identify.provenance import Provenance
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.settings import DataSettings

RATE, SENTENCES, TO_A_SESSION = 16000, 24, 4


class Said(NamedTuple):
    audio: Path
    start: float | None
    end: float | None
    sentences: frozenset[int]  # whose speech it has


@pytest.fixture(scope="module")
def forms(demo_corpus, tmp_path_factory):
    """The same sentences in many forms: a list of ``Said`` for each."""
    folder, found = tmp_path_factory.mktemp("forms"), {}
    sounds = [each.read(RATE) for each in demo_corpus.train[::45][:SENTENCES]]

    def add(form, path, sentences, start=None, end=None):
        found.setdefault(form, []).append(Said(path, start, end, frozenset(sentences)))

    for number, sound in enumerate(sounds):
        soundfile.write(clip := folder / f"clip{number}.wav", sound, RATE)
        link = folder / f"link{number}.wav"
        (link.hardlink_to if sys.platform == "win32" else link.symlink_to)(clip)
        shutil.copy(clip, copy := folder / f"copy{number}.wav")
        soundfile.write(
            phone := folder / f"phone{number}.wav",
            soxr.resample(-sound / 3, RATE, 8000),
            8000,
            "ULAW",
        )
        soundfile.write(lossy := folder / f"lossy{number}.ogg", sound, RATE)
        soundfile.write(trimmed := folder / f"trimmed{number}.flac", sound[1234:-999], RATE)
        for path in (clip, link, copy, phone, lossy, trimmed):
            add(path.stem.rstrip("0123456789"), path, [number])
    for first in range(0, SENTENCES, TO_A_SESSION):
        own = [np.pad(sound, (0, RATE // 2)) for sound in sounds[first : first + TO_A_SESSION]]
        bounds = np.cumsum([0, *map(len, own)]) / RATE
        soundfile.write(session := folder / f"session{first}.wav", np.concatenate(own), RATE)
        soundfile.write(archive := folder / f"archive{first}.flac", np.concatenate(own), RATE)
        for place in range(TO_A_SESSION):
            add("span", session, [first + place], bounds[place], bounds[place + 1] - 0.4)
        for place in range(0, TO_A_SESSION, 2):
            pair = first + place, first + place + 1
            add("draft", session, pair, bounds[place], bounds[place + 2] - 0.2)
            add("archived draft", archive, pair, bounds[place], bounds[place + 2] - 0.2)
    return found


def write(path, said, splits=None, speakers=None):
    """The text only tells the test what is said. No two rows have the same, so it is no clue."""
    with path.open("w", newline="") as stream:
        (writer := csv.writer(stream)).writerow(
            ["audio", "start", "end", "text", "split", "speaker"]
        )
        for place, each in enumerate(said):
            text = f"{path.stem}-{place} " + " ".join(map(str, each.sentences))
            writer.writerow(
                [*each[:3], text, splits and splits[place], speakers and speakers[place]]
            )
    return path


def sentences(utterances):
    return {int(word) for each in utterances for word in each.text.split()[1:]}


def mixture(forms, folder, chance):
    roots = []
    for number in range(chance.randint(1, 3)):
        said = [x for form in chance.sample(sorted(forms), 2) for x in forms[form]]
        said = chance.sample(said, len(said) // 2)
        splits = chance.choices(["train", "dev", "test"], [12, 1, 1], k=len(said))
        speakers = chance.choices("abcdefghij", k=len(said))
        columns = (chance.choice([None, each]) for each in (splits, speakers))
        roots.append(write(folder / f"part{number}.csv", said, *columns))
    return roots


@pytest.mark.parametrize("seed", range(12))
def test_no_mix_of_sources_links_copies_and_spans_is_on_both_sides(forms, tmp_path, seed):
    roots = mixture(forms, tmp_path, random.Random(seed))
    corpus = load_corpus(roots, test_fraction=0.1)
    train, dev, test = map(sentences, (corpus.train, corpus.dev, corpus.test))
    assert train
    assert dev
    assert test
    assert not train & (dev | test)
    assert not dev & test
    for leak in corpus.leaks:  # Nothing else is lost.
        assert all(sentences([each]) & (dev | test) for each in leak.utterances)
    rows = sum(len(path.read_text().splitlines()) - 1 for path in roots)
    assert len(corpus.split("all")) + sum(len(x.utterances) for x in corpus.leaks) == rows


@pytest.mark.parametrize("seed", range(8))
def test_nothing_that_an_earlier_model_learnt_is_scored(forms, tmp_path, seed):
    chance = random.Random(seed)
    first = load_corpus(write(tmp_path / "first.csv", forms["clip"][:12]), test_fraction=0.2)
    first.provenance.save(tmp_path / "provenance.npz")
    root = "[" + ",".join(map(str, mixture(forms, tmp_path, chance))) + "]"
    past = Provenance.load(tmp_path / "provenance.npz")
    second = read_corpus(DataSettings(root, test_fraction=0.1), past=past)
    assert second.dev or second.test
    assert not sentences(first.train) & sentences(second.dev + second.test)
    assert not sentences(first.dev) & sentences(second.test)
    assert sentences(second.unheard) <= set(range(SENTENCES)) - sentences(first.train + first.dev)


@pytest.mark.parametrize("form", ["link", "copy", "phone", "lossy", "trimmed", "span"])
def test_held_out_speech_is_held_out_again_in_any_form(forms, tmp_path, form):
    first = load_corpus(write(tmp_path / "first.csv", forms["clip"]), test_fraction=0.2)
    moved = write(tmp_path / "moved.csv", forms[form][::-1])
    second = read_corpus(DataSettings(str(moved)), past=first.provenance)
    for role in ("train", "dev", "test"):
        assert sentences(second[role]) == sentences(first[role])


def test_drafts_of_held_out_speech_never_become_its_references(forms, tmp_path):
    old = write(tmp_path / "old.csv", forms["span"])
    first = load_corpus(old, test_fraction=0.2)
    root = f"[{old},{write(tmp_path / 'week2.csv', forms['draft'])}]"
    second = read_corpus(DataSettings(root), past=first.provenance)
    assert (second.dev, second.test) == (first.dev, first.test)
    assert not sentences(second.train) & sentences(first.dev + first.test)


def test_a_large_corpus_is_compared_by_its_files_and_names(forms, tmp_path, monkeypatch):
    monkeypatch.setattr(speech, "MANY", 3)
    clips = [each.audio for each in forms["clip"]]
    soundfile.write(converted := tmp_path / "clip2.ogg", *soundfile.read(clips[2]))
    rows = [f"{path},words {n},test" for n, path in enumerate(clips[:3])]
    rows += [f"{forms['link'][0].audio},a,train", f"{forms['copy'][1].audio},b,train"]
    rows += [f"{converted},Words 2,train", f"{clips[3]},words 2,train"]
    (path := tmp_path / "data.csv").write_text("\n".join(["audio,text,split", *rows]))
    assert [each.audio for each in load_corpus(path, dev_fraction=0).train] == [str(clips[3])]


@pytest.mark.parametrize(
    ("other", "is_leak"),
    [("0,1.1,1", False), ("0,1.5,1", True), ("1.2,1.3,", True), ("1,2,2", False), (",,", True)],
)
def test_within_a_file_times_and_channels_tell(load_text, other, is_leak):
    rows = f"audio,start,end,channel,text,split\na.wav,1,2,1,a,test\na.wav,{other},b,train"
    assert len(load_text(rows, dev_fraction=0).train) == (not is_leak)


def test_silence_tones_and_empty_files_are_not_the_same_speech(tmp_path):
    rows = ["audio,text,split"]
    for number, split in enumerate(["train", "test"]):
        (tmp_path / f"empty-{split}.wav").touch()
        soundfile.write(tmp_path / f"silent-{split}.wav", np.zeros(RATE), RATE)
        soundfile.write(tmp_path / f"tone-{split}.wav", np.sin(np.arange(RATE) / 6 + number), RATE)
        rows += [f"{kind}-{split}.wav,a,{split}" for kind in ("empty", "silent", "tone")]
    (tmp_path / "data.csv").write_text("\n".join(rows))
    assert len(load_corpus(tmp_path / "data.csv", dev_fraction=0).train) == 3


def test_recordings_that_go_by_many_speakers_names_are_held_out_whole(load_text):
    rows = [f"{n},{n % 25}.wav,a,s{n // 25}" for n in range(1000)]
    corpus = load_text("\n".join(["id,audio,text,speaker", *rows]), dev_fraction=0.08)
    assert (len(corpus.train), len({each.audio for each in corpus.dev})) == (920, 2)


def test_unlabelled_copies_of_held_out_speech_are_not_admitted(forms, tmp_path):
    corpus = load_corpus(write(tmp_path / "data.csv", forms["clip"]), test_fraction=0.2)
    held = sentences(corpus.dev + corpus.test)
    for form in ("copy", "lossy", "archived draft"):
        segments = [
            Utterance(str(x), str(x.audio), "", None, x.start or 0, x.end) for x in forms[form]
        ]
        expected = [
            x for x, said in zip(segments, forms[form], strict=True) if not said.sentences & held
        ]
        assert corpus.admit(segments, lambda *_: None) == expected


def test_a_search_is_made_once_and_again_when_a_recording_changes(forms, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(speech, "_WORTH_CACHING", 1)
    shutil.copy(forms["lossy"][0].audio, draft := tmp_path / "draft.ogg")
    said = [*forms["clip"][:3], Said(draft, None, None, frozenset())]
    path = write(tmp_path / "data.csv", said, ["test", "train", "train", "train"])
    assert len(load_corpus(path, dev_fraction=0).train) == 2
    with monkeypatch.context() as patch:
        patch.delattr(speech.acoustic, "search")
        assert len(load_corpus(path, dev_fraction=0).train) == 2
    shutil.copy(forms["lossy"][5].audio, draft)
    assert len(load_corpus(path, dev_fraction=0).train) == 3


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"\x93NUMPY"])
def test_a_damaged_provenance_is_named(tmp_path, content):
    (path := tmp_path / "provenance.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"provenance\.npz is damaged"):
        Provenance.load(path)


def test_other_takes_of_the_same_words_are_no_leak(real_data, tmp_path, monkeypatch):
    """AN4's speakers spell the same few words, and its recordings are often exactly as long."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    corpus = load_corpus(real_data / "an4")
    assert (len(corpus.train) + len(corpus.dev), len(corpus.test)) == (948, 130)
    rows = []
    for each in corpus.test[::10]:
        soundfile.write(path := tmp_path / f"{len(rows)}.mp3", each.read(RATE), RATE)
        rows.append(f"{path},a draft")
    (tmp_path / "more.csv").write_text("\n".join(["audio,text", *rows]))
    assert load_corpus([real_data / "an4", tmp_path / "more.csv"]).train == corpus.train


def test_a_large_pool_of_unlabelled_recordings_is_searched_too(forms, tmp_path, monkeypatch):
    corpus = load_corpus(write(tmp_path / "data.csv", forms["clip"]), test_fraction=0.2)
    monkeypatch.setattr(speech, "MANY", 20)
    segments = [Utterance(str(n), str(x.audio), f"- {n}") for n, x in enumerate(forms["lossy"])]
    assert sentences(corpus.admit(segments, lambda *_: None)) == sentences(corpus.train)


def test_one_missing_recording_does_not_cost_a_model_its_fingerprints(forms, tmp_path):
    missing = Said(tmp_path / "missing.wav", None, None, frozenset())
    old = write(tmp_path / "old.csv", [missing, *forms["clip"][:5]])
    new = DataSettings(str(write(tmp_path / "new.csv", forms["lossy"][:8])), dev_fraction=0)
    corpus = read_corpus(new, past=load_corpus(old, dev_fraction=0).provenance)
    assert sentences(corpus.unheard) == {5, 6, 7}


@pytest.mark.parametrize(("many_then", "many_now"), [(10, 10), (21, 21), (10, 99)])
def test_shards_are_known_again_whatever_the_size_of_the_corpus(
    forms, tmp_path, monkeypatch, many_then, many_now
):
    """A corpus may count as large while one of its splits, or one of its shards, does not."""
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    clips = forms["clip"]
    cells = {"audio": [x.audio.read_bytes() for x in clips], "text": [f"- {n}" for n in range(24)]}
    parquet.write_table(pyarrow.table(cells), shard := tmp_path / "data.parquet", row_group_size=5)
    monkeypatch.setattr(speech, "MANY", many_then)
    first = load_corpus(shard, test_fraction=0.2)
    first.provenance.save(tmp_path / "provenance.npz")
    monkeypatch.setattr(speech, "MANY", many_now)
    past = Provenance.load(tmp_path / "provenance.npz")
    second = read_corpus(DataSettings(str(shard), dev_fraction=0), past=past)
    assert (second.dev, second.test) == (first.dev, first.test)
    assert second.learnt["train"] == len(first.train)


def test_a_resampled_corpus_is_known_again_though_searching_it_is_slow(
    forms, tmp_path, monkeypatch
):
    first = load_corpus(write(tmp_path / "first.csv", forms["clip"]), test_fraction=0.2)
    first.provenance.save(tmp_path / "provenance.npz")
    monkeypatch.setattr(suspects, "_TO_DECODE", 100)
    resampled = DataSettings(str(write(tmp_path / "resampled.csv", forms["phone"])))
    second = read_corpus(resampled, past=Provenance.load(tmp_path / "provenance.npz"))
    for role in ("train", "dev", "test"):
        assert sentences(second[role]) == sentences(first[role])
