"""The second stage: which utterances are the same speech, whatever their paths."""
