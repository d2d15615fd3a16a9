import random
from dataclasses import astuple

import numpy as np
import pytest

from ctcasr import Utterance
from ctcasr.corpora import listing
from ctcasr.corpora.listing import FIELDS, Packer, column, fields_of, joined, taken


@pytest.mark.parametrize("size", [1, 256, 700])
def test_a_listing_is_the_list_of_its_rows_in_any_order(size, monkeypatch):
    monkeypatch.setattr(listing, "LARGE", 0)
    monkeypatch.setattr(listing, "_WINDOW", 300)
    plain = [
        Utterance(f"u{n}", "a\udcff.wav", f"é {n}", f"s{n // 300}", n / 4, phones=("a",) * (n % 3))
        for n in range(size)
    ]
    packer = Packer(map(fields_of, plain[:10]))
    packer.extend([[getattr(each, name) for each in plain[10:]] for name in FIELDS])
    packed, plain = joined([packer.split(), plain[:5]]), plain + plain[:5]
    shuffled = random.Random(0).choices(range(len(plain)), k=900)
    for places in (range(len(plain)), shuffled, []):
        ours, theirs = taken(packed, np.array(places, int)), [plain[x] for x in places]
        assert list(map(astuple, ours)) == list(map(astuple, theirs))
        assert list(column(ours, "speaker")) == [each.speaker for each in theirs]
    assert packed[-1] == plain[-1]
