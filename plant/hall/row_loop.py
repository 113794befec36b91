"""The glycol loop between a row's CDUs and its racks.

The CDUs' pumps work in parallel, each with a check valve, into a header. Each rack takes its flow
from that through its own pressure-independent valve. The supply and return headers are plug flow,
and each rack is one mass at its outlet temperature:

    C dT/dt = q − w Q (T − T_inlet)

Limits: every rack in a row sees the same inlet temperature, and the same header pressure.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from plant.base.arrays import TINY, Array, Parameters, flush, total
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.roots import bisect
from plant.base.spec import Spec, key
from plant.base.units import FLOW, POWER, PRESSURE, TEMPERATURE, parse
from plant.cooling.fill import Fill
from plant.cooling.pipe import Pipes
from plant.cooling.pump import drive, turn
from plant.cooling.valve import Valves, temperature_rise
from plant.equipment import Equipment, Feed, command, feed_key, measurement
from plant.hall.cdu import Cdus, exchange
from plant.hall.rack import Racks, resistance, take_coolant
from plant.site_points import ItTotals
from plant.solver.network import Links, Nodes, Steps, warm
from plant.solver.records import Port, state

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


class SecondarySpec(Spec):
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

    spec = SecondarySpec
    derived = ("least_flow",)
    ports = {"link": Port()}
    supply_temp, return_temp, flow, dp, dp_setpoint = (state() for _ in range(5))

    def derive(self, p: Parameters) -> None:
        self.dp_setpoint = p.dp_setpoint
        self.pipes: Headers = self.data[Headers]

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
        self.pipes.volume, self.pipes.parcels = p.half_volume, _PARCELS
        header = p.header_drop / self._sum(racks.p.flow) ** 2
        self.pipes.related("link").resistance = np.concatenate((header, 0 * header), axis=1)
        self.related("link").rho_cp = p.coolant
        cdus.related("coolant").rho_cp = cdus.p.coolant
        racks.related("link").rho_cp = racks.p.rho_cp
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

    def longest_step(self) -> Array:
        """The longest step [s] in which no header can pass more than it holds."""
        return (self.p.half_volume / np.tile(self.p.most_flow, 2)).min(axis=1, keepdims=True)

    def settle_flows(self) -> None:
        """Run the CDUs that are enabled at the speed that holds the pressure."""
        cdus = self.parts[1]
        running = cdus.running

        def surplus(speed: Array) -> Array:
            cdus.speed = self._spread(speed, cdus) * running
            self.data.solve_flows()
            return self.dp - self.p.dp_setpoint

        speed = bisect(surplus, self.zeros(), self.full(1.0), 36)
        surplus(speed)
        cdus.speed_setpoint = self._spread(speed, cdus)

    def duties(self, rack_heat: Array) -> tuple[Array, Array]:
        """Each CDU's steady heat [W], and how far above its supply the coolant reaches it [K]."""
        cdus = self.parts[1]
        share = cdus.flow / self._spread(self.flow + TINY, cdus)
        duty = share * self._spread(self._sum(rack_heat) + _other_heat(self), cdus) + cdus.power
        return duty, duty / (cdus.flow * cdus.p.coolant + 1e-6)

    def settle(self, primary_flow: Array, water_temp: Array, rho_cp: Array) -> Array:
        """Solve the steady temperatures. Returns the racks that have none short of slow-down.

        Their rows start at the set point instead. The arguments are those of `RackLoops.settle`.
        """
        (racks, cdus, valves), p = self.parts, self.p
        plates = cdus.exchanger(cdus.flow, primary_flow, rho_cp)
        pumped = cdus.power / (cdus.flow * cdus.p.coolant + 1e-6)
        heat = self._sum(racks.liquid_heat) + _other_heat(self)
        taken = heat + self._sum(cdus.power - plates * (pumped - water_temp))
        row_rise = heat / (self.flow * p.coolant + 1e-6)
        supply = taken / (self._sum(plates) + TINY) - row_rise
        rise = racks.liquid_heat / (racks.flow * racks.p.rho_cp + 1e-6)
        too_hot = self._spread(supply, racks) + rise + racks.gpu_rise > racks.p.slow_down_temp
        design = np.maximum(p.setpoint, self._by_row(cdus.full(water_temp))[..., 0])
        self.supply_temp = np.where((self._sum(too_hot) > 0) | (heat == 0), design, supply)
        self.return_temp = self.supply_temp + np.minimum(row_rise, 60.0)
        inlet = self._spread(self.supply_temp, racks)
        racks.set_coolant(inlet, inlet + np.where(too_hot, np.minimum(rise, 15.0), rise))
        valves.delta_t = temperature_rise(racks.liquid_heat, racks.flow, racks.p.rho_cp)
        self.pipes.settle(np.concatenate((self.supply_temp, self.return_temp), axis=1))
        cdus.return_temp = self._spread(self.return_temp, cdus)
        cdus.cooling, cdus.supply_temp = exchange(
            cdus, cdus.flow, cdus.return_temp, primary_flow, water_temp, rho_cp
        )
        return too_hot

    def stored_heat(self) -> Array:
        held = (self.p.half_volume * self.pipes.mean_temp).reshape(self.shape[0], 2, -1)
        return self.p.coolant * held.sum(axis=1)


class Headers(Pipes):
    """Every row's supply header, and then every row's return header."""

    kind = "secondary.pipes"


@formula
def _other_heat(loop: Any) -> Real:
    """Run the other loads, which cut out as the flow stops. Returns their heat [W]."""
    loop.power = loop.p.other_load * loop.fed * np.minimum(loop.flow / loop.p.least_flow, 1.0)
    return loop.power


@kernel(Stage.ACTUATE)
def turn_pump(cdu: Cdus, coolant: Links, step: Steps) -> None:
    """Speed a row CDU's pump up or down."""
    p = cdu.p
    cdu.mean_speed = turn(cdu, p.pump_ramp, p.pump_ramp, step.dt)
    drive(coolant, p.shutoff, p.conductance, cdu.mean_speed)


@kernel(Stage.RESTRICT)
def resist(rack: Racks, link: Links, valve_link: Links, it: ItTotals) -> None:
    """A rack's resistance is taken at the flow that its valve is set to."""
    link.resistance = resistance(rack.p, valve_link.set_flow, it)


@kernel(Stage.METER)
def meter_cdu(cdu: Cdus, coolant: Links) -> None:
    """Take the coolant's flow [m³/s], and draw the pump's power [W]."""
    cdu.flow = coolant.flow
    cdu.power = cdu.p.pump_power * cdu.flow / cdu.p.rated_flow * cdu.mean_speed**2


@kernel(Stage.METER)
def meter_rack(rack: Racks, link: Links) -> None:
    """Take the coolant's flow [m³/s]."""
    rack.flow = link.flow


@kernel(Stage.METER)
def meter_loop(loop: RowLoops, link: Links, header: Nodes, inlet: Nodes) -> None:
    """Take the flow [m³/s], and the pressure [Pa] across the racks and their valves."""
    loop.flow, loop.dp = link.flow, max(header.pressure - inlet.pressure, 0.0)


@kernel(Stage.PASS)
def cool_rack(rack: Racks, link: Links, valve: Valves, step: Steps) -> None:
    """Step the rack's one mass exactly, and give the coolant the heat that it does not keep."""
    capacity_rate, mass = link.flow * link.rho_cp, rack.p.thermal_mass
    net = rack.liquid_heat - capacity_rate * (rack.outlet_temp - link.entering_temp)
    kept = net * flush(capacity_rate * step.dt / mass)[1]
    take_coolant(rack, link.entering_temp, rack.outlet_temp + kept / mass * step.dt, step)
    carried = rack.liquid_heat - kept if link.flow > 0 else 0.0
    warm(link, carried)
    valve.delta_t = temperature_rise(carried, link.flow, link.rho_cp)


@kernel(Stage.PASS)
def cool_other_loads(loop: RowLoops, link: Links) -> None:
    """Their heat joins the racks' on its way to the return header."""
    warm(link, _other_heat(loop))


@kernel(Stage.PASS)
def cool_coolant(cdu: Cdus, link: Links, coolant: Links, valve: Valves) -> None:
    """Pass the row's return through a CDU's pump and plates."""
    cdu.return_temp = coolant.entering_temp
    cdu.cooling, cdu.supply_temp = exchange(
        cdu, coolant.flow, cdu.return_temp, link.flow, link.entering_temp, link.rho_cp
    )
    coolant.leaving_temp = cdu.supply_temp
    warm(link, cdu.cooling)
    valve.delta_t = temperature_rise(cdu.cooling, link.flow, link.rho_cp)


@kernel(Stage.INFLOW)
def take_temperatures(loop: RowLoops, supply_pipe: Links, return_pipe: Links) -> None:
    """Take the temperatures [°C] that reach the racks and the CDUs."""
    loop.supply_temp, loop.return_temp = supply_pipe.leaving_temp, return_pipe.leaving_temp


@kernel(Stage.SWELL)
def count_coolant(rack: Racks, fill: Fill) -> None:
    """Count its coolant in its loop's mean temperature."""
    fill.contents += rack.p.volume * rack.outlet_temp


@kernel(Stage.SWELL)
def allow_make_up(cdu: Cdus, coolant: Links, fill: Fill) -> None:
    """Count a row CDU that is enabled."""
    fill.enabled_pumps += cdu.enable
