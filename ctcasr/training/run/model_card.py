"""A model folder's README.md, in the form of Hugging Face's model cards.

It is for sharing, so it has no path, no speaker's name, and no text of the corpus.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.listing import column
from ctcasr.files.ledger import Output
from ctcasr.files.version import __version__
from ctcasr.models.folder import CARD
from ctcasr.models.network import Network
from ctcasr.training.data.dataset import TrainingDataset
from ctcasr.training.self_training.teacher import TAUGHT
from ctcasr.training.settings import RunSettings

_RATES = "wer", "cer", "per", "segment_error_rate", "tone_error_rate"
_TASK = "automatic-speech-recognition"
_log = logging.getLogger(__name__)

_TEXT = """\
---
{metadata}---

# A CTC speech recogniser{language}

Trained with ctcasr {version} on {hours:.2f} hours of {kind}: {utterances:,} utterances by \
{speakers} speakers. It began {origin}, hears {rate:,} Hz audio, and has {units} units ({unit}).

## Using it

Install ctcasr, and give it this folder:

```sh
ctcasr transcribe model=FOLDER speech.wav
```

```python
from ctcasr import Recognizer

print(Recognizer.load("FOLDER").transcribe("speech.wav").text)
```

## Error rates

In percent, at the end of training. Dev chose the weights, and test chose nothing. Other voices, \
microphones and topics will do worse.

| split | utterances | decoder | rates |
|---|---|---|---|
{scores}

## Settings

```yaml
{settings}```
"""


def write_card(
    folder: Path,
    model: Network,
    settings: RunSettings,
    corpus: Corpus,
    dataset: TrainingDataset,
    results: Mapping[str, Mapping[str, Any]],
) -> None:
    language, train = model.normalizer.language, dataset.examples.train.utterances
    hub = settings.init if settings.init and _is_published(settings.init) else None
    rows, index = [], []
    for role, names in [("dev", corpus.dev_names), ("test", corpus.test_names)]:
        for number, name in enumerate(names, 1):  # A split may be named for its speaker.
            split, figures = f"{role} {number}" if number > 1 else role, results[name]
            decoders = {"greedy": figures.get("greedy", figures)}
            decoders |= {"tuned": figures} if "greedy" in figures else {}
            for decoder, rates in decoders.items():
                found = {key: round(rates[key], 2) for key in _RATES if key in rates}
                shown = ", ".join(
                    f"{key.upper().replace('_', ' ')} {x:.2f}" for key, x in found.items()
                )
                rows.append(f"| {split} | {figures['utterances']} | {decoder} | {shown} |")
            about = {"name": "its own corpus", "type": "custom", "split": split}
            metrics = [{"type": key, "value": x} for key, x in found.items()]
            index.append({"task": {"type": _TASK}, "dataset": about, "metrics": metrics})
    metadata: dict[str, Any] = (
        {"language": language.replace("_", "-").split("-")[0]} if language else {}
    )
    metadata |= {"library_name": "ctcasr", "pipeline_tag": _TASK, "tags": ["ctc"]}
    metadata |= {"base_model": hub.partition("@")[0].partition(":")[0]} if hub else {}
    metadata["model-index"] = [{"name": "ctcasr model", "results": index}]
    taught = ", some of it transcribed by another model" if corpus.get(TAUGHT) else ""
    unpublished = "as another model" if settings.init else "from random weights"
    text = _TEXT.format(
        metadata=yaml.safe_dump(metadata, sort_keys=False),
        language=f" for the language `{language}`" if language else "",
        version=__version__,
        hours=dataset.seconds / 3600,
        kind=("synthetic speech" if corpus.synthetic else "speech") + taught,
        utterances=len(train),
        speakers=len({*column(train, "speaker")} - {None}) or "unnamed",
        origin=f"as `{hub}`" if hub else unpublished,
        rate=model.sample_rate,
        units=len(model.vocabulary),
        unit=model.units,
        scores="\n".join(rows),
        settings=yaml.safe_dump(_shareable(settings, model), allow_unicode=True, sort_keys=False),
    )
    card = Output(folder / CARD, "model card")
    if card.objection():
        _log.warning("%s has been edited, and is kept. Its figures may be old.", card.path)
    else:
        card.write(text.encode())


def _is_published(init: str) -> bool:
    name = init.partition("@")[0].partition(":")[0]
    is_local = os.path.lexists(name.partition("/")[0]) or name.startswith(("/", "~", ".", "runs/"))
    return name.count("/") == 1 and not is_local


def _shareable(settings: RunSettings, model: Network) -> dict[str, Any]:
    shared = {name: asdict(getattr(settings, name)) for name in ("text", "augment", "train")}
    del shared["train"]["cache"]
    shared["train"]["teacher"] = settings.train.teacher and "(a model)"
    shared["text"]["lexicon"] = settings.text.lexicon and "(a file)"
    for key in ("noise_root", "rooms_root"):
        shared["augment"][key] = shared["augment"][key] and "(a folder)"
    # Text among an encoder's own settings may be a path.
    encoder = {
        key: x
        for key, x in model.config.encoder.items()
        if isinstance(x, int | float) or key in ("name", "method")
    }
    features = {"features": asdict(model.config.features)} if model.config.features else {}
    return {"seed": settings.seed, "encoder": encoder, **features, **shared}
