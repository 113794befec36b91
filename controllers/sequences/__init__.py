"""Sequences of operation: conditions, delays, latches and PI loops, read from text."""
