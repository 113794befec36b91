"""Sources and sinks: the boundaries between which a part of a plant runs on its own.

Both lead to one node outside the part, from which its pressures are counted. Each passes a set
`flow` at whatever pressure that takes or, if it has none, holds its `pressure` at whatever flow.
Whatever leaves the part is gone, and whatever enters has its boundary's `temp`.
"""

from __future__ import annotations

import math

from plant.base.arrays import Array
from plant.base.kernels import Real, Stage, kernel
from plant.solver.graph import Graph
from plant.solver.network import Links
from plant.solver.records import Port, Table, constant, state

_OUTSIDE = ".outside"


class Boundaries(Table):
    ports = {"link": Port(regulates=True, holds=True)}

    flow, pressure, temp = state(math.nan), state(), state()
    inward = constant(1.0)
    """1 if its link points into the part, and -1 if out of it."""

    def impose(self, temp: Real, flow: Real = math.nan, pressure: Real = 0.0) -> None:
        """Set `temp` [°C], and a `flow` [m³/s] that is not negative or else a `pressure` [Pa]."""
        self.temp, self.flow, self.pressure = temp, flow, pressure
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
    link.set_flow = -1.0 if math.isnan(boundary.flow) else boundary.flow
    link.min_dp, link.max_dp = -math.inf, math.inf
    link.head, link.leaving_temp = boundary.inward * boundary.pressure, boundary.temp
