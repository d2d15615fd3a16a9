"""The sentences of a text file or a corpus, for a language model."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ctcasr.corpora.audit.alphabet import LEADING_ID
from ctcasr.corpora.audit.leaks import LeakFilter
from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.read.formats import lhotse, parquet
from ctcasr.corpora.read.tables.files import TABLE_SUFFIXES
from ctcasr.corpora.roots import roots_of
from ctcasr.corpora.runs import provenance_of
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.utterance import Utterance
from ctcasr.decoding.vocabulary import SPACE
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError
from ctcasr.files.text_files import lines_of
from ctcasr.text import Normalizer, split_units, without_sentence_marks
from ctcasr.text.pieces import Pieces

_CORPUS_SUFFIXES = (*TABLE_SUFFIXES, *lhotse.SUFFIXES, parquet.SUFFIX)
_log = logging.getLogger(__name__)


class Source:
    """A folder or a manifest is a corpus. Any other file is text, plain or gzipped."""

    def __init__(
        self,
        origin: str | Corpus,
        data: DataSettings,
        units: str,
        pieces: Pieces | None,
        normalizer: Normalizer,
        model: Path | None = None,
    ) -> None:
        self.corpus: Corpus | None
        self._units = units
        self._pieces = pieces
        self._normalizer = normalizer
        if isinstance(origin, Corpus):
            self._path, self.corpus = origin.root, origin
            return
        self._path = Path(path := origin).expanduser()
        is_list = roots_of(path) != [path]
        if not (is_list or self._path.exists()):
            raise InputError(f"{path} does not exist. Give a text file or a corpus.")
        is_corpus = is_list or self._path.is_dir() or path.lower().endswith(_CORPUS_SUFFIXES)
        data = replace(data, root=path)
        self.corpus = read_corpus(data, silent, provenance_of(model, data)) if is_corpus else None
        for note in self.corpus.notes if self.corpus else ():
            _log.info("%s", note)
        if self.corpus and units == "phones":
            self.corpus.require_phones()

    def training(self, leaks: LeakFilter, progress: Progress = silent) -> Iterator[list[str]]:
        """All of a text, or a corpus's training split."""
        if self.corpus and not self.corpus.train:
            raise InputError(
                f"{self._path} has no training split, and dev or test text would flatter every "
                "result. Give the whole corpus, or name a split with data.train=[NAME]."
            )
        lines = self._spoken(self.corpus.train) if self.corpus else self.text()
        lines = self._watched(lines, progress)
        yield from map(self._split, lines if self._units == "phones" else leaks(lines))

    def _watched(self, lines: Iterable[str], progress: Progress) -> Iterator[str]:
        count = with_ids = 0
        for count, line in enumerate(lines):
            with_ids += bool(LEADING_ID.match(line))
            if count % 10_000 == 0:
                progress(f"Reading {self._path.name}", count, None, "lines")
            yield line
        if with_ids > 0.9 * (count + 1):
            _log.warning(
                "The lines of %s seem to start with ids, which were learnt as words. Remove them, "
                "or give the corpus's folder.",
                self._path,
            )

    def held_out(self) -> Iterator[list[str]]:
        """What perplexity is measured on: all of a text, or a corpus's dev splits."""
        return map(self._split, self._spoken(self.corpus.dev) if self.corpus else self.text())

    def text(self) -> Iterable[str]:
        """The lines of a text. A corpus has none."""
        return () if self.corpus else lines_of(self._path)

    def _spoken(self, utterances: Iterable[Utterance]) -> Iterator[str]:
        for each in utterances:
            yield (" ".join(each.units("phones")) if self._units == "phones" else each.text)

    def _split(self, line: str) -> list[str]:
        line = without_sentence_marks(line)
        if self._pieces:
            return self._pieces.split(self._normalizer(line))
        if self._units in ("chars", "parts", "ipa"):
            units = split_units(line, self._units, self._normalizer)
            return [SPACE if unit == " " else unit for unit in units]
        if self._units == "phones":
            return line.split()
        return " <unk> ".join(map(self._normalizer, re.split("<unk>|<UNK>", line))).split()
