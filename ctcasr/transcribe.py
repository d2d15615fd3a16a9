"""Turn recordings into text, timed words or subtitles. A folder gives its audio, and - is stdin.

Usage:    ctcasr transcribe model=DIR FILE_OR_FOLDER... [SETTING=VALUE ...]
Example:  ctcasr transcribe model=runs/mine interview.m4a format=srt > interview.srt
Live:     ctcasr transcribe model=runs/mine live=true
"""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

from ctcasr.audio import Recording
from ctcasr.audio.io.live import from_pipe, microphone
from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import (
    DONE,
    SOME_FAILED,
    UNUSABLE,
    run,
    settings_of,
    until_signalled,
    unwinding_on_termination,
)
from ctcasr.cli.drafts import Drafts, DraftSettings
from ctcasr.cli.recordings import chosen_channels, find_recordings
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require
from ctcasr.recognition import DecoderSettings, Transcript, load_decoder
from ctcasr.recognition.alternatives import MAX_NBEST
from ctcasr.recognition.streaming.endpoints import PAUSE, PAUSES
from ctcasr.recognition.writers.formats import FORMATS, Transcribed
from ctcasr.recognition.writers.sheets import SHEETS
from ctcasr.recognizer import Recognizer
from ctcasr.settings import section, setting

_log = logging.getLogger("ctcasr")


@dataclass
class TranscribeSettings(DraftSettings):
    format: str = setting(
        "text", "json: timed words, a line for each file", choices=[*FORMATS, *SHEETS]
    )
    channel: str = setting("mix", "or each, or one channel's number, from 1")
    nbest: int | None = setting(
        None, "with format=json: how many alternatives to list", at_least=1, at_most=MAX_NBEST
    )
    live: bool = setting(False, "print utterances as they end, from - or else the microphone")
    rate: int | None = setting(
        None, "with live: the input is raw 16-bit mono at this rate, not WAV"
    )
    pause: float = setting(PAUSE, "with live: seconds of it end an utterance", **PAUSES)
    decoder: DecoderSettings = section(DecoderSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        chosen_channels(self.channel, 1)
        require(self.live or self.rate is None, "rate", "given together with live=true")
        if self.nbest:
            require(self.format == "json", "format", "json for nbest=")
            require(self.decoder.name != "greedy", "decoder", "auto or beam for nbest=")
        if self.live:
            is_live = self.format in FORMATS and FORMATS[self.format].is_live
            require(is_live, "format", "text, json or ctm with live=true")
            require(self.out is None, "out", "left out with live=true. Redirect the output with >")
            require(self.channel != "each", "channel", "mix or a number with live=true")


def _live(settings: TranscribeSettings, files: list[str], console: Console) -> int:
    if len(files) > 1:
        raise InputError("live=true hears one input: -, a pipe or file, or else the microphone.")
    model = settings.load_model()
    decoder = load_decoder(model, settings.decoder.name, settings.decoder.options())
    [channel], form = chosen_channels(settings.channel, 1), FORMATS[settings.format]
    name = files[0] if files else "microphone"
    source = (
        from_pipe(name, settings.rate, channel) if files else microphone(settings.rate, channel)
    )

    def show(ended: list[Transcript]) -> None:
        for each in ended:
            transcribed = Transcribed(name, [replace(each, channel=channel or 1)])
            console.result(form.write(transcribed), end="")

    with source as (rate, blocks), until_signalled() as is_stopped:
        stream = Recognizer(model, decoder).stream(rate, pause=settings.pause, nbest=settings.nbest)
        if not files:
            console.say("Listening. Ctrl-C ends it.")
        shown = ""
        for block in blocks:
            show(ended := stream.feed(block))
            if ended or stream.partial != shown:
                console.partial(shown := stream.partial)
            if is_stopped():
                break
        show(stream.finish())
    return DONE


def _transcribed(recognizer: Recognizer, path: str, settings: TranscribeSettings) -> Transcribed:
    channel, nbest = settings.channel, settings.nbest
    with Recording.open(path) as recording:
        channels = chosen_channels(channel, recording.channels)
        transcripts = [recognizer.transcribe(recording, channel=x, nbest=nbest) for x in channels]
    return Transcribed(path, transcripts, picked=channel != "mix")


def _transcribe(arguments: Arguments, console: Console) -> int:
    settings = settings_of(TranscribeSettings, arguments)
    if settings.live:
        return _live(settings, arguments.files, console)
    if not arguments.files:
        raise InputError("Name at least one audio file, as in: transcribe model=DIR speech.wav")
    recordings, faults = find_recordings(arguments.files)
    paths = [each.path for each in recordings]
    named = settings.format == "text" and paths != arguments.files[:1]
    drafts = Drafts(settings, recordings, settings.decoder.files(), console, named=named)
    for fault in faults:
        _log.error("%s", fault)
    if not recordings:
        return UNUSABLE
    model = settings.load_model()
    decoder = load_decoder(model, settings.decoder.name, settings.decoder.options())

    def progress(task: str, done: int, total: int | None, detail: str = "") -> None:
        count = f", file {place + 1} of {len(recordings)}" if len(recordings) > 1 else ""
        console(task, done, total, detail + count)

    recognizer, failed = Recognizer(model, decoder, progress), 0
    with unwinding_on_termination(), drafts:
        for place in drafts.wanted:
            try:
                transcribed = _transcribed(recognizer, paths[place], settings)
            except InputError as error:
                _log.error("%s", error)
                failed += 1
            else:
                drafts.add(place, transcribed)
    if failed == len(recordings):
        return UNUSABLE
    return SOME_FAILED if failed or faults else DONE


if __name__ == "__main__":
    run(__doc__, TranscribeSettings, _transcribe)
