"""The HTTP API, its stream and the console."""
