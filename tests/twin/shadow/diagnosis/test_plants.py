"""Sites with `plant`: the balances come from their graphs."""

import re

import numpy as np
import pytest

import twin
from plant.graph.streams import Network
from scenarios.engine.ensemble import Ensemble
from tests.cases import case
from tests.twin import hidden_plants
from tests.twin.shadow.diagnosis import plants
from tests.twin.shadow.diagnosis.buildings import watch
from twin.calibration.drive import Reader
from twin.shadow.diagnosis.coverage import hold
from twin.shadow.diagnosis.evidence import Evidence
from twin.shadow.diagnosis.follower import Follower
from twin.shadow.diagnosis.history import History
from twin.shadow.diagnosis.water import Water


def run(name, events, more=(), hours=0.2):
    globs = (*plants.MAPS[name], *more)
    log = hidden_plants.record(name, hidden_plants.NOISY, events, hours, 60, 0, globs)
    return watch(twin.load_site(name), *log)


def watched(*arguments, **options):
    return run(*arguments, **options)[1]


def test_an_exchanger_a_pump_a_crah_and_a_cdu_are_each_found_with_their_size():
    worn = {"WSE": 50, "CHWP-1": 15, "CRAH-3": 50, "CDU-1": 50}
    events = [{"do": "degrade", "target": name, "by": f"{by}%"} for name, by in worn.items()]
    events += [{"do": "weather", "dry_bulb": "12 degC", "wet_bulb": "8 degC"}]
    more = ("WSE.cold_flow", "WSE.entering_temp")
    found = {each.equipment: each for _, each in watched("colo", events, more)}
    kinds = {name: each.kind for name, each in found.items()}
    # With plates to spare, its loss shows as under 1 K in its water's rise, and in nothing else.
    assert kinds.pop("CDU-1") == "fouled_cdu"
    assert found["CDU-1"].cannot_tell == (
        "a wrong reading of CDU-1 water valve's temperature rise",
    )
    assert kinds == {"WSE": "fouled_exchanger", "CHWP-1": "worn_pump", "CRAH-3": "fouled_coil"}
    for name in ("WSE", "CRAH-3", "CDU-1"):
        size = re.match(rf"{name} has lost (\d+)% of its rated UA, since", found[name].message)[1]
        assert float(size) == pytest.approx(worn[name], rel=0.1)


def test_a_chiller_whose_sensor_reads_warm_is_not_also_said_to_hold_warm_water():
    misread = {"do": "sensor_fault", "target": "CH-1.leaving_temp", "kind": "offset"}
    events = [{"do": "load", "value": "30%"}, misread | {"at": "8 min", "value": "2 K"}]
    events += [{"do": "weather", "dry_bulb": "16 degC", "wet_bulb": "12 degC"}]
    ((_, finding),) = watched("two-loops", events, hours=0.3)
    assert (finding.point, finding.kind) == ("CH-1.leaving_temp", "drifting_sensor")


def test_an_error_that_a_kind_shares_is_at_their_loop_and_lost_pressure_is_a_finding():
    misread = {"do": "sensor_fault", "target": "CH-*.leaving_temp", "kind": "offset"}
    fouled = {"do": "degrade", "target": "FW-*", "by": "65%"}
    diagnosis, _ = run("two-loops", [misread | {"value": "2 K"}, fouled], hours=0.35)
    assert {(each.equipment, each.kind) for each in diagnosis.findings} == {("chw", "unexplained")}
    pressure, sensors = sorted(each.message for each in diagnosis.findings)[::-1]
    assert re.match(r"chw is \d\d% short of its pressure with its pumps flat out", pressure)
    assert re.match(
        r"Each chiller of chw reads its leaving temperature (1.9|2.[01]) K high", sensors
    )


def test_one_hall_may_idle_while_the_others_are_busy():
    idle = {"do": "load", "target": "A0*", "value": "25%"}
    assert watched("central", [idle], ("ENT.room.cold_temp",), hours=0.6) == []


def test_a_branchs_meter_is_found_by_its_junction():
    misread = {"do": "sensor_fault", "target": "TO-AI.flow", "kind": "offset", "value": "-30 L/s"}
    ((_, finding),) = watched("central", [misread])
    assert "TO-AI's flow" in finding.message


def test_streams_with_no_sensor_are_those_of_the_building_and_not_of_the_model():
    site, load = twin.load_site("central"), {"do": "load", "value": "60%"}
    real = Ensemble([case(load, site="central", duration="1 s")]).plant
    rows = hidden_plants.rows_of(site, ("cw.flow", "chw.flow", "?CH-?.flow", "cw.return_temp"))
    values = Reader(site.points, [row.point for row in rows]).read(real)[0]
    model = Follower.steady(site).plant
    with np.errstate(all="ignore"):
        seen = hold(Evidence(site, rows, History(len(rows))), model, values)
        water = Water(seen, Network(site.points.graph))
    assert model.primary.flow[0, 0] > 1.2 * real.primary.flow[0, 0]
    assert water.through("pump").flow.mean[0, 2:5] == pytest.approx(real.pumps.flow[0, 2:5])
    tank = water.flows.flow.of(water.network.link("tank"))
    assert tank.mean == pytest.approx(real.tanks.flow, abs=1e-4)
    assert water.through("tower").entering.mean[0] == pytest.approx(real.primary.return_temp[0, 1])
    assert not water.through("crah").flow.known.any()
