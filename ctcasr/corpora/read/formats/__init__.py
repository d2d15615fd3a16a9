"""A reader for each way of laying out a corpus."""
