"""Reading a run folder back."""

import json
import re
import shutil

import numpy as np
import pytest

import twin
from plant.base.errors import InputError
from scenarios.results.files import input_digests
from scenarios.results.stored import read_run


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return twin.run(
        "outage", "row", set={"duration": "100 s"}, record="A012.rack.power", out=folder
    ), folder


@pytest.fixture
def folder(result, tmp_path):
    return shutil.copytree(result[1], tmp_path / "run")


def rewrite(path, change, encoding="utf-8"):
    path.write_bytes(change(path.read_text()).encode(encoding))


def european(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")).replace("\n", "\r\n")


def newest_first(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *reversed(rows), ""])


def with_notes(text):
    return "Run of Tuesday\n\n" + "".join(f"note,{line},\n" for line in text.splitlines()) + ",,\n"


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (str, "utf-8"),
        (european, "utf-8-sig"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (newest_first, "utf-8"),
        (with_notes, "cp1252"),
        (str.rstrip, "utf-8"),
    ],
)
def test_it_reads_the_same_after_a_spreadsheet(change, encoding, result, folder):
    for name in ("points.csv", "events.csv"):
        rewrite(folder / name, change, encoding)
    run, points = read_run(folder), result[0].points
    assert run.notes == []
    for key, name in (("tank.charge", "A.tank01.charge"), ("power.power", "A.power.power")):
        time, values = run.block(key)
        assert time.tolist() == points.index.tolist()
        np.testing.assert_allclose(values[:, 0, 0], points[name], 1e-5)
    logged = result[0].events[["time [s]", "count", "action"]].itertuples(index=False, name=None)
    assert sorted((e.time, e.units, e.action) for e in run.log) == sorted(logged)


@pytest.mark.parametrize("lost", [1, 3, 40])
def test_a_file_that_was_cut_short_loses_its_last_row_and_says_so(lost, folder):
    rewrite(folder / "points.csv", lambda text: text[: text.index("\n51,") - lost])
    run = read_run(folder)
    assert run.time[-1] == 49
    assert run.notes == ["points.csv ends at 49 s of a run of 1 min 40 s."]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("points.csv", lambda t: t.replace("\n7,35,", "\n7,warm,"), 'line 9: "warm" under'),
        ("points.csv", lambda t: t.replace("\n7,35,", "\n7,"), "line 9: this row has"),
        ("points.csv", lambda t: t.replace("\n7,", "\n6,"), "two rows for 6 s"),
        ("points.csv", lambda t: t.replace("dry_bulb [degC]", "dry_bulb [degF]"), "be in degC"),
        ("points.csv", lambda t: european(t).replace("\n7;35;", "\n7;1.035;"), "not a plain"),
        ("points.csv", lambda t: t.partition("\n")[0], "there are no rows"),
        ("points.csv", lambda t: "a,b\n1,2\n", 'no column "time'),
        ("events.csv", lambda t: t.replace("\n60.0,", "\nsoon,", 1), 'line 2: "soon"'),
        ("summary.json", lambda t: t[:99], "not the summary of a run"),
        ("summary.json", lambda t: t.replace('"format": 1', '"format": 2'), "Upgrade"),
    ],
)
def test_what_cannot_be_trusted_is_refused(name, change, words, folder):
    rewrite(folder / name, change)
    with pytest.raises(InputError, match=f"(?s){name}.*{words}"):
        read_run(folder)


def test_a_column_that_was_renamed_is_missed(folder):
    rewrite(folder / "points.csv", lambda text: text.replace("A.tank01.charge", "Tank"))
    run = read_run(folder)
    assert run.notes == ["points.csv lacks some of the plant's points, such as A.tank01.charge."]
    assert np.isnan(run.block("tank.charge")[1]).all()


def another_runs(folder):
    summary = json.loads((folder / "summary.json").read_text())
    summary["metrics"]["peak_gpu_c"] += 1
    (folder / "summary.json").write_text(json.dumps(summary))


def a_later_format(folder):
    np.savez(folder / "replay.npz", about=np.frombuffer(b'{"format": 2}', np.uint8))


def cut_short(folder):
    (folder / "replay.npz").write_bytes((folder / "replay.npz").read_bytes()[:5000])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: (folder / "replay.npz").unlink(), "is missing"),
        (another_runs, "belongs to another run"),
        (a_later_format, "is in format 2"),
        (cut_short, "is damaged"),
    ],
)
def test_without_a_sound_record_only_what_points_csv_has_is_known(spoil, words, folder):
    assert np.isfinite(read_run(folder).block("rack.power")[1]).all()
    spoil(folder)
    run = read_run(folder)
    assert f"replay.npz {words}" in run.notes[0]
    assert np.isfinite(run.block("rack.power")[1][-1, 0]).tolist() == [i == 1 for i in range(8)]
    assert np.isnan(run.block("valve.flow")[1]).all()


def test_the_controllers_that_it_names_are_not_run(folder):
    (folder / "trap.py").write_text("raise SystemExit('it ran')")
    rewrite(
        folder / "site.yaml",
        lambda t: t.replace("\ncontrollers:\n", "\ncontrollers:\n  own: {class: 'trap.py:Own'}\n"),
    )
    digests = {"inputs": input_digests(folder)}  # which whoever sent it could have made too
    rewrite(folder / "summary.json", lambda text: json.dumps(json.loads(text) | digests))
    assert [each.name for each in read_run(folder).site.own_controllers] == ["own"]
