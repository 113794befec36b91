"""Readers for data files: trend logs, load traces, weather and lists of points.

A log passes through `sheets` (bytes to text), `grid` (text to cells), `table` (headings and rows),
`times` and `instants` (the clock), `layout` (which cells belong to which point), `samples` (one
point) and `trends` (many files).
"""
