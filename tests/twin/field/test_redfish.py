"""Reading and discovering a Redfish service."""

import asyncio
import csv
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

import twin
from plant.base.errors import InputError
from tests.cases import shared
from tests.twin.field.devices import polled, qualities, until
from twin.cli.field import discover
from twin.field.building import Building
from twin.mapping.point_map import read_point_map
from twin.mapping.sources import parse_source

RACK = "/redfish/v1/Chassis/R"
POWER, PAN, FLOW = (f"{RACK}/{end}" for end in ("EnvironmentMetrics", "LeakDetectors/Pan", "Flow"))


def link(path):
    return {"@odata.id": path}


def rack():
    trays = [f"/redfish/v1/Chassis/T{n}" for n in (1, 2)]
    return {
        "/redfish/v1": {"Chassis": link("/redfish/v1/Chassis"), "Managers": link("/redfish/v1/M")},
        "/redfish/v1/Chassis": {
            "Members": [*map(link, trays), link("//127.0.0.1:9/redfish/v1"), link(7), None],
            "Members@odata.nextLink": "/redfish/v1/Chassis?$skip=2",
        },
        "/redfish/v1/Chassis?$skip=2": {"Members": [link(RACK), link("/redfish/v1/Chassis")]},
        trays[0]: {"ChassisType": "Sled", "Name": "A012", "PowerState": "On"},
        RACK: {
            **{"ChassisType": "Rack", "Name": "=Rack\x1b[2J", "PowerState": "On"},
            "Location": {"Placement": {"Rack": "a-011"}},
            "EnvironmentMetrics": link(POWER),
            "LeakDetectors": link(f"{RACK}/LeakDetectors"),
        },
        POWER: {"PowerWatts": {"Reading": 118_500}, "PowerLimitWatts": {"SetPoint": 90_000}},
        f"{RACK}/LeakDetectors": {"Members": [link(PAN)]},
        PAN: {"DetectorState": "OK", "Status": {"State": "Enabled"}},
        FLOW: {"Reading": 120, "ReadingUnits": "L/min", "Status": {"Health": "Critical"}},
    }


@asynccontextmanager
async def service(resources, keeps_alive=True):
    """One that does not keep a connection alive drops it without a word, as an idle BMC does."""

    async def converse(reader, writer):
        it.connections += 1
        try:
            while True:
                method, path, _ = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
                it.asked.append((method, path))
                missing = {"error": {"message": "No such resource."}}
                body = json.dumps(resources.get(path, missing))
                status = 200 if path in resources else 404
                writer.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n".encode())
                writer.write(body.encode())
                if not keeps_alive:
                    break
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0)
    url = f"redfish+http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    it = SimpleNamespace(url=url, asked=[], connections=0)
    try:
        yield it
    finally:
        server.close()


async def drafted(folder, url, site):
    """The rows that `twin discover` drafts, and what those that have a point then read."""
    out = folder / "drafted.csv"
    await asyncio.to_thread(discover, [url], site=site, out=out, rate=1000)
    read = await Building(read_point_map(out, twin.load_site(site)).rows, 1000).read_once()
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    return rows, {name: each.value for name, each in read.items()}


@pytest.mark.parametrize("keeps_alive", [True, False])
async def test_it_reads_power_leaks_and_sensors_and_says_why_it_cannot(tmp_path, keeps_alive):
    async with service(resources := rack(), keeps_alive) as it:
        rows = [
            ("A011.rack.power", f"{POWER}#/PowerWatts/Reading", "W"),
            ("A011.rack.leak", f"{PAN}#/DetectorState", ""),
            ("A011.rack.flow", f"{FLOW}#/Reading", "L/min"),
            ("A012.rack.flow", f"{FLOW}#/Reading", ""),
            ("A012.rack.power", f"{POWER}#/PowerWatts", "W"),
            ("A013.rack.power", f"{POWER}#/Watts", "W"),
            ("A014.rack.power", f"{RACK}/Gone#/Reading", "W"),
        ]
        rows = [(point, it.url + path, unit, "0.1 s") for point, path, unit in rows]
        async with polled(tmp_path, rows) as building:
            await until(lambda: qualities(building) == {"good", "fault"})
            read = [building.read(row[0]) for row in rows]
            assert [each.value for each in read[:3]] == pytest.approx([118.5, 0, 2])
            assert [each.why for each in read[3:]] == [
                "its source is in L/min, and the map takes it as L/s: correct the unit",
                "it has several parts: end the source with /Reading",
                "the resource has no number at /Watts",
                'it gives HTTP status 404: "No such resource"',
            ]
            for change, value, why in (
                ({"DetectorState": "Warning"}, 1, ""),
                ({"DetectorState": "Unavailable"}, None, 'it reads "Unavailable"'),
                ({"DetectorState": "Critical"}, 1, ""),
                ({"DetectorState": None}, None, "it has no reading"),
                ({"DetectorState": "OK", "Enabled": False}, None, "its state is Disabled"),
                ({"Enabled": True, "Status": {"State": "Absent"}}, None, "its state is Absent"),
            ):
                resources[PAN] |= change
                count = len(it.asked)
                await until(lambda count=count: it.asked[count:].count(("GET", PAN)) > 1)
                assert (read := building.read("A011.rack.leak")).why == why
                assert why or read.value == value
            assert not any(each.state == "offline" for each in building.devices(building.survey()))
    assert {method for method, _ in it.asked} == {"GET"}
    paths = [path for _, path in it.asked]
    assert abs(paths.count(POWER) - paths.count(PAN)) <= 1  # three rows, and one request
    if keeps_alive:  # it connects again only after an error
        assert it.connections <= 1 + paths.count(f"{RACK}/Gone")


async def test_discovery_maps_a_rack_by_its_place_and_no_tray_as_a_rack(tmp_path, capsys):
    async with service(rack()) as it:
        rows, read = await drafted(tmp_path, it.url, "row")
    assert read == {"A011.rack.powered": 1, "A011.rack.power": 118.5, "A011.rack.leak": 0}
    assert len(rows) == 4 and all(row["guess"] for row in rows if row["point"])
    assert "INCOMPLETE: /redfish/v1/Chassis/T2: it gives HTTP status 404" in capsys.readouterr().out
    assert not any("\x1b" in row["note"] or row["note"][0] == "=" for row in rows)
    assert ("GET", "/redfish/v1/M") not in it.asked


async def test_discovery_of_the_standards_cdu(tmp_path):
    resources, site = json.loads(shared("redfish/cdu.json").read_text()), twin.load_site("pod")
    cdu = site.points.units["cdu"].item(1)
    async with service(resources) as it:
        resources["/redfish/v1/ThermalEquipment/CDUs/1"]["UserLabel"] = cdu
        rows, read = await drafted(tmp_path, it.url, "pod")
    # Its primary side gives 40 °C and 25.48 kW.
    expected = {"supply_temp": 30, "return_temp": 48, "flow": 42 / 60, "cooling": 25.31}
    assert read == pytest.approx({f"{cdu}.{name}": value for name, value in expected.items()})
    sources = [row["source"].removeprefix(it.url) for row in rows]
    assert "/Chassis/CDU/LeakDetectors/Moisture#/DetectorState" in sources
    assert "/ThermalEquipment/CDUs/1/Pumps/2#/Status/State" in sources
    assert "/Chassis/CDU/Sensors/SecondaryFlow#/Reading" not in sources


@pytest.mark.parametrize(
    "end", ["/Chassis/1#", "/Chassis/1#Reading", "/Chassis/a b#/Reading", "/../x#/Reading", "/M/1"]
)
def test_a_source_that_names_no_property_is_refused(end):
    with pytest.raises(InputError, match="does not name"):
        parse_source(f"redfish://127.0.0.1{end}")
