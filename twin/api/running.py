"""Load a site, run a scenario, or sweep it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from controllers.base import Controller
from scenarios.case import read_scenario, settings_of
from scenarios.files.document import Node
from scenarios.files.output import result_folder
from scenarios.files.site import Site, read_site
from scenarios.results.files import input_copies
from scenarios.results.run import run_case
from scenarios.studies.runner import Runner
from scenarios.studies.sweep import plan_sweep
from twin.api.result import Result, unit_system

if TYPE_CHECKING:
    import pandas as pd


def load_site(site: str | Path, set: Mapping[str, object] | None = None) -> Site:
    """Read and check a site.

    Parameters
    ----------
    site : str or Path
        A bundled name, such as "hall", or the path of a site file.
    set : dict, optional
        Dotted keys to change. A quantity carries its unit: ``{"tanks.volume": "200 m3"}``.
    """
    return read_site(Node.of(site, "")).changed(settings_of(set, "set"))


def run(
    scenario: str | Path,
    site: Site | str | Path | None = None,
    *,
    set: Mapping[str, object] | None = None,
    step: str | float | None = None,
    seed: int | None = None,
    record: str | Sequence[str] = (),
    controllers: Sequence[Controller] = (),
    allow_code: bool = False,
    out: str | Path | None = None,
    units: str = "si",
) -> Result:
    """Run a scenario, as `twin run` does.

    Parameters
    ----------
    scenario : str or Path
        A bundled name, such as "outage", or the path of a scenario file or a run folder.
    site : Site, str or Path, optional
        The site to run on, in place of the scenario's own.
    set : dict, optional
        Dotted keys of the site or the scenario to change. A quantity carries its unit:
        ``{"tanks.volume": "200 m3", "duration": "1 h"}``.
    step : float or str, optional
        The time step [s], or text with a unit. By default the scenario's, which is usually 1 s.
    seed : int, optional
        Seed of the sensors' noise. By default the scenario's.
    record : str or list of str, optional
        Globs of further points to record, such as "A011.rack.*".
    controllers : list of Controller, optional
        Run beside the site's own controllers, and in the what-ifs behind the verdict.
    allow_code : bool, default False
        Run the Python controllers that the files name.
    out : str or Path, optional
        The run folder to write. Without it, nothing is written.
    units : {"si", "us"}, default "si"
        The units of that folder's report. Data is always in SI.
    """
    system = unit_system(units)
    case = read_scenario(scenario, site).case(options(set, step, seed, record), allow_code)
    if out is not None:
        result_folder(Path(out), "run").check(input_copies(case).values())
    result = Result(run_case(case, controllers))
    if out is not None:
        result.save(out, system)
    return result


def sweep(
    scenario: str | Path,
    vary: Mapping[str, Sequence[object]],
    site: Site | str | Path | None = None,
    *,
    set: Mapping[str, object] | None = None,
    step: str | float | None = None,
    seed: int | None = None,
    controllers: Sequence[Controller] = (),
    allow_code: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Run a scenario for every combination of the values of some keys.

    Parameters
    ----------
    vary : dict
        The values to try for each dotted key, with their units:
        ``{"tanks.volume": ["200 m3", "250 m3"]}``.
    scenario, site, set, step, seed, allow_code
        As in `run`. `step` is in seconds [s], or text with a unit.
    controllers : list of Controller, optional
        As in `run`. With any, the sweep runs in this process.
    workers : int, optional
        The number of processes. By default one for each core, if that is quicker.
    scheduler : str, optional
        The address of a Dask scheduler to run on, in place of `workers`.

    Returns
    -------
    pandas.DataFrame
        The table of sweep.csv: a row for each case. A metric's name ends in its unit.
    """
    import pandas as pd

    given, layers = read_scenario(scenario, site), options(set, step, seed, ())
    plan = plan_sweep(given, layers, vary, "vary", allow_code)
    with Runner(
        given,
        layers,
        workers=workers,
        scheduler=scheduler,
        allow_code=allow_code,
        controllers=controllers,
        place="vary",
    ) as runner:
        table = pd.DataFrame(plan.rows(runner.stream(plan.trials)), columns=plan.columns)
    return table.astype({name: float for name in plan.columns if name.endswith("_s")})


def options(
    set: Mapping[str, object] | None,
    step: str | float | None,
    seed: int | None,
    record: str | Sequence[str],
) -> list[Node]:
    """The arguments that change a scenario, as layers of keys."""
    step = f"{step} s" if isinstance(step, int | float) else step
    given = {"step": step, "seed": seed, "record": record or None}
    stated = {name: value for name, value in given.items() if value is not None}
    return settings_of(set, "set") + settings_of(stated, "")
