"""One shadow of a served row, through a leak, an outage and a restart. The tests run in order."""

import asyncio
import json
import math
import re
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import rusty_bacnet as rb
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from tests.twin.served import ROOT, free_port, serve, wait_for
from tests.twin.shadow.shadowed import forecast, run, shadow, write_map
from tests.twin.wire.peers import P, bacnet, is_fault, mbpoll

SETTINGS = ("--set", "forecast.horizon=20 min", "--set", "forecast.target=15 min")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("shadow"), free_port()
    with ExitStack() as outer, ExitStack() as inner:
        building = inner.enter_context(serve(modbus=port))
        point_map = write_map(folder / "map.csv", building, protocol="modbus", poll="0.5 s")
        flags = ("--bacnet", 0, "--modbus", 0, "--data", folder / "data", *SETTINGS)
        follower = outer.enter_context(shadow("row", point_map, *flags))
        run(building, follower, 20)
        yield SimpleNamespace(
            building=building, shadow=follower, folder=folder, port=port, stack=inner
        )


def point(server, name):
    return server.get(f"/api/points/{name}")


def alarms(server):
    return {each["point"]: each for each in server.get("/api/alarms") if each["active"]}


def on_modbus(server, name):
    """By libmodbus, which is given the address alone."""
    at = point(server, name)
    command = ["mbpoll", "-1", "-0", "-B", "-o", 10, "-p", server.ports["modbus"], "-t", "3:float"]
    command += ["-a", at["modbus_unit"], "-r", at["modbus_address"], "127.0.0.1"]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def on_bacnet(server, name):
    """Its value, and whether its fault flag is set."""
    instance = int(point(server, name)["bacnet_object"].split(",")[1])
    asked = 200_000, rb.ObjectIdentifier(rb.ObjectType.ANALOG_INPUT, instance)

    async def read():
        async with bacnet(server) as peer:
            ask = peer.client.read_property_from_device
            return [(await ask(*asked, what)).value for what in (P.PRESENT_VALUE, P.STATUS_FLAGS)]

    value, flags = asyncio.run(read())
    return value, is_fault(flags)


def in_prometheus(server, name):
    families = text_string_to_metric_families(server.http.get("/metrics?match=site.*").text)
    return [s for each in families if each.name == f"ridethrough_{name}" for s in each.samples]


def test_each_point_says_whether_it_is_measured_estimated_or_unknown(pair):
    found, truth = pair.shadow.get("/api/points"), pair.building.get("/api/points")
    inlet, gpu, tray = (found[f"A011.rack.{n}"] for n in ("inlet_temp", "gpu_temp", "tray_leaks"))
    assert (inlet["origin"], inlet["quality"]) == ("measured", "good") and inlet["age"] < 30
    assert inlet["value"] == inlet["modelled"] == truth["A011.rack.inlet_temp"]["value"]
    assert gpu["origin"] == "estimated"
    assert gpu["value"] == pytest.approx(truth["A011.rack.gpu_temp"]["value"], abs=0.1)
    for unseen in (tray, found["A011.rack.alarm_tray_leak"], found["A01.aisle.leak"]):
        assert (unseen["origin"], unseen["value"], unseen["modelled"]) == ("unknown", None, None)
    # Only HTTP can say that a number is an estimate.
    assert math.isnan(on_modbus(pair.shadow, "A011.rack.gpu_temp"))
    assert "gpu_temp_celsius{" not in pair.shadow.http.get("/metrics").text
    coverage, site = pair.shadow.get("/api/coverage"), pair.shadow.get("/api/site")
    rows = len((pair.folder / "map.csv").read_text().splitlines()) - 1
    assert coverage["measured"] == rows == sum(each["points"] for each in coverage["devices"])
    assert (site["mode"], site["time_zero"]) == ("shadow", None)


def test_the_stream_has_the_measured_and_the_modelled(pair):
    url = pair.shadow.url.replace("http", "ws") + "/api/stream?binary=true"
    with connect(url + "&match=A011.rack.inlet_temp&match=A011.rack.t*", proxy=None) as stream:
        chosen, first = json.loads(stream.recv()), json.loads(stream.recv())
        both = np.frombuffer(stream.recv(), "<f4").reshape(2, -1)
        second = json.loads(stream.recv())
    assert chosen["mapped"] == [name.endswith("inlet_temp") for name in chosen["names"]]
    assert (~np.isnan(both) == chosen["mapped"]).all()
    assert first["findings"] == [] and "what_ifs" in first["forecast"] and "findings" not in second


def test_the_forecast_is_the_same_on_every_protocol(pair):
    cases = forecast(pair.building, pair.shadow)["what_ifs"]
    never, one_more = (
        f"{name}_first_limit_mid" for name in ("chillers_never_return", "one_more_chiller_lost")
    )
    seconds = cases["chillers_never_return"]["first_limit_s"]["mid"]
    assert cases["one_more_chiller_lost"]["first_limit_s"]["mid"] is None
    for name, expected in ((never, pytest.approx(seconds)), (one_more, math.inf)):
        assert on_modbus(pair.shadow, f"site.forecast.{name}") == expected
        assert on_bacnet(pair.shadow, f"site.forecast.{name}") == (expected, False)
        assert in_prometheus(pair.shadow, f"forecast_{name}_seconds")[0].value == expected
    assert not alarms(pair.shadow)


def test_nothing_can_be_changed_through_it(pair):
    http, cap = pair.shadow.http, "A011.rack.power_cap"
    for method, path, body in (
        ("PUT", f"/api/points/{cap}", {"value": 50}),
        ("DELETE", f"/api/points/{cap}", None),
        ("POST", "/api/events", {"do": "utility_outage"}),
        ("POST", "/api/scenarios/outage", None),
        ("POST", "/api/clock", {"speed": 10}),
        ("PUT", "/api/controllers/leak", {"enabled": False}),
    ):
        answer = http.request(method, path, json=body)
        assert answer.status_code == 403 and "passes nothing on" in answer.json()["detail"]
    assert mbpoll(pair.shadow, cap, 50) == "Illegal function"

    async def write():
        async with bacnet(pair.shadow) as peer:
            instance = int(point(pair.shadow, cap)["bacnet_object"].split(",")[1])
            output = rb.ObjectIdentifier(rb.ObjectType.ANALOG_OUTPUT, instance)
            await peer.client.read_property_multiple_from_device(
                200_101, [(output, [(P.ALL, None)])]
            )
            value = rb.PropertyValue.real(50.0)
            await peer.client.write_property_to_device(200_101, output, P.PRESENT_VALUE, value, 8)

    with pytest.raises(rb.BacnetProtocolError) as refusal:
        asyncio.run(write())
    assert refusal.value.error_code == 40  # write access denied
    assert len(pair.shadow.get("/api/audit", refused=True)) == 8
    assert {each["action"] for each in pair.building.get("/api/audit")} == {"clock"}


def test_a_plant_says_where_findings_and_forecasts_are(pair):
    assert pair.building.get("/api/site")["mode"] == "plant"
    for route in ("findings", "forecast"):
        answer = pair.building.http.get(f"/api/{route}")
        assert answer.status_code == 404 and "belongs to twin shadow" in answer.json()["detail"]


def test_a_bad_measurement_is_never_replaced_by_the_estimate(pair):
    pair.building.inject(do="sensor_fault", target="A012.rack.inlet_temp", kind="dead")
    run(pair.building, pair.shadow, 10)
    dead = point(pair.shadow, "A012.rack.inlet_temp")
    assert (dead["value"], dead["origin"], dead["quality"]) == (None, "measured", "fault")
    assert dead["modelled"] == pytest.approx(32) and dead["why"]
    assert wait_for(lambda: alarms(pair.shadow)).keys() == {"A012.rack.alarm_sensor"}


def test_each_further_finding_calls_for_an_operator_again(pair):
    def standing(words):
        found = alarms(pair.shadow).get("site.findings.alarm_finding")
        return found and words in found["message"] and found

    for rack in ("A013", "A015"):
        pair.building.inject(do="leak", target=rack, rate="2 L/min")
        run(pair.building, pair.shadow, 20)
        assert not wait_for(lambda: standing(rack))["acknowledged"]  # noqa: B023
        pair.shadow.ask("POST", "/api/alarms/acknowledge", {"match": "site.*"})
        assert standing(rack)["acknowledged"]
    racks = ["A013.rack", "A015.rack"]
    assert [each["equipment"] for each in pair.shadow.get("/api/findings")] == racks
    assert [each.labels["equipment"] for each in in_prometheus(pair.shadow, "finding")] == racks
    assert on_modbus(pair.shadow, "site.findings.standing") == 2
    shut = [each for each in pair.shadow.get("/api/advice") if "would shut" in each["action"]]
    assert [each["equipment"] for each in shut] == racks

    # Dismissing one, and maintenance on the other, leave nothing to page about until they end.
    signed, first = (
        {"name": "Ann", "note": "Known", "for": "1 h"},
        pair.shadow.get("/api/findings")[0],
    )
    which = {key: first[key] for key in ("equipment", "kind", "point")}
    dismissed = pair.shadow.ask("POST", "/api/findings/dismiss", which | signed)
    work = pair.shadow.ask("POST", "/api/maintenance", {"equipment": racks[1], **signed})
    wait_for(lambda: not standing("") and not pair.shadow.get("/api/findings"))
    assert pair.shadow.get("/api/shelves")[0]["suppressing"][0]["equipment"] == racks[0]
    for rack, shelf in zip(racks, (dismissed, work), strict=True):
        pair.shadow.ask("POST", f"/api/shelves/{shelf['id']}/end")
        assert not wait_for(lambda: standing(rack))["acknowledged"]  # noqa: B023
        pair.shadow.ask("POST", "/api/alarms/acknowledge", {"match": "site.*"})


def test_an_event_has_its_own_alarms_and_no_what_if_outranks_them(pair):
    pair.building.inject(do="fail", target="A.chiller*")
    run(pair.building, pair.shadow, 1050, 150)
    event = forecast(pair.building, pair.shadow)["event"]
    assert (event["kind"], event["first_throttle_s"]["mid"]) == ("cooling_loss", 0)
    assert event["action"].startswith("Shed load now. Check and restart A.chiller01")
    assert pair.shadow.read("A.chiller01.state") is None, "a trip is not estimated"
    left = on_modbus(pair.shadow, "site.forecast.event_first_limit_mid")
    assert left == pytest.approx(event["first_limit_s"]["mid"]) and 0 < left < 600
    own = {f"site.forecast.alarm_{name}" for name in ("limit_near", "tanks_low", "cooling_loss")}
    assert wait_for(lambda: {name for name in alarms(pair.shadow) if ".forecast." in name} == own)


@pytest.mark.long
def test_workers_that_die_are_started_again(pair):
    for worker in psutil.Process(pair.shadow.process.pid).children():
        worker.kill()
    pair.building.step(10)
    wait_for(lambda: "models: its process has died" in pair.shadow.errors())
    assert "first_limit_s" in forecast(pair.building, pair.shadow)["what_ifs"]["power_fails"]
    wait_for(lambda: not pair.shadow.get("/health")["problems"])


def test_promtool_accepts_the_metrics_and_the_rules_name_real_ones(pair):
    text = pair.shadow.http.get("/metrics").text
    done = subprocess.run(
        ["promtool", "check", "metrics"], input=text.encode(), capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    rules = (ROOT / "examples" / "monitoring" / "shadow-alerts.yml").read_text()
    for name in re.findall(r"ridethrough_\w+", rules):
        assert f"# TYPE {name} " in text


def test_without_the_building_nothing_is_known(pair):
    pair.stack.close()
    wait_for(lambda: pair.shadow.read("site.field.devices_lost") == 3)
    wait_for(lambda: pair.shadow.get("/api/coverage")["blind"])
    cases = pair.shadow.get("/api/forecast")["what_ifs"]
    assert all("nothing has been read" in each["unknown"] for each in cases.values())
    assert re.search("last seen.*not carrying the load.*due at", cases["power_fails"]["unknown"])
    name = "chillers_never_return_first_limit_mid"
    assert math.isnan(on_modbus(pair.shadow, f"site.forecast.{name}"))
    value, fault = on_bacnet(pair.shadow, f"site.forecast.{name}")
    assert math.isnan(value) and fault
    assert not in_prometheus(pair.shadow, f"forecast_{name}_seconds")
    assert pair.shadow.get("/api/coverage")["estimated"] == 0
    assert f"modbus://127.0.0.1:{pair.port}/9" in pair.shadow.http.get("/health").text
    assert {"site.field.alarm_device", "site.forecast.alarm_limit_near"} <= {*alarms(pair.shadow)}


@pytest.mark.long
def test_it_begins_again_with_a_building_that_restarts_and_keeps_the_old_history(pair):
    pair.stack.close()
    building = pair.stack.enter_context(serve(modbus=pair.port))
    wait_for(lambda: pair.shadow.get("/api/clock")["followed"] == 0)
    run(building, pair.shadow, 20)
    assert forecast(building, pair.shadow)["below_target"] is False
    wait_for(lambda: not alarms(pair.shadow))
    assert pair.shadow.get("/api/findings") == [] and not pair.shadow.get("/health")["problems"]
    history = pair.shadow.get("/api/history", match="A.it.power", start=0)
    assert history["time"][-1] == 20 and history["points"]["A.it.power"][-1] > 1000
    marked = pair.shadow.get("/api/history", match=["A.it.power", "A.power.pue"])["mapped"]
    assert marked == {"A.it.power": True, "A.power.pue": False}
    assert (pair.folder / "data" / "history-1.sqlite").stat().st_size


def test_its_workers_do_not_outlive_it(pair):
    workers = psutil.Process(pair.shadow.process.pid).children()
    pair.shadow.process.kill()
    printed = pair.shadow.process.stdout.read()

    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(workers) == 2 and wait_for(lambda: all(map(has_ended, workers)))
    for words in ("Finding: ", "would shut", "As things stand", "Not validated."):
        assert words in printed
