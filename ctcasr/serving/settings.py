"""Where the server listens, and its limits. Unlike the server, they need no extra."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ctcasr.audio.io.reading import SAMPLE_RATES
from ctcasr.errors import require
from ctcasr.recognition.streaming.endpoints import PAUSE, PAUSES
from ctcasr.settings import Settings, setting

_NAME = r"[a-z0-9_.-]+"
_ORIGIN = re.compile(rf"\*|[a-z][a-z0-9+.-]*://({_NAME}|\[[0-9a-f:]+\])(:\d+)?")
_USUAL_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")  # which browsers leave out


@dataclass
class ServerSettings(Settings):
    host: str = setting("127.0.0.1", "the address to listen on; 0.0.0.0: every one")
    port: int = setting(8000, "0: any that is free", at_least=0, at_most=65535)
    wyoming_port: int | None = setting(
        None, "for Home Assistant, usually 10300; null: none", at_least=0, at_most=65535
    )
    allowed_hosts: list[str] = setting([], "more names of this server, as [asr.example.org]")
    allowed_origins: list[str] = setting(
        [], "other sites whose pages may use it, as [https://example.org]"
    )
    rate: int = setting(
        8000,
        "of a stream with no sample_rate or WAV header, as in Vosk's own server",
        at_least=SAMPLE_RATES[0],
        at_most=SAMPLE_RATES[-1],
    )
    pause: float = setting(PAUSE, "seconds of silence that end an utterance", **PAUSES)
    threads: int = setting(1, "torch's, for each upload or block; more suit a large model", above=0)
    max_upload_mb: float = setting(500.0, "a larger upload gets 413", above=0)
    max_minutes: float = setting(240.0, "and so does one whose audio is longer", above=0)
    max_uploads: int = setting(
        8, "that have arrived and await their text; one more gets 429", above=0
    )
    max_streams: int = setting(100, "one more is closed with 1013", above=0)
    idle_seconds: float = setting(
        60.0, "a client that sends nothing for so long is cut off", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.allowed_hosts = [each.lower() for each in self.allowed_hosts]
        are_names = all(re.fullmatch(_NAME, each) for each in self.allowed_hosts)
        require(are_names, "allowed_hosts", "names with no scheme or port, as [asr.example.org]")
        self.allowed_origins = [
            _USUAL_PORT.sub(r"\1\2", each.lower().rstrip("/")) for each in self.allowed_origins
        ]
        are_origins = all(map(_ORIGIN.fullmatch, self.allowed_origins))
        rule = "a scheme, a name and any port, with no path, as [https://example.org:8443]"
        require(are_origins, "allowed_origins", rule)
