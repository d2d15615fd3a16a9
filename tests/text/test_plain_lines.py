import random

import pytest

from ctcasr.text import lowercase_v1
from ctcasr.text.plain_lines import PlainLines
from ctcasr.text.unicode_v2 import UnicodeV2
from ctcasr.text.unicode_v3 import UnicodeV3

pytest.importorskip("gflanguages")


@pytest.mark.parametrize(
    "rules",
    [
        lowercase_v1.normalize,
        *(
            UnicodeV3(code, letters).normalize
            for code, letters in [(None, "’?A"), *((x, "") for x in (None, "tr", "uk", "uz"))]
        ),
        UnicodeV2("ro", "").normalize,
    ],
)
def test_the_quick_way_gives_what_the_rules_give(rules):
    quick, rng = PlainLines(rules), random.Random(0)
    for _ in range(2000):
        line = "".join(rng.choices("aaAIİşéЯїΣﬁĳ   ''’.,-?«:1\u0301", k=rng.randrange(9)))
        assert quick.normalize(line) == rules(line), line


def test_the_rules_run_only_on_a_line_that_needs_them():
    asked = []
    quick = PlainLines(lambda line: asked.append(line) or lowercase_v1.normalize(line))
    asked.clear()
    assert quick.normalize("«Так», — DON’T  go.") == "так don't go"
    assert quick.normalize("Go [NOISE]") == "go [noise]"
    assert asked == ["Go [NOISE]"]
