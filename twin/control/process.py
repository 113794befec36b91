"""One process that controls a building, or shows how it would."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from plant.base.errors import InputError
from plant.base.wording import count
from scenarios.files.site import Site
from twin import serving
from twin.advice.controls import OUTPUTS, Controls, devices_of
from twin.advice.cover import describe, lacks
from twin.control.arming import Confirmations, faults
from twin.control.command import HEARTBEAT, Command
from twin.control.folder import Folder
from twin.control.inputs import rows_to_read
from twin.control.loop import Loop
from twin.control.view import View
from twin.field.building import Building
from twin.http import building as routes
from twin.live.terminal import printer
from twin.mapping.point_map import PointMap, together
from twin.mapping.row import MapRow
from twin.mapping.sources import Source

_NO_WATCHDOG = f"NO WATCHDOG: {HEARTBEAT} is not a command, so nothing takes over if this stops."


def prepare(
    site: Site, point_map: PointMap, rate: float | None, armed: bool
) -> tuple[Controls, Building, list[Command], list[str]]:
    """What a loop is made of, and what to say of it at the start."""
    ours = {HEARTBEAT, *(name for key in OUTPUTS for name in site.points.blocks[key].names())}
    marked = [row for row in point_map.rows if row.role == "command"]
    commands, errors = [], []
    for row in marked:
        try:
            commands += [Command(row)] if row.point in ours else []
        except InputError as error:
            errors.append(error)
    if errors:
        raise together(errors)
    building = Building(rows_to_read(site, point_map.rows), rate)
    names = [command.name for command in commands]
    writable, devices = names if names or armed else None, devices_of(building.rows.values())
    controls = Controls(site, list(building.rows), writable, armed, devices)
    problems = [error.at(str(point_map.path)) for error in lacks(controls)]
    rows = [*building.rows.values(), *(command.row for command in commands)]
    problems += _map_hazards(rows)
    if problems and (armed or not building.rows):
        raise together(problems)
    problems += [] if armed else faults(site, rows).values()
    said = describe(controls) + [_NO_WATCHDOG] * (HEARTBEAT not in names)
    if unused := [row.point for row in marked if row.point not in ours]:
        said.append(f"No controller uses {count(len(unused), 'command')}, such as {unused[0]}.")
    said += [f"It could not be armed: {e.place}: {e.cause} {e.fix}" for e in problems[:10]]
    return controls, building, commands, said


def _map_hazards(rows: Sequence[MapRow]) -> Iterator[InputError]:
    """Errors for the rows of a map that could command the wrong equipment."""
    written: dict[Source, MapRow] = {}
    for row in rows:
        if row.guess:
            fix = "Confirm the row, and empty its guess."
            yield InputError(f"{row.point} is still a guess.", fix, row.place)
        first = written.setdefault(row.source.sources[0], row) if row.role == "command" else row
        if first is not row:
            cause = f"{row.point} and {first.point} are written to the same place."
            yield InputError(cause, "Give each command a source of its own.", row.place)


async def run(
    site: Site,
    point_map: PointMap,
    folder: Path,
    confirmed: Confirmations | None,
    priority: int | None,
    rate: float | None,
    outlets: serving.Outlets,
) -> None:
    """Control until interrupted. It is armed only if given what the user has `confirmed`."""
    controls, building, commands, said = prepare(site, point_map, rate, confirmed is not None)
    sizes = f"{count(len(building.rows), 'point')} to read and {len(commands):,} to write"
    with contextlib.ExitStack() as stack:
        kept = stack.enter_context(contextlib.closing(Folder(folder, confirmed is not None)))
        if confirmed is None:
            loop = Loop(controls, building, commands, kept)
            kept.note("started")
            headline = f"Dry run on {site.name}, with {sizes}. Nothing is written to the building."
            said.insert(0, f"{headline} Log: {folder / 'dry-run'}")
        else:
            # A dry run does not so much as load the code that writes.
            from twin.control.armed import Armed

            loop = armed = Armed(controls, building, commands, kept, priority, rate, stack)
            print("Checking the map before the first write...", file=sys.stderr)
            said += [
                *await armed.arm(confirmed),
                "This is no substitute for hard-wired interlocks.",
            ]
            said.insert(0, f"ARMED on {site.name}, with {sizes}. Latches and log: {folder}")
        say = stack.enter_context(printer(sys.stdout))
        view = stack.enter_context(contextlib.closing(View(loop, say)))
        served, jobs = routes.served(view, outlets.numbering), [*loop.jobs(), view.run()]
        failure = await serving.run(served, outlets, "\n".join(said), jobs, (routes.router,))
        for line in loop.close():
            say(line)
    if failure:
        raise failure
