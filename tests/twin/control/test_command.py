"""What may be written, and what `twin control` refuses before it sends anything."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant.base.errors import InputError
from tests.twin.control.devices import command, quick_row, sensor, write_map
from twin.control.command import Command
from twin.control.view import CONTROL
from twin.live.directory import Directory
from twin.mapping.point_map import site_points
from twin.mapping.row import parse_row
from twin.wire.addresses import Addresses, Numbering

# Nothing is sent there: each of these tests ends before that.
PLC, BMC = "modbus://127.0.0.1:9/1", "redfish://127.0.0.1:9"
CAP, VALVE = "A011.rack.power_cap", "A011.valve.shutoff"
ISOLATES = [
    sensor("A011.rack.leak", f"{PLC}/discrete/0"),
    command("A011.rack.enable", f"{PLC}/coil/1"),
    command(VALVE, f"{PLC}/coil/2"),
]


def row_of(point, source=f"{PLC}/holding/0", **cells):
    cells = {"point": point, "source": source, "role": "command", **cells}
    return parse_row(cells, site_points(quick_row())[point], "line 2")


def test_a_value_is_turned_back_through_the_unit_the_offset_and_the_scale():
    row = row_of(
        "A011.cdu.supply_setpoint", unit="degF", scale="0.1", offset="-40", rate="9 degF/min"
    )
    assert row.raw(30) == pytest.approx((86 + 40) * 10)
    assert row.rate == pytest.approx(5 / 60)


@settings(max_examples=30)
@given(st.floats(-50, 150), st.sampled_from(["0.1", "3", "-0.7"]), st.sampled_from(["yes", "no"]))
def test_no_rounding_takes_a_write_outside_min_and_max(wanted, scale, invert):
    cap = Command(row_of(CAP, type="int16", scale=scale, invert=invert, min="31", max="89"))
    raw = cap.raw(cap.allowed(wanted))
    written = 100 - raw * float(scale) if invert == "yes" else raw * float(scale)
    assert isinstance(raw, int)
    assert 31 - 1e-9 <= written <= 89 + 1e-9
    assert abs(written - min(max(wanted, 31), 89)) <= abs(float(scale))


@pytest.mark.parametrize(
    ("point", "cells", "why"),
    [
        (CAP, {"rate": "10"}, "is not a rate"),
        (CAP, {"rate": "10/s"}, "is not a rate"),
        (CAP, {"rate": "0 %/s"}, "is not a rate"),
        (CAP, {"rate": "5 kW/s"}, "is not a rate"),
        (VALVE, {"rate": "1 %/s"}, "no rate of change"),
        (CAP, {"release": "100", "max": "90"}, "not between min and max"),
        (CAP, {"release": "coil", "source": "bacnet://127.0.0.1/1/ao,1"}, "only a holding"),
        (CAP, {"scale": "0.001"}, "100% cannot be written"),
        (VALVE, {"states": "1=0; 2=0"}, "1 cannot be written"),
        (VALVE, {"source": "bacnet://127.0.0.1/1/mso,1"}, "0 cannot be written"),
        ("A011.rack.trays_off", {"source": f"{PLC}/coil/0"}, "2 cannot be written"),
        (VALVE, {"source": "modbus://serial/1/coil/0?port=x"}, "serial line"),
        (VALVE, {"source": f"{BMC}/Chassis/1"}, "only for setting a power cap"),
        (CAP, {"source": f"{BMC}/Chassis/1"}, "a scale is needed"),
        (CAP, {"source": f"{BMC}/Managers/1"}, "does not name a chassis"),
        (CAP, {"source": "redfish://root:secret@127.0.0.1/Chassis/1"}, "cannot hold a login"),
    ],
)
def test_a_command_that_cannot_be_written_safely_is_refused(point, cells, why):
    with pytest.raises(InputError, match=why) as error:
        Command(row_of(point, **cells))
    assert "secret" not in str(error.value)


def test_it_is_not_armed_without_what_it_needs_nor_so_as_to_lose_a_latch(cli, tmp_path):
    def refusal(*flags, rows=ISOLATES):
        done = cli("control", "row", "--map", write_map(tmp_path, rows), *flags)
        assert done.code == 2
        return done.err

    assert "could not be powered off" in refusal("--arm", rows=ISOLATES[::2])
    twice = [*ISOLATES[:2], command(VALVE, f"{PLC}/coil/1", guess="from its name")]
    assert "still a guess" in (both := refusal("--arm", rows=twice))
    assert "written to the same place" in both
    assert "not a priority" in refusal("--arm", "--priority", 6)
    assert "holds files" in refusal("--arm", "--data", tmp_path)
    assert "is not latched" in refusal("--reset", "A011")
    assert "is not waiting" in refusal("--isolate", "A011")
    kept = tmp_path / "map.csv.control"
    kept.mkdir()
    (kept / "lock.sqlite").touch()
    elsewhere = {"format": 1, "latches": {"B011.rack": {"latched": 1}}, "caps": {}, "held": {}}
    for stored, why in (
        (json.dumps(elsewhere), "B011.rack is latched"),
        (json.dumps(elsewhere)[:-9], "cannot be read"),
        ('{"format": 99}', "Upgrade"),
    ):
        (kept / "control.json").write_text(stored)
        assert why in refusal("--arm")
        assert (kept / "control.json").read_text() == stored


def test_advice_and_a_dry_run_load_no_code_that_writes():
    code = "import sys, twin.advice, twin.control.process; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    ours = {name[13:] for name in loaded.split() if name.startswith("twin.control.")}
    assert ours == {"process", "loop", "inputs", "command", "view", "arming", "folder"}


def test_its_own_points_keep_their_addresses():
    directory = Directory(quick_row().points, (CONTROL,))
    addresses = Addresses(directory, Numbering(300_000, 3000))
    found = {
        directory.name(slot)[13:]: (addresses.instance[slot], addresses.register[slot])
        for slot in directory.select(["site.control.*"])
    }
    assert found == {
        **{"armed": (960000, 600), "latched": (960001, 602), "troubles": (960002, 604)},
        **{"alarm_latched": (960050, 600), "alarm_trouble": (960051, 601)},
    }
