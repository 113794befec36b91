"""Readers for the data files that drive a run: weather and load traces."""
