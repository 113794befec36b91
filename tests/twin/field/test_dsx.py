"""DSX Exchange as a source, through a real mosquitto."""

import asyncio
import csv
import getpass
import json
import subprocess
from contextlib import asynccontextmanager, contextmanager

import aiomqtt
import pytest

import twin
from plant.base.errors import InputError
from tests.cases import case
from tests.twin.control.devices import command, controlled, plc, sensor
from tests.twin.field.devices import polled, qualities, until
from tests.twin.served import free_port, running, wait_for
from twin.cli.field import discover
from twin.field import dsx_subscriber
from twin.field.building import Building
from twin.live.plant import LivePlant
from twin.mapping.point_map import read_point_map
from twin.mapping.sources import parse_source
from twin.wire import broker as bus
from twin.wire.mqtt import DSX, Exchange, MqttLink

FLOW, LEAK = "Rack/RackLiquidFlow/east/Rack 1", "Rack/RackLeakDetect/west/2"
SUPPLY = "Sensor/LiquidTemperature/supply"


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(bus, "HEARTBEAT", 0.3)
    monkeypatch.setattr(dsx_subscriber, "_RETRY", 0.1)


@contextmanager
def mosquitto(folder, port, more="allow_anonymous true"):
    log, config = folder / "log", folder / "mosquitto.conf"
    log.write_text("")
    config.write_text(
        f"listener {port} 127.0.0.1\nuser {getpass.getuser()}\nlog_dest file {log}\n"
        f"log_type all\n{more}\n"
    )
    with running("mosquitto", "-c", config):
        wait_for(lambda: "running" in log.read_text())
        yield log


@asynccontextmanager
async def bms(port):
    """A building system. `beating` has the scopes whose heartbeats it is sending."""

    async def send(path, value, quality=1, retain=False):
        message = json.dumps({"value": value, "timestamp": 1, "quality": quality})
        await client.publish(f"BMS/v1/PUB/Value/{path}", message, retain=retain)

    async def describe(path, **about):
        await client.publish(f"BMS/v1/PUB/Metadata/{path}", json.dumps(about), 1, retain=True)

    async def beat():
        while not client.done:
            for scope in tuple(client.beating):
                await send(f"System/HeartbeatTimestampBms/{scope}", 1)
            await asyncio.sleep(0.05)

    async with aiomqtt.Client("127.0.0.1", port, identifier="bms") as client:
        client.send, client.describe, client.done = send, describe, False
        client.beating = {"east", "west"}
        for scope in client.beating:
            await describe(f"System/HeartbeatTimestampBms/{scope}", scope=f"{scope}/#")
        beating = asyncio.create_task(beat())
        yield client
        client.done = True
        await beating


def source(port, path):
    return f"mqtt://127.0.0.1:{port}/BMS/v1/PUB/Value/{path}"


async def subscribed(log, path, times=1):
    await until(lambda: log.read_text().count(f"\tBMS/v1/PUB/Value/{path} (QoS") >= times)


async def test_a_value_stands_only_while_its_sender_is_heard(tmp_path, monkeypatch):
    port, flow, leak = free_port(), "A011.rack.flow", "A012.rack.leak"
    rows = [(flow, source(port, FLOW), "L/min", "0.1 s"), (leak, source(port, LEAK), "", "0.1 s")]

    async def shows(point, why):
        await until(lambda: why in building.read(point).why)

    async with polled(tmp_path, rows) as building:
        await shows(flow, "no connection to the broker")
        with mosquitto(tmp_path, port) as log:
            async with bms(port) as it:
                await subscribed(log, LEAK)
                await it.send(FLOW, 120)
                await it.send(LEAK, 0, quality="1")
                await until(lambda: qualities(building) == {"good"})
                it.beating.remove("west")
                await shows(leak, "heartbeat has stopped")
                assert building.read(flow).value == pytest.approx(2)
                it.beating.add("west")
                await shows(leak, "has not repeated it")
                await it.send(LEAK, 1)
                await until(lambda: building.read(leak).value == 1)
                await it.send(LEAK, 1, quality=0)
                await shows(leak, "its quality is 0")
                await it.describe(FLOW, engUnit="GPM")
                await shows(flow, "its source is in gpm")
                monkeypatch.setattr(bus, "REPEAT", 0.1)
                await shows(flow, "has not repeated it")
                publishers = {line.split()[4] for line in log.open() if "Received PUBLISH" in line}
                assert publishers == {"bms"}
        await until(lambda: qualities(building) == {"offline"})


async def test_a_retained_value_is_not_believed(tmp_path, monkeypatch):
    monkeypatch.setattr(bus, "REPEAT", 0.1)
    with mosquitto(tmp_path, port := free_port()):
        async with bms(port) as it:
            await it.send(LEAK, 0, retain=True)
            await it.describe(LEAK)
            rows = [("A012.rack.leak", source(port, LEAK), "", "0.1 s")]
            async with polled(tmp_path, rows) as building:
                await until(lambda: qualities(building) != {"unread"})
                assert building.read("A012.rack.leak").why == "nothing is published on its topic"


async def test_control_confirms_a_leak_from_one_message(tmp_path):
    with mosquitto(tmp_path, port := free_port()) as log:
        async with bms(port) as it, plc({0: 20, 1: 100, 2: 1, 3: 0}) as device:
            rows = [
                sensor("A.primary.supply_temp", source(port, SUPPLY)),
                sensor("A011.rack.leak", source(port, LEAK)),
                command("A011.rack.power_cap", f"{device.url}/1/holding/1"),
                command("A011.rack.enable", f"{device.url}/1/holding/2"),
                command("A011.valve.shutoff", f"{device.url}/1/holding/3"),
            ]

            async def repeat():
                while True:
                    await it.send(SUPPLY, 20)
                    await it.send(LEAK, 0)
                    await asyncio.sleep(0.1)

            repeating = asyncio.create_task(repeat())
            async with controlled(tmp_path, rows) as loop:
                await until(lambda: qualities(loop.building) == {"good"})
                repeating.cancel()
                assert not device.writes
                await it.send(SUPPLY, 31)
                await it.send(LEAK, 1)
                await until(lambda: device.words[2] == 0 and device.words[1] < 100)
    assert log.read_text().count("Received PUBLISH from bms") == log.read_text().count(
        "Received PUBLISH"
    )


def certificates(folder):
    """An authority, and the broker's and a client's certificates, which it has signed."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in {
        "ca": "-addext keyUsage=keyCertSign",
        "broker": f"{signed} -addext subjectAltName=IP:127.0.0.1",
        "bms": signed,
    }.items():
        files = f"-subj /CN={name} -out {name}.pem -keyout {name}.key"
        subprocess.run(
            f"{make} {files} {more}".split(), cwd=folder, check=True, capture_output=True
        )
    return (
        f"cafile {folder}/ca.pem\ncertfile {folder}/broker.pem\nkeyfile {folder}/broker.key\n"
        "require_certificate true\nuse_identity_as_username true"
    )


async def test_a_served_plant_is_discovered_and_read_over_mutual_tls(tmp_path, monkeypatch):
    port, out = free_port(), tmp_path / "drafted.csv"
    url, live = f"mqtts://127.0.0.1:{port}", LivePlant(case(site="row"), None, (DSX,))
    monkeypatch.setattr(bus, "HEARTBEAT", 10.0)
    with mosquitto(tmp_path, port, certificates(tmp_path)) as log:
        monkeypatch.setenv("TWIN_MQTT_CA", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("TWIN_MQTT_CERT", str(tmp_path / "bms.pem"))
        with pytest.raises(InputError, match="TWIN_MQTT_KEY"):
            Exchange.of(url, "cluster")
        monkeypatch.setenv("TWIN_MQTT_KEY", str(tmp_path / "bms.key"))
        link = MqttLink(live, Exchange.of(url, "cluster", {"A011": "it-7"}))
        serving = asyncio.create_task(link.serve({}))
        await until(lambda: "Value/ATS/" in log.read_text())
        await asyncio.to_thread(discover, [url], site="row", out=out, wait="0.5s")
        building = Building(read_point_map(out, twin.load_site("row")).rows)
        reading = asyncio.create_task(building.read_once())
        while not reading.done():  # a repeat would take 100 s
            for each in link._all:
                each.said_at[:] = -1e9
            await asyncio.sleep(0.3)
        serving.cancel()
        await asyncio.wait([serving])
    assert "u'bms'" in log.read_text()  # the certificate's name
    true = {name: live.readings.values[live.directory.slot(name)] for name in building.rows}
    assert {name: each.value for name, each in reading.result().items()} == pytest.approx(
        true, abs=1e-3
    )
    wanted = {"A011.rack.flow", "A011.rack.leak", "A.it.power", "A.primary.supply_temp"}
    assert wanted | {"A.ups.charge", "A.cooling_ups.charge", "A.chiller01.running"} <= true.keys()
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    left = {row["source"].split("/")[8] for row in rows if not row["point"]}
    assert all(any(word in each for word in ("Isolation", "Fault", "Tray")) for each in left)
    await live.close()


@pytest.mark.parametrize(
    "text", ["x/BMS/v1/PUB/Value/Rack/+/a", "x/BMS/v1/PUB/Metadata/a/b/c", "x", "a:secret@x/BMS"]
)
def test_a_source_that_is_not_one_value_is_refused(text):
    with pytest.raises(InputError) as error:
        parse_source(f"mqtt://{text}")
    assert "secret" not in str(error.value)
