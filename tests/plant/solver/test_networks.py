"""Flows and heat on any network, against EPANET and against conservation."""

import numpy as np
import pytest

from plant.base.errors import InputError
from plant.cooling.boundary import Sources
from plant.cooling.pipe import Pipes
from plant.solver.graph import Graph
from plant.solver.model import Model
from plant.solver.network import Links, Nodes
from plant.solver.records import Port
from tests.plant.solver import networks
from tests.plant.solver.networks import between_boundaries, epanet, flows, ours, random_links, step


def seeds(quick):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.long) for n in range(quick, 200))]


@pytest.mark.parametrize("seed", seeds(8))
def test_flows_and_pressures_agree_with_epanet(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = ours(links := random_links(seed))
    data.solve_flows()
    flow, pressure, _ = epanet(links, tmp_path)
    # Each within 0.5% of itself, or of a hundredth of the largest.
    assert flows(data, links) == pytest.approx(flow, rel=0.005, abs=5e-5 * np.abs(flow).max())
    found = networks.pressures(data, links)
    assert found == pytest.approx(pressure, rel=0.005, abs=5e-5 * pressure.max())


def test_those_networks_have_reversals_and_valves_in_every_state():
    seen = set()
    for seed in range(8):
        data = ours(links := random_links(seed))
        data.solve_flows()
        for link, flow in zip(links, flows(data, links), strict=True):
            holds = link.kind == "regulator" and flow == link.set_flow
            seen.add((link.kind, "holds" if holds else np.sign(flow)))
    assert seen >= {
        *(("pipe", -1), ("pipe", 1), ("shut", 0), ("check", 0), ("check", 1), ("pump", 1)),
        *(("regulator", 0), ("regulator", 1), ("regulator", "holds")),
    }


def mean_arrival(shares):
    """The time by which a front has arrived, averaged over all its paths: the area above it."""
    return (1 - shares).sum(axis=0)


@pytest.mark.parametrize("seed", seeds(2))
def test_a_front_arrives_when_epanets_tracer_does(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, seconds = ours(links := random_links(seed), from_source=True), 1500
    data[Sources].outside_temp = 1.0
    places = [data.model.place[name] for name in networks.node_names(links)]
    shares = []
    for _ in range(seconds):
        step(data)
        shares.append(data[Nodes].temp[0, places])
    theirs = epanet(links, tmp_path, seconds)[2][1:] / 100
    reached = theirs[-1] > 0.5
    assert reached.any()
    # EPANET moves its water a whole second at a time.
    expected = mean_arrival(theirs)[reached]
    assert mean_arrival(np.array(shares))[reached] == pytest.approx(expected, rel=0.02, abs=1)


@pytest.mark.parametrize("seed", seeds(12))
def test_heat_and_water_are_conserved_as_valves_and_pumps_change(seed):
    """Any link may now shut, so that parts of the network float, or stand still."""
    rng, data = np.random.default_rng(seed), ours(links := random_links(seed))
    pipes, every = data[Pipes], data[Links]
    pipes.settle(rng.uniform(10, 50, pipes.shape))
    before, kinds = (pipes.volume * pipes.mean_temp).sum(), [link.kind for link in links]
    for _ in range(25):
        for link, kind in zip(links, kinds, strict=True):
            link.kind = "shut" if rng.random() < 0.15 else kind
            link.head = rng.choice([0, 10, 1e5, 4e5]) if kind == "pump" else 0.0
            link.set_flow = rng.choice([0, 1e-6, 0.002, 0.01])
        networks.set_laws(data, links)
        for _ in range(4):
            step(data)
        surplus = np.bincount(every.end[0], every.flow[0], data[Nodes].shape[1])
        surplus -= np.bincount(every.start[0], every.flow[0], len(surplus))
        assert np.abs(surplus).max() < 1e-9
        assert not (every.flow * every.one_way < 0).any() and not every.flow[every.shut].any()
    assert (pipes.volume * pipes.mean_temp).sum() == pytest.approx(before, rel=1e-8)
    assert 10 <= pipes.temps.min() <= pipes.temps.max() <= 50


def test_a_pipes_delay_follows_a_changing_flow():
    data, passed = between_boundaries(Pipes, 0.0), 0.0
    data[Pipes].hold(np.ones((1, 1)))
    data[Sources].outside_temp = 1.0
    for share in np.random.default_rng(1).choice([0.0, 0.003, 0.02, 0.11], 60):
        data[Sources].set_flow = share
        step(data)
        if share and (passed + share < 1 or passed > 1):
            leaving = data[Pipes].related("link").leaving_temp.item()
            assert leaving == pytest.approx(float(passed > 1))
        passed += share
    assert passed > 1.5


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        ([("a", "b", Port(drives=True)), ("b", "a", Port())], "round a circuit that holds none"),
        ([("a", "b", Port()), ("c", "d", Port())], "nothing sets the pressure at c"),
    ],
)
def test_a_graph_that_cannot_be_solved_is_refused(links, cause):
    graph = Graph(references=["a"])
    for index, link in enumerate(links):
        graph.link(f"link {index}", *link)
    with pytest.raises(InputError, match=cause):
        Model(graph)
