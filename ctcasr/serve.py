"""Serve a model to OpenAI's and Vosk's clients, to Home Assistant, and on a page.

If the environment has CTCASR_API_KEY, clients need that key.

Usage:    ctcasr serve model=DIR [SETTING=VALUE ...]
Example:  ctcasr serve model=runs/mine port=8000
"""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, run, settings_of, until_signalled
from ctcasr.cli.model_settings import ModelChoice
from ctcasr.display.console import Console
from ctcasr.recognition import DecoderSettings, load_decoder
from ctcasr.serving.service import Service
from ctcasr.serving.settings import ServerSettings
from ctcasr.settings import section


@dataclass
class ServeSettings(ServerSettings, ModelChoice):
    decoder: DecoderSettings = section(DecoderSettings)


def _serve(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    settings = settings_of(ServeSettings, arguments)
    from ctcasr.serving.server import Server  # it needs an extra, which --help has no need of

    model = settings.load_model()
    decoder = load_decoder(model, settings.decoder.name, settings.decoder.options())
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(settings.threads)
    name, key = Path(str(settings.model)).absolute().name, os.environ.get("CTCASR_API_KEY")
    server = Server(Service(model, decoder, name, settings, key or None))
    with until_signalled():  # uvicorn stops in good order, and then raises the signal again
        console.result(f"Listening on {server.url}")
        if server.wyoming_url:
            console.result(f"Listening for Wyoming on {server.wyoming_url}")
        server.run_until_stopped()
    return DONE


if __name__ == "__main__":
    run(__doc__, ServeSettings, _serve)
