"""A model that ``export`` wrote, run by ONNX Runtime. Nothing here imports torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ctcasr.audio import Waveform
from ctcasr.audio.io.reading import SAMPLE_RATES
from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.errors import InputError, needs_extra, require
from ctcasr.files import storage
from ctcasr.models import folder as files
from ctcasr.models.protocol import LogProbs
from ctcasr.models.streaming import ChunkedModel, ChunkSizes
from ctcasr.threads import available_cores

with needs_extra("An exported model", "onnxruntime"):
    import onnxruntime

INPUTS, OUTPUTS = ["waveform"], ["log_probs"]
CHUNK_INPUTS, CHUNK_OUTPUTS = [*INPUTS, "features_left", "state"], [*OUTPUTS, "next_state"]
_SMALL = 50e6  # bytes; a smaller model's operations are too short to share between cores


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        self.folder: Path | None = folder
        self._graph = folder / files.GRAPH
        stored = files.read_description(folder)
        with files.understanding(folder):
            boundary = stored["word_boundary"]
            self.vocabulary = Vocabulary(
                stored["tokens"], blank=stored["blank"], word_boundary=boundary
            )
            self.units: str = stored["units"]
            self.normalizer = files.normalizer_of(stored)
            self.synthetic = bool(stored["synthetic"])
            self.sample_rate = int(stored["sample_rate"])
            self.frame_seconds = float(stored["frame_seconds"])
            self.frame_offset = float(stored["frame_offset"])
            if not (self.sample_rate in SAMPLE_RATES and 0.001 <= self.frame_seconds <= 1):
                raise ValueError("its sample_rate or frame_seconds is out of range")
            if not abs(self.frame_offset) <= 1:
                raise ValueError("its frame_offset is out of range")
            self.label_priors: LogProbs | None = None
            if "label_priors" in stored:
                priors = np.array(stored["label_priors"], "f")
                self.label_priors = priors.reshape(len(self.vocabulary))
                if not np.isfinite(self.label_priors).all():
                    raise ValueError("its label_priors are not finite")
            self.chunked: ChunkedModel | None = None
            if "step" in stored:
                self.chunked = ChunkedModel(ChunkSizes(**stored["step"]), self._run_chunk)

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.enable_mem_pattern = False  # it plans afresh, and keeps the plan, for each length
        small = self._graph.stat().st_size < _SMALL
        self._side_by_side = available_cores() if small else 1
        options.intra_op_num_threads = 1 if small else available_cores()
        try:
            self._session = onnxruntime.InferenceSession(
                self._graph, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors share no other base
            raise storage.damaged(self._graph, error) from None
        units = self._session.get_outputs()[0].shape[1]
        if isinstance(units, int) and units != len(self.vocabulary):
            raise storage.damaged(folder / files.DESCRIPTION, f"the graph has {units} units")

    def log_probs(self, waveforms: Sequence[Waveform]) -> list[LogProbs]:
        with ThreadPoolExecutor(self._side_by_side) as pool:
            return list(pool.map(self._run, waveforms))

    def _run(self, waveform: Waveform) -> Any:
        if self.chunked:
            return self.chunked.log_probs([waveform])
        return self._session.run(OUTPUTS, {INPUTS[0]: waveform})[0]

    def _run_chunk(self, *inputs: Any) -> Any:
        return self._session.run(CHUNK_OUTPUTS, dict(zip(CHUNK_INPUTS, inputs, strict=True)))

    def module(self) -> NoReturn:
        raise _not_torch(self.folder)

    graph = module

    def save(self, folder: Path) -> None:
        storage.write_bytes(folder / files.GRAPH, self._graph.read_bytes())
        describe_exported(folder, self)


def load(folder: Path, device: str) -> ExportedModel:
    require(device in ("auto", "cpu"), "device", "cpu for an exported model")
    return ExportedModel(folder)


def load_pretrained(folder: Path, settings: Mapping[str, Any], freeze: float) -> NoReturn:
    raise _not_torch(folder)


def _not_torch(folder: Path | None) -> InputError:
    return InputError(f"{folder} is an exported model. Give the one that it was made from.")


def describe_exported(folder: Path, model: Any) -> None:
    own = {"sample_rate": model.sample_rate, "word_boundary": model.vocabulary.word_boundary}
    if chunked := model.chunked:
        own["step"] = asdict(chunked.sizes)
    if model.label_priors is not None:
        own["label_priors"] = model.label_priors.tolist()
    files.describe(folder, model, own)
