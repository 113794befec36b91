"""Write a sample of every stored format, as this version writes it.

    python -m tests.release.make_samples NAME

Do that when a format changes, under a new name, and leave the older samples as they are.
"""

import os
import subprocess
import sys
from pathlib import Path

import twin
from tests.release import fields
from tests.twin.served import serve, started, wait_for
from tests.twin.shadow.shadowed import forecast, run, shadow, write_map

TYPED = {
    "site.yaml": """\
format: 1
layout: {rows: 1, racks_per_row: 2}
racks: {model: gb200}
primary: {supply_temp: 68 degF, volume: 2 m3}
chillers: {count: 2, capacity: 100 ton, restart_delay: 10 min}
tanks: {count: 1, volume: 400 gal}
pumps: {count: 2}
overrides:
  A012: {model: ours}
catalogue: catalogue.yaml
names: {A011: R1-C1, A.chiller01: CH-1}
""",
    "catalogue.yaml": "format: 1\nracks:\n  ours: {power: 120 kW, source: data sheet, grade: A}\n",
    "load.csv": "time,load [%]\n0,90\n60,100\n",
    "traced.yaml": """\
format: 1
site: site.yaml
duration: 1 min
step: 10 s
events:
  - {do: load, file: load.csv}
""",
    "scenario.yaml": """\
format: 1
site: site.yaml
duration: 15 min
step: 10 s
set: {power.generator_start: 30 s}
events:
  - {at: 2 min, do: utility_outage, for: 20 min}
checks:
  - {point: "*.rack.gpu_temp", max: 87 degC}
""",
    "map.csv": """\
point,source,unit,role,format
A.it.power,trend:A.it.power,kW,drive,1
A.power.utility_ok,trend:A.power.utility_ok,,drive,1
A.chiller01.running,trend:A.chiller01.running,,drive,1
A.chiller02.running,trend:A.chiller02.running,,drive,1
A.primary.flow,trend:A.primary.flow,L/s,compare,1
A.primary.supply_temp,trend:A.primary.supply_temp,degC,compare,1
A.primary.return_temp,trend:A.primary.return_temp,degC,compare,1
A.tank01.charge,trend:A.tank01.charge,%,compare,1
""",
}
CONTROL_MAP = """\
point,source,role,type,release
A011.rack.leak,{0}/input/28,,float32,
A011.rack.enable,{0}/holding/24,command,float32,coil
A011.valve.shutoff,{0}/holding/54,command,float32,coil
site.clock.heartbeat,{1}/holding/2,command,float32,coil
"""
LEAK_IN_OUTAGE = """\
site: row
duration: 20 min
step: 5 s
events:
  - {at: 20 s, do: leak, target: A011, rate: 2 L/min}
  - {at: 60 s, do: utility_outage, for: 10 min}
checks:
  - {point: A.primary.supply_temp, max: 30 degC}
"""
OTHER_PLANT = {"layout.rows": 2, "layout.racks_per_row": 4, "cdus.model": "coolit_2000"}
OTHER_PLANT |= {"chillers.kind": "water_cooled", "air.loop": "own"}
LOGS = "--map map.csv --trends run/points.csv"
COMMANDS = (
    "run scenario.yaml --out run",
    f"calibrate site.yaml {LOGS} --holdout 0% --out fitted",
    f"validate site.yaml {LOGS} --out validation.json",
    "sweep scenario.yaml --vary seed=1,2 --workers 1 --out sweep",
    "risk scenario.yaml --runs 40 --workers 1 --out risk",
    "size scenario.yaml --vary tanks.volume=50..900gal --workers 1 --out size",
    "contingency scenario.yaml --only A.pump* --workers 1 --out contingency",
    "run traced.yaml --out traced",
    "compare run traced --out comparison",
    f"backtest site.yaml {LOGS} --out backtest",
    f"shadow site.yaml {LOGS} --out shadowed",
)


def drill(site, scratch, plant, shadowed):
    """The fields that a plant and its shadow answer with, once a rack has leaked."""
    with serve(site, "--data", plant, "--step", "5s", modbus=0) as building:
        write_map(scratch, building, site, protocol="modbus")
        with shadow(site, scratch, "--data", shadowed) as follower:
            run(building, follower, 20)
            assert "first_limit_s" in str(forecast(building, follower))
            seen = fields.of_answers(follower, ("/api/forecast", "/metrics"))
            building.inject(do="leak", target="A011", rate="2 L/min")
            run(building, follower, 60)
            wait_for(lambda: follower.get("/api/findings") and follower.get("/api/advice"))
            seen |= fields.of_answers(follower, fields.SHADOW)
            found = {f"plant {each}" for each in fields.of_answers(building, fields.PLANT)}
            return found | {f"shadow {each}" for each in seen}


def make(folder):
    for name, text in TYPED.items():
        (folder / name).write_text(text)
    for command in COMMANDS:
        subprocess.run([sys.executable, "-m", "twin", *command.split()], cwd=folder, check=True)
    os.chdir(folder)
    simulation = twin.Simulation("scenario.yaml")
    simulation.step("5 min")
    simulation.save("simulation.npz")
    (folder / "scratch.yaml").write_text(LEAK_IN_OUTAGE)
    simulation = twin.Simulation("scratch.yaml", twin.load_site("row", set=OTHER_PLANT))
    simulation.step("75 s")
    simulation.save("leak-in-outage.npz")
    (folder / "scratch.yaml").unlink()

    site, scratch = folder / "site.yaml", folder / "scratch.csv"
    answers = drill(site, scratch, folder / "plant", folder / "shadow")
    (folder / "answers.txt").write_text("".join(f"{line}\n" for line in sorted(answers)))
    with serve(folder / "plant", modbus=0) as building:
        server = f"modbus://127.0.0.1:{building.ports['modbus']}"
        scratch.write_text(CONTROL_MAP.format(f"{server}/9", f"{server}/1"))
        flags = ("--map", scratch, "--arm", "--wet", "A011", "--http", 0)
        flags += ("--data", folder / "control")
        with started("control", site, *flags):
            state = folder / "control/control.json"
            wait_for(lambda: state.exists() and "shutoff" in state.read_text())
    scratch.unlink()
    # These are large. Nothing reads a report back, and `run` has a replay.
    for report in [*folder.rglob("*.html"), *folder.glob("size/*/replay.npz")]:
        report.unlink()


if __name__ == "__main__":
    (target := Path(__file__).with_name("samples") / sys.argv[1]).mkdir(parents=True)
    make(target.resolve())
