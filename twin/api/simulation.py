"""A run that the caller steps, reads, writes and forks."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from controllers.base import Controller
from plant.base import units
from plant.base.errors import InputError, quoted
from plant.base.log import Entry
from plant.base.spec import bounded
from plant.points.point_list import Selection
from plant.points.table import Priority
from scenarios.case import Scenario, quiet_scenario, read_scenario
from scenarios.engine import snapshot
from scenarios.engine.ensemble import Ensemble, recorded
from scenarios.events.base import LONGEST_RUN
from scenarios.events.write import commands
from scenarios.files import library
from scenarios.files.document import Node
from scenarios.files.site import Site
from scenarios.results.run import run_so_far
from twin.api.result import Result
from twin.api.running import load_site, options

if TYPE_CHECKING:
    import pandas as pd


class Simulation:
    """A plant and its controllers in steady state at 0 s, ready to be stepped.

    Parameters
    ----------
    source : Site, str or Path
        A scenario, whose events then happen as time passes, or a site, to which nothing happens
        until you `write` or `inject`.
    site, set, step, seed, record, controllers, allow_code
        As in `run`. `step` is in seconds [s], or text with a unit.
    """

    def __init__(
        self,
        source: Site | str | Path,
        site: Site | str | Path | None = None,
        *,
        set: Mapping[str, object] | None = None,
        step: str | float | None = None,
        seed: int | None = None,
        record: str | Sequence[str] = (),
        controllers: Sequence[Controller] = (),
        allow_code: bool = False,
    ) -> None:
        case = _scenario(source, site).case(options(set, step, seed, record), allow_code)
        self._ensemble = recorded([case], controllers)
        self._selections: dict[str, Selection] = {}

    @classmethod
    def _of(cls, ensemble: Ensemble) -> Simulation:
        simulation = cls.__new__(cls)
        simulation._ensemble, simulation._selections = ensemble, {}
        return simulation

    @property
    def time(self) -> float:
        """Simulated time since the start [s]."""
        return self._ensemble.now

    def step(self, duration: str | float | None = None) -> None:
        """Advance the simulation.

        Once the plant has boiled or frozen, which the model does not cover, only the clock moves.

        Parameters
        ----------
        duration : float or str, optional
            How far to advance [s], or text with a unit such as "5 min". By default, one time step.
        """
        seconds = self._ensemble.cases[0].run.step
        if duration is not None:
            text = duration if isinstance(duration, str) else f"{duration} s"
            seconds = bounded(text, units.TIME, "0 s", LONGEST_RUN)
        until = self.time + seconds
        self._ensemble.advance(until, in_step=True)
        if self._ensemble.halted:
            self._ensemble.now = until

    def read(self, point: str, *, sensed: bool = False) -> float | pd.Series[float]:
        """Read a point, or all the points that a glob matches.

        Parameters
        ----------
        point : str
            A name, such as "A.tank01.charge", or a glob, such as "*.rack.gpu_temp".
        sensed : bool, default False
            Give what a controller would read, which is NaN if it is bad, and not the true value.

        Returns
        -------
        float or pandas.Series
            In the units of points.csv: °C, K, kW, L/s, kPa, % and s. Every value is NaN once the
            plant has left the model's range.
        """
        ensemble = self._ensemble
        if point not in self._selections:
            self._selections[point] = ensemble.table.points.select(point)
        found: dict[str, float] = {}
        for block, mask in self._selections[point].items():
            values = (
                ensemble.sensors.read(block, self.time) if sensed else ensemble.table.true(block)
            )
            rows, values = len(block.units), values * math.nan if ensemble.halted else values
            found.update(zip(block.names(mask), values[:rows][mask[:rows]].tolist(), strict=True))
        if point in found:
            return float(found[point])
        import pandas as pd

        return pd.Series(found, dtype=float, name=self.time)

    def write(self, point: str, value: str | float | None) -> None:
        """Command points, at the priority of an operator.

        Parameters
        ----------
        point : str
            The name of a command, or a glob, such as "*.rack.power_cap".
        value : float, str or None
            A number in the point's unit [°C, kW, L/s, kPa or %], or text with its own unit, or "on"
            or "off". None releases the command.
        """
        ensemble = self._ensemble
        if not isinstance(value, str | None) and not hasattr(value, "__float__"):
            raise InputError(f"{quoted(value)} is not one value.", "Give a number or text.", point)
        if not isinstance(value, str):
            unit = next(iter(ensemble.table.points.select(point))).point.unit
            released = value is None or math.isnan(value)
            value = (
                "release" if value is None or released else f"{float(value):.12g} {unit}".strip()
            )
        selection, values = commands(ensemble.table.points, point, value)
        for block, mask in selection.items():
            ensemble.table.write(block, values[block], mask, Priority.OPERATOR, "user")
            names = block.names(mask)
            words = "released" if math.isnan(values[block]) else f"set to {value}"
            ensemble.log.entries.append(
                Entry(0, self.time, "operator", names[0], words, "", len(names))
            )
        ensemble.writes.append(
            {"at": f"{self.time:.12g} s", "do": "write", "target": point, "value": value}
        )
        ensemble.settling.written_at[:] = self.time
        ensemble.commands_changed()

    def inject(self, event: Mapping[str, Any]) -> None:
        """Add an event.

        Parameters
        ----------
        event : dict
            Keys and units as in a scenario: ``{"do": "utility_outage", "for": "5 min"}``.
            `at` counts from the start of the run. Without it, the event begins now.
        """
        self._ensemble.inject(Node.of({"at": f"{self.time:.12g} s", **event}, ""))

    def fork(self) -> Simulation:
        """An independent copy, which goes on exactly as this one would."""
        return self._of(copy.deepcopy(self._ensemble))

    def save(self, path: str | Path) -> None:
        """Write the whole state to a file, for `resume`.

        Parameters
        ----------
        path : str or Path
            The .npz file to write. Only an unchanged saved simulation is replaced.
        """
        snapshot.save(self._ensemble, Path(path))

    @classmethod
    def resume(
        cls, path: str | Path, *, controllers: Sequence[Controller] = (), allow_code: bool = False
    ) -> Simulation:
        """Load a saved simulation, which goes on exactly as the original would.

        Parameters
        ----------
        path : str or Path
            The file that `save` wrote.
        controllers : list of Controller, optional
            The same controllers as before: their state is saved, and their code is not.
        allow_code : bool, default False
            Run the Python controllers that its site names.
        """
        return cls._of(snapshot.resume(Path(path), controllers, allow_code))

    def result(self) -> Result:
        """Everything so far. Unlike `run`, it does not look ahead, and has no what-ifs."""
        return Result(run_so_far(self._ensemble))


def _scenario(source: Site | str | Path, site: Site | str | Path | None) -> Scenario:
    if not isinstance(source, Site) and library.kind_of(source) == "scenario":
        return read_scenario(source, site)
    if site is not None:
        raise InputError("there are two sites and no scenario.", "Give one site.", "Simulation")
    return quiet_scenario(source if isinstance(source, Site) else load_site(source))
