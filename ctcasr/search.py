"""Find words and phrases in recordings, even where the transcript has them wrong.

A keyword that ends or begins with * is a stem. The model's outputs are stored, so a later search of
the same recordings is quick. A folder gives its audio.

Usage:    ctcasr search model=DIR keywords=[WORD,...] FILE_OR_FOLDER... [SETTING=VALUE ...]
Example:  ctcasr search model=runs/mine 'keywords=[river,dry season,harvest*]' tapes out=hits.html
"""

from __future__ import annotations

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ctcasr.audio import Recording
from ctcasr.audio.io.reading import STDIN
from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, SOME_FAILED, UNUSABLE, run, settings_of
from ctcasr.cli.model_settings import ModelChoice
from ctcasr.cli.outputs import OVERWRITE, Outputs
from ctcasr.cli.recordings import Named, chosen_channels, find_recordings, result_files
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require, some
from ctcasr.files.text_files import read_lines
from ctcasr.models.folder import model_folder, own_lexicon
from ctcasr.recognition import Decoder
from ctcasr.recognition.search import writers
from ctcasr.recognition.search.keywords import Alphabet, checked_keywords, fault_of
from ctcasr.recognition.search.page import page
from ctcasr.recognition.search.posteriorgram import Posteriorgram
from ctcasr.recognition.search.searcher import THRESHOLD, Searcher, Spotted
from ctcasr.recognition.search.store import Store, model_key
from ctcasr.recognition.search.writers import Searched
from ctcasr.recognizer import Recognizer
from ctcasr.settings import setting, share

_FORMATS = "text", "json", "csv", "html", "textgrid", "eaf"
_BY_SUFFIX = {f".{name}": name for name in _FORMATS} | {".jsonl": "json", ".htm": "html"}
_TIERED = {"textgrid": (".TextGrid", writers.for_praat), "eaf": (".eaf", writers.for_elan)}
_LISTED = {"text": writers.lines, "json": writers.json_lines, "csv": writers.sheet}
_FILE_NAME = re.compile(r"[/\\]|\.(txt|csv|tsv|lst|list|gz|xlsx?|docx?)$", re.IGNORECASE)
_log = logging.getLogger("ctcasr")


@dataclass
class SearchSettings(ModelChoice):
    keywords: list[str] | None = setting(
        None, "words, phrases and stems, as [river,dry season,harvest*], or a file with one a line"
    )
    threshold: float = share(
        THRESHOLD, "the least score of a hit; lower finds more, and more false"
    )
    format: str | None = setting(
        None, "html: a page that plays each hit; null: by out's ending, or text", choices=_FORMATS
    )
    out: str | None = setting(
        None, "a file or, for textgrid and eaf, a folder; null: print the hits"
    )
    overwrite: bool = setting(False, OVERWRITE)
    channel: str = setting("mix", "or each, or one channel's number, from 1")
    lexicon: str | None = setting(
        None, 'pronunciations, as "word unit unit..."; null: the model\'s'
    )
    cache: str = setting(
        "true", "a folder to store the model's outputs in; true: ~/.cache/ctcasr; false: none"
    )

    def __post_init__(self) -> None:
        by_suffix = _BY_SUFFIX.get(Path(self.out or "").suffix.lower(), "text")
        self.format = (self.format or by_suffix).lower()
        super().__post_init__()
        chosen_channels(self.channel, 1)


def _keywords(items: Sequence[str], typed: str) -> tuple[list[str], str | None]:
    """The keywords, and the file that they are from, if any."""
    require(bool(items), "keywords", "given, as in 'keywords=[river,dry season]' or keywords=FILE")
    is_list = typed.startswith("[")
    name = os.path.expanduser(items[0] if is_list or len(items) == 1 else typed)  # noqa: PTH111
    signs = os.path.exists(name) and not os.path.isdir(name), _FILE_NAME.search(name)  # noqa: PTH110, PTH112
    if not (all(signs) and len(items) == 1 if is_list else any(signs)):
        return checked_keywords(items), None
    lines = read_lines(name)
    for number, line in lines:
        if fault := fault_of(line):
            raise InputError(f"{name}, line {number}: the keyword {fault}.")
    require(bool(lines), name, "a list of keywords, one on each line")
    return checked_keywords(line for _, line in lines), name


class _Results:
    """Where the hits go. All that could go wrong with that is found when this is made."""

    def __init__(
        self,
        settings: SearchSettings,
        recordings: Sequence[Named],
        inputs: Sequence[str | None],
        console: Console,
    ) -> None:
        self._format, self._out, self._console = str(settings.format), settings.out, console
        paths = [each.path for each in recordings]
        outputs = Outputs([*paths, *inputs], overwrite=settings.overwrite)
        if self._format == "html" and any(x == STDIN or Path(x).is_fifo() for x in paths):
            raise InputError("The page's clips are cut from the audio, so give a file, not a pipe.")
        names: Sequence[str | Path] = [self._out] if self._out else []
        if self._format in _TIERED:
            suffix = _TIERED[self._format][0]
            if not self._out or Path(self._out).suffix.lower() == suffix.lower():
                if len(paths) > 1:
                    raise InputError(
                        f"format={self._format} is a file for each recording. Give out=DIR."
                    )
            else:
                names = result_files(recordings, self._out, suffix)
        self._files = [outputs.claim(name, "list of hits") for name in names]

    def write(self, found: Mapping[int, Sequence[Searched]], keywords: Sequence[str]) -> None:
        """``found`` has the channels of each recording that could be read, by its place."""
        searched = [each for channels in found.values() for each in channels]
        if self._format in _TIERED:
            for place, channels in found.items():
                folder = self._files[place].path.parent if self._files else None
                self._write(place, _TIERED[self._format][1](channels, folder))
        elif self._format == "html":
            self._write(0, page(searched, keywords, self._console))
        else:
            self._write(0, _LISTED[self._format](searched))

    def _write(self, place: int, text: str) -> None:
        if self._files:
            self._files[place].write(text.encode(errors="surrogateescape"))
        elif text:
            self._console.result(text, end="")


class _ModelFailed(Exception):
    """It is not the fault of the recording that happened to need the model."""


class _Archive:
    """A model's outputs for recordings. The model is loaded only for those that are not stored."""

    def __init__(self, settings: SearchSettings, console: Console) -> None:
        self._settings, self._console = settings, console
        where = {"true": True, "false": False}.get(settings.cache.lower(), settings.cache)
        self._store = Store(model_key(settings.model) if settings.model else None, where)
        self._recognizer: Recognizer | None = None
        self.alphabet = self._store.alphabet(settings.language) or self._load()
        self.detail = ""  # is added to the progress

    def outputs(self, path: str) -> Iterator[tuple[int | None, Posteriorgram]]:
        """Those of each channel that is wanted."""
        with ExitStack() as stack:
            opened = cache(lambda: stack.enter_context(Recording.open(path)))
            count = opened().channels if self._settings.channel == "each" else 1
            for channel in chosen_channels(self._settings.channel, count):
                compute = partial(self._compute, opened, channel)
                yield channel, self._store.fetch(path, channel, self.alphabet.vocabulary, compute)

    def _compute(self, opened: Callable[[], Recording], channel: int | None) -> Posteriorgram:
        recording = opened()
        if self._recognizer is None:
            try:
                if self._load().vocabulary.tokens != self.alphabet.vocabulary.tokens:
                    raise InputError(f"The model {self._settings.model} has changed. Search again.")
            except InputError as error:
                raise _ModelFailed(error) from None
        assert self._recognizer is not None
        return self._recognizer._posteriorgram(recording, None, channel)

    def _load(self) -> Alphabet:
        model = self._settings.load_model()
        self._recognizer = Recognizer(model, Decoder(model.vocabulary), self._progress)
        self._store.keep_alphabet(self._settings.language, alphabet := Alphabet.of(model))
        return alphabet

    def _progress(self, task: str, done: int, total: int | None, detail: str = "") -> None:
        self._console("Searching", done, total, detail + self.detail)


def _search(arguments: Arguments, console: Console) -> int:
    settings = settings_of(SearchSettings, arguments)
    keywords, file = _keywords(settings.keywords or [], arguments.overrides.get("keywords", "["))
    if not arguments.files:
        raise InputError(
            "Name audio files or a folder, as in: search model=DIR keywords=rain tapes"
        )
    recordings, faults = find_recordings(arguments.files)
    for fault in faults:
        _log.error("%s", fault)
    if not recordings:
        return UNUSABLE
    results = _Results(settings, recordings, [file, settings.lexicon], console)
    archive = _Archive(settings, console)
    given = settings.lexicon and Path(settings.lexicon).expanduser()
    searcher = Searcher(
        keywords, archive.alphabet, given or own_lexicon(model_folder(settings.model))
    )

    spotted: dict[tuple[int, int | None], Spotted] = {}  # by recording and channel
    failed = 0
    for place, (path, _) in enumerate(recordings):
        archive.detail = f", file {place + 1} of {len(recordings)}" * (len(recordings) > 1)
        try:
            spotted |= {(place, channel): searcher.spot(x) for channel, x in archive.outputs(path)}
        except _ModelFailed as error:
            raise InputError(str(error)) from None
        except InputError as error:
            _log.error("%s", error)
            failed += 1
        console("Searching", place + 1, len(recordings), "files")
    if not spotted:
        return UNUSABLE

    hits = searcher.hits(list(spotted.values()), settings.threshold)
    found: dict[int, list[Searched]] = defaultdict(list)
    for ((place, channel), each), own in zip(spotted.items(), hits, strict=True):
        found[place].append(
            Searched(recordings[place].path, channel, each.transcript.duration, own)
        )
    results.write(found, searched := [each.text for each in searcher.keywords])
    counts = Counter(hit.keyword for own in hits for hit in own)
    summary = f"Hits: {counts.total():,}" + f", written to {settings.out}" * bool(settings.out)
    if missing := [each for each in searched if each not in counts]:
        summary += f". Not found: {some(missing, 5)}. A lower threshold= finds more"
    _log.info("%s.", summary)
    return SOME_FAILED if failed or faults or len(searched) < len(keywords) else DONE


if __name__ == "__main__":
    run(__doc__, SearchSettings, _search)
