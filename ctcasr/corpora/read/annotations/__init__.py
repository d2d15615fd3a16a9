"""ELAN, Praat and subtitle files."""
