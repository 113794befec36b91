"""The rule for writing: against kills, full disks, other writers and records from strangers."""

import itertools
import json
import os
import shutil
import signal
import threading
from errno import ENOSPC
from functools import partial
from pathlib import Path

import pytest

from plant.base.errors import InputError
from scenarios.files import transaction
from scenarios.files.disk import digest
from scenarios.files.output import OutputFile, recover, result_folder

OLD = {"summary.json": "old", "site.yaml": "same", "inputs/a.csv": "old", "replay.npz": "old"}
NEW = {"summary.json": "new", "site.yaml": "same", "inputs/b.csv": "new", "more/c.csv": "new"}
FULL = OSError(ENOSPC, os.strerror(ENOSPC))


def write(folder, files):
    with result_folder(folder, "run").writing() as staged:
        for name, text in files.items():
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(text)


def write_file(path, text):
    with OutputFile(path, "table").writing() as staged:
        staged.write_text(text)


def held(folder):
    """The files that are not hidden."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(p): (folder / p).read_text() for p in paths if ".ridethrough" not in str(p)}


def fail_at(step, failure, patch):
    """Call `failure` in place of one change to the disk. The list gains an item if it is."""
    steps, happened = itertools.count(), []

    def counted(function):
        def change(*arguments, **keywords):
            if next(steps) == step:
                happened.append(step)
                failure()
            return function(*arguments, **keywords)

        return change

    for name in ("replace", "unlink", "mkdir", "rmdir", "fsync"):
        patch.setattr(os, name, counted(getattr(os, name)))
    return happened


def is_killed_at(step, work):
    if not (child := os.fork()):
        try:
            fail_at(step, lambda: os.kill(os.getpid(), signal.SIGKILL), pytest.MonkeyPatch())
            work()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def as_killed(folder, work):
    """A copy of the folder before each change that `work` makes, as a kill would leave it."""
    copies, changes = [], {name: getattr(os, name) for name in ("replace", "unlink", "rmdir")}

    def after_a_copy(name, *arguments, **keywords):
        copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))
        return changes[name](*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        for name in changes:
            patch.setattr(os, name, partial(after_a_copy, name))
        work(folder)
    return list(map(Path, copies))


@pytest.fixture
def killed(tmp_path):
    write(tmp_path / "run", OLD)
    return as_killed(tmp_path / "run", partial(write, files=NEW))


def half_moved(folders):
    return [each for each in folders if "summary.json" not in held(each)][-1]


def test_after_a_kill_at_any_step_the_folder_has_the_old_results_or_the_new(killed):
    seen = []
    for folder in killed:
        assert held(folder) in (OLD, NEW) or "summary.json" not in held(folder)
        recover(folder)
        seen.append(held(folder))
        write(folder, NEW)
        assert held(folder) == NEW and [*folder.glob(".*")] == [folder / ".ridethrough"]
    assert [each for each, _ in itertools.groupby(seen)] == [OLD, NEW]


def test_putting_the_old_results_back_can_be_killed_too(killed):
    again = as_killed(half_moved(killed), recover)
    for folder in again:
        recover(folder)
    assert len(again) > len(OLD) + len(NEW) and all(held(folder) == OLD for folder in again)


def test_after_kill_9_at_any_step_a_lone_file_is_there_and_whole(tmp_path):
    seen = []
    for step in itertools.count():
        write_file(path := tmp_path / str(step), "old")
        if not is_killed_at(step, lambda path=path: write_file(path, "new")):
            break
        seen.append(path.read_text())
        write_file(path, "again")
    assert [each for each, _ in itertools.groupby(seen)] == ["old", "new"]


def test_an_edit_between_a_kill_and_the_next_command_is_kept(killed):
    folder = half_moved(killed)
    (folder / "site.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"site\.yaml: it was changed after"):
        recover(folder)
    (folder / "site.yaml").rename(folder / "mine.yaml")
    recover(folder)
    assert held(folder) == OLD | {"mine.yaml": "mine"}


@pytest.mark.parametrize(
    ("before", "error"),
    [(OLD, KeyboardInterrupt()), (OLD, FULL), ({}, FULL)],
    ids=["ctrl-c", "full", "new"],
)
def test_ctrl_c_or_a_full_disk_at_any_step_is_undone_at_once(before, error, tmp_path, monkeypatch):
    def failure():
        raise error

    for step in itertools.count():
        folder = tmp_path / str(step) / "run"
        if before:
            write(folder, before)
        try:
            with monkeypatch.context() as patch:
                happened = fail_at(step, failure, patch)
                write(folder, NEW)
        except (InputError, KeyboardInterrupt) as raised:
            assert raised is error or "No space left on device).\nFree some" in str(raised)
        if held(folder) != NEW:
            assert held(folder) == before
            assert [*folder.glob(".*")] == [folder / ".ridethrough"] * bool(before)
            assert folder.parent.exists() == bool(before)
        if not happened:
            break
    assert step > 20


def test_writers_take_turns(tmp_path):
    folder, errors = tmp_path / "new/run", []

    def writer(text):
        try:
            for _ in range(5):
                result_folder(folder, "run").check()
                write(folder, dict.fromkeys(["summary.json", "site.yaml", f"inputs/{text}"], text))
        except InputError as error:
            errors.append(error)

    threads = [threading.Thread(target=writer, args=(text,)) for text in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not errors and len(held(folder)) == 3 and len({*held(folder).values()}) == 1


def test_a_writer_that_cannot_have_its_turn_is_told_why(tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "_TIMEOUT", 0.0)
    with result_folder(tmp_path, "run").writing() as staged:
        (staged / "summary.json").write_text("first")
        with pytest.raises(InputError, match="another twin command is writing here"):
            write(tmp_path, NEW)
    assert held(tmp_path) == {"summary.json": "first"}


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/notes.txt").write_text("mine")
    yield tmp_path / "outside"
    assert held(tmp_path / "outside") == {"notes.txt": "mine"}


def list_in_record(folder, name, with_digest):
    record = json.loads((folder / ".ridethrough").read_text())
    record["files"].append(name)
    record["sha256"][name] = digest(folder / name) * with_digest
    (folder / ".ridethrough").write_text(json.dumps(record))


@pytest.mark.parametrize("with_digest", [True, False])
def test_a_record_cannot_lead_outside(with_digest, tmp_path, outside):
    write(folder := tmp_path / "received", {"summary.json": "old"})
    for name in ("../outside/notes.txt", str(outside / "notes.txt")):
        list_in_record(folder, name, with_digest)
    write(folder, {"summary.json": "new"})
    assert held(folder) == {"summary.json": "new"}

    (folder / "inputs").symlink_to(outside)
    with pytest.raises(InputError, match="inputs: this is a link"):
        write(folder, NEW)
    list_in_record(folder, "inputs/notes.txt", with_digest)
    with pytest.raises(InputError, match="inputs: this is a link"):
        write(folder, {"summary.json": "newer"})


def test_nor_can_work_that_seems_unfinished(tmp_path, outside):
    write(folder := tmp_path / "received", OLD)
    (work := folder / ".ridethrough-partial").symlink_to(outside)
    with pytest.raises(InputError, match="this is a link"):
        write(folder, NEW)
    work.unlink()
    (work / "new").mkdir(parents=True)
    (work / "new/last").touch()
    name = "../outside/notes.txt"
    for plan in ([[], {name: digest(folder / name), "last": ""}], [[name], {"last": ""}], [1]):
        (work / "plan.json").write_text(json.dumps(plan))
        with pytest.raises(InputError, match=r"outside the folder|damaged"):
            recover(folder)


def test_a_link_is_followed_only_as_the_folder_that_was_named(tmp_path, outside):
    (tmp_path / "link.csv").symlink_to(outside / "new.csv")
    with pytest.raises(InputError, match=r"link\.csv: this is a link"):
        write_file(tmp_path / "link.csv", "new")
    (tmp_path / "scratch").mkdir()
    (tmp_path / "named").symlink_to("scratch")
    write(tmp_path / "named", NEW)
    assert held(tmp_path / "scratch") == NEW


def test_a_users_file_is_not_replaced_by_one_that_the_last_result_lacked(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "inputs/b.csv").write_text("mine")
    with pytest.raises(InputError, match=r"b\.csv: it exists, and is not an earlier result"):
        write(tmp_path, NEW)
    assert held(tmp_path) == OLD | {"inputs/b.csv": "mine"}


def test_results_that_were_copied_without_their_record_are_kept_as_a_backup(tmp_path, capsys):
    summary = json.dumps({"format": 1, "ridethrough": "0.1.0"})
    write(tmp_path / "a", {"summary.json": summary, "site.yaml": "old"})
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b", ignore=shutil.ignore_patterns(".*"))
    (copy / "site.yaml").write_text("mine")
    for _ in range(2):
        write(copy, NEW)
    assert held(copy) == NEW | {"backup-1/summary.json": summary, "backup-1/site.yaml": "mine"}
    assert capsys.readouterr().err.count(str(copy / "backup-1")) == 1


def test_another_commands_file_is_not_replaced(tmp_path):
    write_file(tmp_path / "a.csv", "old")
    with pytest.raises(InputError, match="not an earlier result of this command"):
        OutputFile(tmp_path / "a.csv", "points").check()


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_file(pipe, "new")
    assert [*tmp_path.iterdir()] == [pipe] and pipe.is_fifo() and os.read(reader, 10) == b"new"
    os.close(reader)


def test_a_private_file_stays_private(tmp_path):
    write_file(path := Path(tmp_path, "points.csv"), "old")
    path.chmod(0o600)
    write_file(path, "new")
    assert path.stat().st_mode & 0o777 == 0o600
