"""What a run keeps in its folder: settings, checkpoints, curves, scores and the model card."""
