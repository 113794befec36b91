"""Write a sample of every stored format, as this version writes it.

    python -m tests.release.make_samples NAME

Do that when a format changes, under a new name, and leave the older samples as they are.
The folder `own` holds what a site with `plant:` stores, and what release 0.1.0 did not have.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import twin
from scenarios.engine.snapshot import read_arrays
from tests.release import fields
from tests.twin.served import serve, started, wait_for
from tests.twin.shadow.shadowed import forecast, run, shadow, write_map
from tests.twin.wire.peers import P, bacnet
from tests.twin.wire.test_bacnet_alarms import CRITICAL, at, destination
from tests.twin.wire.test_network import two_hosts
from twin.live.state_file import StateFile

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
waive: [cold_aisle]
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
    "own/site.yaml": """\
format: 1
plant:
  loops:
    chw: {supply_temp: 18 degC, volume: 3 m3}
  equipment:
    P-#: {kind: pump, count: 2, from: chw.return, to: chw.pumped, feed: UPS}
    CH: {kind: chiller, performance: chiller.csv, restart_delay: 2 min, feed: MSB,
         from: chw.pumped, to: chw.chilled}
    TES: {kind: tank, volume: 10 m3, from: chw.chilled, to: chw.supply}
    CRAH: {kind: crah, capacity: 100 kW, approach: 5 K, serves: DH, feed: UPS,
           from: chw.supply, to: chw.return}
    GEN: {kind: generator, rating: 1500 kW}
    ATS: {kind: transfer_switch, feed: utility, standby: GEN}
    MSB: {kind: switchboard, feed: ATS}
    UPS: {kind: ups, feed: MSB}
  halls:
    DH:
      feed: UPS
      cooling_feed: UPS
      rows:
        L: {racks: {count: 4, model: gb200}, water: chw}
  addresses: {CH: 5200}
sequences:
  shed:
    when: CH.cooling < 1 kW
    write: {L-2.rack.power_cap: 60%}
    latch: true
""",
    "own/chiller.csv": (Path(__file__).parents[2] / "examples/chillers/selection.csv").read_text(
        "utf-8"
    ),
    "own/scenario.yaml": """\
format: 1
site: site.yaml
duration: 8 min
step: 10 s
events:
  - {at: 1 min, do: utility_outage, for: 10 min}
  - {at: 4 min, do: leak, target: L-1, rate: 2 L/min}
checks:
  - {point: chw.supply_temp, max_rise: 5 K, within: 1 min}
""",
}
CONTROL_MAP = """\
point,source,role,type,release
A011.rack.leak,modbus://127.0.0.1:5020/9/input/28,,float32,
A011.rack.enable,modbus://127.0.0.1:5020/9/holding/24,command,float32,coil
A011.valve.shutoff,modbus://127.0.0.1:5020/9/holding/54,command,float32,coil
site.clock.heartbeat,modbus://127.0.0.1:5020/1/holding/2,command,float32,coil
"""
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
OWN_RUN = "run own/scenario.yaml --junit own/junit.xml --out own/run"
OWN_POINTS = ("it.power", "power.utility_ok", "chw.*_temp", "chw.flow", "CH.running", "TES.charge")
OWN_POINTS += ("site.weather.dry_bulb", "*.rack.inlet_temp", "*.rack.leak", "P-2.*")
SIGNED = {"name": "night shift", "note": "On my way"}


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


def within(folder):
    """A prefix for a server that logs its paths, so that they may be relative."""
    return "env", "-C", folder


async def add_recipient(building, port):
    async with bacnet(building) as peer:
        router, entry = f"127.0.0.1:{building.ports['bacnet']}", destination(at(port))
        await peer.client.add_list_element(router, CRITICAL, P.RECIPIENT_LIST, entry)


def shift(site, scratch, plant, shadowed):
    """The same, after two events and an operator's work. It ends blind, in the second."""
    with ExitStack() as stack, socket.socket(type=socket.SOCK_DGRAM) as workstation:
        workstation.bind(("127.0.0.1", 0))
        building = stack.enter_context(
            serve(site, "--data", plant, "--step", "10s", modbus=0, bacnet=0)
        )
        write_map(scratch, building, site, OWN_POINTS, "modbus")
        inside = within(shadowed.parent)
        with shadow(site, scratch, "--data", shadowed.name, prefix=inside) as follower:
            run(building, follower, 20)
            building.inject(do="fail", target="P-2", **{"for": "40 s"})
            run(building, follower, 700, 20)
            wait_for(lambda: any(shadowed.glob("events/*/report.html")))
            building.inject(do="leak", target="L-1", rate="2 L/min")
            building.inject(do="utility_outage")
            building.ask("PUT", "/api/points/CH.setpoint", {"value": 17})
            run(building, follower, 60)
            forecast(building, follower)
            seen = fields.of_answers(follower, ["/api/forecast"])
            finding, *_ = wait_for(lambda: follower.get("/api/findings"))
            shelf = SIGNED | {"for": "8 h"}
            named = {key: finding[key] for key in ("equipment", "kind", "point")}
            follower.ask("POST", "/api/findings/dismiss", shelf | named)
            for server in (building, follower):
                server.ask("POST", "/api/maintenance", shelf | {"equipment": "P-2"})
                server.ask("POST", "/api/alarms/shelve", shelf | {"match": "power.alarm_utility"})
                server.ask("POST", "/api/alarms/acknowledge", SIGNED | {"match": "L-1.*"})
            asyncio.run(add_recipient(building, workstation.getsockname()[1]))
            seen |= fields.of_answers(follower, (*fields.SHIFT, "/api/reports"))
            found = fields.of_answers(building, (*fields.SHIFT, "/api/overrides"))
            stack.close()
            wait_for(lambda: follower.get("/api/coverage")["blind"])
    return {f"plant {each}" for each in found} | {f"shadow {each}" for each in seen}


@contextmanager
def controller(folder):
    """Gives what starts `twin control` on the stored plant.

    What it holds names the building's port, so they run on a host where that one is free.
    """
    flags = ("site.yaml", "--map", "control-map.csv", "--http", 0, "--data", "control")
    with two_hosts() as (host, _), serve(folder / "plant", modbus=5020, prefix=host):
        yield lambda *more: started("control", *flags, *more, prefix=(*host, *within(folder)))


def logged(name):
    return "".join(each.read_text() for each in sorted(Path("control", name).glob("*.jsonl")))


def command(line):
    env = os.environ | {"LOGNAME": "operator", "SUDO_USER": ""}
    subprocess.run([sys.executable, "-m", "twin", *line.split()], env=env, check=True)


def make_runs(folder):
    for name, text in TYPED.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    for line in (*COMMANDS, OWN_RUN, "expand site.yaml --out own/expanded.yaml"):
        command(line)
    for each in (Path(), Path("own")):
        simulation = twin.Simulation(each / "scenario.yaml")
        simulation.step("5 min")
        simulation.save(each / "simulation.npz")
    # It names the chiller's table by its full path, which no other computer has.
    about, arrays = read_arrays(Path("own/simulation.npz").read_bytes())
    arrays["about"] = np.frombuffer(json.dumps(about).replace(f"{folder}/", "").encode(), np.uint8)
    np.savez_compressed("own/simulation.npz", **arrays)
    Path("own/.simulation.npz.ridethrough").unlink()


def make_servers(folder):
    for act, own in ((drill, folder), (shift, folder / "own")):
        answers = act(*(own / name for name in ("site.yaml", "scratch.csv", "plant", "shadow")))
        (own / "answers.txt").write_text("".join(f"{line}\n" for line in sorted(answers)))
        (own / "scratch.csv").unlink()
    Path("control-map.csv").write_text(CONTROL_MAP)
    with controller(folder) as control:
        with control():
            wait_for(lambda: "shutoff" in logged("dry-run"))
        with control("--arm", "--wet", "A011"):
            wait_for(lambda: logged("log").count("read back") >= 2)
    # These are megabytes of zeros.
    for reserve in folder.rglob("*.reserve-?"):
        reserve.write_bytes(b"")
    # A controller whose state is only in its reserve, and for which a reset waits.
    (full := Path("own/full-disk")).mkdir()
    for each in (*Path("control").glob("control.*"), Path("control/lock.sqlite")):
        shutil.copy(each, full)
    state = StateFile(full / "control.json")
    with patch("twin.live.state_file.replace_file", side_effect=OSError), suppress(OSError):
        state.write(state.read())
    state.path.write_text('{"format": 2, "latches": {}, "caps": {}, "held": {}, "limited": {}}')
    command(f"control site.yaml --map control-map.csv --data {full} --reset A011 --note Dry")


def make(folder):
    os.chdir(folder)
    make_runs(folder)
    make_servers(folder)
    # These are large. Nothing reads a report back, and `run` has a replay.
    for report in [*folder.rglob("*.html"), *folder.glob("size/*/replay.npz")]:
        report.unlink()
    for path in filter(Path.is_file, folder.rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".npz":
            data = b"".join(each.tobytes() for each in read_arrays(data)[1].values())
        for own in (Path(__file__).parents[2], folder, sys.prefix):
            assert os.fsencode(own) not in data, f"{path} names {own}"


if __name__ == "__main__":
    (target := Path(__file__).with_name("samples") / sys.argv[1]).mkdir(parents=True)
    make(target.resolve())
