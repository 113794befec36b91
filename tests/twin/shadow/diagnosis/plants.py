"""The sites with `plant` as buildings that the shadow has wrong, and faults in random places."""

from typing import NamedTuple

import numpy as np

from scenarios.engine.ensemble import Ensemble
from tests.cases import case
from tests.logged_sites import busy
from tests.twin import hidden_plants


def _changed(name, without, more):
    kept = (glob for glob in hidden_plants.MAPS[name] if not any(word in glob for word in without))
    return (*kept, *more)


# Points that only the forecast needs give way to leak sensors, and the valves' and pumps' own.
_POWER = (
    "lowest_cap",
    "ATS",
    "GEN",
    "UPS",
    "TIE",
    "aisle.cold_temp",
    "CRAH-?.running",
    "FW-?.running",
)
MAPS = {
    "colo": _changed(
        *("colo", (*_POWER, "rack.")),
        (
            *("chw.fill.pressure", "chw.fill.drum", "L0?.aisle.leak", "chw.head"),
            *("tcs.coolant_fill.pressure", "tcs.coolant_fill.drum", "WSE.valve_position"),
            *("CDU-?.water_valve.delta_t", "CDU-?.flow", "WSE.cold_leaving_temp"),
            *("CRAH-[1-4].leaving_temp", "CH-?.setpoint"),
        ),
    ),
    "two-loops": _changed(
        *("two-loops", (*_POWER, "DC-??.running", "TES.flow", "WP-?.running")),
        (
            *("[cw]*.fill.pressure", "[cw]*.fill.drum", "WP-?.power", "SCHP-?.power"),
            *(f"{r}.valve.{name}" for r in ("A011", "F028") for name in ("position", "delta_t")),
            *("A011.valve.flow_setpoint", "F028.valve.flow_setpoint"),
            *("A011.rack.leak", "F028.rack.leak", "FW-?.leaving_temp"),
        ),
    ),
    "central": _changed(
        *("central", (*_POWER, "A08", "rack.")),
        (
            *("chw.fill.pressure", "chw.fill.drum", "A01.aisle.leak", "SP-?.power"),
            *("A01.water_valve0?.delta_t", "A01.cdu0?.flow", "A01.cdu0?.supply_temp"),
            *("CRAH-[12].leaving_temp", "A01.water_valve0?.flow_setpoint"),
        ),
    ),
}
# Where each fault may be put: on equipment that is mapped, and that runs at any load.
PLACES = {
    "colo": {
        "sticking": "CDU-1.water_valve CDU-2.water_valve CDU-3.water_valve",
        "fouling": "CDU-2 CDU-3 CDU-1",
        "plates": "WSE",
        "drift": "chw.supply_temp chw.return_temp cw.supply_temp cw.return_temp tcs.supply_temp "
        "BUFFER.temp_05 WSE.leaving_temp CH-1.entering_temp CH-2.leaving_temp CT-2.leaving_temp",
        "coil": "CRAH-1 CRAH-2 CRAH-3 CRAH-4",
        "cooler": "CT-1 CT-2 CT-3",
        "weakness": "CH-1 CH-2",
        "wear": "CHWP-1 CHWP-2",
        "leak": "chw tcs L01 L02",
    },
    "two-loops": {
        "sticking": "A011.valve F028.valve",
        "fouling": "F028.cdu A011.cdu",
        "drift": "warm.supply_temp chw.supply_temp chw.return_temp BUFFER.temp_05 TES.temp_03 "
        "TES.temp_07 CH-1.leaving_temp CH-2.leaving_temp A011.cdu.return_temp F028.valve.delta_t",
        "coil": "FW-1 FW-2 FW-3 FW-4",
        "cooler": "DC-A1 DC-A3 DC-B2 DC-B4",
        "weakness": "CH-1 CH-2",
        "wear": "WP-1 WP-3 SCHP-2 SCHP-4",
        "leak": "chw A011 F028",
    },
    "central": {
        "sticking": "A01.water_valve01 A01.water_valve02",
        "fouling": "A01.cdu02 A01.cdu01",
        "drift": "chw.supply_temp chw.return_temp cw.supply_temp TO-AI.supply_temp TES.temp_04 "
        "TO-AI.return_temp TO-ENT.supply_temp WCH-1.leaving_temp A01.cdu01.supply_temp "
        "A01.secondary.return_temp",
        "coil": "CRAH-1 CRAH-2",
        "cooler": "CT-1 CT-2 CT-3",
        "weakness": "WCH-1 WCH-2",
        "wear": "SP-1 SP-2 SP-3",
        "leak": "chw A01",
    },
}
KINDS = {
    "sticking": "stuck_valve",
    "drift": "drifting_sensor",
    "coil": "fouled_coil",
    "cooler": "fouled_cooler",
    "weakness": "weak_chiller",
    "wear": "worn_pump",
    "leak": "leak",
    "fouling": "fouled_cdu",
    "plates": "fouled_exchanger",
}
# In kelvin, as shares, and in L/min.
_SIZES = dict(zip(KINDS, (0.2, 2.0, 0.5, 0.5, 0.2, 0.2, 5.0, 0.75, 0.5), strict=True))
# The chillers of `colo` show a loss only by running out, and `central` holds much more water.
# The CDUs of both have plates to spare. Half of a dry cooler's UA is like 3 K of recirculation.
SIZES = {
    "colo": _SIZES | {"weakness": 0.7},
    "two-loops": _SIZES | {"fouling": 0.5, "cooler": 0.6},
    "central": _SIZES | {"leak": 10.0},
}
# Each fault must be found while it lasts [s], and then is put right.
LASTS = 900
# When each begins [s]. A leak is last, as it may stop its loop. An economizer needs cool weather.
STARTS = {
    "warm": dict.fromkeys(("weakness", "sticking", "coil", "wear", "cooler", "fouling"), 1200)
    | {"drift": 3000, "leak": 3900},
    "cool": {"plates": 1200},
}
_DESIGN_AIR = {"colo": (35, 24), "two-loops": (26, 19), "central": (35, 24)}


def day(name, hours, seed, weather="warm"):
    """A load that steps about every 20 min, and air that swings up to the site's design if warm."""
    events = [each for each in busy(hours, seed=seed) if each["do"] == "load"]
    (dry, wet), phase = _DESIGN_AIR[name], np.random.default_rng(seed).uniform(0, 2 * np.pi)
    dry, wet = (dry, wet) if weather == "warm" else (18, 12)
    for at in range(0, int(hours * 3600), 600):
        below = 1 + np.cos(phase + at / 13751)
        bulbs = {"dry_bulb": dry - 5 * below, "wet_bulb": wet - 3 * below}
        events.append(
            {"at": f"{at} s", "do": "weather"} | {k: f"{v:.2f} degC" for k, v in bulbs.items()}
        )
    return events


class Fault(NamedTuple):
    name: str
    equipment: str
    start: int


def trial(name, seed, weather="warm"):
    """Returns its faults, the events of a day with them, and how many minutes it takes."""
    minutes = (max(STARTS[weather].values()) + LASTS) // 60
    events, faults = day(name, minutes / 60, seed, weather), []
    random = np.random.default_rng(seed)
    for fault, start in STARTS[weather].items():
        size, places = SIZES[name][fault], PLACES[name][fault].split()
        target = equipment = places[seed % len(places)]
        sign, event = int(random.choice((-1, 1))), {"do": "degrade", "by": f"{100 * size:g}%"}
        if fault == "drift":
            event = {"do": "sensor_fault", "kind": "offset", "value": f"{sign * size} K"}
            equipment = target.rpartition(".")[0]
        elif (name, fault) == ("colo", "weakness"):  # It comes at full load.
            during = range(start - 60, start + LASTS)
            events = [e for e in events if e["do"] != "load" or _time(e) not in during]
            events.append({"at": f"{start - 60} s", "do": "load", "value": "100%"})
        elif fault == "leak":
            event = {"do": "leak", "rate": f"{size} L/min"}
            equipment += {3: ".aisle", 4: ".rack"}[len(target)] if target[0].isupper() else ""
        elif fault == "sticking":  # It is driven that share off the flow that it needs, and fails.
            flow = _needed_flow(name, seed, events, start, target) * (1 + sign * size)
            write = {"do": "write", "target": f"{target}.flow_setpoint", "for": "25 s"}
            events.append({"at": f"{start - 20} s", "value": f"{6e4 * flow:.2f} L/min"} | write)
            event = {"do": "fail"}
        events.append({"at": f"{start} s", "target": target, "for": f"{LASTS} s"} | event)
        faults.append(Fault(fault, equipment, start))
    return faults, events, minutes


def _time(event):
    return int(event["at"].split()[0])


def _needed_flow(name, seed, events, time, valve):
    loads = (e for e in events if e["do"] == "load" and _time(e) <= time)
    load = {"do": "load", "value": list(loads)[-1]["value"]}
    one = case(load, site=name, set=hidden_plants.hidden(name, seed), duration="1 s")
    kind, _, unit = one.site.points.places[valve]
    return Ensemble([one]).plant.equipment[kind].flow[0, unit]


def judge(faults, seen):
    """Minutes to each fault's finding, if it came in time, and all the other findings."""
    minutes, others = dict.fromkeys(each.name for each in faults), []
    for time, finding in seen:
        for fault in faults:
            late = time - fault.start
            if (finding.equipment, finding.kind) == (
                fault.equipment,
                KINDS[fault.name],
            ) and late >= 0:
                minutes[fault.name] = late / 60 if late <= LASTS else None
                break
        else:
            others.append(finding.message)
    return minutes, others
