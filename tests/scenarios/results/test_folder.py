import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from tests.weather_files import write_epw

QUICK = ("--set", "chillers.restart_delay=10 s", "--set", "chillers.ramp_time=10 s")
SHORT = ("run", "outage", "--site", "row", "--set", "duration=2 min", "--step", "5s", *QUICK)
METRICS = """first_throttle_s first_limit_s peak_primary_supply_c peak_rack_inlet_c peak_gpu_c
min_tank_charge_pct racks_tripped racks_isolated lost_gpu_hours spilled_l
energy_balance_error_pct"""


def test_it_holds_what_is_promised(cli):
    assert cli(*SHORT, "--record", "A011.valve.*", "--step", "2s", "--out", "o").code == 0
    summary = json.loads(Path("o/summary.json").read_text())
    assert (summary["format"], summary["passed"], summary["conclusive"]) == (1, True, True)
    assert set(METRICS.split()) <= set(summary["metrics"])
    assert {"name", "passed", "value", "limit"} <= set(summary["checks"][0])

    points = pd.read_csv("o/points.csv")
    assert list(points["time [s]"]) == list(range(0, 121, 2))
    assert points.columns[0] == "time [s]"
    assert {"A.primary.flow [L/s]", "A011.valve.dp [kPa]", "A.chiller01.running"} <= set(points)
    assert "A012.valve.dp [kPa]" not in points
    assert points["A.tank01.charge [%]"].min() == pytest.approx(
        summary["metrics"]["min_tank_charge_pct"]
    )
    events = pd.read_csv("o/events.csv")
    assert list(events.iloc[0][["time [s]", "source", "action"]]) == [
        60,
        "scenario",
        "utility failed",
    ]


def test_it_runs_again_by_itself_with_the_same_result(cli, tmp_path):
    Path("in").mkdir()
    write_epw(tmp_path / "in/year.epw")
    Path("in/trace.csv").write_text("time,load [%]\n0,90\n99,50\n")
    Path("in/s.yaml").write_text(
        "extends: outage\nsite: row\nduration: 2 min\nevents: [{do: load, file: trace.csv}]\n"
        "set: {weather.file: year.epw, sensors.temperature_noise: 1 K,"
        " overrides.A011.power: 99 kW}\n"
    )
    cli(
        "run",
        "in/s.yaml",
        "--seed",
        "5",
        "--step",
        "9s",
        *QUICK,
        "--record",
        "A011.*",
        "--out",
        "first",
    )
    shutil.rmtree("in")
    Path("first").rename("moved")
    assert cli("run", "moved/scenario.yaml", "--out", "second").code == 0
    for name in ("points.csv", "events.csv", "site.yaml", "scenario.yaml"):
        assert Path("second", name).read_text() == Path("moved", name).read_text()
    assert cli("run", "moved", "--out", "moved").code == 0
    assert Path("moved/points.csv").read_text() == Path("second/points.csv").read_text()


@pytest.mark.parametrize("name", ["thesis.docx", "summary.json", "site.yaml"])
def test_out_refuses_a_folder_that_is_not_a_run_folder(name, cli):
    Path("mine").mkdir()
    Path("mine", name).write_text("{}")
    for target in ("mine", f"mine/{name}", f"mine/{name}/below"):
        done = cli(*SHORT, "--out", target)
        assert (done.code, done.out) == (2, "")
    assert [(path.name, path.read_text()) for path in Path("mine").iterdir()] == [(name, "{}")]


def test_a_second_run_replaces_our_files_and_keeps_the_users(cli, tmp_path):
    write_epw(tmp_path / "year.epw")
    cli(*SHORT, "--set", "weather.file=year.epw", "--out", "o")
    for name in ("o/notes.txt", "o/inputs/mine.epw"):
        Path(name).write_text("keep")
    cli(*SHORT, "--set", "duration=1 min", "--out", "o")
    assert len(pd.read_csv("o/points.csv")) == 13
    assert Path("o/notes.txt").read_text() == "keep"
    assert [path.name for path in Path("o/inputs").iterdir()] == ["mine.epw"]


def test_a_failure_while_writing_leaves_the_earlier_run(cli, monkeypatch):
    cli(*SHORT, "--out", "o")
    replace, before = Path.replace, {path: path.read_bytes() for path in Path("o").iterdir()}

    def until_the_disk_fills(source, target):
        if source.parts[-2:] == ("new", "report.html"):
            raise OSError(28, "No space left on device")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", until_the_disk_fills)
        done = cli(*SHORT, "--set", "duration=1 min", "--out", "o")
    assert done.code == 2
    assert "No space left" in done.err
    assert {path: path.read_bytes() for path in Path("o").iterdir()} == before
    assert cli(*SHORT, "--out", "o").code == 0


def test_ctrl_c_leaves_no_folder_and_no_traceback(tmp_path):
    # The run says when it has begun, so that the signal cannot arrive while Python is starting.
    script = (
        "import signal, scenarios.engine.ensemble as e, twin.cli\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "advance = e.Ensemble.advance\n"
        "e.Ensemble.advance = lambda *a, **k: (print(flush=True), advance(*a, **k))\n"
        "twin.cli.main()"
    )
    command = [sys.executable, "-c", script, "run", "outage", "--set", "duration=1 d", "--out", "o"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=-1, stderr=-1, text=True) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Traceback" not in err
    assert not list(tmp_path.iterdir())


def test_users_text_is_not_a_formula_in_a_spreadsheet(cli):
    cli("sweep", *SHORT[1:], "--vary", "description==1+1,@x", "--out", "o")
    with Path("o/sweep.csv").open() as file:
        assert [row["description"] for row in csv.DictReader(file)] == ["'=1+1", "'@x"]
