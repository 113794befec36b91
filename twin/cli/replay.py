"""`twin view` and `twin export`."""

import typer

commands = typer.Typer()
