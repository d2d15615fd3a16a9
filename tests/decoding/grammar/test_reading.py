"""JSGF and lists of phrases: their sentences, and their faults."""

import pytest

from ctcasr import BeamDecoder, InputError
from ctcasr.decoding.grammar.automaton import FINAL, START
from ctcasr.decoding.grammar.reading import load_grammar

LETTERS = [*"abcdefghijklmnopqrstuvwxyz ", "_"]
HEADER = "#JSGF V1.0 UTF-8 en;\ngrammar com.acme.home;\n"


def sentences(source, longest=4):
    grammar = load_grammar(source)
    arcs = [(a, b, (word,)) for a, b, word in grammar.arcs]
    arcs += [(a, b, ()) for a, b, _ in grammar.epsilons]
    seen, new = set(), {(START, ())}
    while new:
        seen |= new
        new = {(b, said + word) for at, said in new for a, b, word in arcs if a == at}
        new = {each for each in new if len(each[1]) <= longest} - seen
    return {" ".join(words) for state, words in seen if state == FINAL}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("public <a> = x y | z;", "x y,z"),
        ("public <a> = x (y | z) [w];", "x y,x z,x y w,x z w"),
        ("public <a> = x y*;", "x,x y,x y y,x y y y"),
        ("public <a> = (x y)+ {tag \\} | ;} ;", "x y,x y x y"),
        ('public <a> = "new  york" | "a/\\"b";', 'new york,a/"b'),
        ("/** doc\n*/ public <a> = x // y\n /* | w */ | z;", "x,z"),
        ("public <a> = <b> <home.b>; <b> = x | y; <unused> = z;", "x x,x y,y x,y y"),
        ("public <a> = x; public<b>=y<com.acme.home.a>;", "x,y x"),
        ("public <a> = x | y y <b>; <b> = z <a>;", "x,y y z x"),
        ("public <a> = x x [<a>];", "x x,x x x x"),
        ("public <a> = x <NULL> | y <VOID> | /0/ z;", "x"),
        ("public <a> = /0.5f/ x | /3.1e2/ y;", "x,y"),
        (
            "public <a> = call [UNK] | public grammar | ሰላም it's;",
            "call [unk],public grammar,ሰላም it's",
        ),
    ],
)
def test_jsgf(rules, expected):
    assert sentences(HEADER + rules) == {*expected.split(",")}


def test_imports(tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/colours.gram").write_text("public <c> = red | <b>; <b> = blue;")
    (tmp_path / "sizes.jsgf").write_text("public <size> = big;\npublic <c> = cold;")
    main = tmp_path / "main.gram"
    main.write_text(
        "import <acme.colours.*>; public <a> = <sizes.size> <c> | <colours.c> <b>;<b>=x;"
    )
    assert sentences(main) == {"big red", "big blue", "red x", "blue x"}
    for rules, cause in {
        "import <acme.colours.*>; import <sizes.*>; public <a> = <c>;": "imported twice",
        "import <acme.colours.b>; public <a> = x;": "no public rule <b>",
        "import <shapes.*>; public <a> = x;": r"there is no shapes\.gram",
        "import <../sizes.*>; public <a> = x;": "name the grammar",
    }.items():
        main.write_text(rules)
        with pytest.raises(InputError, match=rf"main\.gram, line 1: .*{cause}"):
            load_grammar(main)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, encoding):
    texts = "# Lights\n\n lights  on \nlights\toff\nlights on", "\npublic <a> =\n lights (on|off);"
    for text in texts:
        (path := tmp_path / "commands.txt").write_text(text, encoding, newline="\r\n")
        assert sentences(path) == {"lights on", "lights off"}


DOUBLING = "".join(f"<r{n + 1}> = <r{n}> <r{n}>; " for n in range(60))


@pytest.mark.parametrize(
    ("rules", "line", "cause"),
    [
        ("public <a> = x\n<b> = y;", 4, "rule before this one has no ;"),
        ("public <a> = x\n\n", 3, "expected ; to end"),
        ("public <a> = (x\n| y;", 3, r"expected \) to close"),
        ("public <a> = x |\n| y;", 4, "expected a word"),
        ("public <a> = x);", 3, "expected ;"),
        ("/* one\ntwo */ public <a> = <colour>;\n<color> = x;", 4, "Did you mean <color>"),
        ("public <a> = x;\n<unused> = <b c>;", 4, "with no spaces"),
        ("public <a> = x;\n<a> = y;", 4, "also at .* line 3"),
        ("<a> = x;", 3, "no rule is public"),
        ("public <a> = x |\n<a> y;", 4, "only as its last item"),
        ("public <a> = x <a>;", 3, "spoken to its end"),
        ("public <a> = /-1/ x | /2/ y;", 3, "at least 0"),
        ("public <a> = x {tag;", 3, "no }"),
        ("public <a> = x;\n/* y", 4, r"no \*/"),
        ("lights on\n", 3, "expected a rule"),
        ("public <a> = x |\n x9;", 4, "cannot spell 'x9'"),
        ("public <a> = " + "(" * 5000, 3, "nested only"),
        ("".join(f"public <r{n}> = <r{n + 1}>;" for n in range(999)) + "<r999>=x;", 3, "too deep"),
        (f"public <a> = <r60>; <r0> = x; {DOUBLING}", 3, "too large"),
    ],
    ids=range(19),
)
def test_a_faulty_grammar_is_refused_with_its_line(tmp_path, rules, line, cause):
    (path := tmp_path / "home.gram").write_text(HEADER + rules)
    with pytest.raises(InputError, match=rf"home\.gram, line {line}: .*{cause}"):
        BeamDecoder(LETTERS, blank=-1, grammar=path)


@pytest.mark.parametrize(
    ("phrases", "cause"),
    [
        (["stop", "lights (on|off)"], "phrase 2: .* use JSGF"),
        (["stop", 7], "phrase 2: 7 is not text"),
        (["stop", "", "route 66"], "phrase 3: the model cannot spell '66'"),
        ([" "], "no phrases"),
        ("no such file", "cannot be read"),
    ],
)
def test_faulty_phrases_are_refused(phrases, cause):
    with pytest.raises(InputError, match=cause):
        BeamDecoder(LETTERS, blank=-1, grammar=phrases)
