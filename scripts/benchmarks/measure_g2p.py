"""The errors of pronunciations that are learnt for words held out of a dictionary.

    python scripts/benchmarks/measure_g2p.py DICTIONARY

Every hundredth word is held out, with all its variants. A guess is scored against the nearest of
them, without stress.
"""

from __future__ import annotations

import sys
import time

from ctcasr.pronunciation import Dictionary, Variant, without_stress
from ctcasr.scoring import word_errors


def sounds(variants: list[Variant]) -> list[list[str]]:
    return [list(map(without_stress, each.phones)) for each in variants]


def main() -> None:
    whole = Dictionary.read(sys.argv[1])
    held_out = set(sorted({word for word, _ in whole})[50::100])
    rest = Dictionary(
        (word, each)
        for word, each in whole
        if word.strip("'") not in held_out and word not in held_out
    )
    started, errors, phones, wrong = time.process_time(), 0, 0, 0
    for word in held_out:
        guess = next(iter(sounds(rest.pronounce(word))), [])
        count, length = min((word_errors(x, guess), len(x)) for x in sounds(whole.pronounce(word)))
        errors, phones, wrong = errors + count, phones + length, wrong + bool(count)
    print(
        f"{len(held_out)} words: PER {errors / phones:.1%}, {wrong / len(held_out):.1%} "
        f"with an error, {time.process_time() - started:.1f} CPU seconds to learn and guess"
    )


if __name__ == "__main__":
    main()
