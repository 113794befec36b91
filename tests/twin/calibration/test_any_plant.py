"""Sites with `plant`: equipment against textbook formulas, and buildings with hidden sizes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import twin
from plant.base import units
from tests.logged_sites import busy
from tests.twin import hidden_plants
from tests.twin.calibration.test_equipment import AIR, HOURS, ROWS, noisy, write
from twin.calibration.parameters import KNOBS, build, parameters_of

WATER = 4.18  # kJ/(L·K)


def calibrate(cli, site, flags, *more):
    done = cli("calibrate", site, *flags, "--out", "fit", *more)
    assert (done.code, done.err) == (0, "")
    return json.loads(Path("fit/fit.json").read_text())


def fitted(fit):
    found = fit["parameters"].items()
    return {key.removeprefix("plant."): p["value"] for key, p in found if p["status"] != "kept"}


def counterflow(ua, one, other):
    """The heat passed for each kelvin between the inlets."""
    least, most = np.minimum(one, other), np.maximum(one, other)
    fading = np.exp(-ua / least * (1 - least / most))
    return least * (1 - fading) / (1 - least / most * fading)


def test_an_economizer_between_two_loops_takes_its_inlets_from_their_meters(cli):
    """It passes 2,000 kW with both sides changing by 6 K, at an approach of 3 K in place of 2."""
    rated, hot, cold = 2000 / 6 / WATER, 70 + 15 * np.sin(HOURS), 40 + 10 * np.sin(HOURS / 2.3)
    ua = 2000 / 3 / (0.5 * (hot / rated) ** -0.7 + 0.5 * (cold / rated) ** -0.7)
    heat = counterflow(ua, hot * WATER, cold * WATER) * (24 - (AIR - 17))
    columns = {
        "chw.flow,L/s,drive": hot,
        "chw.return_temp,degC,drive": np.full(ROWS, 24.0),
        "cw.supply_temp,degC,drive": AIR - 17,
        "WSE.cold_flow,L/s,drive": cold,
        "WSE.cold_leaving_temp,degC,compare": noisy(AIR - 17 + heat / (cold * WATER), 0.002),
    }
    fit = calibrate(cli, "colo", write(columns))
    assert fitted(fit) == {"equipment.WSE.approach": pytest.approx(3, rel=0.04)}
    assert "plant.equipment.BUFFER.volume" in fit["not_seen"]
    section = twin.load_site("fit/site.yaml").spec.section("plant.equipment.WSE")
    assert section.approach == fitted(fit)["equipment.WSE.approach"]


def test_towers_share_their_loops_flow_and_show_their_capacity_at_full_speed(cli):
    flow, entering, wet_bulb = 240 + 60 * np.sin(HOURS), 33 + 2 * np.sin(HOURS / 2), AIR - 8
    ua = 1900 / 5.5 * np.log(1 + 5.5 / 4)
    leaving = wet_bulb + (entering - wet_bulb) * np.exp(-ua / (flow / 3 * WATER))
    columns = {
        "site.weather.wet_bulb,degC,drive": wet_bulb,
        "cw.flow,L/s,drive": flow,
        "cw.return_temp,degC,drive": entering,
        "CT-2.setpoint,degC,drive": np.full(ROWS, 10.0),
        "CT-2.leaving_temp,degC,compare": noisy(leaving, 0.002),
    }
    fit = calibrate(cli, "colo", write(columns))
    assert fitted(fit) == {"equipment.CT-#.capacity": pytest.approx(1900, rel=0.03)}


@pytest.mark.parametrize(
    ("site", "rack", "section"),
    [
        ("extends: central", "A011", "A##.racks.1"),
        ("extends: two-loops\nbuildings: [A, B]", "BA011", "F##.racks"),
    ],
    ids=["a run of racks in a row", "like rows, in one of two buildings"],
)
def test_the_racks_of_a_hall_take_their_fitted_key(cli, site, rack, section):
    Path("site.yaml").write_text(site)
    power, coolant = 100 + 25 * np.sin(HOURS), 4.0  # kJ/(L·K)
    columns = {
        f"{rack}.rack.power,kW,drive": power,
        f"{rack}.rack.flow,L/s,drive": np.full(ROWS, 2.0),
        f"{rack}.rack.inlet_temp,degC,drive": AIR + 5,
        f"{rack}.rack.outlet_temp,degC,compare": AIR + 5 + noisy(0.75 * power / (2 * coolant)),
    }
    assert len(fitted(calibrate(cli, "site.yaml", write(columns)))) == 1
    racks = twin.load_site("fit/site.yaml").spec.section(f"plant.halls.AI.rows.{section}")
    assert racks.liquid_fraction == pytest.approx(0.75, abs=0.015)


FANS_ON_GENERATOR = """
format: 1
plant:
  loops:
    chw: {supply_temp: 15.5 degC, volume: 13 m3}
  equipment:
    P-#: {kind: pump, count: 2, from: chw.return, to: chw.pumped, feed: UPS}
    CH-#: {kind: chiller, count: 4, capacity: 880 kW, restart_delay: 5 min,
           from: chw.pumped, to: chw.chilled, feed: ATS}
    TANK: {kind: tank, stratified: false, volume: 16 m3, from: chw.chilled, to: chw.supply}
    CRAH-#: {kind: crah, count: 4, capacity: 140 kW, airflow: 10 m3/s, supply_temp: 22 degC,
             approach: 7.5 K, serves: DH, from: chw.supply, to: chw.return, feed: ATS}
    GEN: {kind: generator, rating: 4 MW, start_time: 20 s}
    ATS: {kind: transfer_switch, feed: utility, standby: GEN}
    UPS: {kind: ups, feed: ATS}
  halls:
    DH:
      feed: UPS
      cooling_feed: UPS
      rows:
        R#: {count: 2, racks: {count: 7, model: gb200}, water: chw,
             cdus: {kind: row, count: 2, capacity: 1000 kW, approach: 5 K, supply_temp: 30 degC}}
        N: {racks: {count: 10, model: storage, power: 12 kW}}
"""


def test_a_loops_return_through_an_outage_bends_nothing_behind_its_cdus(cli):
    Path("site.yaml").write_text(FANS_ON_GENERATOR)
    loads = {0: 79, 40: 67, 80: 72, 110: 90, 170: 75}
    events = [{"at": f"{at} min", "do": "load", "value": f"{load}%"} for at, load in loads.items()]
    events.append({"at": "2 h", "do": "utility_outage", "for": "30 min"})
    test = {"site": "site.yaml", "duration": "3.5 h", "step": "5 s", "record_every": "60 s"}
    test |= {"events": events, "set": {"plant.loops.chw.volume": "16 m3"}}
    Path("test.yaml").write_text(json.dumps(test))
    cli("run", "test.yaml", "--no-sensitivity", "--out", "test")
    logs = pd.read_csv("test/points.csv", index_col=0)
    noise = np.random.default_rng(0).standard_normal(logs.shape)
    (logs * (1 + 0.002 * noise)).to_csv("logs.csv")
    drives = ("it.power,kW", "chw.flow,L/s", "chw.supply_temp,degC")
    roles = dict.fromkeys(drives, "drive")
    roles |= dict.fromkeys(("chw.return_temp,degC", "DH.room.cold_temp,degC"), "compare")
    rows = (f"{each},{role},trend:{each.split(',')[0]}\n" for each, role in roles.items())
    Path("map.csv").write_text("point,unit,role,source\n" + "".join(rows))
    flags = "--map", "map.csv", "--trends", "logs.csv", "--holdout", "0%"
    changes = fitted(calibrate(cli, "site.yaml", flags))
    assert changes["loops.chw.volume"] == pytest.approx(16, rel=0.05)
    assert not [key for key in changes if key.startswith("halls.")]


def true_values(name, settings, fit):
    """What the building has for each key of the site, in the units of fit.json."""
    site, plant = twin.load_site(name), build([twin.load_site(name, settings)])
    listed, nameplate, found = fit["parameters"] | fit["undetermined"], build([site]), {}
    for knob in KNOBS.values():
        for each in (p for p in parameters_of(site, nameplate, knob) if p.name in listed):
            value = getattr(plant.equipment[knob.kind].p, knob.name)[each.where].mean()
            unit = listed[each.name]["unit"]
            shown = units.convert(value, knob.dimension, knob.dimension.base, unit)
            found[each.name] = float(f"{shown:.4g}")
    return found


def trended(folder, name, settings, events, hours, every):
    """The mapped points of a building that another process serves, polled over HTTP."""
    rows = hidden_plants.rows_of(twin.load_site(name), hidden_plants.MAPS[name])
    times, values = np.arange(0.0, hours * 3600 + 1, every), []
    with hidden_plants.served(folder, name, settings, events) as (server, _):
        for _ in times:
            read = server.get("/api/points", match=list(hidden_plants.MAPS[name]))
            values.append([read[row.point]["value"] for row in rows])
            server.step(every)
    scale = [units.to_shown(1.0, row.declared.dimension) for row in rows]
    noise = 0.005 * np.random.default_rng(0).standard_normal((len(times), len(rows)))
    noise *= [row.declared.name == "power" for row in rows]
    assert len(rows) <= 100
    return hidden_plants.Log(rows, times, np.array(values, float) * (1 + noise) / scale)


# Each change, and whether six hours with an outage in each half must show it.
CHANGES = {
    "colo": {
        "equipment.BUFFER.volume": ("60 m3", True),
        "loops.chw.volume": ("39 m3", True),
        "equipment.CRAH-#.approach": ("5.6 K", True),
        "equipment.CH-1.carnot_fraction": ("60%", True),
        "equipment.CH-2.capacity": ("2050 kW", False),
        "equipment.CT-#.capacity": ("2000 kW", False),
    },
    "two-loops": {
        "equipment.TES.volume": ("56 m3", True),
        "loops.warm.volume": ("104 m3", True),
        "equipment.FW-#.approach": ("4 K", True),
        "equipment.CH-#.restart_delay": ("8 min", True),
        "equipment.BUFFER.volume": ("120 m3", False),
        "equipment.DC-A#.capacity": ("1870 kW", False),
    },
    "central": {
        "equipment.TES.volume": ("160 m3", True),
        "equipment.TO-AI.volume": ("39 m3", True),
        "equipment.CRAH-#.approach": ("4 K", True),
        "equipment.WCH-#.restart_delay": ("7 min", True),
        "equipment.ACH-#.capacity": ("1850 kW", False),
        "equipment.CT-#.capacity": ("3000 kW", False),
    },
}


@pytest.mark.long
@pytest.mark.parametrize("name", CHANGES)
def test_hidden_changes_to_a_served_building_are_found_or_named(cli, name):
    changes = {f"plant.{key}": each for key, each in CHANGES[name].items()}
    settings = hidden_plants.NOISY | {key: value for key, (value, _) in changes.items()}
    log = trended(Path.cwd(), name, settings, busy(6, [100, 280], seed=1), 6, every=20)
    fit = calibrate(cli, name, log.write(Path("logs")))
    truth, ranged = true_values(name, settings, fit), fit["parameters"]
    covered = {k: p["interval_95"][0] <= truth[k] <= p["interval_95"][1] for k, p in ranged.items()}
    moved = [
        key for key, p in ranged.items() if p["status"] != "kept" and p["original"] == truth[key]
    ]
    print(
        f"\n{name}: {sum(covered.values())} of {len(covered)} ranges hold; moved wrongly: {moved}"
    )
    for key in dict.fromkeys([*changes, *moved, *(k for k in covered if not covered[k])]):
        print(" ", key, truth.get(key), (ranged | fit["undetermined"]).get(key, "not seen"))
    for key, (_, shown) in changes.items():
        if key in ranged:
            assert covered[key], key
        else:
            assert key in fit["undetermined"] and not shown, key
        if shown:
            assert ranged[key]["value"] == pytest.approx(truth[key], rel=0.1), key
    assert sum(covered.values()) >= 0.9 * len(covered)
    assert len(moved) <= 1

    later = log.times > 3 * 3600
    flags = hidden_plants.Log(log.rows, log.times[later], log.values[later]).write(Path("later"))
    done = cli("validate", "fit/site.yaml", *flags, "--out", "validation.json")
    print(done.out, done.err)
    assert done.code == 0
