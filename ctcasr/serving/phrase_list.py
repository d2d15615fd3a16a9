"""Vosk's ``phrase_list``: the only words that a stream may hear, in any order."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence

from ctcasr.decoding.grammar.automaton import FINAL, START, UNKNOWN, Grammar
from ctcasr.errors import InputError
from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder
from ctcasr.recognition.alignment.writing import WordTokenizer

_MOST_CHARACTERS = 100_000
_PLACE = "phrase_list"
_LONGEST_PHRASE = 30  # words. More than that is only a list of them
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
        # So that whole phrases are preferred, by less than a certain unit earns against [unk].
        threshold = usual.grammar_threshold
        costs = {word: (1 - threshold) * len(ways[0]) for word, ways in lexicon.items()}
        grammar = _in_any_order(([x for x in words if x in lexicon] for words in said), costs)
        options = {"grammar": grammar, "grammar_threshold": threshold, "lexicon": lexicon or None}
        return Decoder(model.vocabulary, options)
    if not lexicon:
        raise InputError("phrase_list has no words.")
    return Decoder(model.vocabulary, {"lexicon": lexicon})


def _in_any_order(phrases: Iterable[Sequence[str]], costs: Mapping[str, float]) -> Grammar:
    """Any series of whole phrases, ``[unk]``, and words outside their phrases at these costs."""
    grammar = Grammar(_PLACE)
    before, after = grammar.add_state(), grammar.add_state()
    grammar.add_epsilon(START, before, _PLACE)
    grammar.add_epsilon(after, before, _PLACE)
    grammar.add_epsilon(after, FINAL, _PLACE)
    whole = dict.fromkeys(tuple(words) for words in phrases if 0 < len(words) <= _LONGEST_PHRASE)
    for words in [(UNKNOWN,), *whole]:
        grammar.add_phrase(before, after, words, _PLACE)
    entries = {cost: grammar.add_state() for cost in dict.fromkeys(costs.values())}
    for cost, entry in entries.items():
        grammar.add_epsilon(before, entry, _PLACE, -cost)
    for word, cost in costs.items():
        if (word,) not in whole:
            grammar.add_word(entries[cost], after, word, _PLACE)
    return grammar
