"""A folder of recordings, each with a text, ELAN, Praat or subtitle file that says what is said."""

from ctcasr.corpora.read.formats.recordings.reader import has_transcripts, read_recordings

__all__ = ["has_transcripts", "read_recordings"]
