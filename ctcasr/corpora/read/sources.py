"""From a path to its contents, by the reader for its kind."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctcasr.corpora.read.contents import Contents
from ctcasr.corpora.read.downloads import download
from ctcasr.corpora.read.exclusions import Exclusions, require_matches
from ctcasr.corpora.read.files import Files, Skips, subfolders
from ctcasr.corpora.read.formats import lhotse, parquet
from ctcasr.corpora.read.formats.an4 import is_an4, read_an4
from ctcasr.corpora.read.formats.common_voice import is_common_voice, read_common_voice
from ctcasr.corpora.read.formats.kaldi import is_kaldi, read_kaldi
from ctcasr.corpora.read.formats.librispeech import is_librispeech, read_librispeech
from ctcasr.corpora.read.formats.manifest import read_manifest
from ctcasr.corpora.read.formats.recordings import has_transcripts, read_recordings
from ctcasr.corpora.read.formats.timit import find_timit, read_timit
from ctcasr.corpora.read.relocation import Relocation, advice, leave_out_absent, sample_of
from ctcasr.corpora.read.tables.files import TABLE_SUFFIXES
from ctcasr.corpora.settings import DataSettings
from ctcasr.display.progress import Progress, silent
from ctcasr.errors import InputError
from ctcasr.files.storage import identity_of

DEMO_MANIFEST = Path(__file__).parents[1] / "demo_corpus" / "manifest.tsv"
_LAYOUTS = {
    "an4": is_an4,
    "librispeech": is_librispeech,
    "common_voice": is_common_voice,
    "kaldi": is_kaldi,
}
# A corpus is looked for this far below the root, so that a wrong root is refused quickly.
_DEPTH, _FOLDERS_A_LEVEL = 4, 100
ACCEPTED = (
    "Set data.root to a manifest (a CSV, TSV, XLSX or JSON file with audio and text columns), to a "
    "folder of recordings with a .txt, .eaf, .TextGrid, .srt or .vtt beside each, or to a folder "
    "of TIMIT (.PHN files), "
    "LibriSpeech (SUBSET/SPEAKER/CHAPTER/*.trans.txt), AN4 (etc/an4_train.transcription), "
    "Common Voice (clips/), Kaldi data (wav.scp), Parquet shards or Lhotse manifests."
)


def read_sources(
    names: Sequence[str],
    settings: DataSettings,
    progress: Progress = silent,
    *,
    apart: Path | None = None,
) -> list[Contents]:
    """What each of the named sources holds, after ``data.exclude`` and ``data.audio_root``.

    The folder ``apart`` is no part of any, wherever it lies.
    """
    # Not resolved: a link's own name is its split's, and a manifest's audio lies beside the link.
    roots = [Path(os.path.abspath(os.path.expanduser(x))) for x in names]  # noqa: PTH100, PTH111
    relocation = Relocation(settings.audio_root) if settings.audio_root else None
    sources, matched = [], set[str]()
    for root in roots:
        exclusions = Exclusions(settings.exclude or (), root)
        if root.is_file() and exclusions.skips(root):
            contents = Contents("excluded", root, {})
        else:
            skips = _skipping(apart, exclusions.skips)
            contents = _read_source(root, settings, skips, relocation, progress)
        if contents.unusable and not any(contents.splits.values()):
            faults = "\n".join(map(str, contents.unusable[:3]))
            raise InputError(f"Nothing in {root} can be used.\n{faults}")
        exclusions.drop_utterances(contents)
        if relocation:
            relocation.apply(contents)
            exclusions.drop_utterances(contents)
        leave_out_absent(contents)
        contents.notes += exclusions.notes()
        if note := advice(sample_of(contents), contents.root):
            contents.notes.append(note)
        matched |= exclusions.matched
        sources.append(contents)
    require_matches(settings.exclude or (), matched, " or ".join(map(str, roots)))
    if relocation:
        relocation.require_some(sources)
    return sources


def _skipping(folder: Path | None, skips: Skips) -> Skips:
    if folder is None or not folder.is_dir():
        return skips
    name, identity = folder.resolve().name, identity_of(folder)
    return lambda path: (str(path).endswith(name) and identity_of(path) == identity) or skips(path)


def _read_source(
    root: Path,
    settings: DataSettings,
    skips: Skips,
    relocation: Relocation | None,
    progress: Progress,
) -> Contents:
    if settings.download:
        download(root, settings.archives or (), settings.mirror, progress)
    if not os.access(root, os.R_OK):
        fault = "cannot be read" if os.access(root, os.F_OK) else "does not exist"
        raise InputError(f"data.root: {root} {fault}. {ACCEPTED}")
    if root.is_file() and root.suffix.lower() == parquet.SUFFIX:
        return parquet.read_parquet(root, [root], settings.columns, progress)
    if manifests := [each for each in lhotse.find_manifests(root) if not skips(each)]:
        return lhotse.read_lhotse(root, manifests, progress)
    if root.is_file():
        return _read_manifest(root, settings.columns, progress)
    return _read_folder(root, settings, skips, relocation, progress)


def _read_manifest(path: Path, columns: dict[str, str], progress: Progress = silent) -> Contents:
    corpus = read_manifest(path, columns, progress)
    corpus.synthetic = path.resolve() == DEMO_MANIFEST.resolve()
    return corpus


def _read_folder(
    root: Path,
    settings: DataSettings,
    skips: Skips,
    relocation: Relocation | None,
    progress: Progress,
) -> Contents:
    tables = [x for x in Files(root) if x.lower().endswith(TABLE_SUFFIXES)]
    manifests = [x for x in tables if Path(x).stem.lower() == "manifest" and not skips(root / x)]
    if len(manifests) == 1:
        return _read_manifest(root / manifests[0], settings.columns, progress)
    found = _find_corpora(root, skips)
    if len(found) > 1:
        raise InputError(
            f"data.root: {root} holds several corpora. Name one: {', '.join(map(str, found))}."
        )
    folder, kind = next(iter(found.items()), (root, None))
    if kind == "an4":
        return read_an4(folder, skips)
    if kind == "librispeech":
        return read_librispeech(folder, skips)
    if kind == "common_voice":
        return read_common_voice(folder)
    if kind == "kaldi":
        return read_kaldi(folder, skips, settings.listed_splits())
    if kind == "timit":
        return read_timit(root, skips)  # Its speakers may lie in any folders.
    if has_transcripts(root, skips):
        return read_recordings(root, settings.tiers, skips, relocation, progress)
    if shards := [each for each in parquet.find_shards(root) if not skips(each)]:
        return parquet.read_parquet(root, shards, settings.columns, progress)
    hint = f" If {tables[0]} is its manifest, use data.root={root / tables[0]}" if tables else ""
    raise InputError(f"data.root: {root} is not a corpus. {ACCEPTED}{hint}")


def _find_corpora(root: Path, skips: Skips) -> dict[Path, str]:
    """The corpus folders nearest to ``root``, each with its kind."""
    found: dict[Path, str] = {}
    level = [root]
    for _ in range(_DEPTH + 1):
        for folder in level:
            with suppress(PermissionError):
                if kind := next((kind for kind, fits in _LAYOUTS.items() if fits(folder)), None):
                    found[folder] = kind
        if found:
            break
        level = [x for folder in level for x in subfolders(folder, skips)][:_FOLDERS_A_LEVEL]
    if root not in found and (timit := find_timit(root, lambda x: x in found or skips(x))):
        found[timit] = "timit"
    nearest = min((len(folder.parts) for folder in found), default=0)
    return {folder: kind for folder, kind in found.items() if len(folder.parts) == nearest}
