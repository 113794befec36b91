"""Small plants made straight from a graph, and random networks with their twins in EPANET."""

from types import SimpleNamespace

import numpy as np
import wntr

from plant.base.kernels import Stage
from plant.base.log import Log
from plant.cooling.boundary import Sources, add_boundaries
from plant.cooling.pipe import Pipes
from plant.solver.data import Data
from plant.solver.graph import Graph
from plant.solver.model import Model
from plant.solver.network import Links, Nodes
from plant.solver.records import Port

RHO_CP, RHO_G, DIAMETER = 4.18e6, 1000 * 9.80665, 0.1
AREA = np.pi * DIAMETER**2 / 4
MIN_DP = 3e4
# EPANET turns a minor loss into head by 0.02517, for 8 / (π² g) in feet, which is 0.09% more.
ROUNDED_CONSTANT = 8 / (np.pi**2 * 9.80665 / 0.3048) / 0.02517


def built(graph):
    data = Data([Model(graph)], 1, Log([""]))
    data[Links].rho_cp = RHO_CP
    return data


def step(data, dt=1.0):
    data.step.dt = dt
    data.run_through(Stage.ACTUATE, Stage.TICK)


def between_boundaries(kind, flow):
    """One unit, with a source ahead of it and a sink behind it."""
    graph = Graph()
    add_boundaries(graph, "in", "out")
    graph.add(kind, "unit", link=("in", "out"))
    data = built(graph)
    data[Sources].set_flow = flow
    return data


def random_links(seed):
    """A meshed network. Node 0 is the reference, which pumps draw from and outlets return to.

    A spanning tree of open pipes reaches every node, so that each has a pressure. Pipes point
    either way, so about half of them run backwards.
    """
    rng, links = np.random.default_rng(seed), []
    count = int(rng.integers(4, 25))

    def add(kind, start, end, **more):
        resistance, volume = 10 ** rng.uniform(7, 9), rng.uniform(0.3, 3)
        plain = {"resistance": resistance, "volume": volume, "head": 0.0, "set_flow": 0.0}
        links.append(SimpleNamespace(kind=kind, start=int(start), end=int(end), **plain | more))

    for node in range(2, count + 1):
        add("pipe", *rng.permutation([node, rng.integers(1, node)]))
    for _ in range(rng.integers(2, count)):
        kind = rng.choice(["pipe", "shut", "check", "regulator"], p=[0.4, 0.2, 0.2, 0.2])
        ends = 1 + rng.choice(count, 2, replace=False)
        add(kind, *ends, set_flow=rng.uniform(0.001, 0.01))
    for node in 1 + rng.choice(count, rng.integers(1, 4), replace=False):
        add("pump", 0, node, head=rng.uniform(1e5, 5e5))
    add("pipe", count, 0)
    for node in 1 + rng.choice(count, rng.integers(0, 4), replace=False):
        add(rng.choice(["pipe", "regulator"]), node, 0, set_flow=rng.uniform(0.001, 0.01))
    return links


def ours(links, from_source=False):
    """Each link with a pipe's volume in series. A pump may draw from a source instead of node 0."""
    graph = Graph(references=["0"])
    for index, link in enumerate(links):
        start = str(link.start)
        if from_source and link.kind == "pump":
            start = f"{index}.fed"
            graph.add(Sources, f"{index}.source", link=("0", start))
        port = Port(one_way=link.kind not in ("pipe", "shut"), regulates=link.kind == "regulator")
        graph.link(f"{index}.law", start, f"{index}.middle", port)
        graph.add(Pipes, f"{index}.pipe", link=(f"{index}.middle", str(link.end)))
    data = built(graph)
    data[Pipes].hold(np.array([[link.volume for link in links]]))
    set_laws(data, links)
    return data


def set_laws(data, links):
    records = data[Links].of_member(0)[0]
    for index, link in enumerate(links):
        own = records[data.model.place[f"{index}.law"]]
        own["resistance"], own["head"], own["shut"] = (
            link.resistance,
            link.head,
            link.kind == "shut",
        )
        own["set_flow"], own["min_dp"], own["max_dp"] = link.set_flow, MIN_DP, np.inf


def read(data, kind, field, names):
    return getattr(data[kind], field)[0, [data.model.place[name] for name in names]]


def flows(data, links):
    return read(data, Links, "flow", [f"{index}.law" for index in range(len(links))])


def node_names(links):
    return [str(node) for node in range(1, 1 + max(max(k.start, k.end) for k in links))]


def epanet(links, folder, seconds=0, every=1):
    """Its flows, its pressures, and the share at each node that has come through a pump."""
    network = wntr.network.WaterNetworkModel()
    options = network.options
    options.hydraulic.accuracy, options.hydraulic.trials = 1e-7, 1000
    options.time.duration, options.time.hydraulic_timestep = seconds, every
    options.time.quality_timestep = options.time.report_timestep = every
    options.quality.parameter, options.quality.trace_node = "TRACE", "source"
    options.quality.tolerance = 1e-4
    for name in ("0", "source"):
        network.add_reservoir(name, 100.0)
    for name in node_names(links):
        network.add_junction(name)
    for index, link in enumerate(links):
        start, name, resistance = str(link.start), str(index), link.resistance
        if link.kind in ("check", "regulator"):
            # A pipe with a check valve starts with no water in EPANET's tracer, so keep it short.
            network.add_junction(checked := f"{index}c")
            network.add_pipe(checked, start, checked, 1e-3, DIAMETER, 1e6, check_valve=True)
            start = checked
        if link.kind in ("pump", "regulator"):
            network.add_junction(start := f"{index}m")
        if link.kind == "pump":
            # A curve with a hundredth of the resistance, and a pipe with the rest.
            most = np.sqrt(link.head / (0.01 * resistance))
            curve = [(q * most, link.head * (1 - q**2) / RHO_G) for q in (0, 0.05, 0.5)]
            network.add_curve(name, "HEAD", curve)
            network.add_pump(f"{index}p", "source", start, "HEAD", name)
            resistance *= 0.99
        elif link.kind == "regulator":
            # EPANET's own valve needs no pressure at all.
            network.add_valve(f"{index}v", checked, start, DIAMETER, "FCV", 0.0, link.set_flow)
            resistance += MIN_DP / link.set_flow**2
        # So smooth a pipe loses nothing but its minor loss.
        network.add_pipe(
            *(name, start, str(link.end), link.volume / AREA, DIAMETER, 1e6),
            minor_loss=2 * resistance * AREA**2 / 1000 * ROUNDED_CONSTANT,
            initial_status="CLOSED" if link.kind == "shut" else "OPEN",
        )
    solved = wntr.sim.EpanetSimulator(network).run_sim(str(folder / "net"), convergence_error=True)
    flow = solved.link["flowrate"].iloc[0][[str(index) for index in range(len(links))]]
    head, quality = (solved.node[each][node_names(links)] for each in ("head", "quality"))
    return flow.to_numpy(float), (head.iloc[0].to_numpy(float) - 100) * RHO_G, quality.to_numpy()


def pressures(data, links):
    return read(data, Nodes, "pressure", node_names(links))
