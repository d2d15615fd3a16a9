"""From a transcript as written to the units that a model learns."""

from ctcasr.text.normalization import Normalizer, without_sentence_marks
from ctcasr.text.phones import TIMIT_PHONES, are_timit_phones, fold_timit
from ctcasr.text.units import frames_to_spell, split_units, unit_kind, without_accents

__all__ = [
    "TIMIT_PHONES",
    "Normalizer",
    "are_timit_phones",
    "fold_timit",
    "frames_to_spell",
    "split_units",
    "unit_kind",
    "without_accents",
    "without_sentence_marks",
]
