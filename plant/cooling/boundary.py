"""Sources and sinks: the boundaries between which a part of a plant runs on its own.

Both lead to one node outside the part, from which its pressures are counted. Each passes a set
`flow` at whatever pressure that takes or, if it has none, holds its `pressure` at whatever flow.
Whatever leaves the part is gone, and whatever enters has its boundary's `temp`.
"""

from __future__ import annotations

import math

import numpy as np

from plant.base.arrays import Array
from plant.base.kernels import Real, Stage, kernel
from plant.base.spec import AUTO, Spec, key
from plant.base.units import FLOW, PRESSURE, TEMPERATURE
from plant.equipment import Equipment, Point, measurement
from plant.solver.graph import Graph
from plant.solver.network import Links
from plant.solver.records import Port, constant, state

_OUTSIDE = ".outside"


class BoundarySpec(Spec):
    """Where water enters or leaves a part of a plant that is tested alone.

    Each key may follow a trend log instead, as in `temp: {file: run.csv, column: inlet}`.
    """

    flow: float | None = key(None, "Without this, it holds its pressure.", FLOW, "0 L/s", "50 m3/s")
    pressure: float = key("0 kPa", "If it has no flow.", PRESSURE, "0 kPa", "5000 kPa")
    temp: float | None = key(
        AUTO, "Of what enters. Auto: the loop's supply_temp.", TEMPERATURE, "-30 degC", "95 degC"
    )


class Boundaries(Equipment):
    removes_heat = True
    points = (
        Point(
            "flow", "measurement", FLOW, "Water flow; negative if it is the other way", -1e9, 1e9
        ),
        measurement("temp", TEMPERATURE, "Water that passes"),
    )

    spec = BoundarySpec
    ports = {"link": Port(regulates=True, holds=True)}

    set_flow, pressure, outside_temp = state(math.nan), state(), state()
    flow, temp = state(), state()
    inward = constant(1.0)
    """1 if its link points into the part, and -1 if out of it."""

    def size(self) -> None:
        self.p.fill("temp", self.related("link").entering_temp)
        self.set_flow, self.pressure, self.outside_temp = self.p.flow, self.p.pressure, self.p.temp

    def inflow(self) -> Array:
        """What each is set to bring in [m³/s], or 0 if it holds a pressure."""
        return np.nan_to_num(self.set_flow)

    def impose(self, temp: Real, flow: Real = math.nan, pressure: Real = 0.0) -> None:
        """Set `temp` [°C], and a `flow` [m³/s] that is not negative or else a `pressure` [Pa]."""
        self.outside_temp, self.set_flow, self.pressure = temp, flow, pressure
        self.data.run(hold_boundary)

    def received_temp(self) -> Array:
        """The mean temperature [°C] of the water that left the part by each, in the last step."""
        return self.related("link").entering_temp


class Sources(Boundaries):
    """Its flow is into the part."""

    kind = "source"


class Sinks(Boundaries):
    """Its flow is out of the part."""

    kind = "sink"
    inward = constant(-1.0)


def add_boundaries(graph: Graph, inlet: str, outlet: str) -> None:
    """Put a source at the node `inlet`, and a sink at `outlet`."""
    graph.add(Sources, f"{inlet}_source", link=(_OUTSIDE, inlet))
    graph.add(Sinks, f"{outlet}_sink", link=(outlet, _OUTSIDE))
    others = (node for node in graph.references if node not in (_OUTSIDE, inlet, outlet))
    graph.references = [_OUTSIDE, *others]


@kernel(Stage.ACTUATE)
def hold_boundary(boundary: Boundaries, link: Links) -> None:
    """Hold the flow [m³/s] or the pressure [Pa], and the temperature [°C] of what enters."""
    link.set_flow = -1.0 if math.isnan(boundary.set_flow) else boundary.set_flow
    link.min_dp, link.max_dp = -math.inf, math.inf
    link.head, link.leaving_temp = boundary.inward * boundary.pressure, boundary.outside_temp


@kernel(Stage.INFLOW)
def meter(boundary: Boundaries, link: Links) -> None:
    """Take what passes, and count the heat [W] that it carries out, from 0 °C."""
    inflow = boundary.inward * link.flow
    boundary.flow = link.flow
    boundary.temp = boundary.outside_temp if inflow > 0 else link.entering_temp
    boundary.cooling = -inflow * link.rho_cp * boundary.temp
