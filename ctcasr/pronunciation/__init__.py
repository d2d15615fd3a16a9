"""Pronunciation dictionaries, and pronunciations learnt from them for the words that they lack."""

from ctcasr.pronunciation.dictionary import Dictionary, Variant, without_stress
from ctcasr.pronunciation.phonetizer import Phonetizer

__all__ = ["Dictionary", "Phonetizer", "Variant", "without_stress"]
