import numpy as np
import pytest

from tests.cases import at, first_time, run, series

PSI = 6.894757
HOLD = {"do": "write", "target": "A011.valve.flow_setpoint", "value": "1 L/s"}


def test_holds_its_flow_across_its_range_and_starves_below_it():
    slow_to_rest = [
        {"at": f"{time} s", "do": "write", "target": "A.pump*.speed_setpoint", "value": speed}
        for time, speed in ((0, "100%"), (60, "0%"))
    ]
    changes = {"pumps.head": "600 kPa", "pumps.ramp_time": "200 s"}
    result = run(HOLD, *slow_to_rest, set=changes, duration="5 min", record=["A011.valve.*"])
    dp, flow = series(result, "A011.valve.dp")[60:] / PSI, series(result, "A011.valve.flow")[60:]

    in_range, below, above = (dp >= 5) & (dp <= 50), dp < 5, dp > 50
    assert dp[in_range].min() < 6 and dp[in_range].max() > 49
    assert flow[in_range] == pytest.approx(1.0, rel=0.05)
    assert flow[below] == pytest.approx(np.sqrt(dp[below] / 5), abs=1e-3)
    assert flow[below].min() == 0
    assert flow[above] == pytest.approx(np.sqrt(dp[above] / 50), abs=1e-3)


def test_shuts_at_its_stroke_rate():
    shut = {"at": "60 s", "do": "write", "target": "A011.valve.shutoff", "value": "on"}
    result = run(HOLD, shut, duration="2 min", record=["A011.valve.*"])
    stroke = 90 * 1.0 / (10 / 3.6)
    closed = first_time(result, series(result, "A011.valve.position") == 0)
    assert closed == pytest.approx(60 + stroke, abs=1)


@pytest.mark.parametrize(("position", "share"), [("open", 100), ("shut", 0), ("last", 36)])
def test_goes_to_its_fail_position_without_power(position, share):
    changes = {"valves.feed": "utility", "valves.fail_position": position}
    outage = {"at": "60 s", "do": "utility_outage"}
    result = run(HOLD, outage, set=changes, duration="95 s", record=["A011.valve.position"])
    assert at(result, "A011.valve.position", 95) == pytest.approx(share)
