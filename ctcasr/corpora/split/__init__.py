"""The third stage: which speech trains, which chooses settings, and which is only scored."""
