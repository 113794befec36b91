"""examples/snmp, through Net-SNMP's agent, Prometheus's SNMP exporter and Prometheus."""

import asyncio
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

import twin
from tests.twin.field.devices import qualities, until
from tests.twin.served import free_port, running
from twin.field.building import Building
from twin.mapping.point_map import read_point_map

EXAMPLE = Path(__file__).parents[3] / "examples" / "snmp"
EXPORTER = "prometheus-snmp-exporter"
UPS, PDU = ".1.3.6.1.2.1.33.1", ".1.3.6.1.4.1.318.1.1.26.4.3.1.5.1"
AGENTS = {
    "192.0.2.60": {f"{UPS}.2.4.0": 87, f"{UPS}.4.1.0": 5}
    | {f"{UPS}.4.4.1.4.{line}": 100_000 * line for line in (1, 2, 3)},
    "192.0.2.61": {PDU: 1_520},
    "192.0.2.62": {PDU: 1_475},
}


def copy_example(folder, addresses):
    """With every address on loopback, and quicker scrapes."""
    for file in EXAMPLE.iterdir():
        text = file.read_text().replace("interval: 5s", "interval: 1s")
        for theirs, ours in addresses.items():
            text = text.replace(theirs, ours)
        assert "192.0.2." not in text
        (folder / file.name).write_text(text)
    said = subprocess.run([EXPORTER, "--version"], capture_output=True, text=True, check=True)
    version = re.search(r"version (\d+)\.(\d+)", said.stdout + said.stderr).groups()
    if tuple(map(int, version)) < (0, 23):  # as the file's own comment says
        modules = yaml.safe_load((folder / "snmp.yml").read_text())["modules"]
        (folder / "snmp.yml").write_text(yaml.safe_dump(modules))


@pytest.mark.long
async def test_the_example_reads_a_ups_and_never_half_of_a_rack(tmp_path):
    at = {
        name: f"127.0.0.1:{free_port()}" for name in (*AGENTS, "127.0.0.1:9116", "127.0.0.1:9090")
    }
    copy_example(tmp_path, at)
    with ExitStack() as stack:
        for name, values in AGENTS.items():
            lines = [f"override {oid} integer {value}" for oid, value in values.items()]
            (tmp_path / name).write_text("\n".join(["rocommunity public 127.0.0.1", *lines, ""]))
            flags = "-f", "-r", "-Le", "-C", "-c", tmp_path / name, "-I", "-smux", f"udp:{at[name]}"
            own = {"SNMP_PERSISTENT_DIR": str(tmp_path), "MIBS": ""}
            last_agent = stack.enter_context(running("snmpd", *flags, env=own))
        for program, address, *flags in (
            (EXPORTER, "9116", "--config.file=snmp.yml"),
            ("prometheus", "9090", "--config.file=prometheus.yml", "--storage.tsdb.path=data"),
        ):
            listen = f"--web.listen-address={at[f'127.0.0.1:{address}']}"
            stack.enter_context(running(program, *flags, listen, cwd=tmp_path))
        building = Building(read_point_map(tmp_path / "map.csv", twin.load_site("row")).rows)
        polling = asyncio.create_task(building.run())
        await until(lambda: qualities(building) == {"good"})
        assert {name: building.read(name).value for name in building.rows} == pytest.approx(
            {"A.ups.charge": 87, "A.ups.load": 600, "A011.rack.power": 29.95}
            | {"A.ups.on_battery": 1, "A.ups.on_bypass": 0, "A.ups.live": 1}
        )
        last_agent.kill()
        await until(lambda: building.read("A011.rack.power").value != pytest.approx(29.95))
        assert building.read("A011.rack.power").quality != "good"
        polling.cancel()
