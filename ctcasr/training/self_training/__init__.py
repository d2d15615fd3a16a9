"""Learning from speech that has no transcripts."""
