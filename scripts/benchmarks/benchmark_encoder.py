"""Time the frozen Whisper encoder beside transformers' float32 and CTranslate2, on one thread.

All run the same layers on the same dev utterances. With a model that +recipe=frozen trained over
that encoder, it also gives the greedy CER from 8-bit layers and from the published float32 ones.
It needs ctranslate2, which the project does not install.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import ctranslate2
import numpy as np
import torch
import transformers

from ctcasr import Recognizer, Utterance, load_corpus
from ctcasr.devices import without_int8
from ctcasr.models.loading import load_pretrained

RATE = 16000
Encode = Callable[[np.ndarray], object]


def front_end(name: str, **settings: Any) -> Any:
    return load_pretrained(name, settings).network.front


def ours(name: str, **settings: Any) -> Encode:
    front = front_end(name, **settings)
    return lambda waveform: front.energies(torch.from_numpy(waveform))


def peers(name: str, layers: int, folder: str) -> dict[str, Encode]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        name, encoder_layers=layers, decoder_layers=1
    ).float()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    converter = ctranslate2.converters.TransformersConverter(name)
    converter.load_model = lambda *_, **__: model
    model.generation_config.alignment_heads = [[0, 0]]  # they name layers that are gone
    converter.convert(folder, quantization="int8", force=True)
    converted = ctranslate2.models.Whisper(folder, compute_type="int8", intra_threads=1)

    def features(waveform: np.ndarray, padding: str) -> np.ndarray:
        found = extractor(waveform, sampling_rate=RATE, padding=padding, return_tensors="np")
        return np.ascontiguousarray(found["input_features"])

    def by_ctranslate2(padding: str) -> Encode:
        return lambda x: converted.encode(ctranslate2.StorageView.from_array(features(x, padding)))

    return {
        "transformers, float32, padded": lambda x: model.model.encoder(
            torch.from_numpy(features(x, "max_length"))
        ),
        "CTranslate2, int8, padded": by_ctranslate2("max_length"),
        "CTranslate2, int8, not padded": by_ctranslate2("longest"),
    }


def compare_speed(name: str, utterances: Sequence[Utterance]) -> None:
    waveforms = [each.read(RATE) for each in utterances]
    front = front_end(name)
    with tempfile.TemporaryDirectory() as folder:
        contenders = peers(name, front.cached, folder)
        plain = "transformers' layers, float32, not padded"
        contenders[plain] = ours(name, int8=False, silence_frames=0)
        contenders["ctcasr"] = lambda x: front.energies(torch.from_numpy(x))
        contenders["ctcasr, as without VNNI"] = without_int8()(contenders["ctcasr"])
        spent = dict.fromkeys(contenders, 0.0)
        for number, waveform in enumerate([waveforms[0], *waveforms]):  # the first warms up
            for label, encode in contenders.items():
                started = time.process_time()
                encode(waveform)
                spent[label] += (time.process_time() - started) * bool(number)
    seconds = sum(map(len, waveforms)) / RATE
    print(f"{front.cached} layers of {name}, on {len(waveforms)} utterances of {seconds:.0f} s")
    for label, total in spent.items():
        print(f"{label:44}{total / seconds:7.3f} CPU s for each s{spent[plain] / total:7.2f} x")


def compare_errors(name: str, model: str, utterances: Sequence[Utterance]) -> None:
    recognizer = Recognizer.load(model, decoder="greedy", device="cpu")
    print(f"CER on {len(utterances)} utterances")
    print(f"8-bit layers    {recognizer.evaluate(utterances).cer:.2f}", flush=True)
    network: Any = recognizer._model
    stored = {key: network.config.encoder[key] for key in ("cut", "silence_frames")}
    network.front = front_end(name, int8=False, **stored)
    print(f"float32 layers  {recognizer.evaluate(utterances).cer:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--encoder", default="openai/whisper-large-v3-turbo")
    parser.add_argument("--model", help="compare this model's errors, in place of the speeds")
    parser.add_argument("--every", type=int, default=1, help="take every so many dev utterances")
    options = parser.parse_args()
    utterances = load_corpus(options.corpus).dev[:: options.every]
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    with torch.inference_mode():
        if options.model:
            compare_errors(options.encoder, options.model, utterances)
        else:
            compare_speed(options.encoder, utterances)


if __name__ == "__main__":
    main()
