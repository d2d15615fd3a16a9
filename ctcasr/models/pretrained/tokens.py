"""A Hugging Face CTC model's units: its language, its blank, and how its tokenizer spells them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np

from ctcasr.decoding.vocabulary import Vocabulary
from ctcasr.errors import InputError, some
from ctcasr.models.pretrained.names import HubName
from ctcasr.models.protocol import LogProbs

# Models converted from fairseq learnt its <s> as the blank, whatever their configs say.
_BLANK_NAMES = "<s>", "<pad>", "[pad]", "<blank>", "<blk>", "<ctc_blank>"
_DECISIVE = math.log(100)


def adapters_of(tokenizer: Any) -> list[str]:
    """The languages of a model such as MMS, which has units and adapters for each."""
    return list(tokenizer.vocab) if getattr(tokenizer, "target_lang", None) else []


def choose_adapter(source: HubName, adapters: Collection[str], *, strict: bool) -> str | None:
    """The one that is named, or else the language's. ``strict`` refuses a language with none."""
    if source.adapter is not None:
        if source.adapter in adapters:
            return source.adapter
        wanted, near = source.adapter, get_close_matches(source.adapter, adapters)
    elif adapters and source.language:
        wanted, codes = source.language, _iso_codes(source.language)
        near = [each for each in adapters if each.partition("-")[0] in codes]
        if len(near) == 1:
            return near[0]
        if not strict:
            return None
    else:
        return None
    if not adapters:
        raise InputError(f"The model {source.name} has no languages. Leave out :{wanted}.")
    raise InputError(
        f"The model {source.name} has no one adapter for the language {wanted}. Name one of its "
        f"own, as in {source.name}:{next(iter(near or adapters))}. "
        f"{'The nearest are' if near else 'It has'} {some([*(near or adapters)], 6)}."
    )


def _iso_codes(language: str) -> set[str]:
    """MMS names its languages by three letters, where BCP 47 has two for most."""
    code = re.split("[-_]", language.lower())[0]
    with suppress(ImportError):
        from babel.core import get_global

        return {code, *(long for long, x in get_global("language_aliases").items() if x == code)}
    return {code}


def units_of(tokenizer: Any, config: Any, silence: LogProbs) -> tuple[str, Vocabulary]:
    """``silence`` is the model's output for some, which shows what it learnt as the blank."""
    units = range(silence.shape[1])
    tokens = [token or "" for token in tokenizer.convert_ids_to_tokens(list(units))]
    if adapters_of(tokenizer):  # transformers 4 keeps the longer tokens of the first language
        tokens = [tokenizer.decoder.get(unit, tokens[unit]) for unit in units]
    blank = _blank(tokens, tokenizer, config, silence)
    # transformers 5 files the stored one among the special tokens, and its attribute stays "|".
    delimiter = tokenizer.special_tokens_map.get("word_delimiter_token")
    delimiter = delimiter or getattr(tokenizer, "word_delimiter_token", None)
    if "Phoneme" in type(tokenizer).__name__:  # Each phone stands alone, and the delimiter is mute.
        phones = ["" if token == delimiter else token for token in tokens]
        return "phones", Vocabulary(phones, blank=blank, word_boundary=None)

    if getattr(tokenizer, "do_lower_case", False):
        tokens = [token if token == delimiter else token.lower() for token in tokens]
    known = delimiter and delimiter in tokens[:blank] + tokens[blank + 1 :]
    return "chars", Vocabulary(tokens, blank=blank, word_boundary=delimiter if known else ...)


def _blank(tokens: list[str], tokenizer: Any, config: Any, silence: LogProbs) -> int:
    """The pad token that transformers' decoding drops, unless the model plainly learnt another."""
    pad = str(tokenizer.pad_token)
    stated = [tokens.index(pad) if pad in tokens else None, config.pad_token_id]
    named = [unit for unit, token in enumerate(tokens) if token.lower() in _BLANK_NAMES]
    candidates = [unit for unit in stated + named if unit is not None and 0 <= unit < len(tokens)]
    likelihood = np.logaddexp.reduce(silence, axis=0)
    best = max(candidates or range(len(tokens)), key=likelihood.__getitem__)
    usual = candidates[0] if candidates else best
    return best if likelihood[best] - likelihood[usual] > _DECISIVE else usual
