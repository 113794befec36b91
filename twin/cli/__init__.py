"""The `twin` command. Each subcommand imports what it needs when it is run."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from plant.base.errors import InputError
from twin.cli import (
    calibrate,
    check,
    compare,
    contingency,
    control,
    field,
    files,
    notify,
    pictures,
    point_maps,
    points,
    risk,
    run,
    serve,
    shadow,
    size,
    sweep,
    terminal,
    trends,
    validate,
    view,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# In the order of the help: files and runs, studies, a live plant, logs, a real building.
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "list": files.list_bundled,
    "init": files.init,
    "expand": files.expand,
    "check": check.check,
    "view": view.view,
    "export": view.export,
    "render": pictures.render,
    "compare": compare.compare,
    "sweep": sweep.sweep,
    "size": size.size,
    "contingency": contingency.contingency,
    "risk": risk.risk,
    "serve": serve.serve,
    "points": points.points,
    "topology": files.topology,
    "trends": trends.trends,
    "map": point_maps.draft_map,
    "calibrate": calibrate.calibrate,
    "backtest": calibrate.backtest,
    "validate": validate.validate,
    "discover": field.discover,
    "read": field.read,
    "shadow": shadow.shadow,
    "control": control.control,
    "notify": notify.notify,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ridethrough {version('ridethrough')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it.")
    ] = False,
) -> None:
    """A digital twin of a liquid-cooled AI datacenter. Start with: twin run outage

    It exits 0 on success, 1 when a run does not pass or a check fails, and 2 on bad input.
    """


def main() -> None:
    """Run the command line, and turn bad input into a message and exit code 2."""
    terminal.filter_output()
    try:
        app(prog_name="twin")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
