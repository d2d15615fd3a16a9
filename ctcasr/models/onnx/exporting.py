"""From a torch model to an ONNX graph: a waveform ``(samples,)`` in, ``(frames, units)`` out.

The graph of a model that streams takes one chunk.
"""

from __future__ import annotations

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ctcasr.audio import Waveform
from ctcasr.devices import without_int8
from ctcasr.errors import InputError, needs_extra, require
from ctcasr.models.folder import GRAPH
from ctcasr.models.onnx import exported
from ctcasr.models.protocol import AcousticModel

with needs_extra("export", "onnx onnxruntime"):
    import onnx
    from onnxruntime import quantization

_OPSET = 17  # dynamo writes only from the next one up
_MAX_BYTES = 2e9  # of a protocol buffer, and so of a graph in one file
_TOLERANCE = 0.01  # in any unit's probability
_log = logging.getLogger(__name__)


def export(model: AcousticModel, folder: Path, *, int8: bool, dynamo: bool = False) -> None:
    """Write the graph and its description, and check it at lengths that it was not traced at."""
    graph = model.graph().eval().requires_grad_(False)
    if sum(4 * weight.numel() for weight in graph.parameters()) > _MAX_BYTES:
        raise InputError("The model's weights are over 2 GB, which is the most that export takes.")
    _trace(graph, model, folder / GRAPH, dynamo)
    exported.describe_exported(folder, model)

    trials = [_trial(seconds, model.sample_rate) for seconds in (0.05, 0.73, 5.1)]
    try:
        found = exported.ExportedModel(folder).log_probs(trials)
        with without_int8():
            expected = model.log_probs(trials)
        for ours, theirs in zip(expected, found, strict=True):
            np.testing.assert_allclose(np.exp(theirs), np.exp(ours), atol=_TOLERANCE)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise _unexportable(error) from error
    if int8:
        _log.info("Quantising it.")
        _quantize(folder / GRAPH)


def _trace(graph: torch.nn.Module, model: AcousticModel, path: Path, dynamo: bool) -> None:
    if dynamo:
        require(torch.__version__ >= "2.10", "exporter", "torchscript with a torch before 2.10")
        with needs_extra("exporter=dynamo", "onnxscript"):
            import onnxscript  # noqa: F401
    options: dict[str, Any] = {"opset_version": _OPSET + dynamo}
    if torch.__version__ >= "2.5":
        options["dynamo"] = dynamo
    if dynamo:
        options |= {"external_data": False, "verbose": False}
    if dynamo or torch.__version__ < "2.9":
        _log.info("Tracing the model.")
    else:
        _log.info("Tracing the model with TorchScript, which torch deprecates for exporter=dynamo.")
    inputs = [torch.from_numpy(_trial(2.0, model.sample_rate))]
    if chunked := model.chunked:
        sizes = chunked.sizes
        inputs = [torch.rand(sizes.window), torch.tensor([sizes.window]), torch.zeros(sizes.state)]
        options |= {"input_names": exported.CHUNK_INPUTS, "output_names": exported.CHUNK_OUTPUTS}
    else:
        options |= {"input_names": exported.INPUTS, "output_names": exported.OUTPUTS}
        if dynamo:
            options["dynamic_shapes"] = ({0: "samples"},)
        else:
            options["dynamic_axes"] = {"waveform": {0: "samples"}, "log_probs": {0: "frames"}}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about tracing, whose result is checked
            torch.onnx.export(graph, tuple(inputs), str(path), **options)
    except RuntimeError as error:
        raise _unexportable(error) from error


def _quantize(path: Path) -> None:
    """Convolutions stay as they are: in integers they are slower, and one makes the features."""
    graph = onnx.load(path)
    products = [node.name for node in graph.graph.node if node.op_type == "MatMul"]
    logging.disable(logging.WARNING)  # the quantiser writes advice to the root logger
    try:
        quantization.quantize_dynamic(
            path,
            path,
            op_types_to_quantize=["MatMul", "LSTM"],
            per_channel=True,
            reduce_range=True,  # full 8-bit weights overflow on x86 without VNNI
            nodes_to_exclude=[name for name in products if name == "/MatMul"],  # the mel filters
        )
    finally:
        logging.disable(logging.NOTSET)


def _trial(seconds: float, sample_rate: int) -> Waveform:
    """Noise that swells and fades, as speech does."""
    times = np.arange(round(seconds * sample_rate)) / sample_rate
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    return (noise * (0.01 + np.sin(5 * times) ** 4)).astype(np.float32)


def _unexportable(error: Exception) -> InputError:
    reason = " ".join(str(error).split())[:300]
    return InputError(
        f"The model does not export faithfully ({reason}). Its encoder must use operations that "
        "ONNX has, and must not turn a length into a Python number."
    )
