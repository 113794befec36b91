"""Buildings whose like-looking parts are not doing the same: unlike halls, and a shut tank."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import twin
from tests.test_docs import ROOT
from tests.twin import hidden_plants
from tests.twin.calibration.test_any_plant import calibrate
from twin.calibration.drive import DrivenSite, rack_loads
from twin.calibration.parameters import build

METERS = ["chw.supply_temp", "chw.return_temp", "chw.flow"]


def logged(site, events, globs, hours, every):
    log = hidden_plants.record(site, hidden_plants.NOISY, events, hours, every, 0, globs)
    return log.write(Path("logs"))


def test_racks_that_hold_steady_leave_all_of_a_change_to_the_rest():
    keys = {"load_gain": "0%", "load_offset": "50%"}
    plant = build([twin.load_site("row", {"overrides": {"A01[12]": keys}})])
    it, unmetered = np.array([[30e3 + 132e3 * (2 * 0.5 + 6 * 0.9)]]), np.full((1, 8), np.nan)
    assert rack_loads(plant, it, unmetered)[0] == pytest.approx([0.5] * 2 + [0.9] * 6)


def test_a_driven_site_shuts_the_tank_that_the_building_has_shut():
    site = twin.load_site("row", {"tanks.count": 2})
    driven = DrivenSite([site], ["A.it.power", "A.tank02.in_service"], [700e3, 0])
    driven.advance(10)
    assert driven.plant.tanks.in_service.tolist() == [[True, False]]


@pytest.mark.long
def test_a_steady_hall_beside_busy_gpus_bends_no_volume(cli):
    """The load repeats each 30 min, so a pipe five times too large fits it too."""
    steps = zip(range(0, 10800, 900), [100, 80, 95, 70, 100, 85] * 2, strict=True)
    events = [{"do": "load", "target": "[A-H]-*", "value": "50%"}]
    events += [{"at": f"{t} s", "do": "load", "target": "L0*", "value": f"{v}%"} for t, v in steps]
    globs = ["it.power", *METERS, "tcs.*_temp", "tcs.flow", "DH.room.hot_temp", "A.aisle.cold_temp"]
    found = calibrate(cli, "colo", logged("colo", events, globs, 3, 30))["parameters"]
    moved = {k.rpartition(".")[2]: p["value"] for k, p in found.items() if p["status"] != "kept"}
    assert moved == pytest.approx({"load_gain": 0, "load_offset": 50}, abs=10)
    low, high = found["plant.loops.chw.volume"]["interval_95"]
    assert 25 < low <= 30 <= high < 35


@pytest.mark.long
def test_a_shut_tank_takes_none_of_the_flow(cli):
    site = yaml.safe_load((ROOT / "scenarios/bundled/sites/two-loops.yaml").read_text("utf-8"))
    equipment = site["plant"]["equipment"]
    equipment["TES-#"] = equipment.pop("TES") | {"count": 2, "volume": "35 m3"}
    (path := Path("site.yaml").resolve()).write_text(yaml.safe_dump(site, sort_keys=False))
    events = [{"do": "fail", "target": "TES-2"}]
    events += [
        {"at": f"{t} s", "do": "fail", "target": "CH-*", "for": "5 min"} for t in (900, 4500)
    ]
    globs = [*METERS, "CH-?.flow", "CH-?.leaving_temp", "TES-1.temp_*", "TES-?.in_service"]
    found = calibrate(cli, path, logged(str(path), events, globs, 2, 10))["parameters"]
    assert found["plant.equipment.TES-#.volume"]["status"] == "kept"
