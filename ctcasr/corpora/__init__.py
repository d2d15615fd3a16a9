"""The one way in for speech: files are read, identified, split and audited."""

from ctcasr.corpora.corpus import Corpus
from ctcasr.corpora.loading import load_corpus, read_corpus, read_demo_corpus
from ctcasr.corpora.settings import DataSettings
from ctcasr.corpora.utterance import Utterance

__all__ = ["Corpus", "DataSettings", "Utterance", "load_corpus", "read_corpus", "read_demo_corpus"]
