"""Several buildings in one graph."""

import numpy as np
import pytest

from plant.base.kernels import Stage
from plant.base.log import Log
from plant.electrical.power import Power
from plant.graph.kinds import KINDS
from plant.hall.rack import Racks
from plant.solver.data import Data
from plant.solver.graph import Graph
from plant.solver.model import Model
from scenarios.engine.ensemble import Ensemble
from tests.cases import case


def side_by_side(apart):
    """One graph with every building's units under its letter, in the state that they have apart."""
    graph, sources = Graph(), {}
    for letter, data in apart.items():
        own = data.model.graph
        kept = {n: u for n, u in own.units.items() if u.kind.__module__.startswith("plant.")}
        for name, unit in kept.items():
            roles = {role: letter + other for role, other in unit.roles.items() if other in kept}
            sources[graph.add(unit.kind, letter + name, **roles)] = data, name
        graph.ports |= {letter + name: port for name, port in own.ports.items()}
        graph.references += [letter + name for name in own.references]
    together = Data([Model(graph, KINDS)], 1, Log([""]))
    for name, (data, own_name) in sources.items():
        to, of = record(together, name), record(data, own_name)
        # Those of this type are places in a table, which the model has filled in.
        for field in (field for field in to.dtype.names if to.dtype[field] != np.int32):
            to[field] = of[field]
    return together


def record(data, name):
    return data.records(data.model.graph.units[name].kind)[0, data.model.place[name]]


def test_two_unlike_plants_in_one_graph_each_run_as_they_do_alone():
    cases = {"A": case(), "B": case(site="pod", set={"chillers.kind": "water_cooled"})}
    apart = {letter: Ensemble([each]).plant.data for letter, each in cases.items()}
    together = side_by_side(apart)
    together[Power].utility_ok, apart["B"][Power].utility_ok = [True, False], False
    for data in (together, *apart.values()):
        for _ in range(400):
            data.run_through(Stage.CALL, Stage.COMMAND)
            data.step.dt = 0.5
            data.run_through(Stage.ACTUATE, Stage.UPSTREAM)
        data.gauge()

    assert together[Power].on_generator.tolist() == [[False, True]]
    assert together[Racks].shape[1] == sum(each.site.spec.layout.racks for each in cases.values())
    for kind in KINDS:
        for point in kind.points:
            alone = np.hstack([point.read(data[kind]) for data in apart.values()])
            assert point.read(together[kind]) == pytest.approx(alone, rel=1e-6, abs=1e-9), point
