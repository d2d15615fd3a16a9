"""Write a model folder for ONNX Runtime, which runs without torch. Its tuned decoder goes with it.

Usage:    ctcasr export model=DIR out=DIR [int8=true]
Example:  ctcasr export model=runs/mine out=mine-onnx int8=true
"""

from __future__ import annotations

from dataclasses import dataclass

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, run, settings_of
from ctcasr.corpora.identify import PROVENANCE
from ctcasr.display.console import Console
from ctcasr.errors import InputError, require
from ctcasr.files import storage
from ctcasr.models import load_model
from ctcasr.models.folder import CARD, DESCRIPTION, GRAPH, LEXICON, PIECES
from ctcasr.recognition.tuned import STORED_FILES, TUNED, copy_tuned
from ctcasr.settings import Settings, setting

_PARTS = DESCRIPTION, GRAPH, PIECES, LEXICON, CARD, PROVENANCE, TUNED, *STORED_FILES.values()


@dataclass
class ExportSettings(Settings):
    model: str | None = setting(None, "a model or run folder, or a Hugging Face wav2vec2's name")
    out: str | None = setting(None, "the new folder")
    overwrite: bool = setting(False, "replace an exported model in out")
    int8: bool = setting(False, "store and multiply the weight matrices as 8-bit integers")
    exporter: str = setting(
        "torchscript",
        "which of torch's; dynamo is the newer and far the slower",
        choices=("torchscript", "dynamo"),
    )

    def __post_init__(self) -> None:
        require(bool(self.model), "model", "given: a folder that train wrote, as in model=runs/an4")
        require(bool(self.out), "out", "given: a new folder, as in out=an4-onnx")
        require(not self.int8 or self.exporter == "torchscript", "exporter", "torchscript for int8")


def _export(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    settings = settings_of(ExportSettings, arguments)
    out = storage.writable(str(settings.out))
    is_export = (out / GRAPH).is_file() and (out / DESCRIPTION).is_file()
    if not (storage.is_vacant(out) or (is_export and settings.overwrite)):
        remedy = ", or give overwrite=true to replace the model in it" if is_export else ""
        raise InputError(f"{out} is not empty. Name a new folder{remedy}.")
    with storage.filling(out, _PARTS if is_export else ()) as folder:
        model = load_model(str(settings.model), "cpu")
        from ctcasr.models.onnx.exporting import (
            export,  # it imports torch, which --help has no need of
        )

        export(model, folder, int8=settings.int8, dynamo=settings.exporter == "dynamo")
        copy_tuned(model.folder, folder)
    megabytes = sum(file.stat().st_size for file in out.iterdir()) / 1e6
    console.result(f"The model is in {out} ({megabytes:.1f} MB)")
    return DONE


if __name__ == "__main__":
    run(__doc__, ExportSettings, _export)
