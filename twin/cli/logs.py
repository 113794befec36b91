"""`twin trends` and the commands that work from trend logs."""

import typer

from twin.cli import calibrate, point_maps, trends

commands = typer.Typer()
commands.command("trends")(trends.trends)
commands.command("map")(point_maps.draft_map)
commands.command("calibrate")(calibrate.calibrate)
commands.command("replay")(calibrate.replay)
