import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import twin
from plant.base.errors import InputError
from scenarios.case import read_scenario, settings_of
from scenarios.studies import parcel
from scenarios.studies.batches import members_at_once, pool_pays, split
from scenarios.studies.runner import Runner, Trial
from tests.studies import MEDDLING, write_quick
from tests.weather_files import write_epw

BRIEF = {"duration": "20 s"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_quick(tmp_path)


def runner(settings=None, scenario="quick.yaml", site=None, **options):
    return Runner(read_scenario(scenario, site), settings_of(settings, "set"), **options)


def assorted(number, targets, seed=1):
    """Each has its own parameters, weather, load, noise, and a failure between two steps."""
    draw = random.Random(seed)
    return [
        Trial(
            {
                "tanks.volume": f"{draw.uniform(0.3, 3):.3f} m3",
                "weather.dry_bulb": f"{draw.uniform(5, 44):.1f} degC",
            },
            [
                {
                    "at": f"{draw.uniform(0, 90):.2f} s",
                    "do": "fail",
                    "target": draw.choice(targets),
                },
                {"do": "load", "value": f"{draw.randint(50, 110)}%"},
            ],
            index,
        )
        for index in range(number)
    ]


def ran(settings, trials):
    with runner(BRIEF | settings, folder=Path("o"), allow_code=True) as study:
        return study.run(trials), study.ran


def test_results_are_the_same_in_any_batch():
    trials, found = assorted(4, ["A.chiller01", "A.pump01", "A011.cdu"], seed=3), []
    for batch in (trials, trials[:0:-1], trials[:1]):
        with runner({"duration": "100 s"}, workers=1) as study:
            found.append(study.run(batch))
    assert found[0] == found[2] + found[1][::-1]
    assert len({result.margin for result in found[0]}) == 4


@pytest.mark.long
def test_results_are_the_same_on_workers_of_which_one_dies(monkeypatch, tmp_path, capfd):
    trials = assorted(5, ["A.chiller01", "A.pump01", "A011.cdu"])
    settings = MEDDLING | {"duration": "2 min"}
    with runner(settings, workers=1, allow_code=True) as study:
        together = study.run(trials)

    monkeypatch.setenv("MEDDLE_IN", str(tmp_path))
    Path("doomed").touch()
    with runner(settings, workers=2, allow_code=True) as study:
        assert study.run(trials[::-1]) == together[::-1]
        with pytest.raises(InputError, match="matches no equipment"):
            study.run([trials[0], Trial(), Trial(events=[{"do": "fail", "target": "Z*"}])])
    assert len({result.margin for result in together}) == 5
    assert len(list(tmp_path.glob("killed-*"))) == 1
    workers = [int(path.name[4:]) for path in tmp_path.glob("ran-*")]
    assert len(workers) >= 2
    assert not any(map(psutil.pid_exists, workers))
    assert not capfd.readouterr().out


@pytest.mark.long
@pytest.mark.parametrize(
    ("site", "settings"),
    [
        ("hall", {"primary.ring": True, "sections.count": 4}),
        ("pod", {}),
        ("row", {"chillers.kind": "water_cooled", "buildings": "A,B"}),
    ],
)
def test_a_trial_is_bit_for_bit_the_same_alone_and_among_others(site, settings):
    trials = assorted(9, ["A.chiller01", "A.pump01", "A011.valve", "A.tank01"], seed=2)
    trials[4] = Trial(events=[{"at": "7.3 s", "do": "leak", "target": "A012", "rate": "9 L/min"}])
    settings = settings | {"duration": "5 min"}
    with runner(settings, "outage", site, workers=1) as study:
        together = study.run(trials)
    with runner(settings, "outage", site, workers=1) as study:
        assert [study.run([trial])[0] for trial in trials] == together


@pytest.mark.long
def test_a_batch_that_kills_every_worker_is_given_up(monkeypatch, tmp_path):
    monkeypatch.setenv("MEDDLE_IN", str(tmp_path))
    monkeypatch.setenv("MEDDLE_ALWAYS", "1")
    with (
        runner(MEDDLING, workers=2, allow_code=True) as study,
        pytest.raises(InputError, match="ended every worker"),
    ):
        study.run([Trial()])


def test_it_resumes_past_a_torn_or_altered_record():
    trials = [Trial({"tanks.volume": f"{volume} m3"}) for volume in (1, 2, 3, 4)]
    first, number = ran({}, [*trials, trials[0]])
    assert (number, ran({}, trials)) == (4, (first[:4], 0))

    path = Path("o/trials.jsonl")
    path.write_bytes(path.read_bytes().replace(b'"racks_off":0', b'"racks_off":1', 1)[:-40])
    assert ran({}, trials) == (first[:4], 2)
    assert [json.loads(line)["format"] for line in path.read_text().splitlines()] == [1] * 4
    assert ran({}, trials)[1] == 0


def test_changed_inputs_are_never_taken_for_the_old(monkeypatch, tmp_path):
    settings, trials = {"weather.file": "a.epw"} | MEDDLING, [Trial()]
    write_epw(tmp_path / "a.epw", peak=30)
    mild, _ = ran(settings, trials)
    assert ran(settings, trials)[1] == 0
    write_epw(tmp_path / "a.epw", peak=56)
    hot, number = ran(settings, trials)
    assert number == 1
    assert hot[0].metrics["start_shortfall_kw"] > mild[0].metrics["start_shortfall_kw"] == 0

    for change in (
        lambda: Path("meddler.py").write_text(Path("meddler.py").read_text() + "\n# edited"),
        lambda: settings.update({"seed": 1}),
        lambda: Path("quick.yaml").write_text(
            Path("quick.yaml").read_text().replace("10 s", "5 s")
        ),
        lambda: (
            monkeypatch.setattr(parcel, "version", lambda _: "9") or parcel.release.cache_clear()
        ),
    ):
        change()
        assert ran(settings, trials)[1] == 1
    parcel.release.cache_clear()


def test_a_trials_own_file_counts_too_and_must_not_change_midway():
    trials = [Trial(events=[{"do": "load", "file": "load.csv"}])]
    powers = []
    for load in (50, 90):
        Path("load.csv").write_text(f"time,load [%]\n0,{load}\n60,{load}\n")
        powers.append(ran({}, trials)[0][0].metrics["peak_it_power_kw"])
    assert powers[1] > 1.5 * powers[0]
    with runner(BRIEF) as study:
        study.run(trials)
        Path("load.csv").write_text("time,load [%]\n0,10\n60,10\n")
        with pytest.raises(InputError, match="changed while the study was running"):
            study.run([Trial(events=trials[0].events, seed=3)])


def test_a_parcel_needs_none_of_our_files_and_refuses_another_release(monkeypatch, tmp_path):
    write_epw(tmp_path / "a.epw")
    Path("load.csv").write_text("time,load [%]\n0,60\n60,70\n")
    Path("models.yaml").write_text("racks:\n  mine: {power: 100 kW}\n")
    settings = BRIEF | MEDDLING | {"weather.file": "a.epw", "catalogue": "models.yaml"}
    trials = [Trial({"racks.model": "mine"}, [{"do": "load", "file": "load.csv"}])]
    sent, run = [], parcel.Parcel.run
    monkeypatch.setattr(parcel.Parcel, "run", lambda p, *a, **k: sent.append(p) or run(p, *a, **k))
    expected, _ = ran(settings, trials)

    contents = {digest: path.read_bytes() for path, digest in sent[0].digests.items()}
    for name in ("a.epw", "load.csv", "models.yaml", "meddler.py", "quick.yaml"):
        Path(name).unlink()
    assert run(sent[0], None, contents) == expected
    monkeypatch.setattr(parcel, "release", lambda: "0.0.1")
    with pytest.raises(InputError, match=r"a worker has ridethrough 0\.0\.1"):
        run(sent[0], None, contents)


def test_an_undecided_trial_looks_ahead_as_the_single_run_does():
    with runner({"duration": "90 s"}) as study:
        (result,) = study.run([Trial()])
    alone = twin.run("quick.yaml", set={"duration": "90 s"})
    assert result.passed and result.metrics == alone.metrics
    assert {"ran_s": result.duration, "metrics": result.final_metrics} == alone.summary[
        "look_ahead"
    ]


def test_batches_hold_every_trial_once_and_a_pool_is_only_for_work_that_repays_it():
    hall, keys = runner(None, "outage").case(), list(map(str, range(1000)))
    for workers in (1, 4, 300):
        batches = split(keys, hall, workers)
        assert [key for batch in batches for key in batch] == keys
        assert 1 <= min(map(len, batches)) <= max(map(len, batches)) <= members_at_once(hall)
        assert len(batches) >= workers
    assert pool_pays(1000, hall, 2)
    assert not pool_pays(6, runner().case(), 8)


def test_a_folder_of_anything_else_is_left_alone():
    Path("o").mkdir()
    Path("o/trials.jsonl").write_text("mine")
    with pytest.raises(InputError, match="is not a sweep folder"):
        ran({}, [Trial()])
    assert [(path.name, path.read_text()) for path in Path("o").iterdir()] == [
        ("trials.jsonl", "mine")
    ]


def until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "how", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.long)]
)
def test_a_stopped_study_leaves_no_worker_and_the_same_command_goes_on(how, cli):
    # The second case takes hours, so the first is always finished and the second never is.
    arguments = ["sweep", "quick.yaml", "--out", "o", "--workers", "2", "--vary"]
    command = [sys.executable, "-m", "twin", *arguments, "duration=20 s,7 d"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as study:
        try:
            store = Path("o/trials.jsonl")
            until(lambda: store.exists() and store.read_bytes().endswith(b"\n"))
            workers = study.children(recursive=True)
        finally:
            os.killpg(study.pid, how)  # as a terminal does
        said = study.communicate(timeout=120)[1]  # the workers hold this pipe too

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(workers) == 2
    until(lambda: not any(map(alive, workers)))
    assert "Traceback" not in said
    assert not Path("o/sweep.csv").exists()
    if how == signal.SIGINT:
        assert study.returncode == 130
        assert said.endswith("1 finished run kept in o. To go on, run the same command.\n")
    done = cli(*arguments[:4], "--vary", "duration=20 s,30 s")
    assert done.code == 0
    assert "Cases: 1 of 2 were already in o" in done.err
    cli("sweep", "quick.yaml", "--out", "unbroken", "--vary", "duration=20 s,30 s")
    assert Path("o/sweep.csv").read_bytes() == Path("unbroken/sweep.csv").read_bytes()
