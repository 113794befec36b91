"""Names and notes, shelves, and who may do what: on a plant in this process, behind its guard."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.cases import case
from tests.twin.live.test_plant import crash, run
from tests.twin.served import ROOT
from twin.http.app import build_app
from twin.http.drills import Simulated
from twin.http.guard import Access, Guard
from twin.live.access import Networks, Origin
from twin.live.clock import Clock
from twin.live.journal import Journal
from twin.live.plant import LivePlant
from twin.wire.addresses import Addresses, Numbering

LEAK, PUMP = "A013.rack.alarm_leak", "A.pump01.alarm_stopped"
ANN = {"name": "Ann", "note": "<b>wet</b> at 30 degC"}
LEAKS = {"do": "leak", "target": "A013", "rate": "2 L/min"}


class Desk:
    """A client of a plant, at an address."""

    def __init__(self, folder=None, token="", access=None):
        live = self.live = LivePlant(case(step="5 s"), folder)
        served = Simulated(live, Clock(live, 0), Addresses(live.directory, Numbering(1, 1)), {})
        self.app = Guard(build_app(served), token=token, refused=served.note_refusal, access=access)

    async def ask(self, path, body=None, status=200, address="127.0.0.1", headers=None):
        transport = httpx.ASGITransport(self.app, client=(address, 5))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            method = "GET" if body is None else "POST"
            answer = await client.request(method, f"/api/{path}", json=body, headers=headers)
        assert answer.status_code == status, answer.text
        return answer.json()

    async def alarms(self, prefix=""):
        return {a["point"]: a for a in await self.ask("alarms") if a["point"].startswith(prefix)}

    async def logged(self, action):
        return [row["reason"] for row in await self.ask("log") if row["action"] == action]

    def value(self, name):
        return self.live.readings.values[self.live.directory.slot(name)]


async def test_only_what_was_seen_is_acknowledged_and_a_misspelt_name_is_refused():
    desk = Desk()
    await desk.ask("events", LEAKS)
    run(desk.live, 80)
    seen = {LEAK: (await desk.alarms())[LEAK]["since"]}
    for cause in ("one", "another"):  # the clock stands
        shown = {LEAK: (await desk.alarms())[LEAK]["since"]}
        desk.live.alarms.set_causes(LEAK, [cause], desk.live.time)
        for stale in (seen, shown):
            answer = await desk.ask("alarms/acknowledge", {"match": "*", "seen": stale})
            assert answer == {"acknowledged": 0}
    seen = {LEAK: (await desk.alarms())[LEAK]["since"]}
    for wrong in ("A013.rack.alarm_leek", "A013.rack.leak"):
        await desk.ask("alarms/acknowledge", {"match": [LEAK, wrong]}, 404)
    assert await desk.ask("alarms/acknowledge", {"match": "*", "seen": seen}) == {"acknowledged": 1}


async def test_names_notes_and_shelves_outlast_a_crash(tmp_path):
    desk = Desk(tmp_path / "kept")
    await desk.ask("events", LEAKS)
    await desk.ask("events", {"do": "fail", "target": "A.pump01"})
    run(desk.live, 80)
    await desk.ask("alarms/acknowledge", {"match": LEAK, "name": "Ann\x1b\n Lee", "note": "On it"})
    await desk.ask("alarms/shelve", {"match": "A.pump*", "for": "2 min", **ANN})
    await desk.ask("events", {"do": "reset", "target": "A011", **ANN})
    crash(desk.live)

    desk = Desk(tmp_path / "kept")
    alarms = await desk.alarms()
    assert [alarms[LEAK][key] for key in ("acknowledged_by", "note")] == ["Ann Lee", "On it"]
    assert [(r["action"], r["name"], r["note"]) for r in (await desk.ask("audit"))[1:]] == [
        ("event", "", ""),
        ("acknowledge", "Ann Lee", "On it"),
        ("shelve", *ANN.values()),
        ("event", *ANN.values()),
    ]
    signed = f"by Ann, over http from 127.0.0.1:5: “{ANN['note']}”"
    assert await desk.logged("reset asked for") == [signed]
    assert await desk.logged("shelved") == [f"It has stopped; for 2 min, {signed}"]
    (shelf,) = await desk.ask("shelves")
    assert shelf["suppressing"] == [{"equipment": "A.pump01", "message": "It has stopped"}]

    run(desk.live, 115)
    assert PUMP not in await desk.alarms() and desk.value(PUMP) == 1
    run(desk.live, 5)
    back = (await desk.alarms())[PUMP]
    assert (back["active"], back["acknowledged"], back["since"]) == (True, False, 200)
    assert await desk.ask("shelves") == []
    crash(desk.live)


async def test_maintenance_hides_a_later_leak_and_the_controller_acts_as_ever():
    desk, unshelved = Desk(), LivePlant(case(step="5 s"))
    work = await desk.ask("maintenance", {"equipment": "A013.rack", "for": "8 h", **ANN})
    await desk.ask("events", LEAKS)
    unshelved.inject([LEAKS], Origin("test", ""))
    for _ in range(20):
        run(desk.live, 5)
        run(unshelved, 5)
        assert desk.live.readings.values.tobytes() == unshelved.readings.values.tobytes()
    assert (desk.value("A013.valve.shutoff"), desk.value("A013.rack.powered")) == (1, 0)
    assert not await desk.alarms("A013.rack") and await desk.logged("raised while suppressed")

    # It stays hidden until the last shelf that covers it has gone.
    shelf = await desk.ask("alarms/shelve", {"match": [LEAK], "for": "1 h", **ANN})
    await desk.ask(f"shelves/{work['id']}/end", {"name": "Bo"})
    assert (others := await desk.alarms("A013.rack")) and LEAK not in others
    assert await desk.ask(f"shelves/{shelf['id']}/end", {}) == []
    assert not (await desk.alarms())[LEAK]["acknowledged"]
    assert await desk.logged("maintenance ended") == ["by Bo, over http from 127.0.0.1:5"]


@pytest.mark.parametrize("step", [3600, -3600])
async def test_a_shelf_ends_though_the_plant_is_paused_or_the_date_is_put_back(step, monkeypatch):
    desk, now = Desk(), time.time
    await desk.ask("events", {"do": "fail", "target": "A.pump01"})
    run(desk.live, 80)
    await desk.ask("alarms/acknowledge", {"match": "*"})
    await desk.ask("alarms/shelve", {"match": PUMP, "for": "1 h", **ANN})
    monkeypatch.setattr(time, "time", lambda: now() + step)
    assert desk.live.alarms.expire(desk.live.time)
    assert not (await desk.alarms())[PUMP]["acknowledged"]


async def test_no_shelf_is_nameless_endless_or_wider_than_was_meant():
    desk, good = Desk(), {"for": "1 h", **ANN}
    for path, body, status, words in [
        ("alarms/shelve", {"match": LEAK, **ANN}, 422, "for: Field required"),
        ("alarms/shelve", good | {"match": LEAK, "for": "13 h"}, 422, "from 1 s to 12 h"),
        ("alarms/shelve", good | {"match": LEAK, "name": " "}, 422, "a name and a reason"),
        ("alarms/shelve", good | {"match": LEAK, "note": ""}, 422, "a name and a reason"),
        ("alarms/shelve", good | {"match": "*"}, 404, "matches no alarm on the list"),
        ("alarms/shelve", good | {"match": ["A013.rack.leak"]}, 404, "is not an alarm"),
        ("maintenance", good | {"equipment": "A.pump01", "for": "169 h"}, 422, "to 168 h"),
        ("maintenance", good | {"equipment": "A.pump*"}, 404, "Did you mean"),
        ("findings/dismiss", good | {"equipment": "A.pump01", "kind": "worn"}, 404, "no finding"),
        ("shelves/7/end", {}, 404, "there is no shelf 7"),
    ]:
        assert words in (await desk.ask(path, body, status))["detail"]
    assert await desk.ask("shelves") == [] == await desk.ask("audit")
    assert len(await desk.ask("audit?refused=true")) == 10


async def test_a_viewer_changes_nothing_and_only_the_proxy_is_believed():
    desk = Desk(None, "operators", Access("viewers", Networks(["127.0.0.9"]), "Remote-User"))
    viewer, operator = ({"Authorization": f"Bearer {each}"} for each in ("viewers", "operators"))
    zoe, claim = {"Remote-User": "Zoë".encode()}, {"match": "*", "name": "Ann"}
    assert (await desk.ask("session", headers=viewer))["read_only"]
    changes = [path for path, ways in desk.app.app.openapi()["paths"].items() if "post" in ways]
    assert "/api/maintenance" in changes
    for path in changes:
        assert "only read" in (await desk.ask(path[5:], {}, 403, headers=viewer))["detail"]

    acknowledge = "alarms/acknowledge"
    await desk.ask(acknowledge, claim, 401, "127.0.0.9", zoe)
    await desk.ask(acknowledge, claim, 403, "127.0.0.9", operator)
    twice = [*operator.items(), ("Remote-User", "Bo"), *zoe.items()]
    await desk.ask(acknowledge, claim, 403, "127.0.0.9", twice)
    await desk.ask(acknowledge, claim, 200, "127.0.0.9", operator | zoe)
    await desk.ask(acknowledge, claim, 200, "127.0.0.1", operator | zoe)
    done = await desk.ask("audit", headers=viewer)
    assert [(r["source"], r["name"]) for r in done] == [
        ("127.0.0.9:5", "Zoë"),
        ("127.0.0.1:5", "Ann"),
    ]


@pytest.mark.parametrize("mode", ["plant", "shadow"])
def test_a_journal_from_before_there_were_names_opens_whole(mode, tmp_path):
    path = shutil.copy(ROOT / f"tests/release/samples/0.1.0/{mode}/journal.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as old:
        alarms = {point: tuple(rest) for point, *rest in old.execute("SELECT * FROM alarms")}
        audit = [row[3:] for row in old.execute("SELECT * FROM audit")]
    journal = Journal(Path(path))
    assert alarms and journal.alarms() == {k: (*v, "", "", ()) for k, v in alarms.items()}
    now = [tuple(row.values())[3:] for row in journal.audit(0, 100, refused=False)]
    assert now == [(*row, "", "") for row in audit]
    journal.close(0)
