"""Write docs/settings.md (or the file named) from the settings' declarations."""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path

from ctcasr.config.describing import rows
from ctcasr.corpora.settings import DataSettings
from ctcasr.evaluation import ScoringSettings
from ctcasr.models.settings import ENCODER_SETTINGS, TransferSettings
from ctcasr.recognition import DecoderSettings
from ctcasr.training.settings import RunSettings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
HEAD = """\
# Settings

Every setting, as `ctcasr COMMAND --help` also shows them. [Commands](commands.md#settings) says
how to give them, and [Training](training.md#methods) explains the methods. Any limits follow in
brackets, and "null: ..." says what happens when a setting is not given.
"""
COMMANDS = "evaluate", "transcribe", "align", "search", "check", "lm", "tune", "export", "serve"
SHARED = {"data": DataSettings, "decoder": DecoderSettings, "scoring": ScoringSettings}


def table(title: str, schema: type, prefix: str = "") -> str:
    shared = {row[0] for name, each in SHARED.items() for row in rows(each, f"{name}.")}
    lines = ["| setting | default | meaning |", "|---|---|---|"]
    elsewhere = {}
    for key, default, comment, limits in rows(schema, prefix):
        if key in shared and not prefix:
            elsewhere[key.partition(".")[0]] = True
        else:
            meaning = f"{comment} ({limits})" if limits else comment
            lines.append(f"| `{key}` | `{default}` | {meaning.replace('<', '&lt;')} |")
    also = ", ".join(f"[`{name}.*`](#{name})" for name in elsewhere)
    return f"## {title}\n\n" + f"Also {also}.\n\n" * bool(also) + "\n".join(lines) + "\n"


def page() -> str:
    tables = [table("train", RunSettings)]
    tables += [table(f"encoder={name}", x, "encoder.") for name, x in ENCODER_SETTINGS.items()]
    tables.append(table("encoder, with init", TransferSettings, "encoder."))
    for name in COMMANDS:
        schema = getattr(import_module(f"ctcasr.{name}"), f"{name.capitalize()}Settings")
        tables.append(table(name, schema))
    tables += [table(name, schema, f"{name}.") for name, schema in SHARED.items()]
    return "\n".join([HEAD, *tables])


if __name__ == "__main__":
    Path(*sys.argv[1:] or [PAGE]).write_text(page(), encoding="utf-8", newline="\n")
