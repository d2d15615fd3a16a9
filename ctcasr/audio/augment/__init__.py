"""Augmentation: rooms and noise on waveforms, and then warps and masks on log-mel energies."""
