"""The 3D scene, as a pyvista object."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from plant.base.errors import InputError, quoted, within
from scenarios.files import library
from scenarios.files.site import Site
from scenarios.results.files import write_run
from scenarios.results.stored import read_run
from scenarios.results.watched import read_playable
from twin.api.result import Result
from twin.api.running import load_site
from twin.api.simulation import Simulation
from viz.pictures.extras import require
from viz.pictures.paint import Painter
from viz.pictures.scales import scale_for
from viz.pictures.subject import Subject

if TYPE_CHECKING:
    import pyvista as pv

_RUN_FILES = ("summary.json", "points.csv", "events.csv", "report.html", "replay.npz")


def scene(
    source: Site | Result | Simulation | str | Path,
    *,
    colour: str = "inlet",
    time: str | float | None = None,
) -> pv.MultiBlock:
    """The site in 3D, with its points' true values. It needs the "pyvista" extra, but no OpenGL.

    Parameters
    ----------
    source : Site, Simulation, Result, str or Path
        A site at its design point, a simulation as it now stands, a result, or the folder of a run,
        a shadow or an event.
    colour : str, default "inlet"
        What to colour by: "inlet", "aisle", "gpu", "power", "flow", "throttle", "job", "role", or a
        kind of point such as "valve.position".
    time : float or str, optional
        The time in a run [s], or text with a unit. By default, when the point that gives the colour
        is at its hottest or most changed.

    Returns
    -------
    pyvista.MultiBlock
        A block for each kind of part, such as "rack" or "supply_pipe", in metres with x east,
        y north and z up. Its cells have `colour` (RGBA), `equipment` (an index into the block's
        `equipment_names`), and their equipment's points, such as "rack.inlet_temp". Pipes and
        tanks' layers have `water_temp` and `water_flow`. Values are in the units of points.csv.
    """
    require("pyvista", "twin.scene", "pyvista")
    from viz.pictures.blocks import blocks_of

    subject = subject_of(source)
    with within("colour"):
        scale = scale_for(colour, subject)
    with within("time"):
        moment = subject.moment(time, scale.key)
    return blocks_of(Painter(subject, scale), moment)


def subject_of(source: Site | Result | Simulation | str | Path) -> Subject:
    """What to draw of any source. A bundled name wins over a folder that holds no run."""
    if isinstance(source, Result):
        with tempfile.TemporaryDirectory() as folder:
            write_run(source._run, Path(folder))
            return Subject.of_run(read_run(Path(folder)))
    if isinstance(source, str | Path):
        # These tests, unlike Path's own, do not raise on a name that is too long.
        path = Path(source, "summary.json") if source in library.bundled("site") else source
        if os.path.exists(path) and not os.path.isfile(source):  # noqa: PTH110, PTH113
            return Subject.of_run(read_playable(Path(source)))
        if Path(source).name in _RUN_FILES and os.path.isfile(source):  # noqa: PTH113
            fix = f"Name the folder: {Path(source).parent}"
            raise InputError("this is a file in a run folder.", fix, str(source))
        if _is_scenario(source):
            cause = f"{quoted(source)} is a scenario, and a site or a run folder is needed."
            raise InputError(cause, f'Run it first, with "twin run {source}", and name its folder.')
        source = load_site(source)
    if isinstance(source, Site):
        source = Simulation(source)
    ensemble, case = source._ensemble, source._ensemble.cases[0]
    return Subject.of_table(case.site, case.jobs, ensemble.table, ensemble.now)


def _is_scenario(name: str | Path) -> bool:
    try:
        return library.kind_of(name) == "scenario"
    except InputError:  # reading it as a site gives the better message
        return False
