"""From a corpus to batches: examples, their order, their features and their loading."""
