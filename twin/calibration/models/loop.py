"""The hall and its pipes, from the IT load and the flow and temperature of the water sent to it.

The measured flow takes the place of the pumps, the valves and their controllers. The coils take
their set flow, and the CDUs share the rest as their loads would have them do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from plant.arrays import TINY, Array, total
from plant.hydraulics import Flows
from plant.plant import Plant
from plant.primary import RETURN, SUPPLY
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
        air = self.site.spec.air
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
        plant = build(sites)
        metered = [logged(each, plant) for each in (self.it, self.racks)]
        loads = on_time(self.it, plant), on_time(self.racks, plant)
        signals = *loads, self.flow, self.supply, self.coolant_flow, self.running
        hall = None
        for dt, it, racks, flow, supply, *coolant in each_step(edges, plant, *signals):
            it, racks = np.where(metered[0], it, np.nan), np.where(metered[1], racks, np.nan)
            plant.racks.load = np.nan_to_num(rack_loads(plant, it, racks))
            if hall is None:
                hall = _Hall(plant, flow, supply, *coolant)
                yield plant
            hall.step(hall.share(flow, *coolant), supply, dt)
            yield plant


class _Hall:
    """The load side of `Plant.step`, with its flows given."""

    def __init__(
        self, plant: Plant, flow: Array, supply: Array, coolant_flow: Array, running: Array
    ) -> None:
        self.plant, self.pipes, self.water = plant, plant.distribution, plant.primary.p.water
        self.now = plant.clock.time
        plant.racks.settle()
        self.rack_flows = plant.racks.p.flow / plant.layout.per_rack(
            plant.layout.row_total(plant.racks.p.flow)
        )
        # What each CDU would take at the design point, where the spares idle.
        power = plant.racks.p.power * np.where(plant.layout.is_spare(), plant.racks.p.idle_load, 1)
        duties = plant.coolant.duties(power * plant.racks.p.liquid_fraction)
        most = self.pipes.valves.p.max_flow
        self.wants = plant.cdus.needed_flow(*duties, plant.primary.p.supply_temp, self.water, most)

        flows = self.share(flow, coolant_flow, running)
        plant.coolant.settle(self.pipes.valves.flow, supply, self.water)
        if self.pipes.coils_on_it:
            plant.aisles.settle(plant.air_heat(), supply, self.water, plant.aisles.full(100.0))
        at_rows = supply.repeat(plant.layout.rows, axis=1)
        from_rows = self.pipes.row_return(at_rows, flows)
        back = plant.primary.return_temp = self.pipes.hall_return(from_rows, flows)
        plant.primary.settle(plant.primary.in_order(supply, back, at_rows, from_rows), flows.row)

    def share(self, flow: Array, coolant_flow: Array, running: Array) -> Flows:
        """Give every branch its part of the measured flows."""
        plant, pipes = self.plant, self.pipes
        flow, running = np.maximum(flow, 0.0), running > 0.5
        wants = self.wants
        if plant.secondary.names:
            on = running / pipes.per_cdu(pipes.by_row(running).clip(1))
            wants = on * pipes.per_cdu(pipes.by_row(wants))
            plant.secondary.flow = np.maximum(coolant_flow, 0.0) * (pipes.by_row(running) > 0)
            plant.cdus.flow = on * pipes.per_cdu(plant.secondary.flow)
            plant.cdus.power = plant.cdus.p.pump_power * plant.cdus.flow / plant.cdus.p.rated_flow
            plant.racks.flow = self.rack_flows * plant.layout.per_rack(plant.secondary.flow)
        coils = pipes.coil_flow()
        coils = plant.aisles.coil_flow = coils * np.minimum(flow / (total(coils) + TINY), 1.0)
        pipes.valves.flow = np.maximum(flow - total(coils), 0.0) * wants / (total(wants) + TINY)
        each = flow / plant.pumps.p.shape[1]
        plant.pumps.power = plant.pumps.draw(each, plant.design.head)
        row = pipes.by_row(pipes.valves.flow) + coils
        return Flows(row, row, row, row, flow, flow, flow)  # only `row` and `total` are read

    def step(self, flows: Flows, supply: Array, dt: Array) -> None:
        """Send in water at `supply`."""
        plant, pipes, primary = self.plant, self.pipes, self.plant.primary
        moved = np.minimum(primary.moved(flows.total, flows.row, dt), 1.0)
        out = primary.pipes.outflow(moved)
        at_rows = out[:, primary.to_rows].copy()

        plant.racks.step(self.now, dt)
        carry = plant.secondary.carry if plant.secondary.names else plant.coolant.step
        carry(pipes.valves.flow, pipes.per_cdu(at_rows), self.water, dt)
        if pipes.coils_on_it:
            plant.aisles.step(plant.air_heat(), at_rows, self.water, self.now, dt)

        to_rows = out[:, SUPPLY, None].repeat(plant.layout.rows, axis=1)
        back = pipes.hall_return(out[:, primary.from_rows], flows)
        entering = primary.in_order(supply, back, to_rows, pipes.row_return(at_rows, flows))
        primary.pipes.push(moved, entering)
        # A sample is of an instant. The last step's mean would be half a step late.
        primary.return_temp = 0.5 * (out + primary.pipes.outflow(moved))[:, RETURN, None]
