"""The hall and its pipes, from the IT load and the flow and temperature of their supply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from plant.base.arrays import TINY, Array
from plant.metered import MeteredHall
from plant.plant import Plant
from scenarios.files.site import Site
from twin.calibration.drive import rack_loads
from twin.calibration.logs import Signal
from twin.calibration.models.base import SteppedModel, each_step, logged, on_time
from twin.calibration.parameters import build

_AISLES = ("aisle.cold_temp", "aisle.hot_temp", "aisle.cooling")
_ROW = ("secondary.supply_temp", "secondary.return_temp")
_COOLANT = ("cdu.supply_temp", "cdu.return_temp", "rack.inlet_temp", "rack.outlet_temp")
_STORES = ("primary.volume", "cdus.volume", "racks.thermal_mass")


class HallLoop(SteppedModel):
    title = "the hall's loop"
    pace = 3e4
    needs = dict.fromkeys(
        ("primary.return_temp", *_AISLES, *_ROW), "it.power, primary.flow and primary.supply_temp"
    )
    step = 15.0
    stand_ins = ("racks.thermal_mass",)  # for the lag of the CDUs' controllers
    longest_fit, longest_check = 12 * 3600.0, 7 * 86400.0

    def wire(self) -> None:
        signal, plant = self.logs.signal, self.nameplate
        self.it, self.racks, load = self.load()
        self.flow, self.supply = signal("primary.flow"), signal("primary.supply_temp")
        self.required = inputs = [load, self.flow, self.supply]
        self.coolant_flow = Signal.constant(plant.secondary.flow)
        self.running = Signal.constant(plant.cdus.full(1.0))
        gains = ["primary.meter_correction", "primary.meter_delay"]
        self.scanned = ("cdus.volume" if plant.secondary.names else "primary.volume",)
        if plant.secondary.names:
            rows, flows = plant.layout.rows, signal("cdu.flow")
            self.coolant_flow = signal("secondary.flow") | flows.total(rows) | self.coolant_flow
            turning = Signal.of(lambda q: 1.0 * (q > 0.05 * plant.cdus.p.rated_flow), flows)
            self.running = signal("cdu.running") | turning | self.running
            inputs += [self.coolant_flow.total(), self.running.total()]
            gains.append("secondary.other_load")

        self.predicts("primary.return_temp", inputs, *_STORES, *gains)
        # Fans and coils at `auto` grow with the heat to air, so the temperatures do not show it.
        air = self.site.short.air
        sized = air.airflow is not None or air.capacity is not None
        for key in _AISLES if plant.distribution.coils_on_it else ():
            shown = ["racks.liquid_fraction"] * (sized or key == "aisle.cooling")
            self.predicts(key, inputs, "air.approach", *shown)
        # One rack's share of the flow is a guess. A whole site's controllers guess it better.
        imposed = any(self.logs.series[n].role == "drive" for n in self.logs.named("primary.flow"))
        imposed |= bool(self.logs.named("secondary.flow"))
        for key in (*_ROW, *_COOLANT) if imposed else ():
            self.predicts(key, inputs, "cdus.approach", *_STORES, *gains)
        if self.inputs:
            self._fit_step()

    def _fit_step(self) -> None:
        """No step may pass more than half of what a pipe holds."""
        plant = self.nameplate
        time = self.logs.series[self.logs.named("primary.flow")[0]].time
        time = time[:: len(time) // 2000 + 1]

        def most(signal: Signal) -> Array:
            return np.nan_to_num(signal.at(time)).max(axis=0, initial=0.0) + TINY

        flow = most(self.flow)
        rows = (flow / plant.layout.rows).repeat(plant.layout.rows, axis=1)
        flush = (plant.primary.p.volumes / plant.primary.in_order(flow, flow, rows, rows)).min()
        if plant.secondary.names:
            flush = min(
                flush, (plant.secondary.p.half_volume / np.tile(most(self.coolant_flow), 2)).min()
            )
        self.step = float(np.clip(0.5 * flush, 1.0, HallLoop.step))

    def stretch(self, sites: Sequence[Site], edges: Array) -> Iterator[Plant]:
        plant = build(sites, hall_only=True)
        metered = [logged(each, plant) for each in (self.it, self.racks)]
        loads = on_time(self.it, plant), on_time(self.racks, plant)
        signals = *loads, self.flow, self.supply, self.coolant_flow, self.running
        hall = None
        for dt, it, racks, flow, supply, coolant_flow, running in each_step(edges, plant, *signals):
            it, racks = np.where(metered[0], it, np.nan), np.where(metered[1], racks, np.nan)
            plant.racks.set_load(np.nan_to_num(rack_loads(plant, it, racks)))
            if hall is None:
                hall = MeteredHall(plant, flow, supply, coolant_flow, running)
                yield plant
            hall.step(flow, supply, coolant_flow, running, dt)
            yield plant
