"""Transcripts as files: subtitles, ELAN and Praat documents, manifests and sheets."""
