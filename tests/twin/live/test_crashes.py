"""A server that is killed, or whose disk fills, keeps what it has shown."""

import asyncio
import os
import random
import shutil
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest

from scenarios.case import read_scenario
from tests.twin.served import serve, wait_for
from twin.live import folder
from twin.live.plant import LivePlant
from twin.live.state_file import StateFile


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.long)])
def test_kill_9_loses_no_latch_and_at_most_5_s_of_history(tmp_path, kills):
    """In real time, at a random moment after a leak. In every other life the clock runs fast."""
    chance, latched, speed = random.Random(4), set(), 1
    born = seen = worst = 0.0
    for life in range(kills + 1):
        with serve("hall" if kills > 3 else "row", "--data", tmp_path) as plant:
            assert plant.get("/api/clock")["time"] >= seen
            assert all(plant.read(f"{rack}.rack.alarm_isolated") == 1 for rack in latched)
            assert all(plant.read(f"{rack}.rack.enable") == 0 for rack in latched)
            sampled = plant.get("/api/history", match="A.it.power", start=born)["time"]
            gaps = (b - a - 1 for a, b in pairwise([born, *sampled, seen + 1]))
            worst = max(worst, sum(gap for gap in gaps if gap > 0) / speed)
            assert worst <= 5
            born, speed = plant.get("/api/clock")["time"], (1, 200)[life % 2]
            rack = f"A0{1 + life // 8}{1 + life % 8}"
            plant.inject(do="leak", target=rack, rate="20 L/min")
            plant.step(3)
            plant.ask("POST", "/api/clock", {"speed": speed})
            until = time.monotonic() + chance.uniform(0, 6 if kills > 3 else 2)
            while True:
                shown = plant.get("/api/points", match=["site.clock.time", "*.alarm_isolated"])
                if time.monotonic() > until:
                    break
            plant.process.kill()
        seen = shown["site.clock.time"]["value"]
        latched |= {name[:4] for name, point in shown.items() if ".rack" in name and point["value"]}
    assert latched
    print(f"The most history lost was {worst:.2f} s.")


def stored_time(path):
    _, state = folder.read_state(StateFile(path / "state.npz")) or (None, {})
    return state.get("time")


def test_a_full_disk_loses_nothing_stored_and_does_not_stop_the_plant(tmp_path):
    """The server has a small disk of its own, in a mount namespace."""
    mount = (
        "unshare",
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=12m disk {tmp_path} && exec "$@"',
        "sh",
    )
    with serve("row", "--data", tmp_path / "plant", prefix=mount) as plant:
        disk = Path(f"/proc/{plant.process.pid}/root{tmp_path}")
        plant.inject(do="utility_outage")
        plant.step(30)
        before = plant.get("/api/history", match="A.tank01.charge")
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler"], capture_output=True)
        plant.inject(do="leak", target="A013", rate="2 L/min")
        assert plant.step(60)["time"] == 90
        assert "full" in plant.get("/health")["problems"]["storage"]
        assert plant.read("A013.valve.shutoff") == 1
        assert "ALARM: leak" in [entry["action"] for entry in plant.get("/api/log")]
        assert plant.get("/api/history", match="A.tank01.charge", end=30) == before

        (disk / "filler").unlink()
        wait_for(lambda: plant.step(1) and plant.get("/health")["status"] == "ok")
        after = plant.get("/api/history", match="A.tank01.charge")
        assert 60 not in after["time"] and after["time"][-1] > 90
        assert after["points"]["A.tank01.charge"][-1] == pytest.approx(
            plant.read("A.tank01.charge")
        )
        assert "leak" in [row["target"] for row in plant.get("/api/audit")]
        shutil.copytree(disk / "plant", tmp_path / "copy")
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler"], capture_output=True)
        plant.inject(do="leak", target="A015", rate="20 L/min")
        assert plant.step(30) and "full" in plant.get("/health")["problems"]["storage"]
        # As `kill -9` would leave it, once a second has passed; and then as a clean stop does.
        wait_for(lambda: stored_time(disk / "plant") == plant.get("/api/clock")["time"])
        plant.inject(do="leak", target="A016", rate="20 L/min")
        plant.step(30)
        kept = os.open(disk / "plant", os.O_RDONLY)  # which outlasts the server's mount
    assert plant.process.returncode == 2 and "log and audit entries" in plant.last_words
    stopped = shutil.copytree(f"/proc/self/fd/{kept}/", tmp_path / "stopped")
    os.close(kept)
    live = LivePlant(read_scenario(stopped).case(), stopped)
    for rack in ("A013", "A015", "A016"):
        assert live.readings.values[live.directory.slot(f"{rack}.valve.shutoff")] == 1
    asyncio.run(live.close())
    with serve(tmp_path / "copy") as resumed:
        assert resumed.get("/health")["site"] == "row"
        assert resumed.read("A013.valve.shutoff") == 1
        assert resumed.get("/api/history", match="A.tank01.charge") == after
