"""The second stage: which utterances are the same speech, whatever their paths."""

PROVENANCE = "provenance.npz"  # in a model's folder
