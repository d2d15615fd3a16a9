"""Audio from files, pipes and the microphone."""
