"""`twin discover` and `twin read`."""

import csv
import socket
from pathlib import Path

import pytest
import rusty_bacnet as rb

from tests.twin.field.devices import bacnet_device
from tests.twin.served import free_port, running, serve, wait_for
from tests.twin.wire.peers import point_list
from twin.field.discovery import Target, discover


def drafted():
    with Path("map.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_plant_behind_a_router_is_discovered_and_then_read(cli):
    with serve(bacnet=0) as plant:
        where = f"127.0.0.1:{plant.ports['bacnet']}"
        done = cli("discover", where, "--site", "row", "--rate", 200, "--wait", 2)
        assert done.code == 0 and "ridethrough.A01" in done.out and "INCOMPLETE" not in done.out
        rows = {row["point"]: row for row in drafted() if row["point"]}
        assert rows.keys() == {name for name in point_list() if ".alarm_" not in name}
        assert not any(row["guess"] or row["role"] == "command" for row in rows.values())

        plant.inject(do="sensor_fault", target="A012.rack.flow", kind="dead")
        done = cli("read", "map.csv", "--site", "row", "--rate", 200)
        truth = plant.get("/api/points")
        lines = Path("map.csv").read_text(encoding="utf-8").splitlines()
        supply = next(line for line in lines if line.startswith("A.primary.supply_temp,"))
        Path("one.csv").write_text(f"{lines[0]}\n{supply}\n", encoding="utf-8")
        assert cli("read", "one.csv", "--units", "us").out.split()[1:3] == ["68", "degF"]
        assert len(plant.get("/api/audit")) == 1 and not plant.get("/api/audit", refused=True)
    read = dict(line.split(None, 1) for line in done.out.splitlines()[:-1])
    fault = "fault: its fault flag is set A012.rack.flow. Coolant flow"  # and the device's words
    assert done.code == 1 and read.pop("A012.rack.flow") == fault
    for name, shown in read.items():
        assert float(shown.split()[0]) == pytest.approx(truth[name]["value"], 1e-5), name
    assert "map.csv: it exists" in cli("discover", where).err


async def test_a_dead_device_stalls_no_other_and_an_old_one_is_listed():
    def old(apdu):
        return bytes((0x60, apdu[2], 9)) if apdu[0] >> 4 == 0 and apdu[3] == 14 else None

    async with bacnet_device(7, 3, 1) as well, bacnet_device(8) as dead:
        well.asked = old
        dead.asked = lambda apdu: None if len(dead.requests) < 3 else b""
        order = []
        targets = [Target.of(device.address) for device in (dead, well)]
        found, cut_off = await discover(targets, None, 2.0, 200, order.append)
    assert order == [found, cut_off] and cut_off.problem == "it does not answer"
    assert (found.number, found.name, found.problem) == (7, "=Valve", "")
    assert [(each.type, each.name, each.unit) for each in found.objects][2:] == [
        ("analog-input", "A013.rack.power", "kW"),
        ("binary-input", "A011.rack.leak", ""),
    ]


async def test_a_device_is_found_through_a_bbmd():
    port, local = free_port(socket.SOCK_DGRAM), {"broadcast_address": "127.0.0.1"}
    hub = rb.Bbmd(accept_foreign_devices=True, alone_on_subnet=True)
    async with rb.BACnetClient("127.0.0.1", port, bbmd=hub, **local):
        foreign = rb.ForeignDevice(f"127.0.0.1:{port}")
        server = rb.BACnetServer(5, "far", "127.0.0.1", 0, foreign_device=foreign, **local)
        server.add_analog_input(1, "CHWS", 64, 68.0)
        await server.start()
        (found,) = await discover([], Target.of(f"127.0.0.1:{port}"), 3.0, 200, lambda _: None)
        await server.stop()
    assert [(each.name, each.unit) for each in found.objects] == [("CHWS", "degF")]


def test_nothing_is_broadcast_unasked(cli):
    done = cli("discover")
    assert done.code == 2 and "nothing is broadcast unasked" in done.err
    assert "is not an address" in cli("discover", "192.0.2.0/99").err


def test_the_it_load_comes_from_a_real_prometheus(cli, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with serve(modbus=0) as plant:
        scrape = f"{{job_name: it, static_configs: [{{targets: ['{plant.url[7:]}']}}]}}"
        Path("p.yml").write_text(f"global: {{scrape_interval: 1s}}\nscrape_configs: [{scrape}]\n")
        ask = f"prometheus://{address}?query="
        Path("map.csv").write_text(
            "point;source;unit\n"
            f"A.it.power;{ask}sum(ridethrough_rack_power_watts{{row='A01'}}) + 30000;W\n"
            f"A011.rack.power;{ask}ridethrough_rack_power_watts;W\n"
            f"A012.rack.power;{ask}nonsense(1);W\n"
        )
        assert "offline: it does not answer" in cli("read", "map.csv").out
        flags = (
            "--config.file=p.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        )
        with running("prometheus", *flags, cwd=tmp_path):
            out = wait_for(
                lambda: "8 series" in (out := cli("read", "map.csv").out) and "kW" in out and out
            )
    assert "1086 kW" in out and "fault: Prometheus says" in out
