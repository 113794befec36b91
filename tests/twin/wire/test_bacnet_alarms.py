"""Alarms on BACnet. rusty-bacnet's server logs the notifications, and its client does the rest."""

import asyncio
import socket
from contextlib import asynccontextmanager
from datetime import datetime

import pytest
import rusty_bacnet as rb

from tests.twin.served import PATIENCE, free_port, serve, wait_for
from tests.twin.shadow import shadowed
from tests.twin.wire.peers import (
    P,
    bacnet,
    datagram,
    device_object,
    notification_class,
    object_of,
    point_list,
    route_to,
    to_row,
    udp,
)

LEAK, CRITICAL = "A015.rack.alarm_leak", notification_class(1)
OFFNORMAL, NORMAL = rb.EventState.OFFNORMAL, rb.EventState.NORMAL
ALL_WEEK = "8201fe b400000000 b4173b3b63"


def destination(recipient, confirmed=True, when=ALL_WEEK, transitions="e0"):
    """For process 7."""
    return bytes.fromhex(f"{when} {recipient} 2107 1{confirmed:d} 8205{transitions}")


def at(port):
    return f"1e 2100 6506 7f000001{port:04x} 1f"


def encoded(name):
    return (object_of(name).object_type.to_raw() << 22 | object_of(name).instance).to_bytes(4)


def listed(server, name):
    return next((each for each in server.get("/api/alarms") if each["point"] == name), None)


@asynccontextmanager
async def workstation(port):
    """Gives a function that waits until so many notifications about `LEAK` have come."""
    server = rb.BACnetServer(9, "workstation", "127.0.0.1", port, "127.0.0.1")
    server.add_event_log(1, "received", log_received_notifications=True)
    await server.start()

    async def received(count):
        log = rb.ObjectIdentifier(rb.ObjectType.EVENT_LOG, 1)
        async with rb.BACnetClient("127.0.0.1", 0, "127.0.0.1") as own, asyncio.timeout(60):
            while True:
                read = await own.read_range(f"127.0.0.1:{port}", log, P.LOG_BUFFER)
                told = (r["datum"].get("notification") for r in rb.decode_log_records(read))
                found = [n for n in told if n and n["event_object_identifier"] == object_of(LEAK)]
                if len(found) >= count:
                    return found[count - 1]
                await asyncio.sleep(0.05)

    try:
        yield received
    finally:
        await server.stop()


def acknowledge(peer, address, stamp, state=OFFNORMAL, name=LEAK):
    now = rb.BACnetTimeStamp.sequence_number(1)
    return peer.client.acknowledge_alarm_request(
        address, 7, object_of(name), state, stamp, "Ann", now
    )


async def refusal(request):
    with pytest.raises(rb.BacnetProtocolError) as refused:
        await request
    return rb.ErrorCode.from_raw(refused.value.error_code)


def test_a_leak_is_received_listed_and_acknowledged_and_the_console_shows_that(tmp_path):
    port = free_port(socket.SOCK_DGRAM)

    async def set_up(plant):
        async with bacnet(plant) as peer:
            router = f"127.0.0.1:{plant.ports['bacnet']}"
            await peer.client.add_list_element(
                router, CRITICAL, P.RECIPIENT_LIST, destination(at(port))
            )

    async def scene(plant):
        async with (
            workstation(port) as received,
            bacnet(plant) as peer,
            route_to(LEAK, ("127.0.0.1", plant.ports["bacnet"])) as row,
        ):
            assert await peer.client.get_event_information(row) == bytes.fromhex("0e0f 1900")
            plant.inject(do="leak", target="A015", rate="2 L/min")
            plant.step(80)
            told = await received(1)
            assert told["initiating_device_identifier"] == device_object(100101)
            assert (told["from_state"], told["to_state"]) == (NORMAL, OFFNORMAL)
            assert (told["process_identifier"], told["priority"], told["ack_required"]) == (
                7,
                64,
                True,
            )
            assert told["message_text"] == "A015.rack: " + listed(plant, LEAK)["message"]
            date, time = (stamp := told["timestamp"]).value
            assert abs((datetime.now() - datetime(*date[:3], *time[:3])).total_seconds()) < PATIENCE
            assert await peer.read(LEAK, P.EVENT_STATE) == OFFNORMAL.to_raw()
            assert (await peer.read(LEAK, P.STATUS_FLAGS))["data"] == b"\x80"
            waiting = b"\x0c" + encoded(LEAK) + bytes.fromhex("1902 2a0560")
            assert waiting in await peer.client.get_event_information(row)

            other = rb.BACnetTimeStamp.date_time(date, (*time[:3], (time[3] + 1) % 100))
            assert await refusal(acknowledge(peer, row, other)) == rb.ErrorCode.INVALID_TIME_STAMP
            no_alarm = acknowledge(peer, row, stamp, name="A015.rack.leak")
            assert await refusal(no_alarm) == rb.ErrorCode.NO_ALARM_CONFIGURED
            assert not listed(plant, LEAK)["acknowledged"]
            await acknowledge(peer, row, stamp)
            assert listed(plant, LEAK)["acknowledged"]
            assert listed(plant, LEAK)["acknowledged_by"] == "Ann"
            assert plant.get("/api/audit")[-1]["name"] == "Ann"
            assert (await received(2))["notify_type"] == 2  # an acknowledgement
            assert waiting[:-1] + b"\xe0" in await peer.client.get_event_information(row)

            signed = {"name": "Bo", "note": "Drying it", "for": "20 s"}
            plant.ask("POST", "/api/alarms/shelve", {"match": LEAK, **signed})
            told = await received(3)
            assert told["to_state"] == NORMAL and "suppressed by Bo" in told["message_text"]
            assert encoded(LEAK) not in await peer.client.get_event_information(row)
            assert await peer.read(LEAK, P.EVENT_ALGORITHM_INHIBIT) and await peer.read(LEAK)
            plant.step(20)
            told = await received(4)
            assert (told["to_state"], told["ack_required"]) == (OFFNORMAL, True)
            assert waiting in await peer.client.get_event_information(row)
            await acknowledge(peer, row, told["timestamp"])
            await received(5)
            await asyncio.sleep(1.1)  # the peer logs only a few from one source in a second

            plant.inject(do="repair", target="A015")
            plant.inject(do="reset", target="A015")
            plant.step(10)
            assert not listed(plant, LEAK)
            assert (await received(6))["to_state"] == NORMAL
            assert encoded(LEAK) not in await peer.client.get_event_information(row)

    with serve("row", "--data", tmp_path / "kept", bacnet=0) as first:
        asyncio.run(set_up(first))
    with serve("row", "--data", tmp_path / "kept", bacnet=0) as restarted:
        asyncio.run(scene(restarted))


def test_a_shadow_tells_its_named_recipient_and_takes_nothing_else(plant, tmp_path):
    port = free_port(socket.SOCK_DGRAM)

    async def scene():
        router = "127.0.0.1", shadow.ports["bacnet"]
        async with (
            workstation(port) as received,
            bacnet(shadow) as peer,
            route_to(LEAK, router) as row,
            route_to(LEAK, router, "127.0.0.2") as stranger,
        ):
            name = await peer.client.read_property(row, device_object(200101), P.OBJECT_NAME)
            assert name.value == "ridethrough.A01.200101"
            plant.inject(do="leak", target="A015", rate="2 L/min")
            plant.step(80)
            stamp, denied = (await received(1))["timestamp"], rb.ErrorCode.SERVICE_REQUEST_DENIED
            assert await refusal(acknowledge(peer, stranger, stamp)) == denied
            silence = peer.client.device_communication_control(
                row, rb.EnableDisable.DISABLE_INITIATION
            )
            assert await refusal(silence) == denied
            add = peer.client.add_list_element(
                row, CRITICAL, P.RECIPIENT_LIST, destination(at(port))
            )
            assert await refusal(add) == rb.ErrorCode.WRITE_ACCESS_DENIED
            assert not listed(shadow, LEAK)["acknowledged"]
            await acknowledge(peer, row, stamp)
            assert listed(shadow, LEAK)["acknowledged"] and not listed(plant, LEAK)["acknowledged"]

    flags = (
        "--data",
        tmp_path / "kept",
        "--bacnet",
        0,
        "--bacnet-network",
        1000,
        "--bacnet-recipient",
        f"127.0.0.1:{port}",
    )
    with shadowed.shadow("row", shadowed.write_map(tmp_path / "map.csv", plant), *flags) as shadow:
        asyncio.run(scene())


@pytest.fixture(scope="module")
def plant():
    with serve(bacnet=0) as server:
        yield server


class Station:
    """A bare socket, which talks to the device of row A01."""

    def __init__(self, own, plant):
        self.own, self.router = own, ("127.0.0.1", plant.ports["bacnet"])
        self.port = own.getsockname()[1]

    def ask(self, service, body):
        """The answer, less its invoke id. Whatever else comes first is dropped."""
        self.own.sendto(to_row(bytes((0, 5, 77, service)) + body), self.router)
        while (apdu := self.own.recv(2000)[12:])[0] < 0x20 or apdu[1] != 77:
            pass
        return apdu[:1] + apdu[2:]

    def set_recipients(self, *entries):
        return self.ask(15, bytes.fromhex("0c03c00001 1966 3e") + b"".join(entries) + b"\x3f").hex()

    def next_about(self, name):
        while encoded(name) not in (frame := self.own.recv(2000)):
            pass
        return frame

    def is_sent_nothing(self):
        """Since the server takes requests in turn, what it had to send would come before this."""
        self.own.sendto(datagram(bytes.fromhex("0104 0005 4e 0c 0c023fffff 194b")), self.router)
        return self.own.recv(2000)[6:8] == b"\x30\x4e"


@pytest.fixture
def station(plant):
    with udp() as own:
        yield (station := Station(own, plant))
        station.set_recipients()


def leak(plant, rack):
    plant.inject(do="leak", target=rack, rate="2 L/min")
    plant.step(80)
    return f"{rack}.rack.alarm_leak"


def test_a_recipient_that_never_answers_is_reported_and_holds_up_no_other(plant, station):
    with udp() as deaf, udp() as picky:
        only_clearing = destination(at(picky.getsockname()[1]), transitions="20")
        never = destination(at(picky.getsockname()[1]), when="820100 b400000000 b4173b3b63")
        entries = destination(at(deaf.getsockname()[1])), destination(at(station.port), False)
        assert station.set_recipients(*entries, only_clearing, never) == "200f"
        name = leak(plant, "A011")
        assert station.next_about(name)[12:14] == b"\x10\x03"
        plant.ask("POST", "/api/alarms/acknowledge", {"match": name})
        assert bytes.fromhex("8902") in station.next_about(name)  # the console's acknowledgement
        assert deaf.recv(2000)[12:] == deaf.recv(2000)[12:]
        assert Station(picky, plant).is_sent_nothing()


@pytest.mark.long
def test_what_a_recipient_missed_is_sent_when_it_is_back(plant, station):
    station.set_recipients(destination(at(station.port)))
    name = leak(plant, "A016")
    wait_for(lambda: "does not answer" in plant.get("/health")["problems"].get("BACnet alarms", ""))
    station.ask(12, bytes.fromhex("0c023fffff 194b"))
    while encoded(name) not in (frame := station.own.recv(2000)):
        station.own.sendto(to_row(bytes((0x20, frame[14], 2))), station.router)
    station.own.sendto(to_row(bytes((0x20, frame[14], 2))), station.router)
    wait_for(lambda: not plant.get("/health")["problems"])


def test_a_recipient_that_is_a_device_behind_a_router_is_looked_for(plant, station):
    station.set_recipients(destination("0c02000009", False))
    name = leak(plant, "A012")
    assert station.own.recv(2000)[6:] == bytes.fromhex("1008 0909 1909")  # Who-Is 9
    i_am = bytes.fromhex("0108 0005 01 07 1000 c402000009 2205c4 9103 2100")
    station.own.sendto(datagram(i_am), station.router)
    # At the network priority for critical equipment, to 5:07 from 1000:000101.
    assert station.next_about(name)[4:16] == bytes.fromhex("012a 0005 01 07 03e8 03 000101")


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ([destination("1e 2100 6107 1f")], 37),  # no IP address
        ([destination("0c00000009")], 37),  # no device
        ([destination("1e 22ffff 60 1f")], 37),  # a confirmed broadcast
        ([destination(at(9))[:-3]], 9),
        ([destination(at(port)) for port in range(1, 18)], 20),
    ],
)
def test_a_bad_list_of_recipients_changes_nothing(station, entries, code):
    station.set_recipients(good := destination(at(station.port), False))
    assert bytes.fromhex(station.set_recipients(*entries))[::5] == bytes((0x50, code))
    assert station.ask(12, bytes.fromhex("0c03c00001 1966"))[10:-1] == good
    assert station.ask(9, bytes.fromhex("0c03c00001 1966 3e") + good + b"\x3f").hex() == "2009"
    assert station.ask(12, bytes.fromhex("0c03c00001 1966"))[10:-1] == b""


def test_communication_control_silences_a_device_and_loses_no_alarm(plant, station):
    station.set_recipients(destination(at(station.port), False))
    assert station.ask(17, bytes.fromhex("0905 1901")).hex() == "2011"  # disable for 5 min
    assert "ridethrough.A01.100101" in plant.get("/health")["problems"]["BACnet"]
    name = leak(plant, "A013")
    station.own.sendto(to_row(bytes.fromhex("0005 01 0c 0c023fffff 194b")), station.router)
    assert station.is_sent_nothing()
    assert station.ask(17, bytes.fromhex("1902")).hex() == "2011"  # it may answer, and no more
    assert encoded(name) in station.ask(29, b"")
    assert station.is_sent_nothing()
    assert station.ask(17, bytes.fromhex("1900")).hex() == "2011"
    station.next_about(name)
    assert not plant.get("/health")["problems"]


def test_the_pages_of_a_long_list_are_the_consoles_list(plant, station):
    plant.inject(do="leak", target="A01?", rate="2 L/min")
    plant.step(80)
    points = (each["point"] for each in plant.get("/api/alarms"))
    expected = [encoded(p) for p in points if point_list()[p]["bacnet_device"] == "100101"]
    found, page = [], b"\x01"
    while page[-1]:
        after = b"\x0c" + found[-1] if found else b""
        station.own.sendto(to_row(bytes((0, 2, 77, 29)) + after), station.router)  # 206 octets
        page = station.own.recv(2000)[12:]
        assert len(page) <= 206
        found += [page[first : first + 4] for first in range(5, len(page) - 3, 61)]
    assert len(found) >= 8 and found == sorted(expected)
