"""Every built-in controller, with each of its sensors dead and then stale, in a disturbance."""

import numpy as np
import pytest

from controllers.catalogue import BUILT_IN
from scenarios.engine.ensemble import Ensemble
from scenarios.results.outcome import outcomes
from tests.cases import case, every_point

EVENTS = (
    {"at": "20 s", "do": "utility_outage", "for": "10 s"},
    {"at": "30 s", "do": "load", "value": "70%"},
    {"at": "40 s", "do": "demand_response", "by": "10%"},
)
QUICK = {"chillers.restart_delay": "20 s", "tanks.volume": "0.2 m3", "chillers.ramp_time": "10 s"}


@pytest.mark.parametrize("site", ["row", "pod"])
@pytest.mark.parametrize("name", [*(kind.kind for kind in BUILT_IN), "power_cap"])
def test_it_keeps_the_water_flowing_and_isolates_nothing(name, site):
    runner = next((r for r in Ensemble([case(site=site)]).runners if r.name == name), None)
    if runner is None:
        # The last three need a site with `plant`: see test_loop_control.py.
        assert (name, site) == ("cdu_failover", "row") or name in (
            "bypass",
            "economizer",
            "lead_lag",
        )
        return
    points = [wire.block for wire in runner.inputs.values() if wire.names]
    sensors = [
        b.names()[0] for b in points if b.point.kind != "command" and b.point.name != "resets"
    ]
    faults = [
        {"at": "10 s", "do": "sensor_fault", "target": target, "kind": kind}
        for target in sensors
        for kind in ("dead", "stuck")
    ]
    ensemble = Ensemble(
        [case(fault, *EVENTS, site=site, set=QUICK, step="5 s") for fault in faults]
    )
    ensemble.advance(120)
    assert np.isfinite(every_point(ensemble)).all()
    assert (ensemble.plant.primary.flow > 0.3 * ensemble.plant.design.flow).all()
    assert (ensemble.plant.racks.flow > 0.9 * ensemble.plant.racks.p.flow).all()
    for fault, outcome in zip(faults, outcomes(ensemble), strict=True):
        assert outcome.metrics["racks_isolated"] == outcome.metrics["racks_tripped"] == 0, fault
