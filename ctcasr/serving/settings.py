"""Where the server listens, and its limits. Unlike the server, they need no extra."""

from __future__ import annotations

from dataclasses import dataclass

from ctcasr.audio.io.reading import SAMPLE_RATES
from ctcasr.recognition.streaming.endpoints import PAUSE, PAUSES
from ctcasr.settings import Settings, setting


@dataclass
class ServerSettings(Settings):
    host: str = setting("127.0.0.1", "the address to listen on; 0.0.0.0: every one")
    port: int = setting(8000, "0: any that is free", at_least=0, at_most=65535)
    rate: int = setting(
        8000,
        "of a stream whose config gives none, as in Vosk's own server",
        at_least=SAMPLE_RATES[0],
        at_most=SAMPLE_RATES[-1],
    )
    pause: float = setting(PAUSE, "seconds of it end a stream's utterance", **PAUSES)
    threads: int = setting(1, "torch's, for each upload or block; more suit a large model", above=0)
    max_upload_mb: float = setting(500.0, "a larger upload gets 413", above=0)
    max_minutes: float = setting(240.0, "and so does one whose audio is longer", above=0)
    max_uploads: int = setting(8, "under way or waiting; one more gets 429", above=0)
    max_streams: int = setting(100, "one more is closed with 1013", above=0)
    idle_seconds: float = setting(
        60.0, "a client that sends nothing for so long is cut off", above=0
    )
