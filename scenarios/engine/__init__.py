"""Stepping the plant, its controllers and the events together."""
