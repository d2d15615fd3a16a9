"""What long work shows: its progress and its messages."""
