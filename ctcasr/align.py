"""Time the words of a known transcript, keeping their spelling. Places that differ are reported.

Usage:    ctcasr align model=DIR AUDIO TEXT_FILE [SETTING=VALUE ...]
          ctcasr align model=DIR data.root=CORPUS out=DIR [SETTING=VALUE ...]
Example:  ctcasr align model=runs/mine chapter1.mp3 chapter1.txt format=manifest > chapter1.jsonl
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ctcasr.audio import Recording
from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, run, settings_of
from ctcasr.cli.corpus_alignment import align_corpus
from ctcasr.cli.corpus_settings import SplitSettings
from ctcasr.cli.drafts import Drafts, DraftSettings
from ctcasr.cli.recordings import chosen_channels, find_recordings
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require
from ctcasr.files.text_files import read_text
from ctcasr.recognition import Decoder
from ctcasr.recognition.writers.formats import FORMATS, Transcribed
from ctcasr.recognition.writers.sheets import SHEETS
from ctcasr.recognizer import Recognizer
from ctcasr.settings import section, setting

_NOT_PLAIN = re.compile(r"\A\{\\rtf|^[\d:.,]{9,} --> \d", re.MULTILINE)


@dataclass
class AlignSettings(DraftSettings):
    format: str = setting(
        "json",
        "textgrid if data.root is given; manifest: segments that train accepts",
        choices=[x for x in (*FORMATS, *SHEETS) if x != "text"],
    )
    channel: str = setting("mix", "or one channel's number, from 1")
    lexicon: str | None = setting(
        None, 'for a phone model, "word unit unit..." lines; null: its own'
    )
    data: SplitSettings = section(SplitSettings)


def _align(arguments: Arguments, console: Console) -> int:
    if "data.root" in arguments.overrides:
        arguments.overrides.setdefault("format", "textgrid")
    settings = settings_of(AlignSettings, arguments)
    lexicon = Path(settings.lexicon).expanduser() if settings.lexicon else None
    if settings.data.root is not None and not arguments.files:
        require(settings.channel == "mix", "channel", "left out with data.root, which has its own")
        return align_corpus(settings, settings.data, lexicon, console)
    if len(arguments.files) != 2 or settings.data != SplitSettings():
        raise InputError(
            "Name a recording and its text, as in: align model=DIR talk.wav talk.txt, or else a "
            "corpus, as in: align model=DIR data.root=CORPUS out=DIR"
        )
    audio, text_file = arguments.files
    if Path(text_file).suffix[1:].lower() in SUFFIXES:
        raise InputError(f"{text_file} is audio. Name the recording first, and then its text.")
    require(settings.channel != "each", "channel", "mix or a channel's number, for one text")
    [channel] = chosen_channels(settings.channel, 1)
    text = read_text(text_file)
    if _NOT_PLAIN.search(text):
        raise InputError(f"{text_file} is not plain text. Save the words alone, as UTF-8.")
    require(any(map(str.isalnum, text)), text_file, "a text with words in it")

    with Recording.open(audio) as recording:
        recordings, inputs = find_recordings([audio])[0], [text_file, settings.lexicon]
        drafts = Drafts(settings, recordings, inputs, console, named=False)
        if not drafts.wanted:
            return DONE
        if settings.format == "manifest" and recording.path != audio:
            raise InputError("A manifest names its audio, so give a file and not a pipe.")
        model = settings.load_model()
        options = {"lexicon": lexicon} if lexicon else None
        recognizer = Recognizer(model, Decoder(model.vocabulary, options), console)
        transcript = recognizer.align(recording, text, channel=channel)
    transcribed = Transcribed(audio, [transcript], picked=channel is not None, aligned=True)
    with drafts:
        drafts.add(0, transcribed)
    return DONE


if __name__ == "__main__":
    run(__doc__, AlignSettings, _align)
