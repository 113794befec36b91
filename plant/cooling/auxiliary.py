"""Equipment that the plant need know nothing about: it draws power, and cools or warms the return.

A heat-reuse exchanger, a side-stream filter and a load bank are all of this kind. Each is one
module, named in `plant/standard/spec.py`; `examples/new-equipment/` has one.

Limits: it belongs to a building, not to a row or a rack, and it holds no heat.
"""

from __future__ import annotations

from plant.equipment import Equipment
from plant.solver.graph import Graph
from plant.solver.records import Port


class Auxiliary(Equipment):
    """Its units stand side by side on the water that leaves the hall, and share it equally.

    Give it a kernel of `Stage.PASS` that sets `power` and `cooling` [W], and takes that heat from
    its `link`. Give its section a `feed` if it draws power.
    """

    outdoors = removes_heat = True
    ports = {"link": Port()}

    @classmethod
    def insert(cls, graph: Graph, name: str) -> None:
        first = graph.units[graph.of_kind(cls)[0]].roles
        if "link" in first:
            graph.join(name, link=(first["inlet"], first["outlet"]))
        else:
            graph.join(name, link=graph.splice(".primary.return_trunk.link", f"{name}.outlet"))
