"""Decisions: measured points in, commands out."""
