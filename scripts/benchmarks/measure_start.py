"""How long a fresh process takes to transcribe a short file, beside ones that only import.

    python scripts/benchmarks/measure_start.py AUDIO MODEL...

The commands take turns, and each time is the median of seven, with the files in the page cache.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import time


def main() -> None:
    audio, *models = sys.argv[1:]
    imports = "import numpy, onnxruntime, soundfile", "import torch"
    commands = {each: ["-c", each] for each in imports}
    commands |= {each: ["-m", "ctcasr", "transcribe", f"model={each}", audio] for each in models}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(7):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, seconds in medians.items():
        print(f"{seconds:.2f} s, {seconds / medians[imports[0]]:4.1f} times the first: {name}")


if __name__ == "__main__":
    main()
