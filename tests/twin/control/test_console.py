"""What the console of `twin control` keeps, and that nothing done there holds up the control."""

import asyncio
from contextlib import asynccontextmanager, closing

import httpx

from tests.twin.control.devices import controlled, controller, logged
from tests.twin.control.test_bacnet import leak_rows
from tests.twin.field.devices import until
from twin.control.folder import Folder, ask_reset
from twin.control.view import View
from twin.field import mirror
from twin.http import building
from twin.http.app import build_app
from twin.live.access import Origin
from twin.wire.addresses import Numbering

ANN, LATCHED = Origin("http", "desk", "Ann", "Hose change"), "site.control.alarm_latched"


@asynccontextmanager
async def viewed(folder, device):
    async with controlled(folder, leak_rows(device)) as loop:
        with closing(View(loop, lambda line: None)) as view:
            running = asyncio.create_task(view.run())
            yield view
            running.cancel()


def listed(view):
    return {alarm["point"]: alarm for alarm in view.alarms.listed()}


async def test_a_rack_under_maintenance_is_isolated_and_names_outlast_a_restart(tmp_path):
    async with controller() as device:
        async with viewed(tmp_path, device) as view:
            view.shelve("maintenance", ["A011.rack", "A011.valve"], "8 h", ANN)
            await device.set("BINARY", 0, 1)
            await device.reaches(3, "MULTI_STATE_OUTPUT", 0)
            await until(lambda: view.alarms.suppressed and LATCHED in listed(view))
            view.acknowledge("*", ANN)
            zero = view.clock.zero
        await device.set("BINARY", 0, 0)
        async with viewed(tmp_path, device) as view:
            await view.changed().wait()
            assert view.clock.zero == zero and len(view.alarms.listed_shelves()) == 1
            assert listed(view)[LATCHED]["acknowledged_by"] == "Ann"
            assert "A011.rack.alarm_leak" not in listed(view)
            ask_reset(tmp_path / "kept", ["A011"], "Bo", "Dry again")
            await device.reaches(None, "MULTI_STATE_OUTPUT", 0, 7)
            await view.changed().wait()
            assert [(r["action"], r["name"]) for r in view.journal.audit(0, 9, refused=False)] == [
                ("maintenance", "Ann"),
                ("acknowledge", "Ann"),
                ("reset", "Bo"),
            ]
    (reset,) = [line["reason"] for line in logged(tmp_path) if line["what"] == "reset"]
    assert reset.startswith("asked for by Bo, ") and reset.endswith("“Dry again”")


async def test_its_trouble_is_not_cleared_before_it_could_be_found_again(tmp_path):
    trouble = "site.control.alarm_trouble"
    async with controller() as device:
        async with viewed(tmp_path, device) as view:
            view._loop.troubles["a test"] = {"A011.valve": ""}
            await until(lambda: trouble in listed(view))
        async with viewed(tmp_path, device) as view:
            await until(lambda: view.coverage()["measured"] and not view.coverage()["bad"])
            await view.changed().wait()
            assert listed(view)[trouble]["active"]
            view._loop._began -= 3600
            await until(lambda: not listed(view)[trouble]["active"])


async def test_it_runs_with_a_damaged_journal_and_fails_its_health_when_blind(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(mirror, "_GRACE", 0.2)
    Folder(tmp_path / "kept").close()
    (tmp_path / "kept/journal.sqlite").write_bytes(b"damaged" * 1000)
    async with controller() as device, viewed(tmp_path, device) as view:
        app = build_app(building.served(view, Numbering(1, 1)))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        await until(lambda: not view.blind and view.coverage()["measured"])
        health = await client.get("/health")
        assert (
            health.status_code == 200 and "journal.sqlite" in health.json()["problems"]["journal"]
        )
        device.asked = lambda apdu: bytes((0x50, *apdu[2:4], 0x91, 1, 0x91, 31))  # no such object
        await until(lambda: view.blind)
        health = await client.get("/health")
        assert (health.status_code, health.json()["status"]) == (503, "blind")


def test_a_request_is_obeyed_whatever_its_file_holds(tmp_path):
    with closing(Folder(tmp_path / "kept")) as folder:
        (resets := tmp_path / "kept/resets").mkdir()
        held = [b"", b"[]", b"\xff", b'{"login": 1, "name": "", "note": ""}']
        for number, text in enumerate(held):
            (resets / f"A01{number}.rack").write_bytes(text)
        (resets / ".A015.rack.partial").touch()
        assert list(folder.take("resets")) == [f"A01{n}.rack" for n in range(len(held))]
