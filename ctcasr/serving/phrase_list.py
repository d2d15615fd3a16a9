"""Vosk's ``phrase_list``: the only words that a stream may hear."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ctcasr.errors import InputError
from ctcasr.models import AcousticModel
from ctcasr.recognition import Decoder
from ctcasr.recognition.alignment.writing import WordTokenizer

UNKNOWN = "[unk]"
_MOST_CHARACTERS = 100_000


def decoder_for(
    phrases: Sequence[str], model: AcousticModel, usual: Decoder
) -> tuple[Decoder, Collection[str] | None]:
    """The decoder and, if it may give other words, those that are not to become ``UNKNOWN``."""
    if sum(map(len, phrases)) > _MOST_CHARACTERS:
        raise InputError(f"phrase_list has over {_MOST_CHARACTERS:,} characters.")
    said = [model.normalizer(each.replace(UNKNOWN, " ")).split() for each in phrases]
    spell, tokens = WordTokenizer(model, usual.lexicon), model.vocabulary.tokens
    lexicon = {}
    for word in dict.fromkeys(word for words in said for word in words):
        if not (ways := [units for units in spell(word) if units]):
            raise InputError(f"The model cannot spell {word[:30]!r}, in phrase_list.")
        lexicon[word] = [[tokens[unit] for unit in units] for units in ways]
    if not lexicon:
        raise InputError("phrase_list has no words.")
    if model.units != "phones" and any(UNKNOWN in each for each in phrases):
        hotwords = [" ".join(words) for words in said if words]
        return Decoder(model.vocabulary, {"hotwords": hotwords}), {word.lower() for word in lexicon}
    return Decoder(model.vocabulary, {"lexicon": lexicon}), None
