"""``align data.root=CORPUS out=DIR``: a file for each recording, and a table of them all."""

from __future__ import annotations

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ctcasr.cli import alignment_table as table
from ctcasr.cli.alignment_table import Row
from ctcasr.cli.command import DONE, SOME_FAILED, UNUSABLE, unwinding_on_termination
from ctcasr.cli.corpus_settings import SplitSettings
from ctcasr.cli.drafts import DraftSettings
from ctcasr.cli.outputs import Outputs
from ctcasr.corpora.audit.faults import FaultLog
from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.sources import read_sources
from ctcasr.corpora.roots import roots_of
from ctcasr.corpora.runs import as_trained
from ctcasr.corpora.utterance import Utterance
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require, some
from ctcasr.evaluation.alignments import align_recordings
from ctcasr.files import storage
from ctcasr.files.ledger import Output
from ctcasr.files.paths import portable, shared_parts
from ctcasr.files.version import __version__
from ctcasr.models import AcousticModel
from ctcasr.models.folder import model_folder
from ctcasr.recognition.alignment.pronouncing import tell_of_guesses
from ctcasr.recognition.alignment.texts import TextAligner, tell_of
from ctcasr.recognition.writers.formats import FORMATS, Transcribed

CORPUS_FORMATS = "textgrid", "eaf", "json", "ctm"
_MISSING = "missing_words.txt"
_log = logging.getLogger(__name__)


class _Job(NamedTuple):
    name: str  # of its file, within the output folder
    utterances: list[Utterance]
    source: str  # a digest of all that the file is made from
    output: Output


def align_corpus(
    settings: DraftSettings, data: SplitSettings, lexicon: Path | None, console: Console
) -> int:
    require(bool(settings.out), "out", "given with data.root: a folder, as in out=aligned")
    require(settings.format in CORPUS_FORMATS, "format", "textgrid, eaf, json or ctm for a corpus")
    out, form = storage.writable(str(settings.out)), FORMATS[settings.format]
    require(not out.is_file(), "out", "a folder")
    sources = _read(as_trained(data, model_folder(settings.model)), out, console)
    recordings = _recordings(sources, data.split, form.suffix)
    model = settings.load_model()
    aligner = TextAligner(model, lexicon)

    audios = (own[0].audio for own in recordings.values())
    inputs = [*audios, *(str(each.root) for each in sources), str(lexicon or "")]
    outputs, journal = Outputs(inputs, overwrite=settings.overwrite), table.Journal(out)
    summary = outputs.plan(out / table.TABLE, "report")
    shared = _shared_source(settings, model, lexicon)
    rows, jobs = [], []
    for name, own in recordings.items():
        job = _Job(name, own, _source(shared, own), outputs.plan(out / name, "draft"))
        source, row = journal.entries.get(name, ("", Row(name, "", audio=own[0].audio)))
        if job.output.objection():
            rows.append(row._replace(status=table.CORRECTED, fault=""))
        elif source == job.source and job.output.exists and not settings.overwrite:
            rows.append(row)
        else:
            jobs.append(job)
    _tell_what_is_kept(rows)

    journal.begin()
    faults, asides = FaultLog(logging.ERROR), []
    results = align_recordings(model, aligner, [job.utterances for job in jobs], console)
    with unwinding_on_termination():
        for job, aligned in zip(jobs, results, strict=True):
            audio, picked = job.utterances[0].audio, any(x.channel for x in job.utterances)
            rows.append(table.row_of(job.name, audio, aligned))
            for fault in aligned.faults:
                faults.add(*fault)
            if aligned.parts:
                recording = Transcribed(
                    job.name if job.utterances[0].cell else audio,
                    aligned.channels(),
                    picked=picked,
                    aligned=True,
                    tier=settings.tier,
                    folder=job.output.path.parent,
                    passages=aligned.passages,
                )
                job.output.write(form.write(recording).encode(errors="surrogateescape"))
                journal.add(job.source, rows[-1])
            asides += aligned.asides
    tell_of(asides)
    if model.units == "phones":
        _list_missing_words(aligner, recordings.values(), outputs.plan(out / _MISSING, "report"))
    faults.sum_up()
    for file in (file for each in sources for file in each.unusable):
        rows.append(Row(Path(file.file).name, table.FAILED, fault=str(file)))
    return _finish(table.doubtful_first(rows), summary, console)


def _list_missing_words(
    aligner: TextAligner, recordings: Iterable[Sequence[Utterance]], output: Output
) -> None:
    """Of the whole corpus, as lines that can be corrected and added to the dictionary."""
    for utterance in chain.from_iterable(recordings):
        with suppress(InputError):
            aligner.read(utterance.text)
    guesses = sorted(aligner.guesses.items())
    tell_of_guesses(guesses)
    if (guesses or output.exists) and not output.objection():
        output.write("".join(f"{word}\t{phones}\n" for word, phones in guesses).encode())


def _read(data: SplitSettings, out: Path, console: Console) -> list[Contents]:
    """Nothing is held out, and copies stay, as every recording is to have its file."""
    roots, real = roots_of(str(data.root)), out.resolve()
    folders = [x for root in roots if (x := Path(root).expanduser().resolve()).is_dir()]
    is_ours = storage.is_vacant(out) or (out / table.JOURNAL).exists()
    if real in folders or (not is_ours and any(x in real.parents for x in folders)):
        raise InputError(
            f"out={out} is a folder of the corpus, whose transcripts must not be mixed with "
            "alignments. Name a new folder."
        )
    sources = read_sources(roots, data, console, apart=out)
    for source in sources:
        for note in (*source.notes, *source.unusable):
            _log.info("%s", note)
    return sources


def _recordings(
    sources: Sequence[Contents], split: str | None, suffix: str
) -> dict[str, list[Utterance]]:
    """Each one's utterances, by the name of its file."""
    splits = [(name, own) for each in sources for name, own in each.splits.items()]
    names = [name for name, _ in splits if name]
    if split not in (None, "all", *names):
        listed = some(names, 12) or "none"
        raise InputError(f"The corpus has no split called {split!r}. It has: {listed}.")
    everything = [*(own for _, own in splits), *(each.unsplit for each in sources)]
    groups: dict[object, dict[object, Utterance]] = {}
    for each in chain.from_iterable(everything):  # One that two splits list is aligned once.
        own = groups.setdefault((each.audio, each.cell), {})
        own.setdefault((each.start, each.end, each.channel, each.speaker, each.text), each)
    if not groups:
        raise InputError(f"{sources[0].root} has no utterances.")
    recordings = [list(own.values()) for own in groups.values()]
    named = dict(zip(_names(recordings, sources, suffix), recordings, strict=True))
    if split not in names:
        return named
    # A file always has all that its recording says, whichever split it is made for.
    wanted = {(x.audio, x.cell) for name, own in splits if name == split for x in own}
    return {name: own for name, own in named.items() if (own[0].audio, own[0].cell) in wanted}


def _names(
    recordings: Sequence[Sequence[Utterance]], sources: Sequence[Contents], suffix: str
) -> Iterator[str]:
    """The files lie in folders like those of the corpus."""
    shared = shared_parts({Path(own[0].audio).parent for own in recordings})
    home = shared_parts(x.root if x.root.is_dir() else x.root.parent for x in sources)
    depth = len(home if home and shared[: len(home)] == home else shared) or 1  # the drive
    paths = [_path(own[0], depth) for own in recordings]
    # Where a.wav lies beside a.mp3 or A.wav, their files keep the endings, or are numbered.
    stems, seen = Counter(str(x.with_suffix("")).casefold() for x in paths), Counter[str]()
    for path in paths:
        stem = str(path.with_suffix(""))
        stem = stem if stems[stem.casefold()] == 1 else str(path)
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        yield portable(stem) + f"-{count}" * (count > 1) + suffix


def _path(utterance: Utterance, depth: int) -> Path:
    """A recording inside a Parquet file is named for its id, in a folder named for that file."""
    path = Path(*Path(utterance.audio).parts[depth:])
    if utterance.cell is None:
        return path
    return path.with_suffix("") / (re.sub(r"^\.|[^\w.-]", "_", utterance.id)[:60] + ".audio")


def _shared_source(settings: DraftSettings, model: AcousticModel, lexicon: Path | None) -> str:
    files = [x for x in sorted(model.folder.iterdir()) if x.is_file()] if model.folder else []
    stamps = _stamps([*files, *filter(None, [lexicon])])
    name = None if model.folder else settings.model
    return repr((__version__, name, stamps, model.normalizer, settings.tier))


def _source(shared: str, utterances: Sequence[Utterance]) -> str:
    said = [(x.text, x.phones, x.speaker, x.start, x.end, x.channel) for x in utterances]
    audio = utterances[0].audio
    return hashlib.sha256(ascii((shared, said, audio, _stamps([audio]))).encode()).hexdigest()[:32]


def _stamps(paths: Iterable[str | Path]) -> list[tuple[int, int]]:
    stamps = []
    for path in paths:
        with suppress(OSError):
            status = Path(path).stat()
            stamps.append((status.st_size, status.st_mtime_ns))
    return stamps


def _tell_what_is_kept(rows: Sequence[Row]) -> None:
    corrected = [row.file for row in rows if row.status == table.CORRECTED]
    if done := len(rows) - len(corrected):
        _log.info("%s recordings are aligned already.", f"{done:,}")
    if corrected:
        _log.info(
            "Files that have been edited, or are not ours, are kept: %s. overwrite=true would "
            "replace them.",
            some(corrected),
        )


def _finish(rows: Sequence[Row], summary: Output, console: Console) -> int:
    if summary.objection():
        summary.step_aside("has been edited")
    summary.write(table.as_csv(rows))
    counts = Counter(row.status for row in rows)
    console.result(table.as_text(rows))
    told = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    console.result(f"Recordings: {told}. The whole table is in {summary.path}")
    if counts[table.FAILED] == len(rows):
        return UNUSABLE
    return SOME_FAILED if counts[table.FAILED] or counts[table.PARTLY] else DONE
