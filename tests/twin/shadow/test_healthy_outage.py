"""The bundled outage rides through. Shadowed to its recovery, nothing untrue may be said of it."""

import pytest

from tests.twin.served import serve
from tests.twin.shadow.shadowed import USUAL, forecast, run, shadow, write_map

# What the building's own alarms, which see everything, cannot bear out.
TRUE_OF_THE_TANKS = {"site.forecast.alarm_tanks_low"}


def raised(server):
    """Nothing is acknowledged, so the list keeps every alarm that has been raised."""
    return {each["point"] for each in server.get("/api/alarms")}


@pytest.mark.long
@pytest.mark.parametrize(
    ("site", "match"),
    [("pod", ("*",)), ("hall", ("*",)), ("row", ("*",)), ("row", USUAL)],
    ids=["pod", "hall", "row", "row, a usual map"],
)
def test_it_raises_no_alarm_and_no_finding_that_is_not_true(tmp_path, site, match):
    # By Modbus the hall's points take 7,000 requests, which a busy machine cannot answer in time.
    protocol, poll = ("bacnet", "5 s") if site == "hall" else ("modbus", "0.3 s")
    with serve(site, "--scenario", "outage", "--step", "5s", **{protocol: 0}) as building:
        point_map = write_map(tmp_path / "map.csv", building, site, match, protocol, poll)
        with shadow(site, point_map, rate=1000) as follower:
            events, lowest = [], 100.0
            # The cut is at 60 s. The tanks are lowest, and a false alarm likeliest, near 13 min.
            for seconds in (30, 45, 225, 240, 120, 60, 60, 60, 120, 240, 600, 900):
                run(building, follower, seconds, 15 if len(events) < 9 else 60)
                found = forecast(building, follower)
                assert found["below_target"] is False, found
                events.append((event := found["event"]) and event["kind"])
                lowest = min(lowest, building.read("A.tank01.charge"))
                print(found["time"], found["below_target"], event, flush=True)
            log = [each for each in follower.get("/api/log") if each["source"] == "findings"]
            assert (log, raised(follower) - raised(building) - TRUE_OF_THE_TANKS) == ([], set())
            assert lowest < 30 or not raised(follower) & TRUE_OF_THE_TANKS
            assert not [each for each in raised(follower) if each.endswith("alarm_sensor")]
            assert events[:10] == [None, *9 * ["outage"]] and {*events[10:]} <= {"recovery", None}
