"""A week of a served plant and its shadow, with random faults and clients. Nothing may pile up.

The faults and their times are seeded. So are the clients, but their number depends on the machine.
`SOAK_DAYS` gives another length. The folders are held to what the manual says that they keep.
"""

import csv
import os
import random
import socket
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress

import numpy as np
import psutil
import pytest

from scenarios.readers.black_box import events_in
from tests.twin.paging.webhook import webhook
from tests.twin.served import serve, wait_for
from tests.twin.shadow.shadowed import USUAL, forecast, run, shadow, write_map
from tests.twin.visitors import MOST_LINGERING, ROUTES, Visitors
from twin.live.journal import KEPT

HOUR, DAY = 3600, 86400
DAYS = float(os.environ.get("SOAK_DAYS", 7))
SPEED, STEP = 600, 10
# The plant waits when the models are this far behind [s]. After a gap of 1,000 s they would start
# afresh, and so drop whatever had piled up in them.
LEAD = 600
OVER_MODBUS = ("*.valve.flow", "*.valve.position", "*.cdu.*_temp", "A.fill.level", "A.fill.drum")
RACKS = [f"A01{number}" for number in range(1, 9)]
CHILLERS = [f"A.chiller0{number}" for number in (1, 2, 3)]
MEASURES = ("memory", "handles", "threads", "processes", "history", "journal", "events", "others")


def fault(chance):
    """An event. One in five that can be repaired has no end, and waits for that."""
    rack, chiller, pick = chance.choice(RACKS), chance.choice(CHILLERS), chance.choice
    parts = (rack, f"{rack}.cdu", f"{rack}.valve", chiller, "A.pump01", "A.generator01", "A.tank01")
    sensors = ("A.primary.supply_temp", f"{rack}.cdu.supply_temp", "A.tank01.temp_05")
    dry_bulb = chance.randint(5, 42)
    do, keys = pick(
        (
            ("utility_outage", {}),
            ("voltage_sag", {}),
            ("fail", {"target": pick(parts)}),
            ("fail", {"target": pick((*parts, "A01.panel_cooling"))}),
            ("degrade", {"target": pick((f"{rack}.cdu", chiller)), "by": f"{pick((20, 50))}%"}),
            ("leak", {"target": rack, "rate": f"{pick((0.1, 2, 10))} L/min"}),
            ("sensor_fault", {"target": pick(sensors), "kind": pick(("stuck", "dead"))}),
            ("sensor_fault", {"target": pick(sensors), "kind": "offset", "value": "2 K"}),
            ("load", {"value": f"{chance.randint(30, 100)}%"}),
            ("weather", {"dry_bulb": f"{dry_bulb} C", "wet_bulb": f"{0.6 * dry_bulb:.1f} C"}),
        )
    )
    endless = do in ("fail", "degrade", "leak") and chance.random() < 0.2
    if not endless and do not in ("voltage_sag", "load", "weather"):
        keys["for"] = f"{chance.randint(1, 40)} min"
    return {"do": do, **keys}


def plan(chance, end):
    """A fault each half hour on average, and repairs every three hours and at the end."""
    events, at = [], 600
    while (at := at + STEP * round(chance.expovariate(1 / 1800) / STEP)) < end - HOUR:
        events.append((at, fault(chance)))
    for at in (*range(3 * HOUR, end, 3 * HOUR), end):
        events += [
            (at, {"do": "repair", "target": "*.*"}),
            (at + 60, {"do": "reset", "target": "*.*"}),
        ]
    return sorted(events, key=lambda each: each[0])


def both_protocols(folder, building):
    rows = {}
    for protocol, match in (("modbus", OVER_MODBUS), ("bacnet", USUAL)):
        path = write_map(folder / f"{protocol}.csv", building, match=match, protocol=protocol)
        rows |= {row[0]: row for row in csv.reader(path.read_text().splitlines())}
    rows["A.it.power"][-1] = "cov"
    with (folder / "map.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows.values())
    return folder / "map.csv"


def tree(server):
    parent = psutil.Process(server.process.pid)
    return [parent, *sorted(parent.children(recursive=True), key=psutil.Process.create_time)]


def measure(server, folder):
    """`MEASURES`, in MB where they are sizes. Files that are being written are left out.

    The process that writes a report, which comes after a shadow's own three, is only counted.
    """
    family, sizes = tree(server), dict.fromkeys(MEASURES[4:], 0)
    processes = family[:3]
    for path in folder.rglob("*"):
        kind = path.relative_to(folder).parts[0].removesuffix(".sqlite")
        with suppress(FileNotFoundError):
            size = path.stat().st_size / 1e6
            if path.name.endswith("-wal"):
                assert size < 20, path
            elif path.suffix != ".partial":
                sizes[kind if kind in sizes else "others"] += size
    return (
        sum(each.memory_info().rss for each in processes) / 1e6,
        sum(each.num_fds() for each in processes),
        sum(each.num_threads() for each in processes),
        len(family),
        *sizes.values(),
    )


def soak(building, follower, folders, visitors, taken):
    """Run the plan. Returns rows of the day and both servers' measures, one each 15 minutes.

    `taken` has a set for each server, which is given the times of its latest samples.
    """
    end = round(DAYS * DAY)
    events, samples, speed, now, moved = plan(random.Random(1), end), [], 0, 0, time.monotonic()
    print(f"{len(events)} events")
    while now < end + 2 * HOUR:  # the last two are quiet
        before, now = now, building.get("/api/clock")["time"]
        moved = time.monotonic() if now > before else moved
        assert time.monotonic() < moved + 120, "the shadow no longer follows"
        while events and events[0][0] < now + 2 * HOUR:
            at, event = events.pop(0)
            building.inject(at=f"{at} s", **event)
        wanted = SPEED * (now - (follower.get("/api/clock")["followed"] or 0) < LEAD)
        if wanted != speed:
            speed = building.ask("POST", "/api/clock", {"speed": wanted})["speed"]
        visitors.come_and_go(may_write=now < end)
        if now >= 900 * len(samples):
            found = np.ravel(list(map(measure, (building, follower), folders)))
            for server, times in zip((building, follower), taken, strict=True):
                times.update(server.get("/api/history", match="A.it.power", start=-900)["time"])
            samples.append((now / DAY, *found))
            if len(samples) % 8 == 1:
                print(*(f"{each:.5g}" for each in samples[-1]), flush=True)
        time.sleep(0.2)
    building.ask("POST", "/api/clock", {"speed": 0})
    np.savetxt(folders[0].parent / "samples.csv", samples, "%.6g", ",")
    return np.array(samples)


def assert_bounded(name, days, samples):
    """The second quarter of the run against the last."""
    of = dict(zip(MEASURES, samples.T, strict=True))
    early, late = (days >= DAYS / 4) & (days < DAYS / 2), days >= 0.75 * DAYS
    for key, values in of.items():
        spans = (
            f"{np.median(values[at]):.1f} (most {values[at].max():.1f})" for at in (early, late)
        )
        print(name, key, *spans)
    # A process may still fill SQLite's caches. In a week, 200 bytes kept at each step would fail.
    assert np.median(of["memory"][late]) < np.median(of["memory"][early]) + 5 * of["processes"][0]
    assert np.median(of["handles"][late]) <= np.median(of["handles"][early]) + MOST_LINGERING
    assert of["threads"][late].max() <= of["threads"][early].max() + 2
    assert np.ptp(of["processes"]) <= (name == "shadow")
    assert of["others"][late].max() < 1.2 * of["others"][early].max() + 0.1


def times_in(history):
    query = "SELECT time FROM samples JOIN series ON id = series WHERE key = 'clock.time'"
    return np.sort([time for (time,) in history.execute(query)])


def assert_retention(folder, taken):
    """It holds what docs/serving.md says, and its files are no larger than that needs.

    How many samples a shadow takes depends on the machine, so nothing here is a rate.
    """
    with closing(sqlite3.connect(folder / "history.sqlite")) as history:
        times = times_in(history)
        oldest = history.execute("SELECT tier, min(time) FROM samples GROUP BY tier").fetchall()
        (held,) = history.execute("SELECT sum(length(data) + 60) FROM samples").fetchone()
        query = "SELECT time FROM notes WHERE kind NOT IN ('began', 'measured')"
        noted = [time for (time,) in history.execute(query)]
    # Only the minutes and the quarter hours that have samples count towards an age.
    hour = np.unique(times // 60)[-62:][0] * 60
    days = np.unique(times // 900)[-194:][0] * 900
    assert (np.diff(times[times < hour] // 60) > 0).all()
    assert (np.diff(times[times < days] // 900) > 0).all()
    assert all(time >= {0: hour, 1: days}.get(tier, 0) for tier, time in oldest)
    assert min(noted, default=hour) >= hour
    # Nor has it lost a quarter hour, or a minute of the last two days, in which it took a sample.
    taken = np.array(sorted(taken))
    assert len(taken) > 20 * DAYS
    assert np.isin(taken // 900, times // 900).all()
    assert np.isin(taken[taken > times[-1] - 2 * DAY] // 60, times // 60).all()
    assert (folder / "history.sqlite").stat().st_size < 1.5 * held + 2e6
    with closing(sqlite3.connect(folder / "journal.sqlite")) as journal:
        assert journal.execute("SELECT count(*) FROM inputs").fetchone() == (0,)
        rows = [journal.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in KEPT]
    assert (folder / "journal.sqlite").stat().st_size < 300 * sum(rows) + 2e5


def assert_events_kept(folder, outages, taken):
    """Each outage is in an event, and each event holds what docs/shadow.md says, and no more."""
    events = events_in(folder)
    spans = np.array([(about["began"], about["last"]) for about in events.values()])
    print(f"{len(events)} events last {np.ptp(spans, axis=1).sum() / HOUR:.0f} h")
    assert outages and all(((spans[:, 0] < end) & (spans[:, 1] > at)).any() for at, end in outages)
    for path, about in events.items():
        with closing(sqlite3.connect(path / "history.sqlite")) as history:
            times = times_in(history)
        start, end = about["began"] - 15 * 60, about["last"] + 10 * 60
        assert {time for time in taken if start <= time < end} <= set(times.tolist())
        assert start <= times[0] and times[-1] < end + HOUR  # it closes at the next frame
        assert about["last"] < about["began"] + 9 * HOUR
        assert (path / "report.html").exists() == about["closed"]


@pytest.mark.long
def test_a_week_of_faults_and_clients(tmp_path):
    scenario, folders = tmp_path / "week.yaml", (tmp_path / "plant", tmp_path / "shadow")
    scenario.write_text(f"format: 1\nsite: row\nduration: 1 h\nstep: {STEP} s\n")
    noisy = "--set=sensors.temperature_noise=0.1 K", "--set=sensors.flow_noise=1%"
    flags = "--bacnet", 0, "--modbus", 0, "--bacnet-network", 1000, "--data", folders[1]
    with ExitStack() as stack:
        hook, dead = (stack.enter_context(webhook(status)) for status in (200, 500))
        flags += "--notify", hook.url, "--notify", dead.url, "--notify-every", "10 s"
        # A building system that is sent every alarm, and never answers.
        deaf = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        deaf.bind(("127.0.0.1", 0))
        recipient = "--bacnet-recipient={}:{}".format(*deaf.getsockname())
        own = "--scenario", scenario, "--data", folders[0], recipient, *noisy
        b = stack.enter_context(serve("row", *own, bacnet=0, modbus=0))
        follower = stack.enter_context(
            shadow("row", both_protocols(tmp_path, b), recipient, *flags)
        )
        servers, told = (b, follower), []
        threading.Thread(target=told.extend, args=[follower.process.stdout], daemon=True).start()
        run(b, follower, 20)
        forecast(b, follower)
        for path in ROUTES:  # a first request may load a library, which is not growth
            assert all(each.http.get(path).is_success for each in servers)
        before = [
            (tree(each), measure(each, f)[1]) for each, f in zip(servers, folders, strict=True)
        ]
        with Visitors(random.Random(2), *servers) as visitors:
            samples = soak(b, follower, folders, visitors, taken := (set(), set()))
        print(dict(visitors.count), f"{len(told)} lines told, {len(hook.pages)} pages")
        assert any("As things stand" in page["message"] for page in hook.pages)
        assert follower.read("site.field.alarm_notifier") == 1
        assert deaf.recv(2000, socket.MSG_DONTWAIT)
        closed = [path for path, about in events_in(folders[1]).items() if about["closed"]]
        wait_for(lambda: all((path / "report.html").exists() for path in closed), 600)

        run(b, follower, 60)
        last = forecast(b, follower)
        print(last, follower.get("/api/findings"), sep="\n")
        assert not any("unknown" in each for each in last["what_ifs"].values())
        assert len(b.get("/api/events")) <= 2  # the load and the weather
        assert any(": cleared: " in line for line in told)
        for server, folder, (processes, handles) in zip(servers, folders, before, strict=True):
            print("CPU seconds:", *(round(sum(each.cpu_times()[:2])) for each in processes))
            wait_for(lambda: tree(server) == processes)  # noqa: B023
            wait_for(lambda: measure(server, folder)[1] <= handles + 2)  # noqa: B023
    for folder, own, times in zip(folders, np.hsplit(samples[:, 1:], 2), taken, strict=True):
        assert_retention(folder, times)
        assert_bounded(folder.name, samples[:, 0], own)
    planned = plan(random.Random(1), round(DAYS * DAY))
    lasting = [
        (at, 60 * int(e["for"].split()[0])) for at, e in planned if e["do"] == "utility_outage"
    ]
    assert_events_kept(folders[1], [(at, at + s) for at, s in lasting if s > 2 * LEAD], taken[1])
