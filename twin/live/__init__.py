"""A plant that runs against the wall clock, and what it keeps. It knows no protocol."""
