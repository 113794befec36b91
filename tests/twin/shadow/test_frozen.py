"""A feed that repeats its last values gives no forecast. A plant that is only quiet does."""

import asyncio
import struct

import numpy as np
import pytest

import twin
from tests.twin.field.devices import modbus_device
from tests.twin.served import wait_for
from tests.twin.shadow.shadowed import shadow
from twin.calibration.drive import Reader
from twin.mapping.point_map import read_point_map
from twin.shadow.diagnosis.follower import Follower
from twin.shadow.frozen import Frozen
from twin.shadow.models import Models
from twin.shadow.rounds import Frame

MAP = """point,source
A.it.power,modbus://127.0.0.1/1/input/0
A.primary.supply_temp,modbus://127.0.0.1/1/input/2
site.weather.dry_bulb,modbus://127.0.0.1/2/input/0
A.tank01.temp_10,modbus://127.0.0.1/1/input/4
"""
SITE, USUAL = twin.load_site("row"), np.array([900e3, 20.0, 30.0, 20.0])


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "map.csv").write_text(MAP)
    return read_point_map(tmp_path / "map.csv", SITE).rows


def test_the_forecast_and_the_estimates_go_while_it_is_frozen(rows):
    models, chance, times = (
        Models(SITE, rows, str),
        np.random.default_rng(1),
        iter(range(0, 999, 5)),
    )

    def after(frames, moving):
        noise = 0.002 * chance.normal(size=(frames, 4)) * moving
        return models.follow([Frame(next(times), USUAL * (1 + each)) for each in noise])

    assert not after(15, 1).snapshot.why
    frozen = after(27, [0, 0, 1, 0])  # the weather comes from elsewhere
    assert frozen.snapshot.why == "every measurement of A has been frozen since 75"
    assert frozen.standstill.why == frozen.snapshot.why and len(frozen.standstill.slots) == 3
    assert np.isnan(frozen.estimated).all() and np.isnan(frozen.modelled).all()
    thawed = after(2, 1)
    assert not thawed.snapshot.why and not np.isnan(thawed.estimated).all()


@pytest.mark.long
def test_behind_a_gateway_that_repeats_its_last_values_it_says_that_it_is_blind(tmp_path):
    names = ("A.it.power", "A.primary.supply_temp", "A.tank01.temp_10", "site.clock.time")
    chance, usual = np.random.default_rng(1), np.array([900, 20, 20])

    def meddle(gateway):
        def serve(time, values):
            gateway.words |= dict(
                enumerate(struct.unpack(">8H", struct.pack(">4f", *values, time)))
            )

        def follow(times, noise):
            for time in times:
                serve(time, usual * (1 + noise * chance.normal(size=3)))
                wait_for(lambda: server.get("/api/clock")["followed"] == time)  # noqa: B023

        def active():
            return {each["point"] for each in server.get("/api/alarms") if each["active"]}

        lines = [f"{n},{gateway.url}/1/input/{2 * i},float32,0.1 s" for i, n in enumerate(names)]
        (tmp_path / "map.csv").write_text("\n".join(("point,source,type,poll", *lines)))
        serve(0, usual)
        with shadow("row", tmp_path / "map.csv") as server:
            follow(range(0, 75, 5), 0.002)
            assert server.get("/api/findings") == []
            follow(range(75, 300, 40), 0)
            wait_for(lambda: "site.field.alarm_blind" in active())
            words = "every measurement of A has been frozen since 0:01:15"
            for path in ("/health", "/api/findings"):
                answer = server.http.get(path)
                assert answer.status_code == 503 and words in answer.text
            covered, load = server.get("/api/coverage"), server.get("/api/points/A.it.power")
            assert [covered[key] for key in ("blind", "measured", "bad")] == [words, 1, 3]
            assert [load[key] for key in ("value", "quality", "why")] == [None, "stale", words]
            assert server.read("site.findings.standing") is None
            assert server.read("site.field.blind_for") == 200
            follow((280, 285), 0.002)
            wait_for(lambda: not active())
            assert server.get("/api/findings") == [] and server.get("/health")["status"] == "ok"

    async def both():
        async with modbus_device({}) as gateway:
            await asyncio.to_thread(meddle, gateway)

    asyncio.run(both())


@pytest.mark.parametrize(
    "offset",
    [lambda t: 0, lambda t: round(5 * np.exp(-t / 60), 6), lambda t: 0.1 * (t // 400 % 2)],
    ids=["steady", "settling without noise", "coarse"],
)
def test_a_quiet_plant_is_not_frozen(rows, offset):
    frozen = Frozen(SITE.points, rows, np.arange(4), str, is_real=False)
    for time in range(0, 9000, 5):
        frozen.sift(time, USUAL + np.array([0, offset(time), 0, 0]))
        assert not frozen.standstill


@pytest.mark.parametrize(("step", "since"), [(0, 0), (0.1, None)], ids=["frozen", "coarse"])
def test_a_real_building_that_has_never_moved_was_frozen_before_the_start(rows, step, since):
    frozen = Frozen(SITE.points, rows, np.arange(4), str, is_real=True)
    for time in range(0, 4000, 60):
        frozen.sift(time, USUAL + np.array([0, step * (time // 1200), 0, 0]))
        assert (frozen.standstill and frozen.standstill.since) == (since if time > 1800 else None)


def test_a_frozen_it_meter_does_not_get_the_flow_meter_ignored(tmp_path):
    """The load has doubled. The points cannot tell that from a flow meter that reads high."""
    names = ("it.power", "primary.flow", "primary.supply_temp", "primary.return_temp")
    lines = [f"A.{name},modbus://127.0.0.1/1/input/{2 * i}" for i, name in enumerate(names)]
    (tmp_path / "map.csv").write_text("\n".join(("point,source", *lines)))
    rows = read_point_map(tmp_path / "map.csv", SITE).rows
    points = [row.point for row in rows]
    true = Reader(SITE.points, points).read(Follower.steady(SITE).plant)[0]
    models = Models(SITE, rows, str)
    outcome = models.follow([Frame(t, true * [0.5, 1, 1, 1]) for t in range(0, 2000, 60)])
    assert [each["point"] for each in outcome.findings] == ["A.primary.flow"]
    assert "far more heat than its IT power" in outcome.snapshot.why
