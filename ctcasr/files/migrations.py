"""All that is known of earlier stored formats. The rest of the package knows only today's.

To change what a kind of file holds, add a function to the end of its ``Format``. That raises the
version which is written. A released migration never changes, and so spells out its own constants.
"""

from __future__ import annotations

import hashlib
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctcasr.files import storage
from ctcasr.files.paths import last_name

Stored = dict[str, Any]

_log = logging.getLogger(__name__)


class Format:
    """A kind of file. The first migration takes version 1 to 2, the next 2 to 3, and so on."""

    def __init__(self, *migrations: Callable[[Stored], Stored]) -> None:
        self._migrations = migrations
        self.version = len(migrations) + 1

    def stamped(self, content: Stored) -> Stored:
        """What to write."""
        return {"format_version": self.version, **content}

    def migrated(self, stored: Any, path: Path) -> Stored:
        """What was read from ``path``, in today's format and without its ``format_version``."""
        storage.check_version(path, stored, self.version)
        content = dict(stored)
        try:
            for migration in self._migrations[max(content.pop("format_version"), 1) - 1 :]:
                content = migration(content)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise storage.damaged(path, error) from None
        return content

    def read_json(self, path: Path) -> Stored:
        return self.migrated(storage.read_json(path, self.version), path)


# A model folder's model.json


def _model_1_to_2(description: Stored) -> Stored:
    return {"language": None, "letters": ""} | description


def _model_2_to_3(description: Stored) -> Stored:
    """An encoder states all its settings, and a whole wav2vec2 has any pretrained one's."""
    if "encoder" not in description:  # an exported model
        return description
    encoder = dict(description["encoder"])
    if encoder["name"] == "bilstm":
        encoder = {"chunk_ms": None, "lookahead_ms": None} | encoder
    elif encoder["name"] == "pretrained-transfer":
        if encoder["method"] == "bilstm":
            encoder = {"int8": False, "silence_frames": 0, "lstm_inputs": 0} | encoder
            has_80_ms_frames = encoder["config"]["model_type"].startswith("parakeet")
            encoder["lstm_stride"] = encoder["lstm_stride"] or (1 if has_80_ms_frames else 2)
        else:
            encoder = {key: x for key, x in encoder.items() if not key.startswith("lstm_")}
        usual = {"bilstm": 0, "layers": max(encoder["cut"] // 3, 1)}
        encoder["top_layers"] = encoder["top_layers"] or usual.get(
            encoder["method"], encoder["cut"]
        )
    elif encoder["name"] == "wav2vec2":
        rate, normalize = encoder.pop("sample_rate"), encoder.pop("normalize")
        kinds = "hidden_dropout", "attention_dropout", "activation_dropout"
        encoder["config"] = encoder["config"] | dict.fromkeys(kinds, float(encoder["dropout"]))
        encoder["extractor"] = {"sampling_rate": rate, "do_normalize": normalize}
        encoder |= {"method": "full", "dropout": None}
    return description | {"encoder": encoder}


MODEL = Format(_model_1_to_2, _model_2_to_3)


def renamed_weights(weights: Stored) -> Stored:
    """Up to version 2, our BiLSTM stored its two directions as ``ahead`` and ``back``.

    The names themselves show it, as a run that is killed may leave new weights beside an old
    description.
    """
    if not {"encoder.front.projection.weight", "encoder.lstm.front.projection.weight"} & {*weights}:
        return weights
    old = re.compile(r"^(encoder(?:\.lstm)?\.layers\.\d+)\.(ahead|back)\.")
    new = {"ahead": "forward_lstm", "back": "backward_lstm"}
    return {old.sub(lambda x: f"{x[1]}.{new[x[2]]}.", name): x for name, x in weights.items()}


# A model folder's decoder.json


def _decoder_1_to_2(decoder: Stored) -> Stored:
    """It has no ``calibration`` or ``tuned_for``, both of which are optional."""
    return decoder


DECODER = Format(_decoder_1_to_2)


# A run folder's config.yaml


def _run_config_1_to_2(config: Stored) -> Stored:
    return {"python": {}} | config


def _freeze_for_top_layers(config: Stored) -> Stored:
    """``encoder.top_layers=N`` is ``train.freeze=-N``, which those two methods did not use."""
    encoder, overrides = dict(config["encoder"]), dict(config["overrides"])
    if not config.get("init") or encoder.get("method") not in ("layers", "adapters"):
        return config
    freeze = -encoder.pop("top_layers", 0)
    if overrides.pop("encoder.top_layers", None):
        overrides["train.freeze"] = str(freeze)
    train = config["train"] | {"freeze": freeze}
    return config | {"encoder": encoder, "overrides": overrides, "train": train}


def _run_config_2_to_3(config: Stored) -> Stored:
    """Three settings are gone. A user's functions lose their digests, which have changed."""
    config["train"].pop("cache_features", None)  # Each resumption says where its cache is.
    config["augment"]["noise_events"] = 0.0  # Generated noise had none.
    for share, folder in [("noise", "noise_root"), ("reverb", "rooms_root")]:
        if config["augment"].get(share) is None and not config["augment"].get(folder):
            config["augment"][share] = 0.0  # Without a folder there was none by default.
    if config["augment"].pop("noise_babble", 0.1) != 0.1:
        _log.warning("The run began with augment.noise_babble, and goes on with a tenth of babble.")
    for key in ("train.cache_features", "augment.noise_babble"):
        config["overrides"].pop(key, None)
        config["overrides"].pop(f"~{key}", None)
    python = {key: x.partition(" (")[0] for key, x in config["python"].items()}
    return _freeze_for_top_layers(config | {"python": python})


RUN_CONFIG = Format(_run_config_1_to_2, _run_config_2_to_3)

# What to tell someone who gives a setting that an earlier release had.
RETIRED_SETTINGS = {
    "encoder.top_layers": "For the top N layers, give train.freeze=-N.",
    "train.cache_features": "For no cache, give train.cache=false.",
    "augment.noise_babble": (
        "A tenth of the added noise is babble. For more or less of other voices, give "
        "augment.babble."
    ),
}


# A run folder's held_out.json, which listed dev and test before models had a provenance


def predates_provenance(run: Path) -> bool:
    """Such a run trained on every row that named no split, whatever its file was called."""
    config = run / "config.yaml"
    is_old = config.is_file() and b"test_fraction" not in config.read_bytes()
    return is_old or (run / "held_out.json").is_file()


def mark_as_predating(run: Path) -> None:
    """So that ``predates_provenance`` still holds once the run's config has been saved again."""
    if not (path := run / "held_out.json").exists():
        storage.write_json(path, {"format_version": 1, "dev": [], "test": []})


def held_out_roles(run: Path) -> dict[str, str]:
    """The role, "dev" or "test", of each ``held_out_key`` that the run held out."""
    if not (path := run / "held_out.json").is_file():
        return {}
    stored = storage.read_json(path, 1)
    lists = {"dev": stored.get("dev"), "test": stored.get("test", [])}
    if not all(isinstance(keys, list) for keys in lists.values()):
        raise storage.damaged(path, "it does not list the splits")
    return {str(key): role for role, keys in lists.items() for key in keys or ()}


def held_out_key(id_: str, audio: str, cell: object, start: float, channel: int | None) -> str:
    parts = id_, last_name(audio), cell, round(start, 2), channel
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


# A run folder's checkpoints


def _checkpoint_1_to_2(state: Stored) -> Stored:
    """Such a run keeps its normalisation and frozen weights, and its epoch's plan of batches."""
    current = state["current"] | {"bounded": not state["current"]["batches"]}
    normalizer = {"version": "lowercase-v1"}
    return state | {"current": current, "freeze_order": [], "normalizer": normalizer}


def _checkpoint_2_to_3(state: Stored) -> Stored:
    """The fields of ``TrainingState``. A run that stored no labels finds them in its data."""
    epoch, learner = state.pop("current"), state.pop("learner")
    learner |= {key: renamed_weights(learner[key]) for key in ("network", "average")}
    state["best_weights"] = renamed_weights(state["best_weights"])
    if f"{_TIED}original" in learner["network"]:
        _untie([learner["network"], learner["average"], state["best_weights"]], state["labels"])
        _forget_last_matrix(learner["optimizers"][-1])
    epoch["losses"] = {"ctc": epoch.pop("loss")}
    absent: Stored = {"trusts_durations": False, "labels": [], "pieces": None}
    return absent | state | learner | {"epoch": epoch}


_TIED = "output.parametrizations.weight."
_SYLLABLE = re.compile(
    r"(?P<script>\w+ SYLLAB(?:LE|ICS)|(?:HIRAGANA|KATAKANA|CHEROKEE(?: SMALL)?) LETTER) "
    r"(?P<consonant>(?:.* )?(?:[^AEIOU ]+?)??)(?P<vowel>(?:(?<=[A-Z])W)?[AEIOU][A-Z]*)"
)


def _untie(networks: list[Stored], labels: list[str]) -> None:
    """In version 2, ``text.tie_letters`` added a row for each shared part to its letters' rows."""
    owned = [*map(_tied_parts, labels), set()]  # the blank is last
    counts = Counter(part for parts in owned for part in parts)
    shared = sorted(part for part, count in counts.items() if count > 1)
    membership = [[part in parts for part in shared] for parts in owned]
    for weights in filter(None, networks):
        own, rows = weights.pop(f"{_TIED}original"), weights.pop(f"{_TIED}0.parts")
        weights["output.weight"] = own + rows.new_tensor(membership) @ rows


def _tied_parts(label: str) -> set[str]:
    parts = set()
    for sign in unicodedata.normalize("NFD", label) if len(label) == 1 else ():
        if found := _SYLLABLE.fullmatch(unicodedata.name(sign, "")):
            parts |= {f"{found['script']} {kind} {found[kind]}" for kind in ("consonant", "vowel")}
        else:
            parts.add(sign)
    return parts


def _forget_last_matrix(optimizer: Stored) -> None:
    """Its first group has the matrices, and its state is numbered through all the groups."""
    last = optimizer["param_groups"][0]["params"][-1]
    optimizer["state"] = {n - (n > last): x for n, x in optimizer["state"].items() if n != last}


CHECKPOINT = Format(_checkpoint_1_to_2, _checkpoint_2_to_3)
