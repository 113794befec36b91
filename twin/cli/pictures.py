"""`twin render`."""

import typer

commands = typer.Typer()
