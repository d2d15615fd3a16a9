"""Learning from a model: a teacher, or its own average on speech that has no transcripts."""
