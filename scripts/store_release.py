"""Store what a release writes, and what it computes from that, for tests/released.

Run it with the release to be stored on the path, and never run it again over the same folder:

    PYTHONPATH=RELEASE python scripts/store_release.py tests/released/format-N

The files are as the release wrote them, but for three things: only the newest checkpoint of a run
is kept, plots and cached features are dropped, and ``config.yaml`` has relative paths.
"""

from __future__ import annotations

import csv
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import soundfile
import torch
import transformers
from safetensors.numpy import load_file, save_file
from torch.optim.optimizer import register_optimizer_step_post_hook

import ctcasr
from ctcasr.models.loading import load_normalizer

MANIFEST, PROBE = "corpus/manifest.csv", "corpus/test-m3-00.opus"
COMMON = {
    "data.root": MANIFEST,
    "train.epochs": 1,
    "train.batch_seconds": 8,
    "train.precision": "float32",
    "train.workers": 0,
}
SMALL = {"features.mels": 16, "encoder.channels": 2, "encoder.layers": 1, "encoder.kernel": 3}
LSTM = SMALL | {"encoder.cells": 4}
CHUNKS = {"encoder.chunk_ms": 240, "encoder.lookahead_ms": 120, "features.sample_rate": 8000}
RUNS: dict[str, dict[str, Any]] = {
    "tuned": LSTM | {"text.language": "en", "features.sample_rate": 8000},
    "streaming": LSTM | CHUNKS,
    "conformer": SMALL | {"encoder": "conformer", "encoder.width": 8, "encoder.heads": 2},
    "phones": LSTM | {"text.units": "phones"},
    "pieces": LSTM | {"text.units": "pieces", "text.pieces": 40},
    "finetuned": {"init": "encoder", "encoder.method": "full"},
    "adapters": {"init": "encoder", "encoder.method": "adapters", "encoder.adapter_size": 2},
    "frozen": {"init": "encoder", "encoder.method": "bilstm", "encoder.lstm_cells": 4},
}
EXPORTS = {"tuned-exported": "tuned", "streaming-exported": "streaming"}
# With no dropout and one thread, how it goes on does not depend on how a step shares out its work.
STOPPED = LSTM | {"encoder.dropout": 0, "train.epochs": 2, "train.learning_rate": 0.01}
TO_NORMALIZE = [
    "Pel·lícules, İstanbul ΟΔΟΣ Straße!",
    "девʼять дев'ять don’t rock-n-roll",
    "10 000 3.0 1,5 ２０ 3rd 50%",
    "ma˥˩ ma˧˥ tʰaː ሰላም። می‌خواهم 你好，世界",
]


def save_corpus() -> None:
    """A little of the demo's speech. It has no dev split, so each run holds one out."""
    demo = ctcasr.load_corpus(next(Path(ctcasr.__file__).parent.rglob("manifest.tsv")))
    chosen = {
        "train": [each for each in demo["train"] if each.id[-3:] in ("-00", "-01", "-02")],
        "test": [each for each in demo["test"] if each.id.endswith("-00")],
    }
    Path(MANIFEST).parent.mkdir()
    with Path(MANIFEST).open("w", newline="", encoding="utf-8") as stream:
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(["id", "audio", "speaker", "split", "text", "phones"])
        for split, utterances in chosen.items():
            for each in utterances:
                audio, phones = f"{each.id}.opus", " ".join(each.phones or ())
                options = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.96}
                soundfile.write(f"corpus/{audio}", each.read(16000), 16000, **options)
                table.writerow([each.id, audio, each.speaker, split, each.text, phones])


def save_encoder() -> None:
    """An untrained miniature of wav2vec2, for ``init=``."""
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        num_hidden_layers=2,
        hidden_size=8,
        num_attention_heads=2,
        intermediate_size=8,
        conv_dim=[8] * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )
    transformers.Wav2Vec2Model(config).save_pretrained("encoder")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained("encoder")


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "ctcasr", *arguments], check=True)


def tune() -> list[str]:
    """Returns the ids of the utterances that the run held out, on which it is tuned."""
    given = "model=tuned", f"data.root={MANIFEST}"
    command("lm", *given, "order=2", "out=lm.arpa")
    command("tune", *given, "decoder.lm=lm.arpa")
    command("evaluate", *given, "data.split=dev", "save=dev.trn")
    lines = Path("dev.trn").read_text(encoding="utf-8").splitlines()
    Path("lm.arpa").unlink()
    Path("dev.trn").unlink()
    return sorted(line.rpartition("(")[2].rstrip(")") for line in lines)


def stop_mid_epoch() -> dict[str, Any]:
    """Ctrl-C comes in the second epoch. Returns how a copy of the run then ended."""
    updates, hooks = itertools.count(1), []

    def interrupt(*_: object) -> None:
        if next(updates) == 4:
            signal.raise_signal(signal.SIGINT)

    def after_first_epoch(_: object) -> None:
        hooks.append(register_optimizer_step_post_hook(interrupt))

    with suppress(KeyboardInterrupt):
        settings = COMMON | STOPPED | {"out": "stopped"}
        ctcasr.Trainer(settings=settings, callbacks=[after_first_epoch]).fit()
    hooks[0].remove()
    stopped_at = int(max(Path("stopped/checkpoints").iterdir()).stem.removeprefix("step-"))
    shutil.copytree("stopped", "ended")
    last = ctcasr.Trainer(settings=settings | {"out": "ended"}).fit().history[-1]
    biases = load_file("ended/model/model.safetensors")["output.bias"].tolist()
    shutil.rmtree("ended")
    figures = {key: last[key] for key in ("step", "loss", "dev_loss")}
    return {"stopped_at": stopped_at, **figures, "output_bias": biases}


def compute(names: list[str]) -> dict[str, Any]:
    """What each model makes of the probe. Its log-probs go in a file of their own."""
    samples, rate = soundfile.read(PROBE, dtype="float32")
    log_probs, found = {}, {}
    for name in names:
        recognizer = ctcasr.Recognizer.load(name, device="cpu")
        log_probs[name] = recognizer.log_probs(samples, rate).copy(order="C")
        found[name] = {"tokens": recognizer.tokens, "text": recognizer.transcribe(PROBE).text}
        if name.startswith("streaming"):
            stream = recognizer.stream(rate)
            found[name]["streamed"] = [x.text for x in [*stream.feed(samples), *stream.finish()]]
    save_file(log_probs, "log-probs.safetensors")
    return found


def tidy() -> None:
    for config in Path().glob("*/config.yaml"):
        config.write_bytes(config.read_bytes().replace(bytes(Path.cwd()) + b"/", b""))
        for old in sorted(config.parent.glob("checkpoints/step-*.pt"))[:-1]:
            old.unlink()
        for spare in [*config.parent.glob("*.png"), *config.parent.glob("features-*.sqlite")]:
            spare.unlink()


def main(folder: Path) -> None:
    folder.mkdir()
    os.chdir(folder)
    torch.set_num_threads(1)
    save_corpus()
    save_encoder()
    for name, settings in RUNS.items():
        ctcasr.Trainer(settings=COMMON | settings | {"out": name}).fit()
    held_out = tune()
    for name, run in EXPORTS.items():
        command("export", f"model={run}", f"out={name}")
    computed = {
        "probe": PROBE,
        "held_out": held_out,
        "ended": stop_mid_epoch(),
        "normalized": {text: load_normalizer("tuned")(text) for text in TO_NORMALIZE},
        "models": compute([*RUNS, *EXPORTS, "stopped"]),
    }
    text = json.dumps(computed, ensure_ascii=False, indent=1)
    Path("computed.json").write_text(f"{text}\n", encoding="utf-8")
    tidy()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
