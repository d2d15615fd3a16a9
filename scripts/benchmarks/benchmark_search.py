"""Time a search of recordings whose outputs are stored, beside the command's --help.

    python scripts/benchmarks/benchmark_search.py MODEL KEYWORDS.txt PATH... [SETTING=VALUE ...]

The first search stores the outputs, unless they are there. Times are CPU seconds, the least of
three runs.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys


def cpu_seconds(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "ctcasr", "search", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("keywords")
    parser.add_argument("rest", nargs="+")
    arguments = parser.parse_args()
    search = f"model={arguments.model}", f"keywords={arguments.keywords}", *arguments.rest
    print(f"The first search: {cpu_seconds(*search):.2f} s")
    runs = [(cpu_seconds(*search), cpu_seconds("--help")) for _ in range(3)]
    later, start = map(min, zip(*runs, strict=True))
    print(f"A later one: {later:.2f} s, where printing its help takes {start:.2f} s")


if __name__ == "__main__":
    main()
