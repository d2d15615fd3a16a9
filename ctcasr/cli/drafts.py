"""Where the results of transcribe and align go: to stdout, to a file each, or into one sheet."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctcasr.audio.io.reading import STDIN
from ctcasr.cli.model_settings import ModelSettings
from ctcasr.cli.outputs import OVERWRITE, Outputs
from ctcasr.cli.recordings import Named, result_files
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require
from ctcasr.files import storage
from ctcasr.files.ledger import Output
from ctcasr.recognition.writers.formats import FORMATS, Transcribed
from ctcasr.recognition.writers.sheets import SHEETS, Row, require_writer, sheet, sheet_rows
from ctcasr.settings import setting

_log = logging.getLogger(__name__)


@dataclass
class DraftSettings(ModelSettings):
    out: str | None = setting(
        None, "a folder for a file for each recording, or a sheet's name; null: print them"
    )
    overwrite: bool = setting(False, OVERWRITE)
    order: str = setting(
        "time",
        "of a sheet's rows; confidence: the least sure first",
        choices=("time", "confidence"),
    )
    tier: str | None = setting(
        None, "the tier's name; null: transcription in eaf, and words in textgrid"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.order == "time" or self.format in SHEETS, "format", "csv or xlsx for order=")
        require(bool(self.out) or self.format != "xlsx", "out", "given, as in out=drafts.xlsx")
        if self.tier is not None:
            has_tiers = self.format in FORMATS and FORMATS[self.format].has_tiers
            require(has_tiers, "format", "eaf or textgrid for tier=")
            require(bool(self.tier.strip()), "tier", "a name, as in tier=tx@ana")


class Drafts:
    """All that could go wrong with the destination is found when this is made.

    Add to it within ``with``. However that ends, a sheet gets the rows that are finished.
    """

    def __init__(
        self,
        settings: DraftSettings,
        recordings: Sequence[Named],
        inputs: Iterable[str | None],
        console: Console,
        *,
        named: bool,
    ) -> None:
        """``inputs`` are any other files that are read. ``named`` starts a line with its path."""
        self._settings, self._console, self._named = settings, console, named
        self._recordings = recordings
        self._rows: dict[str, list[Row]] = {}  # by recording
        self._sheet: Output | None = None
        self._shares_folder = False  # with other runs' sheets, which would have the same name
        self._files: dict[int, Output] = {}
        self._written = 0
        self.wanted = list(range(len(recordings)))  # the places of those that need a draft
        paths = [each.path for each in recordings]
        outputs = Outputs([*paths, *inputs], overwrite=settings.overwrite)
        if settings.format in SHEETS:
            self._prepare_sheet(paths, outputs)
        elif settings.out:
            self._prepare_files(settings.out, outputs)
        elif len(recordings) > 1 and not FORMATS[settings.format].joins:
            raise InputError(
                f"format={settings.format} is a file for each recording. Give out=DIR."
            )

    def __enter__(self) -> Drafts:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._rows:
            self._write_sheet()
        elif self._files and failure is None:
            total = len(self._recordings)
            _log.info("Wrote %d of %d files in %s.", self._written, total, self._settings.out)

    def add(self, place: int, recording: Transcribed) -> None:
        if self._settings.format in SHEETS:
            self._rows[recording.path] = list(sheet_rows(recording))
            return
        folder = self._files[place].path.parent if self._files else None
        recording = recording._replace(tier=self._settings.tier, folder=folder)
        text = FORMATS[self._settings.format].write(recording)
        if self._files:
            self._files[place].write(text.encode(errors="surrogateescape"))
            self._written += 1
        else:
            start = f"{recording.path}\t" if self._named else ""
            self._console.result("".join(start + x for x in text.splitlines(keepends=True)), end="")

    def _prepare_files(self, out: str, outputs: Outputs) -> None:
        suffix = FORMATS[self._settings.format].suffix
        for place, file in enumerate(result_files(self._recordings, out, suffix)):
            output = outputs.plan(file, "draft")
            if not (objection := output.objection()):
                self._files[place] = output
            elif file.resolve() == Path(self._recordings[place].path).resolve().with_suffix(suffix):
                # Someone typed it for this recording, and drafts must not be mixed with such files.
                raise InputError(f"{file} exists beside its audio. Choose another out=.")
            else:
                _log.warning("%s, so it is kept. overwrite=true would replace it.", objection)
        self.wanted = list(self._files)

    def _prepare_sheet(self, paths: Sequence[str], outputs: Outputs) -> None:
        kind, out = self._settings.format, self._settings.out
        require_writer(kind)
        if any(each == STDIN or Path(each).is_fifo() for each in paths):
            raise InputError("A sheet names its audio, so give a file and not a pipe.")
        if out:
            path = storage.writable(out)
            if path.suffix.lower() != f".{kind}":
                is_folder = path.is_dir() or not (path.suffix or path.exists())
                require(is_folder, "out", f"a folder, or a name that ends in .{kind}")
                path /= f"manifest.{kind}"
                self._shares_folder = not self._settings.overwrite
            self._sheet = outputs.claim(path, "draft")

    def _write_sheet(self) -> None:
        settings, rows = self._settings, [row for each in self._rows.values() for row in each]
        content = sheet(settings.format, rows, doubtful_first=settings.order != "time")
        if self._sheet is None:
            self._console.result(content.decode(errors="surrogateescape"), end="")
            return
        done, total = len(self._rows), len({each.path for each in self._recordings})
        holds_others = self._sheet.holds_others(self._rows)
        if done < total and holds_others is not False:
            self._sheet.step_aside("may hold more than this run finished")
        elif self._shares_folder and holds_others:
            self._sheet.step_aside("holds the drafts of other recordings")
        self._sheet.write(content, self._rows)
        message = "Wrote %d rows to %s, for %d of %d recordings."
        _log.info(message, len(rows), self._sheet.path, done, total)
