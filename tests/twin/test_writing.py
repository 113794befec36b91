"""Every command that writes keeps the one rule, and so does the Python API."""

import shutil
from errno import ENOSPC
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command

import twin
from scenarios.files import transaction
from tests.release.make_samples import CONTROL_MAP, TYPED
from twin.calibration import study
from twin.cli import app
from twin.field import discovery
from twin.shadow.forecast import Forecaster, outage_test

SAMPLES = Path(__file__).parents[1] / "release/samples/0.1.0"
SHORT = """\
site: site.yaml
duration: 1 min
step: 10 s
set: {chillers.restart_delay: 10 s}
events: [{at: 10 s, do: utility_outage, for: 20 s}]
"""
LOGS = "site.yaml --map log-map.csv --trends log.csv"
# Each command, and a file that it writes.
RESULTS = {
    "run short.yaml --out o": "o/site.yaml",
    "run short.yaml --junit o/junit.xml": "o/junit.xml",
    "export run --out o/replay.html": "o/replay.html",
    "export site.yaml --out o/site.glb": "o/site.glb",
    "render site.yaml --out o/site.png": "o/site.png",
    "compare run traced --out o": "o/comparison.csv",
    "sweep short.yaml --vary seed=1,2 --workers 1 --out o": "o/sweep.csv",
    "size short.yaml --vary tanks.volume=399..400gal --workers 1 --out o": "o/size.csv",
    "contingency short.yaml --only A.pump01 --workers 1 --out o": "o/normal/site.yaml",
    "risk short.yaml --runs 26 --assume brief.yaml --workers 1 --out o": "o/assumptions.yaml",
    "points site.yaml --out o/points.csv": "o/points.csv",
    "trends load.csv --out o/tidy.csv": "o/tidy.csv",
    f"calibrate {LOGS} --holdout 0% --out o": "o/site.yaml",
    f"backtest {LOGS} --out o": "o/report.html",
    "validate site.yaml --map map.csv --trends run/points.csv --out o/v.json": "o/v.json",
    f"shadow {LOGS} --forecast-every 1h --set forecast.horizon=10min --out o": "o/findings.csv",
}
# What these write is the user's from the start.
DRAFTS = {
    "init o --site row": "o/site.yaml",
    "expand site.yaml --out o/plant.yaml": "o/plant.yaml",
    "map site.yaml load.csv --out o/map.csv": "o/map.csv",
    "discover 127.0.0.1:9 --site site.yaml --out o/map.csv": "o/map.csv",
    "points site.yaml --as-map modbus://127.0.0.1:9 --out o/map.csv": "o/map.csv",
}
# Each server, the folder that it left, a file that it reads there, and one that it writes.
SERVERS = {
    "serve site.yaml --step 5s --http off --bacnet off --modbus off --data o": (
        "plant",
        "live.json",
        "state.npz",
    ),
    "shadow site.yaml --map live.csv --http off --data o": (
        "shadow",
        "building.json",
        "journal.sqlite",
    ),
    "control site.yaml --map live.csv --arm --data o": ("control", "control.json", "resets"),
}
WRITE_NOTHING = {"list", "check", "view", "topology", "read", "notify"}


def test_no_command_and_no_flag_that_writes_is_left_out():
    tried = [line.split() for line in (*RESULTS, *DRAFTS, *SERVERS)]
    commands = get_command(app).commands
    assert commands.keys() == {words[0] for words in tried} | WRITE_NOTHING
    for name, command in commands.items():
        flags = {flag for each in command.params for flag in each.opts}
        for flag in flags & {"--out", "--junit", "--data"}:
            assert any(words[0] == name and flag in words for words in tried), (name, flag)


def only_once(work):
    """A command is repeated here for its writing, so its long work need not be."""
    done = []

    def again(*arguments):
        done[:] = done or [work(*arguments)]
        return done[0]

    return again


@pytest.fixture(autouse=True)
def inputs(cli, monkeypatch):
    """A site of two racks. The picture and the building are stand-ins, but not their writing."""
    server = "modbus://127.0.0.1:9"
    for name, text in TYPED.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("short.yaml").write_text(SHORT)
    Path("brief.yaml").write_text("outages: {length: 20 s}\nuncertain: {}\nlongest_run: 1 min\n")
    Path("live.csv").write_text(CONTROL_MAP.format(f"{server}/9", f"{server}/1"))
    for name in ("run", "traced"):
        shutil.copytree(SAMPLES / name, name)
    Path("elsewhere").mkdir()
    rows = (f"{60 * row},{200 + row},{20 + row / 50},{30 + row / 20},5\n" for row in range(12))
    Path("log.csv").write_text(
        "time [s],power [kW],supply [degC],return [degC],flow [L/s]\n" + "".join(rows)
    )
    Path("log-map.csv").write_text(
        "point,source,role\nA.it.power,trend:power,drive\nA.primary.flow,trend:flow,drive\n"
        "A.primary.supply_temp,trend:supply,drive\nA.primary.return_temp,trend:return,compare\n"
    )
    for module, name in ((study, "study"), (outage_test, "replay"), (Forecaster, "forecast")):
        monkeypatch.setattr(module, name, only_once(getattr(module, name)))

    async def one_device(*_):
        value = discovery.Found("analog-input", 0, "A.it.power", description="", unit="kW")
        return [SimpleNamespace(objects=[value], source=lambda _: f"{server}/1/input/0")]

    monkeypatch.setattr("typer.main.get_command", cache(get_command))  # it is slow to build
    monkeypatch.setattr("scenarios.studies.risk.files.MOST_WORST", 1)
    monkeypatch.setattr(discovery, "discover", one_device)
    monkeypatch.setattr("viz.pictures.render.write_still", lambda *a: a[-1].write_text("picture"))


def state():
    """All that is in the two folders. A file that is written again, even the same, differs."""
    paths = [*Path().glob("o"), *Path("o").rglob("*"), *Path("elsewhere").rglob("*")]
    return {
        path: path.is_file() and (path.stat().st_ino, path.stat().st_mtime_ns, path.stat().st_size)
        for path in paths
        if path.name != "lock.sqlite" and path.suffix[:8] != ".reserve"
    }


def refused(cli, command, *words):
    before, done = state(), cli(*command.split())
    assert (done.code, done.out) == (2, "") and all(each in done.err for each in words), done.err
    assert state() == before


def interrupted(cli, command, monkeypatch, error):
    """It stops as the last file of its result is about to be put in place."""
    commit, move = transaction.Transaction.commit, transaction._move

    def failing_commit(self, taken_out, put_in):
        def failing_move(source, target):
            if source == self.staged / [*put_in][-1] and target.parent == Path("o"):
                raise error
            move(source, target)

        patch.setattr(transaction, "_move", failing_move)
        commit(self, taken_out, put_in)

    before = state()
    with monkeypatch.context() as patch:
        patch.setattr(transaction.Transaction, "commit", failing_commit)
        done = cli(*command.split())
    assert state() == before
    return done


def refuses_a_users_file_and_a_link(cli, command, file):
    file.parent.mkdir(parents=True)
    file.write_text("mine")
    refused(cli, command, "Nothing was changed")
    shutil.rmtree("o")
    Path("o").mkdir()
    Path(*file.parts[:2]).symlink_to(Path("elsewhere", *file.parts[2:-1], "new").absolute())
    refused(cli, command, "Nothing was changed")
    shutil.rmtree("o")


@pytest.mark.parametrize("command", RESULTS)
def test_a_result_replaces_only_itself_unchanged(command, cli, monkeypatch):
    refuses_a_users_file_and_a_link(cli, command, file := Path(RESULTS[command]))
    assert (done := cli(*command.split())).code in (0, 1), done.err
    Path("o/notes.txt").write_text("mine")
    assert interrupted(cli, command, monkeypatch, KeyboardInterrupt()).code == 130

    written = file.read_bytes()
    file.write_bytes(written + b"\n# mine\n")
    refused(cli, command, f"{file}: it has been changed")
    file.write_bytes(written)

    linked = Path(*file.parts[:2])
    linked.symlink_to(moved := linked.rename(Path("elsewhere", linked.name)).absolute())
    refused(cli, command, f"{linked}: this is a link")
    linked.unlink()
    moved.rename(linked)

    before = state()
    assert cli(*command.split()).code in (0, 1)
    assert state().keys() == before.keys() and state()[file] != before[file]
    assert Path("o/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("command", DRAFTS)
def test_a_draft_replaces_nothing_and_a_full_disk_leaves_no_trace(command, cli, monkeypatch):
    refuses_a_users_file_and_a_link(cli, command, file := Path(DRAFTS[command]))
    done = interrupted(cli, command, monkeypatch, OSError(ENOSPC, "No space left on device"))
    assert done.code == 2 and "No space left" in done.err and "permissions" not in done.err
    assert cli(*command.split()).code == 0 and not [*Path("o").glob(".*")]
    refused(cli, command, f"{file}: it exists")


@pytest.mark.parametrize("command", SERVERS)
def test_a_server_takes_only_a_sound_folder_of_its_own(command, cli, monkeypatch):
    sample, read, written = SERVERS[command]
    refuses_a_users_file_and_a_link(cli, command, Path("o", written))
    assert interrupted(cli, command, monkeypatch, OSError(ENOSPC, "No space")).code == 2

    shutil.copytree(SAMPLES / sample, "o")
    Path("o/resets").mkdir()
    shutil.move(Path("o", written), "elsewhere")
    Path("o", written).symlink_to(Path("elsewhere", written).absolute())
    refused(cli, command, f"{written}: this is a link")
    Path("o", written).unlink()
    shutil.move(Path("elsewhere", written), "o")
    Path("o", read).write_text("mine")
    refused(cli, command, read, "Restore it")


def test_the_folders_of_several_scenarios_are_not_reached_through_a_link(cli):
    Path("o").mkdir()
    Path("o/short").symlink_to(Path("elsewhere").absolute())
    refused(cli, "run short.yaml traced.yaml --out o", "o/short: this is a link")


def test_python_keeps_the_rule_too():
    simulation = twin.Simulation("short.yaml")
    simulation.step(10)
    for file, save in (
        ("state.npz", lambda: simulation.save("state.npz")),
        ("o/site.yaml", lambda: simulation.result().save("o")),
    ):
        save()
        save()
        Path(file).write_text("mine")
        with pytest.raises(twin.InputError, match="it has been changed"):
            save()
        assert Path(file).read_text() == "mine"


def test_results_without_digests_are_replaced_and_kept_with_any_edit(cli):
    Path("run/site.yaml").write_text("# mine")
    before = {path.name: path.read_bytes() for path in Path("run").glob("[!.]*")}
    done = cli("run", "short.yaml", "--out", "run")
    assert done.code in (0, 1) and "kept in run/backup-1" in done.err
    assert {path.name: path.read_bytes() for path in Path("run/backup-1").iterdir()} == before


def test_a_run_that_was_killed_while_moving_is_put_back_by_whatever_reads_it(cli, monkeypatch):
    move = transaction._move

    def copy_and_move(source, target):
        if target == Path("run/points.csv"):
            for name in ("killed", "killed too"):
                shutil.copytree("run", name)
        move(source, target)

    monkeypatch.setattr(transaction, "_move", copy_and_move)
    cli("run", "short.yaml", "--out", "run")
    assert not Path("killed/summary.json").exists()
    assert cli("export", "killed").code == 0 and twin.load_site("killed too/site.yaml")
    for name in ("killed", "killed too"):
        assert {p.name: p.read_bytes() for p in Path(name).iterdir()} == {
            p.name: p.read_bytes() for p in (SAMPLES / "run").iterdir()
        }
