"""A stream's errors and delays, on a split's utterances with a pause after each.

    python scripts/benchmarks/measure_streaming.py MODEL CORPUS SPLIT [--noise DIR] [--hours H]

Delays are in seconds of audio. They count from a word's end, as align times it in its own
utterance. With --hours the speech repeats, and only the stream's cost and errors are followed.
"""

from __future__ import annotations

import argparse
import resource
import time

import numpy as np

from ctcasr import Recognizer, error_rate, load_corpus
from ctcasr.audio.augment.noise import RecordedNoise, add_noise
from ctcasr.models.loading import load_normalizer
from ctcasr.scoring.alignment import align_tokens

RATE, BLOCK, PAUSE = 16000, 320, 1.5


def with_pause(speech: np.ndarray) -> np.ndarray:
    """The pause is of the recording's own quietest twentieth of a second, back and forth."""
    pieces = speech[: len(speech) // 800 * 800].reshape(-1, 800)
    quiet = pieces[pieces.std(axis=1).argmin()]
    return np.concatenate([speech, np.resize([quiet, quiet[::-1]], round(PAUSE * RATE))])


def follow(recognizer: Recognizer, samples: np.ndarray) -> tuple[list[str], list[float], list]:
    """The final words, when each was first shown whole, and when each utterance ended."""
    stream, words, shown, finals = recognizer.stream(RATE), [], [], []
    partials: list[tuple[float, list[str]]] = []
    for first in range(0, len(samples) + BLOCK, BLOCK):
        now = (first + BLOCK) / RATE
        ended = stream.feed(samples[first : first + BLOCK]) if first < len(samples) else None
        for utterance in stream.finish() if ended is None else ended:
            for place, word in enumerate(utterance.text.split()):
                near = slice(max(place - 1, 0), place + 2)
                shown.append(next((at for at, text in partials if word in text[near]), now))
                words.append(word.lower())
            finals.append(now)
            partials = []
        if not partials or partials[-1][1] != stream.partial.split():
            partials.append((now, stream.partial.split()))
    return words, shown, finals


def for_hours(recognizer: Recognizer, samples: np.ndarray, said: str, hours: float) -> None:
    stream, rounds = recognizer.stream(RATE), max(round(hours * 3600 * RATE / len(samples)), 1)
    print("| hours | ms for 0.1 s | peak MB | WER |\n|---|---|---|---|")
    for done in range(1, rounds + 1):
        started, blocks = time.thread_time(), np.array_split(samples, len(samples) // 1600)
        heard = " ".join(each.text for block in blocks for each in stream.feed(block))
        spent = 1000 * (time.thread_time() - started) / len(blocks)
        if done in (1, rounds) or done % max(rounds // 5, 1) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
            figures = f"{spent:.2f} | {peak:.0f} | {error_rate([said], [heard.lower()]).wer:.1f}"
            print(f"| {done * len(samples) / RATE / 3600:.1f} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "corpus", "split"):
        parser.add_argument(name)
    parser.add_argument("--noise", help="recordings to add at 10 dB")
    parser.add_argument("--hours", type=float)
    parser.add_argument("--every", type=int, default=1, help="take only every so many utterances")
    options = parser.parse_args()
    recognizer, normalize = Recognizer.load(options.model), load_normalizer(options.model)
    noise = options.noise and RecordedNoise(options.noise, RATE, "--noise")
    parts, said, singly, ends, lasts = [], [], [], [], []
    for place, each in enumerate(load_corpus(options.corpus)[options.split][:: options.every]):
        speech, text, offset = each.read(RATE), normalize(each.text), sum(map(len, parts)) / RATE
        ends += [offset + word.end for word in recognizer.align(speech, text, RATE).words]
        lasts.append(ends[-1])
        parts.append(with_pause(speech))
        if noise:
            louder = 10 * np.log10(speech.var() / parts[-1].var())  # than it is with its pause
            stretch = noise.draw(len(parts[-1]), np.random.default_rng(place))
            parts[-1] = add_noise(parts[-1], stretch, 10 - louder)
        said += text.split()
        singly.append(recognizer.transcribe(parts[-1][: len(speech)], RATE).text.lower())
    if options.hours:
        for_hours(recognizer, np.concatenate(parts), " ".join(said), options.hours)
        return

    words, shown, finals = follow(recognizer, np.concatenate(parts))
    whole = recognizer.transcribe(np.concatenate(parts), RATE).text.lower().split()
    live, once, apart = (
        error_rate([" ".join(said)], [" ".join(x)]).wer for x in (words, whole, singly)
    )
    print(f"WER {live:.2f} live. transcribe has {once:.2f} of it all, and {apart:.2f} one by one")
    pairs, times, delays = align_tokens(said, words), (iter(ends), iter(shown)), []
    for pair in pairs:
        end, at = (next(each) if word else 0 for word, each in zip(pair, times, strict=True))
        delays += [at - end] * (pair[0] == pair[1])
    waits = np.array([min((x - last for x in finals if x > last), default=99) for last in lasts])
    for name, values in [("a right word is shown", delays), ("an utterance is final", waits)]:
        median, most = np.quantile(values, [0.5, 0.95])
        print(f"Until {name}: median {median:.2f} s, and 95% within {most:.2f}")
    print(f"Of {len(waits)} utterances, {(waits <= 1).sum()} end in 1 s, {(waits <= 2).sum()} in 2")


if __name__ == "__main__":
    main()
