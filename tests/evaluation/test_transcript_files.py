import jiwer
import pytest
from commands import ctcasr

SAID = ["the cat sat", "on a mat", "yes", "no"]
HEARD = ["the bat sat down", "on mat", "", "no"]
LAYOUTS = {
    "plain": lambda lines: "\n".join(lines) + "\n\n",
    "windows": lambda lines: "\ufeff" + "\r\n".join(line.upper() for line in lines),
    "kaldi": lambda lines: "".join(f"u{n}\t{line}\n\n" for n, line in enumerate(lines)),
    "tsv": lambda lines: "ID\tText\n" + "".join(f"u{n}\t{x}\n" for n, x in enumerate(lines)),
    "sphinx": lambda lines: "".join(f"{x} (u{n} -4321)\n" for n, x in enumerate(lines)),
    "trn": lambda lines: "".join(f"<s> {x} </s> (u{n})\n" for n, x in [*enumerate(lines)][::-1]),
}


def evaluate(folder, ref, hyp, *settings):
    (folder / "ref").write_bytes(ref.encode())
    (folder / "hyp").write_bytes(hyp.encode())
    return ctcasr("evaluate", f"ref={folder}/ref", f"hyp={folder}/hyp", "format=json", *settings)


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [
        ("plain", "windows"),
        ("windows", "plain"),
        ("kaldi", "trn"),
        ("trn", "kaldi"),
        ("tsv", "sphinx"),
    ],
)
def test_every_layout_gives_jiwers_counts(tmp_path, ref, hyp):
    figures = evaluate(tmp_path, LAYOUTS[ref](SAID), LAYOUTS[hyp](HEARD)).json()
    wanted = jiwer.process_words(SAID, HEARD)
    for count in ("substitutions", "deletions", "insertions"):
        assert figures[count] == getattr(wanted, count)
    assert (figures["wer"], figures["utterances"]) == (100 * wanted.wer, 4)


@pytest.mark.parametrize("ids", [("u1", "u2"), ("take 1", "take 2"), ("take 100", "take 200")])
@pytest.mark.parametrize("scores", [("", ""), (" -7", " -42"), (" 0", " -4321"), (" 12", " 345")])
def test_a_sphinx_score_of_any_size_is_no_part_of_the_id(tmp_path, ids, scores):
    ref = f"a b ({ids[0]})\nc d ({ids[1]})"
    hyp = f"c x ({ids[1]}{scores[1]})\na b ({ids[0]}{scores[0]})"
    assert evaluate(tmp_path, ref, hyp).json()["wer"] == 25


def test_a_missing_hypothesis_counts_and_is_named(tmp_path):
    finished = evaluate(tmp_path, "u1 a b\nu2 c", "u2 c")
    assert (finished.status, finished.json()["failed"], finished.json()["deletions"]) == (
        1,
        ["u1"],
        2,
    )


@pytest.mark.parametrize(
    ("ref", "hyp", "says"),
    [
        ("a\nb", "a", "1 lines for 2 utterances"),
        ("u1 a", "u2 a", "such as u2"),
        ("u1 a\nu1 b", "u1 a", "ref, line 2: u1 is repeated"),
        ("a (u1)\nb (u2)\nc", "", "ref, line 3: expected words"),
        ("\n", "\n", "no words"),
        ("u1,a b", "u1,a b", "seems to be CSV"),
        ('{"text": "a"}', "a", 'line 1: expected one JSON object with an "id"'),
        ("a b", "first.wav\ta b", "hyp seems to have ids"),
    ],
)
def test_files_that_do_not_match(tmp_path, ref, hyp, says):
    finished = evaluate(tmp_path, ref, hyp)
    assert finished.status == 2
    assert says in finished.stderr


def test_the_layout_and_unit_can_be_given(tmp_path):
    assert evaluate(tmp_path, "4 cats", "for cats", "layout=plain").json()["wer"] == 50
    assert evaluate(tmp_path, "h# ix zh", "pau ih s", "unit=phone").json()["per"] == 100 / 3


def test_text_in_a_report_stays_text(tmp_path):
    report = f"report={tmp_path}/r.html"
    evaluate(tmp_path, "<script> a (<b>1)", "{{7*7}} a (<b>1)", "scoring.normalize=false", report)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<del>&lt;script&gt;</del><ins>{{7*7}}</ins>" in page
    assert "&lt;b&gt;1" in page
    assert "<script>" not in page


def test_inputs_and_folders_are_not_written_over(tmp_path):
    for setting in (f"save={tmp_path}/ref", f"report={tmp_path}"):
        assert "Name a new file" in evaluate(tmp_path, "a", "b", setting).stderr
    assert (tmp_path / "ref").read_text() == "a"
