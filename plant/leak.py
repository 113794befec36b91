"""Leaks, the puddles that they make, and the sensors that find those.

A leak is a hole: its flow is its `rate` at the usual pressure, and goes as the square root of the
pressure. That is its loop's fill pressure, and ahead of the racks' valves the pumps' pressure too.

    where      with a CDU in each rack                  with row CDUs
    tray       the rack's own loop                      the row's loop, after the rack's valve
    manifold   the rack's own loop                      the row's loop, after the rack's valve
    hose       primary, after the rack's valve          the row's loop, after the rack's valve
    header     primary, within its section              the row's loop
    main       primary, within its section              primary, within its section
    plant      primary                                  primary

Behind a shut valve and its check valve a leak drains only what is trapped there, under its own
weight, and only `drain_share` of that, since no air gets in to replace it.

A tray's sensor is wet once `tray_sensor` has spilled in it. Its pan overflows to the rack's sensor,
and the rack's pan to the sensor on the row's floor. They stay wet until a reset dries them. Nothing
senses a leak in the plant. Limits: a leak is too small to change the flows or carry heat away.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant.arrays import INSTANT, TINY, Array, Parameters, Stateful, some, total
from plant.equipment import Equipment, measurement
from plant.fill import WEIGHT, Fill
from plant.log import Log
from plant.spec import Section, key
from plant.units import FLOW, PRESSURE, SHARE, VOLUME

if TYPE_CHECKING:
    from plant.plant import Plant

TRAYS = ("tray1", "tray2", "tray3", "tray4")
AT_RACKS, AT_ROWS = (*TRAYS, "manifold", "hose"), ("header", "main")
# While nothing leaks, the loops' pressures are brought up to date this often [s].
_PERIOD = 15.0


class LeakSpec(Section):
    """How leaks are sensed, and how far a shut branch drains."""

    tray_sensor: float = key("0.02 L", "Spill that wets a tray's.", VOLUME, "0.001 L", "1000 m3")
    tray_pan: float = key("0.5 L", "What a tray holds before it drips.", VOLUME, "0 L", "1000 m3")
    rack_sensor: float = key("0.1 L", "Spill that wets a rack's.", VOLUME, "0.001 L", "1000 m3")
    rack_pan: float = key("20 L", "What a rack's pan holds.", VOLUME, "0 L", "1000 m3")
    floor_sensor: float = key("5 L", "Spill that wets a row's.", VOLUME, "0.001 L", "1000 m3")
    drain_share: float = key(
        "10%", "Of a sealed branch, what runs out. A vented one gives 100%.", SHARE, "0%", "100%"
    )


class Spot(Stateful):
    """The leaks at one kind of place: their rate [m³/s], and what has come of them [m³]."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.rate, self.spilled = np.zeros(shape), np.zeros(shape)
        self.puddle, self.drained = np.zeros(shape), np.zeros(shape)


class Leaks(Equipment):
    kind = "leaks"
    section = "leaks"
    one_per = "plant"
    points = (
        measurement("flow", FLOW, "All that is leaking. A real plant has no such meter"),
        measurement("lowest_pressure", PRESSURE, "Of any coolant loop"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.checked_at, self.flow, self.lowest_pressure = self.zeros(), self.zeros(), self.zeros()
        self.active = self.full(False)
        self.fed_at = self.full(-np.inf)
        """When a loop last fed a leak at over a twentieth of its rate."""

    def connect(self, plant: Plant) -> None:
        """Make a place for each kind of leak."""
        self.parts = (plant,)
        self.manifold, self.hose = Spot(plant.racks.p.shape), Spot(plant.racks.p.shape)
        self.trays = [Spot(plant.racks.p.shape) for _ in TRAYS]
        self.header, self.main = Spot(plant.aisles.p.shape), Spot(plant.aisles.p.shape)
        self.plant_room = Spot(self.p.shape)

    def spots(self) -> dict[str, Spot]:
        """Each kind of place, by its name."""
        spots = (*self.trays, self.manifold, self.hose, self.header, self.main, self.plant_room)
        return dict(zip((*AT_RACKS, *AT_ROWS, "plant"), spots, strict=True))

    def parts_with_state(self) -> dict[str, Stateful]:
        return dict(self.spots())

    def spilled(self) -> Array:
        """All that has leaked [m³] in each plant."""
        return sum((total(spot.spilled) for spot in self.spots().values()), self.zeros())

    def settle(self) -> None:
        """Fill every loop to its pressure, as it now is."""
        plant, share = self.parts[0], self.p.drain_share
        tanks, chillers, coolant = (
            plant.tanks.p.volume,
            plant.chillers.p.water_volume,
            plant.coolant,
        )
        self.p.volume = plant.primary.p.volume + total(tanks) + total(chillers)
        plant.fill.settle(self.p.volume, self._water_temp(), plant.primary.p.glycol, share)
        plant.coolant_fill.settle(
            coolant.volumes(), coolant.mean_temp(), self._per_loop(plant.cdus.p.glycol), share
        )

    def _water_temp(self) -> Array:
        plant = self.parts[0]
        heat = (
            plant.primary.stored_heat()
            + total(plant.tanks.stored_heat())
            + total(plant.chillers.stored_heat())
        )
        return heat / (plant.primary.p.water * self.p.volume)

    def _per_loop(self, per_cdu: Array) -> Array:
        """The most among each coolant loop's CDUs."""
        loops = self.parts[0].coolant_fill.p.shape
        return per_cdu if per_cdu.shape == loops else per_cdu.reshape(*loops, -1).max(axis=2)

    def switch(self, now: Array) -> None:
        """Catch up before an event's leak begins."""
        if self.wakes(now):
            self.step(now)

    def step(self, now: Array) -> None:
        """Bring the leaks and the loops' pressures up to `now`, in the plants where that is due."""
        if not (self.wakes(now) or some(self.active)):
            return
        plant, spots = self.parts[0], self.spots().values()
        due = (self.asleep_until <= now) | self.active
        dt = np.where(due, now - self.checked_at, 0.0)
        self.checked_at = np.where(due, now, self.checked_at)
        if some(self.active):
            before = self.spilled()
            self._spill(dt * self.active)
            self.flow = np.where(dt > 0, (self.spilled() - before) / (dt + TINY), self.flow)
            self._sense()
        plant.fill.step(self._water_temp(), True, now, dt)
        plant.coolant_fill.step(
            plant.coolant.mean_temp(), self._per_loop(plant.cdus.enable) > 0, now, dt
        )
        self.lowest_pressure = np.minimum.reduce(plant.coolant_fill.pressure, 1, keepdims=True)
        self._trip_pumps(now)
        if some(self.active | (self.asleep_until == -np.inf)):
            self.active = sum((total(s.rate + s.drained) for s in spots), self.zeros()) > 0
            self.flow = self.flow * self.active
        self.asleep_until = (np.floor(now / _PERIOD + INSTANT) + 1) * _PERIOD - INSTANT

    def _trip_pumps(self, now: Array) -> None:
        plant = self.parts[0]
        for fill, kinds in (
            (plant.fill, (plant.pumps, plant.chiller_pumps)),
            (plant.coolant_fill, (plant.cdus,)),
        ):
            low = fill.pressure < fill.p.min_suction
            for pumps in kinds if some(low) else ():
                trips = low.repeat(pumps.p.shape[1] // low.shape[1], axis=1) & ~pumps.tripped
                pumps.note(now, trips, "tripped", "its suction pressure is too low")
                pumps.tripped = pumps.tripped | trips

    def _spill(self, dt: Array) -> None:
        plant = self.parts[0]
        fill, coolant, primary, rows = (
            plant.fill,
            plant.coolant_fill,
            plant.primary,
            plant.secondary,
        )
        row_shut, rack_shut = plant.distribution.ladder()[1] == 0, plant.valves.position == 0
        mains = (primary.dp, primary.p.dp_setpoint)
        row_water = primary.p.volumes[:, primary.to_rows] + primary.p.volumes[:, primary.from_rows]
        self._drain(self.plant_room, fill, dt)
        self._drain(self.main, fill, dt, row_shut, row_water, mains)
        if rows.names:
            trapped = plant.valves.p.hose_volume + plant.racks.p.volume
            self._drain(self.header, coolant, dt, pumped=(rows.dp, rows.p.dp_setpoint))
            for spot in (*self.trays, self.manifold, self.hose):
                self._drain(spot, coolant, dt, rack_shut, trapped)
        else:
            shut = rack_shut | plant.layout.per_rack(row_shut)
            self._drain(self.header, fill, dt, row_shut, row_water, mains)
            self._drain(self.hose, fill, dt, shut, plant.valves.p.hose_volume)
            for spot in (*self.trays, self.manifold):
                self._drain(spot, coolant, dt)

    def _drain(
        self,
        spot: Spot,
        fill: Fill,
        dt: Array,
        shut: Array | bool = False,
        trapped: Array | float = 0.0,
        pumped: tuple[Array | float, Array | float] = (0.0, 0.0),
    ) -> None:
        """Run one spot's leaks from a loop or, once `shut` off, from what is `trapped`."""
        if not some(spot.rate + spot.drained > 0):
            return
        loops, each = fill.p.shape[1], spot.rate.shape[1] // fill.p.shape[1]
        usual = fill.p.pressure.repeat(each, axis=1) + pumped[1]
        holes = spot.rate * dt
        fed = (
            holes
            * np.sqrt((fill.pressure.repeat(each, axis=1) + pumped[0]) / usual)
            * np.logical_not(shut)
        )
        asked = fed.reshape(-1, loops, each).sum(axis=2)
        fed = fed * np.minimum(fill.left_to_lose() / (asked + TINY), 1.0).repeat(each, axis=1)

        self.fed_at = np.where(total(fed) > 0.05 * total(holes), self.checked_at, self.fed_at)
        room = self.p.drain_share * trapped + TINY
        left = np.maximum(room - spot.drained, 0.0)
        dripped = np.minimum(holes * np.sqrt(WEIGHT * left / room / usual), left) * shut
        # A branch that is opened again refills from its loop.
        refill = spot.drained * np.logical_not(shut)
        fill.lost = fill.lost + (fed + refill).reshape(-1, loops, each).sum(axis=2)
        spot.drained = spot.drained + dripped - refill
        spot.spilled, spot.puddle = spot.spilled + fed + dripped, spot.puddle + fed + dripped

    def _sense(self) -> None:
        p, plant = self.p, self.parts[0]
        racks = plant.racks
        racks.tray_leaks = sum((tray.puddle >= p.tray_sensor for tray in self.trays), racks.zeros())
        dripped = sum(np.maximum(tray.puddle - p.tray_pan, 0.0) for tray in self.trays)
        in_pan = dripped + self.manifold.puddle + self.hose.puddle
        racks.leak = in_pan >= p.rack_sensor
        overflow = plant.layout.row_total(np.maximum(in_pan - p.rack_pan, 0.0))
        plant.aisles.leak = overflow + self.header.puddle + self.main.puddle >= p.floor_sensor

    def dry(self, racks: Array, rows: Array) -> None:
        """Mop up in the marked racks and rows."""
        for name, spot in self.spots().items():
            if name != "plant":
                spot.puddle = spot.puddle * ~(racks if name in AT_RACKS else rows)
        self._sense()
