"""Vosk's ``phrase_list``: the only words that a stream may hear, in any order."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from ctcasr.decoding.grammar.automaton import FINAL, START, UNKNOWN, Grammar
from ctcasr.errors import InputError
from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder
from ctcasr.recognition.alignment.writing import WordTokenizer

_MOST_CHARACTERS = 100_000
_PLACE = "phrase_list"
_COST = 2.0  # nats for each phrase, lone word or [unk], so that whole phrases are preferred
_log = logging.getLogger(__name__)


def decoder_for(phrases: Sequence[str], model: AcousticModel, usual: Decoder) -> Decoder:
    """As in Vosk, a word that the model cannot spell is left out, with a warning in the log."""
    if sum(map(len, phrases)) > _MOST_CHARACTERS:
        raise InputError(f"phrase_list has over {_MOST_CHARACTERS:,} characters.")
    said = [model.normalizer(each.replace(UNKNOWN, " ")).split() for each in phrases]
    spell, tokens = WordTokenizer(model, usual.lexicon), model.vocabulary.tokens
    spellings = {
        word: [[tokens[unit] for unit in units] for units in spell(word) if units]
        for word in dict.fromkeys(word for words in said for word in words)
    }
    lexicon = {word: ways for word, ways in spellings.items() if ways}
    rejects = any(UNKNOWN in each for each in phrases)
    if skipped := [word[:30] for word in spellings if word not in lexicon]:
        fault = f"The model cannot spell {', '.join(map(repr, skipped[:5]))}, in phrase_list."
        if not (lexicon or rejects):
            raise InputError(fault)
        _log.warning("%s Words left out: %d.", fault, len(skipped))
    if rejects:
        grammar = _in_any_order([[word for word in words if word in lexicon] for words in said])
        return Decoder(model.vocabulary, {"grammar": grammar, "lexicon": lexicon or None})
    if not lexicon:
        raise InputError("phrase_list has no words.")
    return Decoder(model.vocabulary, {"lexicon": lexicon})


def _in_any_order(phrases: Sequence[Sequence[str]]) -> Grammar:
    grammar = Grammar(_PLACE)
    before, after = grammar.add_state(), grammar.add_state()
    grammar.add_epsilon(START, before, _PLACE)
    grammar.add_epsilon(after, before, _PLACE, -_COST)
    grammar.add_epsilon(after, FINAL, _PLACE)
    lone = ((word,) for words in phrases for word in words)
    for words in dict.fromkeys([(UNKNOWN,), *lone, *map(tuple, filter(None, phrases))]):
        grammar.add_phrase(before, after, words, _PLACE)
    return grammar
