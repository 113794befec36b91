"""The figures of what a shadow and the loss watch cannot see: python -m benchmarks.blind_spots"""

import twin
from plant.cooling.fill import Fill
from scenarios.case import quiet_scenario
from scenarios.engine.ensemble import Ensemble
from tests.twin.shadow.diagnosis.buildings import rows_of
from twin.shadow.diagnosis import Diagnosis


def main():
    pod = twin.load_site("pod")
    rows = rows_of(pod, ("A.primary.*", "*.cdu0?.*", "*.water_valve0?.*"))
    fouling = Diagnosis(pod, rows).coverage["faults"]["fouled_cdu"]["seen"]
    print("pod, the least fouling that shows:", *set(fouling.values()))

    runners = Ensemble([quiet_scenario(twin.load_site("hall")).case()]).runners
    watcher = next(each.controller for each in runners if each.name == "loss_watch")
    litres = 1e3 * (watcher.data[Fill].p.warm_swell * watcher.p.allowance).item()
    print(f"hall, the least loss that alarms: {litres:.0f} L")


if __name__ == "__main__":
    main()
