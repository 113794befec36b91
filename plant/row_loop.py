"""The glycol loop between a row's CDUs and its racks.

The CDUs' pumps work in parallel, each with a check valve, into a header. Each rack takes its flow
from that through its own pressure-independent valve. This is the primary loop's ladder with one
rung (see `hydraulics.py`). The supply and return headers are plug flow, and each rack is one mass
at its outlet temperature:

    C dT/dt = q − w Q (T − T_inlet)

Limits: every rack in a row sees the same inlet temperature, and the same header pressure.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant import hydraulics
from plant.arrays import TINY, Array, Parameters, total
from plant.cdu import Cdus
from plant.equipment import Equipment, Feed, command, feed_key, measurement
from plant.log import Log
from plant.plug_flow import PlugFlow
from plant.pump import PumpCurve
from plant.rack import Racks
from plant.roots import bisect
from plant.spec import Section, key
from plant.units import FLOW, POWER, PRESSURE, TEMPERATURE, parse
from plant.valve import Valves

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec

_SHUTOFF_HEAD = 1.25
_PARCELS = 8
# A real valve holds its flow to within 5%, so a rack with less than this is short.
_ENOUGH = 0.95
# Below this share of the racks' flow, a loop's other loads cut back.
_LEAST_FLOW = 0.2
# Rated flow for each watt of capacity: that of the catalogue's row CDUs, up to what its
# thirstiest rack takes.
_LEAN, _THIRSTY = parse("1 L/min", FLOW) / 1e3, parse("1.5 L/min", FLOW) / 1e3
# A valve that suits the largest of those CDUs, and how far that exceeds its rated flow.
_WATER_VALVE, _VALVE_MARGIN = parse("2600 L/min", FLOW), 1.2


class SecondarySpec(Section):
    """Each row's coolant headers, where the CDUs are of the kind `row`."""

    dp_setpoint: float = key(
        "180 kPa", "What the CDUs hold across the racks.", PRESSURE, "5 kPa", "1500 kPa"
    )
    header_drop: float = key("20 kPa", "At the racks' set flow.", PRESSURE, "0 kPa", "1000 kPa")
    other_load: float = key(
        "0 kW",
        "What else a row's coolant cools. It is no part of the IT power.",
        POWER,
        "0 kW",
        "20 MW",
    )
    feed: Feed = feed_key("ups", "that other load")


class RowLoops(Equipment):
    kind = "secondary"
    section = "secondary"
    one_per = "row"
    points = (
        measurement("supply_temp", TEMPERATURE, "Coolant reaching the racks"),
        measurement("return_temp", TEMPERATURE, "Coolant reaching the CDUs"),
        measurement("flow", FLOW, "Coolant flow"),
        measurement("dp", PRESSURE, "Pressure across the racks and their valves"),
        command("dp_setpoint", "Pressure to hold there", PRESSURE, 1500),
    )

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return super().unit_names(spec) if spec.cdus.kind == "row" else []

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.dp_setpoint = p.dp_setpoint.copy()
        self.supply_temp, self.return_temp = self.zeros(), self.zeros()
        self.flow, self.dp = self.zeros(), self.zeros()

    def connect(self, racks: Racks, cdus: Cdus, valves: Valves, water_valves: Valves) -> None:
        """Size the loops, and set their flows, which do not depend on the load."""
        p, self.parts = self.p, (racks, cdus, valves)
        # One coolant fills a row's loop.
        p.coolant = self._by_row(cdus.p.coolant).mean(axis=2)
        p.setpoint = self._by_row(cdus.p.supply_temp).mean(axis=2)
        cdus.p.coolant = self._spread(p.coolant, cdus)
        racks.size(self._spread(p.setpoint, racks), self._spread(p.coolant, racks))
        self._size_cdus(water_valves)
        p.half_volume = np.tile(0.5 * self._sum(cdus.p.volume), 2)
        p.resistance = p.header_drop / self._sum(racks.p.flow) ** 2
        p.least_flow = _LEAST_FLOW * self._sum(racks.p.flow)
        cdus.p.shutoff = _SHUTOFF_HEAD * cdus.p.pump_head
        cdus.p.conductance = cdus.p.rated_flow / np.sqrt(cdus.p.shutoff - cdus.p.pump_head)
        p.most_flow = self._sum(cdus.p.conductance * np.sqrt(cdus.p.shutoff))
        valves.settle(racks.p.flow)
        self.settle_flows()

    def _size_cdus(self, water_valves: Valves) -> None:
        """A CDU pumps for as many racks as it can cool, and a row's together for all of them."""
        racks, cdus, _ = self.parts
        flow, capacity = self._sum(racks.p.flow), cdus.p.capacity
        asked = total(flow) / (total(racks.p.power * racks.p.liquid_fraction) + TINY)
        least = (flow / self._sum(capacity)).max(axis=1, keepdims=True)
        rated = capacity * np.maximum(np.clip(asked, _LEAN, _THIRSTY), least)
        valve = np.where(np.isnan(cdus.p.rated_flow), _VALVE_MARGIN * rated, _WATER_VALVE)
        water_valves.p.fill("max_flow", valve)
        cdus.size_for_row(rated)
        cdus.p.shared_flow = capacity * self._spread(flow / self._sum(capacity), cdus)

    def starved(self) -> dict[str, Array]:
        """The racks that are short of coolant in a steady state, by the key that is to blame."""
        racks, cdus, valves = self.parts
        short = (racks.flow < _ENOUGH * racks.p.flow) & (racks.p.liquid_fraction > 0)
        # A row with no CDU running is not short of size.
        short &= self._spread(self._sum(cdus.running) > 0, racks)
        small = valves.p.max_flow < _ENOUGH * racks.p.flow
        weak = self._spread(self.dp < 0.99 * self.p.dp_setpoint, racks)
        return {
            "valves.max_flow": short & small,
            "cdus.rated_flow or cdus.pump_head": short & weak,
            "secondary.dp_setpoint": short & ~small & ~weak,
        }

    def _by_row(self, values: Array) -> Array:
        return values.reshape(*self.p.shape, -1)

    def _sum(self, values: Array) -> Array:
        return np.add.reduce(self._by_row(values), 2)

    def _spread(self, per_row: Array, over: Equipment) -> Array:
        return per_row.repeat(over.p.shape[1] // self.p.shape[1], axis=1)

    def volumes(self) -> Array:
        """The coolant [m³] in each loop."""
        return 2 * self.p.half_volume[:, : self.p.shape[1]] + self._sum(self.parts[0].p.volume)

    def mean_temp(self) -> Array:
        """Of each loop."""
        racks = self.parts[0]
        in_racks = self._sum(racks.p.volume * racks.outlet_temp)
        return (self.stored_heat() / self.p.coolant + in_racks) / self.volumes()

    def longest_step(self) -> Array:
        """The longest step [s] in which no header can pass more than it holds."""
        return (self.p.half_volume / np.tile(self.p.most_flow, 2)).min(axis=1, keepdims=True)

    def _solve(self, set_flow: Array, speed: Array) -> None:
        """Each row is a network of its own, so the rows go along the solver's first axis."""
        (racks, cdus, valves), loops = self.parts, self.flow.size
        none, rungs = np.zeros((loops, 1)), (loops, 1, -1)
        ladder = hydraulics.Ladder(
            plant=none,
            mains=none,
            headers=self.p.resistance.reshape(loops, 1),
            branches=(racks.resistance(set_flow) + valves.clogging()).reshape(rungs),
            min_dp=valves.p.min_dp.reshape(rungs),
            max_dp=valves.p.max_dp.reshape(rungs),
        )
        shutoff, conductance = cdus.p.shutoff * speed**2, cdus.p.conductance
        curve = PumpCurve(shutoff.reshape(loops, -1), conductance.reshape(loops, -1))
        flows = hydraulics.solve(ladder, curve, set_flow.reshape(rungs), self.dp.reshape(loops, 1))
        racks.flow = valves.flow = flows.branch.reshape(set_flow.shape)
        valves.dp = np.maximum(flows.valve_dp, 0.0).reshape(set_flow.shape)
        self.flow = flows.total.reshape(self.p.shape)
        self.dp = np.maximum(flows.row_dp, 0.0).reshape(self.p.shape)
        cdus.flow = curve.shares(flows.total, flows.head).reshape(speed.shape)
        cdus.power = cdus.p.pump_power * cdus.flow / cdus.p.rated_flow * speed**2

    def settle_flows(self) -> None:
        """Run the CDUs that are enabled at the speed that holds the pressure."""
        _, cdus, valves = self.parts

        def surplus(speed: Array) -> Array:
            self._solve(valves.flow_setpoint, self._spread(speed, cdus) * cdus.running)
            return self.dp - self.p.dp_setpoint

        speed = bisect(surplus, self.zeros(), self.full(1.0), 36)
        surplus(speed)
        cdus.speed_setpoint = self._spread(speed, cdus)
        cdus.speed = cdus.speed_setpoint * cdus.running

    def _other_heat(self) -> Array:
        """Run the other loads, which cut out as the flow stops."""
        self.power = self.p.other_load * self.fed * np.minimum(self.flow / self.p.least_flow, 1.0)
        return self.power

    def duties(self, rack_heat: Array) -> tuple[Array, Array]:
        """Each CDU's steady heat [W], and how far above its supply the coolant reaches it [K]."""
        cdus = self.parts[1]
        share = cdus.flow / self._spread(self.flow + TINY, cdus)
        duty = share * self._spread(self._sum(rack_heat) + self._other_heat(), cdus) + cdus.power
        return duty, duty / (cdus.flow * cdus.p.coolant + 1e-6)

    def settle(self, primary_flow: Array, water_temp: Array, water: Array) -> Array:
        """Solve the steady temperatures. Returns the racks that have none short of slow-down.

        Their rows start at the set point instead.
        """
        (racks, cdus, valves), p = self.parts, self.p
        exchanger = cdus.exchanger(cdus.flow, primary_flow, water)
        pumped = cdus.power / (cdus.flow * cdus.p.coolant + 1e-6)
        heat = self._sum(racks.liquid_heat) + self._other_heat()
        taken = heat + self._sum(cdus.power - exchanger * (pumped - water_temp))
        row_rise = heat / (self.flow * p.coolant + 1e-6)
        supply = taken / (self._sum(exchanger) + TINY) - row_rise
        rise = racks.liquid_heat / (racks.flow * self._spread(p.coolant, racks) + 1e-6)
        too_hot = self._spread(supply, racks) + rise + racks.gpu_rise > racks.p.slow_down_temp
        design = np.maximum(p.setpoint, self._by_row(cdus.full(water_temp))[..., 0])
        self.supply_temp = np.where((self._sum(too_hot) > 0) | (heat == 0), design, supply)
        self.return_temp = self.supply_temp + np.minimum(row_rise, 60.0)
        inlet = self._spread(self.supply_temp, racks)
        racks.set_coolant(inlet, inlet + np.where(too_hot, np.minimum(rise, 15.0), rise))
        valves.meter(racks.liquid_heat, self._spread(p.coolant, racks))
        self.pipes = PlugFlow(
            np.concatenate((self.supply_temp, self.return_temp), axis=1), _PARCELS
        )
        self._exchange(primary_flow, water_temp, water)
        return too_hot

    def _exchange(self, primary_flow: Array, water_temp: Array, water: Array) -> Array:
        """Pass the return through the CDUs. Returns the temperature that they send out together."""
        cdus = self.parts[1]
        rate = cdus.flow * cdus.p.coolant + 1e-6
        cdus.exchange(self._spread(self.return_temp, cdus), primary_flow, water_temp, water)
        return self.return_temp + self._sum(cdus.power - cdus.cooling) / self._sum(rate)

    def step(self, primary_flow: Array, water_temp: Array, water: Array, dt: Array) -> None:
        """Move the valves and the pumps, and then the heat."""
        _, cdus, valves = self.parts
        self._solve(valves.step(dt), cdus.turn(dt))
        self.carry(primary_flow, water_temp, water, dt)

    def carry(self, primary_flow: Array, water_temp: Array, water: Array, dt: Array) -> None:
        """Carry the racks' heat round each row's loop and into the primary water."""
        (racks, _, valves), p, rows = self.parts, self.p, self.p.shape[1]
        moved = np.tile(self.flow, 2) * dt / p.half_volume
        out = self.pipes.outflow(moved)
        self.supply_temp, self.return_temp = out[:, :rows], out[:, rows:]

        inlet, coolant = self._spread(self.supply_temp, racks), self._spread(p.coolant, racks)
        rate, mass = racks.flow * coolant, racks.p.thermal_mass
        turnover = rate * dt / mass + TINY
        net = racks.liquid_heat - rate * (racks.outlet_temp - inlet)
        racks.warming = net / mass * -np.expm1(-turnover) / turnover
        racks.set_coolant(inlet, racks.outlet_temp + racks.warming * dt)
        carried = (racks.liquid_heat - mass * racks.warming) * (racks.flow > 0)
        valves.meter(carried, coolant)

        heat = self._sum(carried) + self._other_heat()
        back = self.supply_temp + heat / (self.flow * p.coolant + 1e-6)
        sent = self._exchange(primary_flow, water_temp, water)
        self.pipes.push(moved, np.concatenate((sent, back), axis=1))

    def stored_heat(self) -> Array:
        if not self.names:
            return self.zeros()
        held = (self.p.half_volume * self.pipes.mean()).reshape(len(self.flow), 2, -1)
        return self.p.coolant * held.sum(axis=1)

    def coolant_heat(self) -> Array:
        """None beyond `stored_heat`."""
        return total(self.zeros())
