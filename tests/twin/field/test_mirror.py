"""What is said of a building that loses power, falls silent and comes back."""

import asyncio
import struct
import time
from contextlib import asynccontextmanager
from datetime import datetime

import httpx
import pytest

import twin
from controllers.alarms import Alarm
from plant.equipment import status
from tests.twin.field.devices import modbus_device, polled, qualities, until
from twin.field import mirror as module
from twin.field import poller
from twin.field.mirror import Mirror
from twin.http import building as routes
from twin.http.app import build_app
from twin.live.directory import OwnKind
from twin.wire.addresses import Numbering

NAN = float("nan")
CHILLERS = [f"A.chiller0{n}" for n in (1, 2, 3)]
# As a shadow's "the ride-through is not known", with a shorter delay.
LATE = OwnKind(
    "forecast",
    (status("known", "It is known"),),
    (Alarm("forecast", "late", "warning", "Late", lambda s: s["field.devices_lost"], delay=0.3),),
)


@pytest.fixture(scope="module")
def site():
    return twin.load_site("row")


class Mirrored:
    """Each point is a float of its own, apart from the others, so each takes a request."""

    def __init__(self, device, values):
        self.device, self.names = device, list(values)
        self.set(values)

    def set(self, values):
        for name, value in values.items():
            words = struct.unpack(">2H", struct.pack(">f", value))
            self.device.words |= dict(enumerate(words, 4 * self.names.index(name)))

    async def rounds(self, count=3):
        asked = len(self.device.requests) + count * len(self.names)
        await until(lambda: len(self.device.requests) >= asked)
        for _ in range(2):
            await self.mirror.changed().wait()

    def ever_raised(self):
        return {alarm["point"] for alarm in self.mirror.alarms.listed()}

    def told(self):
        return [e["action"] for e in self.mirror.journal.log(0, 500) if e["source"] == "field"]

    def why(self, name):
        return self.mirror.provenance(self.mirror.directory.select([name]))["why"].item()


@asynccontextmanager
async def mirrored(folder, site, values, rate=200, poll="0.1 s"):
    async with modbus_device({}) as device:
        one = Mirrored(device, values)
        rows = [
            (name, f"{device.url}/1/input/{4 * n}", "", poll, "float32")
            for n, name in enumerate(values)
        ]
        async with polled(folder, rows, rate, site=None) as building:
            one.mirror = Mirror(site, building, "shadow", own=(LATE,))
            running = asyncio.create_task(one.mirror.run())
            await until(lambda: qualities(building) == {"good"})
            yield one
            running.cancel()
            one.mirror.close()


@pytest.mark.parametrize(
    ("witness", "live", "dead"),
    [("A.power.bus_live", 1, 0), ("A.power.utility_ok", 1, 0), ("A.panel_chillers.closed", 1, 0)],
)
async def test_chillers_without_power_have_no_failed_sensor(tmp_path, site, witness, live, dead):
    well = {f"{c}.{point}": 1 for c in CHILLERS for point in ("leaving_temp", "running")}
    async with mirrored(tmp_path, site, well | {witness: live}) as one:
        one.set(dict.fromkeys(well, NAN) | {witness: dead})
        await one.rounds()
        assert {one.why(name) for name in well} == {"its equipment has lost power"}
        one.set(well | {witness: live})
        await one.rounds()
        assert not any("sensor" in point or "field" in point for point in one.ever_raised())

        one.set({"A.chiller02.leaving_temp": NAN})
        await until(lambda: "A.chiller02.alarm_sensor" in one.ever_raised())


async def test_a_chiller_on_a_feed_of_its_own_is_judged_by_that_feed(tmp_path):
    site = twin.load_site("row", {"overrides": {"A.chiller02": {"feed": "utility"}}})
    well = {f"{c}.leaving_temp": 20 for c in CHILLERS}
    feeds = {"A.power.bus_live": 1, "A.power.utility_ok": 1}
    async with mirrored(tmp_path, site, well | feeds) as one:
        one.set(dict.fromkeys(well, NAN) | {"A.power.utility_ok": 0})
        await one.rounds()
        lost = [name for name in well if one.why(name) == "its equipment has lost power"]
    assert lost == ["A.chiller02.leaving_temp"]


async def test_instruments_that_fall_silent_together_are_no_failed_sensors(tmp_path, site):
    well = {f"{c}.flow": 30 for c in CHILLERS} | {"site.clock.time": 0}
    async with mirrored(tmp_path, site, well) as one:
        one.set(dict.fromkeys(well, NAN) | {"site.clock.time": 0})
        await one.rounds()
        one.set({"site.clock.time": 30})
        await until(one.ever_raised)
        (alarm,) = one.mirror.alarms.listed()
    assert alarm["message"].endswith(f"as if it had lost power: {', '.join(CHILLERS)}")


async def test_the_time_for_which_it_was_suspended_is_not_held_against_a_device(
    tmp_path, site, monkeypatch
):
    async with mirrored(tmp_path, site, {"A.it.power": 900}) as one:
        answer = one.device.answer
        one.device.answer = lambda unit, pdu: bytes((pdu[0] | 0x80, 11))
        await until(lambda: one.mirror.devices and one.mirror.devices[0].state == "offline")
        monkeypatch.setattr(module, "monotonic", lambda: time.monotonic() + 120)
        for _ in range(2):
            await one.mirror.changed().wait()
        one.device.answer = answer
        await one.rounds()
        assert (one.ever_raised(), one.told()) == (set(), [])


async def test_it_says_since_when_it_is_blind_and_recovers_quietly(tmp_path, site, monkeypatch):
    """Its device is asked for as much as it can give in half of the time."""
    monkeypatch.setattr(module, "_GRACE", 0.3)
    monkeypatch.setattr(poller, "_SLOWEST", 1.0)
    values = {"site.clock.time": 7} | {f"A01{n}.rack.leak": 0 for n in range(1, 9)}
    async with mirrored(tmp_path, site, values, rate=90, poll="0.2 s") as one:
        one.mirror.reports = {"findings": []}
        app = build_app(routes.served(one.mirror, Numbering(100_000, 1000)), [routes.router])
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        await one.rounds()
        assert (await client.get("/api/coverage")).json()["measured"] == 9
        before, stopped = len(one.told()), datetime.now().replace(microsecond=0)

        answer, refused = one.device.answer, []
        one.device.answer = lambda unit, pdu: refused.append(pdu) or bytes((pdu[0] | 0x80, 11))
        wanted = {"site.field.alarm_blind", "site.forecast.alarm_late"}
        await until(lambda: wanted <= one.ever_raised() and len(refused) > 6)
        health, findings, covered, leak, blind_for = [
            await client.get(f"/{path}")
            for path in (
                *("health", "api/findings", "api/coverage"),
                *("api/points/A011.rack.alarm_leak", "api/points/site.field.blind_for"),
            )
        ]
        words = health.json()["problems"]["building"]
        assert stopped.timestamp() - 1 <= datetime.fromisoformat(words[-19:]).timestamp()
        assert (health.status_code, health.json()["status"]) == (503, "blind")
        assert findings.status_code == 503 and words in findings.json()["detail"]
        assert [covered.json()[key] for key in ("blind", "measured", "bad")] == [words, 0, 9]
        assert [leak.json()[key] for key in ("value", "quality")] == [None, "unknown"]
        assert blind_for.json()["value"] >= 1

        one.device.answer = answer
        await one.rounds(2)
        assert (await client.get("/health")).json()["status"] == "ok"
        assert (await client.get("/api/findings")).json() == []
        assert sorted(one.told()[before:]) == ["back", "blind", "lost", "reads the building again"]
        assert not any(alarm["active"] for alarm in one.mirror.alarms.listed())
