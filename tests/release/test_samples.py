"""Whatever a release stored still opens, whole."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import twin
from scenarios.case import quiet_scenario, read_scenario
from scenarios.engine.snapshot import read_arrays
from scenarios.files.document import Node
from scenarios.readers import black_box
from scenarios.results.stored import read_run
from scenarios.results.watched import read_playable
from scenarios.studies.risk.assumptions import read_assumptions
from tests.release import fields
from tests.release.make_samples import (
    COMMANDS,
    CONTROL_MAP,
    LOGS,
    OWN_POINTS,
    OWN_RUN,
    SIGNED,
    controller,
    drill,
    logged,
    shift,
)
from tests.twin.served import serve, wait_for
from tests.twin.shadow.shadowed import shadow, write_map
from twin.control import folder as control
from twin.live import folder
from twin.live.journal import Journal
from twin.live.plant import LivePlant
from twin.shadow.forecast import Forecaster
from twin.shadow.forecast.uncertainty import as_calibrated
from twin.shadow.forecast.validation import label
from twin.wire.bacnet.recipients import Recipients

SAMPLES = Path(__file__).with_name("samples")
FIRST, *LATER = sorted(path.name for path in SAMPLES.iterdir())


def of(*releases):
    return pytest.mark.parametrize("stored", releases, indirect=True)


of_first, of_later, of_all = of(FIRST), of(*LATER), of(FIRST, *LATER)
# For a slow test, which CI has time to run only on the release that is furthest behind.
of_all_in_long = of(FIRST, *(pytest.param(each, marks=pytest.mark.long) for each in LATER))


@pytest.fixture(autouse=True)
def stored(request, cli, tmp_path):
    shutil.copytree(SAMPLES / request.param, tmp_path, dirs_exist_ok=True)
    return request.param


@of_all_in_long
def test_what_users_typed_and_what_was_fitted(cli):
    again = [*Path("risk/worst").iterdir(), *Path("contingency/rows").iterdir()]
    again += ["contingency/normal", "contingency/scenario", "risk", "sweep", "traced.yaml"]
    for file in ("site.yaml", "scenario.yaml", "fitted/site.yaml", *again):
        assert cli("check", file).code == 0
    assert "8 points" in cli("check", "map.csv", "--site", "site.yaml").out
    assert read_assumptions(Path("risk/assumptions.yaml"), twin.load_site("site.yaml"))


@of_all
def test_every_run_folder_is_read_whole():
    for summary in Path().rglob("summary.json"):
        run = read_run(summary.parent)
        has_replay = summary.with_name("replay.npz").exists()
        assert (run.record is not None, not run.notes) == (has_replay, has_replay), summary


@of_all
def test_every_journal_gives_its_whole_log_audit_trail_and_alarm_list():
    for path in (*Path().rglob("journal.sqlite"), *Path().rglob("dry-run.sqlite")):
        with closing(sqlite3.connect(path)) as db:
            then = [db.execute(f"SELECT * FROM {t}").fetchall() for t in ("log", "audit", "alarms")]
        journal = Journal(path)
        now = journal.log(0, 1000), journal.audit(0, 1000, False), journal.alarms()
        journal.close(journal.reached)
        assert then[0] and [*map(len, now)] == [*map(len, then)], path


@of_all
def test_a_fit_narrows_the_forecast_unless_it_is_from_the_first_release(stored):
    site = as_calibrated(twin.load_site("fitted/site.yaml"), "fitted/site.yaml")
    assert any(dict(site.spec.forecast.uncertainty).values()) == (stored != FIRST)


@of_all_in_long
def test_a_run_folder_replays_and_runs_again(cli):
    assert cli("export", "run", "--out", "replay.html").code == 0
    # It ended before its warm water reached the racks, and had only its own check to keep to.
    assert [c["name"] for c in twin.run("run").summary["checks"] if not c["passed"]] == [
        "cold_aisle"
    ]
    assert twin.run("traced").passed


@of_all
def test_a_saved_simulation_goes_on_from_where_it_was():
    simulation = twin.Simulation.resume("simulation.npz")
    points = pd.read_csv("run/points.csv", index_col=0)
    temps, charge = points.filter(like="A.tank01.temp_"), points["A.tank01.charge [%]"]
    assert simulation.read("A.tank01.temp_*").to_numpy() == pytest.approx(temps.loc[300], abs=0.01)
    simulation.step("1 min")
    assert simulation.read("A.tank01.charge") == pytest.approx(charge[360], abs=1)


@of_first
def test_one_saved_in_an_outage_with_a_latched_leak_goes_on_as_it_did_before_the_graph():
    """It has row CDUs, towers and an air loop. The values are those of the engine of format 1.

    That had no walls and no plates, so temperatures are compared before the warm front comes.
    """
    simulation = twin.Simulation.resume("leak-in-outage.npz")
    assert simulation.read("A011.valve.shutoff") == 1 and simulation.read("A.ups.on_battery") == 1
    simulation.step("25.5 s")
    then = {"A012.rack.gpu_temp": 72.036, "A012.rack.inlet_temp": 31.998, "A.tank01.charge": 97.508}
    assert {name: simulation.read(name) for name in then} == pytest.approx(then, abs=0.02)
    simulation.step("1099.5 s")
    assert simulation.read("A011.rack.powered") == 0
    assert simulation.read("A.tank01.charge") == pytest.approx(76.78, abs=0.5)
    assert simulation.result().summary["metrics"]["spilled_l"] == pytest.approx(6.4294, abs=1e-3)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[-1])
@of_all_in_long
def test_a_command_takes_its_folder_again_and_writes_every_field_that_it_did(cli, command, stored):
    out = Path(command.split()[-1])
    written = out if out.is_dir() else Path()
    then = fields.of_files(written)
    with Path("scenario.yaml").open("a") as scenario:  # the changelog's upgrade step
        scenario.write("waive: [cold_aisle]\n" * (stored == FIRST))
    shutil.copy("risk/assumptions.yaml", "assumed.yaml")
    assumed = ("--assume", "assumed.yaml") * command.startswith("risk")
    assert cli(*command.split(), *assumed).code == 0
    assert then and not then - fields.of_files(written)


@of_all_in_long
def test_the_servers_answer_with_every_field_that_they_did(tmp_path):
    now = drill(*(tmp_path / name for name in ("site.yaml", "live.csv", "new", "newer")))
    assert not set(Path("answers.txt").read_text().splitlines()) - now


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("run/summary.json", "run scenario.yaml --out run"),
        ("run/summary.json", "export run"),
        ("sweep/.ridethrough", "sweep scenario.yaml --vary seed=1,2 --out sweep"),
        ("validation.json", f"validate site.yaml {LOGS} --out validation.json"),
        ("plant/live.json", "serve site.yaml --data plant --http 0 --bacnet off --modbus off"),
        ("control/control.json", "control site.yaml --map map.csv --data control --reset A011"),
    ],
)
@of_first
def test_what_a_later_release_stored_is_neither_read_nor_replaced(cli, file, command):
    later = json.dumps(json.loads(Path(file).read_text()) | {"format": 99})
    Path(file).write_text(later)
    done = cli(*command.split())
    assert done.code == 2 and "Upgrade ridethrough" in done.err
    assert Path(file).read_text() == later


@of_all
def test_a_validation_still_holds(stored):
    forecaster = Forecaster(twin.load_site("site.yaml"), Path("validation.json"))
    assert forecaster.unknown(0, "").validated
    words = label(twin.load_site("site.yaml"), Path("validation.json")).words
    assert ("with the chiller defaults of release 0.1.0" in words) == (stored == FIRST)
    changed = twin.load_site("site.yaml", set={"chillers.derate": "2 %/K"})
    assert not label(changed, Path("validation.json")).validated


@of_all
def test_a_controllers_latch_can_still_be_reset(cli):
    done = cli("control", "site.yaml", "--map", "map.csv", "--data", "control", "--reset", "A011")
    assert done.code == 0
    assert Path("control/resets/A011.rack").exists()


@of_all
def test_a_plant_folder_is_still_that_of_the_site_that_began_it():
    def case(changes):
        site = twin.load_site("site.yaml", set=changes)
        return quiet_scenario(site, "1 min").case([Node.of({"step": "5s"}, "")])

    folder.check(Path("plant"), case({}), False)
    changes = {"controllers.throttle.start": "27 degC", "pumps.feed": "generator"}
    for key, value in (changes | {"chillers.derate": "2 %/K"}).items():
        with pytest.raises(twin.InputError, match=f"differs in {key}"):
            folder.check(Path("plant"), case({key: value}), False)


@of_all_in_long
def test_a_plant_and_its_shadow_keep_their_latches_logs_and_history(tmp_path):
    site = tmp_path / "site.yaml"
    with serve(tmp_path / "plant", modbus=0) as building:
        assert building.read("A011.valve.shutoff") == 1
        point_map = write_map(tmp_path / "live.csv", building, site, protocol="modbus")
        with shadow(site, point_map, "--data", tmp_path / "shadow") as follower:
            for server in (building, follower):
                assert any("A011" in row["equipment"] for row in server.get("/api/log"))
                past = server.get("/api/history", match="A.it.power", start=0, end=60)
                powers = [each for each in past["points"]["A.it.power"] if each is not None]
                assert max(powers) - min(powers) > 100


@of_first
def test_generators_that_were_saved_with_their_kva_as_kw_go_on_at_their_true_rating():
    site = twin.load_site(
        "row", {"power.generators.count": 1, "power.generators.rating": "1600 kW"}
    )
    simulation = twin.Simulation("outage", site, step=10)
    simulation.step("20 min")
    simulation.save("then.npz")
    about, arrays = read_arrays(Path("then.npz").read_bytes())
    about["site"]["power"]["generators"]["rating"] = "1600 kVA"
    np.savez("kva.npz", **arrays | {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)})
    for name, short in (("then.npz", False), ("kva.npz", True)):
        resumed = twin.Simulation.resume(name)
        resumed.step(10)
        assert (resumed.result().metrics["generator_shortfall_kw"] > 0) == short


@pytest.mark.long
@of_all
def test_an_armed_controller_goes_on_with_its_latch_its_commands_and_its_log(tmp_path):
    Path("control-map.csv").write_text(CONTROL_MAP)
    then, log = control.read_state(Path("control")), logged("log")
    with controller(tmp_path) as started, started("--arm"):
        pass
    assert logged("log").startswith(log)
    lines = map(json.loads, logged("log").removeprefix(log).splitlines())
    restart = next(line for line in lines if line.get("what") == "started")
    for state in (restart, control.read_state(Path("control"))):
        assert state["latches"].keys() == then["latches"].keys() == {"A011.rack"}
        held = {name: each["value"] for name, each in state["held"].items()}
        assert held == {"A011.rack.enable": 0, "A011.valve.shutoff": 1}


@of_later
def test_a_controller_on_a_full_disk_has_its_latch_in_the_reserve_and_a_signed_reset_waiting():
    assert control.read_state(Path("own/full-disk")) == control.read_state(Path("control"))
    (asker,) = control.Folder(Path("own/full-disk"), armed=False).take("resets").values()
    assert (asker.name, asker.note) == ("operator", "Dry")
    assert control.Folder(Path("control"), armed=False).armed_rows()


@of_later
def test_a_saved_plant_of_ones_own_goes_on_with_its_chillers_table_and_its_latches():
    assert twin.load_site("own/expanded.yaml").plant
    simulation = twin.Simulation.resume("own/simulation.npz")
    points = pd.read_csv("own/run/points.csv")
    assert simulation.read("CH.cooling") > 1, "so only the sequence's latch holds its cap"
    simulation.step("3 min")
    assert (simulation.read("L-2.rack.power_cap"), simulation.read("L-1.valve.shutoff")) == (60, 1)
    for name, unit in (("TES.charge", "%"), ("CH.capacity", "kW")):
        assert simulation.read(name) == pytest.approx(points[f"{name} [{unit}]"].iloc[-1], rel=0.01)


@of_later
def test_a_served_plant_keeps_what_its_operators_did(monkeypatch):
    path = Path("own/plant")
    journal = Journal(path / "journal.sqlite")
    made = max(each["made"] for each in json.loads(journal.setting("shelves")))
    journal.close(journal.reached)
    monkeypatch.setattr("twin.live.shelves.time", SimpleNamespace(time=lambda: made))
    live = LivePlant(read_scenario(path / "scenario.yaml").case(), path)
    shelves = {(each.kind, *each.targets, each.note) for each in live.alarms.shelves.all.values()}
    note = SIGNED["note"]
    assert shelves == {("maintenance", "P-2", note), ("shelved", "power.alarm_utility", note)}
    alarms = {each["point"]: each for each in live.alarms.listed()}
    leak = alarms["L-1.rack.alarm_leak"]
    assert (leak["acknowledged_by"], leak["note"]) == (SIGNED["name"], note)
    assert "power.alarm_utility" not in alarms
    assert live.readings.values[live.directory.slot("CH.setpoint")] == pytest.approx(17)
    (recipient,) = Recipients(live, None, ()).targets()
    assert str(recipient).startswith("127.0.0.1:")
    asyncio.run(live.close())


@of_later
def test_a_black_box_is_read_as_logs_and_each_of_its_events_plays():
    events = black_box.events_in(box := Path("own/shadow"))
    assert [about["closed"] for about in events.values()] == [True, False]
    whole = black_box.read_black_box(box).columns
    assert whole["power.utility_ok"].values[[0, -1]].tolist() == [1, 0]
    for path in events:
        played = read_playable(path)
        assert played.log and black_box.read_black_box(path).columns.keys() == whole.keys()


@pytest.mark.long
@of_later
def test_a_shadow_keeps_its_audit_trail_and_reports_on_a_stored_event(tmp_path):
    site, point_map = tmp_path / "own/site.yaml", tmp_path / "live.csv"
    with serve(tmp_path / "own/plant", modbus=0) as building:
        write_map(point_map, building, site, OWN_POINTS, "modbus")
        with shadow(site, point_map, "--data", tmp_path / "own/shadow") as follower:
            assert sum(row["note"] == SIGNED["note"] for row in follower.get("/api/audit")) >= 4
            report = wait_for(lambda: next(Path("own/shadow").rglob("report.html"), None))
            assert "P-2" in follower.http.get(f"/api/reports/{report.parent.name}").text
            assert len(follower.get("/api/reports")) == 2


@pytest.mark.long
@of_later
def test_a_plant_of_ones_own_writes_and_answers_with_every_field_that_it_did(cli, tmp_path):
    then = fields.of_files(Path("own/run"))
    assert cli(*OWN_RUN.split()).code == 0
    assert then and not then - fields.of_files(Path("own/run"))
    now = shift(*(tmp_path / name for name in ("own/site.yaml", "live.csv", "new", "newer")))
    assert not set(Path("own/answers.txt").read_text().splitlines()) - now
