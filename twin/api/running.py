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
    """Read and check a bundled site or a file, with the dotted keys in `set` changed."""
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
    """Run a scenario, as `twin run` does. A run folder is written only if `out` names one.

    `step` is text with a unit, or seconds. `controllers` run beside the site's own. They also run
    in the what-ifs behind the verdict.
    `allow_code` lets the files run the controllers that they name.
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
    """Run every combination of the values in `vary`. Returns the table of sweep.csv.

    It uses every core if that is quicker, or `workers` processes, or the Dask cluster at the
    address `scheduler`. With `controllers` it runs in this process.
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
