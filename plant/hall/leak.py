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
and the rack's pan to the sensor on the row's floor. They stay wet until a reset dries them.
A gallery's loop is as a row's. Nothing senses a leak in the plant.
Limits: a leak is too small to change the flows or carry heat away.
"""

from __future__ import annotations

import math

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array, total
from plant.base.kernels import Stage, kernel
from plant.base.spec import Spec, key
from plant.base.units import FLOW, PRESSURE, SHARE, VOLUME
from plant.cooling.fill import WEIGHT, CoolantFill, Fill
from plant.cooling.primary import Primary
from plant.equipment import Equipment, measurement
from plant.hall.aisle import Aisles
from plant.hall.rack import Racks
from plant.hall.row_loop import RowLoops
from plant.solver.memory import run_stages
from plant.solver.network import Nodes, Steps
from plant.solver.records import Table, constant, state, subtotal

# With no leak, a loop's pressure follows its mean temperature, which takes minutes to move [s].
_FILL_PERIOD = 15.0
TRAYS = ("tray1", "tray2", "tray3", "tray4")
AT_RACKS, AT_ROWS = (*TRAYS, "manifold", "hose"), ("header", "main")


class LeakSpec(Spec):
    """How leaks are sensed, and how far a shut branch drains."""

    tray_sensor: float = key(
        "0.02 L", "Spill that trips a tray's sensor.", VOLUME, "0.001 L", "1000 m3"
    )
    tray_pan: float = key("0.5 L", "What a tray holds before it drips.", VOLUME, "0 L", "1000 m3")
    rack_sensor: float = key(
        "0.1 L", "Spill that trips a rack's sensor.", VOLUME, "0.001 L", "1000 m3"
    )
    rack_pan: float = key("20 L", "What a rack's pan holds.", VOLUME, "0 L", "1000 m3")
    floor_sensor: float = key(
        "5 L", "Spill that trips a row's sensor.", VOLUME, "0.001 L", "1000 m3"
    )
    drain_share: float = key(
        "10%", "Of a sealed branch, what runs out. A vented one gives 100%.", SHARE, "0%", "100%"
    )


class Spots(Table):
    """The leaks at one kind of place: their rate [m³/s], and what has come of them [m³]."""

    rate, spilled, puddle, drained = (state() for _ in range(4))
    trapped = constant()
    """What is behind it once its `node` is cut off [m³]."""
    shut, pumped, usual_pumped = constant(False), constant(), constant()
    """Whether it is cut off, and the pressure [Pa] that pumps add there, now and usually."""


class TraySpots(Spots):
    """Each tray has a sensor and a pan of its own."""


class RackSpots(Spots):
    """These drip into the rack's pan."""


def _spots(name: str, base: type[Spots]) -> type[Spots]:
    kind = type(f"{name.title()}Spots", (base,), {"kind": f"leaks.{name}", "__module__": __name__})
    globals()[kind.__name__] = kind  # so that it can be pickled
    return kind


SPOTS = {
    **{name: _spots(name, TraySpots) for name in TRAYS},
    **{name: _spots(name, RackSpots) for name in ("manifold", "hose")},
    **{name: _spots(name, Spots) for name in (*AT_ROWS, "plant")},
}


class Leaks(Equipment):
    kind = "leaks"
    section = "leaks"
    one_per = "plant"
    points = (
        measurement("flow", FLOW, "All that is leaking. A real plant has no such meter"),
        measurement("lowest_pressure", PRESSURE, "Of any coolant loop"),
    )

    spec = LeakSpec
    flow, lowest_pressure = subtotal(Stage.SWELL), subtotal(Stage.STATUS, math.inf)
    checked_at = state()
    """When the loops' pressures were last brought up to date [s]."""
    fed_at = state(-math.inf)
    """When a loop last fed a leak at over a twentieth of its rate [s]."""

    def spots(self) -> dict[str, Spots]:
        """Each kind of place, by its name."""
        return {name: self.data[kind] for name, kind in SPOTS.items()}

    def spilled(self) -> Array:
        """All that has leaked [m³] in each plant."""
        return sum((total(spot.spilled) for spot in self.spots().values()), self.zeros())

    def look_for_holes(self, plants: slice) -> None:
        """Run leaks only in those of these plants that have one, or a branch to refill."""
        views = (spot.views for spot in self.spots().values())
        holes = ((view["rate"][plants] + view["drained"][plants]).any(axis=1) for view in views)
        self.data[Steps].views["leaking"][plants, 0] = np.logical_or.reduce(list(holes))

    def dry(self, racks: Array, rows: Array) -> None:
        """Mop up in the marked racks and rows."""
        for spot in self.spots().values():
            dried = spot.by("rack", Racks).spread(racks, False)
            spot.puddle = spot.puddle * ~spot.by("aisle", Aisles).spread(rows, dried)
        self.data.run(Stage.COLLECT)


@kernel(Stage.FINISH)
def keep_loops_full(leaks: Leaks, step: Steps) -> None:
    """Follow the loops' pressures: at every step while anything leaks, and otherwise seldom."""
    due = (np.floor(leaks.checked_at / _FILL_PERIOD + INSTANT) + 1) * _FILL_PERIOD - INSTANT
    if step.leaking or leaks.flow > 0 or step.now >= due:
        step.fill_time, leaks.checked_at = step.now - leaks.checked_at, step.now
        run_stages(step, Stage.SWELL, Stage.PRESSURISE)


@kernel(Stage.SWELL)
def run_leaks(step: Steps) -> None:
    """Most plants have no leak, and need not look at every place where one could be."""
    if step.leaking:
        run_stages(step, Stage.EXPOSE, Stage.COLLECT)


@kernel(Stage.EXPOSE)
def find_shut(spot: Spots, node: Nodes) -> None:
    """See whether valves have cut it off from its loop."""
    spot.shut = node.cut_off


@kernel(Stage.EXPOSE)
def take_mains_pressure(spot: Spots, primary: Primary) -> None:
    """Ahead of the racks' valves, the distribution pumps add their pressure."""
    spot.pumped, spot.usual_pumped = primary.dp, primary.p.dp_setpoint


@kernel(Stage.EXPOSE)
def take_header_pressure(spot: Spots, secondary: RowLoops) -> None:
    """In a row's header, the CDUs' pumps add their pressure [Pa]."""
    spot.pumped, spot.usual_pumped = secondary.dp, secondary.p.dp_setpoint


@kernel(Stage.LEAK)
def leak(spot: Spots, fill: Fill, leaks: Leaks, step: Steps) -> None:
    """Run from the loop or, once shut off, from what is trapped."""
    if spot.rate + spot.drained == 0:
        return
    usual, hole = fill.p.pressure + spot.usual_pumped, spot.rate * step.dt
    if spot.shut:
        room = leaks.p.drain_share * spot.trapped + TINY
        left = max(room - spot.drained, 0.0)
        spilt = min(hole * math.sqrt(WEIGHT * left / room / usual), left)
        spot.drained += spilt
    else:
        spilt = hole * math.sqrt((fill.pressure + spot.pumped) / usual)
        spilt = min(spilt, max(fill.liquid + fill.p.drains, 0.0))
        if spilt > 0.05 * hole:
            leaks.fed_at = step.now
        # A branch that is opened again refills from its loop.
        fill.lost, fill.liquid = fill.lost + spilt + spot.drained, fill.liquid - spilt
        spot.drained = 0.0
    spot.spilled, spot.puddle = spot.spilled + spilt, spot.puddle + spilt
    leaks.flow += spilt / step.dt


@kernel(Stage.COLLECT)
def wet_tray(spot: TraySpots, rack: Racks, leaks: Leaks) -> None:
    """Wet the tray's sensor, and overflow its pan."""
    rack.tray_leaks += spot.puddle >= leaks.p.tray_sensor
    rack.in_pan += max(spot.puddle - leaks.p.tray_pan, 0.0)


@kernel(Stage.COLLECT)
def drip(spot: RackSpots, rack: Racks) -> None:
    """Drip into the rack's pan."""
    rack.in_pan += spot.puddle


@kernel(Stage.COLLECT)
def wet_rack(rack: Racks, aisle: Aisles, leaks: Leaks) -> None:
    """Wet the rack's sensor, and overflow its pan."""
    rack.leak = rack.in_pan >= leaks.p.rack_sensor
    aisle.on_floor += max(rack.in_pan - leaks.p.rack_pan, 0.0)


@kernel(Stage.COLLECT)
def spill(spot: Spots, aisle: Aisles) -> None:
    """A header or a main spills straight onto the floor."""
    aisle.on_floor += spot.puddle


@kernel(Stage.COLLECT)
def wet_floor(aisle: Aisles, leaks: Leaks) -> None:
    """Wet the sensor on the row's floor."""
    aisle.leak = aisle.on_floor >= leaks.p.floor_sensor


@kernel(Stage.STATUS)
def gauge_pressure(fill: CoolantFill, leaks: Leaks) -> None:
    """Count a coolant loop in the lowest pressure [Pa]."""
    leaks.lowest_pressure = min(leaks.lowest_pressure, fill.pressure)


@kernel(Stage.TOTAL)
def show_no_coolant(leaks: Leaks) -> None:
    """With no coolant loop there is no such pressure."""
    if leaks.lowest_pressure == math.inf:
        leaks.lowest_pressure = math.nan
