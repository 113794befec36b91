"""A shadow that is suspended, as on a paused virtual machine, recovers quietly."""

import signal
import time

import pytest

from tests.twin.served import serve, wait_for
from tests.twin.shadow.shadowed import shadow, write_map


@pytest.mark.long
def test_it_raises_no_alarm_and_logs_no_fault(tmp_path):
    with serve("row", "--set", "sensors.temperature_noise=0.1 K", speed=1, modbus=0) as building:
        path = write_map(tmp_path / "map.csv", building, protocol="modbus", poll="5 s")
        lines = [line for line in path.read_text().splitlines() if "site.clock" not in line]
        path.write_text("\n".join(lines))
        with shadow("row", path, rate=20) as follower:

            def meets_the_target_after(seconds):
                found = follower.get("/api/forecast")
                return found["below_target"] is False and found["time"] > seconds and found

            before = wait_for(lambda: meets_the_target_after(0))["time"]
            follower.process.send_signal(signal.SIGSTOP)
            try:
                time.sleep(125)
            finally:
                follower.process.send_signal(signal.SIGCONT)
            # A slow device is lost after 30 s.
            wait_for(lambda: meets_the_target_after(before + 125 + 45), 180)
            assert follower.get("/api/alarms") == [] and not follower.get("/health")["problems"]
            assert {each["source"] for each in follower.get("/api/log")} == {"shadow", "forecast"}
