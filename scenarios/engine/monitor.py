"""What is measured of the true state at every step: peaks, first times, losses and energy."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from controllers.leak import Leak
from plant import fluids, units
from plant.arrays import Array, Stateful, some, total
from plant.table import PointTable, Priority
from scenarios.engine.power_limits import PowerLimits
from scenarios.engine.watch import Bound, Watch
from scenarios.files.case import Case

# Each key of a site's `limits`, with the points that it bounds.
LIMITS = {"cold_aisle": "aisle.cold_temp", "rack_inlet": "rack.inlet_temp", "gpu": "rack.gpu_temp"}
_METER_TIME = 300.0
# Every temperature of a fluid that may be a plant's highest, with what to call the fluid.
_FLUIDS = {
    "rack.outlet_temp": "coolant",
    "rack.inlet_temp": "coolant",
    "aisle.hot_temp": "air",
    "aisle.cold_temp": "air",
    "primary.return_temp": "water",
    "primary.supply_temp": "water",
    "air_loop.supply_temp": "water",
}
MODEL = "model"
"""The source of the log entry which says that a plant has left the models' range."""


class Monitor(Stateful):
    """Each plant's figures so far, shaped (plant, 1) or (plant, unit)."""

    def __init__(self, table: PointTable, cases: Sequence[Case]) -> None:
        self.table = table
        plant, buildings = table.plant, len(table.points.buildings)

        def column(values: Sequence[float]) -> Array:
            return np.repeat(values, buildings)[:, None]

        self.limits: dict[str, Watch] = {}
        for name, key in LIMITS.items():
            limit = column([getattr(case.site.spec.limits, name) for case in cases])
            self.limits[name] = Watch(table, Bound(table.points.blocks[key], None, 1, limit))
        self.checks: list[list[Watch]] = []
        for index, check in enumerate(cases[0].checks):
            limit = column([case.checks[index].limit for case in cases])
            limit = units.from_shown(limit, check.dimension) if check.selection else limit
            masks = {
                block: np.tile(mask, (len(cases), 1)) for block, mask in check.selection.items()
            }
            self.checks.append(
                [Watch(table, Bound(b, m, check.sign, limit)) for b, m in masks.items()]
            )
        self.watches = [*self.limits.values(), *(w for group in self.checks for w in group)]
        # As attributes too, which makes them part of the state.
        vars(self).update({f"watch_{index}": watch for index, watch in enumerate(self.watches)})
        # Rack inlets above the dew point. One that is exactly at it is not under it.
        dew_point = plant.layout.per_rack(plant.aisles.p.dew_point) - 1e-6
        inlets, wet = table.points.blocks["rack.inlet_temp"], plant.racks.p.liquid_fraction > 0
        self.dew = Watch(table, Bound(inlets, wet, -1, plant.primary.zeros(), dew_point))
        self.watches.append(self.dew)

        zeros, never = plant.primary.zeros, plant.primary.full(np.inf)
        self.peak_supply = plant.primary.supply_temp.copy()
        self.peak_it_power = plant.it.power.copy()
        self.least_charge = plant.tanks.usable_charge()
        self.least_ups_charge = plant.power.ups_charge.copy()
        self.least_cap = plant.primary.full(100.0)
        self.first_throttle, self.first_trip = never.copy(), never.copy()
        self.first_unpowered, self.first_network_lost = never.copy(), never.copy()
        self.network_lost = plant.network.full(False)
        self.throttled = plant.primary.full(False)
        self.tripped = plant.racks.full(False)
        self.unpowered = plant.racks.full(False)
        self.cut_off, self.isolated = plant.racks.full(False), plant.racks.full(False)
        self.over_promise, self.metered = zeros(), zeros()
        self.power_limits = PowerLimits(table, cases)
        self.off, self.first_stopped = plant.racks.full(False), never.copy()
        self.slowed = plant.racks.full(False)
        self.lost_seconds = plant.racks.zeros()
        self.heat_in, self.heat_out = zeros(), zeros()
        self.first_stored = plant.stored_heat()
        self.generator_shortfall, self.first_shortfall = zeros(), never.copy()
        self.bus_load, self.least_generation = total(plant.power.loads[:, 1:]), never.copy()
        self.overloaded = np.concatenate((plant.ups.overloaded, plant.cooling_ups.overloaded), 1)
        self.first_overload = _first(never, total(self.overloaded) > 0, zeros())
        self.outside_from = never.copy()
        """When it left the models' range."""

    def observe(self, now: Array, dt: Array) -> None:
        """Take in the step of `dt` that ended at `now`."""
        plant, racks = self.table.plant, self.table.plant.racks
        for watch in self.watches:
            watch.observe(now, dt)
        self.peak_supply = np.maximum(self.peak_supply, plant.primary.supply_temp)
        self.peak_it_power = np.maximum(self.peak_it_power, plant.it.power)
        self.least_charge = np.minimum(self.least_charge, plant.tanks.usable_charge())
        self.least_ups_charge = np.minimum(self.least_ups_charge, plant.power.ups_charge)
        if some(racks.shortfall > 0):
            self.lost_seconds = self.lost_seconds + np.maximum(racks.shortfall, 0.0) * dt
            self.slowed = self.slowed | racks.slowed
        self.heat_in = self.heat_in + plant.heat_gain() * dt
        self.heat_out = self.heat_out + plant.heat_rejected() * dt
        if some(bound := plant.grid.deadline <= now):
            site = plant.power.power.reshape(-1, len(self.table.points.buildings))
            over = total(site).repeat(site.shape[1], axis=0) - plant.grid.promised
            # From its value at the deadline, a running mean, as a utility's meter would take.
            over = np.where(bound, over, 0.0)
            mean = self.metered + (over - self.metered) * (dt / _METER_TIME)
            self.metered = np.where(now - dt < plant.grid.deadline, over, mean) * bound
            self.over_promise = np.maximum(self.over_promise, self.metered)
        self.power_limits.observe(dt)
        if some(plant.power.on_generator):
            self.generator_shortfall = np.maximum(self.generator_shortfall, plant.power.shortfall())
            self.first_shortfall = _first(self.first_shortfall, self.generator_shortfall > 0, now)
            self.least_generation = np.minimum(self.least_generation, plant.power.source_rating)
        if some(plant.power.unsettled):
            bypassed = np.concatenate((plant.ups.bypassed, plant.cooling_ups.bypassed), axis=1)
            self.overloaded = self.overloaded | bypassed
            self.first_overload = _first(self.first_overload, total(bypassed) > 0, now)
        if some(~racks.powered):
            self.tripped, self.unpowered = self.tripped | racks.tripped, self.unpowered | ~racks.fed
            self.off = self.off | ~racks.powered
            running = total(racks.powered & (racks.p.gpus > 0) | self.tripped | self.unpowered)
            stopped = (running == 0) & (total(racks.p.gpus > 0) > 0)
            self.first_stopped = _first(self.first_stopped, stopped, now)
            self.first_trip = _first(self.first_trip, total(racks.tripped) > 0, now)
            self.first_unpowered = _first(self.first_unpowered, total(~racks.fed) > 0, now)
        if some(~plant.network.powered | (plant.network.power < plant.network.p.power)):
            lost = (plant.network.tripped | ~plant.network.fed) & (plant.network.p.power > 0)
            cut_off = ~plant.network.reaches(plant.layout, in_last_step=True)
            self.lost_seconds = self.lost_seconds + cut_off * (racks.load - racks.shortfall) * dt
            self.cut_off = self.cut_off | cut_off
            self.network_lost = self.network_lost | lost
            self.first_network_lost = _first(self.first_network_lost, total(lost) > 0, now)

    def observe_commands(self, now: Array) -> None:
        """Take in what the controllers have just commanded."""
        for watch in itertools.chain(*self.checks):
            watch.observe(now, 0 * now)
        blocks = self.table.points.blocks
        if some(self.table.plant.valves.shutoff > 0):
            self.isolated |= (
                self.table.held(blocks["valve.shutoff"], Priority.SAFETY, Leak.name) == 1
            )
        # The leak controller's cap is a step in powering off, not a throttle.
        caps = self.table.commanded(blocks["rack.power_cap"], Priority.OPERATOR, Leak.name)
        if caps is not None and some(caps < 100):
            self.least_cap = np.fmin(self.least_cap, np.fmin.reduce(caps, axis=1, keepdims=True))
            self.first_throttle = _first(self.first_throttle, self.least_cap < 100, now)
            racks = self.table.plant.racks
            in_force = np.abs(caps - 100 * racks.power_cap) < 1e-6
            bites = in_force & (caps < 100 * np.minimum(racks.load, 1.0)) & racks.busy
            self.throttled = self.throttled | (total(bites & racks.p.accepts_cap) > 0)

    def observe_range(self, now: float) -> None:
        """Log the first time that each plant boils or freezes, which the models do not cover."""
        table, plant = self.table, self.table.plant
        temps = {key: table.raw(table.points.blocks[key]) for key in _FLUIDS}
        if np.concatenate(list(temps.values()), axis=1).max() > fluids.HOTTEST:
            for key, fluid in _FLUIDS.items():
                reason = f"its {fluid} is at {fluids.HOTTEST:g} °C, where water is about to boil"
                self._leave(now, temps[key] > fluids.HOTTEST, key.partition(".")[0], reason)
        if plant.dry_coolers.names:
            air, freezes = plant.outdoors.dry_bulb, plant.primary.p.freezing_point
            reason = (
                "its coil can freeze, as the air is at {air:.1f} °C and the water freezes at "
                "{freezes:.1f} °C (raise primary.glycol)"
            )
            if some(cold := air < freezes):
                coils = plant.dry_coolers.full(cold)
                self._leave(now, coils, "dry_cooler", reason, air=air, freezes=freezes)

    def _leave(self, now: float, where: Array, kind: str, reason: str, **values: Array) -> None:
        if some(fresh := where & (self.outside_from == np.inf)):
            equipment = self.table.plant.equipment[kind]
            action = "left the model's range"
            equipment.log.add(now, fresh, MODEL, equipment.names, action, reason, values)
            self.outside_from = np.where(total(fresh) > 0, now, self.outside_from)


def _first(so_far: Array, happens: Array, now: Array) -> Array:
    return np.where(happens, np.minimum(so_far, now), so_far)
