import json
from pathlib import Path

import pytest

from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError

CLEAN = 'audio,text,speaker,start,end\nx/a.wav,"Sí, ""no""",Ana,0.5,61.125\nb.wav,ok,Ana,,\n'
JSON_ROWS = [
    {"audio": "x/a.wav", "text": 'Sí, "no"', "speaker": "Ana", "start": 0.5, "end": 61.125},
    {"text": "ok", "audio": "b.wav", "speaker": "Ana", "end": None},
]
SAVED_OTHERWISE = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "excel's unicode text": CLEAN.replace(",", "\t").replace("í\t", "í,").encode("utf-16"),
    "title and empty rows": 'My "recordings, 2024\n,,,,\n' + CLEAN.replace("\nb", "\n\n,,,,\nb"),
    "header in another case": CLEAN.replace("audio,text", " Audio , TEXT"),
    "speaker in another case": CLEAN.replace("ok,Ana", "ok, ANA "),
    "speaker in wide letters": CLEAN.replace("ok,Ana", "ok,\uff21na."),
    "short last row": CLEAN.removesuffix(",,\n"),
    "header repeated": CLEAN.replace("\nb", "\naudio,text,speaker,start,end\nb"),
    "windows path": CLEAN.replace("/", "\\"),
    "clock times": CLEAN.replace("0.5,61.125", "00:00:00.5,1:01.125"),
    "semicolons": 'audio;text;speaker;start;end\nx/a.wav;Sí, "no";Ana;0,5;61,125\nb.wav;ok;Ana;;',
    "quoted tabs": "audio\ttext\tspeaker\tstart\tend\n"
    'x/a.wav\t"Sí, ""no"""\tAna\t.5\t61.125\nb.wav\tok\tAna\n',
    "joined with a bom": CLEAN.replace("\nb", "\n\ufeffaudio,text,speaker,start,end\nb"),
    "a total": CLEAN + "Total,,,,60.6\n",
    "a short total": CLEAN + "\nGrand total:\n",
    "a total in another column": CLEAN + ",SUM,,,60.6\n",
    "json lines": "\n\n".join(map(json.dumps, JSON_ROWS)),
}


@pytest.mark.parametrize("text", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_however_it_is_saved(tmp_path, load_text, text):
    assert load_text(text).train == [
        Utterance("x/a-00000500", str(tmp_path / "x/a.wav"), 'Sí, "no"', "Ana", 0.5, 61.125),
        Utterance("b", str(tmp_path / "b.wav"), "ok", "Ana"),
    ]


def test_ids_splits_channels_and_absolute_paths(load_text):
    corpus = load_text(
        "id,audio,text,split,channel\n007,/a.wav,one,Train,2\n,/a.wav,two,Validation,1.0\n"
        ",/b.wav,three,test,1\n,/b.wav,four,,2\n"
    )
    assert corpus.splits == {
        "train": [
            Utterance("007", str(Path("/a.wav")), "one", channel=2),
            Utterance("/b-2", str(Path("/b.wav")), "four", channel=2),
        ],
        "validation": [Utterance("/a-1", str(Path("/a.wav")), "two", channel=1)],
        "test": [Utterance("/b-1", str(Path("/b.wav")), "three", channel=1)],
    }
    assert (corpus.dev_names, corpus.test_names) == (["validation"], ["test"])


def test_nemo_duration_cuts_only_after_an_offset(load_text):
    rows = [
        {"audio_filepath": "a.wav", "text": "a\u2028b", "duration": 1.5},
        {"audio_filepath": "a.wav", "text": "c", "duration": 1.5, "offset": 0, "speaker": 7},
    ]
    text = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    found = [(each.end, each.speaker) for each in load_text(text, "nemo.json").train]
    assert found == [(None, None), (1.5, "7")]


@pytest.mark.parametrize("sentences", [['"Go," he said.', "b"], ['"It opens', "b", 'it closes"']])
def test_common_voice_quotes_are_text(tmp_path, load_text, sentences):
    (tmp_path / "clips").mkdir()
    rows = "".join(f"c9\t{at}.mp3\t{sentence}\t2\n" for at, sentence in enumerate(sentences))
    train = load_text("client_id\tpath\tsentence\tup_votes\n" + rows, "validated.tsv").train
    assert [each.text for each in train] == sentences
    assert (train[0].audio, train[0].speaker) == (str(tmp_path / "clips/0.mp3"), "c9")


@pytest.mark.parametrize(
    ("name", "split"),
    [("librivox-test.csv", "test"), ("val_set.csv", "dev"), ("latest.csv", "train")],
)
def test_deepspeech_columns_and_a_split_named_by_the_file(load_text, name, split):
    corpus = load_text("wav_filename,wav_filesize,transcript\na.wav,44,hi\n", name)
    assert list(corpus.splits) == [split]
    assert corpus.split("all")[0].text == "hi"


def test_mapped_columns_win(load_text):
    text = "File Name,text,Said,id\na.wav,a translation,hola,Ana\n"
    (only,) = load_text(text, columns={"audio": "file name", "text": "Said", "speaker": "id"}).train
    assert (only.id, only.text, only.speaker) == ("a", "hola", "Ana")
    with pytest.raises(InputError, match="no column is called 'Who'"):
        load_text(CLEAN, columns={"speaker": "Who"})
    with pytest.raises(InputError, match="has the key 'Said'"):
        load_text(text, columns={"Said": "text"})


def test_a_folder_with_a_manifest_is_a_corpus(tmp_path, load, load_text):
    assert load_text(CLEAN, "manifest.csv") == load(tmp_path, dev_fraction=0)


def test_phones_and_pronunciations(load_text):
    corpus = load_text("audio,text,phones\na,Go on!,h# | g ow | aa n | h#\nb,no,n ow\nc,oh,\n")
    divided, plain, without = corpus.train
    assert divided.phones == ("h#", "g", "ow", "aa", "n", "h#")
    assert divided.pronunciations == (("go", ("g", "ow")), ("on", ("aa", "n")))
    assert (plain.phones, plain.pronunciations, without.phones) == (("n", "ow"), (), ())
    assert corpus.timit_phones
    assert not load_text("audio,phones\na,n ow\n").timit_phones


def test_words_that_differ_in_tone_keep_their_own_pronunciations(load_text):
    [row] = load_text("audio,text,phones\na,Ma˥˩ ma˧˥,m a4 | m a2\n").train
    assert row.pronunciations == (("ma˥˩", ("m", "a4")), ("ma˧˥", ("m", "a2")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", " has no utterances"),
        ("audio,text\n", " has no utterances"),
        (
            "file;words\na;b\n",
            ", line 1: no column is called 'audio'. The columns are: file, words",
        ),
        ("audio,words\na,b\n", ".*no column is called 'text'.*data.columns.text"),
        ("audio,text,text\na,b,c\n", ".*two columns are called 'text'"),
        ('audio,text\na,"two\nlines"\nb,well, yes\n', ", line 4: 3 cells under 2 columns"),
        ('audio,text\na,"never closed\nb,c\n', ", line 2: .*double quote"),
        ('audio,text\na.wav,"so\nb.wav,c\nd.wav,e"\n', ", line 2: a double quote .* in line 4"),
        ('text,audio\n"so,a.wav\nc",b.wav\n', ", line 2: a double quote .* in line 3"),
        ("audio,text\na,b\nc,#NAME?\n", ", line 3: its text is a spreadsheet's error"),
        ("audio;text\na;#¿NOMBRE?\n", ", line 2: its text is a spreadsheet's error"),
        ("audio,text,speaker\na,b,#N/A\n", ", line 2: its speaker is a spreadsheet's error"),
        ("audio,text\nErr:502,b\n", ", line 2: its audio is a spreadsheet's error"),
        ("audio,text\n,b\n", ", line 2: the audio cell is empty"),
        ("audio,text\na.wav hello\n", ", line 2: the row ends before its text"),
        ("id,audio,text\n1,a,b\n1,c,d\n", ", line 3: line 2 has the id '1' too"),
        ("audio,text,start\na,b,nan\n", ", line 2: start 'nan' is not a time"),
        ("audio,text,start\na,b,-1\n", ", line 2: start '-1' is not a time"),
        ("audio,text,end\na,b,1e999\n", ", line 2: end '1e999' is not a time"),
        ("audio;text;end\na;b;1,250\n", ", line 2: '1,250' could be 1.250 or 1250"),
        ("audio,text,start,end\na,b,5,2\n", ", line 2: it ends at 2 s"),
        ("audio,text,channel\na,b,0\n", ", line 2: channel '0' must be a number from 1"),
        ("audio,text,phones\na,go,g | ow\n", ", line 2: .* 2 words, but the text has 1"),
        ('{"audio": "a", "text": "b"}\n{"audio"\n', ", line 2: expected one whole JSON object"),
        ("audio,text\na,café\n".encode("cp1252"), ", line 2: this is not UTF-8"),
    ],
)
def test_faults_name_the_file_and_line(load_text, text, message):
    with pytest.raises(InputError, match=rf"data\.csv{message}"):
        load_text(text)


def test_text_that_only_resembles_a_spreadsheets_is_kept(load_text):
    text = 'text,audio\ntotal,total.wav\n#metoo?,b.wav\n"two\nlines, yes",c.wav\n'
    assert [each.text for each in load_text(text).train] == ["total", "#metoo?", "two\nlines, yes"]


def test_a_fault_far_down_names_its_own_line(load_text):
    rows = [
        {"audio": f"{n}.wav", "text": "a" * 100, "end": 1 if n < 2999 else "x"} for n in range(3000)
    ]
    with pytest.raises(InputError, match="line 3000: end 'x'"):
        load_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match="line 3001: end 'x'"):
        load_text(
            "\n".join(["audio,text,end", *("{audio},{text},{end}".format(**x) for x in rows)])
        )


def test_a_workbook_is_refused(load_text):
    with pytest.raises(InputError, match=r"data\.zip is not a manifest.*unpack"):
        load_text(b"PK\3\4", "data.zip")
    with pytest.raises(InputError, match=r"data\.xlsx cannot be read"):
        load_text(b"PK\3\4", "data.xlsx")


def test_a_missing_recording_is_one_fault_however_many_rows_it_has(load_text, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.wav").touch()
    rows = [f"chapter.wav,words,{3 * n},{3 * n + 2}" for n in range(30)]
    corpus = load_text("\n".join(["audio,text,start,end", "a.wav,a,,", *rows, "b.wav,b,,"]))
    assert [each.text for each in corpus.train] == ["a", "b"]
    [lost] = corpus.unusable
    assert (lost.file, lost.utterances, lost.seconds) == (str(tmp_path / "chapter.wav"), 30, 60)
    assert corpus.lost_share == 0
