"""EPANET solves the same pumps, pipes and valves, laid out as the real out-and-back network."""

import numpy as np
import pytest
import wntr

from plant.cooling.primary import Mains
from scenarios.engine.ensemble import Ensemble
from tests.cases import case

RHO_G, DIAMETER = 1000 * 9.80665, 0.2
SITE = {
    "layout.rows": 5,
    "layout.racks_per_row": 3,
    "chillers.capacity": "1200 kW",
    "primary.volume": "12 m3",
    "pumps.count": 3,
    "overrides.A02*.rack.power": "100 kW",
}


def minor_loss(resistance):
    """EPANET's K for a loss [Pa] of resistance × flow²."""
    return 2 * resistance * (np.pi * DIAMETER**2 / 4) ** 2 / 1000


def epanet(plant, folder, shut=frozenset()):
    pumps, mains = plant.pumps, plant.data[Mains].related("link").resistance[0]
    trunk, _, header = plant.primary.pipes.related("link").resistance[0, :3]
    network = wntr.network.WaterNetworkModel()
    network.options.hydraulic.accuracy = 1e-6
    network.options.hydraulic.trials = 500
    network.add_reservoir("tanks", 100.0)

    def pipe(start, end, resistance):
        for node in {start, end} - set(network.node_name_list):
            network.add_junction(node)
        network.add_pipe(f"{start}-{end}", start, end, 0.01, DIAMETER, 150, minor_loss(resistance))

    pipe("head", "s0", trunk / 2)
    pipe("r0", "tanks", trunk / 2)
    if plant.primary.p.ring.any() and (last := plant.layout.rows) not in shut:
        pipe("s0", f"s{last}", mains[-1] / 2)
        pipe(f"r{last}", "r0", mains[-1] / 2)
    for index in np.flatnonzero(pumps.speed[0]):
        flow, head = pumps.p.flow[0, index], pumps.p.head[0, index] / RHO_G
        network.add_curve(
            f"c{index}", "HEAD", [(0, 1.25 * head), (flow, head), (2 * flow, 0.25 * head)]
        )
        network.add_pump(f"p{index}", "tanks", "head", "HEAD", f"c{index}", pumps.speed[0, index])

    def branches(cdus, coils):
        return np.column_stack((cdus.reshape(plant.layout.rows, -1), coils[0]))

    set_flows = branches(plant.valves.position * plant.valves.p.max_flow, plant.aisles.p.water_flow)
    resistances = branches(plant.cdus.p.resistance, plant.aisles.p.resistance)
    for row, flows in enumerate(set_flows, 1):
        if not {row - 1, row} & shut:
            pipe(f"s{row - 1}", f"s{row}", mains[row - 1] / 2)
            pipe(f"r{row}", f"r{row - 1}", mains[row - 1] / 2)
        if row in shut:
            continue
        pipe(f"s{row}", f"in{row}", header / 2)
        pipe(f"out{row}", f"r{row}", header / 2)
        for branch in np.flatnonzero(flows):
            name = f"{row}.{branch}"
            pipe(f"in{row}", f"a{name}", 0.0)
            pipe(f"b{name}", f"out{row}", resistances[row - 1, branch])
            # Fully open, it passes its set flow at 5 psi. EPANET's own valve needs no pressure at
            # all.
            pipe(f"v{name}", f"b{name}", 34473.8 / flows[branch] ** 2)
            network.add_valve(name, f"a{name}", f"v{name}", DIAMETER, "FCV", 0.0, flows[branch])
    solved = wntr.sim.EpanetSimulator(network).run_sim(str(folder / "net"), convergence_error=True)
    return solved.link["flowrate"].iloc[0], solved.node["head"].iloc[0].astype(float) * RHO_G


def write(target, value):
    return {"do": "write", "target": target, "value": value}


@pytest.mark.parametrize(
    ("events", "starved"),
    [
        ([], "none"),
        ([write("A03*.valve.shutoff", 1), write("A011.valve.flow_setpoint", "150 L/min")], "none"),
        ([write("*.pump*.speed_setpoint", "64%")], "some"),
        ([{"do": "fail", "target": "A.pump0[12]"}, write("*.pump*.speed_setpoint", "80%")], "all"),
        (
            [write(f"A.pump0{n}.speed_setpoint", f"{s}%") for n, s in ((1, 70), (2, 66), (3, 30))],
            "some",
        ),
    ],
    ids=["design", "a row shut", "slow pumps", "two pumps lost", "unequal speeds"],
)
def test_flows_and_pressures_agree_with_epanet(events, starved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ensemble = Ensemble([case(*events, set=SITE | {"controllers.cdu_temperature.enabled": False})])
    ensemble.advance(150)
    plant = ensemble.plant
    flow, pressure = epanet(plant, tmp_path)

    short = (plant.valves.flow < 0.999 * plant.valves.position * plant.valves.p.max_flow).mean()
    assert starved == ("none" if short == 0 else "all" if short == 1 else "some")
    for index, ours in enumerate(plant.valves.flow[0]):
        name = f"{index // 3 + 1}.{index % 3}"
        assert ours == pytest.approx(flow.get(name, 0.0), rel=0.002)
        if ours:
            across = pressure[f"a{name}"] - pressure[f"b{name}"]
            assert plant.valves.dp[0, index] == pytest.approx(across, rel=0.002)
    coils = [flow[f"{row}.3"] for row in range(1, 6)]
    assert plant.aisles.coil_flow[0] == pytest.approx(coils, rel=0.002)
    pumps = [flow.get(f"p{index}", 0.0) for index in range(3)]
    assert plant.pumps.flow[0] == pytest.approx(pumps, rel=0.002, abs=1e-7)
    assert plant.primary.head.item() == pytest.approx(
        pressure["head"] - pressure["tanks"], rel=0.002
    )
    assert plant.primary.dp.item() == pytest.approx(pressure["s5"] - pressure["r5"], rel=0.002)


@pytest.mark.parametrize("speed", ["75%", "44%"])
@pytest.mark.parametrize("section", [0, 1, 2, 3, 4])
def test_a_ring_with_any_one_section_shut_agrees_with_epanet(section, speed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = SITE | {"layout.rows": 8, "primary.ring": True, "primary.main_drop": "150 kPa"}
    changes |= {"controllers.cdu_temperature.enabled": False, "sections.stroke_time": "5 s"}
    events = [write(f"A.section0{section}.shutoff", 1)] * bool(section)
    ensemble = Ensemble([case(*events, write("*.pump*.speed_setpoint", speed), set=changes)])
    ensemble.advance(20)
    plant = ensemble.plant
    flow, pressure = epanet(plant, tmp_path, {2 * section - 1, 2 * section} if section else set())

    flowing = plant.valves.flow[0] > 0
    assert flowing.sum() == (18 if section else 24)
    starved = plant.valves.dp[0, flowing] < plant.valves.p.min_dp[0, 0]
    assert starved.any() == (speed != "75%")
    for index in np.flatnonzero(flowing):
        name = f"{index // 3 + 1}.{index % 3}"
        assert plant.valves.flow[0, index] == pytest.approx(flow[name], rel=0.002)
        across = pressure[f"a{name}"] - pressure[f"b{name}"]
        assert plant.valves.dp[0, index] == pytest.approx(across, rel=0.004)
