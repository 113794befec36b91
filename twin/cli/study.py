"""What the commands that run studies share: options, progress, and a clean stop."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from plant.base.errors import InputError
from plant.base.wording import printable
from twin.cli import options
from twin.cli.options import group
from twin.cli.terminal import progress_display

if TYPE_CHECKING:
    from plant.base.wording import System
    from scenarios.case import Scenario
    from scenarios.files.document import Node
    from scenarios.studies.runner import Progress, Runner

ScenarioOrSite = Annotated[
    str, Argument(metavar="SCENARIO|SITE", help="A bundled name or a path. A site gets `outage`.")
]
Seed = Annotated[
    int | None,
    Option("--seed", metavar="N", help="Seed of all that is drawn, such as the sensors' noise."),
]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="DIR",
        help="The folder; runs/SCENARIO-COMMAND by default. A stopped study goes on in it.",
    ),
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="Processes; one for each core by default.")
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
]

_INTERRUPTED = 130


def scenario_or_site(name: str, site: str | None) -> tuple[Scenario, str]:
    """The scenario, which for a site is the bundled outage, and the name of what was given."""
    from scenarios.case import read_scenario
    from scenarios.files import library

    if library.kind_of(name) != "site":
        given = read_scenario(name, site)
        return given, given.name
    if site:
        raise InputError(f"{name} is a site already.", "Name a scenario with it.", "--site")
    given = read_scenario("outage", name)
    return given, given.site.name


@dataclass(frozen=True)
class Flags:
    """What every study is told. `layers` are --set, --step and --seed."""

    site: str | None
    layers: list[Node]
    out: Path | None
    workers: int | None
    scheduler: str | None
    system: System
    allow_code: bool

    def folder(self, name: str, kind: str) -> Path:
        """The study's folder."""
        from scenarios.files.disk import inside

        return self.out or inside(Path("runs"), f"{name}-{kind}")


def _flags(
    site: options.SiteName = None,
    settings: options.Settings = None,
    step: options.Step = None,
    seed: Seed = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    units: options.Units = "si",
    allow_code: options.AllowCode = False,
) -> Flags:
    from twin.api.result import unit_system

    system, layers = unit_system(units), options.layers(settings, step=step, seed=seed)
    return Flags(site, layers, out, workers, scheduler, system, allow_code)


command = group("flags", _flags)
"""Gives a command the flags of a study, as `flags: Flags`."""


@contextmanager
def studying(
    kind: str,
    scenario: Scenario,
    layers: Sequence[Node],
    out: Path,
    flags: Flags,
    place: str = "",
    **method: Any,
) -> Iterator[Runner]:
    """A runner that shows its progress. Ctrl-C in the block exits, and says how to go on.

    `method` is the runner's `measure` and `look_ahead`.
    """
    from plant.base.wording import count
    from scenarios.studies.runner import Runner

    def resumed(title: str, found: float, total: int) -> None:
        print(f"{title or 'Runs'}: {found:,} of {total:,} were already in {out}", file=sys.stderr)

    runner = None
    try:
        with (
            _progress() as progress,
            Runner(
                scenario,
                layers,
                folder=out,
                kind=kind,
                workers=flags.workers,
                scheduler=flags.scheduler,
                allow_code=flags.allow_code,
                place=place,
                progress=progress,
                resumed=resumed,
                **method,
            ) as runner,
        ):
            yield runner
    except KeyboardInterrupt:
        kept = count(runner.kept if runner else 0, "finished run")
        print(
            f"Stopped, with {kept} kept in {out}. To go on, run the same command.", file=sys.stderr
        )
        raise Exit(_INTERRUPTED) from None


@contextmanager
def _progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress_display(*columns) as bar:

        def draw(title: str, done: float, total: int) -> None:
            if not bar.tasks:
                bar.add_task(printable(title or "Runs"), total=total, completed=int(done))
            bar.update(bar.tasks[0].id, completed=done)
            if done >= total:
                bar.remove_task(bar.tasks[0].id)
                bar.refresh()

        yield draw


class _Lines:
    """Progress for a log: a line now and then, and one at the end of each round."""

    def __init__(self) -> None:
        self.last_at, self.last = time.monotonic(), ""

    def __call__(self, title: str, done: float, total: int) -> None:
        if done >= total or time.monotonic() > self.last_at + options.LINE_EVERY:
            line = f"{title or 'Runs'}: {int(100 * done / total)}% of {total:,}"
            if line != self.last:
                print(line, file=sys.stderr, flush=True)
            self.last_at, self.last = time.monotonic(), line
