"""Word error rate against decoding time, beside flashlight-text, pyctcdecode and ctc-beam-decoder.

    pip install kenlm flashlight-text ctc-beam-decoder pygtrie && pip install --no-deps pyctcdecode
    python benchmark_decoder.py measure DEV.npz TEST.npz LM.arpa --results NAME.json
    python benchmark_decoder.py report NAME.json... --plot FIGURE.png

save_outputs.py writes the .npz files. `measure` tunes each decoder's weights on DEV by the same
search, then decodes TEST with beams of 1, 2, 4 and so on, on one thread and by the CPU's clock.
Last it times the settings that `report` compares again, in turns. It resumes from its results.
"""

from __future__ import annotations

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from benchmark_decoder_peers import CONTENDERS, LM_WEIGHTS, WORD_BONUSES, Contender

from ctcasr import error_rate, greedy_decode
from ctcasr.decoding.vocabulary import Vocabulary

MARGIN = 0.2  # points of WER that count as a match
TUNING_BEAM = 32
Run = dict[str, Any]


class Outputs:
    def __init__(self, path: Path, every: int = 1) -> None:
        with np.load(path) as saved:
            self.tokens, self.blank = saved["tokens"].tolist(), int(saved["blank"])
            self.utterances = np.split(saved["log_probs"], np.cumsum(saved["lengths"])[:-1])[
                ::every
            ]
            self.references = [text.lower() for text in saved["references"].tolist()[::every]]
        self.frames = sum(map(len, self.utterances))

    def wer(self, texts: list[str]) -> float:
        return error_rate(self.references, [text.lower() for text in texts]).wer

    def run(self, contender: Contender, weights: list[float], beam: int) -> Run:
        decode = contender.decoder(weights, beam)
        inputs = [contender.prepare(log_probs) for log_probs in self.utterances]
        start = time.thread_time()
        texts = [decode(log_probs) for log_probs in inputs]
        microseconds = 1e6 * (time.thread_time() - start) / self.frames
        return {"beam": beam, "wer": self.wer(texts), "time": microseconds}


def tune(ladders: list[tuple[list[Any], int]], wer: Callable[[list[Any]], float]) -> list[Any]:
    """Move one weight at a time, a rung or two, until no move lowers the WER."""
    tried: dict[tuple[int, ...], float] = {}

    def weights(rungs: tuple[int, ...]) -> list[Any]:
        return [values[rung] for (values, _), rung in zip(ladders, rungs, strict=True)]

    def cost(rungs: tuple[int, ...]) -> float:
        if not all(
            0 <= rung < len(values) for (values, _), rung in zip(ladders, rungs, strict=True)
        ):
            return math.inf
        if rungs not in tried:
            tried[rungs] = wer(weights(rungs))
        return tried[rungs]

    best, before = tuple(start for _, start in ladders), None
    while best != before:
        before = best
        for axis in range(len(ladders)):
            moves = [(*best[:axis], best[axis] + by, *best[axis + 1 :]) for by in (0, -1, 1, -2, 2)]
            best = min(moves, key=cost)
    return weights(best)


def match(results: dict[str, Any], peer: str) -> tuple[float, Run, Run | None]:
    """The peer's best WER, and its and ctcasr's fastest runs within the margin of that."""
    best = min(run["wer"] for run in results[peer]["runs"])
    theirs, ours = (
        [run for run in results[name]["runs"] if run["wer"] <= best + MARGIN]
        for name in (peer, "ctcasr")
    )
    return best, min(theirs, key=_time), min(ours, key=_time, default=None)


def _time(run: Run) -> float:
    return run["time"]


def measure(args: argparse.Namespace) -> None:
    dev, test = Outputs(args.dev, args.tune_every), Outputs(args.test)
    results = json.loads(args.results.read_text()) if args.results.exists() else {}
    vocabulary = Vocabulary(test.tokens, blank=test.blank)
    greedy = [vocabulary.text(greedy_decode(each, blank=test.blank)) for each in test.utterances]
    results["greedy"] = test.wer(greedy)

    def save(name: str, news: Any) -> None:
        args.results.write_text(json.dumps(results, indent=1))
        print(name, news, flush=True)

    kinds = [kind for kind in CONTENDERS if kind.name in ("ctcasr", *(args.peers or [kind.name]))]
    contenders = {kind.name: kind(test.tokens, test.blank, args.lm) for kind in kinds}
    for name, each in contenders.items():
        if name not in results:
            ladders = [LM_WEIGHTS, WORD_BONUSES]
            weights = tune(ladders, lambda w, each=each: dev.run(each, w, TUNING_BEAM)["wer"])
            results[name] = {"weights": weights, "runs": []}
            save(name, weights)
        runs = results[name]["runs"]
        for beam in (2**power for power in range(each.widest.bit_length())):
            if beam not in [run["beam"] for run in runs]:
                runs.append(test.run(each, results[name]["weights"], beam))
                save(name, runs[-1])

    for peer in [name for name in contenders if name != "ctcasr"]:
        _, theirs, ours = match(results, peer)
        times: dict[str, list[float]] = {peer: [], "ctcasr": []}
        for _ in range(args.rounds if ours else 0):
            for name, run in ((peer, theirs), ("ctcasr", ours)):
                again = test.run(contenders[name], results[name]["weights"], run["beam"])
                times[name].append(again["time"])
            results[peer]["head_to_head"] = {name: min(each) for name, each in times.items()}
            save(peer, times)


def report(args: argparse.Namespace) -> None:
    everything = {path.stem: json.loads(path.read_text()) for path in args.results}
    for title, results in everything.items():
        print(f"{title}: greedy WER {results['greedy']:.2f}")
        for name in (kind.name for kind in CONTENDERS if kind.name in results):
            best = min(results[name]["runs"], key=lambda run: (run["wer"], run["time"]))
            print(f"  {name}, weights {results[name]['weights']}: best {_describe(best)}")
            if name == "ctcasr":
                continue
            _, theirs, ours = match(results, name)
            print(f"    its fastest match: {_describe(theirs)}")
            print(f"    ctcasr's:          {_describe(ours) if ours else 'none'}")
            if times := results[name].get("head_to_head"):
                print(
                    f"    head to head: {times[name]:.3g} and {times['ctcasr']:.3g} us a frame, "
                    f"{times[name] / times['ctcasr']:.1f} times as fast"
                )
    if args.plot:
        plot(everything, args.plot)


def _describe(run: Run) -> str:
    return f"WER {run['wer']:.2f} in {run['time']:.3g} us a frame with a beam of {run['beam']}"


def plot(everything: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * len(everything), 4), layout="constrained")
    panels = figure.subplots(1, len(everything), squeeze=False)[0]
    for axes, (title, results) in zip(panels, everything.items(), strict=True):
        bests = []
        for kind, colour, marker in zip(CONTENDERS, ("C0", "C1", "C2", "C3"), "os^v", strict=True):
            if kind.name not in results:
                continue
            runs = sorted(results[kind.name]["runs"], key=_time)
            times, wers = [run["time"] for run in runs], [run["wer"] for run in runs]
            axes.plot(times, wers, marker, color=colour, markersize=4, alpha=0.6, label=kind.name)
            axes.step(times, np.minimum.accumulate(wers), color=colour, where="post")
            bests.append(min(wers))
        axes.axhline(results["greedy"], color="grey", linestyle=":", label="greedy")
        low, high = min(bests), max(*bests, results["greedy"])
        axes.set(title=title, xscale="log", xlabel="microseconds a frame", ylabel="WER (%)")
        axes.set_ylim(low - 0.08 * (high - low), high + 0.4 * (high - low))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("measure")
    for name in ("dev", "test", "lm"):
        command.add_argument(name, type=Path)
    command.add_argument("--results", type=Path, required=True)
    command.add_argument("--tune-every", type=int, default=1, help="tune on every Nth utterance")
    command.add_argument("--peers", nargs="+", help="only these")
    command.add_argument("--rounds", type=int, default=3, help="of the final timing")
    command.set_defaults(command=measure)
    command = commands.add_parser("report")
    command.add_argument("results", type=Path, nargs="+")
    command.add_argument("--plot", type=Path)
    command.set_defaults(command=report)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
