"""How far aligned word and phone boundaries lie from TIMIT's own, beside PocketSphinx's.

    pip install pocketsphinx
    python scripts/benchmarks/measure_boundaries.py TIMIT MODEL [MODEL ...]

Each sentence is aligned to the words of its .wrd file. The error is the mean absolute difference
over both ends of each word or phone. TIMIT's closures join their releases, its silences and glottal
stops are dropped, and its phones are folded to CMUdict's. Phones are then matched by label.
The speakers are sorted: settings were chosen on the first half, and the second half is to report.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcasr import Recognizer
from ctcasr.audio import Waveform, read_audio

RATE = 16000
FOLDED = {"ax": "ah", "ax-h": "ah", "ix": "ih", "axr": "er", "el": "l", "em": "m", "en": "n"}
FOLDED |= {"nx": "n", "eng": "ng", "hv": "hh", "ux": "uw"}
RELEASES = {"bcl": "b", "dcl": "d jh", "gcl": "g", "pcl": "p", "tcl": "t ch", "kcl": "k"}
DROPPED = "h#", "pau", "epi", "q"
TOUCHING = 0.0005  # seconds

Tier = list[tuple[str, float, float]]


class Sentence(NamedTuple):
    speaker: str
    waveform: Waveform
    words: Tier
    phones: Tier


def read_tier(path: Path) -> Tier:
    rows = map(str.split, path.read_text().splitlines())
    return [(label, int(start) / RATE, int(end) / RATE) for start, end, label in rows]


def comparable(phones: Tier) -> Tier:
    joined: Tier = []
    for label, start, end in phones:
        if joined and label in RELEASES.get(joined[-1][0], "").split():
            start = joined.pop()[1]
        joined.append((label, start, end))
    named = [(x[0] if x in RELEASES else FOLDED.get(x, x), *times) for x, *times in joined]
    return [each for each in named if each[0] not in DROPPED]


def sentences(root: Path) -> Iterator[Sentence]:
    for path in sorted(root.rglob("*.[wW][rR][dD]")):
        case = str.lower if path.suffix.islower() else str.upper
        audio, phones = (path.with_suffix(case(suffix)) for suffix in (".wav", ".phn"))
        tiers = read_tier(path), comparable(read_tier(phones))
        yield Sentence(path.parent.name, read_audio(str(audio), RATE), *tiers)


def ours(model: str) -> Callable[[Waveform, str], tuple[Tier, Tier]]:
    recognizer = Recognizer.load(model)

    def align(waveform: Waveform, text: str) -> tuple[Tier, Tier]:
        words = recognizer.align(waveform, text, RATE).words
        phones = [(x.phone, x.start, x.end) for word in words for x in word.phones]
        return [(x.word, x.start, x.end) for x in words], phones

    return align


def pocketsphinx() -> Callable[[Waveform, str], tuple[Tier, Tier]]:
    from pocketsphinx import Decoder

    decoder = Decoder(samprate=RATE, lm=None, bestpath=False, loglevel="FATAL")

    def decode(samples: bytes) -> None:
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    def align(waveform: Waveform, text: str) -> tuple[Tier, Tier]:
        samples, words, phones = (waveform * 32768).astype("<i2").tobytes(), [], []
        try:
            decoder.set_align_text(text)
            decode(samples)
            decoder.set_alignment()
            decode(samples)
        except RuntimeError:  # A word is not in its dictionary, or its search has failed.
            return [], []
        for word in decoder.get_alignment():
            if word.name[0] not in "<[(":
                words.append((word.name, word.start / 100, (word.start + word.duration) / 100))
                phones += [(x.name, x.start / 100, (x.start + x.duration) / 100) for x in word]
        return words, phones

    return align


def matched(true: Tier, found: Tier) -> Iterator[tuple[int, int]]:
    labels = [x for x, _, _ in true], [x.lower().rstrip("012") for x, _, _ in found]
    for i, j, size in SequenceMatcher(None, *labels, autojunk=False).get_matching_blocks():
        yield from zip(range(i, i + size), range(j, j + size), strict=True)


def report(results: list[tuple[Sentence, tuple[Tier, Tier]]]) -> str:
    words, phones, gaps = [], [], []
    for sentence, (our_words, our_phones) in results:
        words += [np.subtract(a[1:], b[1:]) for a, b in zip(our_words, sentence.words, strict=True)]
        for i, j in matched(sentence.phones, our_phones):
            phones.append(np.subtract(our_phones[j][1:], sentence.phones[i][1:]))
        tiers = sentence.words, our_words
        gaps += zip(*([b[1] - a[2] > TOUCHING for a, b in pairwise(x)] for x in tiers), strict=True)
    parts = [
        f"{name} {1000 * np.abs(errors).mean():.1f} ms at {np.size(errors)} boundaries"
        for name, errors in [("words", words), ("phones", phones)]
        if errors
    ]
    added, kept = ([found for true, found in gaps if true == x] for x in (False, True))
    parts.append(f"a pause in {sum(added)} of {len(added)} pairs that touch")
    return ", ".join([*parts, f"and in {sum(kept)} of {len(kept)} that do not"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timit", type=Path)
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    spoken = list(sentences(arguments.timit))
    speakers = sorted({each.speaker for each in spoken})
    halves = {"tuning": speakers[: len(speakers) // 2], "held-out": speakers[len(speakers) // 2 :]}
    seconds = sum(len(each.waveform) for each in spoken) / RATE
    for name in ["PocketSphinx", *arguments.models]:
        align = pocketsphinx() if name == "PocketSphinx" else ours(name)
        started = time.process_time()
        results = [(x, align(x.waveform, " ".join(word for word, *_ in x.words))) for x in spoken]
        speed = seconds / (time.process_time() - started)
        aligned = [(sentence, tiers) for sentence, tiers in results if tiers[0]]
        print(f"{name}: {len(aligned)} of {len(spoken)} sentences, {speed:.0f} s a CPU second")
        for half, its in {**halves, "all": speakers}.items():
            print(f"  {half}: {report([each for each in aligned if each[0].speaker in its])}")


if __name__ == "__main__":
    main()
