"""Timing a known text against its recording."""
