"""The whole site with its controllers, for the points that no part alone can predict."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from plant.base.arrays import Array
from plant.cooling.tank import LAYERS
from plant.plant import Plant
from scenarios.files.site import Site
from twin.calibration.boundaries import Building
from twin.calibration.drive import LOADS, UTILITIES, WEATHER, DrivenSite, Reader, can_drive
from twin.calibration.logs import Logs
from twin.calibration.models.base import Model, Part, SteppedModel, Tell
from twin.calibration.parameters import KNOBS
from twin.calibration.signals import Signal

_STORAGE = ("tanks.volume", "tanks.figure_of_merit")
_CHILLERS = ("chillers.capacity", "chillers.restart_delay")
_COOLANT = ("cdus.approach", "racks.liquid_fraction")
# For each kind of point, or failing that each kind of equipment, the keys that it can show.
_SHOWS = {
    "chiller.power": ("chillers.carnot_fraction", *_CHILLERS),
    "power.power": ("chillers.carnot_fraction",),
    "chiller": _CHILLERS,
    "tank": (*_STORAGE, *_CHILLERS),
    "primary.supply_temp": (*_STORAGE, *_CHILLERS),
    "primary.return_temp": ("primary.volume", *_COOLANT),
    "primary.flow": _COOLANT,
    "pump": ("pumps.head", *_COOLANT),
    "rack.gpu_temp": ("racks.gpu_resistance", "racks.liquid_fraction"),
    "it.max_gpu_temp": ("racks.gpu_resistance", "racks.liquid_fraction"),
    "rack.outlet_temp": ("racks.liquid_fraction",),
    "cdu.return_temp": ("racks.liquid_fraction",),
    "valve": _COOLANT,
    "water_valve": _COOLANT,
    "crah": ("crah.approach",),
    "dry_cooler": ("dry_coolers.capacity",),
    "tower": ("towers.capacity",),
    "aisle": ("air.approach",),
    "it.max_cold_temp": ("air.approach",),
}


class WholeSite(SteppedModel):
    title = "the whole site"
    pace = 2e3
    # Chillers stage and timers run out, so its errors are a rough function of its parameters.
    step, smoothing, nudge, finest = 5.0, 120.0, 1.0, 0.6
    scanned = ("chillers.restart_delay", "tanks.volume", "chillers.capacity", "cdus.approach")
    scanned_together = scanned[:2]
    longest_fit, longest_check = 2 * 3600.0, 2 * 86400.0

    def on(self, logs: Logs) -> Model:
        """Whether it can show the chillers' delay depends on what these logs hold."""
        return WholeSite(self.site, self.nameplate, logs, self.names)

    @cached_property
    def drives(self) -> list[str]:
        """The points that it follows."""
        return self.load_points() + [
            name
            for name, place in self.logs.places.items()
            if place.block.key in (*WEATHER, *UTILITIES)
            or (
                self.logs.series[name].role == "drive"
                and can_drive(place.block)
                and place.block.key not in LOADS
            )
        ]

    @cached_property
    def _loads(self) -> list[Signal]:
        return []

    def required(self) -> Iterable[Signal]:
        return self._loads

    def wire(self, at: Building, part: Part) -> None:
        logs, load = self.logs, self.load(at)
        outage = any((logs.series[name].values == 0).any() for name in logs.named(*UTILITIES))
        # Chillers that start when the logs say so cannot show how long they would wait.
        outage &= not set(logs.named("chiller.running")) & set(self.drives)
        # The tanks' own sensors say more of them than the rest of the site can.
        sensed = {
            at.of_kind("tank")[logs.places[name].unit]
            for name in logs.named(*LAYERS)
            if logs.series[name].role == "compare" and name not in self.wanted
        }
        taken = {tank for bank in at.banks("tank") if sensed & {*bank} for tank in bank}
        shown: dict[tuple[str, str], None] = {}
        for name, (block, building, unit) in logs.places.items():
            if name in self.wanted and name not in self.drives and building == at.index and load:
                self.inputs[name] = frozenset(self.drives)
                loop = at.role(at.of_kind(block.kind)[unit], "loop")
                keys = _SHOWS.get(block.key) or _SHOWS.get(block.kind, ())
                shown |= dict.fromkeys((key, loop) for key in keys)
                self._loads.extend({load} - {*self._loads})
        for key, loop in shown:
            units = [n for n in at.of_kind(KNOBS[key].kind) if n not in taken]
            if outage or key != "chillers.restart_delay":
                on_it = (n for n in units if not loop or at.role(n, "loop") in ("", loop))
                self.shaped_by(at, on_it, key)
        if shown:
            self.shares_load(at)

    def stretch(self, sites: Sequence[Site], edges: Array, sampled: Array, tell: Tell) -> Array:
        middles, reader = 0.5 * (edges[1:] + edges[:-1]), Reader(self.site.points, self.names)
        first = np.array([self.logs.series[name].at(edges[:1])[0] for name in self.drives])
        driven = DrivenSite(sites, self.drives, first, self.step)
        found = [reader.read(driven.plant)]
        for start in range(0, len(middles), 1024):
            chunk = middles[start : start + 1024]
            values = np.column_stack([self._when_due(n, chunk, driven.plant) for n in self.drives])
            for end, row in enumerate(values, start + 1):
                driven.drive(row)
                driven.advance(round(edges[end] - edges[0], 6))
                if sampled[end]:
                    found.append(reader.read(driven.plant))
                    tell(end / len(edges))
        return np.stack(found, axis=1)

    def _when_due(self, name: str, time: Array, plant: Plant) -> Array:
        """A point's values at the times that they must act, which is before they are logged."""
        log, (block, building, unit) = self.logs.series[name], self.logs.places[name]
        if block.key in LOADS:
            return log.at(time + plant.primary.p.meter_delay[building, 0])
        if log.holds and not log.on_change:  # it changed at some time since the last poll
            time = time + 0.5 * log.interval_at(time)
        if block.key == "chiller.running":  # it was enabled while its pump started
            return np.fmax(log.at(time), log.at(time + plant.chillers.p.prestart[building, unit]))
        return log.at(time)
