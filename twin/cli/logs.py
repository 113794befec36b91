"""`twin trends` and the commands that work from trend logs."""

import typer

commands = typer.Typer()
