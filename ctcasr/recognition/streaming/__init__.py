"""Speech to text as it arrives."""
