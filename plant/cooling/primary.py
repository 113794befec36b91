"""A loop's mains: the water that they hold, the delay that it causes, and the meters on them.

Half of `volume` is in the supply and return trunks between the plant and the loads. The other half
is in the mains and headers, where each row has its own path, out and back: that of a hall's last
row is three times as long as that of its first. With no rows, the trunks have it all.

Every pipe is that of `pipe.py`. A row's path is its share of mains that are as wide as the trunks,
so it has their speed, and as much wall for each litre. Real branches are narrower and have more,
so this errs towards an early front.

Limits: a row's share of the mains moves with that row's flow, which is exact while the rows'
flows keep their proportions.
"""

from __future__ import annotations

import math

import numpy as np

from plant.base import fluids
from plant.base.arrays import TINY, Array, Parameters
from plant.base.kernels import Real, Stage, kernel
from plant.base.spec import AUTO, REQUIRED, Spec, key, section
from plant.base.units import COOLING, FLOW, PRESSURE, SHARE, TEMPERATURE, TIME, VOLUME
from plant.cooling.fill import FillSpec
from plant.cooling.fluid import water_rho_cp
from plant.cooling.insulation import ambient_key, insulation_key
from plant.cooling.pipe import Material, Pipes, diameter_key, material_key, shift, wall_key
from plant.cooling.section import Sections
from plant.equipment import Equipment, command, measurement
from plant.solver.network import Links, Nodes
from plant.solver.records import Port, Table, constant, gauge, state, subtotal

# The pipes of a site with one loop: these two, the path to each row, and the path from each.
SUPPLY, RETURN = 0, 1


class PrimarySpec(Spec):
    """The facility water loop. Pressure drops are out and back together, at the design flow."""

    supply_temp: float = key(
        "20 degC", "The chillers' leaving set point.", TEMPERATURE, "2 degC", "50 degC"
    )
    volume: float = key(REQUIRED, "Water in the pipes, without the tanks.", VOLUME, "1 L", "1e5 m3")
    glycol: float = key("0%", "Glycol in the water, by volume.", SHARE, "0%", "60%")
    glycol_type: fluids.Glycol = key("propylene", "Which glycol that is.")
    dp_setpoint: float = key(
        "120 kPa", "What the pumps hold across the last row.", PRESSURE, "5 kPa", "1500 kPa"
    )
    plant_drop: float = key(
        "60 kPa", "Plant piping, strainers and trunks.", PRESSURE, "0 kPa", "1000 kPa"
    )
    main_drop: float = key(
        "60 kPa", "Along the mains to the last row.", PRESSURE, "0 kPa", "1000 kPa"
    )
    ring: bool = key(False, "The mains go on from the last row back to the plant.", per_unit=False)
    header_drop: float = key("15 kPa", "A row's header.", PRESSURE, "0 kPa", "1000 kPa")
    diameter: float | None = diameter_key()
    wall: float | None = wall_key()
    material: Material = material_key("steel")
    insulation: float = insulation_key("25 mm")
    ambient_temp: float | None = ambient_key()
    meter_correction: float = key(
        "100%",
        "Multiplies a logged IT power, so that it agrees with the heat in the water. A scenario "
        "reads no meter, and ignores it.",
        *(SHARE, "50%", "200%"),
    )
    meter_delay: float = key(
        "0 s",
        "How late a log shows the IT power. A scenario ignores this too.",
        *(TIME, "-30 min", "30 min"),
    )
    fill: FillSpec = section("Its expansion tank and make-up.")


class MainsSpec(PrimarySpec):
    """A loop, or a pair of mains within one. Drops are out and back, at the design flow."""

    supply_temp: float = key("20 degC", "Its set point.", TEMPERATURE, "2 degC", "70 degC")
    volume: float | None = key(  # type: ignore[assignment]
        AUTO,
        "Water in its mains and its rows' pipes. Auto: a minute of the design flow.",
        *(VOLUME, "1 L", "1e5 m3"),
    )


class Primary(Equipment):
    """A loop's own mains, or a branch of them, which has those as its `parent`."""

    kind = "primary"
    section = "primary"
    one_per = "plant"
    removes_heat = True
    points = (
        measurement("supply_temp", TEMPERATURE, "Water leaving the plant, after the tanks"),
        measurement("return_temp", TEMPERATURE, "Water coming back to the plant"),
        measurement("flow", FLOW, "Flow to the hall"),
        measurement("dp", PRESSURE, "Pressure across the mains at the last row"),
        command("dp_setpoint", "Pressure to hold there", PRESSURE, 1500),
        measurement("head", PRESSURE, "Pressure across the distribution pumps"),
        measurement("heat", COOLING, "Flow times the rise from supply to return"),
    )

    spec = MainsSpec

    supply_temp, return_temp, flow, head, dp_setpoint = (state() for _ in range(5))
    dp, heat = subtotal(Stage.METER, math.inf), gauge()
    stores, tank_charge = constant(False), subtotal(Stage.GAUGE)
    """Whether it has tanks of cold water, and the charge of those that are open."""
    ceiling, shortfall = constant(math.inf), constant()
    """The warmest supply [°C] from which a run starts, and the heat [W] that that leaves over."""
    excess, pump_heat = constant(), subtotal(Stage.METER, saved=False)
    """How far [K] the supply would be past that, and the heat [W] of pumps after the chillers."""
    shutoff = constant()
    """The highest head [Pa] of the pumps that hold its pressure."""

    def return_volume(self) -> Array:
        """The water [m³] in each return main."""
        return np.asarray(self.related("return_pipe").volume)

    def derive(self, p: Parameters) -> None:
        p.rho_cp = water_rho_cp(p)
        p.freezing_point = fluids.freezing_point(p.glycol, p.glycol_type)
        self.supply_temp, self.dp_setpoint, self.dp = p.supply_temp, p.dp_setpoint, 0.0
        self.pipes: PrimaryPipes = self.data[PrimaryPipes]
        rows = self.pipes.shape[1] // 2 - 1
        self.to_rows, self.from_rows = slice(2, 2 + rows), slice(2 + rows, None)

    def size_for_loop(self) -> None:
        self.pipes.size_for(self, self.pipes.by("mains", Primary), self.pipes.carries)

    def with_branches(self, own: Array) -> Array:
        """Add what each has of something to all those that it is a branch of."""
        parent, found = self.by("parent", Primary), own
        while (own := parent.total(own)).any():
            found = found + own
        return found

    def shift_temps(
        self, supply: Array, back: Array, far: Real = 0.0, far_back: Real = 0.0
    ) -> None:
        """Warm each one's two trunks, and its pipes to the `far` rows and back, by so much [K].

        `supply` may have a last axis, for the plant's end of its trunk and for the hall's.
        """
        pipes, own = self.pipes, self.pipes.by("mains", Primary)
        ends = supply if supply.ndim == 3 else supply[..., None]
        rows = (own.spread(self.full(each)) for each in (far, far_back))
        rise = np.where(pipes.loss > 0, *rows)[..., None].repeat(pipes.temps.shape[2], axis=2)
        along = (ends[..., -1:] - ends[..., :1]) * np.linspace(0, 1, rise.shape[2])
        rise[:, self.by("supply_trunk", PrimaryPipes).places] = ends[..., :1] + along
        rise[:, self.by("return_trunk", PrimaryPipes).places] = back[..., None]
        pipes.temps = pipes.temps + rise
        pipes.wall_temps = pipes.wall_temps + 0.5 * (rise[..., 1:] + rise[..., :-1])

    def add_heat(self, heat: Array) -> None:
        """Give `heat` [J] from outside the model to the water in each one's return trunk."""
        rise = heat / (self.p.rho_cp * self.related("return_pipe").volume)
        self.pipes.views["temps"][:, self.by("return_trunk", PrimaryPipes).places] += rise[
            ..., None
        ]

    def supply_volume(self) -> Array:
        """The water [m³] on its way to each one's loads, with that in its branches."""
        pipes = self.pipes
        on_its_way = pipes.related("link").volume * (pipes.loss > 0)
        return self.with_branches(pipes.by("mains", Primary).total(on_its_way))

    def mean_temps(self) -> Array:
        """The volume-weighted mean temperature [°C] in each pipe."""
        return self.pipes.mean_temp

    def warmest(self) -> Array:
        """The warmest water [°C] in each pipe."""
        return self.pipes.temps.max(axis=2)

    def stored_heat(self) -> Array:
        return self.pipes.by("mains", Primary).total(self.pipes.stored_heat())


class PrimaryPipes(Pipes):
    kind = "primary.pipes"

    share, loss = constant(), constant()
    """Of its mains' volume; and its resistance, against the drop over the flow squared."""
    carries = constant()
    """Its design flow [m³/s]."""


class Mains(Table):
    """A stretch of the mains, from one row's tee to the next. The rows' pipes hold its water."""

    kind = "main"
    ports = {"link": Port()}

    loss = constant()


class Taps(Table):
    """Two nodes across which some mains must keep up the pressure."""

    kind = "tap"


@kernel(Stage.RESTRICT)
def cut_ring(main: Mains, link: Links, section: Sections, next_section: Sections) -> None:
    """A shut section takes the stretches on both sides of its rows out of a ring."""
    link.shut = link.closed = section.position == 0 or next_section.position == 0


@kernel(Stage.METER)
def meter_tap(tap: Taps, high: Nodes, low: Nodes, mains: Primary) -> None:
    """The mains' `dp` [Pa] is the least that any tap with water has."""
    if not high.cut_off:
        mains.dp = min(mains.dp, max(high.pressure - low.pressure, 0.0))


@kernel(Stage.METER)
def meter(primary: Primary, supply_pipe: Links) -> None:
    """Take the flow [m³/s] to the loads. With all of those shut off, `dp` is the last head."""
    primary.flow = supply_pipe.flow
    primary.dp = primary.head if primary.dp == math.inf else primary.dp


@kernel(Stage.METER)
def meter_head(primary: Primary, suction: Nodes, discharge: Nodes) -> None:
    """Take the pumps' head [Pa]."""
    primary.head = max(discharge.pressure - suction.pressure, 0.0)


@kernel(Stage.METER)
def count_pump_heat(pump: Equipment, warms: Primary) -> None:
    """A pump between the chillers and the supply keeps that a little above their set point."""
    warms.pump_heat += pump.power


@kernel(Stage.INFLOW)
def take_temperatures(primary: Primary, supply_pipe: Links, return_pipe: Links) -> None:
    """Take the temperatures [°C] at the plant's ends of the two trunks."""
    primary.supply_temp, primary.return_temp = supply_pipe.entering_temp, return_pipe.leaving_temp
    primary.cooling = 0.0


@kernel(Stage.INFLOW)
def count_standing_loss(pipe: PrimaryPipes, mains: Primary) -> None:
    """Add up what its pipes lose [W]."""
    mains.cooling += pipe.cooling


@kernel(Stage.SETTLE)
def hold_ceiling(primary: Primary, supply_trunk: PrimaryPipes, supply_pipe: Links) -> None:
    """A plant that is short of cooling starts at its set point all the same, and then warms."""
    capacity_rate = max(supply_pipe.flow, 0.0) * supply_pipe.rho_cp
    ceiling = primary.ceiling + primary.pump_heat / (capacity_rate + TINY)
    primary.excess = over = max(primary.supply_temp - ceiling, 0.0)
    primary.shortfall = over * capacity_rate
    shift(supply_trunk, -over)


@kernel(Stage.STATUS)
def gauge_heat(primary: Primary, supply_pipe: Links) -> None:
    """Find the heat [W] that a meter on the trunks would show."""
    primary.heat = primary.flow * supply_pipe.rho_cp * (primary.return_temp - primary.supply_temp)
