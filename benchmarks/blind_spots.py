"""The figures of what a shadow and the loss watch cannot see: python -m benchmarks.blind_spots"""

import tempfile
from pathlib import Path

import twin
from scenarios.engine.ensemble import Ensemble
from scenarios.files.case import quiet_scenario
from tests.twin.shadow.diagnosis.buildings import rows_of
from tests.twin.shadow.forecast.buildings import Nearby, ride, scenario_file, watch
from twin.shadow.diagnosis import Diagnosis
from twin.shadow.forecast import Estimator, Forecaster

WATER = ("*.it.power", "*.primary.*_temp", "*.primary.flow", "*.power.utility_ok")


def cut(base, events, wait):
    """The seconds to the throttle if power fails after `wait` [s]: as forecast, and in truth."""
    site = twin.load_site(base)
    with tempfile.TemporaryDirectory() as folder:
        building = Nearby(scenario_file(Path(folder), base, {}, events), WATER)
    estimator = Estimator(site, building.rows)
    watch(building, estimator, wait)
    band = Forecaster(site).forecast(estimator.snapshot()).what_ifs["power_fails"].first_throttle
    building.inject(do="utility_outage", **{"for": "20 min"})
    truth = ride(building, site.spec)[0]
    return f"{band.mid:.0f} s ({band.low:.0f} to {band.high:.0f}) for a true {truth:.0f} s"


def main():
    trip = {"at": "2 min", "do": "fail", "target": "A.chiller*"}
    print("row, 3 min after an unseen trip:", cut("row", [trip], 300))

    pod = twin.load_site("pod")
    rows = rows_of(pod, ("A.primary.*", "*.cdu0?.*", "*.water_valve0?.*"))
    fouling = Diagnosis(pod, rows).coverage["faults"]["fouled_cdu"]["seen"]
    print("pod, the least fouling that shows:", *set(fouling.values()))

    runners = Ensemble([quiet_scenario(twin.load_site("hall")).case()]).runners
    watcher = next(each.controller for each in runners if each.name == "loss_watch")
    litres = 1e3 * (watcher.water_swell * watcher.allowance).item()
    print(f"hall, the least loss that alarms: {litres:.0f} L")


if __name__ == "__main__":
    main()
