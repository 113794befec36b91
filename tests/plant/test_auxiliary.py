"""A new kind of equipment takes one module and its registration, and then appears everywhere."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
KINDS, SHORT_FORM = "plant/graph/kinds.py", "plant/standard/spec.py"
IMPORT = "from plant.cooling.heat_reuse import HeatReuse, HeatReuseSpec\n"
REGISTRATION = [
    (KINDS, "# In the", f"{IMPORT}# In the"),
    (KINDS, "Sources, Sinks),\n", "Sources, Sinks),\n    HeatReuse,\n"),
    (SHORT_FORM, "class PlantSpec", f"{IMPORT}class PlantSpec"),
    (SHORT_FORM, "    leaks: Leak", '    heat_reuse: HeatReuseSpec = section("")\n    leaks: Leak'),
]
SCENARIO = """
site: row
duration: 4 min
step: 5 s
set: {heat_reuse: {count: 2, capacity: 100 kW}}
events:
  - {at: 60 s, do: fail, target: A.heat_reuse02}
  - {at: 120 s, do: utility_outage}
"""
CHANNELS = """
import twin
from twin.live.directory import Directory
from twin.wire.dsx import channels
found = channels(Directory(twin.load_site("run/site.yaml").points))
print(*(each.key for each in found if each.object_type == "GenericObject"))
"""


@pytest.mark.long
def test_the_example_needs_only_its_registration(tmp_path):
    for package in ("plant", "controllers", "scenarios", "viz", "twin"):
        shutil.copytree(ROOT / package, tmp_path / package)
    shutil.copy(ROOT / "examples/new-equipment/heat_reuse.py", tmp_path / "plant/cooling")
    for name, old, new in REGISTRATION:
        registry = tmp_path / name
        assert registry.read_text().count(old) == 1
        registry.write_text(registry.read_text().replace(old, new))
    (tmp_path / "sold.yaml").write_text(SCENARIO)

    def twin(*arguments):
        subprocess.run([sys.executable, "-m", "twin", *arguments], cwd=tmp_path, check=True)

    twin("run", "sold.yaml", "--out", "run")
    points = pd.read_csv(tmp_path / "run/points.csv", index_col=0)
    sold = points.filter(regex=r"heat_reuse\d+\.cooling").sum(axis=1)
    assert sold[[0, 55, 65, 125]].tolist() == [200, 200, 100, 0]
    # The chillers are left the rest, from the start.
    made = points.filter(regex=r"chiller\d+\.cooling").sum(axis=1)
    assert made[[0, 55]].tolist() == pytest.approx([points["A.it.power [kW]"][0] - 200] * 2, 0.04)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert abs(summary["metrics"]["energy_balance_error_pct"]) < 1e-6

    twin("points", "run/site.yaml", "--out", "points.csv")
    listed = pd.read_csv(tmp_path / "points.csv", index_col=0)
    assert listed.modbus_address["A.heat_reuse02.power"] == 43_032
    assert "A.heat_reuse01.alarm_sensor" in listed.index
    twin("export", "run")

    on_mqtt = subprocess.check_output([sys.executable, "-c", CHANNELS], cwd=tmp_path, text=True)
    assert on_mqtt.split() == ["heat_reuse.cooling", "heat_reuse.power"]
