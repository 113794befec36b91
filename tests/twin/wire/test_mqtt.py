"""DSX Exchange, through a real mosquitto and its own clients."""

import asyncio
import getpass
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import aiomqtt
import jsonschema
import pytest
import yaml

from plant.base.errors import InputError
from tests.cases import case
from tests.twin.field.devices import until
from tests.twin.served import free_port, running, serve, wait_for
from twin.live.access import Origin
from twin.live.plant import LivePlant
from twin.wire import mqtt
from twin.wire.mqtt import DSX, Exchange, MqttLink
from twin.wire.rack_ids import read_rack_ids

ASK = "BMS/v1/cluster/Value/"


def rack(point_type, label="A013"):
    return f"Rack/Rack{point_type}/pod/{label}/Rack{point_type}"


class Bus:
    def __init__(self, port):
        self.port, self.values, self.metadata = port, {}, {}

    def listen(self, lines):
        for line in lines:
            topic, _, payload = line.partition(" ")
            _, _, _, kind, path = topic.split("/", 4)
            (self.values if kind == "Value" else self.metadata)[path] = json.loads(payload)

    def value(self, path):
        return self.values.get(path, {}).get("value")

    def send(self, path, value, quality=1, payload=None):
        payload = payload or json.dumps({"value": value, "timestamp": 1, "quality": quality})
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-q", "1", "-t", ASK + path]
        subprocess.run(["mosquitto_pub", *where, "-m", payload], check=True)


@contextmanager
def broker(port, folder, plant):
    """A broker that the plant cannot use until a subscriber is there to hear all that it says."""
    config, users = folder / "mosquitto.conf", folder / "users"
    users.write_text("")
    config.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\npassword_file {users}\n"
        f"user {getpass.getuser()}\n"
    )
    bus, where = Bus(port), ["-h", "127.0.0.1", "-p", str(port)]
    hello = ["mosquitto_pub", *where, "-r", "-t", "BMS/v1/PUB/Value/hello", "-m", '{"value": 1}']
    with running("mosquitto", "-c", config) as server:
        wait_for(lambda: subprocess.run(hello, capture_output=True).returncode == 0)
        listen = ("mosquitto_sub", *where, "-v", "-t", "BMS/v1/PUB/#")
        with running(*listen, stdout=subprocess.PIPE) as subscriber:
            reader = threading.Thread(target=bus.listen, args=[subscriber.stdout])
            reader.start()
            try:
                wait_for(lambda: bus.values.pop("hello", None))
                wait_for(lambda: "authorized" in plant.get("/health")["problems"].get("MQTT", ""))
                subprocess.run(["mosquitto_passwd", "-b", users, "bms", "sesame"], check=True)
                server.send_signal(signal.SIGHUP)
                wait_for(
                    lambda: bus.value("ATS/GenericPoint/pod/A/transfer_switch/on_generator") == 0
                )
                yield bus
            finally:
                subscriber.kill()
                reader.join()


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def plant(port, tmp_path_factory):
    (ids := tmp_path_factory.mktemp("it") / "racks.csv").write_text("Rack;ID\nA013;pod1-r03\n")
    secret = {"TWIN_MQTT_PASSWORD": "sesame"}
    with serve(
        "pod", "--mqtt", f"mqtt://bms@127.0.0.1:{port}", "--mqtt-racks", str(ids), env=secret
    ) as server:
        yield server


def test_it_publishes_heeds_requests_and_outlives_its_broker(plant, port, tmp_path):
    with broker(port, tmp_path, plant) as bus:
        flow = rack("LiquidFlow")
        assert bus.value(flow) == pytest.approx(60 * plant.read("A013.rack.flow"), abs=1e-3)
        assert bus.metadata[flow] == {
            "objectType": "Rack",
            "pointType": "RackLiquidFlow",
            "rackLocationName": "A013",
            "rackLocationId": "pod1-r03",
            "engUnit": "LPM",
        }
        for each in ("LiquidIsolationRequest", "ElectricalIsolationRequest", "LeakDetectTray"):
            needed = {"rackName": "A013", "rackId": "pod1-r03", "integration": "cluster"}
            assert needed.items() <= bus.metadata[rack(each)].items()
        assert "pod1-r03" in bus.metadata["PowerMeter/ActivePower/pod/A/it/power"]["servesId"]
        owned = {path for path, about in bus.metadata.items() if "integration" not in about}
        assert owned - bus.values.keys() == {"System/HeartbeatEchoBms/pod/cluster"}
        assert bus.values.keys() <= owned
        assert abs(bus.value("System/HeartbeatTimestampBms/pod/BMS") / 1e3 - time.time()) < 100

        bus.send(rack("LiquidIsolationRequest", "A011"), 1, quality=0)
        bus.send(rack("LiquidIsolationRequest", "A011"), -1)
        bus.send(rack("LiquidIsolationRequest", "A011"), 2)
        bus.send(rack("LiquidIsolationRequest", "A011"), 1, payload='{"value": "1", "quality": 1')
        bus.send(rack("LiquidIsolationRequest", "A999"), 1)
        bus.send(rack("LiquidIsolationRequest"), 1, quality="1")  # as NVIDIA's integration does
        bus.send(rack("ElectricalIsolationRequest", "A014"), 1)
        bus.send("System/HeartbeatTimestampIntegration/pod/cluster", 1234)
        wait_for(lambda: bus.value("System/HeartbeatEchoBms/pod/cluster") == 1234)
        assert len(plant.get("/api/audit", refused=True)) == 5
        plant.inject(do="sensor_fault", target="A012.rack.leak", kind="dead")
        plant.step(120)
        wait_for(lambda: bus.value(rack("LiquidIsolationStatus")) == 1)
        wait_for(lambda: bus.value(rack("ElectricalIsolationStatus", "A014")) == 1)
        wait_for(lambda: bus.value(rack("LeakSensorFault", "A012")) == 1)
        assert bus.values[rack("LeakDetect", "A012")]["quality"] == 0
        done = [e["action"] for e in plant.get("/api/log") if e["equipment"] == "A013.rack"]
        assert done.index("powered off") < done.index("shutting its valve")
        assert (plant.read("A011.rack.powered"), plant.read("A014.valve.shutoff")) == (1, 0)

    wait_for(lambda: plant.get("/health")["status"] == "degraded")
    with broker(port, tmp_path, plant) as again:
        assert again.metadata == bus.metadata
        assert again.value(rack("LiquidIsolationStatus")) == 1
        again.send(rack("LiquidIsolationRequest"), 0)
        again.send(rack("ElectricalIsolationRequest", "A014"), 0)
        wait_for(lambda: plant.read("A014.rack.enable") == 1)
        plant.step(10)
        # What has had its water shut off waits for a person.
        assert (plant.read("A013.valve.shutoff"), plant.read("A014.rack.powered")) == (1, 1)
        assert plant.get("/health")["status"] == "ok"


def test_a_retained_request_is_obeyed_once_and_withdraws_only_its_own(tmp_path):
    port, config, asked = free_port(), tmp_path / "mosquitto.conf", "A013.rack.isolate"
    config.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n"
    )

    def retain(path, value, stamp):
        payload = json.dumps({"value": value, "timestamp": stamp, "quality": 1})
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-r", "-q", "1"]
        return subprocess.run([*command, "-t", ASK + path, "-m", payload]).returncode == 0

    async def connected(then):
        """Start a plant and its link, and return once all that is retained has been heard."""
        live, heard = LivePlant(case(site="pod", step="5 s"), tmp_path / "plant"), []
        live.note_refusal = lambda *refusal: heard.append(refusal)
        link = MqttLink(live, Exchange.of(f"127.0.0.1:{port}", "cluster"))
        serving = asyncio.create_task(link.serve({}))
        for count in (1, 2):  # the second is sent after the subscription, and so comes last
            await asyncio.to_thread(retain, rack("LiquidIsolationRequest", "A011"), 2, count)
            await until(lambda count=count: len(heard) >= count)
        serving.cancel()
        held = [live.is_held(live.directory.slot(name), 7) for name in (asked, "A014.rack.enable")]
        live.write(
            {live.directory.slot(name): v for name, v in then.items()}, 7, Origin("http", "")
        )
        await live.close()
        return held

    with running("mosquitto", "-c", config):
        wait_for(lambda: retain(rack("LiquidIsolationRequest"), 1, 1000))
        assert asyncio.run(connected({asked: None, "A014.rack.enable": 0})) == [True, False]
        retain(rack("ElectricalIsolationRequest", "A014"), 0, 1500)
        assert asyncio.run(connected({asked: None})) == [False, True]
        retain(rack("LiquidIsolationRequest"), 1, 2000)
        assert asyncio.run(connected({"A012.rack.enable": None})) == [True, True]
        retain(rack("LiquidIsolationRequest"), 0, 3000)
        assert asyncio.run(connected({asked: None})) == [False, True]


def test_a_heartbeat_that_stops_is_an_alarm_even_after_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr("twin.wire.broker.HEARTBEAT", 0.1)
    monkeypatch.setattr(mqtt, "_SOONEST", 0.02)
    port, config = free_port(), tmp_path / "mosquitto.conf"
    config.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n"
    )

    async def run(has_been_heard):
        live, links = LivePlant(case(site="row"), tmp_path / "plant", (DSX,)), {}
        link = MqttLink(live, Exchange.of(f"127.0.0.1:{port}", "cluster"))
        jobs = [asyncio.create_task(job) for job in (link.serve(links), link.watch())]

        def raised():
            return [each["point"] for each in live.alarms.listed() if each["active"]]

        await until(lambda: links.get("MQTT") == "")
        await asyncio.sleep(0.6)
        if has_been_heard:
            await until(raised)
        else:
            assert not raised()
        beat = "System/HeartbeatTimestampIntegration/row/cluster"
        sending = asyncio.create_task(asyncio.to_thread(Bus(port).send, beat, 1, "1"))
        await until(lambda: not raised())
        await sending
        await until(lambda: raised() == ["site.dsx.alarm_integration"])
        for job in jobs:
            job.cancel()
        await live.close()

    with running("mosquitto", "-c", config):
        wait_for(
            lambda: (
                subprocess.run(f"mosquitto_pub -h 127.0.0.1 -p {port} -t a -n".split()).returncode
                == 0
            )
        )
        asyncio.run(run(has_been_heard=False))
        asyncio.run(run(has_been_heard=True))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("A011,x", "no columns called rack and id"),
        ("rack,id\nA11,x", 'racks.csv, line 2: "A11" is not a rack'),
        ("rack,id\nA011,x\nA011,y", "racks.csv, line 3: A011 needs exactly one id"),
        ("rack,id\nA011,pod1,r05", "in quotes if it holds a comma"),
        ("rack,id\nA011,1.23457E+11", "a spreadsheet has rounded"),
        ("rack,id\nA011,A012", 'A011 and A012 would both be "A012"'),
    ],
)
def test_rack_identifiers_that_would_mislead_are_refused(tmp_path, text, why):
    (tmp_path / "racks.csv").write_text(text)
    with pytest.raises(InputError, match=why):
        read_rack_ids(tmp_path / "racks.csv", ["A011", "A012"])


def test_it_stops_even_if_it_is_cancelled_just_as_a_message_goes_out():
    async def publish(*_, **__):
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):  # as asyncio.wait_for does in Python 3.11
            await asyncio.sleep(0)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(mqtt._value(SimpleNamespace(publish=publish), "a", 1))


def test_every_message_fits_nvidias_schema(plant, port, tmp_path):
    if not os.environ.get("DSX_BMS_YAML"):
        pytest.skip("NVIDIA's bms.yaml is not ours to keep: name a copy in DSX_BMS_YAML")
    contract = yaml.safe_load(Path(os.environ["DSX_BMS_YAML"]).read_text())
    with broker(port, tmp_path, plant) as bus:
        pass
    kinds = {tuple(path.split("/")[:2]): about for path, about in bus.metadata.items()}

    def fits(message, payload):
        schema = {"$ref": message["$ref"] + "/payload", "components": contract["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(payload)

    for (object_type, point_type), about in kinds.items():
        (channel,) = (
            each
            for each in contract["channels"].values()
            if each["address"].startswith(f"BMS/v1/PUB/Metadata/{object_type}/")
        )
        if object_type == "Rack" and "integration" in about:  # the one departure: see the manual
            del about["rackName"], about["rackId"]
        assert point_type in channel["parameters"]["pointType"]["enum"]
        assert any(fits(message, about) for message in channel["messages"].values()), about
    message = {"$ref": "#/components/messages/ValueMessage"}
    assert all(fits(message, value) for value in bus.values.values())


@pytest.mark.parametrize("text", ["http://x", "x:port", "mqtt://a:secret@x", "", "a..b"])
def test_a_bad_broker_is_refused_without_repeating_a_password(text):
    with pytest.raises(InputError, match="--mqtt: this is not a broker's address") as error:
        Exchange.of(text, "cluster")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("code", [1, 0x80])
def test_a_subscription_that_is_refused_is_told_of(code):
    async def converse(reader, writer):
        with closing(writer):
            while (header := await reader.readexactly(2))[0] != 0xE0:
                body = await reader.readexactly(header[1])
                granted = b"\x90\x03" + body[:2] + bytes([code])
                writer.write(b"\x20\x02\x00\x00" if header[0] == 0x10 else granted)

    async def subscribe():
        with closing(await asyncio.start_server(converse, "127.0.0.1", 0)) as server:
            link = SimpleNamespace(_exchange=Exchange.of("127.0.0.1", "cluster"))
            async with aiomqtt.Client(*server.sockets[0].getsockname()) as client:
                return await MqttLink._subscribe(link, client)

    assert ("no request will be received" in asyncio.run(subscribe())) == (code == 0x80)
