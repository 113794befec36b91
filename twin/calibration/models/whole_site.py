"""The whole site with its controllers, for the points that no part alone can predict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from plant.base.arrays import Array
from plant.cooling.tank import LAYERS
from plant.plant import Plant
from scenarios.files.site import Site
from twin.calibration.drive import LOADS, UTILITY, WEATHER, DrivenSite, can_drive
from twin.calibration.models.base import SteppedModel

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

    def wire(self) -> None:
        logs, load = self.logs, self.load()[2]
        self.required = [load]
        self.drives = self.load_points() + [
            name
            for name, place in logs.places.items()
            if place.block.key in (*WEATHER, UTILITY)
            or (
                logs.series[name].role == "drive"
                and can_drive(place.block)
                and place.block.key not in LOADS
            )
        ]
        outage = any((logs.series[name].values == 0).any() for name in logs.named(UTILITY))
        # Chillers that start when the logs say so cannot show how long they would wait.
        outage &= not set(logs.named("chiller.running")) & set(self.drives)
        unshown = set() if outage else {"chillers.restart_delay"}
        # The tanks' own sensors say more of them than the rest of the site can.
        if any(
            logs.series[n].role == "compare" and n not in self._wanted for n in logs.named(*LAYERS)
        ):
            unshown.update(_STORAGE)
        for name, (block, building, _) in logs.places.items():
            if name in self._wanted and name not in self.drives and load.known[building, 0]:
                self.inputs[name] = frozenset(self.drives)
                for key in _SHOWS.get(block.key) or _SHOWS.get(block.kind, ()):
                    if key not in (*self.knobs, *unshown):
                        self.knobs.append(key)

    def stretch(self, sites: Sequence[Site], edges: Array) -> Iterator[Plant]:
        middles = 0.5 * (edges[1:] + edges[:-1])
        first = np.array([self.logs.series[name].at(edges[:1])[0] for name in self.drives])
        driven = DrivenSite(sites, self.drives, first, self.step)
        yield driven.plant
        for start in range(0, len(middles), 1024):
            chunk = middles[start : start + 1024]
            values = np.column_stack([self._when_due(n, chunk, driven.plant) for n in self.drives])
            for row, end in zip(values, edges[start + 1 :], strict=False):
                driven.drive(row)
                driven.advance(round(end - edges[0], 6))
                yield driven.plant

    def _when_due(self, name: str, time: Array, plant: Plant) -> Array:
        """A point's values at the times that they must act, which is before they are logged."""
        log, (block, building, unit) = self.logs.series[name], self.logs.places[name]
        if block.key in LOADS:
            return log.at(time + plant.primary.p.meter_delay[building, 0])
        if log.holds and not log.on_change:  # it changed at some time since the last poll
            time = time + 0.5 * log.interval
        if block.key == "chiller.running":  # it was enabled while its pump started
            return np.fmax(log.at(time), log.at(time + plant.chillers.p.prestart[building, unit]))
        return log.at(time)
