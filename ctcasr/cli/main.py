"""``ctcasr NAME``, which runs ``python -m ctcasr.NAME``."""

from __future__ import annotations

import runpy
import sys

from ctcasr.files.version import __version__

_COMMANDS = {
    "train": "train a model on a corpus",
    "evaluate": "measure a model's error rates on a corpus",
    "transcribe": "turn recordings into text, timed words or subtitles",
    "align": "time the words of a known transcript",
    "search": "find words and phrases in recordings",
    "check": "report a corpus's statistics and faults",
    "lm": "make an n-gram language model from text",
    "tune": "find the best decoder weights, and save them with the model",
    "export": "write a model that runs on ONNX Runtime, without torch",
    "serve": "answer OpenAI's and Vosk's clients, and show a page to try a model on",
}


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    listing = "".join(f"  {command:<12}{job}\n" for command, job in _COMMANDS.items())
    usage = f"Usage: ctcasr COMMAND [SETTING=VALUE ...] [FILE ...]\n\n{listing}\n"
    usage += "ctcasr COMMAND --help shows its settings and an example."
    if name in _COMMANDS:
        del sys.argv[1]
        try:
            runpy.run_module(f"ctcasr.{name}", run_name="__main__", alter_sys=True)
        except ModuleNotFoundError as error:  # as in ctcasr-slim
            advice = "Install it, or install ctcasr with its dependencies."
            print(f"Error: {name} needs the package {error.name}. {advice}", file=sys.stderr)
            sys.exit(2)
    elif name == "--version":
        print(f"ctcasr {__version__}")
    elif name in ("-h", "--help"):
        print(usage)
    else:
        print(
            f"Error: there is no command {name!r}.\n\n{usage}" if name else usage, file=sys.stderr
        )
        sys.exit(2)
