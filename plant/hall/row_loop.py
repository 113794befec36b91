"""The glycol loop between the CDUs of a row, or of a gallery, and their racks.

The CDUs' pumps work in parallel, each with a check valve, into a header. Each rack takes its flow
from that through its own pressure-independent valve. The headers are the pipes of `pipe.py`,
and each rack is one mass at its outlet temperature:

    C dT/dt = q − w Q (T − T_inlet)

Limits: every rack on a loop sees the same inlet temperature, and the same header pressure.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from plant.base.arrays import TINY, Array, Parameters, flush
from plant.base.fluids import Glycol
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import Spec, key, section
from plant.base.units import FLOW, POWER, PRESSURE, SHARE, TEMPERATURE, VOLUME, parse
from plant.cooling.fill import Fill, FillSpec, count
from plant.cooling.fluid import Fluids
from plant.cooling.insulation import ambient_key, insulation_key
from plant.cooling.pipe import Material, Pipes, diameter_key, material_key, shift, wall_key
from plant.cooling.pump import drive, power_on_curve, speed_for
from plant.cooling.valve import USUAL_CDU_VALVE, CduValves, Valves, temperature_rise
from plant.equipment import Equipment, Feed, command, feed_key, measurement
from plant.hall.cdu import Cdus, exchange, settle_valve, turn_pump
from plant.hall.rack import Racks, resistance, take_coolant
from plant.site_points import ItTotals
from plant.solver.network import Links, Nodes, Steps, warm
from plant.solver.records import Port, constant, state, subtotal
from plant.solver.relation import Relation

_PARCELS = 8
# A real valve holds its flow to within 5%, so a rack with less than this is short.
_ENOUGH = 0.95
# Below this share of the racks' flow, a loop's other loads cut back.
_LEAST_FLOW = 0.2
# A loop that cannot lose its heat is held here [°C] until it is seen to overheat its racks.
_HOTTEST_START = 90.0
# Rated flow for each watt of capacity: that of the catalogue's row CDUs, up to what its
# thirstiest rack takes.
_LEAN, _THIRSTY = parse("1 L/min", FLOW) / 1e3, parse("1.5 L/min", FLOW) / 1e3
# How far a CDU's valve exceeds its rated flow.
_VALVE_MARGIN = 1.2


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
    diameter: float | None = diameter_key()
    wall: float | None = wall_key()
    material: Material = material_key("stainless")
    insulation: float = insulation_key("25 mm")
    ambient_temp: float | None = ambient_key()


class GallerySpec(SecondarySpec):
    """A coolant loop that CDUs drive. Its CDUs take their set point and their glycol from it."""

    supply_temp: float = key("32 degC", "Its set point.", TEMPERATURE, "5 degC", "70 degC")
    glycol: float = key("25%", "Glycol in the coolant, by volume.", SHARE, "0%", "60%")
    glycol_type: Glycol = key("propylene", "Which glycol that is.")
    volume: float = key("0 L", "In its mains, besides its CDUs' own.", VOLUME, "0 L", "1e5 m3")
    fill: FillSpec = section("Its expansion tank and make-up.")


class RowLoops(Equipment):
    kind = "secondary"
    section = "secondary"
    one_per = "row"
    removes_heat = True
    points = (
        measurement("supply_temp", TEMPERATURE, "Coolant reaching the racks"),
        measurement("return_temp", TEMPERATURE, "Coolant reaching the CDUs"),
        measurement("flow", FLOW, "Coolant flow"),
        measurement("dp", PRESSURE, "Pressure across the racks and their valves"),
        command("dp_setpoint", "Pressure to hold there", PRESSURE, 1500),
    )

    spec = GallerySpec
    derived = ("least_flow",)
    ports = {"link": Port()}
    supply_temp, return_temp, flow, dp, dp_setpoint = (state() for _ in range(5))
    setpoint, overheats, pinned = constant(), subtotal(Stage.SETTLE, saved=False), constant(False)
    """A loop that would overheat its racks is `pinned` at its set point for the start."""

    def wanted_temp(self) -> Array:
        """The supply temperature [°C] that its CDUs aim for."""
        return np.asarray(self.setpoint)

    def derive(self, p: Parameters) -> None:
        self.dp_setpoint = p.dp_setpoint
        self.pipes: Headers = self.data[Headers]

    def size_with(self, racks: Racks, cdus: Cdus, flow: Array, sized_alike: Relation) -> None:
        """Size the loops and their CDUs, for the design `flow` [m³/s] of each.

        A CDU pumps for as many racks as it can cool, and a loop's together for all of them.
        """
        p, own, theirs = self.p, cdus.by("secondary", RowLoops), racks.by("secondary", RowLoops)
        capacity, heat = (
            own.total(cdus.p.capacity),
            theirs.total(racks.p.power * racks.p.liquid_fraction),
        )
        asked = sized_alike.total(flow) / (sized_alike.total(heat) + TINY)
        per_watt = np.maximum(np.clip(asked, _LEAN, _THIRSTY), sized_alike.highest(flow / capacity))
        rated = cdus.p.capacity * own.spread(sized_alike.spread(per_watt))
        units, given = self.data.model.graph.units, cdus.p.rated_flow
        in_short_form = np.array([units[name].section == cdus.section for name in cdus.names], bool)
        valve = np.where(in_short_form, parse(USUAL_CDU_VALVE, FLOW), _VALVE_MARGIN * given)
        valve = np.where(np.isnan(given), _VALVE_MARGIN * rated, valve)
        water = cdus.p.rated_primary_flow
        valve = np.where(np.isnan(water), valve, _VALVE_MARGIN * water)
        self.data[CduValves].p.fill("max_flow", cdus.by("valve", CduValves).total(valve))
        cdus.size_for_flow(rated)
        cdus.p.shared_flow = cdus.p.capacity * own.spread(flow / capacity)
        fluid = self.related("fluid", Fluids)
        p.coolant, p.least_flow, self.setpoint = fluid.rho_cp, _LEAST_FLOW * flow, fluid.supply_temp
        p.half_volume = np.tile(0.5 * (own.total(cdus.p.volume) + p.volume), 2)
        self.pipes.parcels = _PARCELS
        self.pipes.hold(p.half_volume)
        self.pipes.size_for(self, self.pipes.by("secondary", RowLoops), np.tile(flow, 2))
        self.pipes.related("link").resistance = np.hstack((p.header_drop / flow**2, 0 * flow))
        self._run_at_design(cdus, flow)

    def _run_at_design(self, cdus: Cdus, flow: Array) -> None:
        """Give the CDUs the flow, speed and power with which they all share the design `flow`."""
        p, own = cdus.p, cdus.by("secondary", RowLoops)
        squared = own.spread((flow / own.total(p.conductance)) ** 2)
        head = own.spread(self.p.dp_setpoint + self.p.header_drop) + squared
        speed = np.where(own.has, np.sqrt(np.minimum(head / p.shutoff, 1.0)), 1.0)
        cdus.flow = np.where(own.has, p.conductance * np.sqrt(np.minimum(squared, p.shutoff)), 0.0)
        cdus.speed = cdus.speed_setpoint = speed
        cdus.power, self.flow = p.pump_power * cdus.flow / p.rated_flow * speed**2, flow

    def starved(self, racks: Racks, cdus: Cdus, valves: Valves) -> dict[str, Array]:
        """The racks that are short of coolant in a steady state, by the key that is to blame."""
        loop = racks.by("secondary", RowLoops)
        short = (racks.flow < _ENOUGH * racks.p.flow) & (racks.p.liquid_fraction > 0)
        # A loop with no CDU running is not short of size.
        short &= loop.spread(cdus.by("secondary", RowLoops).total(cdus.running), 1.0) > 0
        small = racks.by("valve", Valves).spread(valves.p.max_flow) < _ENOUGH * racks.p.flow
        weak = loop.spread(self.dp < 0.99 * self.p.dp_setpoint, False)
        return {
            "valves.max_flow": short & small,
            "cdus.rated_flow or cdus.pump_head": short & weak,
            "secondary.dp_setpoint": short & ~small & ~weak,
        }

    def stored_heat(self) -> Array:
        return self.pipes.by("secondary", RowLoops).total(self.pipes.stored_heat())


class Headers(Pipes):
    """Every loop's supply header, and then every loop's return header."""

    kind = "secondary.pipes"


@formula
def _other_heat(loop: Any) -> Real:
    """Run the other loads, which cut out as the flow stops. Returns their heat [W]."""
    loop.power = loop.p.other_load * loop.fed * np.minimum(loop.flow / loop.p.least_flow, 1.0)
    return loop.power


@kernel(Stage.ACTUATE)
def drive_coolant(cdu: Cdus, coolant: Links, step: Steps) -> None:
    """Speed a row CDU's pump up or down."""
    turn_pump(cdu, step.dt)
    drive(cdu, coolant, 1.0)


@kernel(Stage.RESTRICT)
def resist(rack: Racks, link: Links, valve_link: Links, it: ItTotals) -> None:
    """A rack's resistance is taken at the flow that its valve is set to."""
    link.resistance = resistance(rack.p, valve_link.set_flow, it)


@kernel(Stage.METER)
def meter_cdu(cdu: Cdus, coolant: Links) -> None:
    """Take the coolant's flow [m³/s], and draw the pump's power [W]."""
    cdu.flow = coolant.flow
    if cdu.failed or cdu.tripped or not cdu.fed:
        cdu.power = 0.0
    elif cdu.best_efficiency > 0:
        cdu.power = power_on_curve(cdu, coolant)
    else:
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
    if step.steady:  # one that would overheat starts with a rise that is no more than usual
        rise = rack.liquid_heat / (capacity_rate + 1e-6)
        hottest = link.entering_temp + rise + rack.die_rise
        rack.overheats = hottest > rack.p.slow_down_temp
        rise = min(rise, 15.0) if rack.overheats else rise
        take_coolant(rack, link.entering_temp, link.entering_temp + rise, step)
        carried = rise * capacity_rate
    else:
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
def cool_coolant(cdu: Cdus, link: Links, coolant: Links, valve: Valves, step: Steps) -> None:
    """Pass the row's return through a CDU's pump and plates, whose metal lags behind it."""
    cdu.return_temp = coolant.entering_temp
    cdu.cooling, cooled = exchange(
        cdu, coolant.flow, cdu.return_temp, link.flow, link.entering_temp, link.rho_cp
    )
    replaced = remaining = 0.0
    if step.steady or cdu.p.mass == 0:
        cdu.supply_temp = cooled
    else:
        replaced, remaining = flush(coolant.flow * cdu.p.coolant * step.dt / cdu.p.mass)
    coolant.leaving_temp = cooled + (cdu.supply_temp - cooled) * remaining
    cdu.supply_temp += (cooled - cdu.supply_temp) * replaced
    warm(link, cdu.cooling)
    valve.delta_t = temperature_rise(cdu.cooling, link.flow, link.rho_cp)


@kernel(Stage.INFLOW)
def take_temperatures(loop: RowLoops, supply_pipe: Links, return_pipe: Links) -> None:
    """Take the temperatures [°C] that reach the racks and the CDUs."""
    loop.supply_temp, loop.return_temp = supply_pipe.leaving_temp, return_pipe.leaving_temp


@kernel(Stage.INFLOW)
def count_standing_loss(loop: RowLoops, supply_header: Headers, return_header: Headers) -> None:
    """Add up what its headers lose [W]."""
    loop.cooling = supply_header.cooling + return_header.cooling


@kernel(Stage.SWELL)
def count_coolant(rack: Racks, fill: Fill) -> None:
    """Count its coolant in its loop's mean temperature."""
    count(fill, rack.p.volume, rack.outlet_temp)


@kernel(Stage.SWELL)
def allow_make_up(cdu: Cdus, coolant: Links, fill: Fill) -> None:
    """Count a row CDU that is enabled."""
    fill.enabled_pumps += cdu.enable


@kernel(Stage.SETTLE)
def hold_setpoints(cdu: Cdus, link: Links, valve: Valves, secondary: RowLoops) -> None:
    """Set a CDU's speed for its loop's pressure, and its valve for its coolant's temperature."""
    short = secondary.dp_setpoint - secondary.dp
    cdu.speed_setpoint = speed_for(cdu.speed_setpoint, short, cdu.p.shutoff)
    capacity_rate = cdu.flow * cdu.p.coolant
    warm_side = cdu.return_temp + cdu.power / (capacity_rate + 1e-6)
    duty = capacity_rate * (warm_side - cdu.supply_setpoint)
    settle_valve(cdu, link, valve, duty, warm_side - link.entering_temp)


@kernel(Stage.SETTLE)
def count_overheating(rack: Racks, secondary: RowLoops) -> None:
    """Count a rack that has no steady state."""
    secondary.overheats += rack.overheats


@kernel(Stage.SETTLE)
def hold_supply(loop: RowLoops, supply_header: Headers, supply_pipe: Links, step: Steps) -> None:
    """See `RowLoops.pinned`. The supply moves only half way, as its valves act a round late."""
    if step.nearly_steady and loop.overheats and not loop.pinned:
        loop.pinned = True
    arriving = supply_header.temps[supply_header.parcels]
    temp = 0.5 * (arriving + supply_pipe.leaving_temp)
    temp = min(temp, loop.setpoint if loop.pinned else _HOTTEST_START)
    shift(supply_header, temp - arriving)
